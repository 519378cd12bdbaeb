"""When dbt is asked, when a stored graph is used, and what is said when neither works."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import psutil
import pytest

import dagwright
from dagwright.dbt import cache
from dagwright.dbt.graph_store import GraphRequest, code_for_commands, preparing
from dagwright.dbt.project import Project
from dagwright.language.extension import ArgumentError
from tests.dbt.support import (
    BUILDER,
    DAGWRIGHT,
    DBT,
    dbt,
    dbt_dag,
    made_up_manifest,
    write_executable,
    write_files,
    write_project,
)

FILES = {
    "models/a.sql": "select 1 as id",
    "models/b.sql": "{{ config(enabled=env_var('WITH_B', 'yes') == 'yes') }} select * from {{ ref('a') }}",
    "models/day.sql": "select '{{ var('day')[:4] }}' as year, '{{ env_var('REGION') }}' as region",
    "seeds/rows.csv": "id\n1\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: \"{{ env_var('ONLY_ON_WORKERS') }}\"}}}",
}
SETTINGS = {"vars": {"day": "{{ ds }}"}, "env": {"REGION": "{{ var.value.region }}"}}
DAGS = {
    "in_yaml.yml": json.dumps({"d": {"tasks": [{"task_id": "w", "dbt": "../shop", **SETTINGS}]}}),
    "by_hand.py": "# airflow\nfrom pathlib import Path\nfrom dagwright.dbt import DbtDag\n"
    f"dag = DbtDag('e', project_dir=Path(__file__).parents[1] / 'shop', select='a', **{SETTINGS})",
}
# As dbt does from 1.12 on.
READS_DOTENV = f'exec {DBT.with_name("dotenv")} run --no-override {DBT} "$@"'


def prepare(*arguments):
    return subprocess.run([DAGWRIGHT, "dbt", "prepare", *arguments], capture_output=True, text=True, check=False)


def prepare_made_up(settings, folder, model):
    manifest = json.loads(made_up_manifest(folder, (f"model.shop.{model}",))["manifest"].read_text())
    with mock.patch.object(GraphRequest, "_ask_dbt", return_value=(manifest, list(manifest["nodes"]))), preparing():
        dbt_dag(**settings)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    home = tmp_path_factory.mktemp("prepared")
    write_project(home / "shop", FILES | {".dagwright/graph-of-old.json": "{}"})
    done = prepare(write_files(home / "dags", DAGS), "--format=json")
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert (sorted(graph["nodes"] for graph in report["prepared"]), report["problems"]) == ([1, 4], [])
    return home / "shop"


@pytest.fixture
def deployed(prepared, tmp_path, monkeypatch):
    """A copy in another place, with an empty cache and no dbt."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return {"project_dir": shutil.copytree(prepared, tmp_path / "moved"), "executable": tmp_path / "dbt", **SETTINGS}


