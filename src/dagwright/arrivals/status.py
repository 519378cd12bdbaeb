"""A calendar of each arrival DAG's partitions, read from the metadata database."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import islice
from typing import Literal

from dagwright.arrivals.cursor import RUN_ID_PREFIX, Cursor, read_requests
from dagwright.arrivals.names import CURSOR_KEY, REPORT_KEY, REQUESTS_KEY, controller_id, state_asset
from dagwright.arrivals.partitions import Moment, Partition
from dagwright.arrivals.patterns import Pattern
from dagwright.arrivals.report import PAUSED, Report
from dagwright.arrivals.rules import Rules
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.engine.stored_dags import StoredDag, StoredDags, StoredRun, StoredState, stored_dags

State = Literal["done", "queued", "running", "failed", "waiting", "missed", "skipped"]

MOST_PARTITIONS = 10_000
_RUN_STATES: dict[str, State] = {"success": "done", "queued": "queued", "running": "running", "failed": "failed"}
# The report is written at least once a minute.
_SILENCE = 300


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
    with stored_dags() as database:
        dags = database.with_timetable(ArrivalTimetable, dag_ids)
        return [_status(database, dag, first, last, limit) for dag in dags]


def read_cursor(state: StoredState | None, rules: Rules) -> Cursor:
    """The cursor as it will be once the controller has seen all requests."""
    cursor = Cursor.load(state.get(CURSOR_KEY) if state else None, rules)
    cursor.apply(read_requests(state.get(REQUESTS_KEY) if state else None), rules.grid)
    return cursor


def _status(
    database: StoredDags, dag: StoredDag, first: Moment | None, last: Moment | None, limit: int
) -> ArrivalStatus:
    rules = Rules.from_json(dag.timetable)
    state = database.asset_state(state_asset(dag.dag_id))
    cursor = read_cursor(state, rules)
    report = Report.load(state.get(REPORT_KEY) if state else None)
    now = time.time()
    expected = rules.expected(now)
    partitions = _window(rules, expected, first, last, limit)
    runs: dict[int, StoredRun] = {}
    if partitions:
        # Repeats lie within the partition's first second, and come last. Manual runs at other times do not count.
        listed = database.runs(dag.dag_id, partitions[0].start, partitions[-1].end)
        runs = {int(run.logical_date.timestamp()): run for run in listed}
    obstacles = _obstacles(database, dag, report, now - _SILENCE - rules.poll)
    calendar = _Calendar(rules, cursor, report, expected, PAUSED if dag.is_paused else None)
    return ArrivalStatus(
        dag_id=dag.dag_id,
        controller_id=controller_id(dag.dag_id),
        cron=rules.cron,
        timezone=str(rules.grid.timezone.tzname(None) or rules.zone),
        paths=rules.paths,
        condition=rules.condition,
        is_paused=dag.is_paused,
        looked_at=datetime.fromtimestamp(report.looked_at, timezone.utc) if report else None,
        summary=obstacles + (report.lines if report else []),
        errors=report.errors if report else [],
        partitions=[calendar.entry(each, runs.get(each.begins)) for each in partitions],
    )


def _window(rules: Rules, expected: Spans, first: Moment | None, last: Moment | None, limit: int) -> list[Partition]:
    for low, high in expected:
        if last:
            high = min(high, rules.grid.span(last, last)[1])
        if first:
            return list(islice(rules.grid.between(max(low, rules.grid.span(first, first)[0]), high), limit))
        return rules.grid.newest(Spans.of([(low, high)]), limit)
    return []


def _obstacles(database: StoredDags, dag: StoredDag, report: Report | None, silent_since: float) -> list[str]:
    controller = controller_id(dag.dag_id)
    obstacles = ["The DAG is paused"] if dag.is_paused else []
    if not database.is_scheduled(controller):
        obstacles.append(f"Nothing looks for data: the DAG {controller} is paused or missing")
    elif report is None:
        obstacles.append(f"The DAG {controller} has not looked for data yet")
    elif report.looked_at < silent_since:
        when = datetime.fromtimestamp(report.looked_at, timezone.utc).isoformat(" ", "minutes")
        obstacles.append(f"The last look was at {when}. Check the DAG {controller}, the scheduler and the triggerer")
    return obstacles


class _Calendar:
    def __init__(self, rules: Rules, cursor: Cursor, report: Report | None, expected: Spans, hold: str | None) -> None:
        self._rules = rules
        self._patterns = [Pattern(path) for path in rules.paths]
        self._cursor = cursor
        self._owed = cursor.owed
        self._reasons = report.reasons if report else {}
        self._hold = hold if hold or report else "the controller has not looked yet"
        self._first_open = next(iter((expected - cursor.closed).edges), None)

    def entry(self, partition: Partition, run: StoredRun | None) -> PartitionStatus:
        state, reason = self._state(partition, run)
        return PartitionStatus(
            partition.key, partition.start, partition.end, state, reason, run.run_id if run else None
        )

    def _state(self, partition: Partition, run: StoredRun | None) -> tuple[State, str | None]:
        begins, cursor = partition.begins, self._cursor
        if run and run.state in ("queued", "running"):
            return _RUN_STATES[run.state], None
        # The cursor records a batch only after its last run is made.
        has_started = begins in cursor.closed or (run and run.run_id.startswith(RUN_ID_PREFIX))
        if begins in self._owed or not has_started:
            return "waiting", self._reason(partition)
        if run and (run.state == "success" or not (begins in cursor.missed or begins in cursor.skipped)):
            return _RUN_STATES[run.state], None
        if begins in cursor.missed:
            return "missed", None
        if begins in cursor.skipped:
            return "skipped", None
        return "done", "its run is no longer in the database"

    def _reason(self, partition: Partition) -> str:
        if reason := self._reasons.get(partition.key) or self._hold:
            return reason
        if self._rules.strict and self._first_open is not None and self._first_open < partition.begins:
            return f"{self._rules.grid.holding(self._first_open)} comes first"
        wanted = [pattern.as_written(partition) for pattern in self._patterns]
        wanted += [f"the condition {self._rules.condition}"] if self._rules.condition else []
        return f"it needs {' and '.join(wanted)}"
