"""The Airflow side of a worker's queues, for tests without Airflow."""

import json
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from dagwright.offload.protocol import read_result, request_message
from dagwright.offload.queues import open_queue
from dagwright.worker import Worker
from tests.support.processes import wait_for


class Client:
    """Can run a worker in a thread."""

    def __init__(self, request_url, result_url):
        self.urls = request_url, result_url
        self.requests, self.results = map(open_queue, self.urls)
        self.worker = Worker(concurrency=3, visibility=60, processes=True)
        self.pool = ThreadPoolExecutor(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.worker.stop()
        self.worker.stop()
        self.pool.shutdown()

    def start(self, **options):
        self.running = self.pool.submit(self.worker.run, *self.urls, **options)
        # The worker forks first. A lock that this thread held just then would stay locked in every job's process.
        wait_for(lambda: self.worker._stop or self.running.done(), "the worker to start", 60, 0.005)

    def submit(self, name, body="{}", **options):
        options = {"key": uuid.uuid4().hex, "deadline": time.time() + 600} | options
        return self.requests.send([request_message(name, body, **options)])[0]

    def message(self):
        [message] = wait_for(lambda: self.results.receive(1, wait=1, hide=60), "a result", 40, 0)
        self.results.delete([message])
        return message

    def result(self):
        return json.loads(self.message().body)

    def ask(self, name, body="{}", **options):
        message_id = self.submit(name, body, **options)
        result = self.result()
        assert (result["taskId"], result["jobId"]) == (name, message_id)
        return result

    def story(self):
        """All that comes up to the next final result."""
        results = [read_result(self.message().body)]
        while not results[-1].status:
            results.append(read_result(self.message().body))
        updates = [each.update for each in results if each.update]
        return SimpleNamespace(
            result=results[-1],
            updates=updates,
            lines=[line for each in updates for line in each.lines],
            events=[event for each in updates for event in each.events],
            progress=[(each.progress, each.note) for each in updates if each.progress is not None],
        )


class Gate:
    """Where jobs wait for a test, whichever process they are in."""

    def __init__(self, folder):
        self._arrivals, self._opened = folder / "arrivals", folder / "opened"

    def arrive(self, *pids):
        with self._arrivals.open("a") as file:
            file.write("".join(f"{pid}\n" for pid in (os.getpid(), *pids)))

    def wait(self, *pids):
        self.arrive(*pids)
        wait_for(self._opened.exists, "the gate", 60, 0.01)

    def open(self):
        self._opened.touch()

    def arrivals(self):
        """Process ids."""
        return [int(pid) for pid in self._arrivals.read_text().split()] if self._arrivals.exists() else []

    def await_arrival(self):
        return wait_for(self.arrivals, "the job to start", 40, 0.01)
