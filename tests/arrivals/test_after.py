"""`after`, case by case, with the real recorder and controllers."""

from datetime import timedelta
from unittest.mock import Mock

import pytest
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.simple import NullTimetable
from airflow.timetables.trigger import CronTriggerTimetable, DeltaTriggerTimetable, MultipleCronTriggerTimetable
from dateutil.relativedelta import relativedelta

from dagwright.arrivals import outcomes
from dagwright.arrivals.outcomes import Outcomes
from dagwright.arrivals.report import for_log
from dagwright.arrivals.scanner import History
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import Cursor, spans_of, state_asset
from tests.arrivals.deployment import HOURLY, MONTHLY, Deployment
from tests.arrivals.world import DAY, Crash, at

FIRST, SECOND, THIRD = "2026-03-01", "2026-03-02", "2026-03-03"


@pytest.fixture
def airflow():
    return Deployment()


@pytest.fixture
def pair(airflow):
    """`down` comes after `up`, whose first run is queued."""
    airflow.arrival("up")
    airflow.arrival("down", after=["up"])
    airflow.land("up", FIRST)
    assert airflow.poll() == [f"up {FIRST}"]
    return airflow


@pytest.fixture
def done(pair):
    pair.land("up", SECOND, THIRD)
    assert len(pair.settle()) == 5
    return pair


def without_numbers(runs):
    return [run.partition("__again")[0] for run in runs]


@pytest.mark.parametrize(
    ("day", "end", "hours", "last"),
    [("2026-03-29", "2026-03-30", 23, "23:00+02:00"), ("2026-10-25", "2026-10-26", 25, "23:00+01:00")],
)
def test_a_day_waits_for_as_many_hours_as_it_has(airflow, day, end, hours, last):
    airflow.arrival("clicks", HOURLY, "Europe/Berlin", day, end)
    airflow.arrival("daily", zone="Europe/Berlin", start=day, end=end, after=["clicks"])
    airflow.land("clicks", *(each.key for each in airflow.partitions("clicks")[:-1]))
    assert len(airflow.settle()) == hours - 1
    assert airflow.why("daily") == [f"clicks has not run for {day}T{last}"]
    airflow.land("clicks", f"{day}T23")
    assert airflow.settle() == [f"clicks {day}T{last}", f"daily {day}"]


def test_a_month_releases_its_days_and_days_make_a_month(airflow):
    airflow.arrival("rates", MONTHLY, start="2026-02-01", end="2026-04-01")
    airflow.arrival("daily", start="2026-02-01", end="2026-04-01", after=["rates"])
    airflow.arrival("report", MONTHLY, start="2026-02-01", end="2026-04-01", after=["daily"])
    airflow.land("rates", "2026-02")
    days = [f"daily 2026-02-{day:02}" for day in range(1, 29)]
    assert airflow.settle() == ["rates 2026-02-01", *days, "report 2026-02-01"]


def test_a_failure_holds_back_until_somebody_marks_it_a_success(pair):
    assert pair.why("down") == [f"up is running for {FIRST}"]
    pair.set_state(run := pair.run_of("up", FIRST), "failed")
    assert (pair.poll(), pair.why("down")) == ([], [f"up failed for {FIRST}"])
    pair.set_state(run, "success")
    assert pair.settle() == [f"down {FIRST}"]


@pytest.mark.parametrize("state", ["queued", "failed"])
def test_deleting_a_run_that_did_not_succeed_releases_nothing_but_a_skip_does(pair, state):
    pair.set_state(pair.run_of("up", FIRST), state)
    pair.runs["up"].clear()
    assert (pair.poll(), pair.why("down")) == ([], [f"up failed for {FIRST}"])
    pair.ask("skip", "up", FIRST)
    assert pair.settle() == [f"down {FIRST}"]
    pair.ask("replay", "up", FIRST)
    assert without_numbers(pair.settle()) == [f"up {FIRST}", f"down {FIRST}"]


@pytest.mark.parametrize("states", [("queued", "failed"), ("queued", "success", "failed")])
@pytest.mark.parametrize("is_applied", [True, False])
def test_a_skip_does_not_excuse_a_later_failure(pair, states, is_applied):
    pair.paused.add("down")
    pair.set_state(run := pair.run_of("up", FIRST), "failed")
    pair.poll()
    pair.ask("skip", "up", FIRST)
    if is_applied:
        pair.poll()
    for state in states:
        pair.set_state(run, state)
    pair.paused.clear()
    assert (pair.poll(), pair.why("down")) == ([], [f"up failed for {FIRST}"])
    pair.ask("skip", "up", FIRST)
    assert pair.settle() == [f"down {FIRST}"]


