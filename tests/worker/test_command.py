import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from dagwright.offload.protocol import request_message
from dagwright.offload.queues import open_queue
from dagwright.offload.settings import queue_environment
from tests.support.processes import free_port, is_alive, wait_for
from tests.support.redis import RedisServer
from tests.worker.running import running_worker

JOBS = """
from __future__ import annotations

import sys, time
from pathlib import Path

from pydantic import BaseModel

from dagwright.worker import Worker

worker = Worker()


@worker.job
def wait(gate: Gate):
    Path("started").touch()
    while not gate.file.exists():
        time.sleep(0.01)
    return sorted({"airflow", "boto3"} & set(sys.modules))


class Gate(BaseModel):
    file: Path
"""


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "jobs.py").write_text(JOBS)
    return os.environ | queue_environment(tmp_path)


@pytest.fixture
def busy(tmp_path, environment):
    """A worker in the midst of a job, its log and its queues."""
    requests, results = map(open_queue, queue_environment(tmp_path).values())
    requests.send([request_message("wait", '{"gate": {"file": "open"}}', key="key", deadline=time.time() + 600)])
    log = tmp_path / "log"
    with log.open("w") as output, running_worker("jobs:worker", environment, output, tmp_path) as process:
        wait_for(lambda: (tmp_path / "started").exists() or process.poll() is not None, "the job", 60, 0.02)
        yield process, log, requests, results


def test_sigterm_finishes_the_running_job_and_airflow_is_never_imported(tmp_path, busy):
    process, log, requests, results = busy
    # As systemd does.
    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
        each.send_signal(signal.SIGTERM)
    wait_for(lambda: "Stopping after 1" in log.read_text(), "the worker to notice", interval=0.02)
    (tmp_path / "open").touch()
    assert process.wait() == 0
    [result] = results.receive(10, wait=0, hide=60)
    assert json.loads(result.body)["data"] == []
    assert requests.receive(10, wait=0, hide=60) == []


def test_a_second_signal_hands_the_job_back(busy):
    process, log, requests, results = busy
    process.send_signal(signal.SIGTERM)
    wait_for(lambda: "Stopping after 1" in log.read_text(), "the worker to notice", interval=0.02)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    wait_for(lambda: not any(map(is_alive, family)), "its processes to end", 40, 0.01)
    assert [request.deliveries for request in requests.receive(10, wait=0, hide=60)] == [2]
    assert results.receive(10, wait=0, hide=60) == []


@pytest.mark.parametrize(
    ("arguments", "code", "phrase"),
    [
        (["jobs.py"], 2, "is not MODULE:NAME"),
        (["absent:worker"], 2, "no module absent"),
        (["jobs:wroker"], 2, "Did you mean jobs:worker?"),
        (["jobs:worker", "--request-queue", "orders"], 2, "not a queue URL"),
        (["jobs:worker", "--request-queue", "sqlite:///absent/q.db#jobs"], 1, "does not exist"),
    ],
)
def test_a_wrong_call_is_explained(tmp_path, environment, arguments, code, phrase):
    command = [sys.executable, "-m", "dagwright.worker", *arguments]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment | {"COLUMNS": "300"}, capture_output=True, text=True, check=False
    )
    assert (done.returncode, phrase in done.stderr, "Traceback" in done.stderr) == (code, True, False)


WITH_A_THREAD = """
import os, socket
from concurrent.futures import ThreadPoolExecutor
from dagwright.worker import Worker

worker = Worker()
if port := os.environ.get("METRICS_PORT"):
    metrics = socket.create_server(("127.0.0.1", int(port)))
pool = ThreadPoolExecutor(1)
pool.submit(print, "warmed up").result()
worker.job("pooled")(lambda: pool.submit(int, "7").result())
worker.job("plain")(lambda: 7)
worker.job("fatal")(lambda: os._exit(1))
"""


@pytest.mark.parametrize("can_import_twice", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_module_that_starts_threads_is_imported_by_each_process_if_it_can_be(client, tmp_path, can_import_twice):
    (tmp_path / "jobs.py").write_text(WITH_A_THREAD)
    environment = os.environ | dict(zip(queue_environment(tmp_path), client.urls, strict=True))
    environment["METRICS_PORT"] = "" if can_import_twice else str(free_port())
    with (tmp_path / "log").open("w") as output, running_worker("jobs:worker", environment, output, tmp_path):
        assert client.ask("pooled" if can_import_twice else "plain")["data"] == 7
        assert "exited with code 1" in client.ask("fatal")["metadata"]["error"]["message"]
    log = (tmp_path / "log").read_text()
    assert ("processes=False" in log, "Serving" in log, RedisServer.password in log) == (
        not can_import_twice,
        True,
        False,
    )
