"""Dates as people type them."""

from __future__ import annotations

import re
from datetime import date, datetime, time, tzinfo

from dateutil.parser import isoparse

from dagwright.spec.durations import parse_duration

_YEAR_FIRST = re.compile(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})(?:[ Tt]+([0-9]{1,2})(?=:|$))?")
_YEAR_LAST = re.compile(r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}\b")
_RELATIVE = re.compile(r"([0-9]+ *[A-Za-z]{1,12}[ ,]*.*?)(?: ago)?")
_LONGEST = 100


def parse_moment(value: object, zone: tzinfo) -> datetime:
    """Read an ISO form, or a span such as `2 days` before today. An offset is kept; without one, `zone` applies."""
    if isinstance(value, str) and len(value) <= _LONGEST:
        value = _parse(value.strip(), zone)
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=zone)
    if isinstance(value, date):
        return datetime.combine(value, time(), zone)
    raise ValueError(f"{value!r} is not a date. Write it as 2026-03-04 or 2026-03-04T06:00:00+01:00.")


def _parse(text: str, zone: tzinfo) -> datetime | str:
    if _YEAR_LAST.match(text):
        raise ValueError(f"{text!r} could have the day or the month first. Write the year first, as in 2026-03-04.")
    iso = text
    if found := _YEAR_FIRST.match(text):
        hour = f"T{found[5]:0>2}" if found[5] else ""
        iso = f"{found[1]}-{found[3]:0>2}-{found[4]:0>2}{hour}{text[found.end() :].replace(' ', '')}"
    try:
        return isoparse(re.sub("(?:UTC|GMT)$", "Z", iso))
    except (ValueError, OverflowError) as error:
        if found:
            raise ValueError(f"{text!r} is not a date: {error}.") from None
    try:
        relative = _RELATIVE.fullmatch(text)
        today = datetime.combine(datetime.now(zone).date(), time(), zone)
        return today - parse_duration(relative[1]) if relative else text
    except (ValueError, OverflowError):
        return text
