"""The state of each arrival DAG's partitions, read from the metadata database."""

from __future__ import annotations

import time
from array import array
from bisect import bisect_left
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Literal, get_args

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.outcomes import Outcomes
from dagwright.arrivals.partitions import Grid, Moment, Partition, parse_partition_date
from dagwright.arrivals.report import GROWN, PAUSED, PollReport, grown_line
from dagwright.arrivals.sources.patterns import Pattern
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import (
    OUTCOMES_KEY,
    REPORT_KEY,
    RUN_ID_PREFIX,
    STATUS_KEYS,
    as_requested,
    controller_id,
    spans_of,
    state_asset,
)
from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.common.records import FormatError
from dagwright.compat.database import StoredDag, stored_dags
from dagwright.compat.run_history import LastRun, runs_within, unsuccessful_runs

State = Literal["done", "queued", "running", "failed", "waiting", "missed", "skipped", "unknown"]

MOST_PARTITIONS = 10_000
_DELETED = "its run is no longer in the database"
_KEYS_LISTED = 10
_WINDOWS_PER_DAG = 20
_TICKS_PER_BLOCK = 1000
# The report is written at least every two minutes.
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
    """Only `partitions` depends on which were asked for.

    `summary` says in words why nothing is running. `failed` and `missed` are the newest keys in those states.
    `hidden_upstreams` counts the DAGs that are left out of `after`, as the reader may not see them.
    """

    dag_id: str
    controller_id: str
    cron: str
    timezone: str
    paths: tuple[str, ...]
    condition: str | None
    after: tuple[str, ...]
    is_paused: bool
    looked_at: datetime | None
    summary: list[str]
    errors: list[str]
    counts: dict[State, int]
    failed: list[str]
    missed: list[str]
    partitions: list[PartitionStatus]
    hidden_upstreams: int = 0


def read_status(
    dag_ids: Collection[str] | None, *, first: Moment | None = None, last: Moment | None = None, limit: int = 62
) -> list[ArrivalStatus]:
    """The arrival DAGs among `dag_ids`, or all of them for None.

    Each has the partitions from `first` to `last` that have begun, oldest first, and at most `limit` of them: the
    oldest if `first` is given, and otherwise the newest. A DAG whose state cannot be read has only an error.
    """
    arrivals, unreadable = _read_arrivals(dag_ids)
    partitions, histories = _partitions(arrivals, first, last, limit), read_histories(arrivals)
    with stored_dags() as database:
        watched = database.scheduled([controller_id(each.dag_id) for each in arrivals])
    found = [
        each.status(controller_id(each.dag_id) in watched, histories[each.dag_id], partitions[each.dag_id])
        for each in arrivals
    ]
    return sorted([*found, *unreadable], key=lambda each: each.dag_id)


def read_partitions(
    dag_ids: Collection[str], *, first: Moment | None = None, last: Moment | None = None, limit: int
) -> dict[str, list[PartitionStatus]]:
    """Only the `partitions` of `read_status`, by DAG id."""
    return _partitions(stored_arrivals(dag_ids), first, last, limit)


def arrival_ids(dag_ids: Collection[str] | None) -> list[str]:
    with stored_dags() as database:
        return [dag.dag_id for dag in database.with_timetable(ArrivalTimetable, dag_ids)]


def stored_arrivals(dag_ids: Collection[str] | None) -> list[StoredArrival]:
    """Those whose state can be read."""
    return _read_arrivals(dag_ids)[0]


def _read_arrivals(dag_ids: Collection[str] | None) -> tuple[list[StoredArrival], list[ArrivalStatus]]:
    with stored_dags() as database:
        dags = database.with_timetable(ArrivalTimetable, dag_ids)
        assets = database.active_assets([state_asset(dag.dag_id) for dag in dags])
        states = database.asset_states(assets, STATUS_KEYS)
    now, arrivals, unreadable = time.time(), [], []
    for dag in dags:
        try:
            arrivals.append(StoredArrival(dag, states.get(state_asset(dag.dag_id), {}), now))
        except FormatError as error:
            unreadable.append(_unreadable(dag, str(error)))
    return arrivals, unreadable


def _unreadable(dag: StoredDag, error: str) -> ArrivalStatus:
    schedule = str(dag.timetable.get("cron")), str(dag.timetable.get("zone")), (), None, ()
    state = dag.is_paused, None, [error], [error], dict.fromkeys(get_args(State), 0)
    return ArrivalStatus(dag.dag_id, controller_id(dag.dag_id), *schedule, *state, [], [], [])


def read_histories(arrivals: list[StoredArrival]) -> dict[str, dict[State, Spans]]:
    """All partitions by state. It reads only the runs that may differ from the recorded outcomes."""
    unsuccessful = unsuccessful_runs([each.dag_id for each in arrivals])
    doubts = {each.dag_id: each.in_doubt(unsuccessful.get(each.dag_id, {})) for each in arrivals}
    others = runs_within([([dag_id], *span) for dag_id, spans in doubts.items() for span in _coarse(spans)])
    return {
        each.dag_id: each.by_state(each.expected, others.get(each.dag_id, {}) | unsuccessful.get(each.dag_id, {}))
        for each in arrivals
    }


