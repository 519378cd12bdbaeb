"""Large and widely mapped jobs where Airflow's columns are smallest."""

from pathlib import Path

import pytest

from dagwright.offload.settings import queue_environment
from tests.offload.noise import noise
from tests.offload.results import results_of, tasks_on_workers
from tests.support.cluster import Cluster
from tests.support.mariadb import MariaDB
from tests.support.processes import wait_for
from tests.worker.running import running_worker

pytestmark = [pytest.mark.cluster, pytest.mark.long]

NEAR_THE_LIMIT = 1_040_000
# Together over 64 KB.
PATHS = [f"s3://landing/{'orders/' * 25}part-{number:05}-{noise(32, number)}.parquet" for number in range(300)]
DAGS = f"""
from airflow.sdk import DAG, task

from dagwright.offload import OffloadOperator
from tests.offload.noise import noise

def hook(*_): ...

with DAG("large"):
    made = task(noise)({NEAR_THE_LIMIT})
    OffloadOperator(task_id="fast", job="echo", data={{"value": made}})
    OffloadOperator(task_id="on_workers", job="echo", data={{"value": made}}, pre_execute=hook, post_execute=hook)
    OffloadOperator(task_id="written", job="echo", data={{"value": noise(70_000)}})

with DAG("wide"):
    OffloadOperator.partial(task_id="each", job="echo").expand(data=[{{"value": path}} for path in {PATHS}])
"""


def test_large_and_widely_mapped_jobs(tmp_path):
    root = Path(__file__).parents[2]
    with MariaDB() as database:
        # Airflow's own upkeep of assets has a statement that MySQL takes and MariaDB does not, so it is put off.
        settings = {"PYTHONPATH": f"{root}:{database.folder}", "AIRFLOW__SCHEDULER__PARSING_CLEANUP_INTERVAL": "3600"}
        cluster = Cluster(tmp_path, database.url, queue_environment(tmp_path) | settings)
        (cluster.dags / "jobs_dag.py").write_text(DAGS)
        with cluster, running_worker("tests.offload.jobs:worker", cluster.env, cwd=root):
            runs = {dag_id: cluster.trigger(dag_id) for dag_id in ("large", "wide")}

            def have_ended():
                assert cluster.processes["scheduler"].poll() is None, (tmp_path / "scheduler.log").read_text()[-3000:]
                assert not cluster.sql("select 1 from task_instance where task_id = 'each' and pid is not null")
                return {each["state"] for each in cluster.dag_runs("~")} <= {"success", "failed"}

            wait_for(have_ended, "both runs", timeout=240, interval=1)
            assert [set(cluster.task_states(*run).values()) for run in runs.items()] == [{"success"}] * 2
            found = results_of(cluster, "large", are_text=True) | results_of(cluster, "wide", are_text=True)
            on_workers = tasks_on_workers(cluster, "~")
            live = "select 1 from asset_state_store where `key` like 'body/%' or `key` like 'live/%'"
            wait_for(lambda: not cluster.sql(live), "whole requests and results to be deleted", timeout=60)

    expected = {task: noise(NEAR_THE_LIMIT) for task in ("noise", "fast", "on_workers")}
    expected |= {"written": noise(70_000)} | {f"each[{index}]": path for index, path in enumerate(PATHS)}
    assert [place for place in expected if found.get(place) != expected[place]] == []
    assert on_workers == {"noise", "on_workers", "written"}
