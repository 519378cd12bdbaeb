"""A calendar of each arrival DAG's partitions, read from the metadata database."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Literal

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Grid, Moment, Partition
from dagwright.arrivals.report import GROWN, PAUSED, PollReport
from dagwright.arrivals.sources.patterns import Pattern
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import (
    CURSOR_KEY,
    FIRST_KEY,
    REPORT_KEY,
    REQUESTS_KEY,
    RUN_ID_PREFIX,
    Cursor,
    controller_id,
    read_requests,
    since_first,
    state_asset,
)
from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.compat.database import StoredDag, StoredDags, StoredRun, stored_dags

State = Literal["done", "queued", "running", "failed", "waiting", "missed", "skipped"]

MOST_PARTITIONS = 10_000
_RUN_STATES: dict[str, State] = {"success": "done", "queued": "queued", "running": "running", "failed": "failed"}
# The report is written at least once a minute.
_SILENCE = 300
_compiled = lru_cache(maxsize=1024)(Pattern)


@dataclass(frozen=True)
class PartitionStatus:
    """A partition that waits has done so since its `start`. `run_id` is that of its latest run."""

    key: str
    start: datetime
    end: datetime
    state: State
    reason: str | None = None
    run_id: str | None = None


@dataclass(frozen=True)
class ArrivalStatus:
    """`summary` says in words why nothing is running, whichever partitions were asked for."""

    dag_id: str
    controller_id: str
    cron: str
    timezone: str
    paths: tuple[str, ...]
    condition: str | None
    is_paused: bool
    looked_at: datetime | None
    summary: list[str]
    errors: list[str]
    partitions: list[PartitionStatus]


def read_status(
    dag_ids: Collection[str] | None, *, first: Moment | None = None, last: Moment | None = None, limit: int = 62
) -> list[ArrivalStatus]:
    """The arrival DAGs among `dag_ids`, or all of them for None.

    Each has the partitions from `first` to `last` that have begun, oldest first, and at most `limit` of them: the
    oldest if `first` is given, and otherwise the newest.
    """
    if not 0 <= limit <= MOST_PARTITIONS:
        raise ValueError(f"The limit must be from 0 to {MOST_PARTITIONS:,} partitions.")
    now = time.time()
    with stored_dags() as database:
        dags = database.with_timetable(ArrivalTimetable, dag_ids)
        assets = database.active_assets([state_asset(dag.dag_id) for dag in dags])
        states = database.asset_states(assets, [CURSOR_KEY, FIRST_KEY, REQUESTS_KEY, REPORT_KEY])
        scheduled = database.scheduled([controller_id(dag.dag_id) for dag in dags])
        arrivals = [_Arrival(dag, states.get(state_asset(dag.dag_id), {}), now) for dag in dags]
        # Most DAGs show the same partitions, and then one query reads the runs of all.
        by_window: dict[tuple[Partition, ...], list[_Arrival]] = {}
        for arrival in arrivals:
            by_window.setdefault(_window(arrival.config.grid, arrival.expected, first, last, limit), []).append(arrival)
        for partitions, group in by_window.items():
            _fill_in(database, partitions, group)
    return [each.status(controller_id(each.dag.dag_id) in scheduled) for each in arrivals]


def _window(
    grid: Grid, expected: Spans, first: Moment | None, last: Moment | None, limit: int
) -> tuple[Partition, ...]:
    if last:
        expected = expected.split(grid.span(last, last)[1])[0]
    if first:
        return tuple(islice(grid.within(expected.split(grid.span(first, first)[0])[1]), limit))
    return tuple(grid.newest(expected, limit))


def _fill_in(database: StoredDags, partitions: tuple[Partition, ...], arrivals: list[_Arrival]) -> None:
    if not partitions:
        return
    listed = database.runs([each.dag.dag_id for each in arrivals], partitions[0].start, partitions[-1].end)
    # Repeats lie within the partition's first second, and come last. Manual runs at other times do not count.
    runs = {(run.dag_id, int(run.logical_date.timestamp())): run for run in listed}
    for partition in partitions:
        start, end = partition.start, partition.end
        for arrival in arrivals:
            run = runs.get((arrival.dag.dag_id, partition.begins))
            state, reason = arrival.state_of(partition, run)
            arrival.partitions.append(
                PartitionStatus(partition.key, start, end, state, reason, run.run_id if run else None)
            )


class _Arrival:
    """Its cursor is as it will be once the controller has seen all requests."""

    def __init__(self, dag: StoredDag, state: Mapping[str, Any], now: float) -> None:
        self.dag = dag
        self.config = since_first(ArrivalConfig.load(dag.timetable), state.get(FIRST_KEY))
        self.expected = self.config.expected(now)
        self.partitions: list[PartitionStatus] = []
        self._now = now
        self._cursor = Cursor.restore(state.get(CURSOR_KEY), self.config)
        self._cursor.apply(read_requests(state.get(REQUESTS_KEY)), self.config.grid)
        self._owed = self._cursor.owed
        self._report = PollReport.load_if_any(state.get(REPORT_KEY))

    def status(self, is_watched: bool) -> ArrivalStatus:
        config, report = self.config, self._report
        summary = ["The DAG is paused"] if self.dag.is_paused else []
        summary += filter(None, [self._stall(is_watched)])
        return ArrivalStatus(
            dag_id=self.dag.dag_id,
            controller_id=controller_id(self.dag.dag_id),
            cron=config.cron,
            timezone=str(config.grid.timezone.tzname(None) or config.zone),
            paths=config.paths,
            condition=config.condition,
            is_paused=self.dag.is_paused,
            looked_at=datetime.fromtimestamp(report.looked_at, timezone.utc) if report else None,
            summary=summary + (report.lines if report else []),
            errors=report.errors if report else [],
            partitions=self.partitions,
        )

    def state_of(self, partition: Partition, run: StoredRun | None) -> tuple[State, str | None]:
        begins, cursor = partition.begins, self._cursor
        if run and run.state in ("queued", "running"):
            return _RUN_STATES[run.state], None
        # The cursor records a batch only after its last run is made.
        has_started = begins in cursor.closed or (run and run.run_id.startswith(RUN_ID_PREFIX))
        if begins in self._owed or not has_started:
            return "waiting", self._reason(partition)
        if run and (run.state == "success" or not (begins in cursor.missed or begins in cursor.skipped)):
            return _RUN_STATES[run.state], GROWN if begins in cursor.grown else None
        if begins in cursor.missed:
            return "missed", None
        if begins in cursor.skipped:
            return "skipped", None
        return "done", "its run is no longer in the database"

    def _stall(self, is_watched: bool) -> str | None:
        controller = controller_id(self.dag.dag_id)
        if not is_watched:
            return f"Nothing looks for data: the DAG {controller} is paused or missing"
        if self._report is None:
            return f"The DAG {controller} has not looked for data yet"
        # While the DAG is paused and has work waiting, nothing polls.
        is_resting = self.dag.is_paused and self._report.paused_since
        if not is_resting and self._report.looked_at < self._now - _SILENCE - self.config.poll:
            when = datetime.fromtimestamp(self._report.looked_at, timezone.utc).isoformat(" ", "minutes")
            return f"The last poll was at {when}. Check the DAG {controller}, the scheduler and the triggerer"
        return None

    @cached_property
    def _first_open(self) -> Partition | None:
        return next(self.config.grid.within(self.expected - self._cursor.closed), None)

    def _reason(self, partition: Partition) -> str:
        if self._report and partition.key in self._report.reasons:
            return self._report.reasons[partition.key]
        if self.dag.is_paused:
            return PAUSED
        if self._report is None:
            return "the controller has not looked yet"
        if self.config.strict and self._first_open and self._first_open.begins < partition.begins:
            return f"{self._first_open} comes first"
        wanted = [_compiled(path).as_written(partition) for path in self.config.paths]
        wanted += [f"the condition {self.config.condition}"] if self.config.condition else []
        return f"it needs {' and '.join(wanted)}"
