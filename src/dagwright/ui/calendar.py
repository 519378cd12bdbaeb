"""One DAG's partitions, laid out as a calendar."""

from calendar import monthrange
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from typing import Literal

from dateutil.relativedelta import relativedelta

from dagwright.arrivals.status import MOST_PARTITIONS, ArrivalStatus, PartitionStatus, read_partitions
from dagwright.ui.arrivals import Masker

Layout = Literal["months", "days", "years"]

_DAY = timedelta(days=1)
_MONTHS_SHOWN = 4
_DAYS_SHOWN = 7
_YEARS_SHOWN = 2
_MOST_CELLS = 1500


@dataclass(frozen=True)
class Block:
    """A cell is a label and, unless it only fills the grid, a partition."""

    title: str
    cells: list[tuple[str, PartitionStatus | None]]


@dataclass(frozen=True)
class Calendar:
    """`last` is its last day. `earlier` and `later` are those of the calendars beside it, if they have partitions."""

    layout: Layout
    blocks: list[Block]
    last: date
    earlier: date | None
    later: date | None


def read_calendar(newest: ArrivalStatus, until: date | None, masker: Masker, holding: date | None = None) -> Calendar:
    """Without `until` it is the newest, unless that lacks the day `holding`.

    `newest` must have a partition, and is not yet masked.
    """
    dag_id, today = newest.dag_id, newest.partitions[-1].start.date()
    if not until and holding and holding < _window(newest.partitions, today)[1]:
        until = holding
    layout, first, length = _window(newest.partitions, min(until or today, today))
    last = first + length - _DAY
    found = read_partitions([dag_id], first=first, last=last, limit=MOST_PARTITIONS).get(dag_id, [])
    shown = [each for each in masker.partitions(found, newest.after) if each.start.date() >= first]
    has_earlier = any(read_partitions([dag_id], last=first - _DAY, limit=1).values())
    title_format, cells = _LAYOUTS[layout]
    groups = groupby(shown, lambda each: each.start.strftime(title_format))
    return Calendar(
        layout,
        [Block(title, cells(list(group))) for title, group in groups],
        last,
        earlier=first - _DAY if has_earlier else None,
        later=first + length * 2 - _DAY if last < today else None,
    )


def _window(sample: list[PartitionStatus], until: date) -> tuple[Layout, date, relativedelta]:
    shortest = timedelta(seconds=min(each.end.timestamp() - each.start.timestamp() for each in sample))
    # A partition's key holds a time only if a day has several.
    if "T" in sample[0].key:
        days = max(1, min(_DAYS_SHOWN, _MOST_CELLS * shortest // _DAY))
        return "days", until - (days - 1) * _DAY, relativedelta(days=days)
    if shortest < 6 * _DAY:
        return "months", until + relativedelta(months=1 - _MONTHS_SHOWN, day=1), relativedelta(months=_MONTHS_SHOWN)
    return "years", date(until.year + 1 - _YEARS_SHOWN, 1, 1), relativedelta(years=_YEARS_SHOWN)


def _month_grid(partitions: list[PartitionStatus]) -> list[tuple[str, PartitionStatus | None]]:
    by_day = {each.start.day: each for each in partitions}
    weekday, days = monthrange(partitions[0].start.year, partitions[0].start.month)
    return [(str(day) if day > 0 else "", by_day.get(day)) for day in range(1 - weekday, days + 1)]


def _times(partitions: list[PartitionStatus]) -> list[tuple[str, PartitionStatus | None]]:
    label = "%H:%M" if any(each.start.minute for each in partitions) else "%H"
    return [(each.start.strftime(label), each) for each in partitions]


def _dates(partitions: list[PartitionStatus]) -> list[tuple[str, PartitionStatus | None]]:
    return [(each.start.strftime("%b %d"), each) for each in partitions]


_LAYOUTS: dict[Layout, tuple[str, Callable[[list[PartitionStatus]], list[tuple[str, PartitionStatus | None]]]]] = {
    "months": ("%B %Y", _month_grid),
    "days": ("%a %Y-%m-%d", _times),
    "years": ("%Y", _dates),
}
