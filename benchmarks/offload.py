"""Offloading on a real scheduler and triggerer, with PostgreSQL and a local SQS server."""

import argparse
import os
import random
import re
import statistics
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from dagwright.compat.version import AIRFLOW
from tests.offload.relay import Relay
from tests.offload.results import results_of
from tests.support.cluster import Cluster
from tests.support.ministack import Ministack
from tests.support.postgres import Postgres
from tests.support.processes import kill_tree, spawn, wait_for

ROOT = Path(__file__).parents[1]
LONE_RUNS = 3
WATCH_SECONDS = 5
DAGS = """
import os

from airflow.sdk import DAG, task

from benchmarks.offload_peer import FloorOperator, PollingOperator
from dagwright import load_yaml_dags
from dagwright.offload import OffloadOperator


@task
def numbers(dag_run):
    return [{"number": number} for number in range(dag_run.conf["count"])]


with DAG("lone_floor"):
    FloorOperator(task_id="job", data={"number": 0})
with DAG("lone_fast"):
    OffloadOperator(task_id="job", job="double", data={"number": 0})
with DAG("lone_on_worker"):
    OffloadOperator(task_id="job", job="double", python_callable=lambda: {"number": 0})
with DAG("burst_floor"):
    FloorOperator.partial(task_id="job").expand(data=numbers())
with DAG("burst"):
    OffloadOperator.partial(task_id="job", job="double").expand(data=numbers())
with DAG("burst_plain"):
    PollingOperator.partial(task_id="job").expand(data=numbers())
with DAG("large"):
    OffloadOperator.partial(task_id="job", job="megabyte").expand(data=numbers())
with DAG("waiting"):
    OffloadOperator.partial(task_id="job", job="double", queue_url=os.environ["UNSERVED_URL"]).expand(data=numbers())
load_yaml_dags(globals_dict=globals(), config_filepath=os.path.join(os.path.dirname(__file__), "wide.yml"))
"""


def wide_yaml(count):
    """Two DAGs with a task for each job."""
    task = "    - {{task_id: job{0}, offload: double, data: {{number: {0}}}}}\n".format
    return "".join(f"wide_{size}:\n  tasks:\n" + "".join(map(task, range(size))) for size in wide_sizes(count))


