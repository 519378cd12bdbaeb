import json
import os
import random
import sys
from datetime import datetime, timezone

import pytest

from dagwright.arrivals.scanner import BATCH
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import Cursor, ListedFiles
from dagwright.common.records import FormatError
from tests.arrivals.world import DAY, Run, World, at, march


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "landing")


def days_from(first, count):
    return [
        datetime.fromtimestamp(at(first) + number * DAY, timezone.utc).date().isoformat() for number in range(count)
    ]


def test_strict_stops_at_a_gap_and_says_why(world):
    world.land(*march(1, 2, 4))
    assert world.step() == march(1, 2)
    assert world.made[0].conf == {"files": [f"{world.folder}/2026-03-01.csv"]}
    assert world.summary == [
        f"Waiting for 2026-03-03 since 2026-03-03 00:00+00:00: nothing matches {world.folder}/2026-03-03.csv"
    ]
    world.land(*march(3))
    assert world.step() == march(3, 4)


def test_any_runs_each_as_it_comes(world):
    world.edit(strict=False)
    world.land(*march(2, 9))
    assert world.step() == march(2, 9)
    world.now += 400 * DAY
    world.land(*march(1))
    assert world.step() == march(1)
    assert len(world.summary) == 21
    assert world.summary[10] == "387 more partitions are waited for"


def test_a_partition_runs_no_sooner_than_it_begins_and_no_later_than_the_end(world):
    world.edit(begins=at("2026-03-10"), ends=at("2026-03-12"))
    world.land(*march(10, 11, 12))
    assert world.step() == march(10)
    assert world.summary == ["Nothing to wait for until 2026-03-11 begins at 2026-03-11 00:00+00:00"]
    world.now += 9 * DAY
    assert world.step() == march(11)
    assert world.summary == ["Nothing to wait for: 2026-03-11 was the last partition"]


@pytest.mark.parametrize("strict", [True, False])
def test_a_backlog_goes_out_at_once_in_bounded_batches(world, strict):
    days = days_from("2025-03-01", 365)
    world.edit(begins=at(days[0]), strict=strict)
    world.land(*days)
    batches = []
    world.on_run = lambda _: batches.append(len(world.stored["cursor"]["launching"]))
    assert world.step() == days
    assert max(batches) == BATCH


def test_giving_up_passes_a_partition_for_good(world):
    world.edit(give_up_after=2 * DAY)
    world.land(*march(1, 3))
    world.now = at("2026-03-05") - 1
    assert world.step() == march(1)
    world.now += 1
    assert world.step() == march(3)
    assert world.late == [("2026-03-02", True)]
    world.land(*march(2))
    assert world.step() == []
    world.ask("replay", "2026-03-02")
    assert world.step() == ["2026-03-02__again_1"]
    assert not world.dispatcher.cursor.missed


def test_each_overdue_partition_is_reported_once_and_still_runs(world):
    world.edit(late_after=3600)
    world.now = at("2026-03-05T00:30")
    world.land(*march(2))
    world.step()
    world.step()
    assert world.late == [("2026-03-01", False), ("2026-03-03", False)]
    world.land(*march(1, 3))
    assert world.step() == march(1, 2, 3)
    assert not world.dispatcher.cursor.overdue


def test_a_broken_alert_is_an_error_that_holds_nothing_back(world):
    world.edit(give_up_after=8 * DAY)
    world.on_late = lambda late: 1 / 0
    world.land(*march(2))
    assert world.step() == march(2)
    assert world.dispatcher.alarms == ["on_late raised ZeroDivisionError for 2026-03-01: division by zero"]


@pytest.mark.parametrize("failure", [lambda: 1 / 0, sys.exit])
@pytest.mark.parametrize(("strict", "started"), [(True, march(1)), (False, march(1, 3))])
def test_a_condition_that_raises_is_an_error_and_gives_nothing_up(tmp_path, failure, strict, started):
    world = World(tmp_path, condition=lambda partition: partition.ds != "2026-03-02" or failure())
    world.edit(paths=(), strict=strict, give_up_after=0, ends=at("2026-03-04"))
    assert world.step() == started
    assert world.findings.errors[0].startswith("the condition ready raised")
    assert not world.late
    assert not world.dispatcher.cursor.missed


def test_a_condition_is_asked_only_once_the_files_are_there(tmp_path):
    asked = []

    async def ready(partition):
        asked.append(partition.ds)
        return partition.ds != "2026-03-04"

    world = World(tmp_path, condition=ready, strict=False)
    world.land(*march(2, 4))
    assert world.step() == march(2)
    assert set(asked) == set(march(2, 4))
    assert world.reasons["2026-03-04"] == "the condition ready is not met"


