"""Making a DAG and its edges, where Airflow's public way is slow or differs between versions."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from airflow import settings

from dagwright.engine.sdk import DAG, Asset, AssetAll
from dagwright.engine.version import AIRFLOW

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
