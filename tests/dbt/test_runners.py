"""The everyday keys with real dbt processes, here and on a worker, and what a worker refuses."""

import json
import random
import threading
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dagwright.dbt.graph.model import Graph
from dagwright.dbt.graph_store import PrebuiltManifest
from dagwright.dbt.project import Project, Selection
from dagwright.dbt.run import remote
from dagwright.dbt.run.artifacts import Artifacts, read_state
from dagwright.dbt.run.permissions import Permissions
from dagwright.dbt.run.results import DbtError, NodeResult
from dagwright.dbt.run.runner import RunRequest, Update
from dagwright.dbt.run.wire import News, NewsReader, request_data
from dagwright.dbt.storage import folder_at
from dagwright.offload.protocol import Result, Status
from dagwright.worker import Worker
from dagwright.worker.current import MAX_EVENT_BYTES
from tests.dbt.runners import Dbt, statuses
from tests.dbt.support import (
    Steering,
    copy_project,
    dbt_dag,
    duckdb_tables,
    made_up_manifest,
    sources_json,
    with_sources,
    write_executable,
    write_files,
    write_project,
)
from tests.support.processes import wait_for

SHOP = {
    "models/a.sql": "{{ config(materialized='table') }} select {{ env_var('N', '1') }} as id",
    "models/b.sql": "{{ config(materialized='table') }} from {{ ref('a') }}",
    "models/c.sql": "select '{{ env_var('API_TOKEN', '') }}' as who",
    "tests/b_is_small.sql": "from {{ ref('b') }} where id > 5",
    "macros/m.sql": "{% macro note(who) %}{% do log('noted ' ~ who, info=true) %}{% endmacro %}",
    "profiles.yml": """shop:
      target: dev
      outputs:
        dev: {type: duckdb, path: "{{ env_var('FILE', 'warehouse') }}.duckdb"}
        ci: {type: duckdb, path: warehouse.duckdb, schema: ci}""",
}
ALL = {"a", "b", "c", "b_is_small"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_project(tmp_path_factory.mktemp("shop"), SHOP, settings="flags: {warn_error: true}")


def tables(dbt):
    return duckdb_tables(dbt.project.folder / "warehouse.duckdb")


@pytest.mark.long
def test_only_is_a_selection_of_dbts_and_a_mistake_in_it_is_an_error(folder, on_a_worker_and_here):
    dbt = Dbt(folder)
    assert dbt.choose(only=["a+"]) == [ALL - {"c"}, ALL]
    assert dbt.choose(only=["b"], selection=Selection(indirect_selection="empty"))[0] == {"b"}
    with pytest.raises(DbtError, match="'d' does not match"):
        dbt.choose(only=["a", "d"])


def test_one_runs_artifacts_are_the_next_runs_state(tmp_path, on_a_worker_and_here):
    project = write_project(tmp_path / "shop", SHOP, settings="flags: {warn_error: true}")
    dbt = Dbt(project, selection=Selection(("state:modified+",)))
    assert statuses(dbt.run(as_selected=True, wants_files=True)).keys() == ALL
    kept = folder_at("artifacts", "kept", None, tmp_path)
    Artifacts(kept).keep_build(write_files(tmp_path / "target", dbt.files), run="1", due=dbt.ids())
    assert dbt.choose(state=read_state(kept)) == [set(), set()]

    # In another schema, the unchanged parent is the earlier run's.
    write_files(project, {"models/b.sql": "select id + 1 as id from {{ ref('a') }}"})
    results = dbt.run("b", target="ci", state=read_state(kept), defer=True, code=None)
    assert '"main"."a"' in results["b"].compiled_sql
    assert results["b"].table.name == "warehouse.ci.b"


@pytest.mark.long
def test_what_only_leaves_out_stays_due_if_it_has_changed(tmp_path, on_a_worker_and_here):
    dbt = Dbt(write_project(tmp_path, SHOP))
    assert dbt.choose(only=["state:modified+"], state={}, wants_files=True) == [ALL, ALL]
    assert dbt.choose(only=["result:error+"], state={})[0] == set()
    dbt.run("c", wants_files=True)
    write_files(tmp_path, {"models/a.sql": "select 2 as id"})
    selected, due = dbt.choose(only=["c"], state=dbt.files, wants_files=True, code=None)
    assert (selected, due) == ({"c"}, {"a", "c"})


def test_source_status_selects_what_is_fresher_or_cannot_be_checked(tmp_path, on_a_worker_and_here):
    dbt = Dbt(write_project(tmp_path, with_sources(tmp_path)), selection=Selection(("source_status:fresher+",)))
    state = {"sources.json": sources_json(same="2020-01-02", newer="2020-01-01", gone="2020-01-02")}
    (update,) = dbt.updates("choose", state=state)
    models = [each for each in update.choice.selected if each.startswith("model")]
    assert models == ["model.shop.of_gone", "model.shop.of_newer"]
    assert len(update.choice.freshness.sources["results"]) == 2
    assert any("count as fresher: source.shop.raw.gone" in line for line in dbt.lines)


@pytest.mark.long
def test_flags_reach_dbt_and_tests_can_come_last(folder, on_a_worker_and_here):
    dbt = Dbt(folder)
    results = dbt.run(env={"N": "9"}, flags=["--empty"], tests_last=True, as_selected=True)
    assert (list(results)[-1], results["b_is_small"].status, tables(dbt)["b"]) == ("b_is_small", "pass", [])
    results = dbt.run(env={"N": "nonsense"}, tests_last=True)
    assert statuses(results) == {"a": "error", "b": "skipped", "c": "success", "b_is_small": "skipped"}


def test_a_command(folder, on_a_worker_and_here):
    dbt = Dbt(folder, commands=["run-operation note"])
    dbt.updates("command", command=["run-operation", "note", "--args", "{who: Ada}"])
    assert "noted Ada" in dbt.lines


@pytest.mark.long
def test_commands_fail_and_leave_files_as_dbt_does(folder, on_a_worker_and_here):
    dbt = Dbt(folder, commands=["run", "docs generate", "debug", "deps"])
    with pytest.raises(DbtError, match=r"(?s)exited with code 1.*nonsense"):
        dbt.updates("command", command=["run", "--select", "a"], env={"N": "nonsense"})
    (update,) = dbt.updates("command", command=["docs", "generate"], wants_files=True)
    assert {"index.html", "catalog.json", "manifest.json"} <= update.files.keys()
    assert dbt.updates("command", command=["deps"]) == []


def test_stopping_the_runner_stops_dbt_and_its_query(tmp_path, postgres, on_a_worker_and_here):
    database = Steering(postgres, held=True)
    dbt, reported = Dbt(copy_project("steered", tmp_path), database.env), []
    with dbt.runner() as runner:

        def stop():
            wait_for(lambda: reported and database.waiting_queries(), "a result, and the query of `held`")
            runner.stop()

        threading.Thread(target=stop, daemon=True).start()
        updates = runner.run(dbt.request("nodes", nodes=dbt.ids("first", "held", "last")))
        with pytest.raises(DbtError, match="was stopped"):
            reported.extend(result.unique_id for update in updates for result in update.results)
        wait_for(lambda: not database.waiting_queries(), "the query to end")
    assert (reported, database.journal()) == (["model.steered.first"], ["first"])


@pytest.fixture
def on_a_worker(monkeypatch):
    monkeypatch.setattr(Dbt, "is_remote", True)


@pytest.mark.long
def test_a_workers_own_secrets_stay_there(folder, on_a_worker):
    dbt = Dbt(folder, {"API_TOKEN": "s3cret-of-the-worker"})
    assert dbt.run("c", wants_files=True, code=None)["c"].compiled_sql == "select '***' as who"
    assert "s3cret" not in str([dbt.lines, dbt.files])


@pytest.mark.parametrize(
    ("action", "fields", "message"),
    [
        ("nodes", {"code": "of another version"}, "differs from the one that the DAG was made from"),
        ("command", {"command": ["run-operation", "other"]}, "the command `run-operation other`"),
        ("command", {"command": ["run-operation", "note", "--project-dir=other"]}, "Use the key 'dbt'"),
        ("command", {"command": ["show", "--inline", "select 1"]}, "the flag --inline"),
        ("nodes", {"flags": ["--record-timing-info=out"]}, "the flag --record-timing-info"),
        ("nodes", {"flags": ["--profiles-dir", "other"]}, "Use the key 'profiles_dir'"),
        ("nodes", {"env": {"FILE": "other"}}, "the variable FILE"),
        ("nodes", {"env": {"DBT_TARGET": "ci"}}, "the variable DBT_TARGET"),
        ("nodes", {"env": {"PYTHONPATH": "other"}}, "the variable PYTHONPATH"),
        ("nodes", {"variables": {"a": [{"b": "{{ env_var('FILE') }}"}]}}, "Jinja in the rendered 'vars'"),
        ("nodes", {"target": "ci"}, "the target 'ci'"),
        ("nodes", {"profile": "other"}, "the profile 'other'"),
    ],
)
def test_a_worker_runs_only_what_it_has_registered(folder, action, fields, message):
    dbt, worker, events = Dbt(folder), Worker(), []
    worker.dbt("shop", project_dir=folder, target="dev", commands=[["run-operation", "note"], "show"])
    with pytest.raises(DbtError, match=message):
        call(worker, dbt.request(action, nodes=dbt.ids(), **fields), events)
    assert [each for each in NewsReader().read(events) if each.lines or each.updates] == []


def test_a_worker_can_allow_further_variables_and_flags(folder):
    dbt, project = Dbt(folder), Project(folder)
    permissions = Permissions({"OWN": "1"}, (), ["FILE", "O*"], ["--no-show"])
    permissions.check(dbt.request("nodes", env={"N": "2", "FILE": "x", "OTHER": "y"}, flags=["--show"]), project, {})
    for fields, message in (({"env": {"OWN": "2"}}, "OWN.*See 'env'"), ({"env": {"FILES": ""}}, "See 'allowed_env'")):
        with pytest.raises(DbtError, match=message):
            permissions.check(dbt.request("nodes", **fields), project, {})


def call(worker, request, events, deliveries=1):
    """Run a worker's job in this process."""
    job = SimpleNamespace(emit=events.append, deliveries=deliveries)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dagwright.worker.worker.current_job", lambda: job)
        worker.jobs["dbt.shop"].bind(request_data(request))()
    list(NewsReader().read(events))[-1].ending.repeat()


def test_a_request_that_is_delivered_again_builds_nothing(folder):
    dbt, worker, events = Dbt(folder), Worker(), []
    worker.dbt("shop", project_dir=folder)
    with pytest.raises(DbtError, match="has died"):
        call(worker, dbt.request("nodes", nodes=dbt.ids()), events, deliveries=2)
    assert events == []


@pytest.mark.parametrize(
    ("deployed", "message"),
    [
        ({"a": "select 1", "b": "select 2"}, "model.shop.b is new"),
        ({"a": "select 2"}, "differs from the DAG's manifest, in shop/models/a.sql"),
        ({"a": "select\r\n  1\n"}, None),
    ],
)
def test_with_only_a_manifest_a_differing_project_is_refused_before_dbt_builds(tmp_path, deployed, message):
    def manifest(folder, models):
        nodes = ((f"model.shop.{name}", (), {"raw_code": sql}) for name, sql in models.items())
        return made_up_manifest(folder, *nodes)

    dbt = Dbt(tmp_path, manifest=PrebuiltManifest(manifest(tmp_path, {"a": "select 1"})["manifest"]))
    project = write_project(tmp_path / "deployed", {f"models/{name}.sql": sql for name, sql in deployed.items()})
    manifest(project, deployed)
    script = f"""echo $1 >> calls
for word; do case $word in --target-path=*) cp manifest.json "${{word#*=}}";; esac; done
printf '{{"unique_id": "model.shop.%s"}}\\n' {" ".join(deployed)}"""
    worker = Worker()
    worker.dbt("shop", project_dir=project, executable=write_executable(tmp_path / "dbt", script))
    for request in (dbt.request("hooks", hooks=["start"]), dbt.request("nodes", nodes=dbt.ids())):
        with pytest.raises(DbtError, match=message) if message else nullcontext():
            call(worker, request, [])
    calls = (project / "calls").read_text().split()
    assert set(calls) == {"ls"} if message else calls == ["ls", "build", "build"]


def test_a_project_that_no_worker_has_is_named(folder, on_a_worker):
    dbt = Dbt(folder)
    with dbt.runner("shpo") as runner, pytest.raises(DbtError, match=r"no dbt project 'shpo'.*only dbt.shop"):
        list(runner.run(dbt.request("hooks")))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"project_dir": "nowhere"}, "not a dbt project"),
        ({"executable": "absent"}, "There is no dbt at absent"),
        ({"commands": "docs generate"}, "takes a list"),
    ],
)
def test_a_mistake_in_a_registration_shows_at_once(folder, arguments, message):
    with pytest.raises(ValueError, match=message):
        Worker().dbt("shop", **{"project_dir": folder} | arguments)


