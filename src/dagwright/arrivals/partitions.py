"""How time is cut into partitions.

Instants are whole seconds since the epoch: two aware datetimes of one zone compare by their wall clocks, which is
wrong in the hour that a clock change repeats.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property, lru_cache
from itertools import pairwise, takewhile
from typing import Any

import pendulum
from croniter import CroniterError, croniter

from dagwright.arrivals.spans import Spans
from dagwright.language.values.dates import parse_date

Moment = date | datetime
_DAY = timedelta(days=1)
_YEARS = range(1900, 3000)
_TICKS_HELD = 20_000
_DAYS_FOR_PACE = 20

DATE_FORMATS: dict[str, Callable[[datetime], str]] = {
    "ds": lambda moment: moment.strftime("%Y-%m-%d"),
    "ds_nodash": lambda moment: moment.strftime("%Y%m%d"),
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: moment.strftime("%Y%m%dT%H%M%S"),
    "ts_nodash_with_tz": lambda moment: moment.strftime("%Y%m%dT%H%M%S%z"),
}
_MOMENTS = {"logical_date": "start", "data_interval_start": "start", "data_interval_end": "end"}
DATE_NAMES = (*DATE_FORMATS, *_MOMENTS)


@dataclass(frozen=True)
class Partition:
    """A stretch of time whose data gets one run. `key` names it: a date, or a time if a day holds several."""

    key: str
    begins: int
    ends: int
    timezone: tzinfo

    def __str__(self) -> str:
        return self.key

    @property
    def start(self) -> pendulum.DateTime:
        return pendulum.instance(self._wall_clock)

    @property
    def end(self) -> pendulum.DateTime:
        return pendulum.instance(datetime.fromtimestamp(self.ends, self.timezone))

    @property
    def ds(self) -> str:
        return self._wall_clock.date().isoformat()

    @property
    def ds_nodash(self) -> str:
        return self.ds.replace("-", "")

    def template_names(self, wanted: Iterable[str] = DATE_NAMES) -> dict[str, Any]:
        """Airflow's names for a run's dates, in the partition's time zone."""
        return {
            name: DATE_FORMATS[name](self._wall_clock) if name in DATE_FORMATS else getattr(self, _MOMENTS[name])
            for name in wanted
        }

    @property
    def _wall_clock(self) -> datetime:
        # Many times quicker to make than pendulum's kind.
        return datetime.fromtimestamp(self.begins, self.timezone)


@dataclass(frozen=True)
class LatePartition(Partition):
    """What `on_late` gets. `missed` is true if the partition was given up, and false if it is still waited for."""

    dag_id: str
    reason: str
    missed: bool


def parse_partition_date(value: Moment | str) -> Moment:
    """Read a date, which stands for that whole day, or a date and time. Raises ValueError."""
    moment = parse_date(value)
    if moment.year not in _YEARS:
        raise ValueError(f"The year of {moment} is not from {_YEARS[0]} to {_YEARS[-1]}.")
    return moment


def zone_name(timezone: tzinfo) -> str | int:
    """An IANA name, or seconds east of UTC."""
    if name := getattr(timezone, "key", None) or getattr(timezone, "zone", None):
        return str(name)
    offset = timezone.utcoffset(None)
    if offset is None:
        raise ValueError(f"The time zone {timezone!r} has no name. Use one from zoneinfo or pendulum.")
    return int(offset.total_seconds()) or "UTC"


