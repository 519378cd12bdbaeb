"""The whole example on a real scheduler, while its parts are killed and paused at random. A ledger judges the end."""

import argparse
import contextlib
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import psutil
import yaml

from benchmarks.soak_judge import is_bad_day, leftovers, wrong_results
from tests.support.cluster import Cluster
from tests.support.ministack import Ministack
from tests.support.postgres import Postgres
from tests.support.processes import kill_tree, spawn

EXAMPLE = Path(__file__).parents[1] / "examples/shop"
FIRST_DAY = date(2026, 1, 1)
SERVICES = ("api-server", "dag-processor", "scheduler", "triggerer", "triggerer:2")
LAST_RUNS = 4
WORKERS = ("worker", "worker:2")

# The ledger is a file that only the jobs write, so it owes nothing to Airflow's database.
JOBS = """
import json, os, time
from dagwright.worker import current_job

@worker.job
def echo(day: str, number: int):
    time.sleep(number % 4)
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(json.dumps([day, number, current_job().key]) + "\\n")
    return {"day": day, "number": number, "key": current_job().key}

@worker.job
def doomed():
    raise RuntimeError("as planned")
"""

AUDIT = "select {{ \"error('as planned')\" if var('day', '') in BAD_DAYS else 1 }} as verdict from {{ ref('orders') }}"

# Airflow's defaults take five minutes to notice a lost task, and offloading keeps a day of history.
SETTINGS = {
    "AIRFLOW__DAGWRIGHT__HISTORY_SECS": "30",
    "AIRFLOW__SCHEDULER__PARSING_CLEANUP_INTERVAL": "10",
    "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "10",
    "AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD": "20",
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "40",
    "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT": "90",
    "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL": "10",
}


def write_project(folder, days, jobs_a_day):
    """The example, reading from S3, with more jobs a day, one that must fail, and a model that fails on bad days."""
    project = shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("landing", "*.duckdb", ".dagwright"))
    file = project / "dags/orders.yml"
    dag = yaml.safe_load(file.read_text())["orders"]
    dag["schedule"]["value"] |= {"path": "s3://shop/orders_{{ ds }}.csv", "start": days[0], "end": days[-1]}
    dag |= {"max_active_runs": 8, "max_active_tasks": 64, "default_args": {"retries": 8, "retry_delay": 2}}
    warehouse = dag["tasks"][1]
    warehouse |= {"build_args": {"pool": "duckdb"}, "vars": {"day": "{{ ds }}"}}
    audit = AUDIT.replace("BAD_DAYS", repr([str(day) for day in days if is_bad_day(day)]))
    (project / "dbt/models/audit.sql").write_text("{{ config(materialized='table') }}\n" + audit)
    warehouse["node_converters"]["source"]["pool"] = "duckdb"
    del warehouse["node_converters"]["exposure"]
    items = [{"day": "{{ ds }}", "number": number} for number in range(jobs_a_day)]
    dag["tasks"] += [
        {"task_id": "echo", "offload": "echo", "expand": {"data": items}},
        {"task_id": "doomed", "offload": "doomed", "retries": 0},
    ]
    file.write_text(yaml.safe_dump({"orders": dag}))
    with (project / "include/jobs.py").open("a") as jobs:
        jobs.write(JOBS)
    return project


class Night:
    def __init__(self, cluster, postgres, ministack, rng):
        self.cluster, self.postgres, self.ministack, self.rng = cluster, postgres, ministack, rng
        self.workers = {}
        self.faults = Counter()
        self._deck = []

    def revive(self):
        """As a process supervisor would."""
        for name in SERVICES:
            if name in self.cluster.processes and self.cluster.processes[name].poll() is not None:
                self.cluster.kill(name)
            if name not in self.cluster.processes:
                self.cluster.start(name)
        for name in WORKERS:
            if name not in self.workers:
                command = [sys.executable, "-m", "dagwright.worker", "include.jobs:worker"]
                home = self.cluster.home
                self.workers[name] = spawn(command, home / f"{name}.log", self.cluster.env, cwd=home)

    def strike(self):
        """Victims are dealt from a deck, so a short night meets every kind too."""
        if not self._deck:
            kinds = [name for name in SERVICES if name != "dag-processor"] + [*WORKERS, "dbt", "queue", "database"]
            self._deck = self.rng.sample(kinds, len(kinds))
        victim = self._deck.pop()
        if victim in SERVICES:
            self.cluster.kill(victim)
        elif victim in WORKERS:
            kill_tree(self.workers.pop(victim))
        elif victim != "dbt":
            self._pause({"queue": self.ministack, "database": self.postgres}[victim].process)
        elif not self._kill_dbt():
            return
        self.faults[victim.partition(":")[0]] += 1

    def _pause(self, process):
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        for action in ("suspend", "resume"):
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    getattr(member, action)()
            time.sleep(self.rng.uniform(4, 10) if action == "suspend" else 0)

    def _kill_dbt(self):
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            with contextlib.suppress(psutil.NoSuchProcess):
                for each in psutil.Process(self.cluster.processes["scheduler"].pid).children(recursive=True):
                    if any(Path(word).name == "dbt" for word in each.cmdline()[:2]):
                        each.kill()
                        return True
            time.sleep(0.3)
        return False

    def end(self):
        for worker in self.workers.values():
            kill_tree(worker)