def wide_sizes(count):
    return max(1, count // 20), count // 2


@contextmanager
def deployment(postgres, ministack, count):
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
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "3600",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        relay = stack.enter_context(Relay(ministack.port))
        command = [sys.executable, "-m", "dagwright.worker", "benchmarks.offload_jobs:worker"]
        worker = spawn(command, home / "worker.log", os.environ | env)
        stack.callback(kill_tree, worker)
        airflow = Cluster(home, postgres.create_database(), env | {"AWS_ENDPOINT_URL_SQS": relay.url})
        (airflow.dags / "offloading.py").write_text(DAGS)
        (airflow.dags / "wide.yml").write_text(wide_yaml(count))
        stack.enter_context(airflow)
        beating = "select 1 from job where job_type = 'TriggererJob' and latest_heartbeat > start_date + interval '1 s'"
        wait_for(lambda: airflow.sql(beating), "the triggerer")
        if worker.poll() is not None:
            raise SystemExit((home / "worker.log").read_text())
        yield SimpleNamespace(airflow=airflow, relay=relay, sqs=sqs, unserved=unserved)


def timed_run(airflow, dag_id, count=1):
    """Seconds from the run's start to its last task's end, once every result has been checked."""
    run_id = airflow.trigger(dag_id, conf={"count": count})
    if airflow.wait_for_run(dag_id, run_id, timeout=3600) != "success":
        raise SystemExit(f"{dag_id} failed: {airflow.task_states(dag_id, run_id)}")
    results = results_of(airflow, dag_id, run_id)
    by_number = {int(re.sub(r"\D", "", task) or 0): value for task, value in results.items() if task.startswith("job")}
    if not dag_id.endswith("floor") and by_number != {number: 2 * number for number in range(count)}:
        raise SystemExit(f"{dag_id} returned wrong results")
    return run_seconds(airflow, dag_id, run_id)


def run_seconds(airflow, dag_id, run_id):
    [(span,)] = airflow.sql(
        "select max(task_instance.end_date) - min(dag_run.start_date) from task_instance "
        "join dag_run using (dag_id, run_id) where dag_id = :dag and run_id = :run",
        dag=dag_id,
        run=run_id,
    )
    return span.total_seconds()


def memory(airflow, *services):
    """MiB, as the PSS of these services and all their processes."""
    total = 0
    for service in services:
        parent = psutil.Process(airflow.processes[service].pid)
        for each in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += each.memory_full_info().pss
    return total / 2**20


def lone(site, _):
    labels = {"lone_floor": "floor", "lone_fast": "fast path", "lone_on_worker": "started on a worker"}
    first = timed_run(site.airflow, "lone_fast")
    chance, times = random.Random(1), {dag_id: [] for dag_id in labels}
    for _ in range(LONE_RUNS):
        for dag_id in labels:
            # Airflow's loops turn once a second, and each run should meet them at another point.
            time.sleep(chance.random())
            times[dag_id].append(timed_run(site.airflow, dag_id))
    floor = statistics.median(times["lone_floor"])
    print(f"One instant job, from the run's start to the task's end (median of {LONE_RUNS}, worst, added to the floor)")
    for dag_id, label in labels.items():
        median = statistics.median(times[dag_id])
        target = "   targets: at most 5 s, under 2 s added" if dag_id == "lone_fast" else ""
        print(f"  {label:26} {median:5.1f} s  {max(times[dag_id]):5.1f} s  {median - floor:+5.1f} s{target}")
    print(f"  {'a new triggerer, first job':26} {first:5.1f} s  {'':7}  {first - floor:+5.1f} s   target: at most 5 s")


def burst(site, count):
    def measure(label, dag_id, jobs):
        site.relay.calls.clear()
        with ThreadPoolExecutor(1) as thread:
            run, peak = thread.submit(timed_run, site.airflow, dag_id, jobs), 0
            while not run.done():
                peak = max(peak, memory(site.airflow, "scheduler", "triggerer"))
                wait([run], timeout=2)
        seconds, calls = run.result(), site.relay.calls.total() / jobs
        print(f"  {label:26} {jobs:5,} {seconds:6.1f} s {jobs / seconds:6.1f} a second {peak:6.0f} MiB {calls:5.2f}")
        return SimpleNamespace(seconds=seconds, rate=jobs / seconds, peak=peak, calls=calls)

    print("A burst of instant jobs, mapped over an upstream task's list unless each has a task")
    print("  (jobs, time, rate, peak PSS of scheduler, its workers and triggerer, SQS calls a job)")
    # The first task of a new worker process imports much.
    timed_run(site.airflow, "burst", 1)
    small, full = (measure("Dagwright", "burst", jobs) for jobs in (count // 10, count))
    floor = measure("floor", "burst_floor", count)
    narrow, wide = (measure("a YAML task for each job", f"wide_{jobs}", jobs) for jobs in wide_sizes(count))
    # At the full size this alone would take five minutes.
    plain = measure("plain deferrable operator", "burst_plain", max(1, count // 16))
    print(f"  rate, to the plain operator's  {full.rate / plain.rate:5.1f} x   target: at least 3 x")
    print(f"  time, to the floor's           {full.seconds / floor.seconds:5.2f} x   target: at most 1.25 x")
    print(f"  SQS calls a job                {full.calls:5.2f}     target: at most 0.5")
    print(f"  time, at ten times the jobs    {full.seconds / small.seconds:5.1f} x")
    print(f"  memory, at ten times the jobs  {full.peak / small.peak:5.1f} x")
    print(f"  time, at ten times the tasks   {wide.seconds / narrow.seconds:5.1f} x   target: at most 11 x")


def large(site, count):
    airflow, count = site.airflow, count // 5
    # PostgreSQL itself counts the large values that are written.
    airflow.sql("create table large_writes (place text)")
    airflow.sql(
        "create function count_large() returns trigger language plpgsql as $$ begin "
        "if pg_column_size(new.value) > 500000 then insert into large_writes values (tg_table_name); end if; "
        "return new; end $$"
    )
    for table in ("asset_state_store", "xcom_v2" if AIRFLOW >= (3, 4) else "xcom"):
        airflow.sql(
            f"create trigger large before insert or update on {table} for each row execute function count_large()"
        )
    alone = min(timed_run(airflow, "lone_fast") for _ in range(2))
    run_id, beside = airflow.trigger("large", conf={"count": count}), []
    wait_for(lambda: airflow.sql("select 1 from large_writes"), "the first large result")
    while not beside or airflow.run_state("large", run_id) == "running":
        beside.append(timed_run(airflow, "lone_fast"))
    if airflow.wait_for_run("large", run_id) != "success":
        raise SystemExit(f"large failed: {airflow.task_states('large', run_id)}")
    [(writes,)] = airflow.sql("select count(*) from large_writes")
    print(f"{count} results of 1 MiB, and beside them another DAG's jobs, one at a time, on the same queues and worker")
    print(f"  all {count} ended in             {run_seconds(airflow, 'large', run_id):5.1f} s")
    print(f"  times that each was stored   {writes / count:5.2f}     target: 1")
    print(f"  worst delay of {len(beside):2} other jobs {max(beside) - alone:5.1f} s   target: under 10 s")


def waiting(site, count):
    def queued():
        attributes = site.sqs.get_queue_attributes(QueueUrl=site.unserved, AttributeNames=["All"])["Attributes"]
        return int(attributes["ApproximateNumberOfMessages"])

    def ledger_calls():
        scans = "select seq_scan + idx_scan from pg_stat_user_tables where relname = 'asset_state_store'"
        return site.airflow.sql(scans)[0][0]

    print(f"A triggerer whose jobs are waiting (memory as PSS; calls a second over {WATCH_SECONDS} s)")
    for total in (count // 10, count):
        site.airflow.trigger("waiting", conf={"count": total - queued()})
        wait_for(lambda total=total: queued() >= total, "the jobs to be sent", timeout=1800, interval=1)
        time.sleep(5)
        before = site.relay.calls.total(), ledger_calls()
        time.sleep(WATCH_SECONDS)
        after = site.relay.calls.total(), ledger_calls()
        sqs_rate, ledger_rate = ((end - start) / WATCH_SECONDS for start, end in zip(before, after, strict=True))
        held = memory(site.airflow, "triggerer")
        print(f"  {total:5,} jobs   {held:5.0f} MiB   SQS {sqs_rate:.2f}   ledger {ledger_rate:.2f}")


# They share one Airflow, and the last two leave something behind in it.
PARTS = {"lone": lone, "burst": burst, "large": large, "waiting": waiting}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all but the last by default"
    )
    parser.add_argument(
        "--jobs", type=int, default=1000, help="the larger size of the burst and of the wait; a fifth as many are large"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    sys.stdout.reconfigure(line_buffering=True)
    with Postgres() as postgres, Ministack() as ministack:
        ministack.client("s3").create_bucket(Bucket="results")
        with deployment(postgres, ministack, arguments.jobs) as site:
            for name, part in PARTS.items():
                if name in (arguments.parts or list(PARTS)[:-1]):
                    part(site, arguments.jobs)


if __name__ == "__main__":
    main()
