import asyncio
import json
import logging
import sys
import time
from dataclasses import replace
from datetime import date

import pytest
from pydantic import BaseModel

from dagwright.offload.protocol import request_message
from dagwright.offload.queues import MAX_BYTES, Outgoing, Refused, open_queue
from dagwright.worker import Worker, current_job
from tests.offload.relay import Relay
from tests.support.processes import wait_for
from tests.worker.client import Client, Gate


class Order(BaseModel):
    id: int
    day: date


@pytest.fixture
def client(tmp_path):
    with Client(f"sqlite:///{tmp_path}/q.db#requests", f"sqlite:///{tmp_path}/q.db#results") as client:
        yield client


def test_an_error_repeats_no_secret_of_the_request_or_the_worker(client, monkeypatch, caplog):
    monkeypatch.setenv("OWN_TOKEN", "workers-own-1")

    @client.worker.job
    def login(api_key: str, note: str):
        raise ValueError(f"refused {api_key} {note} {note!r} workers-own-1")

    client.start()
    body = json.dumps({"api_key": "named-key-1", "note": 'marked"by\\airflow'})
    error = client.ask("login", body, secrets=['marked"by\\airflow'])["metadata"]["error"]
    assert error["message"] == "ValueError: refused *** *** '***' ***"
    assert [each for each in ("named-key", "marked", "workers-own") if each in error["traceback"] + caplog.text] == []
    assert "api_key: Missing required argument" in client.ask("login")["metadata"]["error"]["message"]


