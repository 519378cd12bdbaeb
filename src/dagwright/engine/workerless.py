"""Which tasks behave the same when a trigger, not a worker, starts or ends them; and how to have one start so."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from airflow.sdk.definitions.mappedoperator import MappedOperator, OperatorPartial
from airflow.sdk.listener import get_listener_manager
from airflow.triggers.base import StartTriggerArgs

from dagwright.engine.argument_plan import PORTABLE_NAMES
from dagwright.engine.sdk import conf

# A triggerer gets a copy of the whole DAG for each task that it starts, so a burst costs the square of the DAG's size:
# 160 MB at this one.
MAX_DAG_TASKS = 200


def has_task_listeners() -> bool:
    hooks = get_listener_manager().hook
    listeners = [*hooks.on_task_instance_running.get_hookimpls(), *hooks.on_task_instance_success.get_hookimpls()]
    # Airflow's examples, which are on by default, include a listener that only prints.
    return any(not listener.plugin_name.startswith("airflow.example_dags.") for listener in listeners)


def starts_alike(task: Any) -> bool:
    """Whether nothing but its arguments needs a worker to start this task."""
    dag = task.get_dag()
    return not (
        dag is None
        or len(dag.task_dict) > MAX_DAG_TASKS
        # The scheduler applies these limits only on the way to a worker.
        or task.pool != "default_pool"
        or task.max_active_tis_per_dag
        or task.max_active_tis_per_dagrun
        or conf.getboolean("triggerer", "queues_enabled", fallback=False)
        or task.on_execute_callback
        or _hook(task, "pre_execute")
        or task.map_index_template
        # Only a worker can find all the XComs of an earlier try.
        or _argument(task, "multiple_outputs")
        or task.get_closest_mapped_task_group()
        # A run's conf is checked against the DAG's params only, and one that a task's refuse would stop the triggerer.
        or _params(task) != _params(dag)
    )


def ends_alike(task: Any) -> bool:
    """Whether storing its result and marking it successful is all that a worker would do to end this task."""
    declared = task.dag.task_dict[task.task_id]
    return not (
        task.outlets
        or task.on_success_callback
        or _hook(task, "post_execute")
        or _argument(task, "multiple_outputs")
        or task.map_index_template
        or task.returns_dag_result
        or (not declared.is_mapped and next(declared.iter_mapped_dependants(), None))
    )


def pushes_result(task: Any) -> bool:
    return _argument(task, "do_xcom_push") is not False


def start_arguments(trigger: type, method: str, timeout: timedelta, **kwargs: str) -> StartTriggerArgs:
    path = f"{trigger.__module__}.{trigger.__name__}"
    return StartTriggerArgs(trigger_cls=path, trigger_kwargs=kwargs, next_method=method, timeout=timeout)


def _argument(task: Any, name: str) -> Any:
    return task.partial_kwargs.get(name) if task.is_mapped else getattr(task, name)


def _hook(task: Any, name: str) -> Any:
    return _argument(task, name if task.is_mapped else f"_{name}_hook")


def _params(owner: Any) -> dict[str, Any]:
    return {name: (param.value, param.schema) for name in owner.params for param in [owner.params.get_param(name)]}


class _Decided:
    """An attribute that Airflow reads when it stores the DAG, by which time the task and its neighbours are final."""

    def __init__(self, read: Callable[[StartTriggerArgs | None], Any]) -> None:
        self._read = read

    def __get__(self, task: Any, owner: type) -> Any:
        return self._read(None if task is None else task.operator_class.start_in_trigger(task))

    def __set__(self, task: Any, value: object) -> None:
        """Copying a mapped task assigns every field."""


class _Mapped(MappedOperator):
    __slots__ = ()
    start_from_trigger = _Decided(lambda start: start is not None)
    start_trigger_args = _Decided(lambda start: start)


class _Partial(OperatorPartial):
    __slots__ = ()

    def _expand(self, expand_input: Any, *, strict: bool) -> MappedOperator:
        task = super()._expand(expand_input, strict=strict)
        task.__class__ = _Mapped
        self.operator_class.declare(task)  # type: ignore[attr-defined]
        return task


class MayStartInTrigger:
    """Mix in before BaseOperator. The two class methods get the task, which may be a mapped one."""

    start_from_trigger: Any = _Decided(lambda start: start is not None)
    start_trigger_args: Any = _Decided(lambda start: start)

    @classmethod
    def start_in_trigger(cls, task: Any) -> StartTriggerArgs | None:
        """What to start, or None if the task needs a worker."""
        raise NotImplementedError

    @classmethod
    def declare(cls, task: Any) -> None:
        """Do what must be done at parse time, when a mapped task's constructor does not run."""
        raise NotImplementedError

    @classmethod
    def partial(cls, **kwargs: Any) -> OperatorPartial:
        partial: OperatorPartial = super().partial(**kwargs)  # type: ignore[misc]
        partial.__class__ = _Partial
        return partial

    def _validate_start_from_trigger_kwargs(self) -> None:
        """Airflow calls this in the midst of construction, when nothing can be decided yet."""


def inherit_plugin_links(task: Any, parent: type) -> None:
    """Airflow gives a plugin's link only to the very class that it names. A subclass's worker can store it instead."""
    from airflow.plugins_manager import get_operator_extra_links

    def names_parent(link: Any) -> bool:
        return (parent.__module__, parent.__name__) in {(each.__module__, each.__name__) for each in link.operators}

    # A subclass that computes its links keeps them as they are.
    with contextlib.suppress(AttributeError):
        task.operator_extra_links = (*task.operator_extra_links, *filter(names_parent, get_operator_extra_links()))


def take_context(trigger: Any, context: dict[str, Any]) -> dict[str, Any] | None:
    """Keep what templates may use, and free the copy of the DAG that the triggerer holds for each such trigger.

    None if the DAG's timetable wants a worker to start this run's tasks.
    """
    needs_worker = getattr(getattr(context.get("dag"), "timetable", None), "needs_worker", None)
    taken = {name: context[name] for name in PORTABLE_NAMES if name in context}
    is_refused = needs_worker and needs_worker(context)
    context.clear()
    trigger.task_instance.task = None
    return None if is_refused else taken