def test_slow_conditions_take_turns_and_the_newest_is_always_asked(tmp_path):
    asked = []

    def slow(partition):
        asked.append(partition.ds)
        world.now += 1
        return False

    world = World(tmp_path, "2026-03-30T12:00", slow, paths=(), strict=False)
    seen = set()
    for _ in range(9):
        asked.clear()
        world.step()
        assert len(asked) <= 6
        assert "2026-03-30" in asked
        seen.update(asked)
    assert len(seen) == 30


def test_a_folder_that_is_gone_gives_nothing_up(world):
    world.edit(give_up_after=0)
    world.folder.rmdir()
    world.step()
    assert not world.late
    assert world.reasons["2026-03-01"].endswith(f"the folder {world.folder}/ does not exist")


def test_a_local_error_gives_nothing_up(world):
    world.edit(give_up_after=0)
    (world.folder / "2026-03-01.csv").symlink_to("2026-03-01.csv")
    world.step()
    assert not world.late
    assert "Too many levels of symbolic links" in world.findings.errors[0]


def test_a_refused_run_is_an_error_and_is_not_passed(world):
    create = world.create
    world.create = lambda run_id, *rest: 1 / 0 if run_id.endswith("02") else create(run_id, *rest)
    world.land(*march(1, 2, 3))
    assert world.step() == march(1)
    assert world.dispatcher.stuck
    assert world.findings.errors[0].startswith("could not start the run arrival__2026-03-02")
    world.create = create
    assert world.step() == march(2, 3)


def test_old_files_replay_nothing_even_when_their_runs_are_cleaned(world):
    world.land(*march(1, 2, 3))
    world.step()
    world.runs.clear()
    os.utime(world.folder / "2026-03-01.csv")
    world.land("2026-03-02", text="other data")
    (world.folder / "2026-03-03.csv").unlink()
    world.land(*march(4))
    assert world.step() == march(4)


def test_rerun_follows_changes_but_not_deletions(world):
    world.edit(rerun=True, paths=("{{ ds }}/*.csv",))
    world.land("2026-03-01/a.csv", "2026-03-02/a.csv")
    world.step()
    assert world.step() == []
    world.land("2026-03-01/b.csv")
    (world.folder / "2026-03-02/a.csv").unlink()
    assert world.step() == ["2026-03-01__again_1"]
    assert [os.path.relpath(file, world.folder) for file in world.made[-1].conf["files"]] == [
        "2026-03-01/a.csv",
        "2026-03-01/b.csv",
    ]
    assert world.step() == []


def test_a_repeat_waits_for_the_earlier_run(world):
    world.edit(rerun=True)
    world.land(*march(1))
    world.step()
    world.made[0].state = "running"
    for text in ("second", "third version"):
        world.land("2026-03-01", text=text)
        assert world.step() == []
    assert world.reasons["2026-03-01"] == "its earlier run arrival__2026-03-01 has not ended"
    world.made[0].state = "failed"
    assert world.step() == ["2026-03-01__again_1"]


def test_turning_rerun_on_or_editing_the_path_replays_nothing(world):
    world.land("2026-03-01", "new/2026-03-01.csv", "new/2026-03-02.csv")
    world.step()
    world.edit(rerun=True)
    assert world.step() == []
    world.edit(paths=("new/{{ ds }}.csv",))
    assert world.step() == march(2)
    world.land("new/2026-03-01.csv", text="corrected")
    assert world.step() == ["2026-03-01__again_1"]


def test_editing_start_opens_or_drops_partitions_and_repeats_none(world):
    world.land("2026-02-28", *march(1, 4))
    assert world.step() == march(1)
    world.edit(begins=at("2026-03-04"))
    assert world.step() == march(4)
    world.edit(begins=at("2026-02-28"))
    assert world.step() == ["2026-02-28"]
    assert list(world.reasons) == march(2)


def test_a_finer_every_goes_on_where_the_coarser_ended(tmp_path):
    world = World(tmp_path, "2026-03-02T12:00", lambda _: True, paths=())
    world.step()
    world.edit(cron="0 * * * *")
    world.now = at("2026-03-03T01:00")
    assert world.step() == ["2026-03-03T00:00+00:00", "2026-03-03T01:00+00:00"]


def test_a_coarser_every_runs_a_partly_covered_partition_whole(tmp_path):
    world = World(tmp_path, "2026-03-02T12:00", lambda _: True, paths=(), cron="0 * * * *")
    world.step()
    world.edit(cron="0 0 * * *")
    world.now = at("2026-03-03T12:00")
    assert world.step() == ["2026-03-02__again_1", "2026-03-03"]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_a_new_time_zone_keeps_the_dates(world, zone):
    world.land(*march(1, 2))
    world.step()
    world.edit(zone=zone)
    world.edit(begins=world.config.grid.instants(datetime(2026, 3, 1))[0])
    world.land(*march(3))
    assert [key[:10] for key in world.step()] == march(3)


