"""Phrases that the page and the terminal share."""

from datetime import timedelta

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_NAMED_CRONS = {"0 * * * *": "hourly", "0 0 * * *": "daily", "0 0 1 * *": "monthly"} | {
    f"0 0 * * {weekday}": "weekly" for weekday in range(7)
}


def rhythm(cron: str, timezone: str) -> str:
    return f"{_NAMED_CRONS.get(cron, cron)}, {timezone}"


def short_duration(duration: timedelta | float) -> str:
    """The two largest units, as in `2h 5m`."""
    seconds = max(0.0, duration.total_seconds() if isinstance(duration, timedelta) else duration)
    if seconds < 10:
        return f"{seconds:.{2 if seconds < 1 else 1}f}s"
    largest = next(index for index, (_, size) in enumerate(_UNITS) if seconds >= size)
    parts = []
    for unit, size in _UNITS[largest : largest + 2]:
        number, seconds = divmod(seconds, size)
        parts += [f"{number:.0f}{unit}"] if number else []
    return " ".join(parts)
