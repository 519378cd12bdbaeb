"""A run in which some tasks are stubs, and one that only renders a task."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any
from unittest import mock

from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.compat.sdk import DAG
from dagwright.compat.version import AIRFLOW
from dagwright.local import selection
from dagwright.local.dag_test import Outcome, changed
from dagwright.local.run import Event, Failure, Note, Request
from dagwright.local.runner import Runner
from dagwright.local.selection import dbt_plan, named_tasks, operator_class
from dagwright.offload.settings import variable_name


class StubbedRun(Runner):
    def __init__(self, dag: DAG, request: Request, results: Mapping[str, Any]) -> None:
        # A task's own entry outweighs its group's.
        named = sorted(((named_tasks(dag, name, "`results`"), name) for name in results), key=lambda e: -len(e[0]))
        self.classes = {
            task_id: _stub_class(dag.get_task(task_id), results[name]) for tasks, name in named for task_id in tasks
        }
        """The operator classes that stand in for tasks' own."""
        self.notes: list[str] = []
        self.serving: Future[None] | None = None
        super().__init__(dag, request, self._note, self._with_stand_in)

    def choose(self) -> set[str]:
        """With the stubs before them, whose results they may need."""
        chosen = super().choose()
        return chosen | (self.classes.keys() & selection.between(self.dag, (), chosen))

    def outcome(self, companions: list[DAG], worker: Any = None) -> Outcome:
        self.refuse_jobs_without_worker(self.chosen - self.classes.keys())
        with ExitStack() as undo:
            self._build_nodes_alone(undo)
            if worker is not None:
                worker = copy.copy(worker)
                worker.processes = False  # So that a job and its test see the same mocks.
                queues = [os.environ[variable_name(f"{kind}_queue_url")] for kind in ("request", "result")]
                self.serving = undo.enter_context(ThreadPoolExecutor(1)).submit(worker.run, *queues)
                undo.callback(worker.stop)
            outcome = next(undo.enter_context(closing(self.outcomes(companions))), None)
        if self.serving:
            self.serving.result()
        if outcome is None:
            raise ValueError(" ".join([f"No partition of {self.dag.dag_id!r} is due. Give a `date`.", *self.notes]))
        return outcome

    def runs(self) -> Iterator[Any]:
        """A test is about one run, and must not pass on the first of several."""
        runs = list(super().runs())
        if len(runs) > 1:
            names = selection.listed(planned.name for planned, _ in runs)
            raise ValueError(f"That makes {len(runs)} runs: {names}. Choose one with `partition`.")
        return iter(runs)

    def _note(self, event: Event) -> None:
        if isinstance(event, Failure):
            raise RuntimeError(event.text)
        self.notes += [event.text] if isinstance(event, Note) else []

    def _build_nodes_alone(self, undo: ExitStack) -> None:
        """A shared dbt process would build a stubbed node too."""
        for task in map(self.dag.get_task, list(self.classes)):
            if (plan := dbt_plan(task)) and task.task_id in plan.builders:
                self.classes |= {each: _stub_class(self.dag.get_task(each), None) for each in {*plan.builders.values()}}
                undo.enter_context(mock.patch.dict(plan.builders, clear=True))

    @contextmanager
    def _with_stand_in(self, instance: Any) -> Iterator[None]:
        task = self.dag.get_task(instance.task_id)
        if self.serving and self.serving.done():  # Or an offloaded task would wait for its whole timeout.
            self.classes[task.task_id] = _stub_class(task, RuntimeError("The worker has stopped."))
        name, own = "operator_class" if hasattr(task, "partial_kwargs") else "__class__", operator_class(task)
        object.__setattr__(task, name, self.classes.get(task.task_id, own))
        try:
            yield
        finally:
            object.__setattr__(task, name, own)


