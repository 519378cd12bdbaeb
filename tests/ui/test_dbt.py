"""How a dbt run is told from its tasks' states and summaries."""

from unittest.mock import Mock

import pytest

from dagwright.compat import task_history
from dagwright.compat.task_history import RunTally, TaskKey, TaskTally
from dagwright.dbt.run.artifacts import DOCS, KeptDocs, docs_checksum
from dagwright.dbt.summary import NodeOutcome, RunSummary
from dagwright.secrets.redaction import Redactor
from dagwright.ui import dbt
from dagwright.ui.jobs import read_jobs
from dagwright.ui.view import DatabaseOwner
from tests.offload.database import Database

BUILT = [
    NodeOutcome("model.shop.sales.v2", "success", 2),
    NodeOutcome("source.shop.raw.orders", "warn", 1, message="stale"),
    NodeOutcome("test.shop.singular", "pass"),
    NodeOutcome("seed.shop.rates", "not selected"),
]
SHOWN = [
    ("raw.orders", "warned", "stale"),
    ("sales.v2", "done", ""),
    ("singular", "done", ""),
    ("rates", "skipped", ""),
]


@pytest.mark.parametrize(
    ("task_state", "has_ended", "summary", "state", "nodes"),
    [
        ("success", True, RunSummary("", BUILT), "done", SHOWN),
        ("failed", True, RunSummary("", BUILT, "hook: pa55word"), "failed", [("all", "failed", "hook: ***"), *SHOWN]),
        ("failed", True, None, "failed", [("all", "failed", "")]),
        # Cleared: what the last try stored is not this one's.
        (None, False, RunSummary("", BUILT), "queued", [("all", "queued", "")]),
        ("up_for_retry", False, RunSummary("", BUILT), "running", [("all", "running", "")]),
        (None, True, None, "not run", [("all", "not run", "")]),
        ("upstream_failed", True, RunSummary("", BUILT), "not run", [("all", "not run", "")]),
        ("skipped", True, RunSummary("", BUILT), "skipped", [("all", "skipped", "")]),
    ],
)
def test_one_task_for_all_nodes(monkeypatch, task_state, has_ended, summary, state, nodes):
    task, run = TaskKey("all", -1), RunTally("run", has_ended, [TaskTally(task_state, 1, None, None)])
    monkeypatch.setattr(dbt, "last_runs", lambda *_: [run])
    monkeypatch.setattr(dbt, "newest_xcoms", lambda *_: {})
    monkeypatch.setattr(dbt, "task_states", lambda *_: {task: task_state})
    monkeypatch.setattr(dbt, "xcoms", lambda *_: {task: summary.dump()} if summary else {})
    (row,) = dbt.read_rows([dbt.DbtTask("d", "", ["all"])])
    details = dbt.read_details(DatabaseOwner(), row, None, Redactor(["pa55word"]))
    assert (details.run.state, [(each.name, each.state, each.message) for each in details.nodes]) == (state, nodes)


def test_an_xcom_is_fetched_once_and_one_that_cannot_be_read_costs_only_itself(monkeypatch):
    fetch = Mock(side_effect=[FileNotFoundError, {"format": 99}, {"format": 1}])
    monkeypatch.setattr("airflow.sdk.execution_time.xcom.XCom.deserialize_value", fetch)
    found = [task_history._resolved("s3://xcoms/once", pushed_at) for pushed_at in (1, 1, 1, 2)]
    assert found == [None, {"format": 99}, {"format": 99}, {"format": 1}]
    assert [dbt._summary(each, None, "") for each in found] == [None] * 4


RESULT = {"unique_id": "model.shop.sales", "status": "success", "rows": 3, "seconds": 2.0, "tests": []}
PASSED_TEST = {"unique_id": "test.shop.unique_sales.1a", "status": "pass", "rows": 0, "seconds": 0.5}


