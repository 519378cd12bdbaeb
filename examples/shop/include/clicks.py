"""The hourly feed's task. As a script, it plays the sender and delivers made-up clicks."""

import sys
from datetime import datetime, timedelta
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
HEADER = "clicked_at,page"
HOURS = [datetime(2026, 3, 1, 18) + timedelta(hours=number) for number in range(30)]


def load(files: list[str], ts_nodash: str) -> None:
    """Replace one hour of the lake, so that running an hour again counts nothing twice."""
    rows = [row for file in files for row in Path(file).read_text().splitlines()[1:]]
    write(PROJECT / f"lake/clicks/{ts_nodash}.csv", rows)


def deliver(hour: datetime, clicks: int, part: str = "main") -> None:
    rows = [f"{hour + timedelta(minutes=number)},/item/{number}" for number in range(clicks)]
    write(PROJECT / f"landing/clicks/{hour:%Y%m%dT%H%M%S}_{part}.csv", rows)


def write(file: Path, rows: list[str]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".tmp")
    unfinished.write_text("\n".join([HEADER, *rows, ""]))
    unfinished.replace(file)


if __name__ == "__main__":
    if "--correct" in sys.argv:
        for hour in HOURS[1:4]:
            deliver(hour, 5, part="late")
    else:
        for hour in HOURS:
            deliver(hour, 10)
