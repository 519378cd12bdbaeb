"""Long histories, whose old partitions take turns. The turns are made short, so that 60 days are a long history."""

import random
import time
from datetime import date, timedelta

import pytest

from dagwright.arrivals import scanner
from dagwright.arrivals.round_robin import RoundRobin
from dagwright.arrivals.sources.files import FileSource
from dagwright.arrivals.state import Cursor
from tests.arrivals.test_model import step_through_crashes
from tests.arrivals.world import DAY, World, at

DAYS = [(date(2026, 1, 1) + timedelta(days=number)).isoformat() for number in range(60)]
ROUND = len(DAYS) // 5


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "_ROUND_ROBINS", dict.fromkeys(scanner._ROUND_ROBINS, RoundRobin(5, 5)))
    monkeypatch.setattr("dagwright.arrivals.state._PER_PAGE", 4)
    return World(tmp_path, begins=at(DAYS[0]), ends=at(DAYS[-1]) + DAY, strict=False)


def go_round(world):
    return [run for _ in range(ROUND) for run in world.step()]


@pytest.mark.parametrize("seed", range(5))
def test_every_late_file_change_and_replay_is_found_within_a_round(world, seed):
    rng = random.Random(seed)
    world.edit(rerun=True)
    landed = set()
    for size in range(1, 5):
        changed = rng.sample(DAYS, 12)
        replayed = rng.sample(sorted(landed.difference(changed)), 3) if landed else []
        world.land(*changed, text="x" * size)
        for day in replayed:
            world.ask("replay", day)
        before = len(world.made)
        for _ in range(ROUND + 1):
            step_through_crashes(world, 0.1, rng)
        assert sorted(str(run.logical_date.date()) for run in world.made[before:]) == sorted(changed + replayed)
        landed.update(changed)


@pytest.mark.parametrize("rerun", [False, True])
def test_a_poll_covers_few_partitions_and_the_report_stays_the_same(world, monkeypatch, rerun):
    world.edit(rerun=rerun)
    world.land(*DAYS[1::2])
    assert sorted(go_round(world)) == DAYS[1::2]
    read, partitions, summaries = FileSource._read, [], set()
    monkeypatch.setattr(FileSource, "_read", lambda *arguments: partitions.append(1) or read(*arguments))
    for _ in range(ROUND):
        partitions.clear()
        world.step()
        assert 0 < len(partitions) <= 7 + 6 * rerun
        summaries.add(tuple(world.summary))
    ((oldest, others, *_),) = summaries
    assert oldest.startswith(f"Waiting for {DAYS[0]}")
    assert others.startswith("Other old partitions")


def test_a_long_poll_makes_long_turns(world):
    world.edit(poll=3600)
    world.land(DAYS[40])
    assert world.step() == [DAYS[40]]


def test_an_old_file_does_not_wait_for_another_turn_to_settle(world):
    world.edit(settle=5)
    world.land(DAYS[2])
    assert world.now < time.time()
    assert world.step() == []
    world.now += 5
    assert world.step() == [DAYS[2]]


def test_the_task_comes_upon_what_the_trigger_found(world):
    world.land(DAYS[30])
    trigger = world.scanner()
    history = scanner.History(Cursor.restore(None, world.config))
    assert any(trigger.poll(history, limit=1).due for _ in range(ROUND))
    world.take_state(trigger)
    assert world.step() == [DAYS[30]]


def test_a_slow_condition_is_asked_about_every_old_partition(world):
    asked = set()

    def slow(partition):
        asked.add(partition.ds)
        world.now += 1

    world.condition = slow
    world.edit(paths=())
    for _ in range(2):
        go_round(world)
    assert asked == set(DAYS)


def test_changes_while_rerun_was_off_start_nothing(world):
    world.edit(rerun=True)
    world.land(*DAYS)
    assert sorted(go_round(world)) == DAYS
    world.edit(rerun=False)
    world.land(*DAYS, text="other data")
    world.step()
    world.edit(rerun=True)
    assert go_round(world) == []
    world.land(DAYS[0], text="a correction")
    assert go_round(world) == [f"{DAYS[0]}__again_1"]
