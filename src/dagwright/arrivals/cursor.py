"""The durable record of which partitions are dealt with. Only the controller's task writes it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, NamedTuple

from dagwright.arrivals.partitions import Grid, Partition
from dagwright.arrivals.rules import Rules, digest
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.stored import unversioned, versioned

RUN_ID_PREFIX = "arrival__"
# For this many seconds after a run is made, its files are watched for growth; longer if all are empty.
PROBATION = 3600
EMPTY_PROBATION = 7 * 86400
_MOST_ON_PROBATION = 100


class Request(NamedTuple):
    """An operator's wish for the partitions in a span. Numbers ascend, so each is applied once."""

    number: int
    action: Literal["skip", "replay"]
    low: int
    high: int


def read_requests(data: dict[str, Any] | None) -> list[Request]:
    return [Request(*each) for each in unversioned(data, "requests")["requests"]] if data else []


def write_requests(requests: list[Request]) -> dict[str, Any]:
    return versioned({"requests": [list(each) for each in requests]})


class Launch(NamedTuple):
    """A run that is about to be made. `repeat` is 0 for a partition's first run."""

    run_id: str
    begins: int
    ends: int
    repeat: int
    fingerprint: str

    @classmethod
    def of(cls, partition: Partition, repeat: int, fingerprint: str) -> Launch:
        run_id = f"{RUN_ID_PREFIX}{partition.key}" + (f"__again_{repeat}" if repeat else "")
        return cls(run_id, partition.begins, partition.ends, repeat, fingerprint)

    @property
    def run_after(self) -> datetime:
        return datetime.fromtimestamp(self.begins, timezone.utc)

    @property
    def logical_date(self) -> datetime:
        # Airflow allows one run per logical date, so a repeat lies some microseconds after the first.
        return self.run_after + timedelta(microseconds=self.repeat)


def is_repeat(run_id: str) -> bool:
    return run_id.startswith(RUN_ID_PREFIX) and "__again_" in run_id


class Probation(NamedTuple):
    """The bytes that a run was started with."""

    size: int
    until: int


def spans_of(*partitions: Partition | Launch) -> Spans:
    return Spans.of((each.begins, each.ends) for each in partitions)


