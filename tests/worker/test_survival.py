"""Whatever a job does to its process, the worker and the other jobs go on."""

import asyncio
import ctypes
import multiprocessing
import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import psutil
import pytest

from dagwright.offload.queues import open_queue
from dagwright.worker import current_job
from tests.support.processes import is_alive, wait_for
from tests.support.redis import RedisServer
from tests.worker.client import Client


def segfault():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


@pytest.mark.parametrize(
    ("die", "cause"),
    [
        (segfault, "was killed by SIGSEGV"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "memory ran out"),
        pytest.param(lambda: os.killpg(0, signal.SIGKILL), "SIGKILL", marks=pytest.mark.long),
        pytest.param(lambda: os._exit(7), "exited with code 7", marks=pytest.mark.long),
        pytest.param(
            lambda: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(60)),
            "its parent was killed",
            marks=pytest.mark.long,
        ),
    ],
    ids=["segfault", "memory", "group", "exit", "parent"],
)
def test_a_job_that_kills_its_process_fails_with_the_cause_and_spares_the_others(client, gate, tmp_path, die, cause):
    @client.worker.job
    def fatal():
        with (tmp_path / "deliveries").open("a") as file:
            file.write(f"{current_job().deliveries} ")
        print("about to die")
        die()

    client.worker.job("healthy")(lambda: gate.wait() or current_job().deliveries)
    for name in ("healthy", "healthy", "fatal"):
        client.submit(name, updates=name == "fatal")
    client.start()
    story = client.story()
    assert (story.result.status, (tmp_path / "deliveries").read_text()) == (500, "1 2 3 ")
    assert cause in story.result.message
    assert "about to die" in story.result.traceback
    assert die is not segfault or "in segfault" in story.result.traceback
    assert sum(cause in line for line in story.lines) == 2
    gate.open()
    assert [client.result()["data"] for _ in range(2)] == [1, 1]
    assert len(gate.arrivals()) == 2


def test_what_a_dead_job_started_has_ended_before_it_is_delivered_again(client, gate):
    @client.worker.job
    def twice():
        if current_job().deliveries > 1:
            return [pid for pid in gate.arrivals() if psutil.pid_exists(pid)]
        daemon = subprocess.check_output("setsid sleep 600 >/dev/null & echo $!", shell=True)
        gate.arrive(int(daemon), subprocess.Popen(["sleep", "600"]).pid)
        os._exit(1)

    client.start()
    assert (client.ask("twice")["data"], len(gate.arrivals())) == ([], 3)


def test_a_request_that_keeps_outliving_whole_workers_is_given_up(client, gate):
    client.worker.job("job")(lambda: gate.arrive())
    client.submit("job")
    for _ in range(13):
        client.requests.receive(1, wait=0, hide=0)
    client.start()
    assert "delivered 13 times" in client.story().result.message
    assert gate.arrivals() == []


def test_a_segfault_ends_its_job_though_the_program_has_a_handler(client, request):
    before = signal.signal(signal.SIGSEGV, lambda *_: None)
    request.addfinalizer(lambda: signal.signal(signal.SIGSEGV, before))
    client.worker.job(segfault)
    client.start()
    assert "SIGSEGV" in client.ask("segfault")["metadata"]["error"]["message"]


def square(number):
    current_job().progress(0.5, "in the pool")
    return number * number


def test_jobs_may_fork_and_use_process_pools(client):
    fork = multiprocessing.get_context("fork")

    @client.worker.job
    def pool():
        with fork.Pool(2) as processes:
            return processes.map(square, range(4))

    @client.worker.job
    def executor():
        with ProcessPoolExecutor(2, fork) as processes:
            return list(processes.map(square, range(4)))

    @client.worker.job
    def careless():
        if (child := os.fork()) == 0:
            return "child"
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    @client.worker.job
    def terminating():
        for _ in range(20):
            child = fork.Process(target=time.sleep, args=[600])
            child.start()
            child.terminate()
            child.join()
        return child.exitcode

    client.start()
    answers = [client.ask(name)["data"] for name in ("pool", "pool", "executor", "careless", "terminating")]
    assert answers == [[0, 1, 4, 9]] * 3 + [0, -signal.SIGTERM]
    client.submit("pool", updates=True)
    assert client.story().progress[-1] == (0.5, "in the pool")


