"""What an arrival keeps in Airflow's asset state store. The keys and the records' fields are a stored format."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from functools import lru_cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from dagwright.arrivals.config import ArrivalConfig, digest
from dagwright.arrivals.partitions import Grid, Partition
from dagwright.arrivals.spans import Spans, union
from dagwright.common.records import FormatError, Record

if TYPE_CHECKING:
    from typing_extensions import Self

    from dagwright.compat.asset_state import AssetState

CURSOR_KEY = "cursor"
REQUESTS_KEY = "requests"
REPORT_KEY = "report"
FILES_KEY = "files"
UNPAUSED_KEY = "unpaused"
FIRST_KEY = "first"
LISTED_KEY = "listed"
# The recorder writes these two.
OUTCOMES_KEY = "outcomes"
UPSTREAMS_KEY = "upstreams"
# These tell the state of each partition.
STATUS_KEYS = (FIRST_KEY, CURSOR_KEY, REQUESTS_KEY, REPORT_KEY, OUTCOMES_KEY)

# What all arrivals have in common is kept with this asset.
SHARED_ASSET = "dagwright.arrivals"
NEWS_KEY = "news"
ENDED_KEY = "ended"

RUN_ID_PREFIX = "arrival__"
_MOST_GROWTH_CHECKS = 100
_PER_PAGE = 500
_PAGES_HELD = 8
_CURSORS_HELD = 256


class ArrivalRecord(Record):
    FORMAT_KEY = "version"

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        try:
            return super().load(stored)
        except (ValueError, TypeError, zlib.error) as error:  # Airflow's UI lets people edit an asset's state.
            raise FormatError(f"The stored {cls.__name__} is damaged. Undo any edit of the asset's state.") from error


def controller_id(dag_id: str) -> str:
    return f"{dag_id}__arrivals"


def state_asset(dag_id: str) -> str:
    return f"{SHARED_ASSET}.{dag_id}"


@dataclass(frozen=True)
class FirstPartition(ArrivalRecord):
    """The earliest that the first partition has been, while a DAG's `start_date` decides it."""

    begins: int
    # The cron expression, if `start_date` also decides the weekday.
    weekly: str | None


def since_first(config: ArrivalConfig, stored: Mapping[str, Any] | None) -> ArrivalConfig:
    """The config, reaching back to the stored `FirstPartition` if there is one."""
    first = FirstPartition.load_if_any(stored)
    return replace(config, begins=min(config.grid.ceil(first.begins), config.begins)) if first else config


@dataclass(frozen=True)
class ListedFiles(ArrivalRecord):
    """What a triggered or backfilled run found. It is stored by the second of the run's logical date."""

    run_id: str
    started: str
    files: list[str]
    fingerprint: str | None


class PartitionRequest(NamedTuple):
    """A user's skip or replay of the partitions in a span. Numbers ascend, so each is applied once."""

    number: int
    action: Literal["skip", "replay"]
    low: int
    high: int
    # For a replay: added to its runs' conf.
    conf: dict[str, Any] | None = None
    # For a skip: the partitions in the span that have had a run, and yet hold their dependants back.
    excused: Spans = Spans()


@dataclass(frozen=True)
class RequestQueue(ArrivalRecord):
    FORMAT = 2

    requests: list[PartitionRequest]


def read_requests(stored: Mapping[str, Any] | None) -> list[PartitionRequest]:
    return RequestQueue.load(stored).requests if stored else []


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


class GrowthCheck(NamedTuple):
    """The bytes that a partition's run was started with. Until the given time, more raise an alarm."""

    begins: int
    size: int
    until: int


def spans_of(*partitions: Partition | Launch) -> Spans:
    return Spans.of((each.begins, each.ends) for each in partitions)


@lru_cache(maxsize=_CURSORS_HELD)
def _without(closed: Spans, skipped: Spans, missed: Spans) -> Spans:
    return closed - skipped - missed


def _each_without(numbered: dict[int, Spans], spans: Spans) -> dict[int, Spans]:
    return {number: rest for number, each in numbered.items() if (rest := each - spans)}


