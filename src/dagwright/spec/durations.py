"""Durations as people type them."""

from __future__ import annotations

import re
from datetime import timedelta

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
_CLOCK = re.compile(r"([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
_ISO = re.compile(
    rf"P(?=.)(?:({_NUMBER})W)?(?:({_NUMBER})D)?(?:T(?=.)(?:({_NUMBER})H)?(?:({_NUMBER})M)?(?:({_NUMBER})S)?)?",
    re.IGNORECASE,
)
_LONGEST = 200


def parse_duration(value: object) -> timedelta:
    """Read seconds, `5m`, `1 day 2 hours`, `1:30:00` or ISO 8601. Raises ValueError for anything else."""
    if isinstance(value, timedelta):
        return value
    seconds: float | None = None
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str) and len(value) <= _LONGEST:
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
    for pattern, units in ((_CLOCK, "hms"), (_ISO, "wdhms")):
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
