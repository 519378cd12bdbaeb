"""The page's queries on the databases that the site does not use."""

import subprocess
import sys
from contextlib import nullcontext

import pytest

from tests.support.cluster import Cluster
from tests.support.mariadb import MariaDB

QUERIES = """
from datetime import datetime, timedelta, timezone
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from sqlalchemy import insert
from dagwright.compat import run_history, task_history

with create_session() as session:
    for second, repeat, state in [(60, 0, "failed"), (60, 1, "success"), (120, 0, "success"), (120, 2, "failed")]:
        at = datetime.fromtimestamp(10**9 + second, timezone.utc) + timedelta(microseconds=repeat)
        run = {"run_id": f"{second}.{repeat}", "logical_date": at, "run_after": at, "start_date": at, "state": state}
        session.execute(insert(DagRun.__table__).values(dag_id="d", run_type="manual", log_template_id=1, **run))
assert [run.run_id for run in run_history.unsuccessful_runs(["d"])["d"].values()] == ["120.2"]
windows = [(["d"], 10**9 + second, 10**9 + second + 1) for second in range(2000)]
assert [run.run_id for run in run_history.runs_within(windows)["d"].values()] == ["60.1", "120.2"]
tasks = task_history.Tasks(["t"], "g_.", ["DbtNodeOperator"])
assert task_history.last_runs("d", tasks, 2) == []
assert task_history.xcoms("d", "60.0", "k", ["t"]) == task_history.newest_xcoms(["d"], "k") == {}
assert task_history.tasks_by_field("f") == task_history.task_states("d", "60.0", tasks) == {}
"""


@pytest.mark.long
@pytest.mark.parametrize("server", [nullcontext, MariaDB], ids=["sqlite", "mariadb"])
def test_the_queries_work(tmp_path, server):
    with server() as database:
        url = database.url if database else f"sqlite:///{tmp_path}/airflow.db"
        with Cluster(tmp_path, url, database and {"PYTHONPATH": str(database.folder)}, services=()) as cluster:
            subprocess.run([sys.executable, "-c", QUERIES], env=cluster.env, check=True)
