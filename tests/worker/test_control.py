"""A job's output, progress and events; cancelling it; and bodies that pass through the store."""

import asyncio
import json
import logging
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from cryptography.fernet import Fernet

from dagwright.offload.protocol import read_result, request_message, stored_request
from dagwright.offload.queues import MAX_BYTES, Outgoing
from dagwright.offload.store import Store
from dagwright.worker import current_job, feed
from tests.support.processes import wait_for
from tests.worker.client import Client


def test_output_and_progress_arrive_while_the_job_runs(client, gate):
    @client.worker.job
    def talk():
        print("printed é")
        print("\x1b[31mto stderr\x1b[0m", file=sys.stderr)
        logging.getLogger("mine").warning("logged")
        os.write(1, b"not \xff text\n")
        subprocess.run([sys.executable, "-c", "print('from a child')"], check=True)
        for step in range(10_000):
            current_job().progress(step / 20_000, "fitting")
        gate.wait()
        print("no line break", end="")

    client.start()
    client.submit("talk", updates=True)
    updates = []
    while not updates or updates[-1].progress != 0.5:
        result = read_result(client.message().body)
        assert result.status == 0
        updates.append(result.update)
    gate.open()
    story = client.story()
    lines = [line for each in updates for line in each.lines] + story.lines
    assert lines.pop(2).endswith("WARNING logged")
    assert lines == ["printed é", "to stderr", "not \ufffd text", "from a child", "no line break"]
    assert [each.sequence for each in updates + story.updates] == list(range(len(updates + story.updates)))


def test_a_request_that_asks_for_no_updates_gets_ergos_one_result(client):
    @client.worker.job
    def talk():
        print("printed")
        current_job().progress(0.5)
        time.sleep(1.5)
        with pytest.raises(RuntimeError, match="asked for no updates"):
            current_job().emit(1)

    client.start()
    [message_id] = client.requests.send([Outgoing("{}", "talk", "1")])
    metadata = {"status": 200, "error": None}
    assert client.result() == {"taskId": "talk", "jobId": message_id, "data": None, "metadata": metadata}


def test_no_secret_is_in_the_output_however_it_is_written(client, monkeypatch, capfd):
    monkeypatch.setenv("OWN_TOKEN", "workers-own-1")
    monkeypatch.setenv("AIRFLOW__DAGWRIGHT__STORE_KEY", store_key := Fernet.generate_key().decode())

    @client.worker.job
    def leak(api_key: str, note: str):
        key = ["-----BEGIN RSA PRIVATE KEY-----\n", "MIIEvQIBADANBg\n", "-----END RSA PRIVATE KEY-----\n"]
        for piece in [api_key[:5], api_key[5:], "\n", *note.splitlines(keepends=True), "\n", *key]:
            os.write(1, piece.encode())
            time.sleep(0.02)
        print("x" * (feed.LINE_CHARACTERS - 7), api_key)
        subprocess.run("echo $OWN_TOKEN $AIRFLOW__DAGWRIGHT__STORE_KEY", shell=True, check=True)
        current_job().progress(1, "x" * 193 + " " + api_key)
        print("the end")

    client.start()
    note = "first-marked-line\nsecond-marked-line"
    client.submit("leak", json.dumps({"api_key": "named-key-1", "note": note}), secrets=[note], updates=True)
    story = client.story()
    shown = repr(story.updates) + capfd.readouterr().out
    assert shown.count("the end") == 2
    assert [each for each in ("named", "marked", "workers-own", "MIIE", store_key) if each in shown] == []


@pytest.mark.long
def test_a_flood_keeps_its_start_and_its_end(client, capfd):
    @client.worker.job
    def flood():
        os.write(1, b"first\n")
        sys.stdout.write("y" * 3 * MAX_BYTES + "\n")
        sys.stdout.write("".join(f"line {number}\n" for number in range(100_000)))

    client.start()
    client.submit("flood", updates=True)
    story = client.story()
    assert (story.lines[0], story.lines[2], story.lines[-1]) == ("first", "line 0", "line 99999")
    left_out = [int(line[1:].split()[0].replace(",", "")) for line in story.lines if "left out" in line]
    assert sum(left_out) + len(story.lines) - len(left_out) == 100_002
    assert max(len("".join(each.lines)) for each in story.updates) <= feed.UPDATE_BYTES
    assert capfd.readouterr().out.count("line ") == 100_000


@pytest.mark.parametrize("seed", range(5))
def test_lines_keep_their_order_and_their_bounds(seed, monkeypatch):
    monkeypatch.setattr(feed, "JOB_BYTES", 600_000)
    chance, lines, sent = random.Random(seed), feed.Lines(), []
    for number in range(5000):
        lines.add(f"{number} " + "é" * chance.choice([0, 10, 500, 5000]))
        if chance.random() < 0.02:
            sent += lines.take()
    lines.admit_tail()
    while lines.backlog:
        sent += lines.take()
    numbers = [int(line.split()[0]) for line in sent if not line.startswith("[")]
    assert (numbers[0], numbers[-1], numbers) == (0, 4999, sorted(set(numbers)))
    assert len("".join(sent).encode()) < 600_000 + 2 * feed.UPDATE_BYTES
    assert sum("Only its end will follow" in line for line in sent) == 1


