import random
from datetime import date, datetime
from types import SimpleNamespace

import pytest

from dagwright.arrivals.partitions import Grid
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.status import PartitionStatus, count_partitions
from dagwright.secrets.redaction import Redactor
from dagwright.ui import calendar
from dagwright.ui.arrivals import Masker
from dagwright.ui.view import DatabaseOwner

NOW = datetime.fromisoformat("2026-11-03T12:00+00:00").timestamp()


def walk(monkeypatch, cron, days):
    """All partitions of the last days, and the calendars met going back from the newest."""
    every = Grid(cron, "America/New_York").between(int(NOW) - days * 86400, NOW)
    every = [PartitionStatus(each.key, each.start, each.end, "done") for each in every]

    def read_partitions(dag_ids, *, first=date.min, last, limit):
        return {"d": [each for each in every if first <= each.start.date() <= last][:limit]}

    monkeypatch.setattr(calendar, "read_partitions", read_partitions)
    newest = SimpleNamespace(dag_id="d", after=(), partitions=every[-30:])
    masker = Masker(DatabaseOwner(), Redactor())
    met = [calendar.read_calendar(newest, None, masker)]
    while met[0].earlier:
        met.insert(0, calendar.read_calendar(newest, met[0].earlier, masker))
        assert calendar.read_calendar(newest, met[0].later, masker) == met[1]
    return every, met


@pytest.mark.parametrize(
    ("cron", "days", "layout"),
    [
        ("* * * * *", 3, "days"),
        ("0 * * * *", 20, "days"),
        ("30 6,18 * * *", 20, "days"),
        ("0 0 * * *", 400, "months"),
        ("0 6 * * 1-5", 400, "months"),
        ("0 0 * * 1", 1500, "years"),
        ("0 0 1 1 *", 2000, "years"),
    ],
)
def test_going_back_meets_every_partition_once(monkeypatch, cron, days, layout):
    every, met = walk(monkeypatch, cron, days)
    assert [cell.key for each in met for block in each.blocks for _, cell in block.cells if cell] == [
        each.key for each in every
    ]
    assert {each.layout for each in met} == {layout}
    assert met[-1].later is None


def test_days_stand_under_their_weekday(monkeypatch):
    _, (only,) = walk(monkeypatch, "0 0 * * *", 40)
    assert [block.title for block in only.blocks] == ["September 2026", "October 2026", "November 2026"]
    for block in only.blocks:
        for place, (label, partition) in enumerate(block.cells):
            assert not partition or (partition.start.weekday(), str(partition.start.day)) == (place % 7, label)


@pytest.mark.parametrize("cron", ["*/7 * * * *", "0 * * * *", "30 2 * * *", "0 6 * * 1-5", "0 0 1 * *", "0 0 1 1 *"])
def test_counting_partitions_agrees_with_listing_them(cron):
    grid, rng = Grid(cron, "Australia/Lord_Howe"), random.Random(cron)
    reach = min(3000 * grid.pace, 10**9)
    for _ in range(5):
        edges = sorted(int(NOW) - rng.randrange(reach) for _ in range(8))
        spans = Spans.of(zip(edges[::2], edges[1::2], strict=True))
        assert count_partitions(grid, spans) == len(list(grid.within(spans)))
