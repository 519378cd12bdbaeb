"""Offloading under `dag.test()`, on SQLite and the embedded queue."""

import json
import os
import subprocess
import sys
from pathlib import Path

from dagwright.offload.settings import queue_environment
from tests.worker.running import running_worker

DAG_FILE = """
import json
import time

from airflow.sdk import DAG, task

from dagwright.offload import OffloadOperator
from dagwright.offload.stream import send_job

with DAG("inline") as dag:
    work = [{"value": 1.0}, {"value": "{{ run_id[:6] }}"}]
    first = OffloadOperator(task_id="first", job="echo", data={"value": work})
    OffloadOperator.partial(task_id="each", job="echo").expand(data=first.output)
    OffloadOperator(task_id="secret", job="echo", data={"value": {"password": "hunter22", "pad": "x" * 2000}})
    OffloadOperator(task_id="repeated", job="parse", data={"text": '"is hunter23"', "api_key": "hunter23"})
    OffloadOperator(task_id="crashed", job="crash")
    OffloadOperator(task_id="expired", job="echo", queue_url="sqlite:///unserved.db#jobs", timeout=1)
    large = OffloadOperator(task_id="large", job="echo", data={"value": "{{ 'x' * 1100000 }}"})

    @task
    def followed(text, **context):
        job, events = send_job(context, "talk", {"steps": 2}), []
        while job.result is None:
            events += job.poll()
            time.sleep(0.1)
        assert (len(text), events, job.result.data) == (1100000, [{"step": 0}, {"step": 1}], 2)

    followed(large.output)

if __name__ == "__main__":
    from airflow.utils.db import initdb

    from dagwright.offload.history import list_jobs

    initdb()
    states = {f"{ti.task_id}{ti.map_index}": ti.state for ti in dag.test().get_task_instances()}
    jobs = {f"{job.task_id}{job.map_index}": [job.state, job.request, job.result] for job in list_jobs(["inline"])}
    found = {"states": states, "jobs": jobs, "hidden": list_jobs([])}
    with open("report.json", "w") as report:
        json.dump(found, report)
"""


def test_a_dag_runs_with_a_worker_beside_it(tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/inline.py").write_text(DAG_FILE)
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path)} | queue_environment(tmp_path)
    environment["AIRFLOW__DAGWRIGHT__STORE_URL"] = str(tmp_path / "store")
    with running_worker("tests.offload.jobs:worker", environment, cwd=Path(__file__).parents[2]):
        subprocess.run([sys.executable, "dags/inline.py"], cwd=tmp_path, env=environment, check=True)

    report = json.loads((tmp_path / "report.json").read_text())
    succeeded = dict.fromkeys(
        ["first-1", "each0", "each1", "secret-1", "repeated-1", "large-1", "followed-1"], "success"
    )
    assert report["states"] == succeeded | {"crashed-1": "failed", "expired-1": "failed"}
    jobs = report["jobs"]
    assert [jobs[task][2] for task in ("each0", "each1", "repeated-1")] == ["1.0", '"manual"', '"is ***"']
    assert (jobs["crashed-1"][0], jobs["expired-1"][0], report["hidden"]) == ("failed", "timed out", [])
    assert "hunter2" not in json.dumps(jobs)
