"""Random arrivals, gaps, operator actions and crashes, against a model that is a loop over days."""

import random
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import pytest

from dagwright.arrivals.spans import Spans
from tests.arrivals.world import DAY, Crash, World, at

DAYS = [(date(2026, 3, 1) + timedelta(days=number)).isoformat() for number in range(30)]


class Model:
    def __init__(self, strict, give_up_after):
        self.strict = strict
        self.give_up_after = give_up_after
        self.there = set()
        self.fate = {}
        self.owed = set()
        self.runs = Counter()

    def skip(self, day):
        if self.fate.get(day) != "started":
            self.fate[day] = "skipped"
        self.owed.discard(day)

    def step(self, now):
        for day in DAYS:
            if at(day) > now or day in self.fate:
                continue
            if day in self.there:
                self.fate[day] = "started"
                self.runs[day] += 1
            elif self.give_up_after is not None and now >= at(day) + DAY + self.give_up_after:
                self.fate[day] = "missed"
            elif self.strict:
                break
        for day in self.owed & self.there:
            self.owed.remove(day)
            self.fate[day] = "started"
            self.runs[day] += 1


def step_through_crashes(world, chance, rng):
    def crash_point():
        if rng.random() < chance:
            raise Crash

    world.crash_point = crash_point
    while True:
        with suppress(Crash):
            return world.step()


@pytest.mark.parametrize("seed", [*range(30), *(pytest.param(each, marks=pytest.mark.long) for each in range(30, 100))])
def test_every_partition_runs_as_often_as_the_model_says(seed, tmp_path):
    rng = random.Random(seed)
    strict, give_up_after, runs_remove_files = rng.random() < 0.5, rng.choice([None, DAY, 4 * DAY]), rng.random() < 0.5
    world = World(tmp_path, "2026-03-01", strict=strict, give_up_after=give_up_after, ends=at(DAYS[-1]) + DAY)
    model = Model(strict, give_up_after)
    if runs_remove_files:
        world.on_run = lambda run: Path(run.conf["files"][0]).unlink()
    for _ in range(25):
        world.now += rng.randrange(3 * DAY)
        for day in rng.sample(DAYS, rng.randrange(5)):
            world.land(day)
            model.there.add(day)
        day, action = rng.choice(DAYS), rng.random()
        if action < 0.2:
            world.ask("skip", day)
            model.skip(day)
        elif action < 0.4 and model.fate.get(day) in ("started", "missed"):
            world.ask("replay", day)
            model.owed.add(day)
        elif action < 0.5:
            world.runs.clear()
        world.paused = rng.random() < 0.15
        step_through_crashes(world, 0.2, rng)
        before = model.runs.copy()
        if not world.paused:
            model.step(world.now)
        if runs_remove_files:
            model.there -= set(model.runs - before)
        assert Counter(run.logical_date.date().isoformat() for run in world.made) == model.runs

    cursor = world.dispatcher.cursor
    for fate in ("started", "skipped", "missed"):
        expected = Spans.of((at(day), at(day) + DAY) for day in DAYS if model.fate.get(day) == fate)
        assert getattr(cursor, fate) == expected
    assert {day for day in DAYS if model.fate.get(day) == "missed"} <= {day for day, missed in world.late if missed}
    if strict:
        first_runs = [run.logical_date for run in world.made if "again" not in run.run_id]
        assert first_runs == sorted(first_runs)


@pytest.mark.parametrize("seed", range(5))
def test_spans_behave_as_sets(seed):
    rng = random.Random(seed)

    def draw():
        pairs = [(rng.randrange(30), rng.randrange(30)) for _ in range(rng.randrange(8))]
        pairs = [(low, min(high, low + 5)) for low, high in pairs]
        return Spans.of(pairs), {number for low, high in pairs for number in range(low, high)}

    for _ in range(300):
        (left, left_set), (right, right_set) = draw(), draw()
        assert Spans.unpack(left.pack()) == left
        assert {number for number in range(30) if number in left} == left_set
        for spans, numbers in (
            (left | right, left_set | right_set),
            (left & right, left_set & right_set),
            (~~left, left_set),
            (left.split(15)[0], left_set & set(range(15))),
            (left.split(15)[1], left_set - set(range(15))),
            (left - right, left_set - right_set),
        ):
            assert spans == Spans.of((number, number + 1) for number in numbers)
