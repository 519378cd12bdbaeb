"""DAGs, edges, mapped groups and `DagBag`, where Airflow's public way is slow or differs between versions."""

import functools
import inspect
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow import settings

from dagwright.compat.sdk import DAG, Asset, AssetAll, TaskGroup
from dagwright.compat.version import AIRFLOW

STILL_ON_DAGS = frozenset({"default_view", "orientation", "sla_miss_callback"} if AIRFLOW < (3, 0) else ())
"""The retired DAG arguments that this Airflow acts on."""


@functools.cache
def configured_defaults() -> dict[str, Any]:
    """The DAG arguments that come from Airflow's configuration. Looking them up for each DAG is a tenth of a load."""
    factories = {field.name: getattr(field.default, "factory", None) for field in getattr(DAG, "__attrs_attrs__", ())}
    return {name: factory() for name, factory in factories.items() if isinstance(factory, functools.partial)}


def new_dag(zone: tzinfo | None, **arguments: Any) -> DAG:
    """Airflow takes a DAG's time zone from its start date alone, so one without a start date borrows one.

    Airflow 2 also refuses a schedule without a start date, although it runs one that does not catch up.
    """
    arguments = configured_defaults() | arguments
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


def link_ends(parent: Any, leaves: Sequence[Any], child: Any, roots: Sequence[Any]) -> None:
    """The same where either is a group. Airflow's way walks the whole DAG for each of the child's first tasks."""
    child.update_relative(parent, upstream=True)
    for root in roots:
        parent.update_relative(root, upstream=False)
        for leaf in leaves:
            link_tasks(leaf, root)


def asset_or_time(assets: Any, timetable: Any) -> Any:
    if TYPE_CHECKING or AIRFLOW >= (3, 2):
        from airflow.sdk import AssetOrTimeSchedule
    elif AIRFLOW >= (3, 0):
        from airflow.timetables.assets import AssetOrTimeSchedule
    else:
        from airflow.timetables.datasets import DatasetOrTimeSchedule

        return DatasetOrTimeSchedule(datasets=_as_condition(assets), timetable=timetable)
    return AssetOrTimeSchedule(assets=assets, timetable=timetable)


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


def fetched_bundle(path: Path) -> Path | None:
    """The folder of the bundle that holds `path`, if Airflow has fetched that bundle, as it does from git."""
    if AIRFLOW < (3, 0):
        return None
    from airflow.dag_processing.bundles.base import get_bundle_storage_root_path

    storage = get_bundle_storage_root_path()
    # Airflow tells a file nothing of its bundle, but puts the bundle's folder on the import path.
    folders = (Path(each) for each in sys.path)
    return next((each for each in folders if storage in each.parents and path.is_relative_to(each)), None)


def import_dag_files(path: Path) -> dict[str, str]:
    """Import the Python DAG files of a folder, or one file. Return the errors by file. No database is needed."""
    if TYPE_CHECKING or AIRFLOW >= (3, 2):
        from airflow.dag_processing.dagbag import DagBag
    else:
        from airflow.models.dagbag import DagBag as AnyDagBag

        DagBag = functools.partial(AnyDagBag, include_examples=False)

    bag = DagBag(path) if path.is_dir() else DagBag(path, safe_mode=False)
    # A loader or the importer adds those of YAML files, which the check of this folder finds as well.
    inside = (name for name in bag.import_errors if re.search(r"\.ya?ml(/\w+)?$", name) and path in Path(name).parents)
    return {name: bag.import_errors[name] for name in sorted(bag.import_errors.keys() - set(inside))}


def errors_of_inspecting_bag() -> dict[str, str]:
    """The `import_errors` of the `DagBag` that is importing the caller, if it was made to find errors.

    Those that Airflow makes for itself get none: it would store them, under files that it does not know. Airflow tells
    a file nothing about who imports it, so the stack is asked. Where that shows no bag, the result leads nowhere.
    """
    errors: dict[str, str] | None = None
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("airflow.") and module.endswith(".dagbag"):
            errors = getattr(frame.f_locals.get("self"), "import_errors", None) if errors is None else errors
        elif errors is not None and module != "airflow.utils.session":
            is_inspecting = not module.startswith("airflow.") or frame.f_code.co_name == "dag_list_import_errors"
            return errors if is_inspecting else {}
    return {}
