import random
from datetime import date, datetime
from itertools import islice, pairwise

import pytest

from dagwright.arrivals.partitions import Grid, parse_partition_date
from tests.arrivals.world import at

ZONES = ["UTC", "Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu", -12600]


def named(grid, first, last):
    return list(grid.between(*grid.span(parse_partition_date(first), parse_partition_date(last))))


def hours(partitions):
    return [(each.ends - each.begins) / 3600 for each in partitions]


def test_a_day_is_as_long_as_the_local_day():
    grid = Grid("0 0 * * *", "Europe/Berlin")
    assert hours(named(grid, "2026-03-28", "2026-03-30")) == [24, 23, 24]
    assert hours(named(grid, "2026-10-24", "2026-10-26")) == [24, 25, 24]


def test_a_day_without_a_midnight_keeps_its_date():
    days = named(Grid("0 0 * * *", "America/Santiago"), "2026-09-05", "2026-09-07")
    assert [each.ds for each in days] == ["2026-09-05", "2026-09-06", "2026-09-07"]
    assert hours(days) == [24, 23, 24]


def test_every_real_hour_is_a_partition_with_its_own_key():
    grid = Grid("0 * * * *", "Europe/Berlin")
    assert hours(named(grid, "2026-03-29", "2026-03-29")) == [1] * 23
    autumn = named(grid, "2026-10-25", "2026-10-25")
    assert hours(autumn) == [1] * 25
    assert [each.key for each in autumn[2:4]] == ["2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00"]
    assert [each.start.timestamp() for each in autumn] == [each.begins for each in autumn]


def test_a_daily_time_that_the_clock_skips_or_repeats_comes_once():
    grid = Grid("30 2 * * *", "Europe/Berlin")
    assert [each.start.isoformat() for each in named(grid, "2026-03-29", "2026-03-29")] == ["2026-03-29T03:30:00+02:00"]
    assert [each.start.isoformat() for each in named(grid, "2026-10-25", "2026-10-25")] == ["2026-10-25T02:30:00+02:00"]


def test_months_and_month_ends():
    assert hours(named(Grid("0 0 1 * *", "UTC"), "2024-01-31", "2024-03-01")) == [31 * 24, 29 * 24, 31 * 24]
    ends = named(Grid("0 0 L * *", "Asia/Tokyo"), "2024-01-31", "2024-04-30")
    assert [each.key for each in ends] == ["2024-01-31", "2024-02-29", "2024-03-31", "2024-04-30"]


def test_ds_is_the_local_date():
    partition = Grid("0 0 * * *", "Pacific/Auckland").holding(at("2026-02-28T11:00"))
    assert (partition.ds, partition.ds_nodash, str(partition)) == ("2026-03-01", "20260301", "2026-03-01")
    assert partition.template_names()["ts"] == "2026-03-01T00:00:00+13:00"


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("cron", ["0 0 * * *", "0 * * * *", "30 2 * * *", "15 */6 * * 1-5", "0 0 1 * *"])
def test_partitions_tile_time(cron, zone):
    grid, rng = Grid(cron, zone), random.Random(0)
    for near_a_change in ("2026-03-07", "2026-03-28", "2026-04-04", "2026-09-05", "2026-10-03", "2026-10-31"):
        partitions = list(islice(grid.between(at(near_a_change), 2**40), 72))
        assert all(earlier.ends == later.begins for earlier, later in pairwise(partitions))
        assert len({each.key for each in partitions}) == 72
        for each in partitions:
            assert grid.holding(rng.randrange(each.begins, each.ends)) == each == grid.holding(each.begins)


@pytest.mark.parametrize("cron", ["0 0 * *", "0 0 * * * *", "61 0 * * *", "0 0 30 2 *", "R 0 * * *"])
def test_unusable_crons_are_refused(cron):
    with pytest.raises(ValueError, match=r"cron expression|random"):
        Grid(cron, "UTC")


def test_dates_as_people_type_them():
    assert {parse_partition_date(text) for text in ("2026-03-01", " 2026-3-1 ", "20260301", 20260301)} == {
        date(2026, 3, 1)
    }
    assert parse_partition_date("2026-03-01 06:00") == datetime(2026, 3, 1, 6)
    assert parse_partition_date("2026-03-01T06:00Z").timestamp() == at("2026-03-01T06:00")
    for text in ("01/03/2026", "2026-02-30", "yesterday", "", "0026-03-01"):
        with pytest.raises(ValueError, match=r"a date|The year|moves with"):
            parse_partition_date(text)
