"""Offloading on a real scheduler and triggerer, with PostgreSQL and a local SQS server."""

import argparse
import os
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.offload.relay import Relay
from tests.support.cluster import Cluster
from tests.support.ministack import Ministack
from tests.support.postgres import Postgres
from tests.support.processes import kill_tree, spawn, wait_for

ROOT = Path(__file__).parents[1]
LONE_RUNS = 5
WATCH_SECONDS = 20
DAGS = """
import os

from airflow.sdk import DAG, task

from benchmarks.offload_peer import PollingOperator
from dagwright.offload import OffloadOperator


@task
def numbers(dag_run):
    return [{"number": number} for number in range(dag_run.conf["count"])]


with DAG("lone_fast"):
    OffloadOperator(task_id="job", job="double", data={"number": 0})
with DAG("lone_on_worker"):
    OffloadOperator(task_id="job", job="double", python_callable=lambda: {"number": 0})
with DAG("lone_plain"):
    PollingOperator(task_id="job", data={"number": 0})
with DAG("burst"):
    OffloadOperator.partial(task_id="job", job="double").expand(data=numbers())
with DAG("burst_plain"):
    PollingOperator.partial(task_id="job").expand(data=numbers())
with DAG("waiting"):
    OffloadOperator.partial(task_id="job", job="double", queue_url=os.environ["UNSERVED_URL"]).expand(data=numbers())
"""


@contextmanager
def deployment(postgres, ministack):
    """A fresh Airflow whose AWS calls pass a counting relay, and a worker whose calls do not."""
    sqs = ministack.client("sqs")
    requests, results, unserved = (sqs.create_queue(QueueName=uuid.uuid4().hex)["QueueUrl"] for _ in range(3))
    env = ministack.env | {
        "PYTHONPATH": str(ROOT),
        "UNSERVED_URL": unserved,
        "AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL": requests,
        "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL": results,
        # Cosmos, which the dbt benchmark installs, listens for task events.
        "AIRFLOW__DAGWRIGHT__FAST_PATH": "ignore_listeners",
        # As many as a DAG may use by default. With fewer, the plain operator would leave the CPU idle.
        "AIRFLOW__CORE__PARALLELISM": "16",
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "300",
    }
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        relay = stack.enter_context(Relay(ministack.port))
        command = [sys.executable, "-m", "dagwright.worker", "benchmarks.offload_jobs:worker"]
        worker = spawn(command, home / "worker.log", os.environ | env)
        stack.callback(kill_tree, worker)
        airflow = Cluster(home, postgres.create_database(), env | {"AWS_ENDPOINT_URL_SQS": relay.url})
        (airflow.dags / "offloading.py").write_text(DAGS)
        stack.enter_context(airflow)
        if worker.poll() is not None:
            raise SystemExit((home / "worker.log").read_text())
        yield SimpleNamespace(airflow=airflow, relay=relay, sqs=sqs, unserved=unserved)


def timed_run(airflow, dag_id, count=1):
    """Seconds from the run's start to its last task's end, once every result has been checked."""
    run_id = airflow.trigger(dag_id, conf={"count": count})
    if airflow.wait_for_run(dag_id, run_id, timeout=3600) != "success":
        raise SystemExit(f"{dag_id} failed: {airflow.task_states(dag_id, run_id)}")
    here = {"dag": dag_id, "run": run_id}
    results = airflow.sql(
        "select value from xcom where dag_id = :dag and run_id = :run and task_id = 'job' order by map_index", **here
    )
    if [value for (value,) in results] != [2 * number for number in range(count)]:
        raise SystemExit(f"{dag_id} returned wrong results")
    [(span,)] = airflow.sql(
        "select max(task_instance.end_date) - min(dag_run.start_date) from task_instance "
        "join dag_run using (dag_id, run_id) where dag_id = :dag and run_id = :run",
        **here,
    )
    return span.total_seconds()


def lone(site, _):
    print(f"One instant job, from the run's start to the task's end (median and worst of {LONE_RUNS})")
    print(f"  the triggerer's first job  {timed_run(site.airflow, 'lone_fast'):5.1f} s")
    for dag_id, label, target in [
        ("lone_fast", "fast path", "   target: at most 5 s"),
        ("lone_on_worker", "started on a worker", ""),
        ("lone_plain", "plain deferrable operator", ""),
    ]:
        times = [timed_run(site.airflow, dag_id) for _ in range(LONE_RUNS)]
        print(f"  {label:26} {statistics.median(times):5.1f} s  {max(times):5.1f} s{target}")


def burst(site, count):
    print(f"A burst of {count:,} instant jobs, mapped over an upstream task's list")
    ours = timed_run(site.airflow, "burst", count)
    calls = dict(site.relay.calls)
    print(f"  Dagwright                  {ours:5.0f} s")
    print(f"  SQS calls a job            {sum(calls.values()) / count:5.2f}     target: at most 0.5   {calls}")
    plain = timed_run(site.airflow, "burst_plain", count)
    print(f"  plain deferrable operator  {plain:5.0f} s")
    print(f"  ratio                      {plain / ours:5.1f} x   target: at least 3 x")


def waiting(site, count):
    def queued():
        attributes = site.sqs.get_queue_attributes(QueueUrl=site.unserved, AttributeNames=["All"])["Attributes"]
        return int(attributes["ApproximateNumberOfMessages"])

    def mailbox_calls():
        scans = "select seq_scan + idx_scan from pg_stat_user_tables where relname = 'asset_state_store'"
        return site.airflow.sql(scans)[0][0]

    print(f"A triggerer whose jobs are waiting (memory as PSS; calls a second over {WATCH_SECONDS} s)")
    triggerer = psutil.Process(site.airflow.processes["triggerer"].pid)
    for total in (count // 10, count):
        site.airflow.trigger("waiting", conf={"count": total - queued()})
        wait_for(lambda total=total: queued() >= total, "the jobs to be sent", timeout=1800, interval=1)
        time.sleep(5)
        before = site.relay.calls.total(), mailbox_calls()
        time.sleep(WATCH_SECONDS)
        after = site.relay.calls.total(), mailbox_calls()
        sqs_rate, mailbox_rate = ((end - start) / WATCH_SECONDS for start, end in zip(before, after, strict=True))
        memory = sum(each.memory_full_info().pss for each in [triggerer, *triggerer.children(recursive=True)])
        print(f"  {total:5,} jobs   {memory / 2**20:5.0f} MiB   SQS {sqs_rate:.2f}   mailbox {mailbox_rate:.2f}")


PARTS = {"lone": lone, "waiting": waiting, "burst": burst}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--jobs", type=int, default=1000, help="the size of the burst and of the larger wait")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    sys.stdout.reconfigure(line_buffering=True)
    with Postgres() as postgres, Ministack() as ministack:
        ministack.client("s3").create_bucket(Bucket="results")
        for name in arguments.parts or PARTS:
            with deployment(postgres, ministack) as site:
                PARTS[name](site, arguments.jobs)


if __name__ == "__main__":
    main()