def test_prepared_graphs_need_no_dbt_and_nothing_is_written(deployed, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    assert sorted(dbt_dag(**deployed).task_ids) == ["a", "b", "day", *BUILDER, "rows"]
    assert dbt_dag(**deployed, select="a").task_ids == ["a", *BUILDER]
    assert sorted(tmp_path.rglob("*")) == before
    assert {each.name for each in deployed["project_dir"].iterdir() if each.is_dir()} == {
        ".dagwright",
        "models",
        "seeds",
    }
    assert len(list(deployed["project_dir"].glob(".dagwright/*"))) == 2


def test_a_converter_is_not_told_of_a_database_that_was_made_up_for_parsing(deployed):
    assert dbt_dag(**deployed).get_task("a").node.schema == "main"
    with pytest.raises(ArgumentError, match=r"no attribute 'relation_name'.*where the warehouse's settings are known"):
        dbt_dag(**deployed, node_converters={"model": lambda node: node.relation_name})


def test_what_cannot_change_the_graph_does_not_make_it_stale(deployed, monkeypatch):
    project = deployed["project_dir"]
    write_files(project, {"seeds/rows.csv": "id\n2\n", "target/x.sql": "", "README.md": "", "models/.a.sql.swp": ""})
    (project / "dbt_project.yml").write_bytes((project / "dbt_project.yml").read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setenv("ONLY_ON_WORKERS", "elsewhere")
    assert "b" in dbt_dag(**deployed).task_ids


@pytest.mark.parametrize(
    "change",
    [
        {"models/a.sql": "select 2 as id"},
        {"models/new/c.sql": "select 1"},
        {"models/schema.yml": "models: []"},
        {"seeds/more.csv": "id"},
        {"macros/m.sql": ""},
        {"selectors.yml": "selectors: []"},
        {"profiles.yml": "shop: {}"},
        {"dbt_packages/addon/models/x.sql": "select 1"},
    ],
)
def test_a_stale_graph_is_never_used(deployed, change):
    write_files(deployed["project_dir"], change)
    with pytest.raises(ArgumentError, match=r"stale: the project's files have changed. Run `dagwright dbt prepare`"):
        dbt_dag(**deployed)


@pytest.mark.parametrize("name", ["WITH_B", "DBT_TARGET", "DBT_ENGINE_TARGET"])
def test_a_variable_that_shapes_the_graph_makes_it_stale(deployed, monkeypatch, name):
    monkeypatch.setenv(name, "no")
    with pytest.raises(ArgumentError, match=f"another value of {name}"):
        dbt_dag(**deployed)


def test_dags_that_differ_in_env_or_warehouse_each_keep_their_prepared_graph(deployed, tmp_path):
    write_files(deployed["project_dir"], {"other/profiles.yml": "shop: {}"})
    variants = {
        "with_env": {"env": {"WITH_B": "no"}},
        "connected": {"conn_id": "warehouse"},
        "inline": {"profile_args": {"type": "duckdb"}},
        **{name: {"vars": {"t": "{{ params.t }}"}, "params": {"t": name}} for name in ("east", "west")},
        "elsewhere": {"profiles_dir": deployed["project_dir"] / "other"},
    }
    for name, settings in variants.items():
        prepare_made_up(deployed | settings, tmp_path, name)
    assert "b" in dbt_dag(**deployed).task_ids
    assert [dbt_dag(**deployed | settings).task_ids[0] for settings in variants.values()] == list(variants)


@pytest.mark.parametrize(("content", "message"), [('{"format": 99}', "another version"), ('{"form', "is damaged")])
def test_a_file_that_cannot_be_read_is_named(deployed, content, message):
    for file in deployed["project_dir"].glob(".dagwright/*"):
        file.write_text(content)
    with pytest.raises(ArgumentError, match=message):
        dbt_dag(**deployed)


def test_the_target_and_dotenv_make_a_graph_stale(tmp_path, monkeypatch):
    profile = "shop: {{target: {0}, outputs: {{{0}: {{type: duckdb}}}}}}"
    model = "{{ config(enabled=target.name == 'prod' and env_var('ON', '1') == '1') }} select 1"
    files = {"shop/dbt_project.yml": "name: shop\nprofile: shop", "shop/models/a.sql": model}
    write_files(tmp_path, files | {f"{name}/profiles.yml": profile.format(name) for name in ("ci", "prod")})
    settings = {"project_dir": tmp_path / "shop", "executable": tmp_path / "absent"}
    monkeypatch.setenv("DBT_PROFILES_DIR", str(tmp_path / "ci"))
    prepare_made_up(settings, tmp_path, "a")
    assert "a" in dbt_dag(**settings).task_ids

    monkeypatch.setenv("DBT_PROFILES_DIR", str(tmp_path / "prod"))
    with pytest.raises(ArgumentError, match=r"made for the target ci \(duckdb\), and here the target is prod"):
        dbt_dag(**settings)
    monkeypatch.delenv("DBT_PROFILES_DIR")
    assert "a" in dbt_dag(**settings).task_ids
    write_files(tmp_path, {".env": "ON=0"})
    assert "a" in dbt_dag(**settings | {"executable": DBT}).task_ids
    with pytest.raises(ArgumentError, match=r"another \.env"):
        dbt_dag(**settings | {"executable": write_executable(tmp_path / "later-dbt", "exit 1")})


@pytest.mark.parametrize("name", ["seeds/rows.csv", "models/docs.md", "prod/manifest.json", "prod/run_results.json"])
def test_what_state_compares_does_not_make_a_graph_stale(deployed, tmp_path, name):
    settings = deployed | {"select": "state:modified", "env": {"DBT_STATE": "prod"}}
    prepare_made_up(settings, tmp_path, "a")
    write_files(deployed["project_dir"], {name: "changed"})
    assert "dbt_select" in dbt_dag(**settings).get_task("a").upstream_task_ids


def test_for_a_worker_a_checkout_needs_no_packages(tmp_path):
    if not BUILDER:
        pytest.skip("A worker needs Airflow 3.3.")
    files = {"packages.yml": "packages: [{local: ../addon}]", "dbt_packages/addon/dbt_project.yml": "name: addon"}
    settings = {"project_dir": (project := write_project(tmp_path / "shop", files)), "worker": "shop"}
    prepare_made_up(settings, tmp_path, "a")
    prepare_made_up(settings | {"command": "run"}, tmp_path, "a")
    code = dbt_dag(**settings).get_task("a").plan.code
    shutil.rmtree(project / "dbt_packages")
    plan = dbt_dag(**settings).get_task("a").plan
    assert (plan.code, code_for_commands(plan.project)) == (code, code)


def test_for_a_worker_the_prepared_graph_is_enough(deployed, tmp_path, monkeypatch):
    if not BUILDER:
        pytest.skip("A worker needs Airflow 3.3.")
    settings, project = deployed | {"worker": "shop"}, deployed["project_dir"]
    prepare_made_up(settings, tmp_path, "a")
    code = dbt_dag(**settings).get_task("a").plan.code
    monkeypatch.setenv("WITH_B", "says nothing of the worker")
    (project / "profiles.yml").unlink()
    assert dbt_dag(**settings).task_ids == ["a", "dbt_build"]
    write_files(project, {"models/c.sql": "select 1"})
    with pytest.raises(ArgumentError, match="stale: the project's files have changed"):
        dbt_dag(**settings)

    settings["project_dir"] = shutil.copytree(project / ".dagwright", tmp_path / "bare/.dagwright").parent
    assert dbt_dag(**settings).get_task("a").plan.code == code
    with pytest.raises(ArgumentError, match="neither a dbt project nor a prepared graph for this task"):
        dbt_dag(**settings, select="other")


def test_parsing_gets_what_the_project_requires_and_finds_nodes_named_like_secrets(tmp_path):
    files = {
        "models/unknown_customers.sql": "select 1",
        "models/model_info.sql": "select 1",
        ".env": "WHICH=real\nDBT_ENV_SECRET_A=unknown",
        "profiles.yml": "shop: {target: \"{{ env_var('WHICH') }}\", outputs: {real: {type: duckdb}}}",
    }
    required = "models: {shop: {+schema: \"{{ var('tenant') }}\", +tags: \"{{ var('team') }}\"}}"
    dag = dbt_dag(
        project_dir=write_project(tmp_path, files, settings=required),
        params={"tenant": "acme"},
        vars={"tenant": "{{ params.tenant }}", "team": "{{ var.value.team }}"},
        env={"DBT_ENV_SECRET_B": "info"},
        executable=write_executable(tmp_path / "dbt", READS_DOTENV),
    )
    assert sorted(dag.task_ids) == [*BUILDER, "model_info", "unknown_customers"]
    assert dag.get_task("model_info").node.schema == "main_acme"


def test_dbt_is_asked_once_for_each_state_of_the_project(deployed, tmp_path):
    write_executable(deployed["executable"], f'echo asked >> {tmp_path}/calls; exec {DBT} "$@"')
    tests = "models: [{name: a, columns: [{name: id, data_tests: [unique]}]}]"
    before = dbt_dag(**deployed).task_ids
    write_files(deployed["project_dir"], {"models/c.sql": "select 1", "models/schema.yml": tests})
    request = GraphRequest(Project(deployed["project_dir"], executable=str(deployed["executable"])), *SETTINGS.values())
    with ThreadPoolExecutor() as pool:
        assert [len(graph.nodes) for graph in pool.map(GraphRequest.load, [replace(request) for _ in "abc"])] == [6] * 3
    assert set(dbt_dag(**deployed).task_ids) == {*before, "c"}
    assert (tmp_path / "calls").read_text() == "asked\n"


def test_a_failed_parse_gives_dbts_words(tmp_path):
    write_project(tmp_path, {"models/a.sql": "select * from {{ ref('gone') }}"})
    with pytest.raises(ArgumentError, match=r"(?s)could not parse.*'gone' which was not found.*`dbt ls`"):
        dbt_dag(project_dir=tmp_path)


def test_a_slow_parse_is_stopped_and_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT", "1")
    slow = write_executable(tmp_path / "dbt", "exec sleep 600")
    with pytest.raises(ArgumentError, match=r"did not finish parsing.*`dagwright dbt prepare`"):
        dbt_dag(project_dir=write_project(tmp_path, {}), executable=slow)
    assert not [child for child in psutil.Process().children(recursive=True) if child.name() == "sleep"]


@pytest.mark.parametrize("executable", ["./bin/other-dbt", "other-dbt"])
def test_an_executable_is_a_path_from_the_file_or_a_name_on_path(tmp_path, monkeypatch, executable):
    (tmp_path / "bin").mkdir()
    write_executable(tmp_path / "bin/other-dbt", "echo I was called; exit 2")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    write_project(tmp_path / "shop", {})
    write_files(tmp_path, {"d.yml": f"d:\n  tasks:\n    - task_id: w\n      dbt: shop\n      executable: {executable}"})
    (problem,) = dagwright.check(tmp_path)
    assert (problem.line, "I was called" in problem.message) == (4, True)


def test_prepare_wants_dags(tmp_path):
    done = prepare(write_project(tmp_path, {}))
    assert (done.returncode, "not of the dbt project" in done.stdout) == (1, True)


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    project = write_project(
        tmp_path_factory.mktemp("parsed"), {"models/a.sql": "select 1\n", "models/b.sql": "select 2"}
    )
    dbt(project, "parse")
    return project


def test_a_manifest_needs_no_dbt_and_no_project(parsed, tmp_path):
    settings = {"manifest": parsed / "target/manifest.json", "executable": tmp_path / "absent"}
    for folder in (parsed, tmp_path):
        assert sorted(dbt_dag(project_dir=folder, **settings).task_ids) == ["a", "b", *BUILDER]
    with pytest.raises(ArgumentError, match="Only dbt can say"):
        dbt_dag(project_dir=tmp_path, select="a", **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models/a.sql": "select 3"}, "out of date: models/a.sql has changed"),
        ({"models/c.sql": "select 3"}, "out of date: models/c.sql is new"),
        ({"target/manifest.json": "[]"}, "is not a dbt manifest"),
        ({"target/manifest.json": "{"}, "is not JSON"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(parsed, tmp_path, change, message):
    project = write_files(shutil.copytree(parsed, tmp_path / "copy"), change)
    with pytest.raises(ArgumentError, match=message):
        dbt_dag(project_dir=project, manifest=project / "target/manifest.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_fits_however_it_and_the_models_were_saved(parsed, tmp_path, encoding):
    project = shutil.copytree(parsed, tmp_path / "copy")
    manifest, model = project / "target/manifest.json", project / "models/a.sql"
    manifest.write_text(manifest.read_text(), encoding)
    # dbt strips these.
    model.write_bytes(model.read_bytes() + "\u00a0\r\n".encode())
    assert sorted(dbt_dag(project_dir=project, manifest=manifest).task_ids) == ["a", "b", *BUILDER]


def test_a_selection_shows_a_dependency_that_the_manifest_lacks(parsed, tmp_path):
    project = shutil.copytree(parsed, tmp_path / "copy")
    write_files(
        project, {"dbt_project.yml": "name: shop\nprofile: shop\nmodels: {shop: {b: {+post-hook: \"{{ ref('a') }}\"}}}"}
    )
    with pytest.raises(ArgumentError, match=r"out of date: model.shop.b now waits for model.shop.a"):
        dbt_dag(project_dir=project, manifest=project / "target/manifest.json", select="b")


def test_a_manifest_in_object_storage_is_read_again_when_it_changes(parsed, tmp_path, ministack, monkeypatch):
    pytest.importorskip("s3fs")
    connection = {"conn_type": "aws", "login": "test", "password": "test", "extra": {"endpoint_url": ministack.url}}
    for name, value in (ministack.env | {"AIRFLOW_CONN_ARTIFACTS": json.dumps(connection)}).items():
        monkeypatch.setenv(name, value)
    s3 = ministack.client("s3")
    s3.create_bucket(Bucket="dbt-artifacts")
    settings = {
        "project_dir": tmp_path,
        "manifest": "s3://dbt-artifacts/manifest.json",
        "manifest_conn_id": "artifacts",
    }
    with pytest.raises(ArgumentError, match="cannot be read"):
        dbt_dag(**settings)

    manifest = json.loads((parsed / "target/manifest.json").read_text())
    for expected in (["a", "b", "dbt_build"], ["a", "dbt_build"]):
        s3.put_object(Bucket="dbt-artifacts", Key="manifest.json", Body=json.dumps(manifest))
        assert sorted(dbt_dag(**settings).task_ids) == expected
        manifest["nodes"].pop("model.shop.b", None)


def test_a_full_cache_drops_its_oldest_entries(tmp_path):
    (folder := tmp_path / "parses").mkdir()
    for number in range(40):
        (folder / str(number)).touch()
        os.utime(folder / str(number), (number, number))
    cache.keep(folder / "new", b"")
    assert {each.name for each in folder.iterdir()} == {"new", *map(str, range(9, 40))}