class Grid:
    """Partitions that reach from one tick of a cron expression to the next.

    Over a clock change, an expression for every hour ticks at each real hour. Any other keeps its number of ticks:
    a skipped time moves forward, and a repeated one counts once.
    """

    def __init__(self, cron: str, zone: str | int) -> None:
        self.cron = cron
        self.zone = zone
        self.timezone: tzinfo = pendulum.timezone(zone)
        fields = cron.split()
        if len(fields) != 5:
            raise ValueError(f"{cron!r} does not have the five fields of a cron expression.")
        if any(field.upper().startswith("R") for field in fields):
            raise ValueError(f"{cron!r} has a random field, but a partition's bounds must never move.")
        self._days = "0 0 " + " ".join(fields[2:])
        self._next_day = lru_cache(maxsize=4096)(self._find_day)
        try:
            minutes, hours = croniter(cron).expanded[:2]
            self._next_day(date(2000, 1, 1), 1)
        except CroniterError as error:
            raise ValueError(f"{cron!r} is not a usable cron expression: {error}") from None
        self._times = sorted(
            time(int(hour), int(minute))
            for hour in (range(24) if hours == ["*"] else hours)
            for minute in (range(60) if minutes == ["*"] else minutes)
        )
        self._hourly = len({each.hour for each in self._times}) == 24
        self._ticks_on = lru_cache(maxsize=_TICKS_HELD // len(self._times))(self._find_ticks)

    @cached_property
    def pace(self) -> int:
        """About how many seconds a partition lasts."""
        first = last = self._next_day(date(2000, 1, 1), 1)
        for _ in range(_DAYS_FOR_PACE):
            last = self._next_day(last, 1)
        return int((last - first).total_seconds()) // (_DAYS_FOR_PACE * len(self._times))

    def after(self, instant: float) -> int:
        """The first tick later than `instant`."""
        return next(self._ticks_after(instant))

    def floor(self, instant: float) -> int:
        day = self._date(instant) + 2 * _DAY
        while True:
            day = self._next_day(day, -1)
            ticks = self._ticks_on(day)
            if index := bisect_right(ticks, instant):
                return ticks[index - 1]

    def ceil(self, instant: int) -> int:
        return self.after(instant - 1)

    def holding(self, instant: float) -> Partition:
        return self._partition(self.floor(instant), self.after(instant))

    def between(self, low: int, high: float) -> Iterator[Partition]:
        """The partitions that begin at `low` or later, and before `high`."""
        for begins, ends in pairwise(self._ticks_after(low - 1)):
            if begins >= high:
                return
            yield self._partition(begins, ends)

    def ticks_between(self, low: int, high: int) -> Iterator[int]:
        """Where the partitions of `between` begin."""
        return takewhile(lambda tick: tick < high, self._ticks_after(low - 1))

    def within(self, spans: Spans) -> Iterator[Partition]:
        return (partition for low, high in spans for partition in self.between(low, high))

    def newest(self, spans: Spans, limit: int) -> list[Partition]:
        """The last `limit` partitions in the spans, oldest first."""
        partitions: list[Partition] = []
        for low, high in reversed(list(spans)):
            while high > low and len(partitions) < limit:
                earliest = max(low, high - (limit - len(partitions)) * self.pace)
                partitions += reversed(list(self.between(earliest, high)))
                high = earliest
        return partitions[:limit][::-1]

    def instants(self, moment: Moment) -> tuple[int, int]:
        """The first second of a date or time, and the one after its last. Without an offset it is in our zone."""
        if isinstance(moment, datetime):
            instant = int(moment.timestamp()) if moment.tzinfo else self._instant(moment.date(), moment.time())
            return instant, instant + 1
        return self._instant(moment, time()), self._instant(moment + _DAY, time())

    def span(self, first: Moment, last: Moment) -> tuple[int, int]:
        """From the first partition that `first` names to the last that `last` names.

        A date names the partitions that begin on it. If none does it names, as a time does, the one that holds it.
        """
        low, high = self.instants(first)
        begins = self.ceil(low)
        return begins if begins < high else self.floor(low), self.ceil(self.instants(last)[1])

    def same_wall_time(self, instant: int, other: "Grid") -> int:
        """When the other's clock shows what ours shows at this instant."""
        return int(datetime.fromtimestamp(instant, self.timezone).replace(tzinfo=other.timezone).timestamp())

    def _ticks_after(self, instant: float) -> Iterator[int]:
        day = self._date(instant) - 2 * _DAY
        while True:
            day = self._next_day(day, 1)
            ticks = self._ticks_on(day)
            # Where a clock change skips a time, two days can have the same tick.
            if later := ticks[bisect_right(ticks, instant) :]:
                yield from later
                instant = later[-1]

    def _partition(self, begins: int, ends: int) -> Partition:
        start = datetime.fromtimestamp(begins, self.timezone)
        key = start.date().isoformat() if len(self._times) == 1 else start.isoformat(timespec="minutes")
        return Partition(key, begins, ends, self.timezone)

    def _date(self, instant: float) -> date:
        return datetime.fromtimestamp(instant, self.timezone).date()

    def _instant(self, day: date, clock: time, fold: int = 0) -> int:
        wall = datetime(day.year, day.month, day.day, clock.hour, clock.minute, clock.second, fold=fold)
        return int(wall.replace(tzinfo=self.timezone).timestamp())

    def _find_day(self, day: date, step: int) -> date:
        if self._days == "0 0 * * *":
            return day + step * _DAY
        days = croniter(self._days, datetime.combine(day, time()))
        found: datetime = days.get_next(datetime) if step > 0 else days.get_prev(datetime)
        return found.date()

    def _find_ticks(self, day: date) -> list[int]:
        midnight = self._instant(day, time())
        if self._instant(day + _DAY, time()) - midnight == _DAY.total_seconds():
            return [midnight + 3600 * clock.hour + 60 * clock.minute for clock in self._times]
        ticks = set()
        for clock in self._times:
            first, second = self._instant(day, clock), self._instant(day, clock, fold=1)
            if not self._hourly:
                ticks.add(first)
            elif first <= second:
                ticks |= {first, second}
        return sorted(ticks)


shared_grid = lru_cache(maxsize=256)(Grid)
