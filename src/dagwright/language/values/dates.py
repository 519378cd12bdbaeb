"""Durations, dates and times of day as people type them. A form with two meanings, or none, raises ValueError."""

import contextlib
import re
import unicodedata
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from dateutil.parser import isoparse

_SECONDS = {
    name: seconds
    for names, seconds in (
        ("ms millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w wk week weeks", 604800),
    )
    for name in names.split()
}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_PART = re.compile(rf"({_NUMBER})\s*([A-Za-z]+)[\s,]*(?:and\s+)?")
_HOURS_AND_MINUTES = re.compile(r"([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
_ISO = re.compile(
    rf"P(?=.)(?:({_NUMBER})W)?(?:({_NUMBER})D)?(?:T(?=.)(?:({_NUMBER})H)?(?:({_NUMBER})M)?(?:({_NUMBER})S)?)?",
    re.IGNORECASE,
)
_LONGEST_DURATION = 200
_Made = TypeVar("_Made", date, time)

# Not from `calendar`, whose names follow the machine's locale.
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_GAP = r"[-/., ]"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"(?:(?P<weekday>[a-z]{{3,9}})[., ]+)??{form}(?:(?:[t_, ]+|,? at )(?P<time>.+))?", re.IGNORECASE)
    for form in (
        rf"(?P<year>\d{{4}})(?:{_GAP}+|年)(?P<month>\d\d?|[a-z]{{3,9}})(?:{_GAP}+|月){_DAY}[.日]?",
        rf"{_DAY}(?: of)?{_GAP}*(?P<month>[a-z]{{3,9}}){_GAP}*(?P<year>\d{{4}}|\d\d)",
        rf"(?P<month>[a-z]{{3,9}}){_GAP}*{_DAY}{_GAP}+(?P<year>\d{{4}}|\d\d)",
        rf"(?P<either>\d\d?){_GAP}+(?P<other>\d\d?){_GAP}+(?P<year>\d{{4}}|\d\d)",
    )
]
_CLOCK = re.compile(
    r"(?:at )?(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|h)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)? ?(?P<zone>[-+\[a-z].*)?",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"(?:z|utc|gmt)? ?(?:([-+]) ?(\d\d?)(?::?([0-5]\d))?)?", re.IGNORECASE)
_COMPACT_ISO = re.compile(r"(\d{8}|\d{4}-?W\d\d(?:-?\d)?|\d{4}-?\d{3})(?:[Tt_, ]+(.+))?")
_NO_DAY = re.compile(r"\d{4}(?:-\d\d)?")
_RELATIVE = re.compile(r"([0-9]+ *[A-Za-z]{1,12}[ ,]*.*?)(?: ago)?")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_TIME_WORDS = {"noon": "12:00", "midnight": "00:00"}
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")
_LONGEST_DATE = 100


def parse_duration(value: object) -> timedelta:
    """Read seconds, `5m`, `1 day 2 hours`, `1:30:00` or ISO 8601. Raises ValueError for anything else."""
    if isinstance(value, timedelta):
        return value
    seconds: float | None = None
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str) and len(value) <= _LONGEST_DURATION:
        text = value.strip()
        seconds = _seconds_in(text.removeprefix("-"))
        if seconds is not None and text.startswith("-"):
            seconds = -seconds
    if seconds is None:
        raise ValueError(
            f"{value!r} is not a duration. Write seconds, '5m', '1 day 2 hours' or 'PT5M'; "
            "months and years have no fixed length."
        )
    try:
        return timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        raise ValueError(f"{value!r} is out of range for a duration.") from None


def _seconds_in(text: str) -> float | None:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    for pattern, units in ((_HOURS_AND_MINUTES, "hms"), (_ISO, "wdhms")):
        if match := pattern.fullmatch(text):
            return sum(float(part or 0) * _SECONDS[unit] for part, unit in zip(match.groups(), units, strict=True))
    total, position = 0.0, 0
    while match := _PART.match(text, position):
        # A capital M alone means months to some and minutes to others.
        if match[2] == "M" or match[2].lower() not in _SECONDS:
            return None
        total += float(match[1]) * _SECONDS[match[2].lower()]
        position = match.end()
    return total if text and position == len(text) else None


def parse_moment(value: object, zone: tzinfo) -> datetime:
    """An instant: `parse_date`'s forms, or a span such as `2 days` before today. Without an offset, `zone` applies."""
    text = _tidy(value)
    if (span := _span_before_today(text)) is not None:
        with contextlib.suppress(OverflowError):
            return datetime.combine(datetime.now(zone).date(), time(), zone) - span
    moment = parse_date(f"{text}-01-01"[:10] if _NO_DAY.fullmatch(text) else value)
    if isinstance(moment, datetime):
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)
    return datetime.combine(moment, time(), zone)


