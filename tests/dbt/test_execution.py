"""Real dbt processes, here and on a worker, without a scheduler."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import psutil
import pytest
import yaml

from dagwright.dbt.cache import scratch_folder
from dagwright.dbt.graph_store import PrebuiltManifest
from dagwright.dbt.project import Project
from dagwright.dbt.run import execution
from dagwright.dbt.run.process import DbtProcess
from dagwright.dbt.run.results import DbtError, FailureWithoutTask
from dagwright.dbt.run.workspace import Workspace
from tests.dbt.runners import ALL_HOOKS, Dbt, statuses
from tests.dbt.support import (
    DAGWRIGHT,
    Steering,
    copy_project,
    dbt,
    duckdb_tables,
    write_executable,
    write_files,
    write_project,
)
from tests.support.processes import wait_for


def test_a_stale_source_blocks_its_descendants_and_hooks_run_once(
    tmp_path, postgres, monkeypatch, here_and_on_a_worker
):
    monkeypatch.setattr(execution, "MOST_NAMES", 0)
    database = Steering(postgres, age="2 days")
    results = Dbt(copy_project("steered", tmp_path), database.env).run(as_selected=True)
    assert statuses(results) == dict.fromkeys(["first", "held", "last"], "skipped") | {
        "left_input": "error",
        "right_input": "no-op",
        "twice": "success",
        "aside": "success",
    }
    assert results["aside"].rows == 1
    assert [entry for entry in database.journal() if not entry.startswith("results")] == ["start", "aside", "end"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop") / "project"
    paths = "model-paths: [models, ../outside]\npackages-install-path: \"{{ env_var('PACKAGES', 'vendor') }}\""
    hooks = "on-run-start: [\"create table {{ target.schema }}_own.calls as select 'shop' as who\"]"
    addon = "name: addon\non-run-start: create table addon_calls as select 1\non-run-end: select {{ var('end', 1) }}"
    batches = "materialized='incremental', incremental_strategy='microbatch', event_time='at', batch_size='year'"
    files = {
        "vendor/addon/dbt_project.yml": addon,
        "vendor/addon/models/packaged.sql": "select 1 as id",
        "../outside/beside.sql": "{{ config(schema='own', materialized='table') }} select 2 as id",
        "models/scripted.py": "def model(dbt, session):\n    print('plain text')\n    return dbt.ref('packaged')",
        "models/optional.sql": "{{ config(enabled=var('optional', true)) }} select 1 as id",
        "models/unwritten.sql": "\n",
        "models/plain.sql": "select {{ var('id', 1) }} as id",
        "models/batched.sql": f"{{{{ config({batches}, begin='2020-01-01') }}}} select current_timestamp as \"at\", "
        "{{ 'nonsense' if execute and model.batch and model.batch.id == '2022' else 1 }} as id",
        "models/unit.yml": "unit_tests: [{name: is_one, model: plain, given: [], expect: {rows: [{id: 1}]}}]",
    }
    runner = Dbt(write_project(folder, files, settings=f"{paths}\n{hooks}"))
    runner.updates("hooks", hooks=["start"])
    return runner


def tables(runner):
    return duckdb_tables(runner.project.folder / "warehouse.duckdb")


def test_hooks_alone_find_their_schemas_and_build_nothing(shop):
    assert {"calls", "addon_calls"} <= tables(shop).keys()
    assert "dagwright_hooks" not in tables(shop)
    assert sum("OK hook" in line and "on-run-start" in line for line in shop.lines) == 4


def test_an_empty_file_which_dbt_lists_and_never_builds_gets_no_task(shop):
    assert (shop.ids("unwritten"), shop.ids("plain")) == ([], ["model.shop.plain"])


def test_processes_on_one_duckdb_file_take_turns(shop, here_and_on_a_worker):
    # The start hooks would fail if they ran again.
    with ThreadPoolExecutor() as pool:
        first = pool.submit(shop.run, "packaged", "scripted", "beside", hooks=())
        second = pool.submit(shop.run, "is_one", hooks=())
    assert statuses(first.result()) == dict.fromkeys(["packaged", "scripted", "beside"], "success")
    assert statuses(second.result()) == {"is_one": "pass"}
    assert (tables(shop)["scripted"], tables(shop)["beside"]) == ([(1,)], [(2,)])
    assert (shop.project.folder / "../outside/beside.sql").read_text().endswith(" select 2 as id")


def test_nothing_is_green_that_dbt_has_not_wholly_built(shop, monkeypatch, here_and_on_a_worker):
    monkeypatch.setattr(execution, "MOST_NAMES", 0)
    results = shop.run("optional", "batched", "plain", "is_one", hooks=(), variables={"optional": False, "id": 2})
    assert statuses(results) == {
        "optional": "error",
        "batched": "partial success",
        "plain": "skipped",
        "is_one": "fail",
    }
    assert "vars or env disable it" in results["optional"].message


@pytest.mark.long
def test_a_failed_hook_is_an_error(shop, here_and_on_a_worker):
    with pytest.raises(DbtError, match=r"(?s)addon-on-run-end-0 failed.*nonsense"):
        shop.run("plain", hooks={"end"}, variables={"end": "nonsense"})


@pytest.mark.long
def test_a_test_that_a_prebuilt_manifest_lacks_is_not_passed_over(tmp_path, here_and_on_a_worker):
    dbt(write_project(tmp_path, {"models/a.sql": "select 1 as id"}), "parse")
    write_files(tmp_path, {"models/a.yml": "models: [{name: a, columns: [{name: id, data_tests: [unique]}]}]"})
    runner = Dbt(tmp_path, manifest=PrebuiltManifest(tmp_path / "target/manifest.json"))
    with pytest.raises(DbtError, match=r"graph is out of date: test.shop.unique_a_id.\w+ is new"):
        runner.run("a")


def test_a_graph_that_the_runs_values_outdate_is_refused_before_anything_is_reported(tmp_path, here_and_on_a_worker):
    files = {
        "models/a.sql": "select 1 as id {% if var('needs_b', false) %} from {{ ref('b') }} {% endif %}",
        "models/b.sql": "{{ config(tags=var('tag', 'x')) }} select 1 as id",
        "models/export.sql": "{{ config(enabled=var('export', false)) }} select 1 as id",
    }
    runner = Dbt(write_project(tmp_path, files))
    with pytest.raises(DbtError, match=r"out of date: model.shop.export is new"):
        runner.run("b", variables={"export": True})
    with pytest.raises(DbtError, match=r"out of date: model.shop.a now waits for model.shop.b"):
        runner.run("b", variables={"needs_b": True})
    # A process that has the whole selection leaves nothing undone.
    assert statuses(runner.run(variables={"export": True}, as_selected=True)) == {"a": "success", "b": "success"}
    assert "export" in tables(runner)


@pytest.mark.long
def test_odd_text_a_missing_source_and_secrets_in_names_cost_only_their_own_nodes(tmp_path, here_and_on_a_worker):
    freshness = {"loaded_at_field": "at_", "freshness": {"error_after": {"count": 1, "period": "day"}}}
    files = {
        "models/sources.yml": json.dumps(
            {"sources": [{"name": "raw", "tables": [{"name": "gone", "config": freshness}]}]}
        ),
        "models/behind.sql": "select * from {{ source('raw', 'gone') }}",
        "models/postgres_users.sql": "select 1 as id",
        "models/nul.sql": "{% if execute %}{{ exceptions.raise_compiler_error('a\\x00b') }}{% endif %} select 1",
        "tests/passes.sql": "select 1 where false",
    }
    env = {"DBT_ENV_SECRET_A": "postgres", "DBT_ENV_SECRET_B": "pass"}
    results = Dbt(write_project(tmp_path, files), env).run(as_selected=True)
    assert statuses(results) == {
        "gone": "runtime error",
        "behind": "skipped",
        "postgres_users": "success",
        "nul": "error",
        "passes": "pass",
    }
    assert "OK created" in str(results["postgres_users"].lines)
    assert "a\ufffdb" in results["nul"].message


def test_nothing_is_reported_after_a_failed_start_hook(shop, here_and_on_a_worker):
    # Its tables exist already.
    request = shop.request("nodes", nodes=shop.ids("plain"), hooks=list(ALL_HOOKS), wants_files=True)
    with shop.runner() as runner, pytest.raises(FailureWithoutTask, match="on-run-start-0 failed"):
        next(update for update in runner.run(request) if update.results or update.files)


def test_vars_that_hold_a_secret_stay_off_the_command_line(shop, tmp_path):
    variables = {"id": 7, "api": {"token": "s3cret-value"}}
    with Workspace(shop.project, variables, secrets={"s3cret-value"}) as workspace:
        batches = workspace.run(["compile", "--select=plain"])
        next(batches)
        commands = [" ".join(child.cmdline()) for child in psutil.Process().children()]
        assert "select 7 as id" in str(list(batches))
    assert any("compile" in each for each in commands)
    assert not any("s3cret" in each for each in commands)

    wrapped = Project(shop.project.folder, executable=str(write_executable(tmp_path / "dbt", "exit")))
    with (
        Workspace(wrapped, variables, secrets={"s3cret-value"}) as workspace,
        pytest.raises(DbtError, match="Pass it in 'env'"),
    ):
        next(workspace.run(["compile"]))


@pytest.mark.long
def test_many_nodes_keep_the_state_that_references_are_deferred_to(tmp_path, monkeypatch, here_and_on_a_worker):
    monkeypatch.setattr(execution, "MOST_NAMES", 0)
    models = {
        "models/a.sql": "{{ config(schema=var('s', none)) }} select 1 as id",
        "models/b.sql": "from {{ ref('a') }}",
    }
    dbt(write_project(tmp_path, models), "run", "--select=a", "--vars={s: prod}", "--target-path=prod")
    runner = Dbt(tmp_path, {"DBT_DEFER": "true", "DBT_STATE": "prod"})
    assert '"main_prod"."a"' in runner.run("b")["b"].compiled_sql


def test_any_dbt_can_be_interrupted_although_its_parent_ignores_that(tmp_path):
    wrapper = write_executable(
        tmp_path / "dbt", "trap 'echo cancelled; exit' INT; echo ready; while :; do sleep 0.1; done"
    )
    handler, said = signal.signal(signal.SIGINT, signal.SIG_IGN), []
    try:
        process = DbtProcess([str(wrapper)], cwd=tmp_path, env=os.environ, scratch=tmp_path, locks=[])
    finally:
        signal.signal(signal.SIGINT, handler)
    with closing(process):
        for events in process.events(time.monotonic() + 60):
            said += [event.message for event in events]
            if said:
                process.interrupt()
    assert said == ["ready", "cancelled"]


def test_only_abandoned_folders_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    unrelated = write_files(tmp_path / "dagwright-dbt-notes", {"a.txt": ""})
    with scratch_folder() as (in_use, _):
        shutil.copytree(in_use, f"{in_use}-of-a-killed-task")
        with scratch_folder() as (newest, _):
            assert set(tmp_path.iterdir()) == {unrelated, in_use, newest}
    assert list(tmp_path.iterdir()) == [unrelated]


def test_nothing_is_left_when_the_task_is_killed_outright(tmp_path):
    slow = write_executable(
        tmp_path / "dbt", f"echo $$ > {tmp_path}/pid.new; mv {tmp_path}/pid.new {tmp_path}/pid; sleep 600"
    )
    script = f"""