@pytest.mark.parametrize("writes", range(5))
def test_a_correction_survives_a_crash_in_a_store_without_transactions(done, writes):
    done.has_transactions = False
    for state in ("queued", "success"):
        done.set_state(done.run_of("up", SECOND), state)
    done.crash_point = Mock(side_effect=[None] * writes + [Crash])
    with pytest.raises(Crash):
        done.recorder.step()
    done.crash_point = Mock()
    assert done.settle() == [f"down {SECOND}__again_1"]


def test_a_success_that_is_deleted_at_once_counts(pair):
    pair.set_state(pair.run_of("up", FIRST), "success")
    pair.runs["up"].clear()
    assert pair.poll() == [f"down {FIRST}"]


def test_a_run_that_was_cleaned_before_any_record_is_no_success(airflow):
    airflow.arrival("up")
    airflow.arrival("down", after=["up"])
    airflow.land("up", FIRST)
    airflow.wake("up")
    airflow.runs["up"].clear()
    assert airflow.poll() == []
    assert airflow.why("down") == [f"the run of up for {FIRST} is gone, and no success is on record"]


def test_deleting_a_failed_replay_does_not_bring_the_first_success_back(done):
    done.ask("replay", "up", SECOND)
    done.poll()
    done.set_state(replay := done.run_of("up", SECOND), "failed")
    done.poll()
    done.runs["up"].remove(replay)
    done.recorder = done.new_recorder()
    assert (done.poll(), done.why("down")) == ([], [f"up failed for {SECOND}"])
    assert Outcomes.load(done.read_state("up", "outcomes")).failed == spans_of(done.partition("up", SECOND))
    done.set_state(done.run_of("up", SECOND), "queued")
    assert without_numbers(done.settle()) == [f"down {SECOND}"]


def test_clearing_a_replaced_run_changes_nothing(done):
    first = done.run_of("up", SECOND)
    done.land("up", SECOND)
    done.settle()
    for state in ("queued", "failed"):
        done.set_state(first, state)
        assert done.poll() == []
    assert not Outcomes.load(done.read_state("up", "outcomes")).failed


def test_marking_a_success_failed_and_back_reruns_nothing(done):
    for state in ("failed", "success"):
        done.set_state(done.run_of("up", SECOND), state)
        assert done.poll() == []


def test_a_clear_that_ends_between_two_passes_is_a_correction(done):
    for state in ("queued", "success"):
        done.set_state(done.run_of("up", SECOND), state)
    assert done.settle() == [f"down {SECOND}__again_1"]


def test_a_change_that_no_listener_heard_of_is_found_later(done):
    done.set_state(done.run_of("up", SECOND), "failed")
    done.notes.clear()
    done.poll(7200)
    assert done.why("down") == [f"up failed for {SECOND}"]


def test_a_correction_is_found_as_soon_as_its_dags_state_can_be_read_again(done):
    key = state_asset("up"), "report"
    report, done.stored[key] = done.stored[key], done.row({"version": 99})
    for state in ("queued", "success"):
        done.set_state(done.run_of("up", SECOND), state)
        done.recorder.step()
    done.stored[key] = report
    assert done.settle() == [f"down {SECOND}__again_1"]


def test_corrections_one_after_another_make_one_rerun(airflow):
    airflow.arrival("clicks", HOURLY, end=SECOND)
    airflow.arrival("daily", end=SECOND, after=["clicks"], quiet=5)
    airflow.land("clicks")
    airflow.settle()
    for hour in ("03", "04", "09"):
        for state in ("queued", "success"):
            airflow.set_state(airflow.run_of("clicks", f"{FIRST}T{hour}"), state)
        assert airflow.poll(3) == []
    assert airflow.why("daily") == ["no further correction must come for 5 s"]
    assert airflow.settle() == [f"daily {FIRST}__again_1"]


def test_lookback_reruns_the_window_by_the_wall_clock(airflow):
    dates = "Europe/Berlin", "2026-03-27", "2026-04-03"
    airflow.arrival("up", "0 0 * * *", *dates)
    airflow.arrival("rolling", "0 0 * * *", *dates, after=["up"], lookback=2 * DAY)
    airflow.land("up")
    assert len(airflow.settle()) == 14
    airflow.land("up", "2026-03-28")
    assert without_numbers(airflow.settle()) == ["up 2026-03-28", *(f"rolling 2026-03-{day}" for day in (28, 29, 30))]