def test_while_paused_nothing_starts_and_nothing_is_given_up(world):
    world.edit(give_up_after=DAY, ends=at("2026-03-03"))
    world.paused = True
    world.land(*march(1))
    assert world.step() == []
    assert not world.late
    assert world.reasons == {}
    assert world.summary[0] == "Waiting for 2026-03-01 since 2026-03-01 00:00+00:00: the DAG is paused"
    world.land(*march(2))
    world.paused = False
    assert world.step() == march(1, 2)


@pytest.mark.parametrize(
    ("state", "started"),
    [("success", march(2)), ("running", march(2)), ("failed", ["2026-03-01__again_1", "2026-03-02"])],
)
def test_a_manual_run_of_the_date_counts_unless_it_failed(world, state, started):
    date = datetime(2026, 3, 1, tzinfo=timezone.utc)
    world.runs[date] = Run("manual__early", date, {}, state)
    world.land(*march(1, 2))
    assert world.step() == started


def test_a_manual_run_that_came_before_the_data_does_not_count(world):
    date = datetime(2026, 3, 1, tzinfo=timezone.utc)
    world.runs[date] = Run("manual__early", date, {})
    world.stored[f"listed/{at('2026-03-01')}"] = ListedFiles("manual", "", [], None).dump()
    world.land(*march(1, 2))
    assert world.step() == ["2026-03-01__again_1", "2026-03-02"]


@pytest.mark.parametrize("strict", [True, False])
def test_replays_reruns_and_new_partitions_are_made_in_order(world, strict):
    world.edit(rerun=True, strict=strict)
    world.land(*march(1, 2, 3))
    world.step()
    world.land(*march(2, 4), text="corrected")
    world.ask("replay", "2026-03-01")
    world.ask("replay", "2026-03-03")
    assert [key[:10] for key in world.step()] == march(1, 2, 3, 4)


def test_a_long_replay_is_made_in_order(world):
    days = days_from("2020-01-01", 2150)
    world.edit(begins=at(days[0]), paths=(), condition="ready", ends=at(days[-1]) + DAY)
    world.condition = bool
    world.exists = lambda _: False
    world.active_in_second = lambda _: None
    world.step()
    world.ask("replay", days[0], days[-1])
    assert [key[:10] for key in world.step()] == days


def test_a_repeat_does_not_overtake_one_that_waits_for_its_earlier_run(world):
    world.land(*march(1, 2))
    world.step()
    world.made[0].state = "running"
    world.ask("replay", "2026-03-01", "2026-03-02")
    assert world.step() == []
    assert world.reasons["2026-03-02"] == "2026-03-01 comes first"
    world.made[0].state = "success"
    assert world.step() == ["2026-03-01__again_1", "2026-03-02__again_1"]


def test_a_lost_cursor_repeats_no_run_that_is_still_there(world):
    world.land(*march(1, 2))
    world.step()
    world.made[0].state = "failed"
    world.stored.clear()
    assert world.step() == []


def test_skip_lets_the_line_move_and_a_replay_never_blocks_it(world):
    world.land(*march(1, 4))
    world.ask("skip", "2026-03-02", "2026-03-03")
    assert world.step() == march(1, 4)
    world.ask("replay", "2026-03-01", "2026-03-09")
    world.land(*march(5))
    assert sorted(world.step()) == ["2026-03-01__again_1", "2026-03-04__again_1", "2026-03-05"]
    assert list(world.reasons) == march(2, 3, 6)
    world.ask("skip", "2026-03-02", "2026-03-03")
    world.step()
    assert list(world.reasons) == march(6)


def test_replay_takes_back_a_skip_that_lies_ahead(world):
    world.land(*march(1, 3))
    world.ask("skip", "2026-03-03")
    world.step()
    world.ask("replay", "2026-03-03")
    assert world.step() == []
    world.land(*march(2))
    assert world.step() == march(2, 3)


def test_the_cursor_stays_small_over_ten_years(world):
    rng = random.Random(0)
    cursor = Cursor.restore(None, world.config)
    cursor.closed = Spans.of([(0, 3650 * DAY)])
    assert len(json.dumps(cursor.dump())) < 350
    hours = range(at("2026-01-01"), at("2036-01-01"), 3600)
    cursor.closed = Spans.of((hour, hour + 3600) for hour in hours if rng.random() > 0.05)
    assert len(json.dumps(cursor.dump())) < 15_000


def test_a_cursor_of_a_later_release_is_refused_and_kept(world):
    world.stored["cursor"] = {"version": 3}
    world.land(*march(1))
    with pytest.raises(FormatError, match="has format 3"):
        world.step()
    assert (world.stored, world.made) == ({"cursor": {"version": 3}}, [])
