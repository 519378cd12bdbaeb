"""How a DAG's runs divide time, for an arrival and a time schedule alike, and which of them a partition depends on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pendulum

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Partition, shared_grid
from dagwright.arrivals.spans import NEVER, Spans

if TYPE_CHECKING:
    from dagwright.compat.timetables import Ticks

_LONGEST_MONTH = 31 * 86400


@dataclass(frozen=True)
class Periods:
    """A DAG owes a run for each period from `begins` to `ends`.

    An arrival's periods are its partitions. Those of a time schedule reach from one logical date to the next.
    """

    zone: str | int
    begins: int
    ends: int
    cron: str = ""
    # As Airflow serializes it; and one of its logical dates, for a timetable that only knows their distance.
    timetable: dict[str, Any] | None = None
    anchor: int = 0

    @classmethod
    def of_arrival(cls, config: ArrivalConfig) -> Periods:
        return cls(config.zone, config.begins, NEVER if config.ends is None else config.ends, config.cron)

    @classmethod
    def of_timetable(
        cls, timetable: dict[str, Any], zone: str | int, start: float | None, end: float | None, last_run: int = 0
    ) -> Periods | None:
        """None unless it schedules runs by time."""
        anchor = last_run or int(start or 0)
        ticks = _ticks_of(timetable, anchor)
        if not ticks.is_by_time:
            return None
        ends = NEVER if end is None else ticks.first_from(int(end) + 1)
        return cls(zone, 0 if start is None else ticks.first_from(int(start)), ends, "", timetable, anchor)

    @property
    def whole(self) -> Spans:
        return Spans.of([(self.begins, self.ends)])

    def holding(self, instant: int) -> Partition:
        if not self._ticks:
            return shared_grid(self.cron, self.zone).holding(instant)
        begins, zone = self._ticks.floor(instant), pendulum.timezone(self.zone)
        key = datetime.fromtimestamp(begins, zone).isoformat(timespec="seconds" if begins % 60 else "minutes")
        return Partition(key, begins, self._ticks.ceil(instant + 1), zone)

    def within(self, spans: Spans) -> Iterator[Partition]:
        """The periods that overlap the spans."""
        instant = self.begins
        for low, high in spans & self.whole:
            while (instant := max(instant, low)) < high:
                yield (period := self.holding(instant))
                instant = period.ends

    def covered_by(self, second: int, is_scheduled: bool) -> tuple[int, int] | None:
        """The time that a run stands for. One that somebody triggered counts only at the very start of a period."""
        ticks = self._ticks
        if ticks and is_scheduled:
            return second, ticks.following(second)
        grid = ticks or shared_grid(self.cron, self.zone)
        return (second, grid.ceil(second + 1)) if is_scheduled or grid.ceil(second) == second else None

    def needed_by(self, config: ArrivalConfig, partition: Partition) -> tuple[int, int]:
        """The time in which the periods lie that a dependant's partition waits for. It may be empty."""
        return max(self._needed_from(config, partition), self.begins), min(partition.ends, self.ends)

    def can_release(self, partition: Partition) -> bool:
        """Whether any run is owed for the partition's own time."""
        return max(self._first_for(partition.begins, partition.ends), self.begins) < min(partition.ends, self.ends)

    def dependants(self, config: ArrivalConfig, spans: Spans, among: Spans) -> Spans:
        """Those of a dependant's partitions that need some of this time."""
        if not among:
            return among
        grid, found = config.grid, []
        reach = config.lookback + config.lookback_months * _LONGEST_MONTH
        earliest = config.needs_from(grid.holding(among.edges[0]))
        for low, high in spans & self.whole & Spans.of([(earliest, among.edges[-1])]):
            # Later partitions never need earlier time, and the first that needs none of this is near.
            first, end = grid.floor(low), grid.ceil(high + reach)
            while self._needed_from(config, grid.holding(end)) < high:
                end = grid.after(end)
            while end > first and self._needed_from(config, last := grid.holding(end - 1)) >= high:
                end = last.begins
            found.append((first, end))
        return Spans.of(found) & among

    def _needed_from(self, config: ArrivalConfig, partition: Partition) -> int:
        return self._first_for(config.needs_from(partition), partition.ends)

    def _first_for(self, low: int, high: int) -> int:
        """Runs without a data interval count if they lie in this time. If none does, the last one before it counts."""
        if self._ticks and not self._ticks.has_intervals and (tick := self._ticks.ceil(low)) < high:
            return tick
        return low

    @cached_property
    def _ticks(self) -> Ticks | None:
        return _ticks_of(self.timetable, self.anchor) if self.timetable else None


def _ticks_of(timetable: dict[str, Any], anchor: int) -> Ticks:
    # Only time schedules need Airflow.
    ticks: Ticks = import_module("dagwright.compat.timetables").Ticks(timetable, anchor, NEVER)
    return ticks
