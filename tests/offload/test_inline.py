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
import os

from airflow.sdk import DAG

from dagwright.offload import OffloadOperator

with DAG("inline") as dag:
    work = [{"value": 1.0}, {"value": "{{ run_id[:6] }}"}]
    first = OffloadOperator(task_id="first", job="echo", data={"value": work})
    OffloadOperator.partial(task_id="each", job="echo").expand(data=first.output)
    OffloadOperator(task_id="secret", job="echo", data={"value": {"password": "hunter22", "pad": "x" * 2000}})
    OffloadOperator(task_id="repeated", job="parse", data={"text": '"is hunter23"', "api_key": "hunter23"})
    OffloadOperator(task_id="crashed", job="crash")
    OffloadOperator(task_id="expired", job="echo", queue_url="sqlite:///unserved.db#jobs", timeout=3)

if __name__ == "__main__":
    from airflow.utils.db import initdb
    from airflow.utils.session import create_session
    from sqlalchemy import text

    from dagwright.compat.database import asset_rows
    from dagwright.offload.history import list_jobs
    from dagwright.offload.plugin import sweep_mailbox

    initdb()
    states = {f"{ti.task_id}{ti.map_index}": ti.state for ti in dag.test().get_task_instances()}
    jobs = {f"{job.task_id}{job.map_index}": [job.state, job.request, job.result] for job in list_jobs(["inline"])}
    found = {"states": states, "jobs": jobs, "hidden": list_jobs([])}
    os.environ["AIRFLOW__DAGWRIGHT__HISTORY_SECS"] = "0"
    with asset_rows("dagwright_offload") as overtaken:
        overtaken.read(["page/0"])
        for state in ("up_for_reschedule", "success"):
            with create_session() as session:
                session.execute(text(f"update task_instance set state = '{state}' where task_id = 'secret'"))
            sweep_mailbox()
            kinds = sorted(key.split("/")[0] for key in overtaken.stamps())
            found[state] = [job.task_id for job in list_jobs(None)], kinds
        found["replaced"] = overtaken.replace("page/0", None, 0)
    with open("report.json", "w") as report:
        json.dump(found, report)
"""


def test_a_dag_runs_with_a_worker_beside_it(tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/inline.py").write_text(DAG_FILE)
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path)} | queue_environment(tmp_path)
    with running_worker("tests.offload.jobs:worker", environment, cwd=Path(__file__).parents[2]):
        subprocess.run([sys.executable, "dags/inline.py"], cwd=tmp_path, env=environment, check=True)

    report = json.loads((tmp_path / "report.json").read_text())
    succeeded = dict.fromkeys(["first-1", "each0", "each1", "secret-1", "repeated-1"], "success")
    assert report["states"] == succeeded | {"crashed-1": "failed", "expired-1": "failed"}
    jobs = report["jobs"]
    assert [repr(json.loads(jobs[task][2])["data"]) for task in ("each0", "each1")] == ["1.0", "'manual'"]
    assert (jobs["crashed-1"][0], jobs["expired-1"][0], report["hidden"]) == ("failed", "timed out", [])
    assert "hunter2" not in json.dumps(jobs)
    assert json.loads(jobs["repeated-1"][2])["data"] == "is ***"
    assert report["up_for_reschedule"] == [["secret"], ["body", "claim", "head", "page", "taken"]]
    assert (report["success"], report["replaced"]) == ([[], ["claim", "head", "page", "taken"]], False)
