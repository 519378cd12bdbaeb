"""The loader tries whether Airflow can store a DAG, and leaves out the node tasks that repeat another."""

import pytest

import dagwright
from dagwright.compat import serialization
from tests.dbt.support import made_up_manifest, write_files

HELPERS = """
def spoil_the_last(node, default):
    task = default()
    if node.name == "m9":
        task.template_fields = ["queue"]
    return task
"""


def load(folder, keys=""):
    special = {"meta": {"dagwright": {"retries": 5}}}
    made_up_manifest(folder, *((f"model.shop.m{n}", [], special if n == 5 else {}) for n in range(10)))
    text = f"d: {{tasks: [{{task_id: w, dbt: ., manifest: manifest.json, {keys}}}]}}\ngood: {{tasks: []}}"
    write_files(folder, {"d.yml": text, "dbt_loading_helpers.py": HELPERS})
    dagwright.load_yaml_dags(found := {}, dags_folder=folder)
    return found


def test_one_task_stands_for_those_that_are_made_alike(tmp_path, monkeypatch):
    tried, serialize = [], serialization.serialize
    monkeypatch.setattr(serialization, "serialize", lambda *a, **k: tried.append(serialize(*a, **k)) or tried[-1])
    dag = load(tmp_path, "node_args: {model: {on_failure_callback: builtins.print}}")["d"]
    names = {task.get("__var", task)["task_id"] for task in tried[0]["dag"]["tasks"]} - {"w.dbt_build"}
    assert len(names) == 2
    assert "w.m5" in names
    assert len(serialize(dag)["dag"]["tasks"]) == len(dag.tasks) >= 10


@pytest.mark.parametrize(
    "keys",
    [
        "node_converters: {model: dbt_loading_helpers.spoil_the_last}",
        'node_args: {model: {doc_md: "a\\0b"}}',
        "node_args: {model: {queue: $DBT_QUEUE_TOKEN}}",
    ],
)
def test_what_airflow_would_refuse_or_give_away_still_costs_only_its_dag(tmp_path, monkeypatch, keys):
    monkeypatch.setenv("DBT_QUEUE_TOKEN", "hunter2-0123456789")
    found = load(tmp_path, keys)
    assert "good" in found
    assert "d" not in found
    (error,) = found["_dagwright_collection"].report.errors
    assert "Airflow" in error.message
