"""The everyday keys together, from YAML to the warehouse, in runs without a scheduler."""

import json
import shutil
import subprocess

import pytest

from dagwright import testing
from dagwright.compat.sdk import task
from tests.dbt.support import DAGWRIGHT, dbt, duckdb_tables, write_files, write_project

MODELS = {
    "models/a.sql": "{{ config(materialized='table') }} select {{ var('n') }} as id, '{{ env_var('WHO') }}' as who",
    "models/b.sql": "{{ config(materialized='table') }} from {{ ref('a') }}",
    "models/c.sql": "select 3 as id",
    "tests/b_has_rows.sql": "select 1 where not exists (from {{ ref('b') }})",
}
DAG = """
d:
  params: {models: "", flag: ""}
  tasks:
    - {task_id: values, operator: airflow.providers.standard.operators.empty.EmptyOperator}
    - {task_id: who, operator: airflow.providers.standard.operators.empty.EmptyOperator}
    - task_id: w
      dbt: shop
      vars: +values
      env: +who
      flags: ["--fail-fast", "{{ params.flag }}"]
      %s
"""
RESULTS = {"values": {"n": 7}, "who": {"WHO": "Ada"}}


def load(home, keys):
    write_project(home / "shop", MODELS)
    return testing.load(write_files(home, {"d.yml": DAG % "\n      ".join(keys)}) / "d.yml")["d"]


def test_outputs_flags_and_a_state_in_object_storage(tmp_path, ministack, monkeypatch):
    connection = {"conn_type": "aws", "login": "test", "password": "test", "extra": {"endpoint_url": ministack.url}}
    for name, value in (ministack.env | {"AIRFLOW_CONN_KEPT": json.dumps(connection)}).items():
        monkeypatch.setenv(name, value)
    ministack.client("s3").create_bucket(Bucket="dbt-state")
    keys = [f"{key}: s3://kept@dbt-state/shop" for key in ("state", "artifacts")]
    dag = load(tmp_path, ["execution: single", "select: state:modified+", "defer: true", *keys])

    def statuses():
        result = testing.run(dag, results=RESULTS).results["w.dbt_build"]
        return [node["status"] for node in result["nodes"]]

    assert sorted(statuses()) == ["pass", "success", "success", "success"]
    assert duckdb_tables(tmp_path / "shop/warehouse.duckdb")["b"] == [(7, "Ada")]
    assert statuses() == ["not selected"] * 4


@pytest.mark.long
def test_a_task_whose_tests_alone_are_selected_runs_those(tmp_path):
    dag = load(tmp_path, ['only: "{{ params.models }}"'])
    assert set(testing.run(dag, results=RESULTS).states.values()) == {"success"}
    run = testing.run(dag, results=RESULTS | {"values": {"n": 8}}, conf={"models": "b_has_rows"})
    assert (run.states["w.a"], run.states["w.done"]) == ("skipped", "success")
    assert (run.results["w.b"]["status"], run.results["w.b"]["tests"][0]["status"]) == ("not selected", "pass")
    assert duckdb_tables(tmp_path / "shop/warehouse.duckdb")["b"] == [(7, "Ada")]


@pytest.mark.long
def test_favor_state_never_defers_a_node_that_the_run_builds(tmp_path):
    dag = load(tmp_path, ["execution: per_node", "select: a b", "tests: none", "state: shop/prod", "defer: true"])
    write_files(
        tmp_path,
        {"profiles.yml": "shop: {target: a, outputs: {a: {type: duckdb, path: warehouse.duckdb, schema: prod}}}"},
    )
    dbt(tmp_path / "shop", "parse", "--target-path=prod", f"--profiles-dir={tmp_path}", env={"WHO": "Bo"})
    testing.run(dag, results=RESULTS, conf={"flag": "--favor-state"})
    assert duckdb_tables(tmp_path / "shop/warehouse.duckdb")["b"] == [(7, "Ada")]