@lru_cache(maxsize=1024)
def count_partitions(grid: Grid, spans: Spans) -> int:
    """How many begin in the spans."""
    size, count = _TICKS_PER_BLOCK * grid.pace, 0
    for low, high in spans:
        for block in range(low // size, (high - 1) // size + 1):
            ticks = _ticks(grid, block * size, size)
            count += bisect_left(ticks, high) - bisect_left(ticks, low)
    return count


@lru_cache(maxsize=4096)
def _ticks(grid: Grid, low: int, size: int) -> array[int]:
    return array("q", grid.ticks_between(low, low + size))


def _coarse(spans: Spans) -> Spans:
    """A few spans that cover these, and leave out the widest gaps."""
    gaps = sorted(zip(spans.edges[1::2], spans.edges[2::2], strict=False), key=lambda gap: gap[0] - gap[1])
    return Spans(spans.edges[:1] + spans.edges[-1:]) - Spans.of(gaps[: _WINDOWS_PER_DAG - 1])


def _window(
    grid: Grid, expected: Spans, first: Moment | None, last: Moment | None, limit: int
) -> tuple[Partition, ...]:
    if last:
        expected = expected.split(grid.span(last, last)[1])[0]
    if first:
        return tuple(islice(grid.within(expected.split(grid.span(first, first)[0])[1]), limit))
    return tuple(grid.newest(expected, limit))


def _partitions(
    arrivals: list[StoredArrival], first: Moment | None, last: Moment | None, limit: int
) -> dict[str, list[PartitionStatus]]:
    if not 0 <= limit <= MOST_PARTITIONS:
        raise ValueError(f"The limit must be from 0 to {MOST_PARTITIONS:,} partitions.")
    # Most DAGs show the same partitions.
    windows = lru_cache(_window)
    groups: dict[tuple[Partition, ...], list[StoredArrival]] = {}
    for arrival in arrivals:
        groups.setdefault(windows(arrival.config.grid, arrival.expected, first, last, limit), []).append(arrival)
    groups.pop((), None)
    runs = runs_within(
        [([each.dag_id for each in group], shown[0].begins, shown[-1].ends) for shown, group in groups.items()]
    )
    found: dict[str, list[PartitionStatus]] = {each.dag_id: [] for each in arrivals}
    for shown, group in groups.items():
        bounds = [(each, each.start, each.end) for each in shown]
        for arrival in group:
            own = runs.get(arrival.dag_id, {})
            states = arrival.by_state(spans_of(*shown), own)
            found[arrival.dag_id] = [
                PartitionStatus(each.key, start, end, *arrival.describe(each, states, own.get(each.begins)))
                for each, start, end in bounds
            ]
    return found


class StoredArrival:
    """Its cursor is as it will be once the controller has seen all requests."""

    def __init__(self, dag: StoredDag, state: Mapping[str, Any], now: float) -> None:
        self.dag_id = dag.dag_id
        config, self._cursor = as_requested(ArrivalConfig.load(dag.timetable), state)
        self.config = config
        self.expected = config.expected(now)
        self._is_paused = dag.is_paused
        self._now = now
        self._report = PollReport.load_if_any(state.get(REPORT_KEY))
        self._outcomes = Outcomes.load_if_any(state.get(OUTCOMES_KEY)) or Outcomes(config.cron, config.zone)

    def by_state(self, among: Spans, runs: Mapping[int, LastRun]) -> dict[State, Spans]:
        """A partition is in the state whose spans hold its first second. A run overrules what is recorded of it."""
        cursor, outcomes = self._cursor, self._outcomes
        seconds: dict[str, list[tuple[int, int]]] = {each: [] for each in ("queued", "running", "failed", "success")}
        launched = []
        for second, run in runs.items():
            # A later run has failed, and was deleted.
            is_outdated = second in outcomes.failed and run.ended and run.ended.timestamp() <= outcomes.recorded_at
            seconds["failed" if run.state == "success" and is_outdated else run.state].append((second, second + 1))
            # The cursor records a batch only after its last run is made.
            if second not in cursor.closed and run.run_id.startswith(RUN_ID_PREFIX):
                launched.append((second, second + 1))
        queued, running, failed, succeeded = map(Spans.of, seconds.values())
        claims: dict[State, Spans] = {
            "queued": queued,
            "running": running,
            "waiting": cursor.owed | (among - cursor.closed - Spans.of(launched)),
            "done": (outcomes.succeeded & among | succeeded) - failed,
            "skipped": outcomes.skipped(cursor),
            "missed": cursor.missed,
            "failed": outcomes.failed | failed,
            "unknown": among,
        }
        for state, spans in claims.items():
            claims[state] = claimed = spans and spans & among
            among = among - claimed if claimed else among
        return claims

    def in_doubt(self, unsuccessful: Collection[int]) -> Spans:
        """The partitions that may have a success that is not on record."""
        known = Spans.of((second, self.config.grid.after(second)) for second in unsuccessful if self._is_tick(second))
        return ((self._cursor.started | spans_of(*self._cursor.launching)) & self.expected) - (
            self._outcomes.succeeded | known
        )

    def describe(
        self, partition: Partition, states: Mapping[State, Spans], run: LastRun | None
    ) -> tuple[State, str | None, str | None]:
        """Its state, the reason, and its run's id."""
        state = next(state for state, spans in states.items() if partition.begins in spans)
        if state == "waiting":
            return state, self._reason(partition), run.run_id if run else None
        if state in ("done", "failed", "unknown") and (not run or (state, run.state) == ("failed", "success")):
            return state, _DELETED, None
        has_grown = state in ("done", "failed") and partition.begins in self._cursor.grown
        return state, GROWN if has_grown else None, run.run_id if run else None

    def status(self, is_watched: bool, history: dict[State, Spans], partitions: list[PartitionStatus]) -> ArrivalStatus:
        config, report, grid = self.config, self._report, self.config.grid
        summary = ["The DAG is paused"] if self._is_paused else []
        summary += filter(None, [self._stall(is_watched)])
        return ArrivalStatus(
            dag_id=self.dag_id,
            controller_id=controller_id(self.dag_id),
            cron=config.cron,
            timezone=str(grid.timezone.tzname(None) or config.zone),
            paths=config.paths,
            condition=config.condition,
            after=config.after,
            is_paused=self._is_paused,
            looked_at=datetime.fromtimestamp(report.looked_at, timezone.utc) if report else None,
            summary=summary + self._lines(),
            errors=report.errors if report else [],
            counts={state: count_partitions(grid, history[state]) for state in get_args(State)},
            failed=[each.key for each in grid.newest(history["failed"], _KEYS_LISTED)],
            missed=[each.key for each in grid.newest(history["missed"], _KEYS_LISTED)],
            partitions=partitions,
        )

    def paths_of(self, partition: Partition) -> list[str]:
        return [_compiled(path).as_written(partition) for path in self.config.paths]

    def _is_tick(self, second: int) -> bool:
        return self.config.grid.ceil(second) == second

    def _stall(self, is_watched: bool) -> str | None:
        controller = controller_id(self.dag_id)
        if not is_watched:
            return f"Nothing looks for data: the DAG {controller} is paused or missing"
        if self._report is None:
            return f"The DAG {controller} has not looked for data yet"
        # While the DAG is paused and has work waiting, nothing polls.
        is_resting = self._is_paused and self._report.paused_since
        if not is_resting and self._report.looked_at < self._now - _SILENCE - self.config.poll:
            when = datetime.fromtimestamp(self._report.looked_at, timezone.utc).isoformat(" ", "minutes")
            return f"The last poll was at {when}. Check the DAG {controller}, the scheduler and the triggerer"
        return None

    def _lines(self) -> list[str]:
        """The report's, without what a skip has made untrue since."""
        grown = {grown_line(each) for each in self.config.grid.newest(self._cursor.grown, _KEYS_LISTED)}
        lines = [line for line in (self._report.lines if self._report else []) if GROWN not in line or line in grown]
        if not self._skipped_keys:
            return lines
        kept = [line for line in lines if not (line.startswith("Waiting for") and self._names_a_skip(line))]
        if any(line.startswith("Waiting for") for line in kept):
            return kept
        first = self._first_open
        return [f"Waiting for {first}: {self._reason(first)}" if first else "Nothing to wait for", *kept]

    @cached_property
    def _skipped_keys(self) -> list[str]:
        """Those that the report still waits for."""
        cursor, grid = self._cursor, self.config.grid
        keys = self._report.reasons if self._report else {}
        moments = {key: parse_partition_date(key) for key in keys if cursor.applied}
        settled = cursor.closed - cursor.owed
        return [key for key, moment in moments.items() if grid.span(moment, moment)[0] in settled]

    def _names_a_skip(self, text: str) -> bool:
        return any(key in text for key in self._skipped_keys)

    @cached_property
    def _first_open(self) -> Partition | None:
        return next(self.config.grid.within(self.expected - self._cursor.closed), None)

    def _reason(self, partition: Partition) -> str:
        reported = self._report.reasons.get(partition.key) if self._report else None
        if reported and not self._names_a_skip(reported):
            return reported
        if self._is_paused:
            return PAUSED
        if self._report is None:
            return "the controller has not looked yet"
        if partition.begins in self._cursor.closed:
            return "it is to run again"
        if self.config.strict and self._first_open and self._first_open.begins < partition.begins:
            return f"{self._first_open} comes first"
        wanted = [*self.config.after, *self.paths_of(partition)]
        wanted += [f"the condition {self.config.condition}"] if self.config.condition else []
        return f"it needs {' and '.join(wanted)}"