@dataclass
class Cursor(ArrivalRecord):
    """Which partitions are dealt with. Only the controller's task writes it."""

    FORMAT = 2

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
    # The stored name of the growth checks.
    on_probation: list[GrowthCheck] = field(default_factory=list)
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
    # Skipped after a run that did not succeed, or is out of date, by the number of the request.
    excuses: dict[int, Spans] = field(default_factory=dict)
    # The conf of replays, by their number in `again`.
    confs: dict[int, dict[str, Any]] = field(default_factory=dict)
    # By upstream DAG: the revision of its outcomes up to which reruns have been owed.
    seen: dict[str, int] = field(default_factory=dict)

    @classmethod
    def restore(cls, stored: Mapping[str, Any] | None, config: ArrivalConfig) -> Cursor:
        """The stored cursor, or a new one, fitted to the config as it is now."""
        cursor = cls.load_if_any(stored) or cls(config.cron, config.zone)
        if not cursor.launching:
            cursor.fit(config)
        return cursor

    @property
    def started(self) -> Spans:
        return _without(self.closed, self.skipped, self.missed)

    @property
    def owed(self) -> Spans:
        return union(self.again.values())

    @property
    def excused(self) -> Spans:
        return union(self.excuses.values())

    def has_started(self, begins: int) -> bool:
        return begins in self.closed and begins not in self.skipped and begins not in self.missed

    def repeat_of(self, partition: Partition) -> int:
        return next((number for number, spans in self.again.items() if partition.begins in spans), 0)

    def record_started(self, launches: list[Launch]) -> None:
        spans = spans_of(*launches)
        self._close(spans)
        self.skipped -= spans
        self.missed -= spans
        self.excuses = _each_without(self.excuses, spans)

    def set_growth_check(self, begins: int, check: GrowthCheck | None, now: float = 0) -> None:
        others = [each for each in self.on_probation if each.begins != begins]
        if check:
            others = [*(each for each in others if each.until > now), check]
        self.on_probation = others[-_MOST_GROWTH_CHECKS:]

    def record_missed(self, spans: Spans) -> None:
        self._close(spans)
        self.missed |= spans

    def owe(self, spans: Spans, conf: dict[str, Any] | None = None) -> None:
        """Have these partitions run once more, unless they are already going to. A conf replaces an earlier one."""
        if conf:
            self.cancel_repeats(spans)
        if spans := spans - self.owed:
            # The number must stay a count of microseconds within the partition's first second.
            self.repeats = self.repeats % 999_999 + 1
            self.again[self.repeats] = spans
            if conf:
                self.confs[self.repeats] = conf

    def cancel_repeats(self, spans: Spans) -> None:
        self.again = _each_without(self.again, spans)
        self.confs = {number: conf for number, conf in self.confs.items() if number in self.again}

    def apply(self, requests: list[PartitionRequest], grid: Grid) -> None:
        for request in requests:
            if request.number <= self.applied:
                continue
            self.applied = request.number
            spans = Spans.of([(grid.floor(request.low), grid.ceil(request.high))])
            if request.action == "skip":
                self.skipped |= spans - self.started
                self.missed -= spans
                if excused := request.excused & self.started:
                    self.excuses = _each_without(self.excuses, excused) | {request.number: excused}
                self._close(spans)
                continue
            # A skip that no run has passed yet is simply taken back, so that its partition is in line again.
            passed = Spans.of([(request.low, edge) for edge in self.started.edges[-1:]])
            taken_back = (self.skipped & spans) - passed
            self.owe((self.closed & spans) - (Spans() if request.conf else taken_back), request.conf)
            self.closed -= taken_back
            self.skipped -= taken_back

    def fit(self, config: ArrivalConfig) -> None:
        if (self.cron, self.zone) != (config.cron, config.zone):
            self._regrid(config.grid)
        watching = digest([config.paths, config.conn_id, config.cron, config.zone, config.rerun])
        if watching != self.watching:
            self.watching = watching
            self.watch_number += 1
            self.on_probation = []
        self.seen = {dag_id: self.seen[dag_id] for dag_id in config.after if config.rerun and dag_id in self.seen}

    def _close(self, spans: Spans) -> None:
        self.closed |= spans
        self.overdue -= spans
        self.grown -= spans
        self.cancel_repeats(spans)

    def _regrid(self, grid: Grid) -> None:
        """A new partition is closed only if all of its time was, so that no data falls between two grids."""
        same_wall_time = partial(Grid(self.cron, self.zone).same_wall_time, other=grid)
        had_runs = self.started

        def refitted(spans: Spans) -> Spans:
            return spans.moved(same_wall_time, same_wall_time).moved(grid.ceil, grid.floor)

        for name in ("closed", "skipped", "missed", "overdue", "grown"):
            setattr(self, name, refitted(getattr(self, name)))
        self.excuses = {number: refitted(spans) for number, spans in self.excuses.items()}
        again, confs, self.again, self.confs = self.again, self.confs, {}, {}
        for number, owed in again.items():
            self.owe(owed.moved(same_wall_time, same_wall_time).moved(grid.floor, grid.ceil), confs.get(number))
        # An open partition that overlaps old runs could have the id or logical date of one.
        self.owe((had_runs - self.closed).moved(grid.floor, grid.ceil))
        self.cron, self.zone = grid.cron, grid.zone


def as_requested(config: ArrivalConfig, state: Mapping[str, Any]) -> tuple[ArrivalConfig, Cursor]:
    """The config and the cursor that the controller will have, once it has seen all skips and replays."""
    config = since_first(config, state.get(FIRST_KEY))
    cursor = Cursor.restore(state.get(CURSOR_KEY), config)
    cursor.apply(read_requests(state.get(REQUESTS_KEY)), config.grid)
    return config, cursor


@dataclass(frozen=True)
class _FingerprintPage(ArrivalRecord):
    watch_number: int
    fingerprints: dict[int, str]


class Fingerprints:
    """What each partition last ran with, for `on_change: rerun`. Only the controller's task writes them.

    Those taken under an earlier `cursor.watch_number` do not count.
    """

    def __init__(self, store: AssetState, config: ArrivalConfig, cursor: Cursor) -> None:
        self._store = store
        self._config = config
        self._cursor = cursor
        self._page = lru_cache(maxsize=_PAGES_HELD)(self._read)

    def of(self, begins: int) -> str | None:
        return self._page(self._key(begins), self._cursor.watch_number).fingerprints.get(begins)

    def record(self, fingerprints: Mapping[int, str]) -> None:
        if not self._config.rerun:
            return
        for key, group in groupby(sorted(fingerprints), self._key):
            page = self._page(key, self._cursor.watch_number)
            page.fingerprints.update({begins: fingerprints[begins] for begins in group})
            self._store.set(key, page.dump())

    def _key(self, begins: int) -> str:
        return f"{FILES_KEY}/{begins // (_PER_PAGE * self._config.grid.pace)}"

    def _read(self, key: str, watch_number: int) -> _FingerprintPage:
        page = _FingerprintPage.load_if_any(self._store.get(key))
        return page if page and page.watch_number == watch_number else _FingerprintPage(watch_number, {})