def test_lookback_in_months(airflow):
    airflow.arrival("up", MONTHLY, start="2026-01-01", end="2026-06-01")
    airflow.arrival("rolling", MONTHLY, start="2026-01-01", end="2026-06-01", after=["up"], lookback_months=1)
    airflow.land("up")
    airflow.settle()
    airflow.land("up", "2026-02")
    assert without_numbers(airflow.settle()) == ["up 2026-02-01", "rolling 2026-02-01", "rolling 2026-03-01"]


def test_the_end_of_a_diamond_waits_for_its_longer_side_even_if_that_fails(airflow):
    for dag_id, after in {"top": [], "left": ["top"], "lower": ["left"], "end": ["top", "lower"]}.items():
        airflow.arrival(dag_id, end=SECOND, after=after)
    airflow.land("top")
    airflow.settle()
    preview = airflow.recorder._pipeline.reruns("top", Spans.of([(at(FIRST), at(SECOND))]))
    assert list(preview) == ["left", "lower", "end"]
    airflow.paused.add("left")
    airflow.land("top")
    assert without_numbers(airflow.settle()) == [f"top {FIRST}"]
    assert airflow.why("end") == [f"lower is about to run again for {FIRST}"]
    airflow.paused.clear()
    airflow.poll()
    airflow.set_state(airflow.run_of("left", FIRST), "failed")
    assert airflow.poll() == []
    assert airflow.why("end") == [f"lower must run again for {FIRST}, but is held back"]
    assert airflow.why("lower") == [f"left failed for {FIRST}"]
    airflow.set_state(airflow.run_of("left", FIRST), "queued")
    assert without_numbers(airflow.settle()) == [f"lower {FIRST}", f"end {FIRST}"]


def test_ignore_stops_a_correction_and_a_later_edit_does_not_revive_it(done):
    done.edit("down", rerun=False)
    done.land("up", SECOND)
    assert without_numbers(done.settle()) == [f"up {SECOND}"]
    done.edit("down", rerun=True)
    assert done.settle() == []
    done.land("up", THIRD)
    assert without_numbers(done.settle()) == [f"up {THIRD}", f"down {THIRD}"]


def test_a_dependant_that_was_away_reruns_only_what_changed_meanwhile(done, monkeypatch):
    monkeypatch.setattr(outcomes, "_SUCCESSES_KEPT_APART", 2)
    config, schedule = done.configs.pop("down"), done.schedules.pop("down")
    for _ in range(6):
        done.land("up", THIRD)
        done.settle()
    assert len(Outcomes.load(done.read_state("up", "outcomes")).successes) <= 4
    done.configs["down"], done.schedules["down"] = config, schedule
    assert without_numbers(done.settle()) == [f"down {THIRD}"]


def test_files_and_upstreams_together(airflow):
    airflow.arrival("up", end=SECOND)
    airflow.arrival("both", end=SECOND, after=["up"], paths=("file",))
    airflow.poll()
    assert airflow.why("both") == [f"no file; up has not run for {FIRST}"]
    airflow.land("both")
    assert airflow.poll() == []
    airflow.land("up")
    assert airflow.settle() == [f"up {FIRST}", f"both {FIRST}"]
    airflow.land("both")
    airflow.land("up")
    airflow.wake("up")
    airflow.recorder.step()
    airflow.wake("both")
    assert without_numbers(airflow.settle()) == [f"both {FIRST}"]


def test_nothing_is_given_up_while_the_upstream_may_be_catching_up(airflow):
    airflow.arrival("up")
    airflow.arrival("middle", after=["up"])
    airflow.arrival("down", after=["middle"], give_up_after=DAY)
    airflow.land("up", FIRST, SECOND)
    airflow.wake("down")
    airflow.paused.add("up")
    assert (airflow.poll(), airflow.poll(), airflow.late) == ([], [], [])
    assert airflow.why("middle") == [f"up has not run for {FIRST}, and is paused"]
    airflow.paused.clear()
    assert [run for run in airflow.settle() if run.startswith("down")] == [f"down {FIRST}", f"down {SECOND}"]
    assert [(each.key, each.missed, each.reason) for each in airflow.late] == [
        (THIRD, True, f"middle has not run for {THIRD}")
    ]


