"""Assets, OpenLineage events and artifacts in every execution mode, on a real Airflow with the real provider.

Run with .venvs/bench, which has Cosmos, it also builds the project with Cosmos and compares.
"""

import json
import subprocess
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import yaml

from tests.dbt.lineage import last_event, lineage_settings
from tests.dbt.support import DAGWRIGHT, Database, write_files, write_project
from tests.support.cluster import Cluster
from tests.support.processes import kill_tree, spawn, wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.long]

PASSWORD, API_KEY = "pw-5f1c9e77", "key-0a9b8c7d"
MODES = {
    "build": {},
    "per_node": {"execution": "per_node", "tests": "after_each"},
    "single": {"execution": "single"},
    "remote": {"worker": "shop"},
    "command": {"command": ["build"]},
}
each_mode = pytest.mark.parametrize("mode", MODES)
PROJECT = {
    "seeds/ids.csv": "id\n1\n2\n",
    "models/folded.sql": "{{ config(materialized='ephemeral') }} select id from {{ source('raw', 'landed') }}",
    "models/orders.sql": "{{ config(materialized='table', alias='Orders') }} "
    "select ids.id, length('{{ var('api_key', '') }}') as n from {{ ref('ids') }} join {{ ref('folded') }} using (id)",
    "models/broken.sql": "select no_such_column from {{ ref('orders') }}",
    "models/sources.yml": "sources: [{name: raw, schema: public, tables: [{name: landed, identifier: raw_events}]}]",
    "models/schema.yml": "models: [{name: orders, columns: [{name: id, data_tests: [unique]}]}]",
}
COSMOS = """# An airflow DAG
from cosmos import DbtDag, ProfileConfig, ProjectConfig, RenderConfig, TestBehavior
from cosmos.profiles import PostgresUserPasswordProfileMapping

mapping = PostgresUserPasswordProfileMapping("warehouse", profile_args={{"schema": "cosmos"}})
dag = DbtDag(
    dag_id="cosmos",
    project_config=ProjectConfig({project!r}, manifest_path={manifest!r}, install_dbt_deps=False),
    profile_config=ProfileConfig("shop", "dev", profile_mapping=mapping),
    render_config=RenderConfig(select=["ids", "orders"], test_behavior=TestBehavior.NONE),
)
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory, postgres):
    home, warehouse = tmp_path_factory.mktemp("lineage"), Database(postgres)
    warehouse.sql("create table raw_events as select 1 as id")
    database, namespace = warehouse.url.rpartition("/")[2], f"postgres://127.0.0.1:{postgres.port}"
    # Only the worker has the variables that this profile reads.
    target = {"type": "postgres", "host": "{{ env_var('DB_HOST') }}", "port": "{{ env_var('DB_PORT', 1) | int }}"}
    target |= {"user": "postgres", "password": "{{ env_var('DBT_ENV_SECRET_DB') }}", "dbname": database}
    profiles = {"shop": {"target": "dev", "outputs": {"dev": target | {"schema": "remote"}}}}
    project = write_project(home / "shop", PROJECT | {"profiles.yml": yaml.safe_dump(profiles)})
    connection = {"conn_type": "postgres", "host": "127.0.0.1", "port": postgres.port, "login": "postgres"}
    env = lineage_settings(home) | {
        "AIRFLOW_CONN_WAREHOUSE": json.dumps(connection | {"password": PASSWORD, "schema": database}),
        "AIRFLOW_VAR_API_KEY": API_KEY,
        "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "false",
        "AIRFLOW__COSMOS__CACHE_DIR": str(home / "cosmos"),
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
        "AIRFLOW__CORE__PARALLELISM": "8",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "600",
        "AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL": f"sqlite:///{home}/queues.db#requests",
        "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL": f"sqlite:///{home}/queues.db#results",
    }
    cluster = Cluster(home / "airflow", postgres.create_database(), env)
    dags = {}
    for mode, keys in MODES.items():
        task = {"task_id": "w", "dbt": str(project), "assets": "warehouse", "artifacts": f"{home}/{mode}", **keys}
        task |= {} if "worker" in keys else {"conn_id": "warehouse", "profile_args": {"schema": mode}}
        task |= {"vars": {"api_key": "{{ var.value.api_key }}"}} | ({"exclude": "broken"} if mode != "build" else {})
        dags[mode] = {"tasks": [task]}
        dags[f"after_{mode}"] = {
            "schedule": [f"{namespace}/{database}/{mode}/Orders"],
            "tasks": [{"task_id": "t", "operator": "airflow.providers.standard.operators.empty.EmptyOperator"}],
        }
    loader = "import dagwright  # airflow DAGs\ndagwright.load_yaml_dags(globals())"
    write_files(cluster.dags, {"dags.yml": yaml.safe_dump(dags), "loader.py": loader})
    subprocess.run([DAGWRIGHT, "dbt", "prepare", cluster.dags / "dags.yml"], env=cluster.env, check=True)
    jobs = f"from dagwright.worker import Worker\nworker = Worker()\nworker.dbt('shop', project_dir={str(project)!r})"
    own = {"DB_HOST": "127.0.0.1", "DB_PORT": str(postgres.port), "DBT_ENV_SECRET_DB": PASSWORD}
    command = [DAGWRIGHT, "worker", "jobs:worker"]
    worker = spawn(command, home / "worker.log", cluster.env | own, cwd=write_files(home, {"jobs.py": jobs}))
    try:
        with cluster:
            runs = {mode: cluster.trigger(mode) for mode in MODES}
            for mode, run_id in runs.items():
                expected = "failed" if mode == "build" else "success"
                assert cluster.wait_for_run(mode, run_id, 200) == expected, cluster.task_states(mode, run_id)
            yield SimpleNamespace(home=home, cluster=cluster, database=database, namespace=namespace, project=project)
    finally:
        kill_tree(worker)


def announced(world, dag_id):
    events = world.cluster.listed("/assets/events", "asset_events", source_dag_id=dag_id)
    return sorted((each["name"], each["uri"]) for each in events if not each["uri"].startswith("x-dbt:"))


def names(world, datasets):
    assert {each["namespace"] for each in datasets} <= {world.namespace}
    return {each["name"].removeprefix(f"{world.database}.") for each in datasets}


@each_mode
def test_a_dag_that_waits_for_a_table_runs(world, mode):
    uris = [f"{world.namespace}/{world.database}/{mode}/{name}" for name in ("Orders", "ids")]
    assert announced(world, mode) == [(uri, uri) for uri in uris]
    assert len(wait_for(lambda: world.cluster.dag_runs(f"after_{mode}"), "the consumer's run")) == 1


@each_mode
def test_events_have_inputs_outputs_and_sql(world, mode):
    (task_id,) = tasks if len(tasks := world.cluster.task_states(mode, "~")) == 1 else ["w.orders"]
    event = last_event(world.home, mode, task_id)
    assert event["eventType"] == "COMPLETE"
    assert names(world, event["inputs"]) == {f"{mode}.ids", "public.raw_events"}
    assert names(world, event["outputs"]) == {f"{mode}.Orders", *([f"{mode}.ids"] if len(tasks) == 1 else [])}
    assert f'length(\'***\') as n from "{world.database}"."{mode}"."ids"' in event["job"]["facets"]["sql"]["query"]
    orders = next(each for each in event["outputs"] if each["name"].endswith("Orders"))
    assert orders["outputFacets"]["outputStatistics"]["rowCount"] == 1
    assert names(world, orders["facets"]["columnLineage"]["fields"]["id"]["inputFields"]) == {f"{mode}.ids"}
    if mode == "per_node":
        (orders,) = last_event(world.home, mode, "w.unique_orders_id")["inputs"]
    (check,) = orders["facets"]["dataQualityAssertions"]["assertions"]
    assert (check["assertion"], check["success"]) == ("unique_orders_id", True)
    assert check.get("column") == (None if mode == "command" else "id")


def test_a_failed_model_has_inputs_and_sql_but_no_output(world):
    event = last_event(world.home, "build", "w.broken")
    assert (event["eventType"], names(world, event["inputs"]), event["outputs"]) == ("FAIL", {"build.Orders"}, [])
    assert "no_such_column" in event["job"]["facets"]["sql"]["query"]


@each_mode
def test_the_artifacts_have_every_result(world, mode):
    results = json.loads((world.home / mode / "run_results.json").read_text())["results"]
    assert {each["unique_id"].split(".")[2]: each["status"] for each in results} == {
        "ids": "success",
        "orders": "success",
        "unique_orders_id": "pass",
    } | ({"broken": "error"} if mode == "build" else {})
    assert ("not built" in (world.home / mode / "manifest.json").read_text()) == (mode == "build")


def test_no_secret_is_in_an_event_or_in_the_results(world):
    files = [*world.home.glob("events/*"), *world.home.glob("*/run_results.json"), *world.home.glob("*/.dagwright/*")]
    assert len(files) > 20
    assert [file for file in files if PASSWORD in file.read_text() or API_KEY in file.read_text()] == []
    assert not any(PASSWORD in file.read_text() for file in world.home.glob("*/manifest.json"))


@pytest.mark.skipif(not find_spec("cosmos"), reason="Cosmos is in .venvs/bench")
def test_cosmos_announces_nothing_that_we_do_not(world):
    text = COSMOS.format(project=str(world.project), manifest=str(world.home / "single/manifest.json"))
    write_files(world.cluster.dags, {"with_cosmos.py": text})
    assert world.cluster.wait_for_run("cosmos", world.cluster.trigger("cosmos")) == "success"
    theirs = {tuple(each.replace("/cosmos/", "/build/") for each in asset) for asset in announced(world, "cosmos")}
    assert theirs
    assert theirs <= set(announced(world, "build"))
    assert names(world, last_event(world.home, "cosmos", "orders_run")["outputs"]) == {"cosmos.Orders"}
