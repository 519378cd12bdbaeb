"""Has the installed Dagwright write everything that it stores, and keeps that for `test_upgrade.py`.

Run it on a release that changed a stored format: `python -m tests.released.freeze format_2`.
"""

import getpass
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg2
from cryptography.fernet import Fernet

from tests.released.deployment import DAGWRIGHT, FERNET_KEY, HERE, HOME, Deployment
from tests.support.postgres import Postgres
from tests.support.processes import wait_for

# Jobs in flight must not expire while the fixture is in use, and a timeout may be a year at most.
PATIENCE = """
import datetime, dagwright.offload.operator
dagwright.offload.operator._LONGEST_TIMEOUT = datetime.timedelta.max
"""
WRITE_STUBS = "import dagwright; dagwright.YamlBundle(name='yaml').initialize()"


def command(airflow, *arguments):
    subprocess.run([DAGWRIGHT, *arguments], env=airflow.env, check=True)


def wait_for_tasks(airflow, dag_id, prefix, state):
    def reached():
        return {each for task, each in airflow.task_states(dag_id, "r").items() if task.startswith(prefix)} == {state}

    wait_for(reached, f"{dag_id}.{prefix}* to be {state}")


def queued(airflow, queue):
    with sqlite3.connect(airflow.home / "queues.db") as database:
        return database.execute("select count(*) from message where queue = ?", [queue]).fetchone()[0]


def begin(airflow):
    airflow.sql("create schema scene")
    airflow.sql("create table scene.journal (position serial, scene text, what text)")
    airflow.sql("create table scene.broken as select 'failed' as scene")
    for pool, slots in {"jobs": 9, "building": 9, "failed": 9, "reported": 0}.items():
        airflow.api("POST", "/pools", {"name": pool, "slots": slots})
    airflow.deliver("days/2026-03-01", "days/2026-03-02", "days/2026-03-04", "hours/01")
    for dag_id in ("jobs", "building", "failed", "reported"):
        airflow.trigger(dag_id, dag_run_id="r")

    wait_for(lambda: len(airflow.runs("days")) == 2, "two days")
    command(airflow, "arrivals", "skip", "days", "2026-03-03")
    command(airflow, "arrivals", "replay", "days", "2026-03-01")
    wait_for(lambda: list(airflow.runs("days").values()) == ["success"] * 4, "a third day and a replay")
    wait_for_tasks(airflow, "jobs", "", "deferred")
    with airflow.worker("ended"):
        wait_for_tasks(airflow, "jobs", "ended", "success")
    wait_for_tasks(airflow, "building", "w.middle", "deferred")
    wait_for_tasks(airflow, "reported", "w.dbt_build", "success")
    airflow.wait_for_run("failed", "r")
    # This leaves the marker of a task that ran dbt itself.
    body = {"dag_run_id": "r", "dry_run": False, "only_failed": False, "task_ids": ["w.first"]}
    airflow.api("POST", "/dags/failed/clearTaskInstances", body)
    airflow.wait_for_run("failed", "r")
    watchers = "select 1 from task_instance where task_id = 'watch' and state = 'deferred'"
    wait_for(lambda: len(airflow.sql(watchers)) == 2, "both controllers to wait")


def stop(airflow):
    airflow.kill("scheduler")
    airflow.deliver("hours/03")
    wait_for(lambda: airflow.sql("select 1 from task_instance where task_id = 'watch' and state = 'scheduled'"), "it")

    airflow.sql("create table scene.tasks as select * from task_instance where task_id like 'stored%'")
    airflow.sql("create table scene.triggers as select * from trigger where id in (select trigger_id from scene.tasks)")
    for point in ("stored", "resuming"):
        with airflow.worker(point):
            wait_for_tasks(airflow, "jobs", point, "scheduled")
    wait_for(lambda: not queued(airflow, "results"), "the results to be deleted")
    airflow.kill("triggerer")
    # As if the triggerer had died between storing these results and resuming their tasks.
    airflow.sql("insert into trigger select * from scene.triggers on conflict do nothing")
    columns = "state, trigger_id, next_kwargs"
    airflow.sql(f"update task_instance t set ({columns}) = (select {columns} from scene.tasks where id = t.id) "
                "where id in (select id from scene.tasks)")  # fmt: skip
    airflow.sql("drop table scene.tasks, scene.triggers")

    with airflow.worker("answered"):
        wait_for(lambda: queued(airflow, "results") == 2 and not queued(airflow, "answered"), "two results")
    command(airflow, "arrivals", "skip", "days", "2026-03-06")


def save(airflow, folder):
    # Airflow reads plain arguments too, and the paths in them must be replaced.
    for number, text in airflow.sql("select id, kwargs from trigger where kwargs not like '{%'"):
        plain = Fernet(FERNET_KEY).decrypt(text).decode()
        airflow.sql("update trigger set kwargs = :plain where id = :id", plain=plain, id=number)
    airflow.sql("truncate log, dag_code")
    airflow.sql("update task_instance set unixname = 'airflow' where unixname = :user", user=getpass.getuser())
    pg_dump = shutil.which("pg_dump") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_dump"))
    dump = subprocess.check_output([pg_dump, "--inserts", "--no-owner", airflow.database_url], text=True)
    folder.mkdir()
    dump = re.sub(r"(?m)^(--.*|\\.*|SET .*)?\n", "", dump)
    dump = re.sub(r"[\w/]*/dagwright-dbt-\w+/\w+", "target", dump)
    (folder / "database.sql").write_text(dump.replace(str(airflow.home), HOME))
    shutil.copy(airflow.home / "queues.db", folder)
    shutil.copytree(airflow.home / "dbt/.dagwright", folder / "prepared")
    settings = {"AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(airflow.home / "bundles")}
    subprocess.run([sys.executable, "-c", WRITE_STUBS], env=airflow.env | settings, check=True)
    (stub,) = (airflow.home / "bundles").rglob("arrivals.yml.py")
    (folder / "bundle_stub.txt").write_text(stub.read_text().replace(str(airflow.home), HOME))


def main(name):
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        airflow = Deployment(Path(scratch) / "airflow", postgres, job_timeout="36500 days")
        loader = airflow.dags / "load.py"
        loader.write_text(PATIENCE + loader.read_text())
        command(airflow, "dbt", "prepare", airflow.dags / "dbt.yml")
        lock = psycopg2.connect(airflow.database_url)
        lock.autocommit = True
        lock.cursor().execute("select pg_advisory_lock(hashtext('building'))")
        with airflow:
            begin(airflow)
            stop(airflow)
        airflow.sql("select pg_terminate_backend(pid) from pg_locks where locktype = 'advisory' and not granted")
        save(airflow, HERE / name)


if __name__ == "__main__":
    main(sys.argv[1])
