"""What senders and people do. Every story is told in every night: the seed gives each its partition and its times."""

import contextlib

import psutil

from benchmarks.soak.deployment import AIRFLOW, WORKERS
from benchmarks.soak.faults import faults, held_on_a_worker
from benchmarks.soak.night import after


def whole_night(night):
    days, hours, rng = night.pipeline.days, night.pipeline.hours, night.rng
    yield from _until_the_upgrade(night)
    _upgrade(night)
    yield "new code to take over", lambda: night.deployment.processes.get("scheduler")
    yield after(rng.uniform(0, 15))
    _push(night)

    people = {"sender": _sender(night, hours[4:]), "bad file": _bad_file(night, days[3])}
    people["stale clear"] = _cancel_then_clear_the_replaced_run(night, days[0])
    first, second = rng.sample([_kill_dbt_and_correct, _clear_dbt_and_repeat], 2)
    people |= {"second day": first(night, days[1], lambda: night.release_job("orders", days[1]))}
    people |= {"third day": second(night, days[2], lambda: night.deliver("orders", days[2]))}
    # The last day has no dependants to reach.
    reaching = [hour for hour in hours if hour < days[3]]
    tales = [_mark_a_job_done, _mark_a_failed_run_done, _fail_and_clear, _poison_and_correct, _burst_and_replay]
    for tale, hour in zip(tales, rng.sample(reaching[1:], len(tales)), strict=True):
        people[tale.__name__] = _once_it_has_run(night, hour, tale)
    people["dependants"] = _meddle_with_dependants(night, *rng.sample(days[:3], 2))
    for name, story in people.items():
        night.begin(name, story)
    night.begin("faults", faults(night, lambda: people.keys().isdisjoint(night.stories)))


def _until_the_upgrade(night):
    """Version 0.1.0 ends two runs, and is stopped with dbt in mid-build and jobs at each point of their way."""
    days, hours = night.pipeline.days, night.pipeline.hours
    night.hold_dbt(days[0])
    held = [night.hold_job("orders", days[1]), night.hold_job("clicks", hours[2])]
    for dag, partitions in {"orders": days[:2], "clicks": hours[:3]}.items():
        for partition in partitions:
            night.deliver(dag, partition)
    yield from held
    yield from (night.ended("clicks", hour) for hour in hours[:2])
    yield "dbt to be held", lambda: night.held_dbt_ports(days[0])
    night.deliver("clicks", hours[3])
    yield "a burst to begin", lambda: any(each.get("partition") == hours[3] for each in night.journal)


def _upgrade(night):
    """As the changelog says. Meanwhile an old worker answers a job, and a file is corrected."""
    deployment, days, hours = night.deployment, night.pipeline.days, night.pipeline.hours
    night.note("upgrade")
    for name in AIRFLOW:
        deployment.kill(name)
    night.release_job("clicks", hours[2])
    night.release_dbt(days[0])
    night.deliver("clicks", hours[0])
    deployment.installation.install("current")
    deployment.dagwright("check", "dags")
    for name in WORKERS:
        deployment.kill(name)
    deployment.commit("Prepare the graph again")


def _push(night):
    night.pipeline.edit(night.deployment.repository)
    night.deployment.commit("Add the reports, and run dbt on the workers")
    for name in WORKERS:
        night.deployment.kill(name)
    night.note("push")


def _sender(night, hours):
    """A little out of order. Of every other file, one job crashes once."""
    for number, hour in sorted(enumerate(hours), key=lambda each: each[0] + night.rng.uniform(0, 3)):
        yield "room for a run", lambda: night.active_runs("clicks") < 4
        night.deliver("clicks", hour, None if number % 2 else "shaky")
        yield after(night.rng.uniform(0, 4))


def _bad_file(night, day):
    """Nobody mends it, so the day stays red and holds its dependants back."""
    yield after(night.rng.uniform(0, 40))
    night.deliver("orders", day, "poison")
    yield night.ended("orders", day)