def live_through(night, days, minutes):
    """Files arrive a little out of order, over the first faults. Returns once every run has ended, or time is up."""
    s3, rng = night.ministack.client("s3"), night.rng
    waiting = sorted(enumerate(days), key=lambda each: each[0] + rng.uniform(0, 6))
    ended = "select count(*) from dag_run where dag_id = 'orders' and state in ('success', 'failed')"
    deadline, next_fault = time.monotonic() + 60 * minutes, time.monotonic() + 20
    while time.monotonic() < deadline and (done := night.cluster.sql(ended)[0][0]) < len(days):
        night.revive()
        if waiting:
            number, day = waiting.pop(0)
            rows = "".join(f"{number * 10 + order},{number + 1}.00,DE,DE\n" for order in range(3))
            s3.put_object(Bucket="shop", Key=f"orders_{day}.csv", Body=f"id,amount,billed_in,shipped_to\n{rows}")
        # The last runs are left in peace, so that somebody is there to collect the last duplicate results.
        if time.monotonic() > next_fault and done < len(days) - LAST_RUNS:
            night.strike()
            next_fault = time.monotonic() + rng.uniform(10, 25)
            print(f"  {done} of {len(days)} partitions ended; faults: {dict(night.faults)}", flush=True)
        time.sleep(2)


def wait_for_tidiness(night, queues, scratch):
    """Returns what is still left after three minutes."""
    deadline = time.monotonic() + 180
    while (left := list(leftovers(night.cluster, night.ministack, queues, scratch))) and time.monotonic() < deadline:
        night.revive()
        time.sleep(5)
    return left


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--partitions", type=int, default=60)
    parser.add_argument("--jobs-a-day", type=int, default=17)
    parser.add_argument("--minutes", type=float, default=40, help="when to stop waiting and judge")
    options = parser.parse_args()
    days = [FIRST_DAY + timedelta(number) for number in range(options.partitions)]
    project = write_project(Path(tempfile.mkdtemp(prefix="dagwright-soak-"), "shop"), days, options.jobs_a_day)
    began = time.monotonic()
    with Postgres() as postgres, Ministack() as ministack:
        ministack.client("s3").create_bucket(Bucket="shop")
        env = ministack.env | SETTINGS | {"PYTHONPATH": str(project), "LEDGER": str(project / "ledger")}
        queues = {
            name: ministack.client("sqs").create_queue(QueueName=name)["QueueUrl"] for name in ("request", "result")
        }
        env |= {f"AIRFLOW__DAGWRIGHT__{name.upper()}_QUEUE_URL": url for name, url in queues.items()}
        (scratch := project.parent / "tmp").mkdir()
        env |= {"TMPDIR": str(scratch), "XDG_CACHE_HOME": str(project.parent / "cache")}
        with Cluster(project, postgres.create_database(), env, SERVICES) as cluster:
            cluster.api("POST", "/pools", {"name": "duckdb", "slots": 1})
            night = Night(cluster, postgres, ministack, random.Random(options.seed))
            try:
                live_through(night, days, options.minutes)
                left = wait_for_tidiness(night, queues, scratch)
                cluster.kill("scheduler")
                wrongs = [*wrong_results(cluster, days, options.jobs_a_day), *left]
            finally:
                night.end()
    print(f"{night.faults.total()} faults in {time.monotonic() - began:.0f} s: {dict(night.faults)}")
    if wrongs:
        sys.exit("\n".join([*wrongs, f"The logs are in {project}."]))
    shutil.rmtree(project.parent)
    print("The ledger agrees.")


if __name__ == "__main__":
    main()
