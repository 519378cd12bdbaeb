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
from dagwright.worker import Worker

worker = Worker()

@worker.job
def double(number: int) -> int:
    return 2 * number
"""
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


def dagwright(server, count, concurrency):
    urls = server.create(), server.create()
    requests, results = map(open_queue, urls)
    messages = [
        request_message("double", f'{{"number":{each}}}', key=str(each), deadline=time.time() + 3600, updates=True)
        for each in range(count)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument("--concurrency", type=int, nargs="+", default=[2, 10])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Concurrency | Worker | Jobs a second | CPU ms a job |\n| --- | --- | --- | --- |")
    with RedisServer() as server:
        for concurrency in arguments.concurrency:
            speeds = {"Dagwright": [], "Celery": []}
            for _ in range(arguments.rounds):
                for name, run in zip(speeds, (dagwright, celery), strict=True):
                    server.client.flushall()
                    speed, answers = run(server, arguments.jobs, concurrency)
                    if sorted(answers) != [2 * number for number in range(arguments.jobs)]:
                        raise SystemExit(f"{name} returned wrong results")
                    speeds[name].append(speed)
            medians = {name: [*map(statistics.median, zip(*runs, strict=True))] for name, runs in speeds.items()}
            for name, (rate, cpu) in medians.items():
                print(f"| {concurrency} | {name} | {rate:,.0f} | {cpu:.2f} |")
            ratio = medians["Dagwright"][0] / medians["Celery"][0]
            print(f"| {concurrency} | Ratio, with a target of {TARGET} | {ratio:.1f} | |", flush=True)


if __name__ == "__main__":
    main()