@pytest.mark.parametrize("suffix", ["", ".fifo"])
def test_no_event_is_lost_or_reordered(redis_server, suffix):
    events = [{"n": number, "pad": "x" * (150_000 if number % 40 == 0 else 1)} for number in range(300)]
    with Client(redis_server.create(suffix), redis_server.create(suffix)) as client:

        @client.worker.job
        def stream():
            for event in events:
                current_job().emit(event)
            with pytest.raises(ValueError, match="too large"):
                current_job().emit("x" * 200_000)
            return "x" * (MAX_BYTES - 1000)

        client.start()
        client.submit("stream", updates=True)
        story = client.story()
    assert (story.result.status, story.events == events) == (200, True)
    assert [each.sequence for each in story.updates] == list(range(len(story.updates)))


def test_a_wrong_fraction_is_noted_and_costs_no_job(client):
    client.worker.job("percent")(lambda: [current_job().progress(each) for each in (float("nan"), -1, 50)])
    client.start()
    client.submit("percent", updates=True)
    story = client.story()
    assert (story.result.status, story.progress[-1], len(story.lines)) == (200, (1, ""), 1)
    assert "fraction from 0 to 1" in story.lines[0]


@pytest.mark.parametrize("backend", [pytest.param("embedded", marks=pytest.mark.long), "redis_server", "sqs"])
def test_a_cancelled_job_never_starts_or_is_stopped_with_its_children(request, backend, gate, tmp_path):
    store = Store(str(tmp_path / "store"))
    if backend == "embedded":
        urls = [f"sqlite:///{tmp_path}/q.db#{name}" for name in "ab"]
    else:
        urls = [request.getfixturevalue(backend).create() for _ in "ab"]
    with Client(*urls) as client:
        channel = store if backend == "sqs" else client.requests

        @client.worker.job
        def work():
            try:
                gate.wait(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            except Exception:
                pytest.fail("A job's own error handling must not catch the cancellation.")
            finally:
                (tmp_path / "tidied").touch()

        channel.cancel(["queued"])
        client.submit("work", key="queued", store_url=store.url)
        client.start()
        message = client.message()
        assert (read_result(message.body).status, message.attributes) == (503, {"dagwright.key": "queued"})
        assert gate.arrivals() == []
        client.submit("work", key="running", store_url=store.url)
        pids = gate.await_arrival()
        channel.cancel(["running"])
        assert client.story().result.status == 503
        assert ([pid for pid in pids if psutil.pid_exists(pid)], (tmp_path / "tidied").exists()) == ([], True)


@pytest.mark.long
def test_async_and_stubborn_jobs_are_stopped_too_and_no_other(client, gate, monkeypatch):
    monkeypatch.setattr("dagwright.worker.server.GRACE_SECONDS", 1.5)

    @client.worker.job
    async def sleepy():
        try:
            print("asleep")
            await asyncio.sleep(600)
        finally:
            await asyncio.sleep(0.05)
            print("tidied")

    @client.worker.job
    def stubborn():
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        gate.wait(subprocess.Popen(["sleep", "600"]).pid)

    client.worker.job("bystander")(lambda: gate.wait())
    client.start()
    client.submit("stubborn", key="stubborn")
    pids = gate.await_arrival()
    client.submit("bystander")
    client.submit("sleepy", key="sleepy", updates=True)
    while "asleep" not in client.message().body:
        pass
    client.requests.cancel(["sleepy", "stubborn"])
    stories = client.story(), client.story()
    assert [each.result.status for each in stories] == [503, 503]
    assert stories[0].lines + stories[1].lines == ["tidied"]
    assert not any(map(psutil.pid_exists, pids))
    gate.open()
    assert client.story().result.status == 200


def send_stored(client, store, name, body, key="large"):
    message = request_message(name, body, key=key, deadline=time.time() + 600, store_url=store.url, updates=True)
    store.put("requests", key, body)
    client.requests.send([stored_request(message)])


def test_large_requests_and_results_pass_through_the_store_encrypted(client, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DAGWRIGHT__STORE_KEY", key := Fernet.generate_key().decode())
    store, text = Store(str(tmp_path), key), "private " * 400_000
    client.worker.job("shout")(lambda text, api_key: print(api_key) or text.upper())
    client.start()
    send_stored(client, store, "shout", json.dumps({"text": text, "api_key": "named-key-1"}))
    story = client.story()
    assert (story.result.stored, story.lines) == (True, ["***"])
    assert read_result(store.get("results", "large")).data == text.upper()
    assert [b"private" in file.read_bytes().lower() for file in tmp_path.glob("*/*")] == [False, False]


def test_a_worker_without_the_key_says_so(client, tmp_path):
    client.worker.job("echo")(lambda text: text)
    client.start()
    send_stored(client, Store(str(tmp_path), Fernet.generate_key().decode()), "echo", '"text"')
    result = client.story().result
    assert (result.status, "the same store_key" in result.message) == (502, True)


def test_a_request_cannot_choose_where_its_result_is_written(client, tmp_path):
    client.worker.job("large")(lambda: "x" * MAX_BYTES)
    client.start()
    error = client.ask("large", store_url=str(tmp_path / "elsewhere"))["metadata"]["error"]
    assert ("STORE_URL for the worker" in error["message"], (tmp_path / "elsewhere").exists()) == (True, False)


@pytest.mark.long
def test_a_job_says_if_its_worker_cannot_see_cancellations(sqs, gate, tmp_path):
    with Client(sqs.create(), sqs.create()) as client:
        client.worker.job("wait")(lambda: gate.wait())
        client.submit("wait", store_url=str(tmp_path / "not mounted"), updates=True)
        client.start()
        while "a cancelled job goes on" not in (body := client.message().body):
            pass
        assert read_result(body).update.obstacle == "no store"
        gate.open()
        assert client.story().result.status == 200


def test_a_workers_own_path_to_the_store_wins_but_serves_only_those_who_ask(client, tmp_path):
    client.worker.job("large")(lambda: "x" * MAX_BYTES)
    client.start(store_url=str(tmp_path / "mounted"))
    assert client.ask("large")["metadata"]["status"] == 500
    assert client.ask("large", key="k", store_url=str(tmp_path / "airflows"))["metadata"]["stored"]
    assert len(Store(str(tmp_path / "mounted")).get("results", "k")) > MAX_BYTES


@pytest.mark.long
def test_a_result_above_the_queues_own_limit_goes_to_the_store(sqs, tmp_path):
    with Client(sqs.create(), sqs.create(MaximumMessageSize="1024")) as client:
        client.worker.job("large")(lambda: "x" * 2000)
        client.start()
        assert client.ask("large", key="k", store_url=Store(str(tmp_path)).url)["metadata"]["stored"]
    assert read_result(Store(str(tmp_path)).get("results", "k")).data == "x" * 2000


def test_a_worker_that_knows_no_store_finds_no_job_of_a_stored_requests_name():
    message = stored_request(request_message("score", '{"a": 1}', key="k", deadline=0))
    assert (message.group, message.attributes["dagwright.job"]) == ("needs-dagwright-store:score",) * 2
    assert json.loads(message.body) == {}


def test_an_ergo_worker_that_takes_a_group_for_a_name_has_no_data_to_run_it_on():
    message = stored_request(request_message("score", '{"a": 1}', key="k", deadline=0, group="other_job"))
    assert message.group == "other_job"
    with pytest.raises(json.JSONDecodeError):
        json.loads(message.body)


def test_threads_are_cancelled_one_by_one(client, gate):
    client.worker.processes = False

    @client.worker.job
    def plain():
        try:
            gate.wait()
        finally:
            print("tidied")

    @client.worker.job
    async def sleepy():
        gate.arrive()
        while len(gate.arrivals()) < 4:
            await asyncio.sleep(0.01)

    for name, key in [("plain", "a"), ("sleepy", "b"), ("sleepy", "c")]:
        client.submit(name, key=key, updates=key == "a")
    client.start()
    wait_for(lambda: len(gate.arrivals()) == 3, "all three", 40, 0.01)
    client.requests.cancel(["a", "b"])
    stories = client.story(), client.story()
    assert ([each.result.status for each in stories], stories[0].lines + stories[1].lines) == ([503, 503], ["tidied"])
    gate.arrive()
    assert client.story().result.status == 200


def test_on_sqs_only_the_first_to_claim_an_exclusive_job_runs_it(sqs, gate, tmp_path, caplog):
    store = Store(str(tmp_path / "store"))
    with Client(sqs.create(), sqs.create()) as client:
        client.worker.job("build", exclusive=True)(lambda: gate.arrive())
        # Other workers have these two: one as another message, and one as this very message.
        client.submit("build", key="repeated", store_url=store.url)
        store.claim("repeated", "the first message")
        store.claim("doubled", client.submit("build", key="doubled", store_url=store.url))
        client.start()
        wait_for(lambda: caplog.text.count("is a duplicate") == 2, "both duplicates")
        assert client.ask("build", key="new", store_url=store.url)["metadata"]["status"] == 200
        unclaimed = client.ask("build", key="elsewhere", store_url=str(tmp_path / "not mounted"))["metadata"]
        assert (unclaimed["status"], "cannot be claimed" in unclaimed["error"]["message"]) == (502, True)
    assert (len(gate.arrivals()), store.claim("new", "a later message")) == (1, "other message")