@pytest.fixture(scope="module", params=[True, False], ids=["processes", "threads"])
def served(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("worker") / "q.db"
    with Client(f"sqlite:///{file}#requests", f"sqlite:///{file}#results") as client:
        job, client.worker.processes = client.worker.job, request.param

        @job("next_order")
        def following(order: Order, step: int = 1) -> Order:
            return Order(id=order.id + step, day=order.day)

        @job
        async def total(numbers: list[float]):
            await asyncio.sleep(0)
            return sum(numbers)

        @job
        async def whoami():
            return current_job().name, current_job().key, current_job().deliveries

        @job
        async def async_exit():
            sys.exit("gone")

        job("sync_key")(lambda: current_job().key)
        job("exit")(lambda: sys.exit("gone"))
        job("invalid_inside")(lambda: Order(id="x"))
        job("huge")(lambda: "x" * MAX_BYTES)
        job("huge_error")(lambda: {}["x" * MAX_BYTES])
        job("opaque")(lambda: object())
        job("lazy")(lambda: (1 / each for each in [0]))
        job("nan")(lambda: float("nan"))
        client.start()
        yield client


@pytest.mark.parametrize(
    ("name", "body", "data"),
    [
        ("next_order", '{"order": {"id": 1, "day": "2026-03-01"}, "step": "2"}', {"id": 3, "day": "2026-03-01"}),
        ("total", '{"numbers": [1, 2]}', 3.0),
        ("total", "[1, 2]", 3.0),
        ("whoami", "{}", ["whoami", "whoami{}", 1]),
        ("sync_key", "{}", "sync_key{}"),
    ],
)
def test_a_job_gets_validated_arguments_and_returns_json(served, name, body, data):
    result = served.ask(name, body, key=name + body[:2], group="any-group")
    assert (result["data"], result["metadata"]) == (data, {"status": 200, "error": None})


@pytest.mark.parametrize(
    ("name", "body", "status", "phrase"),
    [
        ("os.system", '"true"', 404, "has no job 'os.system'"),
        ("total", "{oops", 422, "not JSON"),
        ("total", "{}", 400, "numbers: Missing required argument"),
        ("total", '{"numbers": ["a"]}', 400, "numbers.0: Input should be a valid number"),
        ("total", '{"numbers": [], "numbres": 1}', 400, "numbres: Unexpected keyword argument"),
        ("invalid_inside", "{}", 500, "ValidationError"),
        ("exit", "{}", 500, "SystemExit: gone"),
        ("async_exit", "{}", 500, "SystemExit: gone"),
        ("huge", "{}", 500, "too large: 1,048,"),
        ("huge", "{}", 500, "[dagwright] store_url"),
        ("huge_error", "{}", 500, "KeyError: 'xxx"),
        ("opaque", "{}", 500, "result is not JSON"),
        ("lazy", "{}", 500, "ZeroDivisionError"),
        ("nan", "{}", 500, "result is not JSON"),
    ],
)
def test_a_failure_has_ergos_status_and_spares_the_worker(served, name, body, status, phrase):
    metadata = served.ask(name, body)["metadata"]
    assert metadata["status"] == status
    assert phrase in metadata["error"]["message"]
    assert served.ask("total", "[1]")["data"] == 1


def test_a_job_past_its_deadline_is_not_run(served):
    assert served.ask("total", "[1]", deadline=time.time() - 1)["metadata"]["status"] == 503


def test_ergos_own_requests_are_served(served):
    [message_id] = served.requests.send([Outgoing("{}", "sync_key", "1")])
    assert served.result()["data"] == message_id


def test_concurrency_is_bounded(client, tmp_path):
    gate = Gate(tmp_path)
    client.worker.job("wait")(lambda: gate.wait())
    for _ in range(5):
        client.submit("wait")
    client.start()
    wait_for(lambda: len(gate.arrivals()) == 3, "three jobs", interval=0.01)
    left = client.requests.receive(10, wait=0, hide=0)
    gate.open()
    assert len(left) == 2
    assert len({client.result()["jobId"] for _ in range(5)}) == 5


def test_two_messages_for_one_job_do_not_run_at_once(client, gate):
    client.worker.job("wait")(lambda: gate.wait())
    client.worker.job("other")(lambda: 1)
    # As on SQS, which drops no repeat.
    repeated = replace(request_message("wait", "{}", key="same", deadline=time.time() + 600), is_request=False)
    ids = set(client.requests.send([repeated, repeated]))
    client.start()
    gate.await_arrival()
    assert (client.ask("other")["data"], len(gate.arrivals())) == (1, 1)
    gate.open()
    assert {client.result()["jobId"] for _ in ids} == ids


@pytest.mark.long
def test_heartbeats_hide_a_long_job_even_if_it_blocks_the_async_loop(client, tmp_path):
    client.worker.processes = False
    gate = Gate(tmp_path)

    @client.worker.job
    async def block():
        gate.wait()

    client.worker.visibility, client.worker.concurrency = 3, 1
    client.submit("block")
    client.start()
    gate.await_arrival()
    stolen = client.requests.receive(1, wait=4, hide=0)
    gate.open()
    assert stolen == []
    assert client.result()["metadata"]["status"] == 200


@pytest.mark.parametrize("suffix", ["", pytest.param(".fifo", marks=pytest.mark.long)])
def test_the_result_is_sent_before_the_request_is_deleted(sqs, ministack, monkeypatch, suffix):
    requests, results = sqs.create(suffix), sqs.create(suffix)
    with Client(requests, results) as client, Relay(ministack.port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        client.worker.processes = False
        client.worker.job("cut")(lambda: setattr(relay, "down", True))
        client.submit("cut")
        client.start()
        wait_for(lambda: relay.calls["SendMessageBatch"] >= 2, "the worker to try again", interval=0.01)
        assert (sqs.count(requests), relay.calls["DeleteMessageBatch"]) == (1, 0)
        relay.down = False
        assert client.result()["metadata"]["status"] == 200
        wait_for(lambda: sqs.count(requests) == 0, "the request to go", interval=0.01)


def test_a_result_above_the_queues_own_limit_fails_clearly(sqs):
    with Client(sqs.create(), sqs.create(MaximumMessageSize="1024")) as client:
        client.worker.job("large")(lambda: "x" * 2000)
        client.start()
        assert "shorter than 1024 bytes" in client.ask("large")["metadata"]["error"]["message"]


@pytest.mark.parametrize("missing", [0, 1], ids=["requests", "results"])
def test_a_missing_queue_stops_the_worker_and_loses_no_request(sqs, missing):
    urls = [sqs.create(), sqs.create()]
    requests = urls[0]
    open_queue(requests).send([Outgoing("{}", "job", "1")])
    urls[missing] += "-missing"
    worker = Worker(processes=True)
    worker.job("job")(lambda: 1)
    with pytest.raises(Refused, match="does not exist"):
        worker.run(*urls)
    assert sqs.count(requests) == 1


def test_mistakes_in_registration_are_refused():
    worker = Worker()
    with pytest.raises(ValueError, match="has no jobs"):
        worker.run("a", "b")
    worker.job("twice")(lambda: 1)
    with pytest.raises(ValueError, match="already has"):
        worker.job("twice")(lambda: 2)
    with pytest.raises(ValueError, match="without spaces"):
        worker.job("two words")(lambda: 3)
    with pytest.raises(RuntimeError, match="only inside a job"):
        current_job()


def test_in_threads_jobs_share_memory_and_still_report(client, caplog):
    caplog.set_level(logging.INFO)
    client.worker.processes, seen = False, []

    @client.worker.job
    def note(api_key: str):
        seen.append(api_key)
        logging.getLogger("mine").info("using %s", api_key)
        print("printing", api_key[:5], end="")
        print(api_key[5:], end="")
        current_job().progress(0.5, "half")
        current_job().emit({"n": 1})

    client.start()
    client.submit("note", '{"api_key": "named-key-1"}', updates=True)
    story = client.story()
    assert (seen, story.lines, story.events) == (["named-key-1"], ["INFO using ***", "printing ***"], [{"n": 1}])
    assert (story.progress, story.updates[0].obstacle) == ([(0.5, "half")], "thread")
    with pytest.raises(ValueError, match="must be stoppable"):
        client.worker.job("alone", exclusive=True)


def test_requests_fetched_ahead_run_once_each_or_go_back_uncounted(redis_server, gate):
    with Client(redis_server.create(), redis_server.create()) as client:
        client.worker.job("quick")(lambda number: [number, current_job().deliveries])
        client.worker.job("slow")(lambda: gate.wait())
        for number in range(300):
            client.submit("quick", str(number))
        for _ in range(10):
            client.submit("slow")
        client.start()
        assert sorted(client.result()["data"] for _ in range(300)) == [[number, 1] for number in range(300)]
        left = []
        wait_for(lambda: left.extend(client.requests.receive(10, wait=1, hide=60)) or len(left) == 7, "the rest", 40, 0)
        wait_for(lambda: len(gate.arrivals()) == 3, "three slow jobs", 40, 0.01)
        assert {each.deliveries for each in left} == {1}