def test_a_job_that_holds_the_gil_stays_hidden_and_holds_up_no_other(client, gate):
    client.worker.visibility = 4
    client.worker.job("gil")(lambda: gate.arrive() or ctypes.PyDLL(None).sleep(600))
    client.worker.job("other")(lambda: 1)
    client.submit("gil")
    client.start()
    gate.await_arrival()
    assert client.ask("other")["data"] == 1
    client.worker.stop()
    assert client.requests.receive(1, wait=5, hide=0) == []
    assert len(gate.arrivals()) == 1


def test_jobs_in_turn_share_a_process_with_its_cache_and_its_event_loop(client):
    cache = []

    @client.worker.job
    async def remember():
        cache.append(asyncio.get_running_loop())
        return len(cache), len(set(cache))

    client.start()
    assert [client.ask("remember")["data"] for _ in range(3)] == [[1, 1], [2, 1], [3, 1]]


def test_an_idle_process_that_dies_costs_no_job(client):
    client.worker.job("pid")(lambda: os.getpid())
    client.start()
    first = client.ask("pid")["data"]
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: not psutil.pid_exists(first), "its end", 40, 0.01)
    assert client.ask("pid")["data"] not in (first, None)


def test_processes_do_not_share_numpys_random_numbers(client, gate, monkeypatch):
    monkeypatch.setitem(sys.modules, "numpy.random", generator := random.Random(1))
    client.worker.job("draw")(lambda: gate.wait() or generator.random())
    client.submit("draw")
    client.submit("draw")
    client.start()
    wait_for(lambda: len(gate.arrivals()) == 2, "both jobs", 40, 0.01)
    gate.open()
    assert client.result()["data"] != client.result()["data"]


def test_a_jobs_own_threads_know_their_job(client):
    @client.worker.job
    def threaded():
        keys = []
        thread = threading.Thread(target=lambda: keys.append(current_job().key))
        thread.start()
        thread.join()
        return keys

    client.start()
    assert client.ask("threaded", key="k")["data"] == ["k"]


def test_when_the_queue_is_lost_only_an_exclusive_job_is_stopped_and_both_end_later(gate):
    with RedisServer("--appendonly", "yes", "--appendfsync", "always") as server:  # noqa: SIM117
        with Client(server.create(), server.create()) as client:
            client.worker.visibility = 4
            client.worker.job("alone", exclusive=True)(lambda: gate.wait() or os.getpid())
            client.worker.job("plain")(lambda: gate.wait() or os.getpid())
            client.submit("alone")
            client.start()
            [alone] = gate.await_arrival()
            client.submit("plain")
            plain = wait_for(lambda: gate.arrivals()[1:], "the second job", 40, 0.01)[0]
            server.stop()
            wait_for(lambda: not psutil.pid_exists(alone), "the exclusive job to be stopped", 40, 0.01)
            server.start()
            wait_for(lambda: len(gate.arrivals()) == 3, "its next delivery", 40, 0.01)
            gate.open()
            client.results = open_queue(client.urls[1])
            answers = {each["taskId"]: each["data"] for each in (client.result(), client.result())}
            assert answers == {"plain": plain, "alone": gate.arrivals()[2]}


SCRIPT = """
import os, subprocess, sys, time
from dagwright.worker import Worker

worker = Worker()
print("loading the model", flush=True)
MODEL = {"weight": 2}
worker.job("predict")(lambda x: MODEL["weight"] * x)

@worker.job
def linger():
    daemon = subprocess.check_output("setsid sleep 600 >/dev/null & echo $!", shell=True, text=True)
    with open("arrivals", "w") as file:
        file.write(f"{os.getpid()} {daemon}")
    time.sleep(600)

if __name__ == "__main__":
    worker.run(*sys.argv[1:])
"""


def test_a_script_loads_its_model_once_and_leaves_nothing_behind_when_killed(client, gate, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", *client.urls]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            client.submit("linger")
            gate.await_arrival()
            assert client.ask("predict", "21")["data"] == 42
            family = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
        assert process.communicate(timeout=40)[0] == b"loading the model\n"
    assert set(gate.arrivals()) <= {each.pid for each in family}
    wait_for(lambda: not any(map(is_alive, family)), "all of them to end", 40, 0.02)
