"""The arrival DAGs that a reader may see, and the calendar of one DAG's partitions."""

from calendar import monthrange
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import groupby
from typing import Literal

from dateutil.relativedelta import relativedelta

from dagwright.arrivals.report import GROWN
from dagwright.arrivals.status import MOST_PARTITIONS, ArrivalStatus, PartitionStatus, read_status
from dagwright.secrets.redaction import Redactor
from dagwright.ui.view import Reader, narrowed

_NAMED_CRONS = {"0 * * * *": "hourly", "0 0 * * *": "daily", "0 0 1 * *": "monthly"} | {
    f"0 0 * * {weekday}": "weekly" for weekday in range(7)
}


def read_arrivals(reader: Reader, wanted: Collection[str] | None, partitions: int) -> list[ArrivalStatus]:
    """Not yet masked. Those in trouble or with a failed partition come first."""
    found = read_status(narrowed(reader, wanted), limit=partitions)
    allowed = reader.with_runs([each.dag_id for each in found])
    return sorted((each for each in found if each.dag_id in allowed), key=_urgency)


def masked_arrival(status: ArrivalStatus, redactor: Redactor) -> ArrivalStatus:
    return replace(
        status,
        paths=tuple(map(redactor.text, status.paths)),
        summary=list(map(redactor.text, status.summary)),
        errors=list(map(redactor.text, status.errors)),
        partitions=[replace(each, reason=each.reason and redactor.text(each.reason)) for each in status.partitions],
    )


def rhythm(status: ArrivalStatus) -> str:
    return f"{_NAMED_CRONS.get(status.cron, status.cron)}, {status.timezone}"


def awaited(status: ArrivalStatus) -> PartitionStatus | None:
    """The partition that the summary begins with, if it does. Its key and reason say the same in fewer words."""
    line = "".join(status.summary[:1])
    return next(
        (each for each in status.partitions if each.reason and each.key in line and line.endswith(each.reason)), None
    )


def trouble(status: ArrivalStatus) -> str | None:
    """Why data could go unnoticed. The summary names the controller only when that is not looking."""
    stalled = [] if status.is_paused else [line for line in status.summary[:1] if status.controller_id in line]
    grown = [line for line in status.summary if GROWN in line]
    return next(iter(stalled + status.errors + grown), None)


def _urgency(status: ArrivalStatus) -> tuple[bool, bool, str]:
    return not trouble(status), all(each.state != "failed" for each in status.partitions), status.dag_id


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
    """`earlier` and `later` are the last days of the calendars beside this one, if they have partitions."""

    layout: Layout
    blocks: list[Block]
    earlier: date | None
    later: date | None


def read_calendar(newest: ArrivalStatus, until: date | None, redactor: Redactor) -> Calendar:
    """`newest` must have a partition."""
    today = newest.partitions[-1].start.date()
    layout, first, length = _window(newest.partitions, min(until or today, today))
    last = first + length - _DAY
    shown = [
        each
        for status in read_status([newest.dag_id], first=first, last=last, limit=MOST_PARTITIONS)
        for each in masked_arrival(status, redactor).partitions
        if each.start.date() >= first
    ]
    has_earlier = any(status.partitions for status in read_status([newest.dag_id], last=first - _DAY, limit=1))
    title_format, cells = _LAYOUTS[layout]
    groups = groupby(shown, lambda each: each.start.strftime(title_format))
    return Calendar(
        layout,
        [Block(title, cells(list(group))) for title, group in groups],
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