@pytest.mark.parametrize(
    ("result", "nodes"),
    [
        (RESULT | {"tests": [PASSED_TEST]}, [("sales", 2, 3, ()), ("unique_sales", 0.5, 0, ("sales",))]),
        *((edited, []) for edited in (None, "text", [1], {}, RESULT | {"seconds": "slow"}, RESULT | {"tests": [1]})),
    ],
)
def test_a_task_without_a_summary_shows_the_nodes_in_its_result(monkeypatch, result, nodes):
    task = TaskKey("sales", -1)
    monkeypatch.setattr(dbt, "last_runs", lambda *_: [RunTally("run", True, [TaskTally("success", 1, None, None)])])
    monkeypatch.setattr(dbt, "newest_xcoms", lambda *_: {})
    monkeypatch.setattr(dbt, "task_states", lambda *_: {task: "success"})
    monkeypatch.setattr(dbt, "xcoms", lambda _, __, key, ___: {task: result} if key == "return_value" else {})
    (row,) = dbt.read_rows([dbt.DbtTask("d", "", ["sales"])])
    details = dbt.read_details(DatabaseOwner(), row, None, Redactor([]))
    assert [(each.name, each.seconds, each.rows, each.tested) for each in details.nodes] == nodes


def test_a_summary_counts_before_a_result_that_was_read_for_another_mapped_instance():
    summary = RunSummary("", BUILT)
    assert dbt._summary(summary.dump(), RESULT, "") == summary


@pytest.fixture
def database(tmp_path, monkeypatch):
    with Database(f"sqlite:///{tmp_path}/airflow.db", monkeypatch) as database:
        monkeypatch.setattr("dagwright.compat.task_history.create_session", database.session)
        yield database


def test_a_run_that_failed_on_a_model_stays_failed_when_the_model_is_gone(database, monkeypatch):
    for task_id, state in {
        "a_b.kept": "success",
        "a_b.gone": "failed",
        "a-b.kept": "success",
        "own": "success",
    }.items():
        database.change_task(database.defer(), task_id=task_id, state=state, operator="DbtNodeOperator")
    database.sql("update dag_run set start_date = run_after, state = 'failed'")
    groups = {"": ["own"], "a-b": ["a-b.kept"], "a_b": ["a_b.kept"]}
    monkeypatch.setattr(dbt, "tasks_by_field", lambda _: {"dag": groups})
    rows = dbt.read_rows(dbt.read_tasks(DatabaseOwner()))
    assert [row.runs[0].tasks for row in rows] == [{"done": 1}, {"done": 1}, {"failed": 1, "done": 1}]
    details = dbt.read_details(DatabaseOwner(), rows[2], None, Redactor())
    assert [each.name for each in details.failures] == ["gone"]


def test_a_workers_dbt_job_shows_no_env_and_claims_no_outcome(database):
    request = '{"request": {"env": {"REGION": "north"}}}'
    database.answer(database.start_job("m", name="dbt.shop", stream_id="1", body=request, preview=request))
    _, (shown,) = read_jobs(DatabaseOwner(), Redactor(), None)
    assert "north" not in shown.job.request
    assert "Its task has the outcome" in shown.job.result


def test_only_the_docs_that_the_task_kept_are_served(tmp_path, monkeypatch):
    kept = KeptDocs(str(tmp_path), docs_checksum(b"Ours"))
    monkeypatch.setattr(dbt, "newest_xcoms", lambda *_: {("d", "docs"): ("run", None)})
    monkeypatch.setattr(dbt, "xcoms", lambda *_: {TaskKey("docs", -1): kept.dump()})
    monkeypatch.setattr(dbt, "known_secrets", list)
    (tmp_path / DOCS).write_text("Ours")
    assert dbt.read_docs_page(DatabaseOwner(), "d", "docs") == b"Ours"
    (tmp_path / DOCS).write_text("Another DAG's")
    with pytest.raises(dbt.NoDocs, match="no other task may keep docs there"):
        dbt.read_docs_page(DatabaseOwner(), "d", "docs")
