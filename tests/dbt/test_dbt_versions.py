"""All that Dagwright asks of dbt's command line, events and files. scripts/test-dbt runs this with each version."""

import json
import os
import subprocess
from datetime import datetime, timezone
from typing import get_args

import pytest
import yaml
from openlineage.common.provider.dbt.local import DbtLocalArtifactProcessor

from dagwright.dbt.event_time import Window
from dagwright.dbt.graph.model import HookKind
from dagwright.dbt.graph_store import GraphRequest
from dagwright.dbt.project import Project, Selection
from dagwright.dbt.run import execution
from dagwright.dbt.run.artifacts import Artifacts, KeptDocs, read_state
from dagwright.dbt.run.local import LocalRunner
from dagwright.dbt.run.results import DbtError, FailureWithoutTask
from dagwright.dbt.run.runner import RunRequest
from dagwright.dbt.storage import folder_at, read_docs
from tests.dbt.support import DBT, copy_project, duckdb_tables, sources_json, with_sources, write_files, write_project

pytestmark = pytest.mark.long

TESTED = os.environ.get("TESTED_DBT", str(DBT))


@pytest.fixture(scope="module")
def version():
    # `dbt --version` would ask the package index for the latest.
    major, _, minor = os.environ.get("TESTED_DBT_VERSION", "1.11").partition(".")
    return int(major), int(minor or 0)


