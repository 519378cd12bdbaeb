"""The fast path: which tasks a trigger can start or end without a worker, and their arguments in a form for it."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

import jinja2
from airflow.sdk.bases.operator import get_merged_defaults
from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput
from airflow.sdk.definitions._internal.templater import Templater, create_template_env
from airflow.sdk.definitions.xcom_arg import PlainXComArg
from airflow.sdk.listener import get_listener_manager
from jinja2 import meta, nodes

from dagwright.compat.patches import TRIGGER_DAGS
from dagwright.compat.sdk import conf
from dagwright.compat.triggers import is_in_repeated_group

# What a triggerer's context holds just as a worker's does. Variables and connections may differ between machines.
PORTABLE_NAMES = frozenset(
    {"dag_run", "ti", "task_instance", "run_id", "params", "macros"}
    | {"logical_date", "data_interval_start", "data_interval_end"}
    | {"ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz"}
)
# Of these objects, only some fields are the same.
_INSTANCE_FIELDS = ("id", "dag_id", "run_id", "task_id", "map_index", "try_number")
_PORTABLE_FIELDS = {"dag_run": ("conf", "dag_id", "run_id"), "ti": _INSTANCE_FIELDS, "task_instance": _INSTANCE_FIELDS}
# Without `TRIGGER_DAGS`, a triggerer gets a copy of the whole DAG for each task that it starts: 160 MB at this size.
_MAX_DAG_TASKS = 200
_MAX_DEPTH = 50
_PULL = "dagwright:xcom"
_TEMPLATER = Templater()
_TEMPLATER.template_ext = ()
_ENVIRONMENT = create_template_env()

Plan = dict[str, dict[str, Any]]
Pull = Callable[[str, str], Awaitable[Any]]


class NeedsWorker(Exception):
    """Only a worker can work out these arguments."""


def declared_argument(task: Any, name: str, default: Any = None) -> Any:
    """The value that the operator's constructor got or, for a mapped task, will get unless it is expanded."""
    if not task.is_mapped:
        return getattr(task, name)
    defaults, _ = get_merged_defaults(task.dag, task.task_group, None, None)
    return task.partial_kwargs.get(name, defaults.get(name, default))


def plan_arguments(task: Any, names: Collection[str]) -> Plan:
    """Raises `NeedsWorker`. `names` are template fields."""
    dag = task.dag
    if (
        dag.user_defined_macros
        or dag.user_defined_filters
        or dag.jinja_environment_kwargs
        or dag.template_undefined is not jinja2.StrictUndefined
        or dag.render_template_as_native_obj
        or task.render_template_as_native_obj
    ):
        raise NeedsWorker
    expanded: Mapping[str, Any] = {}
    if task.is_mapped:
        if not isinstance(task.expand_input, DictOfListsExpandInput) or set(task.expand_input.value) - set(names):
            raise NeedsWorker
        expanded = task.expand_input.value
    fixed = {name: declared_argument(task, name) for name in names if name not in expanded}
    # A stored DAG does not keep the order of a mapping's keys.
    reordered = any(_holds_mapping(dag.params.get_param(name).value) for name in dag.params)
    portable = PORTABLE_NAMES - {"params"} if reordered else PORTABLE_NAMES
    plan: Plan = _planned({"fixed": fixed, "expanded": dict(expanded)}, portable, _MAX_DEPTH)
    return plan


def count_instances(plan: Plan) -> int:
    """How many task instances there will be, or 1,024 for each list that is not known yet."""
    return math.prod(len(values) if isinstance(values, list) else 1024 for values in plan["expanded"].values())


async def resolve_arguments(plan: Plan, context: Mapping[str, Any], map_index: int, pull: Pull) -> dict[str, Any]:
    """On any exception, leave the task to a worker, which will succeed or explain."""
    written = dict(plan["fixed"])
    pulled: dict[str, Any] = {}
    for name, source in reversed(plan["expanded"].items()):
        values = await _pulled(source, pull) if _is_pull(source) else source
        if not isinstance(values, list):
            raise NeedsWorker
        map_index, position = divmod(map_index, len(values))
        # Airflow renders what the DAG says, but not what a task returned.
        (pulled if _is_pull(source) else written)[name] = values[position]
    rendered = await asyncio.to_thread(_rendered, written, context)
    return {**await _pulled(rendered, pull), **pulled}


