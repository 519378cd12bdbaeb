"""How a dbt run is told from its tasks' states and summaries."""

import pytest

from dagwright.compat.task_history import RunTally, TaskKey, TaskTally
from dagwright.dbt.summary import NodeOutcome, RunSummary
from dagwright.secrets.redaction import Redactor
from dagwright.ui import dbt
from dagwright.ui.view import DatabaseOwner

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
    ],
)
def test_one_task_for_all_nodes(monkeypatch, task_state, has_ended, summary, state, nodes):
    task, run = TaskKey("all", -1), RunTally("run", has_ended, [TaskTally(task_state, 1, None, None)])
    monkeypatch.setattr(dbt, "last_runs", lambda *_: [run])
    monkeypatch.setattr(dbt, "newest_xcoms", lambda *_: {})
    monkeypatch.setattr(dbt, "task_states", lambda *_: {task: task_state, TaskKey("other", -1): "failed"})
    monkeypatch.setattr(dbt, "xcoms", lambda *_: {task: summary.dump()} if summary else {})
    (row,) = dbt.read_rows([dbt.DbtTask("d", "", ["all"])])
    details = dbt.read_details(DatabaseOwner(), row, None, Redactor(["pa55word"]))
    assert (details.run.state, [(each.name, each.state, each.message) for each in details.nodes]) == (state, nodes)