def plain_dbt(project, *arguments):
    done = subprocess.run([TESTED, *arguments], cwd=project, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Driver:
    """Makes the requests that a task would, and keeps their files in the folder `kept`."""

    def __init__(self, folder, warehouse=None):
        self.project, self.warehouse = Project(folder, executable=TESTED), warehouse
        self.graph = GraphRequest(self.project, warehouse=lambda *_: warehouse).load()
        self.kept = folder_at("artifacts", "kept", None, folder.parent)
        self.target, self.lines, self.results = folder.parent / "sent", [], {}

    def ask(self, action, **fields):
        request = RunRequest(action, self.graph, wants_files=True, **fields)
        self.results, choice = {}, None
        for update in LocalRunner(self.project, lambda _, text: self.lines.append(text), self.warehouse).run(request):
            self.results |= {self.name(each.unique_id): each for each in update.results}
            write_files(self.target, update.files)
            choice = choice or update.choice
        return choice

    def name(self, unique_id):
        return self.graph.nodes[unique_id].name if unique_id in self.graph.nodes else unique_id

    def build(self, *names, **fields):
        nodes = self.graph.nodes.values()
        ids = [node.unique_id for node in nodes if node.name in names or not (names or node.is_ephemeral)]
        self.ask("nodes", **{"nodes": ids, "hooks": list(get_args(HookKind)), "as_selected": not names} | fields)
        return {name: result.status for name, result in self.results.items()}

    def keep(self, run):
        Artifacts(self.kept).keep_build(self.target, run=run, due=[each.unique_id for each in self.results.values()])

    def modified(self, state):
        choice = self.ask("choose", selection=Selection(("state:modified",), indirect_selection="empty"), state=state)
        return set(map(self.name, self.graph.nodes if choice.selected is None else choice.selected))


def test_a_project_is_built_as_dbt_builds_it_and_its_tables_are_named_as_openlineage_does(tmp_path):
    judged = copy_project("tricky", tmp_path / "judge")
    plain_dbt(judged, "build")
    driver = Driver(copy_project("tricky", tmp_path))
    statuses = driver.build()
    assert duckdb_tables(driver.project.folder / "tricky.duckdb") == duckdb_tables(judged / "tricky.duckdb")
    recorded = json.loads((file := judged / "target/run_results.json").read_text())
    theirs = {driver.name(each["unique_id"]): each["status"] for each in recorded["results"]}
    assert {name: theirs[name] for name in theirs.keys() & statuses.keys()} == {
        name: status for name, status in statuses.items() if name in theirs
    }
    assert {name for name, status in statuses.items() if status == "no-op"} == {"board", "landed"}
    results = driver.results
    assert (results["only_warns"].status, results["only_warns"].rows) == ("warn", 1)
    assert '"main"."head"' in results["middle"].compiled_sql
    assert "having count" in results["unique_head_id"].compiled_sql
    assert not any("\x1b" in line or "no longer supported" in line for line in driver.lines)

    # dbt 2 does not say where the profile was. OpenLineage's reader passes over seeds.
    file.write_text(json.dumps(recorded | {"args": recorded["args"] | {"profiles_dir": str(judged)}}))
    options = {"producer": "test", "job_namespace": "test", "profile_name": "tricky", "dbt_command_line": ["build"]}
    judge = DbtLocalArtifactProcessor(project_dir=str(judged), **options)
    outputs = {(each.namespace, each.name) for event in judge.parse().completes for each in event.outputs}
    tables = {(each.table.namespace, each.table.name) for each in results.values() if each.table}
    assert tables == outputs | {("duckdb://tricky.duckdb", "tricky.main.ids")}


def test_a_failed_runs_artifacts_are_a_state_in_which_only_the_rest_is_modified(tmp_path, version, monkeypatch):
    files = {
        "seeds/ids.csv": "id\n1\n",
        "models/good.sql": "select id from {{ ref('ids') }}",
        "models/bad.sql": "{{ config(materialized='table') }} select {{ var('column', 'id') }} from {{ ref('good') }}",
        "models/child.sql": "select id from {{ ref('bad') }}",
        "models/schema.yml": "models: [{name: child, columns: [{name: id, data_tests: [unique]}]}]",
    }
    driver = Driver(project := write_project(tmp_path / "shop", files))
    left = {"bad", "child", "unique_child_id"}
    assert driver.modified({}) == {"ids", "good", *left}
    statuses = driver.build(variables={"column": "no_such_column"})
    assert statuses == dict.fromkeys(left, "skipped") | {"ids": "success", "good": "success", "bad": "error"}
    assert "no_such_column" in driver.results["bad"].message
    driver.keep("1")
    assert driver.modified(read_state(driver.kept)) == left
    if version < (2, 0):
        listed = plain_dbt(
            project, "ls", "-q", "--output=name", "-s", "state:modified", "--state", driver.kept.location
        )
        assert set(listed.split()) == left

    # As for many nodes, and in another schema, so that `good` is found only by deferring.
    monkeypatch.setattr(execution, "MOST_NAMES", 0)
    driver.warehouse = {"type": "duckdb", "path": "warehouse.duckdb", "schema": "trial"}
    statuses = driver.build(*left, state=read_state(driver.kept), defer=True)
    assert statuses == {"bad": "success", "child": "success", "unique_child_id": "pass"}
    assert '"main"."good"' in driver.results["bad"].compiled_sql
    assert driver.results["bad"].table.name == "warehouse.trial.bad"


def test_hooks_run_alone_and_a_failed_one_is_never_passed_over(tmp_path):
    hooks = {
        "on-run-start": "create table if not exists started as select {{ var('start', 1) }} as id",
        "on-run-end": "select {{ var('end', 1) }}",
    }
    files = {"models/one.sql": "select {{ var('one', 1) }} as id"}
    driver = Driver(project := write_project(tmp_path / "shop", files, settings=yaml.safe_dump(hooks)))
    with pytest.raises(FailureWithoutTask, match=r"(?s)on-run-start.*no_start"):
        driver.build(variables={"start": "no_start"})
    assert driver.results == {}
    with pytest.raises(FailureWithoutTask, match=r"(?s)on-run-end.*no_end"):
        driver.build(variables={"end": "no_end", "one": "no_one"})
    assert driver.results["one"].failed
    (project / "warehouse.duckdb").unlink()
    driver.ask("hooks", hooks=["start"])
    assert duckdb_tables(project / "warehouse.duckdb") == {"started": [(1,)]}


def test_batches_are_built_for_a_window_and_a_stale_source_is_never_green(tmp_path, version):
    batches = "materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day'"
    checked = {"freshness": {"error_after": {"count": 1, "period": "day"}}, "loaded_at_field": "day"}
    source = {"name": "raw", "schema": "main", "tables": [{"name": "days"}]}
    source |= checked if version < (1, 10) else {"config": checked}
    files = {
        "models/days.sql": "{{ config(materialized='table', event_time='day') }} "
        "select timestamp '2020-03-01 12:00' + interval (n) day as day from range(5) t(n)",
        "models/batched.sql": f"{{{{ config({batches}, begin='2020-03-01') }}}} from {{{{ ref('days') }}}}",
        "models/sources.yml": yaml.safe_dump({"sources": [source]}),
    }
    driver = Driver(project := write_project(tmp_path / "shop", files))
    models, sources = ([each for each in driver.graph.nodes if each.startswith(kind)] for kind in ("model", "source"))
    # dbt-duckdb 1.9 can only create the table, with the first batch.
    days = [2] if version < (1, 10) else [2, 3]
    window = Window(*(datetime(2020, 3, day, tzinfo=timezone.utc) for day in (2, days[-1] + 1)))
    assert set(driver.build(nodes=models, window=window).values()) == {"success"}
    assert [day.day for (day,) in duckdb_tables(project / "warehouse.duckdb")["batched"]] == days
    driver.build(nodes=sources, as_selected=False)
    assert driver.results["days"].failed


def test_fresher_sources_are_selected_and_an_empty_file_is_no_node(tmp_path, version):
    files = with_sources(tmp_path / "shop", in_config=version >= (1, 10))
    files |= {"models/unwritten.sql": ""} if version < (2, 0) else {}
    driver = Driver(write_project(tmp_path / "shop", files))
    assert "model.shop.unwritten" not in driver.graph.nodes
    state = {"sources.json": sources_json(same="2020-01-02", newer="2020-01-01", gone="2020-01-02")}
    fields = {"selection": Selection(("source_status:fresher+,resource_type:model",)), "state": state}
    if version >= (2, 0):
        with pytest.raises(DbtError, match="has not checked"):
            driver.ask("choose", **fields)
    else:
        assert driver.ask("choose", **fields).selected == ["model.shop.of_gone", "model.shop.of_newer"]


def test_warnings_as_errors_find_nothing_of_ours_and_docs_are_kept(tmp_path, version):
    driver = Driver(write_project(tmp_path / "shop", {"models/one.sql": "select 1 as id"}))
    assert driver.build(flags=["--warn-error"], threads=1, full_refresh=True) == {"one": "success"}
    driver.ask("command", command=["run"])
    assert driver.results["one"].table.name == "warehouse.main.one"
    if version >= (2, 0):
        with pytest.raises(DbtError, match="no docs"):
            driver.ask("command", command=["docs", "generate"])
    else:
        driver.ask("command", command=["docs", "generate"])
        page = read_docs(KeptDocs(driver.kept.location, Artifacts(driver.kept).keep_command(driver.target)))
        assert (b"model.shop.one" in page, b"INLINE DATA" in page) == (True, False)


def test_secrets_reach_dbt_and_dotenv_is_read_where_dbt_reads_it(tmp_path, version):
    files = {
        ".env": "EXTRA=true",
        "models/one.sql": "select length('{{ var('api_key', '') }}') as n",
        "models/extra.sql": "{{ config(enabled=env_var('EXTRA', 'false') == 'true') }} select 1 as id",
    }
    driver = Driver(project := write_project(tmp_path / "shop", files))
    assert ("model.shop.extra" in driver.graph.nodes) == (version >= (1, 12))
    assert (driver.project.dotenv is not None) == (version >= (1, 12))
    secret = {"variables": {"api_key": "hunter2-0123"}, "secrets": ["hunter2-0123"]}
    if version >= (2, 0):
        with pytest.raises(DbtError, match="command line"):
            driver.build(**secret)
    else:
        assert set(driver.build(**secret).values()) == {"success"}
        assert duckdb_tables(project / "warehouse.duckdb")["one"] == [(12,)]
