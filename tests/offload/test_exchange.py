"""The Airflow side against SQS, with the test in the part of one of Ergo's workers."""

import asyncio
import json
import logging
import time
import uuid
from dataclasses import replace
from functools import cache
from unittest import mock

import pytest

from dagwright.offload.exchange import Exchange, Job
from dagwright.offload.mailbox.journal import Journal
from dagwright.offload.mailbox.pages import JournalError, Owner
from dagwright.offload.protocol import Result, result_message
from dagwright.offload.queues import Incoming, Refused, open_queue
from dagwright.offload.settings import SettingError, Settings
from tests.offload.relay import Relay
from tests.offload.stand_ins import MemoryStore, until

log = logging.getLogger(__name__)


class Bench:
    def __init__(self, sqs, relay, suffix):
        self.sqs, self.relay, self.store = sqs, relay, MemoryStore()
        self.requests, self.results = sqs.create(suffix), sqs.create(suffix)
        self._open = cache(open_queue)

    def triggerer(self, **settings):
        async def open_cached(url, _):
            return self._open(url)

        defaults = {
            "request_queue_url": self.requests,
            "result_queue_url": self.results,
            "queue_wait_threshold_secs": 0.02,
            "poke_interval_task_collect_secs": 0.05,
            "poke_interval_result_collect_secs": 0.05,
        }
        return Exchange(Settings(**defaults | settings), Journal(self.store), open_cached)

    async def take(self, count):
        """Requests by body."""
        taken = {}
        while len(taken) < count:
            options = {"MaxNumberOfMessages": 10, "WaitTimeSeconds": 1, "AttributeNames": ["All"]}
            reply = await asyncio.to_thread(self.sqs.client.receive_message, QueueUrl=self.requests, **options)
            for message in reply.get("Messages", ()):
                self.sqs.client.delete_message(QueueUrl=self.requests, ReceiptHandle=message["ReceiptHandle"])
                assert taken.setdefault(message["Body"], message) is message
        return taken

    def answer(self, request, data, status=200):
        result = {"taskId": "score", "jobId": request["MessageId"], "data": data, "metadata": {"status": status}}
        self.post(json.dumps(result))

    def post(self, body):
        fifo = {"MessageDeduplicationId": uuid.uuid4().hex} if self.results.endswith(".fifo") else {}
        self.sqs.client.send_message(QueueUrl=self.results, MessageBody=body, MessageGroupId="score", **fifo)

    def has_stored(self, text):
        return any(text in value for value in self.store.values.values())


def make_job(body="{}", **fields):
    owner = Owner(str(uuid.uuid4()), "dag", "run", "task", -1, 1)
    return replace(Job(owner, "score", body, body[:10], time.time() + 120), **fields)


def start(exchange, job):
    async def data():
        return json.loads(await exchange.run(job, log))["data"]

    return asyncio.ensure_future(data())