class Rendering(StubbedRun):
    def __init__(self, dag: DAG, request: Request, results: Mapping[str, Any], name: str) -> None:
        found = named_tasks(dag, name, "`task_id`")
        if len(found) > 1:
            raise ValueError(f"{name!r} names several tasks. Choose one: {selection.listed(found)}.")
        self.task = dag.get_task(*found)
        self.rendered: dict[int, dict[str, Any]] = {}
        if selection.FILES_TASK in dag.task_dict:  # The real one fails without files.
            results = {selection.FILES_TASK: lambda context: context["dag_run"].conf["files"], **results}
        super().__init__(dag, replace(_without_storage(dag, request), callbacks=False), results)
        self.classes[self.task.task_id] = _subclass(
            self.task, execute=lambda task, context: self._note_of(task, context)
        )

    def choose(self) -> set[str]:
        return {self.task.task_id, *self.classes.keys() & selection.between(self.dag, (), [self.task.task_id])}

    def fields(self, companions: list[DAG], map_index: int) -> dict[str, Any]:
        with changed(self.task, trigger_rule=type(self.task.trigger_rule)("all_done")):
            outcome = self.outcome(companions)
        if (fields := self.rendered.get(-1, self.rendered.get(map_index))) is not None:
            return fields
        for error in outcome.errors.values():
            raise error
        states = ", ".join(f"{name} is {state.replace('_', ' ')}" for name, state in outcome.tasks.items())
        raise ValueError(f"{self.task.task_id!r} has no such instance to render: {states}.")

    def needs(self, task: Any) -> list[Any]:
        """No text can stand for a list."""
        repeated = (each for each in selection.producers(task) if selection.is_repeated(each))
        return [*selection.mapped_over(task), *repeated]

    def instead_of_pull(self, task_id: str, pulled: list[str]) -> Any:
        return _Unknown(f"<result of {', '.join(pulled)}>") if self.missing.intersection(pulled) else None

    def _note_of(self, task: Any, context: Any) -> None:
        self.rendered[context["ti"].map_index] = {name: _plain(getattr(task, name)) for name in task.template_fields}


class _Unknown(str):
    """A result that was not given. Any key of it is as unknown."""

    def __getitem__(self, key: Any) -> str:
        return _Unknown(f"{self}[{key!r}]") if isinstance(key, str) else super().__getitem__(key)


def _without_storage(dag: DAG, request: Request) -> Request:
    """Rendering needs a partition, whether one is due or not, and must not need a bucket's credentials."""
    if not isinstance(timetable := dag.timetable, ArrivalTimetable):
        return request
    date = request.date or (None if request.partition else datetime.now(timezone.utc).isoformat())
    is_local = not timetable.condition and all("://" not in path for path in timetable.config.paths)
    return replace(request, date=date, conf=request.conf if is_local else {"files": []} | request.conf)


def _plain(value: Any) -> Any:
    """A mapped task's results are read on demand, from a database that will be gone."""
    if type(value) is dict:
        return {key: _plain(each) for key, each in value.items()}
    is_lazy = isinstance(value, Sequence) and type(value).__name__.startswith("LazyXCom")
    return [_plain(each) for each in value] if is_lazy or type(value) is list else value


def _subclass(task: Any, **methods: Callable[..., Any]) -> type:
    """Of the task's class, with the same name, and without the code that runs around `execute`."""
    own = operator_class(task)
    around = {"pre_execute": _nothing, "post_execute": _nothing}
    hooks = dict.fromkeys(("_pre_execute_hook", "_post_execute_hook"), property(_nothing, _nothing))
    return type(own)(own.__name__, (own,), {"__module__": own.__module__, **around, **hooks, **methods})


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _stub_class(task: Any, result: Any) -> type:
    own: Any = operator_class(task)

    def outcome(context: Any) -> Any:
        if isinstance(result, BaseException) or (isinstance(result, type) and issubclass(result, BaseException)):
            raise result
        return result(context) if callable(result) else result

    def execute(stub: Any, context: Any) -> Any:
        if hasattr(own, "do_branch"):
            return stub.do_branch(context, outcome(context))
        if hasattr(own, "skip") and hasattr(own, "execute_callable"):  # It short-circuits on what its function returns.
            stub.execute_callable = lambda: outcome(context)
            return own.execute(stub, context)
        return outcome(context)

    # Its templates may name connections and Variables that a test does not have.
    return _subclass(task, execute=execute, render_template=lambda stub, content, *_, **__: content)


def results_of(outcome: Outcome) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for each in sorted(outcome.instances, key=lambda instance: (instance.task_id, instance.map_index)):
        if each.state == "success":
            value = _deserialized(each.xcom_pull(task_ids=each.task_id, map_indexes=each.map_index))
            results[each.task_id] = value if each.map_index < 0 else [*results.get(each.task_id, ()), value]
    return results


def _deserialized(value: Any) -> Any:
    """From Airflow 3 on, only the task's side turns an XCom back into Python's objects."""
    if AIRFLOW < (3, 2):
        return value
    from airflow.sdk.serde import deserialize

    return deserialize(value)