def parse_date(value: object) -> date | datetime:
    """A `date` if only a day is written. Otherwise a `datetime`, which has a zone only if one is written."""
    if isinstance(value, date):
        return value
    text = _tidy(value)
    try:
        if isinstance(value, Mapping):
            return _from_fields(date if value.keys() <= {"year", "month", "day"} else datetime, value)
        if found := _COMPACT_ISO.fullmatch(text):
            return _at(isoparse(found[1]).date(), found[2])
        if found := next(filter(None, (form.fullmatch(text) for form in _DATES)), None):
            return _at(_day(found.groupdict()), found["time"])
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{value!r} cannot be read as a date: {error}.") from None
    cause = "moves with each day" if _span_before_today(text) is not None else "is not a date with year, month and day"
    raise ValueError(f"{value!r} {cause}. Write it as 2026-03-04 or 2026-03-04T06:00:00+01:00.")


def parse_time(value: object) -> time:
    """A time of day, such as `18:30`, `6:30 pm` or `{hour: 18, minute: 30}`. It has a zone only if one is written."""
    if isinstance(value, time):
        return value
    text = _tidy(value)
    try:
        if re.fullmatch(r"[\d.]+", text):
            raise ValueError("a number alone could count hours, minutes or seconds; write it as 18:30")
        return _from_fields(time, value) if isinstance(value, Mapping) else _clock(text)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{value!r} cannot be read as a time of day: {error}.") from None


def _tidy(value: object) -> str:
    """Text from a document or a spreadsheet has its own kinds of space, dash and digit."""
    text = str(value) if isinstance(value, str | int | float) else ""
    return (
        " ".join(unicodedata.normalize("NFKC", text).translate(_DASHES).split()) if len(text) <= _LONGEST_DATE else ""
    )


def _span_before_today(text: str) -> timedelta | None:
    if text.lower() in _DAYS_AGO:
        return timedelta(days=_DAYS_AGO[text.lower()])
    with contextlib.suppress(ValueError):
        return parse_duration(found[1]) if (found := _RELATIVE.fullmatch(text)) else None
    return None


def _from_fields(kind: type[_Made], fields: Mapping[Any, Any]) -> _Made:
    names = ("year", "month", "day") * (kind is not time) + ("hour", "minute", "second", "microsecond")
    if not fields or not all(key in names and str(each).isdecimal() for key, each in fields.items()):
        raise ValueError(f"it takes whole numbers under the keys {', '.join(names)}")
    numbers: dict[str, Any] = {key: int(each) for key, each in fields.items()}
    try:
        return kind(**numbers)
    except TypeError:
        raise ValueError("it needs a year, a month and a day") from None


def _day(parts: dict[str, Any]) -> date:
    if len(parts["year"]) < 4:
        raise ValueError("any of its numbers could be the year; write that first and in full, as in 2026-03-04")
    if "either" in parts:
        month, number = sorted((int(parts["either"]), int(parts["other"])))
        if month < number <= 12:
            raise ValueError("it could have the day or the month first; write the year first, as in 2026-03-04")
    else:
        month = int(parts["month"]) if parts["month"].isdecimal() else _number_in(_MONTHS, parts["month"], "month")
        number = int(parts["day"])
    day = date(int(parts["year"]), month, number)
    if parts["weekday"] and _number_in(_WEEKDAYS, parts["weekday"], "weekday") != day.isoweekday():
        raise ValueError(f"{day} is a {_WEEKDAYS.split()[day.weekday()].title()}")
    return day


def _number_in(names: str, word: str, what: str) -> int:
    for number, name in enumerate(names.split(), 1):
        if name.startswith(word.lower()):
            return number
    raise ValueError(f"{word!r} is no {what} in English")


def _at(day: date, clock: str | None) -> date | datetime:
    if clock is None:
        return day
    if clock.startswith("24"):  # ISO 8601's end of the day.
        moment = datetime.combine(day + timedelta(days=1), _clock(f"00{clock[2:]}"))
        if moment.time() == time():
            return moment
    return datetime.combine(day, _clock(clock))


def _clock(text: str) -> time:
    if not (found := _CLOCK.fullmatch(_TIME_WORDS.get(text.lower().removeprefix("at "), text))):
        raise ValueError("write the time as 18:30, 18:30:15 or 6:30 pm")
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if half := found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with am or pm, the hour must be in 1..12")
        hour = hour % 12 + (12 if half in "pP" else 0)
    microsecond = int((found["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, minute, second, microsecond, _zone(found["zone"]) if found["zone"] else None)


def _zone(text: str) -> tzinfo:
    if found := _OFFSET.fullmatch(text):
        if int(found[2] or 0) > 23:
            raise ValueError("an offset must be less than 24 hours")
        offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    # An abbreviation such as CST or IST stands for several zones.
    with contextlib.suppress(ValueError, LookupError, OSError):
        if "/" in text:
            return ZoneInfo(text.strip("[]"))
    raise ValueError(f"{text!r} names no single time zone; write an offset such as +01:00, or Europe/Berlin")
