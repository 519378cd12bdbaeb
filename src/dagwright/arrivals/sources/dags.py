"""The source for `after`: whether other DAGs have succeeded for a partition's time, as the recorder tells it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, Literal

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.outcomes import OutcomePage, Success, page_key
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.periods import Periods
from dagwright.arrivals.sources import Corrections, Reader, Source, SourceState
from dagwright.arrivals.spans import Spans, union
from dagwright.arrivals.state import UPSTREAMS_KEY, ArrivalRecord

# Gives what is stored for a DAG under a key.
ReadState = Callable[[str, str], Any]
Hold = Literal["failed", "missed", "unknown", "outdated", "waiting", "again", "running"]

# What needs a person comes first, and is named first.
_REASONS: dict[Hold, str] = {
    "failed": "{dag_id} failed for {key}",
    "missed": "{dag_id} missed {key}",
    "unknown": "the run of {dag_id} for {key} is gone, and no success is on record",
    "outdated": "{dag_id} must run again for {key}, but is held back",
    "waiting": "{dag_id} has not run for {key}",
    "again": "{dag_id} is about to run again for {key}",
    "running": "{dag_id} is running for {key}",
}
_NEVER_SCHEDULED = "{dag_id} has no run for {key}, and Airflow will schedule none: backfill it"
_STATES_HELD = 4096


@dataclass(frozen=True)
class Upstream:
    """A DAG as its dependants see it. The time that is in none of `holds` has succeeded or was skipped."""

    periods: Periods
    holds: dict[Hold, Spans]
    is_paused: bool
    # When the `waiting` partitions were last known to lack their data.
    absent_as_of: float
    revision: int
    successes: list[Success]

    def corrections(self, config: ArrivalConfig, started: Spans, seen: int | None) -> tuple[Spans, Spans, Spans]:
        """Which of a dependant's started partitions have new data, are about to, or rest on data that is withdrawn."""
        made = union(each.spans for each in self.successes if seen is not None and each.revision > seen)
        coming, withdrawn = self.holds["running"] | self.holds["again"], self.holds["failed"] | self.holds["outdated"]
        made, coming, withdrawn = (self.periods.dependants(config, each, started) for each in (made, coming, withdrawn))
        return made, coming, withdrawn


@dataclass(frozen=True)
class Upstreams(ArrivalRecord):
    """All that a DAG comes after, as of one moment. `problems` says why a DAG cannot be waited for."""

    dags: dict[str, Upstream] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


class DagSource(Source):
    """It reads the store once, and again only after `forget`. So a poll costs the same whatever the history."""

    def __init__(self, config: ArrivalConfig, dag_id: str, read_state: ReadState) -> None:
        self._config = config
        self._read_state = read_state
        self._upstreams = cache(lambda: Upstreams.load_if_any(read_state(dag_id, UPSTREAMS_KEY)) or Upstreams())
        self._state_of = lru_cache(maxsize=_STATES_HELD)(self._read)
        self._corrections = lru_cache(maxsize=1)(self._find_corrections)
        # For the open partitions, and for the repeats.
        self._released = lru_cache(maxsize=2)(self._find_released)

    def reader(self, partitions: Sequence[Partition], now: float) -> Reader:
        return self._state_of

    def forget(self) -> None:
        for cached in (self._upstreams, self._state_of, self._corrections, self._released):
            cached.cache_clear()

    def corrections(self, started: Spans, seen: Mapping[str, int]) -> Corrections:
        return self._corrections(started, tuple(seen.items()))

    def released(self, among: Spans) -> Spans:
        return self._released(among)

    def has_changed_since(self, partition: Partition, instant: float) -> bool:
        for dag_id, upstream in self._named().items():
            low, high = upstream.periods.needed_by(self._config, partition)
            seconds = [each.begins for each in upstream.periods.within(Spans.of([(low, high)]))]
            for key in set(map(page_key, seconds)):
                page = OutcomePage.load_if_any(self._read_state(dag_id, key)) or OutcomePage()
                needed = (outcome for second, outcome in page.by_second.items() if seconds[0] <= second < high)
                if any((each.succeeded or 0) > instant for each in needed):
                    return True
        return False

    def _named(self) -> dict[str, Upstream]:
        """The record may be older or newer than this config."""
        return {dag_id: each for dag_id, each in self._upstreams().dags.items() if dag_id in self._config.after}

    def _find_corrections(self, started: Spans, seen: tuple[tuple[str, int], ...]) -> Corrections:
        named = self._named()
        found = [each.corrections(self._config, started, dict(seen).get(dag_id)) for dag_id, each in named.items()]
        made, coming, withdrawn = (union(each[kind] for each in found) for kind in range(3))
        return Corrections(made, coming, withdrawn, {dag_id: each.revision for dag_id, each in named.items()})

    def _find_released(self, among: Spans) -> Spans:
        named = self._named()
        for upstream in named.values():
            among = upstream.periods.dependants(self._config, upstream.periods.whole, among)
            among -= upstream.periods.dependants(self._config, union(upstream.holds.values()), among)
        return among if len(named) == len(self._config.after) else Spans()

    def _read(self, partition: Partition) -> SourceState:
        states = [self._read_one(dag_id, partition) for dag_id in self._config.after]
        unready = [each for each in states if each.status != "ready"]
        if not unready:
            return SourceState("ready", quiet_at=max(each.quiet_at for each in states))
        if all(each.status == "unread" for each in unready):
            return unready[0]
        reason = "; ".join(each.reason for each in unready)
        return SourceState("absent", reason, absent_as_of=max(each.absent_as_of for each in unready))

    def _read_one(self, dag_id: str, partition: Partition) -> SourceState:
        upstreams = self._upstreams()
        if problem := upstreams.problems.get(dag_id):
            return SourceState("absent", problem, absent_as_of=0)
        if not (upstream := upstreams.dags.get(dag_id)):
            return SourceState("unread", f"no triggerer has looked up {dag_id} yet", absent_as_of=0)
        periods = upstream.periods
        if not periods.can_release(partition):
            return SourceState("absent", no_run_owed(dag_id, periods, partition))
        low, high = periods.needed_by(self._config, partition)
        for hold, reason in _REASONS.items():
            if (instant := upstream.holds[hold].first_within(low, high)) is None:
                continue
            words = _NEVER_SCHEDULED if hold == "missed" and periods.timetable else reason
            words += ", and is paused" * (upstream.is_paused and hold in ("waiting", "again", "running"))
            words = words.format(dag_id=dag_id, key=periods.holding(instant))
            if hold == "waiting":
                return SourceState("absent", words, absent_as_of=upstream.absent_as_of)
            is_coming = hold in ("again", "running")
            return SourceState("absent", words, absent_as_of=0) if is_coming else SourceState("absent", words)
        recent = (each for each in reversed(upstream.successes) if each.spans.first_within(low, high) is not None)
        return SourceState("ready", quiet_at=next((each.ended + self._config.quiet for each in recent), 0))


def no_run_owed(dag_id: str, periods: Periods, partition: Partition) -> str:
    if periods.begins >= periods.ends:
        return f"{dag_id} has no runs between its start and its end"
    if partition.ends <= periods.begins:
        return f"{dag_id} begins later, with {periods.holding(periods.begins)}"
    return f"{dag_id} ends earlier, with {periods.holding(periods.ends - 1)}"
