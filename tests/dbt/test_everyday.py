"""The everyday keys together, from YAML to the warehouse, in runs without a scheduler."""

import json

import pytest

from dagwright import testing
from tests.dbt.support import dbt, duckdb_tables, write_files, write_project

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
