import random
from datetime import date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from dagwright.language.values.dates import parse_date, parse_moment, parse_time

UTC = timezone.utc
DAYS = ["%Y-%m-%d", "%Y/%-m/%-d", "%Y.%m.%d", "%Y%m%d", "%-d %b %Y", "%d-%b-%Y", "%d%b%Y", "%B %-d, %Y", "%b. %d %Y"]
DAYS += ["%a, %d %b %Y", "%A %B %d %Y", "%Y-%b-%d", "%G-W%V-%u", "%Y-%j", "%-d. %B %Y", "%Y年%-m月%-d日"]
TIMES = ["T%H:%M", " %-H:%M:%S", "T%H%M%S", ", %-I:%M %p", " at %I:%M%p", " %Hh%M", "t%H:%M:%S.000"]


def test_what_strftime_writes_is_read_back():
    chance = random.Random(4)
    for _ in range(2000):
        moment = datetime(1990, 1, 1) + timedelta(minutes=chance.randrange(30_000_000))
        day, clock = (moment.strftime(chance.choice(forms)) for forms in (DAYS, TIMES))
        assert parse_date(day) == moment.date()
        assert parse_date(day + clock) == moment
        assert parse_date(f"{day}{clock} -03:30") == moment.replace(tzinfo=timezone(-timedelta(hours=3.5)))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("25/03/2026", date(2026, 3, 25)),
        ("3/25/2026", date(2026, 3, 25)),
        ("03.03.2026", date(2026, 3, 3)),
        ("1st of Sept 2026", date(2026, 9, 1)),
        (" 2026\u201303\u201325\xa0", date(2026, 3, 25)),
        (20260325, date(2026, 3, 25)),
        ({"year": 2026, "month": "03", "day": 25, "hour": 6}, datetime(2026, 3, 25, 6)),
        ("2026-03-25 6", datetime(2026, 3, 25, 6)),
        ("2026-03-25T24:00Z", datetime(2026, 3, 26, tzinfo=UTC)),
        ("2026-03-25 06:00:01.5 UTC+1", datetime(2026, 3, 25, 5, 0, 1, 500_000, tzinfo=UTC)),
        ("25 Mar 2026 12am America/Lima", datetime(2026, 3, 25, tzinfo=ZoneInfo("America/Lima"))),
    ],
)
def test_a_date_with_one_meaning(written, meant):
    assert parse_date(written) == meant


@pytest.mark.parametrize(
    ("parse", "written", "cause"),
    [
        (parse_date, "03/04/2026", "the day or the month first"),
        (parse_date, "25/03/26", "could be the year"),
        (parse_date, "5 Jan 26", "could be the year"),
        (parse_date, "2026-02-30", "day .*range"),
        (parse_date, "5 Mai 2026", "'Mai' is no month"),
        (parse_date, "Tue 5 Jan 2026", "is a Monday"),
        (parse_date, "2026-03-04 06:00 CST", "no single time zone"),
        (parse_date, "2026-03-04 24:30", "hour must be"),
        (parse_date, "2026-03", "year, month and day"),
        (parse_date, "3 days", "moves with each day"),
        (parse_date, {"year": 2026}, "needs a year, a month and a day"),
        (parse_time, 1830, "a number alone"),
        (parse_time, "18:30 pm", "1..12"),
        (parse_time, {"hours": 18}, "under the keys hour, minute"),
    ],
)
def test_any_other_names_its_cause(parse, written, cause):
    with pytest.raises(ValueError, match=cause):
        parse(written)


def test_an_instant_may_begin_a_month_or_a_year():
    assert parse_moment("2026-03", UTC) == datetime(2026, 3, 1, tzinfo=UTC)
    assert parse_moment("2026", UTC) == datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("written", ["18:30", "6:30 pm", "{hour: 18, minute: 30}", "'18:30:00'"])
def test_a_file_takes_the_same_forms(folder, written):
    folder.write("clocks.py", "from datetime import time\ndef at(when: time): ...")
    task = folder.task(
        f"decorator: TASK, python_callable: clocks.at, when: {written}, end_date: {{year: 2027, month: 08, day: 010}}",
        "start_date: 5 Jan 2026",
    )
    assert task.op_kwargs["when"] == time(18, 30)
    assert (task.start_date, task.end_date) == (datetime(2026, 1, 5, tzinfo=UTC), datetime(2027, 8, 10, tzinfo=UTC))
