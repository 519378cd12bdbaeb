import asyncio
import contextlib
import json
import random

import pytest

from dagwright.offload.mailbox.journal import Journal
from dagwright.offload.mailbox.pages import (
    CLOCK_SKEW_SECONDS,
    LEASE_SECONDS,
    JobEntry,
    JournalError,
    Owner,
    ResultEntry,
)
from tests.offload.stand_ins import MemoryStore


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def result(name, body=None, at=0):
    return ResultEntry(at=at, id=f"result-{name}", answers=[name], body=body or name)


def job(name):
    """Its key is `NAME.1`, and its message id the name."""
    owner = Owner(name, "dag", "run", "task", -1, 1)
    return JobEntry(at=0, owner=owner, name="job", queue_url="url", request="{}", deadline=0, message_id=name)


async def opened(store, clock=None):
    journal = Journal(store, clock or Clock())
    await journal.catch_up()
    return journal


async def read(journal, name):
    await journal.catch_up()
    place = journal.answer([name])
    return place and await journal.body(place)


@pytest.mark.parametrize("seed", range(40))
def test_what_was_acknowledged_survives_races_failures_and_restarts(seed):
    chance, clock, acknowledged = random.Random(seed), Clock(), {}
    store = MemoryStore(chance, failure_rate=0.02)

    async def triggerer(name):
        journal = Journal(store, clock)
        for step in range(15):
            if chance.random() < 0.2:
                journal = Journal(store, clock)
            clock.now += chance.choice([0, 0, 0, LEASE_SECONDS / 3])
            bodies = {
                f"{name}{step}.{n}": f"{name}{step}" * chance.choice([1, 300, 900])
                for n in range(chance.choice([1, 70]))
            }
            with contextlib.suppress(ConnectionError):
                await journal.catch_up()
                await journal.append([result(*each) for each in bodies.items()])
                acknowledged.update(chance.sample(sorted(bodies.items()), 1))

    async def scenario():
        await asyncio.gather(*map(triggerer, "abcd"))
        store.failure_rate = 0
        newcomer = await opened(store, clock)
        return {name: await read(newcomer, name) for name in acknowledged}

    assert asyncio.run(scenario()) == acknowledged != {}


def test_the_first_result_stands():
    async def scenario():
        store = MemoryStore()
        one, other = await opened(store), await opened(store)
        await one.append([result("job", "first")])
        await other.catch_up()
        await other.append([result("job", "second")])
        return await read(one, "job"), await read(other, "job")

    assert asyncio.run(scenario()) == ("first", "first")


def test_a_dead_writers_page_is_not_followed_for_ever():
    async def scenario():
        store, clock = MemoryStore(), Clock()
        await (await opened(store, clock)).append([result("job")])
        follower = await opened(store, clock)
        clock.now += LEASE_SECONDS + CLOCK_SKEW_SECONDS + 1
        await follower.catch_up()
        store.calls.clear()
        await follower.catch_up()
        return store.calls

    assert asyncio.run(scenario()) == {"get": 2}


def test_a_write_that_outlasts_its_lease_is_repeated():
    async def scenario():
        store, clock = MemoryStore(), Clock()
        writer = await opened(store, clock)
        await writer.append([result("early")])
        follower, write = await opened(store, clock), store.aset

        async def stall(key, value):
            store.aset = write
            clock.now += 2 * LEASE_SECONDS
            await follower.catch_up()
            await write(key, value)

        store.aset = stall
        await writer.append([result("late")])
        return await read(follower, "late")

    assert asyncio.run(scenario()) == "late"


def test_pages_stay_small_and_hold_no_secret():
    async def scenario():
        store = MemoryStore()
        journal = Journal(store, Clock(), preview=lambda text: text.replace("hunter2", "***"))
        await journal.catch_up()
        await journal.append([result("secret", "hunter2"), *(result(str(n), "x" * 900) for n in range(500))])
        assert max(map(len, store.values.values())) < 65_535
        assert [key for key, value in store.values.items() if "hunter2" in value] == ["body/result-secret secret"]
        newcomer = await opened(store)
        return await read(newcomer, "499"), await read(newcomer, "secret")

    assert asyncio.run(scenario()) == ("x" * 900, "hunter2")


def test_old_and_new_triggerers_meet_again_after_the_store_is_wiped():
    async def scenario():
        store = MemoryStore()
        old = await opened(store)
        await old.append([result(str(number), "x" * 900) for number in range(200)])
        store.values.clear()
        new = await opened(store)
        await new.append([result("from new")])
        seen = await read(old, "from new")
        await old.append([result("from old")])
        return seen, await read(new, "from old")

    assert asyncio.run(scenario()) == ("from new", "from old")


def test_a_later_format_is_refused():
    store = MemoryStore()
    store.values["head"] = json.dumps({"format": 2})
    with pytest.raises(JournalError, match="has format 2"):
        asyncio.run(opened(store))


def test_a_lost_key_costs_the_results_that_it_encrypted_and_not_the_journal():
    async def scenario():
        store = MemoryStore()
        before = Journal(store, Clock(), encrypt=lambda text: f"old {text}")
        await before.catch_up()
        await before.append([result("a")])
        after = Journal(
            store,
            Clock(),
            encrypt=lambda text: f"new {text}",
            decrypt=lambda text: text[4:] if text[:3] == "new" else None,
        )
        await after.catch_up()
        await after.append([result("b", "x" * 5000)])
        assert await read(after, "b") == "x" * 5000
        with pytest.raises(JournalError, match="Fernet key"):
            await read(after, "a")

    asyncio.run(scenario())


def test_the_first_result_stands_though_a_later_one_is_on_an_earlier_page():
    async def scenario():
        store = MemoryStore()
        early = await opened(store)
        await early.append([job("a")])
        await (await opened(store)).append([result("a", "first", at=1)])
        await early.append([result("a", "duplicate", at=2), result("sent again", "repeat", at=3)])
        reader = await opened(store)
        return await reader.body(reader.answer(["sent again", "a"]))

    assert asyncio.run(scenario()) == "first"
