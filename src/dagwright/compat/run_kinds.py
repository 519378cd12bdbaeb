"""What the scheduler gives the runs of each timetable: a logical date, a partition's key, or neither."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from dagwright.compat.sdk import DAG
from dagwright.compat.version import AIRFLOW

HAS_PARTITIONS = AIRFLOW >= (3, 2)
DATE_NAMES = frozenset(
    {"ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz", "logical_date"}
    | {form.format(end) for form in ("data_interval_{}", "prev_data_interval_{}_success") for end in ("start", "end")}
)
"""What a task's context holds only if its run has a logical date."""


def _is_a(dag: DAG, name: str) -> bool:
    """By name, as the SDK and the scheduler each have a class for it."""
    return any(each.__name__ == name for each in type(dag.timetable).__mro__)


def waits_for_assets(dag: DAG) -> bool:
    return AIRFLOW >= (3, 0) and _is_a(dag, "AssetTriggeredTimetable")


def is_partitioned(dag: DAG) -> bool:
    return _is_a(dag, "PartitionedAssetTimetable") or _is_a(dag, "CronPartitionTimetable")


def some_runs_lack_dates(dag: DAG) -> bool:
    return waits_for_assets(dag) or is_partitioned(dag)


def all_runs_lack_dates(dag: DAG) -> bool:
    return some_runs_lack_dates(dag) and not _is_a(dag, "AssetOrTimeSchedule")


def schedulers_timetable(dag: DAG) -> Any:
    if TYPE_CHECKING or AIRFLOW >= (3, 2):
        from airflow.serialization.encoders import coerce_to_core_timetable

        return coerce_to_core_timetable(dag.timetable)  # type: ignore[arg-type,unused-ignore]
    return dag.timetable


def awaited_assets(dag: DAG) -> Iterator[tuple[str, str]]:
    """The name and URI of each. A reference has only one of them."""
    if waits_for_assets(dag):
        condition = schedulers_timetable(dag).asset_condition
        yield from ((key.name, key.uri) for key, _ in condition.iter_assets())
        yield from ((getattr(each, "name", ""), getattr(each, "uri", "")) for each in condition.iter_asset_refs())


def labels_of(asset: Any) -> set[str]:
    """The URI and the name, by either of which a DAG may wait for it."""
    return {getattr(asset, "uri", ""), getattr(asset, "name", "")} - {""}


def awaited_labels(dag: Any) -> list[str]:
    """The URI or name of each asset, alias or dataset that can start it, whatever else does."""
    if AIRFLOW < (3, 0):
        condition = getattr(dag.timetable, "dataset_condition", None) or getattr(dag, "dataset_triggers", None)
        return [uri for uri, _ in condition.iter_datasets()] if hasattr(condition, "iter_datasets") else []  # type: ignore[union-attr]
    aliases = schedulers_timetable(dag).asset_condition.iter_asset_aliases() if waits_for_assets(dag) else ()
    return [*(uri or name for name, uri in awaited_assets(dag)), *(name for name, _ in aliases)]


def unwatched_assets(dag: DAG) -> Iterator[str]:
    """The URI or name of each asset that the DAG waits for, and that only a task's outlet can update."""
    if AIRFLOW < (3, 0):
        yield from awaited_labels(dag)
    elif waits_for_assets(dag):
        condition = schedulers_timetable(dag).asset_condition
        watched = {key.uri for key, asset in condition.iter_assets() if getattr(asset, "watchers", None)}
        yield from (uri or name for name, uri in awaited_assets(dag) if uri not in watched)


def first_date(dag: DAG) -> datetime | None:
    """Where catch-up begins."""
    return min(filter(None, [dag.start_date, *(task.start_date for task in dag.tasks)]), default=None)


def owed_dates(dag: DAG, now: datetime) -> Iterator[datetime]:
    """The date of each run that a scheduler would make by now for a DAG that catches up and has never run."""
    import pendulum
    from airflow.timetables.base import TimeRestriction

    timetable, info = schedulers_timetable(dag), None
    start, end = (pendulum.instance(each) if each else None for each in (first_date(dag), dag.end_date))
    restriction = TimeRestriction(earliest=start, latest=end, catchup=True)
    while timetable.periodic or _is_a(dag, "AssetOrTimeSchedule"):
        if hasattr(timetable, "next_dagrun_info_v2"):
            info = timetable.next_dagrun_info_v2(last_dagrun_info=info, restriction=restriction)
        else:
            last = info and info.data_interval
            info = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
        if info is None or info.run_after > now:
            return
        yield info.data_interval.start if info.data_interval else info.run_after


def scheduled_interval(dag: DAG, moment: datetime) -> dict[str, Any]:
    """The interval of the scheduled run with this logical date, if there is one. A manual run's ends there instead."""
    import pendulum
    from airflow.timetables.base import TimeRestriction

    start = pendulum.instance(moment)
    restriction = TimeRestriction(earliest=start, latest=start, catchup=True)
    info = schedulers_timetable(dag).next_dagrun_info(last_automated_data_interval=None, restriction=restriction)
    if info is None or info.data_interval is None or info.data_interval.start != start:
        return {}
    return {"data_interval_start": info.data_interval.start, "data_interval_end": info.data_interval.end}


def cron_partition_key(dag: DAG, moment: datetime) -> str:
    """The key of the first partition from this time on, which is read on the timetable's own clock."""
    infos = schedulers_timetable(dag).iter_partition_dagrun_infos(earliest=moment, latest=moment + timedelta(days=3000))
    return str(next(iter(infos)).partition_key)


def partition_columns(dag: DAG, key: str) -> dict[str, Any]:
    resolve = getattr(schedulers_timetable(dag), "resolve_partition_date", None)
    return {"partition_key": key, "partition_date": resolve(key)} if resolve else {"partition_key": key}
