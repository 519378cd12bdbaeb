"""The Airflow side against SQS, with the test in the part of one of Ergo's workers."""

import asyncio
import json
import time
import uuid
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest
from sqlalchemy import event

from dagwright.common.records import FormatError
from dagwright.common.threads import within
from dagwright.offload import channel
from dagwright.offload.background import spawn
from dagwright.offload.exchange import Exchange
from dagwright.offload.ledger.access import Ledger
from dagwright.offload.protocol import Result, Update, result_message
from dagwright.offload.queues import Incoming, Refused, Unavailable, open_queue
from dagwright.offload.settings import SettingError, Settings
from dagwright.offload.store import Store
from tests.offload.database import FAST, ON_WORKER
from tests.offload.relay import Relay
from tests.offload.stand_ins import until


class Bench:
    def __init__(self, sqs, relay, database, folder, suffix):
        self.sqs, self.relay, self.database = sqs, relay, database
        self.requests, self.results = sqs.create(suffix), sqs.create(suffix)
        self.folder, self.store, self.job = folder, Store(str(folder / "store")), database.defer
        self.open = cache(open_queue)
        self._lines = []

    def triggerer(self, **settings):
        async def queue(url, _):
            return self.open(url)

        async def store():
            return self.store if settings.get("store_url") else None

        defaults = {
            "request_queue_url": self.requests,
            "result_queue_url": self.results,
            "queue_wait_threshold_secs": 0.02,
            "poke_interval_task_collect_secs": 0.05,
            "poke_interval_result_collect_secs": 0.05,
        }
        return Exchange(Settings(**defaults | settings), Ledger(), SimpleNamespace(queue=queue, store=store))

    def start(self, exchange, job=None, route=FAST):
        """Ends with the job's data, whether that was pushed into the task's XCom or handed to its trigger."""
        job = job or self.job()

        def write(level, _, text):
            self._lines.append(text)

        async def data():
            answer = await exchange.run(job, route, SimpleNamespace(log=write))
            return answer and (self.database.xcoms(job)[0] if answer.body is None else json.loads(answer.body)["data"])

        return asyncio.ensure_future(data())

    @property
    def log(self):
        return "\n".join(self._lines)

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

    def report(self, job, status=0, data=None, **fields):
        """As a Dagwright worker would."""
        request = Incoming("its-id", "receipt", "{}", "score", {"dagwright.key": job.key}, 1)
        self.open(self.results).send([result_message(request, Result("its-id", status, data, **fields))])

    def has_stored(self, text):
        return text in json.dumps(list(self.database.rows().items()))


