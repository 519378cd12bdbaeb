"""The parts of writing a DAG that Airflow keeps private or has moved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, tzinfo
from typing import Any

from airflow.sdk import AssetOrTimeSchedule, AssetWatcher, TriggerRule, Variable
from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput, ListOfDictsExpandInput, MappedArgument
from airflow.sdk.definitions.context import KNOWN_CONTEXT_KEYS
from airflow.sdk.definitions.mappedoperator import ensure_xcomarg_return_value
from airflow.sdk.definitions.taskgroup import MappedTaskGroup
from airflow.sdk.log import mask_secret

from dagwright.engine.sdk import DAG, TaskGroup

__all__ = ["AssetWatcher", "TriggerRule"]

CONTEXT_KEYS = frozenset(KNOWN_CONTEXT_KEYS)


def new_dag(zone: tzinfo | None, **arguments: Any) -> DAG:
    """Airflow takes a DAG's time zone from its start date alone, so one without a start date borrows one."""
    start = arguments.get("start_date") or arguments.get("default_args", {}).get("start_date")
    if zone is None:
        return DAG(**arguments)
    dag = DAG(**arguments | {"start_date": (start or datetime(2000, 1, 1, tzinfo=zone)).astimezone(zone)})
    if start is None:
        if dag.catchup and dag.timetable.can_be_scheduled:
            raise ValueError("start_date is required when catchup=True")
        dag.start_date = None
    return dag


@contextmanager
def inside(dag: DAG) -> Iterator[None]:
    """`with dag`, without handing the DAG to Airflow: it may yet turn out to be bad."""
    registers, dag.auto_register = dag.auto_register, False
    try:
        with dag:
            yield
    finally:
        dag.auto_register = registers


def asset_or_time(assets: Any, timetable: Any) -> Any:
    return AssetOrTimeSchedule(assets=assets, timetable=timetable)


def mask_if_secret(name: str, value: str) -> None:
    """Airflow judges by the name, as it does for its own Variables."""
    mask_secret(value, name)


def variable(name: str) -> Any:
    return Variable.get(name, default=None)


class MappedGroup:
    """A task group that repeats at run time, and the stand-ins for its items."""

    def __init__(self, expand: Mapping[str, Any] | None, expand_kwargs: Any, **arguments: Any) -> None:
        self._input: Any = DictOfListsExpandInput(dict(expand)) if expand else ListOfDictsExpandInput(expand_kwargs)
        ensure_xcomarg_return_value(self._input.value)
        self.group: TaskGroup = MappedTaskGroup(expand_input=self._input, **arguments)

    def item(self, name: str) -> Any:
        return MappedArgument(input=self._input, key=name)
