"""The other choices together: SQLite as Airflow's database, Redis, a custom XCom backend, and no store."""

import json
from pathlib import Path

import pytest

from tests.offload.results import results_of, tasks_on_workers
from tests.support.cluster import Cluster
from tests.support.processes import wait_for
from tests.worker.running import running_worker

pytestmark = pytest.mark.cluster

ROOT = Path(__file__).parents[2]
DAGS = """
import os

from airflow.sdk import DAG

from dagwright.offload import OffloadOperator as Offload

with DAG("jobs"):
    first = Offload(task_id="first", job="echo", data={"value": {"rows": 3}})
    Offload(task_id="second", job="echo", data={"value": [first.output]})
    Offload(task_id="named_queue", job="echo", data={"value": 1}, queue_url="{{ var.value.queue }}")
    Offload(task_id="large_request", job="echo", data={"value": "{{ 'x' * 1100000 }}"})
    Offload(task_id="large_result", job="repeat", data={"text": "x", "times": 1100000})

with DAG("removed"):
    Offload(task_id="ends", job="gated", data={"name": "ends", "gate": "opened"})
    Offload(task_id="marked", job="gated", data={"name": "marked", "gate": "never"})
"""
# Airflow updates what DAGs refer to only if the file has some asset.
WITHOUT_OFFLOADING = "from airflow.sdk import DAG, Asset\n\na, b = DAG('jobs', schedule=[Asset('a')]), DAG('removed')\n"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, redis_server):
    home, requests = tmp_path_factory.mktemp("small"), redis_server.create()
    env = {
        "PYTHONPATH": str(ROOT),
        "JOBS_FOLDER": str(home),
        "AIRFLOW_VAR_QUEUE": requests,
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__CORE__XCOM_BACKEND": "tests.offload.xcom_backend.FileXCom",
        "AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL": requests,
        "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL": redis_server.create(),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "8",
        "AIRFLOW__SCHEDULER__PARSING_CLEANUP_INTERVAL": "1",
    }
    cluster = Cluster(home, f"sqlite:///{home}/airflow.db", env)
    (cluster.dags / "jobs_dag.py").write_text(DAGS)
    with cluster, running_worker("tests.offload.jobs:worker", cluster.env, cwd=ROOT):
        for dag_id in ("jobs", "removed"):
            cluster.trigger(dag_id, dag_run_id="r")
        cluster.wait_for_run("jobs", "r")
        yield cluster


def test_results_pass_through_the_xcom_backend_with_no_worker(airflow):
    stored = results_of(airflow, "jobs", are_text=True)
    values = {task: json.loads((airflow.home / name).read_text()) for task, name in stored.items()}
    assert values == {"first": {"rows": 3}, "second": [{"rows": 3}], "named_queue": 1}
    assert tasks_on_workers(airflow, "jobs").isdisjoint({"first", "second"})
    assert "Sending callback" not in (airflow.home / "triggerer.log").read_text()


@pytest.mark.parametrize("task_id", ["large_request", "large_result"])
def test_what_is_too_large_names_the_setting(airflow, task_id):
    assert airflow.task_states("jobs", "r")[task_id] == "failed"
    assert "store_url" in airflow.task_log("jobs", "r", task_id)


def test_jobs_end_and_are_cancelled_though_no_dag_offloads_any_more(airflow):
    wait_for(lambda: len(list(airflow.home.glob("*.runs"))) == 2, "both jobs to start")
    # Paused, or the scheduler would mark the tasks as removed at once.
    airflow.api("PATCH", "/dags/removed", {"is_paused": True})
    (airflow.dags / "jobs_dag.py").write_text(WITHOUT_OFFLOADING)
    wait_for(lambda: not airflow.sql("select 1 from task_inlet_asset_reference"), "the tasks to be removed", 90)
    # Airflow deletes this asset's state in the pass in which it would delete ours.
    airflow.sql(
        "insert into asset (name, uri, `group`, extra, created_at, updated_at) values ('o', 'o', '', '{}', 0, 0)"
    )
    orphan = "select id, 'orphan', '1', '2026-01-01 00:00:00' from asset where name = 'o'"
    airflow.sql(f"insert into asset_state_store (asset_id, key, value, updated_at) {orphan}")
    wait_for(lambda: not airflow.sql("select 1 from asset_state_store where key = 'orphan'"), "Airflow's cleanup")

    (airflow.home / "opened").touch()
    wait_for(lambda: airflow.task_states("removed", "r")["ends"] == "success", "the job to end its task")
    airflow.sql("update task_instance set state = 'removed' where task_id = 'marked'")
    wait_for(lambda: (airflow.home / "marked.stopped").exists(), "the other job to be cancelled")


def test_the_password_of_redis_is_nowhere(airflow, redis_server):
    logs = [file for file in airflow.home.rglob("*.log") if redis_server.password in file.read_text()]
    tables = ("asset_state_store", "trigger", "rendered_task_instance_fields", "task_instance", "serialized_dag")
    rows = [table for table in tables if redis_server.password in repr(airflow.sql(f"select * from `{table}`"))]
    assert (logs, rows) == ([], [])
