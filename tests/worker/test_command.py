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
from tests.support.processes import is_alive, wait_for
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
