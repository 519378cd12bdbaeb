"""What a module loads, opens or starts at import is there for its jobs."""

import os
import sys
from contextlib import contextmanager

import pytest

from dagwright.offload.settings import queue_environment
from tests.support.processes import free_port, kill_tree, spawn
from tests.support.redis import RedisServer

START = """
import os, socket, sys, time
from concurrent.futures import ThreadPoolExecutor
from dagwright.worker import Worker

with open("imports", "a") as file:
    file.write("x")
worker = Worker(concurrency=2)
worker.job("pid")(lambda: os.getpid())
"""
END = """
if __name__ == "__main__":
    worker.run(*sys.argv[1:])
"""
MODEL = "model = b'1' * 150_000_000\n"
# No machine has room for so many copies.
CROWDED = "worker.concurrency = 1_000_000\n"
THREAD = """
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
worker.job("use")(lambda: pool.submit(int, "7").result())
"""
CONNECTION = """
connection, server = socket.socketpair()
server.send(b"7")
worker.job("use")(lambda: int(connection.recv(1)))
worker.job("alone", exclusive=True)(lambda: [os.getpid(), len(connection.recv(1))])
"""
LOCK = """
import threading
lock, forked = threading.Lock(), threading.Event()
if "dagwright.cli.worker" in sys.modules:
    lock.acquire()
    (thread := threading.Thread(target=lambda: forked.wait() and lock.release())).start()
    os.register_at_fork(after_in_parent=lambda: (forked.set(), thread.join(), time.sleep(0.1)))
worker.job("use")(lambda: lock.acquire(timeout=5))
"""
PORT = "metrics = socket.create_server(('127.0.0.1', int(os.environ['METRICS_PORT'])))\n"
POOLS = """
import boto3, multiprocessing, redis
sqs, cache = boto3.client("sqs"), redis.Redis.from_url(os.environ["CACHE"])
sqs.list_queues(), cache.ping()
statsd, arrived = socket.socket(type=socket.SOCK_DGRAM), multiprocessing.get_context("fork").Barrier(2)
table = open("jobs.py", "rb", buffering=0)

@worker.job
def use():
    arrived.wait(30)
    return [sqs.list_queues()["ResponseMetadata"]["RetryAttempts"], cache.ping(), table.read(10).decode()]
"""


@pytest.fixture
def serving(client, tmp_path):
    @contextmanager
    def serve(source, *, as_script=False, **variables):
        (tmp_path / "jobs.py").write_text(START + source + END)
        variables |= dict(zip(queue_environment(tmp_path), client.urls, strict=True))
        command = ["jobs.py", *client.urls] if as_script else ["-m", "dagwright.worker", "jobs:worker"]
        process = spawn([sys.executable, *command], tmp_path / "log", os.environ | variables, cwd=tmp_path)
        try:
            yield process
        finally:
            kill_tree(process)
        assert RedisServer.password not in (tmp_path / "log").read_text()

    return serve


@pytest.mark.parametrize(
    ("source", "as_script", "imports", "has_processes"),
    [
        pytest.param(MODEL + THREAD, False, 2, True, id="room"),
        pytest.param(CROWDED + THREAD, False, 1, False, id="no room"),
        pytest.param(THREAD, True, 1, False, id="script", marks=pytest.mark.long),
        pytest.param(PORT + THREAD, False, 2, False, id="port", marks=pytest.mark.long),
    ],
)
def test_a_job_has_the_thread_that_its_module_started(
    client, serving, tmp_path, source, as_script, imports, has_processes
):
    with serving(source, as_script=as_script, METRICS_PORT=str(free_port())) as process:
        assert (client.ask("use")["data"], client.ask("pid")["data"] != process.pid) == (7, has_processes)
    assert len((tmp_path / "imports").read_text()) == imports
    assert ("Jobs run as threads" in (tmp_path / "log").read_text()) != has_processes


def test_a_thread_that_ends_just_after_the_fork_leaves_no_job_hanging_on_its_lock(client, serving):
    with serving(LOCK):
        assert client.ask("use")["data"] is True


def test_a_connection_stays_with_the_worker_and_an_exclusive_job_still_has_a_process(client, serving):
    with serving(CONNECTION, as_script=True) as process:
        pid, received = client.ask("alone")["data"]
        assert (pid != process.pid, received, client.ask("use")["data"]) == (True, 0, 7)


@pytest.mark.usefixtures("sqs")
def test_a_model_is_shared_by_processes_whose_clients_connect_anew(client, serving, redis_server, tmp_path):
    with serving(MODEL + POOLS, CACHE=redis_server.url) as process:
        client.submit("use")
        client.submit("use")
        assert [client.result()["data"] for _ in range(2)] == [[0, True, START[:10]]] * 2
        assert client.ask("pid")["data"] != process.pid
    assert (tmp_path / "imports").read_text() == "x"