@pytest.fixture
def bench(request, sqs, ministack, database, tmp_path, monkeypatch):
    monkeypatch.setattr("dagwright.offload.exchange._TASK_CHECK_SECONDS", 0.1)
    monkeypatch.setattr("dagwright.secrets.encryption._fernet", lambda: None)
    with Relay(ministack.port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        bench = Bench(sqs, relay, database, tmp_path, getattr(request, "param", ""))
        bench.patch = monkeypatch.setattr
        yield bench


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
    jobs = [bench.start(triggerers[number % 2], bench.job(str(number))) for number in range(30)]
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
async def test_a_result_is_not_deleted_before_it_is_stored_nor_taken_twice(bench):
    bench.patch("dagwright.offload.receiver.HIDE_SECONDS", 2)
    job = bench.start(bench.triggerer())
    [request] = (await bench.take(1)).values()
    await until(lambda: bench.has_stored(request["MessageId"]))
    bench.database.is_down = True
    bench.answer(request, "kept")
    await until(lambda: "the database is down" in bench.log and bench.relay.calls["ChangeMessageVisibilityBatch"])
    assert (bench.sqs.count(bench.results), bench.relay.calls["DeleteMessageBatch"]) == (1, 0)
    bench.database.is_down = False
    assert await job == "kept"
    await until(lambda: bench.sqs.count(bench.results) == 0)


@scenario
async def test_a_duplicate_after_the_last_job_does_not_stay_in_the_queue(bench):
    job = bench.start(bench.triggerer())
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
    assert await bench.start(bench.triggerer()) == "quick"


@both_kinds
@scenario
async def test_a_restart_reattaches_and_a_late_duplicate_changes_nothing(bench):
    job = bench.job()
    before = bench.start(bench.triggerer(), job)
    [request] = (await bench.take(1)).values()
    await until(lambda: bench.has_stored(request["MessageId"]))
    before.cancel()
    after = bench.start(bench.triggerer(), job, route=None)
    await until(lambda: "Reattached" in bench.log)
    bench.answer(request, "first")
    assert await after == "first"

    bench.start(bench.triggerer(), bench.job("keeps a receiver running"))
    bench.answer(request, "duplicate", status=500)
    await until(lambda: bench.sqs.count(bench.results) == 0)
    assert await bench.start(bench.triggerer(), job, route=None) == "first"
    assert list(await bench.take(1)) == ["keeps a receiver running"]


def test_a_wait_is_cancelled_even_as_it_ends():
    async def cancel_as_it_ends():
        event = asyncio.get_running_loop().create_future()
        waiting = asyncio.create_task(within(event, 60))
        await asyncio.sleep(0)
        event.set_result(None)
        waiting.cancel()
        await asyncio.wait([waiting])
        return waiting.cancelled()

    assert asyncio.run(cancel_as_it_ends())


@both_kinds
@scenario
async def test_the_next_try_is_a_new_job(bench):
    triggerer, job = bench.triggerer(), bench.job()
    first = bench.start(triggerer, job)
    [old] = (await bench.take(1)).values()
    await until(lambda: bench.has_stored(old["MessageId"]))
    bench.database.change_task(job, try_number=2)
    assert await first is None
    second = bench.start(triggerer, replace(job, owner=job.owner._replace(try_number=2)))
    [new] = (await bench.take(1)).values()
    bench.answer(old, "stale")
    await until(lambda: bench.sqs.count(bench.results) == 0)
    bench.answer(new, "fresh")
    assert await second == "fresh"
    assert "cannot be cancelled, so the job goes on. On SQS, that needs [dagwright] store_url" in bench.log


@scenario
async def test_a_refused_request_holds_up_no_other(bench):
    triggerer = bench.triggerer()
    bench.sqs.client.set_queue_attributes(QueueUrl=bench.requests, Attributes={"MaximumMessageSize": "1024"})
    refused = {
        "shorter than 1024": bench.start(triggerer, bench.job("x" * 2000)),
        "SQS forbids": bench.start(triggerer, bench.job("\x00")),
        "does not exist": bench.start(triggerer, bench.job(queue_url=bench.requests + "-missing")),
    }
    good = bench.start(triggerer)
    for cause, job in refused.items():
        with pytest.raises(Refused, match=cause):
            await job
    bench.answer((await bench.take(1))["{}"], "fine")
    assert await good == "fine"


@scenario
async def test_no_job_is_sent_whose_result_could_not_be_received(bench):
    with pytest.raises(Refused, match="result could not be received"):
        await bench.start(bench.triggerer(result_queue_url=bench.results + "-missing"))
    assert bench.sqs.count(bench.requests) == 0


@scenario
async def test_throttling_and_outages_are_waited_out(bench):
    bench.relay.throttling = True
    job = bench.start(bench.triggerer())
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
        await bench.start(bench.triggerer(), bench.job(deadline=time.time() + 0.3))


@scenario
async def test_a_result_that_comes_just_before_the_deadline_is_kept_for_its_task(bench):
    job = bench.database.start_job("m", ON_WORKER, deadline=time.time())
    bench.database.answer(job, "in time")
    answer = await bench.triggerer().run(job, ON_WORKER, SimpleNamespace(log=print))
    assert (answer.body, bench.has_stored(f"live/result/{job.key}")) == (None, True)


@scenario
async def test_waiting_costs_the_same_for_any_number_of_jobs(bench):
    triggerer, statements = bench.triggerer(queue_wait_threshold_secs=60), []
    jobs = [bench.start(triggerer, bench.job(str(number))) for number in range(100)]
    await until(lambda: sum(key.startswith("sent/") for key in bench.database.rows()) == 100)
    assert bench.relay.calls["SendMessageBatch"] == 10
    event.listen(bench.database.engine, "before_cursor_execute", lambda *each: statements.append(each[2]))
    await until(lambda: len(statements) >= 20)
    assert {each.split()[0] for each in statements} == {"SELECT"}
    assert not [each for each in statements if "asset_state_store.value" in each]
    assert not any(job.done() for job in jobs)


@scenario
async def test_unusable_settings_fail_the_job(bench):
    for settings, complaint in [
        ({"result_queue_url": None}, "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL"),
        ({"request_queue_url": None}, "AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL"),
        ({"request_queue_url": bench.results}, "separate queues"),
    ]:
        with pytest.raises(SettingError, match=complaint):
            await bench.start(bench.triggerer(**settings))


@scenario
async def test_a_ledger_of_a_later_format_fails_the_job(bench):
    bench.database.start_job()
    bench.database.sql("""update asset_state_store set value = '{"format": 3}' where key = 'ledger'""")
    with pytest.raises(FormatError):
        await bench.start(bench.triggerer())


@scenario
async def test_a_job_whose_sending_was_never_recorded_is_found_by_its_key(bench):
    job = bench.database.start_job(route=None)
    bench.report(job, 200, "found")
    triggerer = bench.triggerer()
    await until(lambda: bench.has_stored("found"))
    assert await bench.start(triggerer, job) == "found"
    assert bench.sqs.count(bench.requests) == 0


@scenario
async def test_a_job_outlives_the_clearing_of_the_assets_state(bench):
    job = bench.start(bench.triggerer())
    [request] = (await bench.take(1)).values()
    await until(lambda: bench.has_stored(request["MessageId"]))
    bench.database.sql("delete from asset_state_store")
    await until(lambda: bench.has_stored(request["MessageId"]))
    bench.answer(request, "still")
    assert (await job, bench.relay.calls["SendMessageBatch"]) == ("still", 1)


@scenario
async def test_a_result_that_the_database_refuses_as_an_xcom_goes_to_its_trigger(bench):
    table = "xcom_v2" if bench.database.sql("select 1 from sqlite_master where name = 'xcom_v2'") else "xcom"
    refuse = f"before insert on {table} when new.value like '%poison%' begin select raise(abort, 'no'); end"
    bench.database.sql(f"create trigger refuse {refuse}")
    triggerer = bench.triggerer()
    jobs = [bench.start(triggerer, bench.job(word)) for word in ("poison", "food")]
    for word, request in (await bench.take(2)).items():
        bench.answer(request, word)
    assert await asyncio.gather(*jobs) == ["poison", "food"]
    assert "poison" not in bench.log


@scenario
async def test_output_crosses_triggerers_and_processes_in_order_and_masked(bench):
    bench.patch("os.environ", dict(channel.os.environ))
    spawn(channel.serve(channel.open_channel(), bench.triggerer()))
    remote, job = channel.RemoteExchange(), bench.job(secrets=["hunter22"])
    bench.triggerer()
    ending = bench.start(remote, job)
    await bench.take(1)
    bench.report(job, update=Update(delivery=1, sequence=0, lines=["100% of hunter22"], progress=0.25, note="a"))
    await until(lambda: "Progress" in bench.log)
    bench.report(job, 200, 7, update=Update(delivery=1, sequence=2, lines=["last"]))
    await until(lambda: bench.has_stored("live/result"))
    bench.report(job, update=Update(delivery=1, sequence=1, lines=["overtaken"], note="b"))
    assert await ending == 7
    assert bench.log.splitlines()[1:] == ["100% of ***", "Progress: 25% a", "overtaken", "Progress: 25% b", "last"]
    # That result was left to the trigger, which stores it and then has the task ended.
    assert (await remote.end_task(job.key) is not None, bench.database.task(job).state) == (True, "success")
    with pytest.raises(Refused, match="does not exist"):
        await bench.start(remote, bench.job(queue_url=bench.requests + "-missing"))
    with pytest.raises(asyncio.TimeoutError):
        await bench.start(remote, bench.job(deadline=time.time()))


@scenario
async def test_a_job_is_cancelled_when_its_task_moves_on_or_its_time_is_up(bench):
    triggerer = bench.triggerer(store_url=bench.store.url, history_secs=0)
    running, queued, kept = bench.job("1", name="running", is_stored=True), bench.job("2"), bench.job("3")
    bench.store.put("requests", running.key, "large")
    endings = [bench.start(triggerer, job) for job in (running, queued, kept)]
    await bench.take(3)
    bench.report(running, update=Update(delivery=1, sequence=0))
    await until(lambda: bench.database.record(running).state == "running")
    bench.database.change_task(running, state="failed")
    bench.database.change_task(queued, state="scheduled", next_method="__fail__")
    assert await asyncio.gather(*endings[:2]) == [None, None]
    with pytest.raises(asyncio.TimeoutError):
        await bench.start(triggerer, late := bench.job(deadline=time.time() + 1))

    jobs = {"cancelled": running, "abandoned": queued, "timed out": late, "waiting": kept}
    assert [bench.database.record(job).state for job in jobs.values()] == list(jobs)
    assert bench.store.cancelled([job.key for job in jobs.values()]) == {running.key, queued.key, late.key}
    assert ("Job running was cancelled.\n" in bench.log, bench.log.count("Ergo's, the job goes on")) == (True, 2)
    for job in (running, queued, late):
        bench.report(job, 503)
    await until(lambda: not list(bench.folder.rglob("*.dagwright")))


@scenario
async def test_a_cancellation_still_stops_a_second_copy_once_the_first_has_answered(bench):
    ending = bench.start(bench.triggerer(store_url=bench.store.url), job := bench.job())
    await bench.take(1)
    bench.database.change_task(job, state="failed")
    assert await ending is None
    bench.report(job, 503)
    await until(lambda: bench.sqs.count(bench.results) == 0)
    assert bench.store.cancelled([job.key]) == {job.key}


@scenario
async def test_the_log_says_that_a_job_goes_on_if_its_worker_cannot_stop_it(bench):
    triggerer = bench.triggerer(store_url=bench.store.url)
    for obstacle, state, phrase in [
        ("thread", "cancelled", "It runs as a thread, so the job goes on until"),
        ("no store", "abandoned", "so the job goes on. Its worker cannot read"),
    ]:
        ending = bench.start(triggerer, job := bench.job())
        await bench.take(1)
        bench.report(job, update=Update(delivery=1, sequence=0, obstacle=obstacle))
        await until(lambda job=job: bench.database.record(job).state == "running")
        bench.database.change_task(job, state="failed")
        assert (await ending, bench.database.record(job).state, phrase in bench.log) == (None, state, True)
    assert "was cancelled" not in bench.log


@scenario
async def test_a_cancellation_outlasts_an_outage_and_needs_no_trigger(bench):
    job, cancel = bench.job(), bench.store.cancel

    def fail(_):
        raise Unavailable("the store is down")

    ending = bench.start(bench.triggerer(store_url=bench.store.url), job)
    await bench.take(1)
    bench.store.cancel = fail
    bench.database.change_task(job, state="failed")
    await until(lambda: "could not be cancelled yet" in bench.log)
    ending.cancel()
    bench.store.cancel = cancel
    await until(lambda: bench.store.cancelled([job.key]))


@scenario
async def test_a_request_is_withdrawn_if_its_task_moves_on_while_the_queue_is_down(bench):
    bench.relay.throttling, job = True, bench.job()
    ending = bench.start(triggerer := bench.triggerer(), job)
    await until(lambda: bench.has_stored("Slow down"))
    bench.database.change_task(job, state="failed")
    assert await ending is None
    await asyncio.sleep(0.2)
    bench.relay.throttling = False
    bench.start(triggerer, bench.job("next"))
    assert (list(await bench.take(1)), bench.sqs.count(bench.requests)) == (["next"], 0)
