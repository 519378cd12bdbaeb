"""The runs that a request stands for, with the dates, interval and key that a scheduler would give them."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timezone
from typing import Any

from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.compat import run_kinds
from dagwright.compat.sdk import DAG
from dagwright.language.problems import misspelling_of
from dagwright.language.values.dates import parse_moment
from dagwright.loader.after_chains import upstream_periods
from dagwright.loader.asset_chains import Chains
from dagwright.loader.check import load_partitioned, load_upstreams
from dagwright.local.dag_test import Planned
from dagwright.local.run import Event, Failure, Note, Request

Send = Callable[[Event], None]


def plan(dag: DAG, request: Request, send: Send) -> Iterable[Planned]:
    """Raises ValueError for a request that does not fit the DAG."""
    date, conf, option = request.date, request.conf, request.option
    is_arrival = isinstance(dag.timetable, ArrivalTimetable)
    if request.partition is not None and date:
        raise ValueError(f"{option('partition')} takes the place of {option('date')}. Give one of them.")
    if request.partition is not None and not (is_arrival or run_kinds.is_partitioned(dag)):
        raise ValueError(f"This DAG has no partitions. Give {option('date')} in place of {option('partition')}.")
    for key in conf:
        if meant := misspelling_of(key, {name for holder in (dag, *dag.tasks) for name in holder.params or ()}):
            send(Note(f"{option('conf')} has {key!r}, which is no param. Did you mean {meant!r}?"))
    if is_arrival:
        return _arrivals(dag, request, send)
    # In UTC, as `ds` is.
    moment = parse_moment(date, timezone.utc) if date else datetime.now(timezone.utc).replace(microsecond=0)
    name = date or f"{moment:%Y-%m-%d %H:%M} UTC"
    if run_kinds.all_runs_lack_dates(dag):
        dateless = {"logical_date": None, "data_interval_start": None, "data_interval_end": None, "run_after": moment}
        if run_kinds.is_partitioned(dag):
            keys = _partition_keys(dag, request, moment)
            return [Planned(key, None, conf, dateless | run_kinds.partition_columns(dag, key)) for key in keys]
        send(Note("As on a scheduler, a run that assets start has no logical date, and so no `ds`."))
        return [Planned(name, None, conf, dateless)]
    if dag.start_date and moment < dag.start_date:
        raise ValueError(f"The DAG starts at {dag.start_date.isoformat()}. Give a {option('date')} from then on.")
    if dag.end_date and moment > dag.end_date:
        raise ValueError(f"The DAG ends at {dag.end_date.isoformat()}. Give a {option('date')} up to then.")
    return [Planned(name, moment, conf, run_kinds.scheduled_interval(dag, moment) if date else {})]


def _partition_keys(dag: DAG, request: Request, moment: datetime) -> list[str]:
    if request.partition is not None:
        return [request.partition]
    roots = [request.root] if run_kinds.waits_for_assets(dag) else []
    # Without an offset of its own, a date is meant on the clock of whatever cuts the partitions.
    is_local = request.date is not None and parse_moment(request.date, timezone.max) != moment
    chains = Chains(load_partitioned(roots).dags.values())
    if keys := chains.keys(dag, moment.replace(tzinfo=None) if is_local else moment):
        return keys
    advice = f"Give one with {request.option('partition')}."
    raise ValueError(f"No YAML DAG here sends this DAG keys, so their form is unknown. {advice}")


def _arrivals(dag: Any, request: Request, send: Send) -> Iterator[Planned]:
    from dagwright.arrivals.partitions import parse_partition_date
    from dagwright.arrivals.run_plan import plan_runs  # Needs Airflow 3.3.

    config = dag.timetable.config
    date: Any = request.partition or request.date
    if request.partition and config.partition_key:
        with contextlib.suppress(ValueError):  # Or it is the partition's name, which is a date.
            date = datetime.strptime(date, config.partition_key)
    if date and "files" in request.conf:  # Then no storage needs to be reached.
        named = config.grid.between(*config.grid.span(*[parse_partition_date(date)] * 2))
        return (_partition(each, request.conf) for each in named)
    upstreams = upstream_periods(dag, load_upstreams([dag], [request.root], request.env).dags)
    found = plan_runs(config, dag.timetable.condition, dag.folder, date, upstreams)

    def runs_then_notes() -> Iterator[Planned]:
        yield from (_partition(run.partition, run.conf | request.conf) for run in found.runs)
        for note in found.notes:
            send(Note(note))
        for error in found.errors:
            send(Failure(error))

    return runs_then_notes()


def _partition(partition: Any, conf: dict[str, Any]) -> Planned:
    start = datetime.fromtimestamp(partition.begins, timezone.utc)
    return Planned(partition.key, start, conf, {"run_after": start})
