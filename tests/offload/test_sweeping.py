import asyncio
import contextlib
import json
import random

import pytest

from dagwright.offload.mailbox import sweeping
from dagwright.offload.mailbox.journal import Journal
from dagwright.offload.mailbox.pages import CLOCK_SKEW_SECONDS, LEASE_SECONDS
from dagwright.offload.mailbox.sweeping import sweep
from tests.offload.stand_ins import MemoryRows, MemoryStore
from tests.offload.test_journal import Clock, job, opened, read, result

DAY = 86400
ABANDONED = LEASE_SECONDS + CLOCK_SKEW_SECONDS + 1
LARGE = "x" * 5000


class Site:
    def __init__(self, **faults):
        self.clock, self.waiting = Clock(), {}
        self.store = MemoryStore(clock=self.clock, **faults)

    def write(self, *entries):
        """As a triggerer that dies right afterwards."""

        async def append():
            await (await opened(self.store, self.clock)).append(entries)

        asyncio.run(append())

    def read(self, name):
        return asyncio.run(read(Journal(self.store, self.clock), name))

    def sweep(self, after=0, history=DAY):
        self.clock.now += after
        sweep(MemoryRows(self.store), lambda: self.waiting, self.clock.now, history)

    def keys(self, prefix):
        return [key for key in self.store.values if key.startswith(prefix)]

    def entries(self):
        return [each for key in self.keys("page/") for each in json.loads(self.store.values[key])["entries"] if each]


def test_all_ends_though_the_writer_died_and_no_job_follows():
    site = Site()
    site.write(job("a"), result("a", LARGE), result("stranger", LARGE))
    site.sweep()
    assert (site.keys("body/"), len(site.entries())) == ([], 3)
    site.sweep(after=DAY - 1)
    assert len(site.entries()) == 3
    site.sweep(after=1)
    assert list(site.store.values) == ["head"]


def test_without_history_one_sweep_takes_all_of_users_text():
    site = Site()
    site.write(job("a"), result("a", LARGE))
    site.sweep(history=0)
    assert (site.keys("body/"), site.entries()) == ([], [])


def test_a_waiting_task_keeps_its_own_result_and_no_other():
    site = Site()
    site.waiting = {"long.1": 0}
    site.write(job("short"), job("long"), result("short", LARGE))
    site.write(result("long", LARGE))
    for _ in range(3):
        site.sweep(after=100 * DAY)
    assert (site.read("long"), len(site.entries()), len(site.keys("body/"))) == (LARGE, 2, 1)
    site.waiting = {}
    site.sweep()
    site.sweep(after=DAY - 1)
    assert (site.keys("body/"), len(site.entries())) == ([], 2)


def test_a_result_waits_for_its_job_to_be_recorded():
    site = Site()
    site.waiting = {"early.1": site.clock.now}
    site.write(result("early", LARGE, at=site.clock.now), result("stranger", LARGE, at=site.clock.now))
    site.sweep(after=3 * DAY, history=0)
    site.waiting["later.1"] = site.clock.now
    site.write(job("early"))
    site.sweep(history=0)
    assert (site.read("early"), site.read("stranger"), len(site.keys("body/"))) == (LARGE, None, 1)


def test_history_is_bounded_and_costs_a_new_triggerer_nothing(monkeypatch):
    monkeypatch.setattr(sweeping, "MAX_HISTORY_PAGES", 5)
    site = Site()
    for number in range(20):
        site.write(job(str(number)))
        site.sweep(after=ABANDONED)
    site.sweep()
    assert [entry["message_id"] for entry in site.entries()] == ["15", "16", "17", "18", "19"]
    site.store.calls.clear()
    site.read("0")
    assert site.store.calls == {"get": 2}


def test_a_writer_that_slept_through_sweeps_takes_no_page_that_nobody_reads():
    site = Site()
    sleeper = asyncio.run(opened(site.store, site.clock))
    site.write(job("a"))
    site.sweep(after=ABANDONED)
    site.sweep()
    asyncio.run(sleeper.append([result("late")]))
    assert (site.read("late"), len(site.entries())) == ("late", 2)


@pytest.mark.parametrize("seed", range(12))
def test_racing_sweeps_lose_no_result_and_leave_nothing(seed):
    chance = random.Random(seed)
    site, history, acknowledged = Site(chance=chance, failure_rate=0.01), chance.choice([0, 2000]), {}

    async def triggerer(letter):
        journal = Journal(site.store, site.clock)
        for step in range(12):
            if chance.random() < 0.2:
                journal = Journal(site.store, site.clock)
            site.clock.now += chance.choice([0, 0, 0, LEASE_SECONDS / 3, ABANDONED])
            bodies = {
                f"{letter}{step}-{n}": letter * chance.choice([1, 900, 2000]) for n in range(chance.choice([1, 40]))
            }
            site.waiting |= {f"{name}.1": site.clock.now for name in bodies}
            batches = [[*map(job, bodies)], [result(*each, at=site.clock.now) for each in bodies.items()]]
            with contextlib.suppress(ConnectionError):
                await journal.catch_up()
                for batch in chance.sample(batches, 2):
                    await journal.append(batch)
                acknowledged.update(chance.sample(sorted(bodies.items()), chance.randrange(2)))
            for name in bodies.keys() - acknowledged.keys():
                del site.waiting[f"{name}.1"]

    async def sweeper(work):
        while not work.done():
            rows, now = MemoryRows(site.store), site.clock.now
            for _ in range(chance.randrange(1, 150)):
                await asyncio.sleep(0)
            sweep(rows, lambda: site.waiting, now, history)

    async def night():
        work = asyncio.gather(*map(triggerer, "abc"))
        await asyncio.gather(work, sweeper(work), sweeper(work))

    asyncio.run(night())
    site.store.failure_rate = 0
    site.sweep(after=DAY, history=history)
    assert {name: site.read(name) for name in acknowledged} == acknowledged != {}
    site.waiting = {}
    for _ in range(2):
        site.sweep(after=DAY, history=history)
    assert list(site.store.values) == ["head"]
