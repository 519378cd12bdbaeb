"""The parts of writing a DAG that Airflow keeps private or has moved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from airflow import settings

from dagwright.engine.differences import InstalledAirflow
from dagwright.engine.sdk import DAG, Asset, AssetAll, TaskGroup, Variable
from dagwright.engine.version import AIRFLOW
from dagwright.spec import installed

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk.definitions._internal import expandinput
    from airflow.sdk.definitions.mappedoperator import ensure_xcomarg_return_value
    from airflow.sdk.definitions.taskgroup import MappedTaskGroup

    _Resolvable = object
else:
    from airflow.models import expandinput
    from airflow.models.mappedoperator import ensure_xcomarg_return_value
    from airflow.utils.mixins import ResolveMixin as _Resolvable
    from airflow.utils.task_group import MappedTaskGroup

if TYPE_CHECKING or AIRFLOW >= (3, 1):
    from airflow.sdk import TriggerRule
    from airflow.sdk.definitions.context import KNOWN_CONTEXT_KEYS
    from airflow.sdk.log import mask_secret
else:
    from airflow.utils.context import KNOWN_CONTEXT_KEYS
    from airflow.utils.trigger_rule import TriggerRule

    if AIRFLOW >= (3, 0):
        from airflow.sdk.execution_time.secrets_masker import mask_secret
    else:
        from airflow.utils.log.secrets_masker import mask_secret

__all__ = ["TriggerRule"]

CONTEXT_KEYS = frozenset(KNOWN_CONTEXT_KEYS)
STILL_ON_DAGS = frozenset({"default_view", "orientation", "sla_miss_callback"} if AIRFLOW < (3, 0) else ())
"""The retired DAG arguments that this Airflow acts on."""

installed.differences = InstalledAirflow()


def new_dag(zone: tzinfo | None, **arguments: Any) -> DAG:
    """Airflow takes a DAG's time zone from its start date alone, so one without a start date borrows one.

    Airflow 2 also refuses a schedule without a start date, although it runs one that does not catch up.
    """
    start = arguments.get("start_date") or arguments.get("default_args", {}).get("start_date")
    if AIRFLOW < (3, 0):
        arguments["schedule"] = _as_condition(arguments.get("schedule"))
    if start is None and AIRFLOW < (3, 0):
        if arguments.get("schedule") in ("@once", "@continuous"):
            raise ValueError("On Airflow 2, this schedule never runs without a start_date")
        zone = zone or settings.TIMEZONE
        arguments.setdefault("catchup", False)
    if zone is None:
        return DAG(**arguments)
    dag = DAG(**arguments | {"start_date": (start or datetime(2000, 1, 1, tzinfo=zone)).astimezone(zone)})
    if start is None:
        if dag.catchup and dag.timetable.can_be_scheduled:
            raise ValueError("start_date is required when catchup=True")
        dag.start_date = None
    return dag


def _as_condition(schedule: Any) -> Any:
    """Airflow 2 takes no conditions in a list, and 2.9 cannot store one dataset on its own."""
    if isinstance(schedule, Asset):
        return AssetAll(schedule)
    return AssetAll(*schedule) if isinstance(schedule, list) and schedule else schedule


@contextmanager
def inside(dag: DAG) -> Iterator[None]:
    """`with dag`, without handing the DAG to Airflow: it may yet turn out to be bad."""
    registers, dag.auto_register = dag.auto_register, False
    try:
        with dag:
            yield
    finally:
        dag.auto_register = registers


def link_tasks(parent: Any, child: Any) -> None:
    """`parent >> child` for two tasks of one DAG, without the checks that take most of its time."""
    parent.downstream_task_ids.add(child.task_id)
    child.upstream_task_ids.add(parent.task_id)


def keep_json_as_text(name: str, fixed: dict[str, Any], expanded: dict[str, Any]) -> None:
    """Change a task's arguments so that a DAG with native rendering leaves one of them text."""
    if AIRFLOW >= (3, 2):
        fixed["render_template_as_native_obj"] = False
    elif isinstance(fixed.get(name), str):
        fixed[name] = _not_python(fixed[name])
    elif isinstance(expanded.get(name), list):
        expanded[name] = [_not_python(each) if isinstance(each, str) else each for each in expanded[name]]


def _not_python(template: str) -> str:
    """Jinja keeps as text what Python cannot parse, such as anything after a space. JSON ignores that space."""
    return " " + template.replace("{% filter tojson %}", "{% filter replace(' ', '', 1) | tojson %} ")


def asset_or_time(assets: Any, timetable: Any) -> Any:
    if TYPE_CHECKING or AIRFLOW >= (3, 2):
        from airflow.sdk import AssetOrTimeSchedule
    elif AIRFLOW >= (3, 0):
        from airflow.timetables.assets import AssetOrTimeSchedule
    else:
        from airflow.timetables.datasets import DatasetOrTimeSchedule

        return DatasetOrTimeSchedule(datasets=_as_condition(assets), timetable=timetable)
    return AssetOrTimeSchedule(assets=assets, timetable=timetable)


def mask_if_secret(name: str, value: str) -> None:
    """Airflow judges by the name, as it does for its own Variables."""
    mask_secret(value, name)


def variable(name: str) -> Any:
    """The default's keyword differs between versions."""
    return Variable.get(name, None)


@dataclass
class Picked(_Resolvable):
    """A mapped group's item, or a key inside it. Airflow calls `resolve` as it renders the task's arguments."""

    item: Any
    keys: Sequence[str]

    def resolve(self, context: Mapping[str, Any], **_: Any) -> Any:
        options = {"include_xcom": True} if (2, 10) <= AIRFLOW < (3, 0) else {}
        value = self.item.resolve(context, **options)
        for key in self.keys:
            value = value[key]
        return value

    def iter_references(self) -> Any:
        return self.item.iter_references()

    def __repr__(self) -> str:
        return f"<{'.'.join(['group_item', *self.keys])}>"


class MappedGroup:
    """A task group that repeats at run time, and the stand-ins for its items."""

    def __init__(self, expand: Mapping[str, Any] | None, expand_kwargs: Any, **arguments: Any) -> None:
        self._input: Any = (
            expandinput.DictOfListsExpandInput(dict(expand))
            if expand
            else expandinput.ListOfDictsExpandInput(expand_kwargs)
        )
        ensure_xcomarg_return_value(self._input.value)
        self.group: TaskGroup = MappedTaskGroup(expand_input=self._input, **arguments)

    def item(self, name: str) -> Any:
        return expandinput.MappedArgument(input=self._input, key=name)
