import asyncio
import random
import threading

import pytest

from dagwright.offload.queues import MAX_BYTES, Outgoing, Refused, Unavailable
from dagwright.offload.sender import Sender
from tests.offload.stand_ins import until

NEVER = 3600


class Recorder:
    """A queue whose `answer` decides each message's fate."""

    def __init__(self, answer=lambda message: message.deduplication_id):
        self.answer, self.batches, self.delays = answer, [], []

    def send(self, messages):
        self.batches.append(messages)
        return [self.answer(message) for message in messages]

    def start(self, size=10, linger=NEVER, senders=1):
        async def queue():
            return self

        self.sender = Sender(queue, size=size, linger=linger, senders=senders, longest_pause=0.01)

    def submit(self, name, length=1, **options):
        return asyncio.ensure_future(self.sender.send(Outgoing("x" * length, "g", name), self.delays.append, **options))

    def sizes(self):
        return [len(batch) for batch in self.batches]


@pytest.mark.parametrize(("size", "count", "sizes"), [(10, 20, [10, 10]), (3, 6, [3, 3]), (25, 25, [10, 10, 5])])
def test_a_full_batch_leaves_at_once(size, count, sizes):
    async def scenario():
        queue.start(size)
        return await asyncio.gather(*(queue.submit(str(number)) for number in range(count)))

    queue = Recorder()
    assert asyncio.run(scenario()) == [str(number) for number in range(count)]
    assert queue.sizes() == sizes


def test_what_overflows_a_full_batch_waits_for_its_own():
    async def scenario():
        queue.start(size=2)
        sends = [queue.submit(name) for name in "abc"]
        await asyncio.gather(*sends[:2])
        await asyncio.sleep(0.05)
        await asyncio.gather(sends[2], queue.submit("d"))

    queue = Recorder()
    asyncio.run(scenario())
    assert queue.sizes() == [2, 2]


def test_a_batch_is_also_full_by_bytes():
    async def scenario():
        queue.start()
        sends = [queue.submit(name, MAX_BYTES // 3 + 1) for name in "abc"]
        await asyncio.gather(*sends[:2])

    queue = Recorder()
    asyncio.run(scenario())
    assert queue.sizes() == [2]


@pytest.mark.parametrize(("linger", "patience"), [(0.01, NEVER), (NEVER, 0.01)])
def test_an_urgent_request_takes_the_others_along(linger, patience):
    async def scenario():
        queue.start(linger=linger)
        await asyncio.gather(queue.submit("old"), queue.submit("new", patience=patience))

    queue = Recorder()
    asyncio.run(scenario())
    assert queue.sizes() == [2]


def test_a_refused_batch_is_blamed_on_its_one_bad_message():
    def answer(message):
        if message.deduplication_id == "bad":
            raise Refused("no")
        return "id"

    async def scenario():
        queue.start(size=3)
        return await asyncio.gather(*map(queue.submit, ["good", "bad", "fine"]), return_exceptions=True)

    queue = Recorder(answer)
    assert [type(outcome) for outcome in asyncio.run(scenario())] == [str, Refused, str]


def test_a_withdrawn_request_is_not_sent_after_an_outage():
    async def scenario():
        queue.start(size=2)
        withdrawn, kept = queue.submit("withdrawn"), queue.submit("kept")
        await until(lambda: queue.delays)
        withdrawn.cancel()
        await until(lambda: queue.sizes()[-1] == 1)
        queue.answer = lambda _: "id"
        await kept

    queue = Recorder(lambda _: Unavailable("down"))
    asyncio.run(scenario())
    assert [message.deduplication_id for message in queue.batches[-1]] == ["kept"]


def test_sends_overlap_up_to_the_limit():
    async def scenario():
        queue.start(size=1, senders=3)
        sends = [queue.submit(str(number)) for number in range(5)]
        await until(lambda: len(queue.batches) == 3)
        await asyncio.sleep(0.05)
        started = len(queue.batches)
        gate.set()
        await asyncio.gather(*sends)
        return started

    gate = threading.Event()
    queue = Recorder(lambda _: gate.wait() and "id")
    assert asyncio.run(scenario()) == 3


@pytest.mark.parametrize("seed", range(5))
def test_through_any_faults_each_message_is_taken_once_and_batches_fit(seed):
    chance, taken = random.Random(seed), []

    def answer(message):
        if chance.random() < 0.3:
            return Unavailable("throttled")
        taken.append(message.deduplication_id)
        return message.deduplication_id

    async def scenario():
        queue.start(size=chance.randint(1, 15), linger=0.01, senders=2)
        return await asyncio.gather(*(queue.submit(name, chance.choice([1, 1, 400_000, MAX_BYTES])) for name in names))

    queue, names = Recorder(answer), [f"{number:02}" for number in range(30)]
    assert asyncio.run(scenario()) == sorted(taken) == names
    assert all(len(batch) <= 10 and sum(message.size for message in batch) <= MAX_BYTES for batch in queue.batches)