@pytest.mark.long
def test_a_command_takes_the_selection_and_a_rendered_flag_is_checked(tmp_path):
    dag = load(tmp_path, ["command: [run]", "select: c"])
    (node,) = testing.run(dag, results=RESULTS).results["w.dbt_command"]["nodes"]
    assert (node["unique_id"], node["status"]) == ("model.shop.c", "success")
    with pytest.raises(Exception, match="Use the key 'target'"):
        testing.run(dag, results=RESULTS, conf={"flag": "--target=prod"})


def mapped(task_id):
    return task(lambda part: part, task_id=task_id).expand(part=[1, 2])


@pytest.mark.long
@pytest.mark.parametrize(("models", "state"), [("rows+", "success"), ("c", "skipped")])
def test_only_decides_for_a_converters_mapped_task_too(tmp_path, models, state):
    write_files(tmp_path / "shop", {"seeds/rows.csv": "id\n1", "models/d.sql": "select 1 -- {{ ref('rows') }}"})
    dag = load(tmp_path, [f"only: {models}", f"node_converters: {{seed: {__name__}.mapped}}"])
    states = testing.run(dag, results=RESULTS).states
    assert [states[f"w.{name}"] for name in ("rows[0]", "rows[1]", "d", "done")] == [state] * 3 + ["success"]


def dagwright(home, *arguments):
    done = subprocess.run([DAGWRIGHT, *arguments], cwd=home, capture_output=True, text=True, check=False)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.long
def test_node_tasks_run_on_a_worker_that_has_the_project_of_the_dags_manifest(tmp_path):
    models = {"models/a.sql": "select 1 as id", "models/b.sql": "from {{ ref('a') }}"}
    dbt(deployed := write_project(tmp_path / "deployed", models), "parse", f"--target-path={tmp_path}/built")
    jobs = "from dagwright.worker import Worker\nworker = Worker()\nworker.dbt('shop', project_dir='deployed')"
    text = "d: {tasks: [{task_id: w, dbt: absent, manifest: built/manifest.json, worker: shop}]}"
    write_files(tmp_path, {"d.yml": text, "jobs.py": jobs})
    code, output = dagwright(tmp_path, "run", "d.yml", "--worker", "jobs:worker")
    assert (code, "w.b" in output) == (0, True), output
    write_files(deployed, {"models/a.sql": "select 2 as id"})
    code, output = dagwright(tmp_path, "run", "d.yml", "--worker", "jobs:worker")
    assert (code, "manifest, in shop/models/a.sql" in output) == (1, True), output
    assert duckdb_tables(deployed / "warehouse.duckdb")["b"] == [(1,)]


@pytest.mark.long
def test_a_command_runs_on_a_worker_only_with_the_project_that_was_prepared(tmp_path):
    project = write_project(tmp_path / "shop", {"models/c.sql": "select 3 as id"})
    file = (
        write_files(tmp_path, {"d.yml": "d: {tasks: [{task_id: w, dbt: shop, worker: shop, command: run}]}"}) / "d.yml"
    )
    jobs = (
        "from dagwright.worker import Worker\nworker = Worker()\nworker.dbt('shop', project_dir=%r, commands=['run'])"
    )
    write_files(tmp_path, {"jobs.py": jobs % str(tmp_path / "deployed")})

    assert dagwright(tmp_path, "dbt", "prepare", file) == (0, "Prepared commands: shop/.dagwright/graph-commands.json")
    deployed = project.rename(tmp_path / "deployed")
    shutil.copytree(deployed / ".dagwright", project / ".dagwright")
    code, output = dagwright(tmp_path, "run", file, "--worker", "jobs:worker")
    assert code == 0, output
    write_files(deployed, {"models/c.sql": "select 4 as id"})
    code, output = dagwright(tmp_path, "run", file, "--worker", "jobs:worker")
    assert (code, "differs from the one" in output) == (1, True), output
    assert duckdb_tables(deployed / "warehouse.duckdb")["c"] == [(3,)]