from pathlib import Path
from dagwright.dbt.project import Project
from dagwright.dbt.run.workspace import Workspace
with Workspace(Project(Path("{tmp_path}"), executable="{slow}")) as workspace:
    list(workspace.run(["build"]))
"""
    task = subprocess.Popen(
        [sys.executable, "-c", script], env={"TMPDIR": str(tmp_path), "HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    )
    wait_for(lambda: (tmp_path / "pid").exists() and len(psutil.Process(task.pid).children()) == 2, "dbt to start")
    process = psutil.Process(int((tmp_path / "pid").read_text()))
    (folder,) = tmp_path.glob("dagwright-dbt-*")
    task.kill()
    task.wait()
    assert wait_for(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE, "dbt to end")
    wait_for(lambda: not folder.exists(), "the temporary folder to go")


def test_dagwright_run(tmp_path):
    project = copy_project("tricky", tmp_path)
    text = "d: {tasks: [{task_id: w, dbt: tricky, vars: {break_middle: true, day: '{{ ds }}'}}]}"
    command = [DAGWRIGHT, "run", write_files(tmp_path, {"d.yml": text}) / "d.yml", "--date=2026-03-01"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "no_such_column" in done.stdout) == (1, True), done.stdout + done.stderr
    assert "Traceback" not in done.stdout
    built = duckdb_tables(project / "tricky.duckdb")
    assert (built["report_v2"], built["hook_calls"]) == ([(1, "2026-03-01"), (2, "2026-03-01")], [(1,)])
    assert {"middle", "tail"}.isdisjoint(built)


@pytest.mark.long
def test_dagwright_run_builds_its_date_and_gives_hooks_their_process(tmp_path):
    batches = "materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day'"
    files = {
        "models/umsätze.sql": "{{ config(materialized='table', event_time='day') }} "
        "select timestamp '2026-03-01 12:00' + interval (n) day as day from range(5) t(n)",
        "models/batched.sql": f"{{{{ config({batches}, begin='2026-03-01') }}}} from {{{{ ref('umsätze') }}}}",
    }
    hooks = {
        "on-run-start": "{% if execute %}{% do graph.setdefault('cache', {'n': 0}) %}{% endif %}",
        "on-run-end": "{% if execute %}{% do log(graph.cache.n + results | length) %}{% endif %}",
    }
    project = write_project(tmp_path / "shop", files, settings=yaml.safe_dump(hooks))
    text = "d: {schedule: '@daily', tasks: [{task_id: w, dbt: shop, execution: per_node}]}"
    command = [DAGWRIGHT, "run", write_files(tmp_path, {"d.yml": text}) / "d.yml", "--date=2026-03-03"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert duckdb_tables(project / "warehouse.duckdb")["batched"] == [(datetime(2026, 3, 3, 12),)]
