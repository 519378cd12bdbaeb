"""An arrival's settings as plain data, which the task, the trigger and the command line all work from."""

import hashlib
import json
import math
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from dateutil.relativedelta import relativedelta

from dagwright.arrivals.partitions import Grid, Partition, shared_grid
from dagwright.arrivals.spans import Spans
from dagwright.common.records import Record

_DAY = timedelta(days=1)
_SINCE_FORMAT_2 = ("due_at", "expect", "after", "lookback", "lookback_months", "quiet")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class ArrivalConfig(Record):
    """Partitions begin at `begins` or later, and before `ends`. Durations are seconds."""

    FORMAT = 2
    FORMAT_KEY = "version"

    cron: str
    zone: str | int
    begins: int
    ends: int | None = None
    paths: tuple[str, ...] = ()
    conn_id: str | None = None
    condition: str | None = None
    strict: bool = True
    give_up_after: float | None = None
    late_after: float | None = None
    settle: float = 0
    # Whether a single object in a bucket must settle too, although it appears whole.
    settle_objects: bool = True
    rerun: bool = False
    poll: float = 5
    partition_key: str | None = None
    # A time of day, or seconds from the partition's start.
    due_at: str | float | None = None
    # The least number of files for each of `paths`. Empty means one.
    expect: tuple[int, ...] = ()
    after: tuple[str, ...] = ()
    lookback: int = 0
    lookback_months: int = 0
    # How long a rerun waits for further corrections of its upstreams.
    quiet: float = 0

    @property
    def grid(self) -> Grid:
        return shared_grid(self.cron, self.zone)

    def expected(self, now: float) -> Spans:
        """The partitions that have begun."""
        latest = self.grid.after(now)
        return Spans.of([(self.begins, latest if self.ends is None else min(latest, self.ends))])

    def late_from(self, partition: Partition) -> float:
        """The instant from which it is overdue."""
        if self.due_at is None:
            return math.inf if self.late_after is None else partition.ends + self.late_after
        # Adding to an aware datetime moves its wall clock, so a clock change does not shift the hour that was meant.
        start = datetime.fromtimestamp(partition.begins, self.grid.timezone)
        if isinstance(self.due_at, str):
            due = datetime.combine(start.date(), time.fromisoformat(self.due_at), start.tzinfo)
            return (due if due > start else due + _DAY).timestamp()
        if max(self.grid.pace, self.due_at) < _DAY.total_seconds():
            return partition.begins + self.due_at
        return (start + timedelta(seconds=self.due_at)).timestamp()

    def needs_from(self, partition: Partition) -> int:
        """Where the upstream time that it depends on begins. That time ends with the partition."""
        # As in `late_from`, days go by the wall clock, so that a week back is a week of partitions.
        if self.lookback_months or min(self.grid.pace, self.lookback) >= _DAY.total_seconds():
            start = datetime.fromtimestamp(partition.begins, self.grid.timezone)
            return int((start - relativedelta(months=self.lookback_months, seconds=self.lookback)).timestamp())
        return partition.begins - self.lookback

    def dump(self) -> dict[str, Any]:
        fields = super().dump()
        if self.due_at is not None or self.expect or self.after:
            return fields
        # Format 1 has all else, so a process that is not upgraded yet can still read it.
        return {name: value for name, value in fields.items() if name not in _SINCE_FORMAT_2} | {"version": 1}