def _correct(night, dag, partition, flaw=None):
    """Returns what to wait for."""
    night.deliver(dag, partition, flaw)
    return night.ended(dag, partition, len(night.runs_of(dag, partition)) + 1)


def _correct_and_hold(night, dag, partition):
    held = night.hold_job(dag, partition)
    night.deliver(dag, partition)
    yield held
    yield after(night.rng.uniform(0, 3))
    return night.held_key(dag, partition)


def _replay(night, dag, partition):
    ended = night.ended(dag, partition, len(night.runs_of(dag, partition)) + 1)
    night.replay(dag, partition)
    yield ended


def _cancel_then_clear_the_replaced_run(night, day):
    """The first run's `score` still has the old data, which must not come back."""
    yield night.ended("orders", day)
    key = yield from _correct_and_hold(night, "orders", day)
    yield from night.clear("orders", day, "score", cancels=key)
    yield night.ended("orders", day)
    yield from night.clear("orders", day, "load", run=0)
    yield night.ended("orders", day)


def _remote_dbt(night, day, but=None):
    while (process := held_on_a_worker(night, day)) in (None, but):
        yield f"dbt to be held on a worker for {day}", lambda: held_on_a_worker(night, day) not in (None, but)
    return process


def _kill_dbt_and_correct(night, day, begin):
    night.hold_dbt(day)
    begin()
    process = yield from _remote_dbt(night, day)
    with contextlib.suppress(psutil.NoSuchProcess):
        process.kill()
    night.note("kill", name="dbt")
    night.release_dbt(day)
    yield after(night.rng.uniform(0, 10))
    yield _correct(night, "orders", day)


def _clear_dbt_and_repeat(night, day, begin):
    night.hold_dbt(day)
    begin()
    process = yield from _remote_dbt(night, day)
    yield from night.clear("orders", day, "warehouse.dbt_build")
    yield "the cleared dbt to stop", lambda: not process.is_running()
    night.release_dbt(day)
    yield night.ended("orders", day)
    if night.rng.random() < 0.5:
        yield from _replay(night, "orders", day)
    else:
        yield from night.clear("orders", day, "warehouse.sales")
        yield night.ended("orders", day)


def _once_it_has_run(night, hour, tale):
    yield night.ended("clicks", hour)
    if night.rng.random() < 0.5:
        yield night.ended("daily", f"{hour[:9]}000000")
    yield after(night.rng.uniform(0, 20))
    yield from tale(night, hour)


def _mark_a_job_done(night, hour):
    key = yield from _correct_and_hold(night, "clicks", hour)
    yield from night.mark("clicks", hour, "store", "success", cancels=key)
    yield night.ended("clicks", hour)


def _mark_a_failed_run_done(night, hour):
    yield _correct(night, "clicks", hour, "poison")
    yield from night.mark("clicks", hour, None, "success")


def _fail_and_clear(night, hour):
    key = yield from _correct_and_hold(night, "clicks", hour)
    yield from night.mark("clicks", hour, "store", "failed", cancels=key)
    yield night.ended("clicks", hour)
    yield after(night.rng.uniform(0, 5))
    yield from night.clear("clicks", hour)
    yield night.ended("clicks", hour)


def _poison_and_correct(night, hour):
    yield _correct(night, "clicks", hour, "poison")
    yield _correct(night, "clicks", hour)


def _burst_and_replay(night, hour):
    yield _correct(night, "clicks", hour)
    yield from _replay(night, "clicks", hour)
    for _ in range(3):
        night.deliver("clicks", hour)
        yield after(night.rng.uniform(0, 4))


def _meddle_with_dependants(night, replayed, cleared):
    yield night.ended("daily", replayed)
    yield from _replay(night, "daily", replayed)
    yield night.ended("daily", cleared)
    yield from night.clear("daily", cleared, "add_up")
