"""Random graphs of DAGs, grains, zones, gaps, corrections and crashes, judged by a plain recomputation.

Each run notes what it read. The judge cuts time by walking the wall clock, and shares no code with the product.
"""

import random
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from airflow.timetables.interval import CronDataIntervalTimetable

from tests.arrivals.deployment import DAILY, HOURLY, MONTHLY, Deployment
from tests.arrivals.world import DAY, Crash, at

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Pacific/Auckland"]
# Clocks change in one of the zones just after each of these.
STARTS = ["2026-03-28", "2026-03-07", "2026-10-24", "2026-10-31", "2026-04-04"]
IS_A_START = {
    HOURLY: lambda clock: clock.minute == 0,
    "0 */6 * * *": lambda clock: (clock.hour % 6, clock.minute) == (0, 0),
    DAILY: lambda clock: (clock.hour, clock.minute) == (0, 0),
    "30 6 * * *": lambda clock: (clock.hour, clock.minute) == (6, 30),
    MONTHLY: lambda clock: (clock.day, clock.hour, clock.minute) == (1, 0, 0),
}


@cache
def cut(cron, zone, low, high):
    instants = range(low, high + 1, 1800)
    return list(pairwise(each for each in instants if IS_A_START[cron](datetime.fromtimestamp(each, ZoneInfo(zone)))))


class Model:
    """A node is a DAG's id and the instant at which one of its partitions begins."""

    def __init__(self, rng):
        self.rng = rng
        self.airflow = airflow = Deployment()
        self.spans, self.inputs = {}, {}
        self.timed_data, self.output, self.reading = {}, {}, {}
        self.skipped = set()
        self.failure_rate = 0
        start = datetime.fromisoformat(rng.choice(STARTS))
        roots = rng.randint(1, 2)
        for number in range(roots + rng.randint(2, 4)):
            dag_id, zone = f"dag_{number}", rng.choice(ZONES)
            (cron,) = rng.choices(list(IS_A_START), [2, 2, 4, 1, 1])
            after = rng.sample(list(self.spans), rng.randint(1, min(number, 3))) if number >= roots else []
            if not after and cron == DAILY and rng.random() < 0.5:
                first = int(start.replace(tzinfo=ZoneInfo(zone)).timestamp())
                spans = cut(cron, zone, first, first + 3 * DAY + 3600)
                airflow.timed(dag_id, CronDataIntervalTimetable(cron, zone), zone, spans[0][0], spans[-1][0])
            else:
                lookback = rng.choice([0, 0, 7200, DAY]) if after else 0
                dates = start.isoformat(), (start + timedelta(days=2 if cron == HOURLY else 3)).isoformat()
                keys = {"strict": rng.random() < 0.5, "lookback": lookback, "quiet": rng.choice([0, 2])}
                airflow.arrival(dag_id, cron, zone, *dates, after, **keys)
                spans = cut(cron, zone, airflow.configs[dag_id].begins, airflow.configs[dag_id].ends)
            self.spans[dag_id] = spans
            for begins, ends in spans:
                self.inputs[dag_id, begins] = self.overlapping(dag_id, begins, ends) if after else []
        self.roots = [node for node, inputs in self.inputs.items() if inputs == []]

    def overlapping(self, dag_id, begins, ends):
        """None if an upstream has nothing for the partition's own time."""
        config = self.airflow.configs[dag_id]
        since = begins - config.lookback
        if config.lookback == DAY and ends - begins > 20 * 3600:
            since = (datetime.fromtimestamp(begins, ZoneInfo(config.zone)) - timedelta(days=1)).timestamp()
        if not all(any(low < ends and high > begins for low, high in self.spans[each]) for each in config.after):
            return None
        return [(each, low) for each in config.after for low, high in self.spans[each] if low < ends and high > since]

    def data(self, node):
        dag_id, begins = node
        return self.airflow.files[dag_id].get(begins) if dag_id in self.airflow.configs else self.timed_data.get(node)

    def current(self):
        """What each partition that can run should hold."""
        values, stopped = {}, set()
        for node, inputs in self.inputs.items():
            if node in self.skipped or node[0] in stopped:
                continue
            if inputs and all(each in values or each in self.skipped for each in inputs):
                values[node] = hash(tuple(map(values.get, inputs)))
            elif inputs == [] and self.data(node):
                values[node] = self.data(node)
            elif node[0] in self.airflow.configs and self.airflow.configs[node[0]].strict:
                stopped.add(node[0])
        return values

    def descendants(self, nodes):
        found = set()
        for node, inputs in self.inputs.items():
            if node in self.output and any(each in nodes or each in found for each in inputs):
                found.add(node)
        return found

    def deliver(self, node):
        dag_id, begins = node
        if dag_id in self.airflow.configs:
            self.airflow.files[dag_id][begins] = next(self.airflow.numbers)
        else:
            self.timed_data[node] = next(self.airflow.numbers)
            self.clear(node)

    def clear(self, node):
        runs = [run for run in self.airflow.runs[node[0]] if run.second == node[1]]
        if runs:
            self.airflow.set_state(max(runs, key=lambda run: run.logical_date), "queued")
        elif node[0] not in self.airflow.configs:
            self.airflow.add_run(*node, "backfill")
        return bool(runs)

    def ask(self, action, node):
        self.airflow.ask(action, node[0], self.airflow.configs[node[0]].grid.holding(node[1]))

    def advance(self, run):
        node, inputs = (run.dag_id, run.second), self.inputs[run.dag_id, run.second]
        if run.state == "queued":
            self.reading[node] = hash(tuple(map(self.output.get, inputs))) if inputs else self.data(node)
            self.airflow.set_state(run, "running")
        elif self.rng.random() < self.failure_rate:
            self.output[node] = "half written"
            self.airflow.set_state(run, "failed")
        else:
            self.output[node] = self.reading[node]
            self.airflow.set_state(run, "success")

    def crash_point(self):
        if self.rng.random() < 0.03:
            raise Crash

    def stumble(self, steps):
        """Each process moves when it likes, and dies at any write."""
        airflow, rng = self.airflow, self.rng
        airflow.crash_point = self.crash_point
        for _ in range(steps):
            airflow.now += 0.5
            dag_id, choice = rng.choice(list(self.spans)), rng.random()
            with suppress(Crash):
                if choice < 0.02:
                    airflow.recorder = airflow.new_recorder()
                elif choice < 0.3:
                    airflow.recorder.step()
                elif choice < 0.6 and dag_id in airflow.configs:
                    airflow.wake(dag_id)
                else:
                    for run in [each for each in airflow.active() if each.dag_id == dag_id and rng.random() < 0.8]:
                        self.advance(run)
        airflow.crash_point = lambda: None

    def finish(self):
        """Somebody clears what has failed. Returns the runs that the controllers made."""
        airflow = self.airflow
        while True:
            self.stumble(40)
            for runs in airflow.runs.values():
                last = {run.second: run for run in sorted(runs, key=lambda run: run.logical_date)}
                for run in (each for each in last.values() if each.state == "failed"):
                    airflow.set_state(run, "queued")
            if not (airflow.active() or airflow.poll(6) or airflow.poll(6)):
                break
        assert self.output == self.current()
        made, airflow.made = airflow.made, []
        return [(run.dag_id, run.second) for run in made]

    def of_arrivals(self, nodes):
        return [node for node in nodes if node[0] in self.airflow.configs]