def test_a_report_from_before_the_deadline_gives_nothing_up():
    airflow = Deployment(f"{FIRST}T12:00")
    airflow.arrival("up")
    airflow.arrival("down", after=["up"], give_up_after=3600)
    airflow.poll()
    airflow.land("up", FIRST)
    airflow.now += DAY
    airflow.recorder.step()
    airflow.wake("down")
    assert (airflow.settle(), airflow.late) == ([f"up {FIRST}", f"down {FIRST}"], [])


def test_a_missed_upstream_holds_back_and_alerts_until_it_is_skipped(airflow):
    airflow.arrival("up", give_up_after=DAY)
    airflow.arrival("down", after=["up"], late_after=DAY)
    airflow.land("up", SECOND, THIRD)
    assert airflow.settle() == [f"up {SECOND}", f"up {THIRD}"]
    assert airflow.why("down") == [f"up missed {FIRST}"]
    assert [each.reason for each in airflow.late if (each.dag_id, each.key) == ("down", FIRST)] == [
        f"up missed {FIRST}"
    ]
    airflow.ask("skip", "up", FIRST)
    assert airflow.settle() == [f"down {day}" for day in (FIRST, SECOND, THIRD)]


def test_the_log_does_not_tell_how_an_upstream_stands(airflow, caplog):
    airflow.arrival("layoffs", give_up_after=DAY)
    airflow.arrival("down", after=["layoffs"], paths=("file",), late_after=DAY)
    airflow.settle()
    hidden = "no file; it waits for another DAG. Ask `dagwright arrivals why down`"
    assert airflow.why("down") == [f"no file; layoffs missed {FIRST}"]
    assert for_log(airflow.lines["down"][0], "down", airflow.configs["down"]).endswith(f"00:00: {hidden}")
    assert f"{FIRST} is overdue: {hidden}" in caplog.text
    assert "layoffs" not in caplog.text


def test_a_running_upstream_makes_today_late_but_not_the_history_that_it_works_through():
    airflow = Deployment(f"{THIRD}T08:59:58")
    airflow.arrival("up")
    airflow.arrival("down", after=["up"], due_at="09:00")
    airflow.land("up")
    assert len(airflow.poll()) == 3
    assert [(each.key, each.reason) for each in airflow.late] == [(THIRD, f"up is running for {THIRD}")]


def test_a_run_by_hand_stands_for_ours_only_if_it_began_after_the_upstream(airflow):
    airflow.arrival("up")
    airflow.arrival("down", after=["up"])
    airflow.paused.add("down")
    airflow.add_run("down", FIRST, "manual", "success")
    airflow.land("up", FIRST, SECOND)
    airflow.settle()
    airflow.add_run("down", SECOND, "manual", "success")
    airflow.land("up", THIRD)
    airflow.settle()
    airflow.paused.clear()
    assert airflow.settle() == [f"down {FIRST}__again_1", f"down {THIRD}"]


def test_a_replay_has_its_conf_and_its_reruns_do_not(done):
    done.ask("replay", "up", SECOND)
    done.ask("replay", "up", SECOND, conf={"full": True})
    assert len(done.settle()) == 2
    assert [run.conf for run in done.made[-2:]] == [{"full": True, "files": ["file"]}, {"files": []}]
    assert done.read_state("up", "cursor")["confs"] == {}


def test_a_conf_that_airflow_refuses_costs_only_its_replay(pair):
    pair.settle()
    pair.refuses = lambda conf: "full" in conf
    pair.ask("replay", "up", FIRST, conf={"full": True})
    pair.land("up", SECOND)
    assert pair.poll() == [f"up {SECOND}"]
    assert pair.alarms == [f"The replay of {FIRST} is dropped, as Airflow refuses its conf: Invalid input for param"]


def test_what_cannot_be_waited_for_is_named_and_costs_no_other_dag(pair):
    pair.timed("manual", NullTimetable())
    pair.arrival("broken")
    pair.arrival("late", start=SECOND)
    reasons = {
        "gone": "Airflow has no DAG gone",
        "manual": "manual has neither an arrival nor a time schedule",
        "broken": "the runs of broken cannot be followed: FormatError",
        "late": f"late begins later, with {SECOND}",
        "after_after": "these DAGs wait for each other: after_after_after after after_after after after_after_after",
    }
    pair.arrival("after_after", after=["after_after_after"])
    for upstream in reasons:
        pair.arrival(f"after_{upstream}", after=[upstream])
    pair.stored[state_asset("broken"), "outcomes"] = pair.row({"version": 99})
    assert pair.settle() == [f"down {FIRST}"]
    for upstream, reason in reasons.items():
        assert pair.why(f"after_{upstream}")[0].startswith(reason)


