"""Arrivals on a real scheduler and triggerer. Each test has its own DAG; the last one kills the services."""

import json
import shutil
import subprocess
import sys
from datetime import date, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from dagwright.arrivals.trigger import POLL_TIMEOUT
from tests.arrivals.world import World, at, march
from tests.support.cluster import POLL, Cluster
from tests.support.processes import wait_for

pytestmark = pytest.mark.cluster

OPERATED = """
operated:
  schedule:
    type: arrival
    value: {path: "../../operated/{{ ds }}.csv", condition: checks.catalogue.ready, start: 2026-03-01, poll: 1}
  tasks:
    nothing: {operator: airflow.providers.standard.operators.empty.EmptyOperator}
"""
COMMANDS = """
import json, sys, airflow
from typer.testing import CliRunner
from dagwright.cli import app
results = [CliRunner().invoke(app, f"arrivals {command}", catch_exceptions=False) for command in sys.argv[1:]]
print(json.dumps([[result.exit_code, (result.stdout or result.stderr).strip()] for result in results]))
"""
CALENDAR = """
import datetime, json
from dagwright.arrivals.status import read_status
(status,) = read_status(["operated", "consumer"], first=datetime.date(2026, 1, 1), limit=9)
(newest,) = read_status(["operated"], last=datetime.date(2026, 3, 9), limit=2)
assert newest.partitions == status.partitions[-2:] and read_status([]) == []
print(json.dumps([[each.state, each.reason or each.run_id] for each in status.partitions]))
"""
# In one transaction, so that the scheduler's pass over unused assets comes before the DAG is parsed again.
DELETE_CONTROLLER = """
from airflow.api.common.delete_dag import delete_dag
from airflow.jobs.job import Job
from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
scheduler = SchedulerJobRunner(Job())
with create_session() as session:
    session.query(DagRun).filter_by(dag_id="deleted").delete()
    delete_dag("deleted__arrivals", session=session)
    scheduler._update_asset_orphanage(session=session)
print("null")
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("arrivals")
    (home / "switch").write_text("broken")
    (home / "edited_folder").write_text("before")
    (home / "stammer").write_text("one reason")
    landed = {"tokyo": (1, 2, 4), "paused": (1, 2), "before": (1,), "after": (1, 2), "operated": (1, 2, 3)}
    for folder, days in {**landed, "deleted": (1,), "backlog": (), "manual": (3, 4), "offloaded": (2,)}.items():
        World(home / folder).land(*march(*days))
    World(home / "corrected").land("2026-03-01_a", text="broken")
    return home


@pytest.fixture(scope="module")
def cluster(home, postgres, ministack):
    ministack.client("s3").create_bucket(Bucket="arrivals-cluster")
    lake = {"conn_type": "aws", "login": "test", "password": "test", "extra": {"endpoint_url": ministack.url}}
    env = ministack.env | {
        "ARRIVALS_HOME": str(home),
        "AIRFLOW_CONN_LAKE": json.dumps(lake),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "10",
        "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.4",
    }
    cluster = Cluster(home / "airflow", postgres.create_database(), env)
    shutil.copy(Path(__file__).with_name("cluster_dags.py"), cluster.dags)
    (cluster.dags / "operated.yml").write_text(OPERATED)
    World(cluster.dags / "checks").land("__init__.py", "answers.py", text="YES = True")
    World(cluster.dags / "checks").land("catalogue.py", text="from .answers import YES\ndef ready(_): return YES")
    with cluster:
        cluster.wait_for_dag("tokyo__arrivals")
        yield cluster


def runs(cluster, dag_id, state="success"):
    """Their ids without the prefix, by logical date. The state None stands for any."""
    found = cluster.dag_runs(dag_id, **{"state": state} if state else {})
    found.sort(key=lambda run: instant(run["logical_date"] or run["run_after"]))
    return [run["dag_run_id"].removeprefix("arrival__") for run in found]


def instant(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def wait_for_runs(cluster, dag_id, expected):
    wait_for(lambda: set(expected) <= set(runs(cluster, dag_id)), f"runs {expected} of {dag_id}", interval=POLL)
    assert runs(cluster, dag_id, None) == expected


def wait_for_controller(cluster, dag_id, state="deferred"):
    """Returns the id of its run."""
    found = wait_for(
        lambda: cluster.task_instances(f"{dag_id}__arrivals", state=state), f"the controller of {dag_id}", interval=POLL
    )
    return found[0]["dag_run_id"]


def records(home, name):
    file = home / f"{name}.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def python(cluster, code, *arguments):
    """What the code prints last, as JSON."""
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, env=cluster.env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def arrivals(cluster, *commands):
    """The exit code and output of each `dagwright arrivals` command. One process runs all, to import Airflow once."""
    return [tuple(result) for result in python(cluster, COMMANDS, *commands)]


@pytest.fixture(scope="module", autouse=True)
def edited(cluster, home):
    """The edit is made first, since a controller takes up to 30 s to notice it."""
    wait_for_runs(cluster, "edited", march(1))
    wait_for_controller(cluster, "edited")
    (home / "edited_folder").write_text("after")


@pytest.mark.newest
def test_runs_are_their_partitions_in_order(cluster, home):
    wait_for_runs(cluster, "tokyo", march(1, 2))
    waiting = f"Waiting for 2026-03-03 since 2026-03-03 00:00+09:00: nothing matches {home}/tokyo/2026-03-03.csv"
    assert waiting in cluster.task_log("tokyo__arrivals", wait_for_controller(cluster, "tokyo"), "watch")

    World(home / "tokyo").land(*march(3))
    wait_for_runs(cluster, "tokyo", march(1, 2, 3, 4))
    assert (home / "tokyo.txt").read_text().splitlines() == [
        f"2026-03-0{day} 2026-03-0{day + 1}T00:00:00+09:00 {home}/tokyo/2026-03-0{day}.csv" for day in (1, 2, 3, 4)
    ]
    run = cluster.api("GET", "/dags/tokyo/dagRuns/arrival__2026-03-04")
    start, end = instant(run["data_interval_start"]), instant(run["data_interval_end"])
    assert (start.timestamp(), end - start) == (at("2026-03-04T00:00+09:00"), timedelta(days=1))

    def consumed():
        return sorted(run["partition_key"] for run in cluster.dag_runs("consumer"))

    wait_for(lambda: consumed() == march(1, 2, 3, 4), "the partitioned consumer", interval=POLL)


@pytest.mark.newest
def test_a_dag_follows_another_and_its_correction(cluster, home):
    World(home / "tokyo").land(*march(3))
    wait_for_runs(cluster, "following", march(2))
    body = {"dag_run_id": "arrival__2026-03-03", "dry_run": False, "only_failed": False}
    cluster.api("POST", "/dags/tokyo/clearTaskInstances", body)
    wait_for_runs(cluster, "following", ["2026-03-02", "2026-03-02__again_1"])
    assert records(home, "following") == [["2026-03-02", f"{home}/tokyo/2026-03-02.csv"]] * 2


def test_s3_with_a_marker_in_any_order_with_alerts_and_reruns(cluster, home, ministack):
    def put(key):
        ministack.client("s3").put_object(Bucket="arrivals-cluster", Key=key, Body=b"data")
        return f"s3://arrivals-cluster/{key}"

    wait_for_controller(cluster, "bucket")
    put("2026-03-01/a.csv")
    first, marker = put("2026-03-03/a.csv"), put("2026-03-03/_SUCCESS")
    wait_for_runs(cluster, "bucket", march(3))
    second = put("2026-03-03/b.csv")
    wait_for_runs(cluster, "bucket", ["2026-03-03", "2026-03-03__again_1"])
    assert records(home, "bucket") == [["2026-03-03", [first, marker]], ["2026-03-03", [first, second, marker]]]
    assert records(home, "late") == [["bucket", day, False] for day in march(1, 2, 3)]


def test_a_condition_that_raises_fails_one_controller_run_and_recovers(cluster, home):
    wait_for(lambda: runs(cluster, "switched__arrivals", "failed"), "a failed run", interval=POLL)
    wait_for_controller(cluster, "switched")
    ((code, output),) = arrivals(cluster, "why switched")
    assert code == 1
    assert output.endswith("the condition follows_switch raised ConnectionError: the catalogue is down")
    assert ["switched__arrivals"] in records(home, "failures")
    (home / "switch").write_text("on")
    wait_for_runs(cluster, "switched", march(1))
    assert len(runs(cluster, "switched__arrivals", None)) == 2


def test_a_correction_of_the_last_partition_runs_and_a_clear_does_not_undo_it(cluster, home):
    wait_for(lambda: runs(cluster, "corrected", "failed"), "the first run", interval=POLL)
    World(home / "corrected").land("2026-03-01_b", text="mended")
    wait_for(lambda: runs(cluster, "corrected") == ["2026-03-01__again_1"], "the rerun", interval=POLL)
    for run_id, state in {"arrival__2026-03-01": "failed", "arrival__2026-03-01__again_1": "success"}.items():
        body = {"dag_run_id": run_id, "dry_run": False, "only_failed": False}
        cluster.api("POST", "/dags/corrected/clearTaskInstances", body)
        assert cluster.wait_for_run("corrected", run_id) == state
    assert records(home, "corrected") == [["broken"], ["mended"], ["mended"]]
    failed = cluster.task_instances("corrected", state="failed")
    assert [(each["dag_run_id"], each["try_number"]) for each in failed] == [("arrival__2026-03-01", 2)]
    logs = (cluster.home / "logs/dag_id=corrected").rglob("attempt=2.log")
    assert any("arrival__2026-03-01__again_1 has replaced this one" in log.read_text() for log in logs)


def test_triggered_and_backfilled_runs_get_their_files_and_count_if_they_had_them(cluster, home):
    for dag_id, day in [("manual", 2), ("manual", 3), ("offloaded", 2)]:
        body = {"dag_run_id": f"by_hand_{day}", "logical_date": f"2026-03-0{day}T00:00:00Z"}
        cluster.api("POST", f"/dags/{dag_id}/dagRuns", body)
    span = {"from_date": "2026-03-04T00:00:00Z", "to_date": "2026-03-04T00:00:00Z"}
    cluster.api("POST", "/backfills", {"dag_id": "manual", **span})
    wait_for(lambda: len(runs(cluster, "manual")) == 3, "the manual runs", interval=POLL)
    assert sorted(records(home, "manual")) == [[day, f"{home}/manual/{day}.csv"] for day in march(3, 3, 4, 4)]
    job = "/dags/offloaded/dagRuns/by_hand_2/taskInstances/job"
    fields = wait_for(lambda: cluster.api("GET", job)["rendered_fields"], "the offloaded task", interval=POLL)
    assert fields["data"] == {"file": f"{home}/offloaded/2026-03-02.csv"}

    World(home / "manual").land(*march(2, 3, 5, 1))
    made = ["2026-03-01", "by_hand_2", "2026-03-02__again_1", "by_hand_3", "2026-03-03__again_2"]
    made += ["backfill__2026-03-05T00:00:00+00:00", "2026-03-05"]
    wait_for(
        lambda: runs(cluster, "manual", None) == made, "runs for the data that the manual ones lacked", interval=POLL
    )


def test_unpausing_is_all_it_takes(cluster):
    run_id = wait_for_controller(cluster, "paused")
    assert "the DAG is paused" in cluster.task_log("paused__arrivals", run_id, "watch")
    assert runs(cluster, "paused", None) == []
    wait_for_controller(cluster, "paused_too")
    # One task asks after both, and tells the other.
    for dag_id in ("paused", "paused_too"):
        cluster.api("PATCH", f"/dags/{dag_id}", {"is_paused": False})
    for dag_id in ("paused", "paused_too"):
        wait_for_runs(cluster, dag_id, march(1, 2))


def test_deleting_a_controller_and_old_runs_repeats_nothing(cluster, home):
    wait_for_runs(cluster, "deleted", march(1))
    wait_for_controller(cluster, "deleted", "success")
    wait_for_controller(cluster, "deleted")
    python(cluster, DELETE_CONTROLLER)
    World(home / "deleted").land(*march(2))
    wait_for_runs(cluster, "deleted", march(2))


def test_a_hanging_condition_holds_up_no_other_trigger_and_no_worker(cluster, home):
    wait_for(lambda: records(home, "hanging"), "the condition to be called")
    wait_for(lambda: runs(cluster, "stammering__arrivals", "failed"), "a failed run", interval=POLL)
    wait_for_controller(cluster, "stammering")
    # Only a trigger that goes on polling can report the new error.
    (home / "stammer").write_text("another reason")
    query = "select value from asset_state_store join asset on id = asset_id where name = :name and key = 'report'"
    wait_for(lambda: "another reason" in cluster.sql(query, name="dagwright.arrivals.stammering")[0][0], "a report")
    wait_for_controller(cluster, "hanging")
    assert len(runs(cluster, "hanging__arrivals", None)) == 1
    # It is called again only once its poll has timed out, as it will have on a slow machine.
    assert all(later - earlier > POLL_TIMEOUT / 2 for (earlier,), (later,) in pairwise(records(home, "hanging")))


def test_a_lambda_is_asked_again_by_the_task(cluster):
    wait_for_runs(cluster, "anonymous", march(1))


def test_skip_replay_backfill_and_the_calendar(cluster, home):
    wait_for_runs(cluster, "operated", march(1, 2, 3))
    cluster.api("DELETE", "/dags/operated/dagRuns/arrival__2026-03-01")
    span = {"from_date": "2026-03-06T00:00:00Z", "to_date": "2026-03-06T00:00:00Z"}
    cluster.api("POST", "/backfills", {"dag_id": "operated", **span})
    World(home / "operated").land(*march(6, 7))

    nothing = "Nothing to skip: all of these partitions have been started, skipped or missed."
    answers = {
        "skip operatted 2026-03-04": (2, "Airflow has no arrival DAG 'operatted'. Did you mean 'operated'?"),
        "skip operated 2026-03-05 2026-03-04": (2, "The range ends (2026-03-04) before it begins (2026-03-05)."),
        "skip operated 2026-03-04T06:00": (2, "No partition begins then. That time belongs to 2026-03-04."),
        "skip operated 2025-01-01": (2, "The first partition is 2026-03-01."),
        "skip operated 2026-03-08 --dry-run": (0, "Would skip 2026-03-08."),
        "skip operated 2026-03-03 2026-03-05": (0, "Will skip 2026-03-04, 2026-03-05."),
        "skip operated 2026-03-04": (0, nothing),
    }
    *results, (_, replayed) = arrivals(cluster, *answers, "replay operated 2026-03-02 --format json")
    assert results == list(answers.values())
    assert json.loads(replayed)["partitions"] == march(2)
    backfilled = "backfill__2026-03-07T00:00:00+00:00"
    wait_for_runs(cluster, "operated", ["2026-03-02", "2026-03-02__again_1", "2026-03-03", backfilled, "2026-03-07"])
    run_id = wait_for_controller(cluster, "operated")
    cluster.api("PATCH", "/dags/operated/dagRuns/arrival__2026-03-07", {"state": "failed"})

    assert python(cluster, CALENDAR) == [
        ["done", "its run is no longer in the database"],
        ["done", "arrival__2026-03-02__again_1"],
        ["done", "arrival__2026-03-03"],
        ["skipped", None],
        ["skipped", None],
        ["done", backfilled],
        ["failed", "arrival__2026-03-07"],
        ["waiting", f"nothing matches {home}/operated/2026-03-08.csv"],
        ["waiting", "2026-03-08 comes first"],
    ]
    assert runs(cluster, "operated__arrivals", None) == [run_id]


def test_an_edit_reaches_a_controller_that_waits(cluster):
    wait_for_runs(cluster, "edited", march(1, 2))


def test_killing_the_scheduler_and_the_triggerer_in_mid_backlog(cluster, home):
    days = [(date(2025, 1, 1) + timedelta(days=number)).isoformat() for number in range(121)]
    wait_for_controller(cluster, "backlog")
    World(home / "backlog").land(*reversed(days[:-1]))
    # The API would answer too slowly to catch the backlog half made.
    made = "select 1 from dag_run where dag_id = 'backlog'"
    wait_for(lambda: len(cluster.sql(made)) >= 10, "the backlog to begin", interval=0.02)
    cluster.kill("scheduler")
    cluster.kill("triggerer")
    made = runs(cluster, "backlog", None)
    assert len(made) < 120
    # As runs that archive their input would.
    for day in made:
        (home / "backlog" / f"{day}.csv").unlink()
    # Take the killed processes for dead sooner. Only now, since on a busy machine live ones can look dead too.
    cluster.env |= {
        "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "2",
        "AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD": "12",
        "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "12",
    }
    cluster.start("scheduler")
    cluster.start("triggerer")
    wait_for_runs(cluster, "backlog", days[:-1])

    wait_for_controller(cluster, "backlog")
    World(home / "backlog").land(days[-1])
    wait_for_runs(cluster, "backlog", days)
    started = sorted(cluster.dag_runs("backlog"), key=lambda run: instant(run["start_date"]))
    assert [run["dag_run_id"] for run in started] == [f"arrival__{day}" for day in days]
    assert cluster.sql("select max(clear_number) from dag_run where dag_id = 'backlog'") == [(0,)]
