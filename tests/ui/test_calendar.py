from datetime import date, datetime
from types import SimpleNamespace

import pytest

from dagwright.arrivals.partitions import Grid
from dagwright.arrivals.status import PartitionStatus
from dagwright.ui import arrivals

NOW = datetime.fromisoformat("2026-11-03T12:00+00:00").timestamp()


def walk(monkeypatch, cron, days):
    """All partitions of the last days, and the calendars met going back from the newest."""
    every = Grid(cron, "America/New_York").between(int(NOW) - days * 86400, NOW)
    every = [PartitionStatus(each.key, each.start, each.end, "done") for each in every]

    def read_status(dag_ids, *, first=date.min, last, limit):
        return [SimpleNamespace(partitions=[each for each in every if first <= each.start.date() <= last][:limit])]

    monkeypatch.setattr(arrivals, "read_status", read_status)
    monkeypatch.setattr(arrivals, "masked_arrival", lambda status, masker: status)
    newest = SimpleNamespace(dag_id="d", partitions=every[-30:])
    met = [arrivals.read_calendar(newest, None, None)]
    while met[0].earlier:
        met.insert(0, arrivals.read_calendar(newest, met[0].earlier, None))
        assert arrivals.read_calendar(newest, met[0].later, None) == met[1]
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
