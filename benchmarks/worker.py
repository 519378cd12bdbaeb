"""How many instant jobs one worker ends in a second on Redis, beside Celery at the same concurrency.

Both acknowledge a job only after it has run, and store its result in Redis. The queue is full before the worker starts.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
from celery import Celery

from dagwright.offload.protocol import read_result, request_message
from dagwright.offload.queues import open_queue
from tests.support.processes import kill_tree, spawn, wait_for
from tests.support.redis import RedisServer

TARGET = 2
# The first jobs also pay for starting processes.
WARM_UP = 0.2
OURS = """
from dagwright.worker import Worker, current_job

worker = Worker()

@worker.job
def double(number: int, text: str = "") -> int:
    return 2 * number

@worker.job
async def awaited(number: int, text: str) -> int:
    return 2 * number

@worker.job
def talking(number: int, text: str) -> int:
    print("Doubling", number)
    current_job().progress(0.5)
    return 2 * number
"""
# What else Dagwright's worker is timed with, and how many jobs that gets in relation to `--jobs`.
VARIANTS = {
    "Ten times the jobs": (10, {}),
    "Async": (1, {"job": "awaited"}),
    "A printed line and progress": (1, {"job": "talking"}),
    "Requests of 100 kB": (0.2, {"size": 100_000}),
    "FIFO, all in one group": (0.2, {"suffix": ".fifo"}),
}
CELERYS = """
import os
from celery import Celery

app = Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)

@app.task(name="double")
def double(number):
    return 2 * number
"""


def serve(command, source, server, count, ended):
    """Jobs a second, and milliseconds of the worker's CPU time for each."""

    def reached(number):
        wait_for(lambda: ended() >= number or worker.poll() is not None, "the jobs", 200, 0.01)
        if worker.poll() is not None:
            raise SystemExit(log.read_text())
        moment = time.monotonic(), ended()
        return *moment, sum(sum(each.cpu_times()[:2]) for each in [root, *root.children(recursive=True)])

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jobs.py").write_text(source)
        log = Path(folder, "log")
        worker = spawn([sys.executable, "-m", *command], log, os.environ | {"REDIS_URL": server.url}, cwd=folder)
        root = psutil.Process(worker.pid)
        try:
            first, last = reached(WARM_UP * count), reached(count)
        finally:
            kill_tree(worker)
    seconds, jobs, cpu = (after - before for before, after in zip(first, last, strict=True))
    return jobs / seconds, 1000 * cpu / jobs


def dagwright(server, count, concurrency, job="double", size=0, suffix=""):
    urls = server.create(suffix), server.create()
    requests, results = map(open_queue, urls)
    bodies = (json.dumps({"number": each, "text": "word " * (size // 5)}) for each in range(count))
    messages = [
        request_message(job, body, key=str(number), deadline=time.time() + 3600, updates=True)
        for number, body in enumerate(bodies)
    ]
    for start in range(0, count, requests.limits.batch):
        requests.send(messages[start : start + requests.limits.batch])
    options = ["--request-queue", urls[0], "--result-queue", urls[1], "--concurrency", concurrency]

    def ended():
        return count - server.count(urls[0])

    speed = serve(["dagwright.worker", "jobs:worker", *options], OURS, server, count, ended)
    answers = []
    while batch := results.receive(results.limits.batch, wait=0, hide=600):
        answers += [result.data for each in batch if (result := read_result(each.body)).status]
    return speed, answers


def celery(server, count, concurrency):
    with Celery(broker=server.url) as app, app.producer_or_acquire() as producer:
        for number in range(count):
            app.send_task("double", [number], producer=producer)
    others = server.client.dbsize()
    options = ["--concurrency", concurrency, "--without-gossip", "--without-mingle"]

    def ended():
        # Counting keys by name is slow, and near the end it is the only exact way.
        about = server.client.dbsize() - others
        return about if about < count - 20 else len(server.client.keys("celery-task-meta-*"))

    speed = serve(["celery", "-A", "jobs", "worker", *options, "--without-heartbeat"], CELERYS, server, count, ended)
    return speed, [json.loads(each)["result"] for each in server.client.mget(server.client.keys("celery-task-meta-*"))]


def measured(run, server, count, concurrency, **options):
    server.client.flushall()
    speed, answers = run(server, count, concurrency, **options)
    if sorted(answers) != [2 * number for number in range(count)]:
        raise SystemExit(f"{run.__name__} returned wrong results")
    return speed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=3000)
    parser.add_argument("--concurrency", type=int, nargs="+", default=[2, 10])
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()

    def show(label, run, count, concurrency, **options):
        speeds = [measured(run, server, count, concurrency, **options) for _ in range(arguments.rounds)]
        rate, cpu = map(statistics.median, zip(*speeds, strict=True))
        print(f"| {concurrency} | {label} | {count:,} | {rate:,.0f} | {cpu:.2f} |", flush=True)
        return rate

    print("| Concurrency | Worker | Jobs | Jobs a second | CPU ms a job |\n| --- | --- | --- | --- | --- |")
    with RedisServer() as server:
        for concurrency in arguments.concurrency:
            ours, peers = (show(run.__name__.title(), run, arguments.jobs, concurrency) for run in (dagwright, celery))
            print(f"| {concurrency} | Ratio, with a target of {TARGET} | | {ours / peers:.1f} | |")
        for label, (share, options) in VARIANTS.items():
            show(label, dagwright, int(share * arguments.jobs), arguments.concurrency[-1], **options)


if __name__ == "__main__":
    main()