@dataclass
class Cursor:
    cron: str
    zone: str | int
    # Started, skipped or missed.
    closed: Spans = field(default_factory=Spans)
    skipped: Spans = field(default_factory=Spans)
    missed: Spans = field(default_factory=Spans)
    # Reported as overdue, and still open.
    overdue: Spans = field(default_factory=Spans)
    # Started with files that went on growing, until someone replays or skips them.
    grown: Spans = field(default_factory=Spans)
    on_probation: dict[int, Probation] = field(default_factory=dict)
    # Partitions that are owed a further run, by the number that this run will carry.
    again: dict[int, Spans] = field(default_factory=dict)
    repeats: int = 0
    # Written before their runs are made: a run may remove its files before a crashed controller is back.
    launching: list[Launch] = field(default_factory=list)
    # The settings that files are matched by, and a number that changes with them.
    watching: str = ""
    watch_number: int = 0
    applied: int = 0
    failed_at: float = 0

    @classmethod
    def load(cls, data: dict[str, Any] | None, rules: Rules) -> Cursor:
        """Read the stored form, if there is one, and fit it to the rules as they are now."""
        if data is None:
            cursor = cls(rules.cron, rules.zone)
        else:
            fields = unversioned(data, "cursor")
            fields |= {name: Spans.unpack(fields[name]) for name in _SPANS}
            fields["again"] = {int(number): Spans.unpack(text) for number, text in fields["again"].items()}
            fields["launching"] = [Launch(*each) for each in fields["launching"]]
            fields["on_probation"] = {begins: Probation(*each) for begins, *each in fields["on_probation"]}
            cursor = cls(**fields)
        if not cursor.launching:
            cursor.fit(rules)
        return cursor

    def to_json(self) -> dict[str, Any]:
        return versioned(
            vars(self)
            | {name: getattr(self, name).pack() for name in _SPANS}
            | {
                "again": {str(number): spans.pack() for number, spans in self.again.items()},
                "launching": [list(each) for each in self.launching],
                "on_probation": [[begins, *each] for begins, each in self.on_probation.items()],
            }
        )

    @property
    def started(self) -> Spans:
        return self.closed - self.skipped - self.missed

    @property
    def owed(self) -> Spans:
        return Spans.of(span for spans in self.again.values() for span in spans)

    def has_started(self, begins: int) -> bool:
        return begins in self.closed and begins not in self.skipped and begins not in self.missed

    def repeat_of(self, partition: Partition) -> int:
        return next((number for number, spans in self.again.items() if partition.begins in spans), 0)

    def record_started(self, launches: list[Launch]) -> None:
        spans = spans_of(*launches)
        self._close(spans)
        self.skipped -= spans
        self.missed -= spans

    def set_probation(self, begins: int, probation: Probation | None, now: float = 0) -> None:
        self.on_probation.pop(begins, None)
        if probation:
            current = [each for each in self.on_probation.items() if each[1].until > now]
            self.on_probation = dict([*current, (begins, probation)][-_MOST_ON_PROBATION:])

    def record_missed(self, spans: Spans) -> None:
        self._close(spans)
        self.missed |= spans

    def owe(self, spans: Spans) -> None:
        """Have these partitions run once more, unless they are already going to."""
        if spans := spans - self.owed:
            # The number must stay a count of microseconds within the partition's first second.
            self.repeats = self.repeats % 999_999 + 1
            self.again[self.repeats] = spans

    def apply(self, requests: list[Request], grid: Grid) -> None:
        for request in requests:
            if request.number <= self.applied:
                continue
            self.applied = request.number
            spans = Spans.of([(grid.floor(request.low), grid.ceil(request.high))])
            if request.action == "skip":
                self.skipped |= spans - self.closed
                self._close(spans)
                continue
            # A skip that no run has passed yet is simply taken back, so that its partition is in line again.
            passed = Spans.of([(request.low, edge) for edge in self.started.edges[-1:]])
            taken_back = (self.skipped & spans) - passed
            self.closed -= taken_back
            self.skipped -= taken_back
            self.owe(self.closed & spans)

    def fit(self, rules: Rules) -> None:
        if (self.cron, self.zone) != (rules.cron, rules.zone):
            self._regrid(rules.grid)
        watching = digest([rules.paths, rules.conn_id, rules.cron, rules.zone, rules.rerun])
        if watching != self.watching:
            self.watching = watching
            self.watch_number += 1
            self.on_probation = {}

    def _close(self, spans: Spans) -> None:
        self.closed |= spans
        self.overdue -= spans
        self.grown -= spans
        self.again = {number: rest for number, owed in self.again.items() if (rest := owed - spans)}

    def _regrid(self, grid: Grid) -> None:
        """A new partition is closed only if all of its time was, so that no data falls between two grids."""
        old = Grid(self.cron, self.zone)

        def same_wall_time(instant: int) -> int:
            return int(datetime.fromtimestamp(instant, old.timezone).replace(tzinfo=grid.timezone).timestamp())

        had_runs = self.started
        for name in _SPANS:
            spans: Spans = getattr(self, name)
            setattr(self, name, spans.moved(same_wall_time, same_wall_time).moved(grid.ceil, grid.floor))
        owed, self.again = self.owed.moved(same_wall_time, same_wall_time), {}
        # An open partition that overlaps old runs could have the id or logical date of one.
        self.owe((owed | (had_runs - self.closed)).moved(grid.floor, grid.ceil))
        self.cron, self.zone = grid.cron, grid.zone


_SPANS = ("closed", "skipped", "missed", "overdue", "grown")