def test_an_old_partition_is_released_at_the_next_poll_in_any_order(airflow):
    airflow.timed("timed", CronTriggerTimetable("0 * * * *", timezone="UTC"), start=at("2026-01-01"))
    airflow.arrival("down", HOURLY, start="2026-01-01", end="2026-11-01", after=["timed"], strict=False)
    airflow.add_run("timed", "2026-06-01T05:00", "backfill", "success")
    airflow.recorder.step()
    airflow.wake("down")
    assert [run.run_id for run in airflow.made] == ["arrival__2026-06-01T05:00+00:00"]


def test_an_idle_poll_reads_nothing(done):
    scanner, cursor = done.scanner("down"), Cursor.load(done.read_state("down", "cursor"))
    scanner.poll(History(cursor))
    done.stored.clear()
    assert scanner.poll(History(cursor)).seen == cursor.seen != {}


HOURS = [f"{FIRST}T{hour:02}:00" for hour in range(24)]


@pytest.mark.parametrize(
    ("timetable", "dates"),
    [
        (CronTriggerTimetable("0 6 * * *", timezone="UTC"), [f"{FIRST}T06:00"]),
        (CronTriggerTimetable("0 * * * *", timezone="UTC"), HOURS),
        (CronTriggerTimetable("0 0 * * *", timezone="UTC", interval=timedelta(days=1)), [FIRST]),
        (CronTriggerTimetable("0 6 * * 1-5", timezone="UTC"), ["2026-02-27T06:00"]),
        (CronDataIntervalTimetable("0 6 * * *", "UTC"), ["2026-02-28T06:00", f"{FIRST}T06:00"]),
        (CronDataIntervalTimetable("0 0 * * *", "Asia/Tokyo"), ["2026-02-28T15:00", f"{FIRST}T15:00"]),
        (MultipleCronTriggerTimetable("0 6 * * *", "0 7 * * *", timezone="UTC"), HOURS[6:8]),
        (DeltaDataIntervalTimetable(timedelta(hours=12)), HOURS[::12]),
        (DeltaTriggerTimetable(timedelta(hours=8)), HOURS[::8]),
        (DeltaDataIntervalTimetable(relativedelta(months=1)), [FIRST]),
    ],
)
def test_a_time_schedule_counts_by_the_runs_that_it_owes(airflow, timetable, dates):
    airflow.timed("timed", timetable, start=at("2026-02-01"))
    airflow.arrival("down", end=SECOND, after=["timed"])
    airflow.add_run("timed", f"{FIRST}T00:00:07", "manual", "success")
    for date in dates:
        assert airflow.poll() == []
        assert airflow.why("down") == [f"timed has not run for {(date + 'T00:00')[:16]}+00:00"]
        run = airflow.add_run("timed", date, state="success")
    assert airflow.settle() == [f"down {FIRST}"]
    airflow.add_run("timed", airflow.recorder._pipeline.periods("timed").holding(at(SECOND)).ends, state="success")
    assert airflow.settle() == []
    airflow.set_state(run, "queued")
    assert airflow.settle() == [f"down {FIRST}__again_1"]


def test_a_gap_in_a_time_schedule_needs_a_backfill(airflow):
    airflow.timed("timed", CronTriggerTimetable("0 6 * * *", timezone="UTC"))
    for day in (FIRST, THIRD):
        airflow.add_run("timed", f"{day}T06:00", state="success")
    airflow.notes.clear()
    airflow.arrival("down", after=["timed"])
    assert airflow.settle() == [f"down {FIRST}"]
    assert airflow.why("down") == [
        f"timed has no run for {SECOND}T06:00+00:00, and Airflow will schedule none: backfill it"
    ]
    airflow.add_run("timed", f"{SECOND}T06:00", "backfill")
    assert airflow.settle() == [f"down {SECOND}", f"down {THIRD}"]
    airflow.set_state(airflow.runs["timed"][0], "queued")
    assert airflow.settle() == [f"down {FIRST}__again_1"]
