"""dbt where it has no shared process."""

import json

from tests.commands.conftest import dagwright
from tests.dbt.support import duckdb_tables, made_up_manifest, processes, write_project
from tests.versions.marks import AIRFLOW, before_airflow


def test_the_default_is_the_best_execution_that_this_airflow_can_run(folder):
    made_up_manifest(folder.path, ("model.shop.a",), ("model.shop.b", ["model.shop.a"]))
    dag = folder.dag("d:\n  tasks: {w: {dbt: ., manifest: manifest.json}}")
    assert processes(dag) == ({"w.dbt_build": {"w.a", "w.b"}} if AIRFLOW >= (3, 3) else {})
    assert dag.get_task("w.b").upstream_task_ids == {"w.a"}


@before_airflow(3, 3)
def test_build_execution_names_its_version_at_its_line(folder):
    made_up_manifest(folder.path, ("model.shop.a",))
    problem = folder.problem(
        "d:\n  tasks:\n    w:\n      dbt: .\n      manifest: manifest.json\n      execution: build"
    )
    assert (problem.line, "needs Airflow 3.3" in problem.message) == (6, True)


@before_airflow(3, 3)
def test_a_run_with_a_converter_and_an_end_hook(folder, tmp_path):
    files = {"models/a.sql": "select '{{ var('day') }}' as day", "models/b.sql": "select * from {{ ref('a') }}"}
    files["models/c.sql"] = "-- {{ ref('b') }}\nselect 3 as id"
    write_project(tmp_path / "shop", files, settings="on-run-end: create table ended as select 1 as id")
    folder.write(
        "converters.py",
        """
        from dagwright.compat.tasks import EmptyOperator

        def skip_b(node, default, task_id):
            return EmptyOperator(task_id=task_id) if node.name == "b" else default()
        """,
    )
    keys = "dbt: ../shop, vars: {day: '{{ ds }}'}, node_converters: {model: converters.skip_b}"
    folder.write("d.yml", f"d:\n  tasks: {{w: {{{keys}}}}}")
    done = dagwright("run", "dags/d.yml", "--date", "2026-03-01", "--format", "json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["runs"][0]["tasks"].keys() >= {"w.a", "w.b", "w.c", "w.on_run_end"}
    assert duckdb_tables(tmp_path / "shop/warehouse.duckdb") == {"a": [("2026-03-01",)], "c": [(3,)], "ended": [(1,)]}