def deliver_some(model, share):
    """New data runs each partition that becomes due once."""
    before = set(model.output)
    for node in model.roots:
        if not model.data(node) and node not in model.skipped and model.rng.random() < share:
            model.deliver(node)
    made = model.finish()
    assert Counter(made) == Counter(model.of_arrivals(set(model.output) - before))


def skip_gaps(model):
    before = set(model.output)
    for node in model.of_arrivals(model.inputs):
        if model.inputs[node] is None or (
            model.inputs[node] == [] and not model.data(node) and model.rng.random() < 0.7
        ):
            model.ask("skip", node)
            model.skipped.add(node)
    made = model.finish()
    assert Counter(made) == Counter(model.of_arrivals(set(model.output) - before))


def correct_in_a_burst(model):
    """Exactly what depends on the corrections runs again, once and in order."""
    airflow, rng = model.airflow, model.rng
    corrected, repeated = set(), set()
    for node in rng.sample(list(model.output), min(len(model.output), rng.randint(1, 4))):
        how = rng.choice(["redeliver", "replay", "clear"])
        if not model.inputs[node] and (how == "redeliver" or node[0] not in airflow.configs):
            model.deliver(node)
            repeated.add(node)
        elif how == "replay" or not model.clear(node):
            model.ask("replay", node)
            repeated.add(node)
        corrected.add(node)
    for dag_id in {node[0] for node in model.of_arrivals(model.roots)}:
        airflow.wake(dag_id)
    airflow.recorder.step()
    expected = Counter(model.of_arrivals(repeated | model.descendants(corrected)))
    made = model.finish()
    assert Counter(made) == expected
    for dag_id, config in airflow.configs.items():
        order = [begins for each, begins in made if each == dag_id]
        assert order == sorted(order) or not config.strict or model.failure_rate


def correct_at_any_time(model):
    """However corrections fall among the runs, all is current in the end."""
    for _ in range(4):
        if nodes := [node for node in model.roots if node in model.output]:
            model.deliver(model.rng.choice(nodes))
        model.stumble(model.rng.randrange(25))
    model.finish()


def clean(model):
    for runs in model.airflow.runs.values():
        runs.clear()
    model.airflow.recorder = model.airflow.new_recorder()
    assert model.finish() == []


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(each, marks=pytest.mark.long) for each in range(8, 100))])
def test_what_has_run_is_what_a_recomputation_gives(seed):
    model = Model(rng := random.Random(seed))
    model.airflow.has_transactions = seed % 2 == 0
    deliver_some(model, 0.95)
    skip_gaps(model)
    rounds = [correct_in_a_burst] * 3 + [correct_at_any_time, clean, lambda model: deliver_some(model, 1)]
    for play in rng.sample(rounds, len(rounds)):
        model.failure_rate = rng.choice([0, 0, 0.1])
        play(model)
    assert len(model.output) > 1


def test_the_judge_knows_days_of_23_and_25_hours():
    for day, hours in {"2026-03-29T00:00+01:00": 23, "2026-10-25T00:00+02:00": 25}.items():
        ((low, high),) = cut(DAILY, "Europe/Berlin", at(day), at(day) + 26 * 3600)
        assert len(cut(HOURLY, "Europe/Berlin", low, high)) == hours
