"""The answers of docs/moving-from-cosmos.md that no other test tries."""

import ast
import json
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

import dagwright
from tests.dbt.support import DAGWRIGHT, dbt, duckdb_tables, write_files, write_project

pytestmark = pytest.mark.long

PAGE = (Path(__file__).parents[2] / "docs/moving-from-cosmos.md").read_text()
EMPTY = "airflow.providers.standard.operators.empty.EmptyOperator"
PROJECT = {
    "seeds/ids.csv": "id\n1\n",
    "seeds/rates.csv": "id\n1\n",
    "models/orders.sql": "{{ config(tags='daily', meta={'owner': 'ann'}) }} select id from {{ ref('ids') }} "
    "-- {{ source('raw', 'used') }}",
    "models/customers.sql": "select 1 as id",
    "models/sources.yml": "sources: [{name: raw, tables: [{name: used}, {name: unused}]}]",
    "snapshots/history.yml": "snapshots: [{name: history, relation: ref('customers'), "
    "config: {unique_key: id, strategy: check, check_cols: all}}]",
    "macros/grant_select.sql": "{% macro grant_select(role) %}"
    "{% do run_query('create table granted as select \\'' ~ role ~ '\\' as who') %}{% endmacro %}",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("moving")
    write_project(home / "dbt/shop", PROJECT)
    examples = "\n".join(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)).replace("/var/lib/dbt", f"{home}/kept")
    (converter,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    return write_files(home, {"dags/page.yml": examples, "dags/page_converters.py": converter})


def run(home, dag_id, file="page.yml", *options, code=0):
    command = [DAGWRIGHT, "run", home / "dags" / file, f"--dag={dag_id}", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def built(home, name):
    return {each["unique_id"] for each in json.loads((home / f"kept/{name}/run_results.json").read_text())["results"]}


@pytest.mark.skipif(not find_spec("cosmos"), reason="Cosmos is in .venvs/bench")
def test_the_page_names_each_of_cosmoss_arguments_and_settings():
    package = Path(find_spec("cosmos").origin).parent
    names = set(re.findall(r'conf\.get\w*\(\s*"cosmos",\s*"(\w+)"', (package / "settings.py").read_text()))
    for file in ("config", "converter", *(f"operators/{each}" for each in ("base", "local", "virtualenv", "watcher"))):
        for node in ast.walk(ast.parse((package / f"{file}.py").read_text())):
            if isinstance(node, ast.FunctionDef) and node.name == "__init__":
                names |= {each.arg for each in (*node.args.args, *node.args.kwonlyargs)}
            elif isinstance(node, ast.ClassDef) and node.name in ("RenderConfig", "ProfileConfig", "ExecutionConfig"):
                names |= {each.target.id for each in node.body if isinstance(each, ast.AnnAssign)}
    plumbing = {"self", "dag", "task_group", "task_id", "project_path", "project_config", "render_config"}
    named = {*re.findall(r"\w+", PAGE), *plumbing, "execution_config"}
    assert len(names) > 100
    assert [each for each in sorted(names - named) if not each.startswith("enable_cache")] == []


def test_the_examples_run(home):
    run(home, "seeded")
    assert built(home, "seeds") == {"seed.shop.ids", "seed.shop.rates"}
    write_files(home / "dbt/shop", {"seeds/ids.csv": "id\n2\n"})
    run(home, "seeded")
    assert built(home, "seeds") == {"seed.shop.ids"}
    run(home, "shop")
    assert built(home, "shop") == {"model.shop.orders"}
    assert "model.shop.customers" in (home / "kept/shop/static_index.html").read_text()
    write_files(home / "dbt/shop", {"models/customers.sql": "select 3 as id"})
    run(home, "mapped")
    tables = duckdb_tables(home / "dbt/shop/warehouse.duckdb")
    assert (tables["orders"], tables["customers"]) == ([(2,)], [(3,)])


def test_the_commands_run(home):
    project = write_project(home / "dbt/other", PROJECT)
    dbt(project, "build")
    (operation,) = re.findall(r"`command: (\[run-operation.*?\])`", PAGE)
    own = {"type": "duckdb", "path": "warehouse.duckdb", "schema": "copy"}
    commands = {
        "clone": {"command": ["clone"], "select": "customers", "state": str(project / "target"), "profile_args": own},
        "snapshot": {"command": ["snapshot"], "flags": ["--no-partial-parse"]},
        "operation": {"command": yaml.safe_load(operation)},
        "freshness": {"command": ["source", "freshness"]},
        "ls": {"command": ["ls"]},
    }
    tasks = [{"task_id": name, "dbt": str(project), **keys} for name, keys in commands.items()]
    write_files(home, {"dags/commands.yml": yaml.safe_dump({"commands": {"tasks": tasks}})})
    run(home, "commands", "commands.yml")
    assert duckdb_tables(project / "warehouse.duckdb")["granted"] == [("reporter",)]
    assert "1" in dbt(project, "show", "-q", "--inline", "from copy.customers")
    (project / "target/manifest.json").unlink()
    assert "would do nothing" in run(home, "commands", "commands.yml", "--task=clone.dbt_command", code=1)


def test_the_answers_for_rendering_give_those_tasks(home):
    answers = {
        "converted": {"node_converters": {"model": "page_converters.as_in_cosmos", "seed": {"operator": EMPTY}}},
        "pruned": {"select": "+orders", "sources": "all", "exclude": "resource_type:seed", "assets": "none"},
    }
    shared = {"task_id": "w", "dbt": "../dbt/shop", "execution": "per_node"}
    text = yaml.safe_dump({name: {"tasks": [shared | keys]} for name, keys in answers.items()})
    write_files(home, {"dags/answers.yml": text})
    dagwright.load_yaml_dags(dags := {}, home / "dags", home / "dags/answers.yml")
    orders = dags["converted"].get_task("w.orders_run")
    assert (orders.owner, orders.task_display_name) == ("ann", "orders")
    assert [task.task_type for task in orders.upstream_list] == ["EmptyOperator"]
    assert {task.task_id: task.outlets for task in dags["pruned"].tasks} == {"w.used": [], "w.orders": []}