@pytest.fixture
def bench(request, sqs, ministack, monkeypatch):
    with Relay(ministack.port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield Bench(sqs, relay, getattr(request, "param", ""))


both_kinds = pytest.mark.parametrize("bench", ["", ".fifo"], ids=["standard", "fifo"], indirect=True)


def scenario(test):
    """Run an async test that takes the bench."""

    def run(bench):
        asyncio.run(asyncio.wait_for(test(bench), 120))

    return run


@both_kinds
@scenario
async def test_results_find_their_jobs_across_triggerers_amid_junk(bench):
    triggerers = [bench.triggerer(), bench.triggerer(max_runs_dag_job_collector=2)]
    jobs = [start(triggerers[number % 2], make_job(str(number))) for number in range(30)]
    requests = await bench.take(30)
    assert {request["Attributes"]["MessageGroupId"] for request in requests.values()} == {"score"}
    for body, request in reversed(requests.items()):
        if int(body) % 10 == 0:
            bench.post(f"junk {body}")
            bench.answer({"MessageId": f"stranger-{body}"}, "wrong")
            bench.answer(request, "not yet", status=0)
            bench.answer(request, int(body))
        bench.answer(request, int(body))
    assert await asyncio.gather(*jobs) == list(range(30))
    await until(lambda: bench.has_stored("junk 10") and bench.has_stored("stranger-10"))


@scenario
async def test_a_result_is_not_deleted_before_it_is_stored(bench):
    job = start(bench.triggerer(), make_job())
    [request] = (await bench.take(1)).values()
    await until(lambda: bench.has_stored(request["MessageId"]))
    bench.store.down = True
    bench.answer(request, "kept")
    receives = bench.relay.calls["ReceiveMessage"]
    await until(lambda: bench.relay.calls["ReceiveMessage"] > max(receives, 2))
    assert (bench.sqs.count(bench.results), bench.relay.calls["DeleteMessageBatch"]) == (1, 0)
    bench.store.down = False
    assert await job == "kept"
    await until(lambda: bench.sqs.count(bench.results) == 0)


@scenario
async def test_a_duplicate_after_the_last_job_does_not_stay_in_the_queue(bench):
    job = start(bench.triggerer(), make_job())
    [request] = (await bench.take(1)).values()
    bench.answer(request, "first")
    assert await job == "first"
    for repeat in ("second", "third"):
        bench.answer(request, repeat)
        await until(lambda: bench.sqs.count(bench.results) == 0)


@scenario
async def test_a_result_may_come_before_its_send_returns(bench):
    forward = bench.relay.forward

    def hold_the_reply(path, headers, body):
        reply = forward(path, headers, body)
        if headers["X-Amz-Target"].endswith("SendMessageBatch"):
            bench.answer(json.loads(reply[2])["Successful"][0], "quick")
            while not bench.relay.calls["DeleteMessageBatch"]:
                time.sleep(0.01)
        return reply

    bench.relay.forward = hold_the_reply
    assert await start(bench.triggerer(), make_job()) == "quick"


@both_kinds
@scenario
async def test_a_restart_reattaches_and_a_late_duplicate_changes_nothing(bench):
    job = make_job()
    before = start(bench.triggerer(), job)
    [request] = (await bench.take(1)).values()
    await until(lambda: bench.has_stored(request["MessageId"]))
    before.cancel()
    after = start(bench.triggerer(), job)
    bench.answer(request, "first")
    assert await after == "first"

    start(bench.triggerer(), make_job("keeps a receiver running"))
    bench.answer(request, "duplicate", status=500)
    await until(lambda: bench.has_stored("duplicate"))
    assert await start(bench.triggerer(), job) == "first"
    assert list(await bench.take(1)) == ["keeps a receiver running"]


@both_kinds
@scenario
async def test_the_next_try_is_a_new_job(bench):
    triggerer, job = bench.triggerer(), make_job()
    first = start(triggerer, job)
    [old] = (await bench.take(1)).values()
    first.cancel()
    second = start(triggerer, replace(job, owner=job.owner._replace(try_number=2)))
    [new] = (await bench.take(1)).values()
    bench.answer(old, "stale")
    await until(lambda: bench.has_stored("stale"))
    bench.answer(new, "fresh")
    assert await second == "fresh"


@scenario
async def test_a_refused_request_holds_up_no_other(bench):
    triggerer = bench.triggerer()
    bench.sqs.client.set_queue_attributes(QueueUrl=bench.requests, Attributes={"MaximumMessageSize": "1024"})
    refused = {
        "shorter than 1024": start(triggerer, make_job("x" * 2000)),
        "SQS forbids": start(triggerer, make_job("\x00")),
        "does not exist": start(triggerer, make_job(queue_url=bench.requests + "-missing")),
    }
    good = start(triggerer, make_job())
    for cause, job in refused.items():
        with pytest.raises(Refused, match=cause):
            await job
    bench.answer((await bench.take(1))["{}"], "fine")
    assert await good == "fine"


@scenario
async def test_no_job_is_sent_whose_result_could_not_be_received(bench):
    with pytest.raises(Refused, match="result could not be received"):
        await start(bench.triggerer(result_queue_url=bench.results + "-missing"), make_job())
    assert bench.sqs.count(bench.requests) == 0


@scenario
async def test_throttling_and_outages_are_waited_out(bench):
    bench.relay.throttling = True
    job = start(bench.triggerer(), make_job())
    await until(lambda: bench.relay.calls["SendMessageBatch"] >= 2 and bench.has_stored("Slow down"))
    bench.relay.throttling = False
    [request] = (await bench.take(1)).values()
    await until(lambda: bench.has_stored(request["MessageId"]))
    receives, bench.relay.down = bench.relay.calls["ReceiveMessage"], True
    bench.post("ends the long poll")
    await until(lambda: bench.relay.calls["ReceiveMessage"] > receives + 1)
    bench.answer(request, "at last")
    bench.relay.down = False
    assert await job == "at last"


@scenario
async def test_every_job_has_a_deadline_even_during_an_outage(bench):
    bench.relay.down = True
    with pytest.raises(asyncio.TimeoutError):
        await start(bench.triggerer(), make_job(deadline=time.time() + 0.3))


@scenario
async def test_mailbox_traffic_does_not_grow_with_waiters(bench):
    triggerer = bench.triggerer(poke_interval_result_collect_secs=2)
    jobs = [start(triggerer, make_job(str(number))) for number in range(200)]
    await until(lambda: sum(value.count('"message_id"') for value in bench.store.values.values()) == 200)
    assert bench.relay.calls["SendMessageBatch"] == 20
    assert bench.store.calls["set"] < 40
    bench.store.calls.clear()
    await until(lambda: bench.store.calls["get"])
    await asyncio.sleep(0.05)
    assert bench.store.calls.total() < 20
    assert not any(job.done() for job in jobs)


@scenario
async def test_unusable_settings_fail_the_job(bench):
    for settings, complaint in [
        ({"result_queue_url": None}, "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL"),
        ({"request_queue_url": None}, "AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL"),
        ({"request_queue_url": bench.results}, "separate queues"),
    ]:
        with pytest.raises(SettingError, match=complaint):
            await start(bench.triggerer(**settings), make_job())


@scenario
async def test_a_mailbox_of_a_later_format_fails_the_job(bench):
    bench.store.values["head"] = '{"format": 2}'
    with pytest.raises(JournalError):
        await start(bench.triggerer(), make_job())


@scenario
async def test_a_triggerer_knows_that_it_was_cut_off(bench):
    triggerer = bench.triggerer()
    job = start(triggerer, make_job())
    [request] = (await bench.take(1)).values()
    await until(lambda: bench.has_stored(request["MessageId"]))
    await asyncio.sleep(0.05)
    assert not triggerer.mailbox.stalled_lately()
    with mock.patch("dagwright.offload.mailbox.client.time", monotonic=lambda: time.monotonic() + 60):
        bench.answer(request, "after a minute")
        assert await job == "after a minute"
        assert triggerer.mailbox.stalled_lately()


@scenario
async def test_a_job_whose_sending_was_never_recorded_is_found_by_its_key(bench):
    job = make_job()
    start(bench.triggerer(), make_job("keeps a receiver running"))
    request = Incoming("lost-id", "receipt", "{}", "score", {"dagwright.key": job.owner.key}, 1)
    open_queue(bench.results).send([result_message(request, Result("lost-id", 200, "found"))])
    await until(lambda: bench.has_stored("lost-id"))
    assert await start(bench.triggerer(), job) == "found"
    assert list(await bench.take(1)) == ["keeps a receiver running"]
    assert bench.has_stored(f'"owner": ["{job.owner.instance_id}"')
