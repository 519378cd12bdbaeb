"""`after` on a real scheduler and triggerer, with a person who clears, marks, deletes, replays and cleans."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from tests.arrivals.test_cluster import arrivals, runs, wait_for_controller, wait_for_runs
from tests.arrivals.world import World, march
from tests.support.cluster import POLL, Cluster
from tests.support.processes import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.long]

DAGS = """
x-nothing: &nothing [{task_id: nothing, operator: airflow.providers.standard.operators.empty.EmptyOperator}]
feed:
  params: {copies: {__type__: airflow.sdk.Param, default: 1, type: integer}}
  schedule: {type: arrival, value: {path: "../../feed/{{ ds }}.csv", start: 2026-03-01, poll: 1, settle: 0}}
  tasks: *nothing
side:
  schedule: {type: arrival, value: {after: feed, start: 2026-03-01, poll: 1}}
  tasks: *nothing
joined:
  schedule: {type: arrival, value: {after: [feed, side, timed], start: 2026-03-01, poll: 1}}
  tasks: *nothing
"""
PYTHON = """
from datetime import datetime
from pathlib import Path
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from dagwright import load_yaml_dags

dates = {"start_date": datetime(2026, 3, 1), "end_date": datetime(2026, 3, 3, 23)}
with DAG("timed", schedule="0 6 * * *", catchup=True, default_args=dates):
    EmptyOperator(task_id="nothing")
load_yaml_dags(globals(), dags_folder=str(Path(__file__).parent))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("after")


@pytest.fixture(scope="module")
def cluster(home, postgres):
    cluster = Cluster(home / "airflow", postgres.create_database())
    (cluster.dags / "chain.yml").write_text(DAGS)
    (cluster.dags / "load.py").write_text(PYTHON)
    World(home / "feed").land(*march(1, 2))
    with cluster:
        cluster.wait_for_dag("joined__arrivals")
        wait_for_runs(cluster, "joined", march(1, 2))
        yield cluster


def clear(cluster, dag_id, run_id):
    cluster.api(
        "POST", f"/dags/{dag_id}/clearTaskInstances", {"dag_run_id": run_id, "dry_run": False, "only_failed": False}
    )


def wait_for_reason(cluster, dag_id, reason):
    query = "select value from asset_state_store join asset on id = asset_id where name = :name and key = 'report'"
    wait_for(lambda: reason in cluster.sql(query, name=f"dagwright.arrivals.{dag_id}")[0][0], reason, interval=POLL)


def test_a_clear_reruns_a_diamond_once_and_a_time_schedule_its_dependant(cluster):
    clear(cluster, "feed", "arrival__2026-03-01")
    wait_for_runs(cluster, "joined", ["2026-03-01", "2026-03-01__again_1", "2026-03-02"])
    assert runs(cluster, "side", None) == ["2026-03-01", "2026-03-01__again_1", "2026-03-02"]
    clear(cluster, "timed", "scheduled__2026-03-02T06:00:00+00:00")
    wait_for_runs(cluster, "joined", ["2026-03-01", "2026-03-01__again_1", "2026-03-02", "2026-03-02__again_2"])


def test_a_failure_is_counted_today_and_outlives_its_run(cluster, home):
    cluster.api("PATCH", "/dags/side", {"is_paused": True})
    World(home / "feed").land(*march(3))
    wait_for(lambda: "2026-03-03" in runs(cluster, "feed"), "the third day", interval=POLL)
    cluster.api("PATCH", "/dags/feed/dagRuns/arrival__2026-03-03", {"state": "failed"})
    # As Airflow's overview asks.
    since = (datetime.now(timezone.utc) - timedelta(days=1)).isoformat()
    (failed,) = cluster.dag_runs("feed", state="failed", run_after_gte=since)
    assert (failed["data_interval_start"], failed["data_interval_end"]) == (
        "2026-03-03T00:00:00Z",
        "2026-03-04T00:00:00Z",
    )

    cluster.api("PATCH", "/dags/feed", {"is_paused": True})
    clear(cluster, "feed", "arrival__2026-03-03")
    queued = "/dags/feed/dagRuns/arrival__2026-03-03"
    wait_for(lambda: cluster.api("GET", queued)["run_after"] == failed["logical_date"], "its place in the queue")
    cluster.api("DELETE", queued)
    for dag_id in ("feed", "side"):
        cluster.api("PATCH", f"/dags/{dag_id}", {"is_paused": False})
    wait_for_reason(cluster, "side", "feed failed for 2026-03-03")
    ((code, output),) = arrivals(cluster, "why joined")
    assert (code, "feed failed for 2026-03-03; side has not run for 2026-03-03" in output) == (0, True)


def test_cleaning_changes_nothing_and_a_replay_travels_with_the_triggerer_killed(cluster):
    line = "replay feed 2026-03-01 --dry-run"
    (_, refused), (_, preview) = arrivals(cluster, f"""{line} --conf '{{"copies": "many"}}'""", line)
    assert "does not fit the params of feed" in refused
    assert preview.splitlines()[2:] == ["  side: 2026-03-01", "  joined: 2026-03-01"]
    wait_for_controller(cluster, "joined")
    cluster.kill("triggerer")
    clear(cluster, "timed", "scheduled__2026-03-01T06:00:00+00:00")
    assert cluster.wait_for_run("timed", "scheduled__2026-03-01T06:00:00+00:00") == "success"
    # Or the scheduler would make its runs again.
    cluster.api("PATCH", "/dags/timed", {"is_paused": True})
    cluster.sql("delete from dag_run where dag_id in ('feed', 'side', 'joined', 'timed')")
    cluster.env["AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD"] = "12"
    cluster.start("triggerer")
    ((code, _),) = arrivals(cluster, f"replay feed 2026-03-03 --conf '{json.dumps({'copies': 2})}'")
    wait_for(lambda: len(runs(cluster, "joined")) == 2, "the rerun and the third day", interval=POLL)
    assert [run[:10] for run in runs(cluster, "joined", None)] == march(1, 3)
    assert runs(cluster, "side", None) == march(3)
    assert (code, [run["conf"]["copies"] for run in cluster.dag_runs("feed")]) == (0, [2])
