from datetime import timedelta
from types import SimpleNamespace

import pendulum
import pytest

from dagwright.compat.sdk import DAG
from dagwright.dbt.event_time import event_window, is_left_to_dbt


def at(text):
    return pendulum.parse(f"2026-03-{text}")


def window(schedule, kind, date, now, until=None, zone="UTC", setting="auto", refresh=False, **context):
    context |= {"logical_date": date and at(date), "dag_run": SimpleNamespace(run_type=kind, start_date=at(now))}
    context |= {"data_interval_start": date and at(date), "data_interval_end": date and at(until or date)}
    context["dag"] = DAG("d", schedule=schedule, start_date=pendulum.datetime(2026, 1, 1, tz=zone))
    found = event_window(setting, context, refresh)
    return found and [argument.partition("=2026-03-")[2].removesuffix(":00:00") for argument in found.arguments()]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (("@daily", "scheduled", "05", "05T00:01"), None),
        (("@daily", "scheduled", "05", "06T00:01", "06"), None),
        (("@daily", "manual", "05T10:00", "05T10:01"), None),
        ((None, "asset_triggered", None, "05"), None),
        (("@daily", "scheduled", "05", "09"), ["05T00", "06T00"]),
        (("@daily", "scheduled", "05", "07", "06"), ["05T00", "06T00"]),
        (("@daily", "manual", "05", "06T08:00"), ["05T00", "06T00"]),
        (("@hourly", "manual", "05T03:00", "05T09:00"), ["05T03", "05T04"]),
        (("@weekly", "manual", "01", "03"), ["01T00", "08T00"]),
        ((timedelta(hours=6), "backfill", "05", "05T01:00"), ["05T00", "05T06"]),
        (("@daily", "manual", "05", "05"), ["05T00", "06T00"]),
        ((None, "manual", "05T10:00", "09"), ["05T00", "06T00"]),
        (("@daily", "backfill", "28T23:00", "31", None, "Europe/Berlin"), ["28T23", "29T22"]),
    ],
)
def test_a_run_builds_its_own_time_unless_it_is_on_time(run, expected):
    assert window(*run) == expected


def test_the_first_late_run_completes_the_period_that_the_last_punctual_one_began():
    last = {"prev_data_interval_start_success": at("04")}
    assert window("@daily", "scheduled", "05", "09", prev_start_date_success=at("04"), **last) == ["04T00", "06T00"]
    assert window("@daily", "scheduled", "05", "09", prev_start_date_success=at("09"), **last) == ["05T00", "06T00"]


def test_what_leaves_it_to_dbt():
    assert window("@daily", "backfill", "05", "09", setting=False) is None
    assert window("@daily", "backfill", "05", "09", refresh=True) is None
    environs = [{}, {"DBT_FULL_REFRESH": "true"}, {"DBT_EVENT_TIME_START": "2026-01-01"}]
    assert [is_left_to_dbt(environ) for environ in environs] == [False, True, True]


def test_a_written_window_is_in_the_dags_time_zone():
    written = {"start": "2026-03-02", "end": "2026-03-03T00:00Z"}
    assert window(None, "manual", None, "09", zone="Europe/Berlin", setting=written) == ["01T23", "03T00"]
