"""A YAML DAG with dbt in it, on an older Airflow's own scheduler. The newest has the clusters of the other tests."""

import pytest

from tests.dbt.support import duckdb_tables, write_project
from tests.language.conftest import Folder
from tests.support.cluster import Cluster
from tests.support.processes import wait_for
from tests.versions.marks import AIRFLOW, before_airflow

pytestmark = before_airflow(3, 3)

DAGS = """
    nightly:
      schedule: 0 0 1 1 *
      task_groups:
        each: {expand: {site: [{n: 21}]}}
      tasks:
        note: {operator: BASH, task_group_name: each, bash_command: "echo ${{ site.n }} > OUT/noted"}
        shop:
          dbt: ../shop
          vars: {n: 7}
          assets: warehouse
          dependencies: [each]
          node_converters: {exposure: {operator: BASH, bash_command: "echo ${{ node.name }} > OUT/shown"}}
        done: {operator: EMPTY, dependencies: [shop], outlets: ['s3://lake/shop']}
    fed:
      schedule: s3://lake/shop | s3://lake/other
      tasks: {t: {operator: EMPTY}}
    table_fed:
      schedule: ["duckdb://warehouse.duckdb/warehouse/main/a"]
      tasks: {t: {operator: EMPTY}}
    bad:
      tasks: {t: {operator: EMPTY, retrys: 1}}
"""
PROJECT = {
    "models/a.sql": "select {{ var('n') }} as n",
    "models/use.yml": "exposures: [{name: board, type: dashboard, owner: {name: x}, depends_on: [\"ref('a')\"]}]",
}


@pytest.fixture
def cluster(tmp_path):
    # Without a start date, Airflow 2 starts with the latest interval. Airflow 3 does when it is told to.
    env = {"AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS": "true", "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120"}
    env |= {f"AIRFLOW__{section}__DAG_FILE_PROCESSOR_TIMEOUT": "150" for section in ("CORE", "DAG_PROCESSOR")}
    services = () if AIRFLOW < (3, 0) else ("api-server", "dag-processor")
    cluster = Cluster(tmp_path, f"sqlite:///{tmp_path}/airflow.db", env, services)
    write_project(tmp_path / "shop", PROJECT)
    Folder(cluster.dags).write("d.yml", DAGS.replace("OUT", str(tmp_path)))
    (cluster.dags / "load.py").write_text("# airflow\nfrom dagwright import load_yaml_dags\nload_yaml_dags(globals())")
    with cluster:
        cluster.start("scheduler")  # Last, because the first tasks are due at once and need the API.
        yield cluster


def test_a_schedule_runs_dbt_and_an_asset_starts_the_next_dag(cluster):
    # Airflow 2 runs here without its web server, and so without an API.
    ended = "select state from dag_run where dag_id = :id and state in ('success', 'failed')"
    states = dict.fromkeys(["nightly", "fed", "table_fed"], "success") | {"dagwright_problems__load": "failed"}
    for dag_id, state in states.items():
        found = wait_for(lambda dag_id=dag_id: cluster.sql(ended, id=dag_id), f"a run of {dag_id}", timeout=400)
        assert found[0][0] == state, cluster.sql("select task_id, state from task_instance")
    assert [(cluster.home / name).read_text() for name in ("noted", "shown")] == ["21\n", "board\n"]
    assert duckdb_tables(cluster.home / "shop/warehouse.duckdb") == {"a": [(7,)]}
    assert cluster.sql("select stacktrace from import_error") == []
