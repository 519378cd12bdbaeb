"""A deployment that the first release left in mid-flight goes on under this code."""

import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack

import psycopg2
import pytest

from tests.released.deployment import DAGWRIGHT, HERE, HOME, Deployment
from tests.support.processes import wait_for

FROZEN = HERE / "format_1"
POINTS = ("ended", "queued", "answered", "stored", "resuming")


@pytest.fixture(scope="module")
def stopped(tmp_path_factory, postgres):
    airflow = Deployment(tmp_path_factory.mktemp("released") / "airflow", postgres)
    connection = psycopg2.connect(airflow.database_url)
    with connection:
        connection.cursor().execute((FROZEN / "database.sql").read_text().replace(HOME, str(airflow.home)))
    connection.close()
    # The cursor has a digest of the schedule's paths, and the deployment has moved.
    watching = [[f"{airflow.dags}/../landing/days/{{{{ ds }}}}.csv"], None, "0 0 * * *", "Europe/Berlin", True]
    airflow.sql(
        "update asset_state_store set value = jsonb_set(value::jsonb, '{watching}', :digest)::text "
        "where key = 'cursor' and asset_id = (select id from asset where name = 'dagwright.arrivals.days')",
        digest=json.dumps(hashlib.sha256(json.dumps(watching).encode()).hexdigest()[:12]),
    )
    airflow.airflow("db", "migrate")
    shutil.copy(FROZEN / "queues.db", airflow.home)
    shutil.copytree(FROZEN / "prepared", airflow.home / "dbt/.dagwright")
    airflow.deliver("days/2026-03-01", "days/2026-03-02", "days/2026-03-04", "hours/01", "hours/03")
    return airflow


@pytest.fixture(scope="module")
def airflow(stopped):
    # History is kept for a day, and the fixture is older.
    stopped.env["AIRFLOW__DAGWRIGHT__HISTORY_SECS"] = str(100 * 365 * 86400)
    with ExitStack() as stack:
        stack.enter_context(stopped)
        stack.enter_context(stopped.worker("queued"))
        yield stopped


def run(airflow, *command, **env):
    done = subprocess.run(command, env=airflow.env | env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_status_reads_what_was_stored(stopped):
    status = json.loads(run(stopped, DAGWRIGHT, "status", "--format=json", "--jobs=20"))
    days = next(each for each in status["arrivals"] if each["dag_id"] == "days")
    assert [each["state"] for each in days["partitions"]][:5] == ["done", "done", "skipped", "done", "waiting"]
    assert len(status["jobs"]) == 12
    assert all("word" in job["request"] for job in status["jobs"])


def test_a_prepared_graph_loads_without_dbt(stopped, tmp_path):
    code = (
        "import sys, dagwright; sys.executable = ''; dags = {}; "
        f"dagwright.load_yaml_dags(dags, config_filepath={str(stopped.dags / 'dbt.yml')!r}); "
        "print(*sorted(dags['failed'].task_ids))"
    )
    shown = run(stopped, sys.executable, "-c", code, PATH=os.defpath, XDG_CACHE_HOME=str(tmp_path))
    assert shown.splitlines()[-1] == "w.dbt_build w.first w.last w.middle"


def test_a_bundles_stub_loads(stopped, tmp_path):
    stub = tmp_path / "arrivals.yml.py"
    stub.write_text((FROZEN / "bundle_stub.txt").read_text().replace(HOME, str(stopped.home)))
    code = f"import runpy; print('days' in runpy.run_path({str(stub)!r}))"
    assert run(stopped, sys.executable, "-c", code).splitlines()[-1] == "True"


@pytest.mark.cluster
def test_jobs_end_from_every_point_of_their_way(airflow):
    assert airflow.wait_for_run("jobs", "r") == "success", airflow.task_states("jobs", "r")

    def result(task, index=-1):
        return airflow.xcom("jobs", "r", task, map_index=index)

    for point in POINTS:
        assert result(f"{point}_in_triggerer") == result(f"{point}_on_worker") == f"{point} " * 200
    assert [result("mapped", 0), result("mapped", 1)] == ["a", "bb"]
    assert sorted((airflow.home / "served.txt").read_text().split()) == ["a", "b", "queued", "queued"]
    with sqlite3.connect(airflow.home / "queues.db") as queues:
        assert not queues.execute("select queue from message where queue <> 'results'").fetchall()


@pytest.mark.cluster
def test_arrivals_go_on_and_repeat_nothing(airflow):
    airflow.deliver("days/2026-03-05", "days/2026-03-06", "days/2026-03-07")
    airflow.deliver("days/2026-03-02", text="corrected")
    wait_for(lambda: len(airflow.runs("days")) >= 7 and len(airflow.runs("hours")) >= 2, "the new runs")
    days = ["01", "01__again_1", "02", "02__again_2", "04", "05", "07"]
    assert sorted(airflow.runs("days")) == [f"arrival__2026-03-{day}" for day in days]
    assert [run_id[20:22] for run_id in sorted(airflow.runs("hours"))] == ["01", "03"]
    assert not [run for run in airflow.dag_runs("~", state="failed") if run["dag_id"].endswith("arrivals")]


@pytest.mark.cluster
def test_dbt_builds_go_on_and_repeat_no_model(airflow):
    airflow.sql("delete from scene.broken")
    airflow.api("PATCH", "/pools/reported", {"pool": "reported", "slots": 9, "include_deferred": False})
    body = {"dag_run_id": "r", "dry_run": False, "only_failed": True}
    airflow.api("POST", "/dags/failed/clearTaskInstances", body)

    for scene, cleared in {"building": [], "reported": [], "failed": ["first"]}.items():
        assert airflow.wait_for_run(scene, "r") == "success", airflow.task_states(scene, "r")
        done = [
            what
            for (what,) in airflow.sql("select what from scene.journal where scene = :s order by position", s=scene)
        ]
        assert [what for what in done if what != "end"] == ["first", *cleared, "middle", "last"]
        assert done[-1] == "end"