@pytest.mark.parametrize(("news", "message"), [([], "No worker has begun"), ([News()], "has been silent")])
def test_a_task_does_not_wait_for_ever(monkeypatch, news, message):
    monkeypatch.setattr(remote, "SILENCE_SECONDS", 0)
    batches, cancelled = [list(each.events()) for each in news], []
    job = SimpleNamespace(
        result=None, poll=lambda: batches.pop() if batches else [], cancel=lambda: cancelled.append(1)
    )
    runner = remote.RemoteRunner(lambda *_, **__: job, lambda *_: None, "shop", 3600 if news else 0)
    with pytest.raises(DbtError, match=message):
        list(runner.run(RunRequest("hooks", Graph("", {}, {}, []))))
    assert cancelled


def test_a_second_deliverys_failure_cancels_the_first():
    cancelled = []
    job = SimpleNamespace(result=Result("", Status.JOB_RAISED, message="has died"), cancel=lambda: cancelled.append(1))
    runner = remote.RemoteRunner(lambda *_, **__: job, lambda *_: None, "shop", 60)
    with pytest.raises(DbtError, match="has died"):
        list(runner.run(RunRequest("hooks", Graph("", {}, {}, []))))
    assert cancelled


def test_sqs_without_a_store_is_refused(tmp_path, monkeypatch):
    monkeypatch.delenv("AIRFLOW__DAGWRIGHT__STORE_URL", raising=False)
    monkeypatch.setenv("AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL", "https://sqs.invalid/0/results")
    monkeypatch.setattr("dagwright.offload.stream.send_job", lambda *_, **__: pytest.fail("It was sent."))
    dag = dbt_dag(project_dir=tmp_path, command="debug", worker="shop", queue_url="https://sqs.invalid/0/dbt")
    (task,) = dag.tasks
    instance = SimpleNamespace(dag_id="d", run_id="r", task_id=task.task_id, map_index=-1)
    with pytest.raises(DbtError, match=r"needs \[dagwright\] store_url"):
        list(task.dbt({"ti": instance}).run_command())


@pytest.mark.parametrize("seed", range(3))
def test_news_of_any_size_arrive_whole(seed):
    rng = random.Random(seed)
    result = NodeResult("model.shop.ä", "error", "a\u2028b", lines=[["warn", "c"]])
    texts = (rng.randbytes(rng.choice([0, 1000, 300_000])).hex() for _ in range(4))
    sent = [News([("info", "x")], [Update([replace(result)], {"manifest.json": text})]) for text in texts]
    events, reader = [event for news in sent for event in news.events()], NewsReader()
    assert max(len(json.dumps(event)) for event in events) < MAX_EVENT_BYTES
    assert [news for start in range(0, len(events), 2) for news in reader.read(events[start : start + 2])] == sent