def _planned(value: Any, names: frozenset[str], depth: int) -> Any:
    if type(value) is PlainXComArg:
        upstream: Any = value.operator
        if upstream.is_mapped or is_in_repeated_group(upstream):
            raise NeedsWorker
        return {_PULL: [upstream.task_id, value.key]}
    if depth and type(value) is list:
        return [_planned(each, names, depth - 1) for each in value]
    if depth and type(value) is dict and _PULL not in value and all(map(_is_plain_key, value)):
        return {key: _planned(each, names, depth - 1) for key, each in value.items()}
    if value is None or type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
        return value
    if type(value) is str and ("{" not in value or _is_portable(value, names)):
        return value
    raise NeedsWorker


def _is_plain_key(key: object) -> bool:
    return type(key) is str and key.isprintable()


@lru_cache(maxsize=1000)
def _is_portable(text: str, names: frozenset[str]) -> bool:
    try:
        template = _ENVIRONMENT.parse(text)
        used = meta.find_undeclared_variables(template)
    except jinja2.TemplateError:
        return False
    fields = {id(each.node): each.attr for each in template.find_all(nodes.Getattr)}
    objects = [each for each in template.find_all(nodes.Name) if each.name in _PORTABLE_FIELDS]
    return used <= names and all(fields.get(id(each)) in _PORTABLE_FIELDS[each.name] for each in objects)


def _holds_mapping(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_mapping, value)))


def _is_pull(value: Any) -> bool:
    return isinstance(value, dict) and _PULL in value


def _rendered(value: Any, context: Any) -> Any:
    if isinstance(value, list):
        return [_rendered(each, context) for each in value]
    if isinstance(value, dict):
        return value if _is_pull(value) else {key: _rendered(each, context) for key, each in value.items()}
    return _TEMPLATER.render_template(value, context, _ENVIRONMENT)


async def _pulled(value: Any, pull: Pull) -> Any:
    if _is_pull(value):
        # What a missing value means depends on the upstream task.
        if (found := await pull(*value[_PULL])) is None:
            raise NeedsWorker
        return found
    if isinstance(value, list):
        return [await _pulled(each, pull) for each in value]
    if isinstance(value, dict):
        return {key: await _pulled(each, pull) for key, each in value.items()}
    return value


def has_task_listeners() -> bool:
    hooks = get_listener_manager().hook
    listeners = [*hooks.on_task_instance_running.get_hookimpls(), *hooks.on_task_instance_success.get_hookimpls()]
    # Airflow's examples, which are on by default, include a listener that only prints.
    return any(not listener.plugin_name.startswith("airflow.example_dags.") for listener in listeners)


def can_start_in_triggerer(task: Any) -> bool:
    """Whether nothing but its arguments needs a worker to start this task."""
    dag = task.get_dag()
    return not (
        dag is None
        or (len(dag.task_dict) > _MAX_DAG_TASKS and TRIGGER_DAGS.problem)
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
        or is_in_repeated_group(task)
        # A run's conf is checked against the DAG's params only, and one that a task's refuse would stop the triggerer.
        or _params(task) != _params(dag)
    )


def can_end_in_triggerer(task: Any) -> bool:
    """Whether storing its result and marking it successful is all that a worker would do to end this task."""
    return not (
        task.outlets
        or task.on_success_callback
        or _hook(task, "post_execute")
        or _argument(task, "multiple_outputs")
        or task.map_index_template
        or task.returns_dag_result
        or _is_mapped_over(task.dag.task_dict[task.task_id])
    )


def _is_mapped_over(task: Any) -> bool:
    # Airflow walks the whole DAG for the answer, so it is asked only where that may be yes.
    may_be = any(each.is_mapped or each.get_closest_mapped_task_group() for each in task.downstream_list)
    return may_be and not task.is_mapped and next(task.iter_mapped_dependants(), None) is not None


def pushes_result(task: Any) -> bool:
    return _argument(task, "do_xcom_push") is not False


def _argument(task: Any, name: str) -> Any:
    return task.partial_kwargs.get(name) if task.is_mapped else getattr(task, name)


def _hook(task: Any, name: str) -> Any:
    return _argument(task, name if task.is_mapped else f"_{name}_hook")


def _params(owner: Any) -> dict[str, Any]:
    return {name: (param.value, param.schema) for name in owner.params for param in [owner.params.get_param(name)]}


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
