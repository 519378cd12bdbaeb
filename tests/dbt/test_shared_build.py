"""The decisions of a shared dbt build, case by case."""

from types import SimpleNamespace

import pytest

from dagwright.dbt.shared_build.decisions import Step, Work, builders_work, next_step
from dagwright.dbt.shared_build.reports import BuildProgress, NodeReport, Rerun
from tests.versions.marks import needs_airflow

TAKE, WAIT, ALONE = Step.TAKE_REPORT, Step.WAIT_FOR_BUILDER, Step.RUN_ALONE
PASSED, FAILED, NEW = NodeReport("0.0:passed", 0, []), NodeReport("0.0:failed", 0, []), NodeReport("1.1:passed", 1, [])
UNCOUNTED = {"is_first_try": False, "was_cleared": True}
CLEARED = UNCOUNTED | {"clears": 1}

# What has happened, the builder's state, the report, what else differs from a first try, and the step.
STEPS = [
    ("the builder has not started", None, None, {}, WAIT),
    ("dbt has not reached the node", "running", None, {}, WAIT),
    ("dbt has built the node", "running", PASSED, {}, TAKE),
    ("dbt has failed on the node", "success", FAILED, {}, TAKE),
    ("dbt died after the node", "failed", PASSED, {}, TAKE),
    ("dbt died before the node", "failed", None, {}, Step.FAIL_WITH_BUILDER),
    ("dbt died, and will be retried", "up_for_retry", None, {}, WAIT),
    ("a retry after dbt died", "failed", None, {"is_first_try": False, "taken": "0.0:lost"}, ALONE),
    ("a clear after dbt died", "failed", None, CLEARED, ALONE),
    ("a parent's retry after dbt died", "failed", None, {"parents_reruns": [Rerun("0.0")]}, ALONE),
    ("a retry while dbt runs", "running", FAILED, {"is_first_try": False, "taken": FAILED.id}, WAIT),
    ("a retry after dbt", "success", FAILED, {"is_first_try": False, "taken": FAILED.id}, ALONE),
    ("the builder's retry mended it", "running", PASSED, {"is_first_try": False, "taken": FAILED.id}, TAKE),
    ("a try died before it took the report", "success", PASSED, {"is_first_try": False}, TAKE),
    ("a blocked node whose parent was mended", "success", None, {"parents_reruns": [Rerun("0.0")]}, ALONE),
    ("a built node whose parent was retried", "success", PASSED, {"parents_reruns": [Rerun("0.0")]}, ALONE),
    ("the same, in format 1", "success", PASSED, {"parents_reruns": [Rerun()]}, ALONE),
    ("a clear that kept the state store", "success", PASSED, CLEARED | {"taken": PASSED.id}, ALONE),
    ("a clear that emptied the state store", "success", PASSED, CLEARED, ALONE),
    ("a clear while dbt runs", "running", PASSED, CLEARED, WAIT),
    ("a clear that the run did not count", "success", PASSED, UNCOUNTED | {"taken": PASSED.id}, ALONE),
    ("the same, with nothing in the state store", "success", PASSED, UNCOUNTED, ALONE),
    ("the same, of a failed node", "success", FAILED, UNCOUNTED, ALONE),
    ("the same, after dbt died", "failed", None, UNCOUNTED, ALONE),
    ("the same, with the builder", "queued", PASSED, UNCOUNTED, WAIT),
    ("that builder still has its old reports", "running", PASSED, UNCOUNTED, WAIT),
    ("that builder has built the node", "running", NodeReport("1.0:passed", 0, []), UNCOUNTED, TAKE),
    ("another task was cleared", "success", PASSED, {"clears": 1}, TAKE),
    ("a parent was cleared", "success", PASSED, {"clears": 1, "parents_reruns": [Rerun("none", 1)]}, ALONE),
    ("a parent with its own dbt ran before", "success", PASSED, {"parents_reruns": [Rerun("none", 0)]}, TAKE),
    ("the cleared builder has not started", None, PASSED, {"clears": 1}, WAIT),
    ("the cleared builder still has its old reports", "running", PASSED, {"clears": 1}, WAIT),
    ("all were cleared and built again", "running", NEW, CLEARED | {"taken": PASSED.id}, TAKE),
    ("the same, after a parent's rerun", "running", NEW, CLEARED | {"parents_reruns": [Rerun("0.0", 1)]}, TAKE),
    ("the same, and then another clear", "success", NEW, CLEARED | {"clears": 2}, ALONE),
    ("the builder was marked a success", "success", None, {}, ALONE),
    ("the builder never ran", "upstream_failed", None, {}, ALONE),
    ("dbt stopped at a failure", "success", None, {"stoppers": {"a": "failed"}}, Step.STAY_STOPPED),
    ("that failure is retried", "success", None, {"stoppers": {"a": "up_for_retry"}}, Step.WAIT_FOR_STOPPER),
    ("both were cleared", "success", None, CLEARED | {"stoppers": {"a": None}}, Step.WAIT_FOR_STOPPER),
    ("that failure was mended", "success", None, {"stoppers": {"a": "success"}}, ALONE),
    ("the failure's own retry", "success", FAILED, {"taken": FAILED.id, "stoppers": {"a": "running"}}, ALONE),
]


@pytest.mark.parametrize(("state", "report", "others", "step"), [row[1:] for row in STEPS], ids=[r[0] for r in STEPS])
def test_a_nodes_next_step(state, report, others, step):
    first_try = {"clears": 0, "is_first_try": True, "taken": None, "parents_reruns": [], "stoppers": {}}
    first_try |= {"was_cleared": False, "first_build": "0.0"}
    seen = SimpleNamespace(builder_state=state, report=report, progress=BuildProgress("0.0"), **first_try | others)
    assert next_step(seen) is step


@pytest.mark.parametrize(
    ("left", "built_earlier", "states", "hooks_read_results", "work"),
    [
        (["b"], [], {None}, False, Work.BUILD),
        (["b"], ["a"], {"success", "deferred"}, True, Work.BUILD),
        ([], ["a"], {"success"}, False, Work.END_HOOKS),
        ([], ["a"], {"success"}, True, Work.BUILD_AGAIN),
        ([], [], {"success"}, False, Work.BUILD_AGAIN),
        ([], [], {"success", "skipped"}, False, Work.BUILD_AGAIN),
        ([], [], {"success", "failed"}, False, Work.END_HOOKS),
        ([], [], {"upstream_failed", "skipped"}, True, Work.NOTHING),
    ],
)
def test_the_builders_work(left, built_earlier, states, hooks_read_results, work):
    seen = {"left": left, "built_earlier": built_earlier, "states": states, "hooks_read_results": hooks_read_results}
    assert builders_work(**seen) is work


def node_task(task_id, plan, **others):
    dag = SimpleNamespace(get_task=lambda _: SimpleNamespace(retries=0))
    return SimpleNamespace(task_id=task_id, plan=plan, dag=dag, **others)


@needs_airflow(3, 3)
@pytest.mark.parametrize(
    ("report", "retries", "is_noted"), [(PASSED, 0, False), (PASSED, 1, True), (FAILED, 1, True), (NEW, 0, True)]
)
def test_a_task_notes_what_it_has_taken_if_a_later_try_could_take_it_again(monkeypatch, report, retries, is_noted):
    from dagwright.dbt.shared_build import node_side

    monkeypatch.setattr(node_side, "runs_inline", lambda: True)
    stored = {}
    plan = SimpleNamespace(builders={"a": "dbt_build"}, work={})
    instance = SimpleNamespace(try_number=1, max_tries=retries, xcom_pull=lambda **_: report.dump())
    context = {"ti": instance, "dag_run": SimpleNamespace(clear_number=report.clears)}
    context["task_state_store"] = SimpleNamespace(set=stored.__setitem__)
    side = node_side.NodeSide(node_task("a", plan), context, SimpleNamespace(parents=lambda _: set()))
    side.builder_state = "success"
    assert side.shared_results(is_crowded=False) == report.results
    assert [each["id"] for each in stored.values()] == [report.id] * is_noted


@needs_airflow(3, 3)
@pytest.mark.parametrize(("parents_builder", "step"), [("dbt_build", TAKE), ("dbt_build_2", ALONE)])
def test_a_retry_before_a_later_builder_began_builds_no_child_twice(parents_builder, step):
    from dagwright.dbt.shared_build.node_side import NodeSide

    plan = SimpleNamespace(builders={"a": parents_builder, "b": "dbt_build_2"}, work={"a": [], "b": []})
    stored = {"a": Rerun("0.0").dump(), "dbt_build_2": PASSED.dump()}
    instance = SimpleNamespace(try_number=1, xcom_pull=lambda task_ids, key: stored[task_ids])
    context = {"ti": instance, "dag_run": SimpleNamespace(clear_number=0)}
    side = NodeSide(node_task("b", plan), context, SimpleNamespace(parents=lambda _: {"a"}))
    side.builder_state = "success"
    assert next_step(side) is step


@needs_airflow(3, 3)
@pytest.mark.parametrize(
    ("task_id", "state", "reported_at", "polls", "step"),
    [
        ("a", "running", 3, 3, TAKE),
        ("a", "running", 100, 6, WAIT),
        ("a", "scheduled", 3, 0, WAIT),
        ("child", "running", 3, 0, WAIT),
        ("fifth", "running", 3, 0, WAIT),
    ],
)
def test_only_the_first_tasks_keep_their_slots_while_dbt_starts(monkeypatch, task_id, state, reported_at, polls, step):
    from dagwright.dbt.shared_build import node_side

    slept = []
    monkeypatch.setattr(node_side, "time", SimpleNamespace(monotonic=lambda: len(slept), sleep=slept.append))
    monkeypatch.setattr(node_side, "runs_inline", lambda: False)
    monkeypatch.setattr(node_side.NodeSide, "_states", lambda *_: {"dbt_build": state})
    plan = SimpleNamespace(builders=dict.fromkeys(["a", "child", "c", "d", "fifth"], "dbt_build"), work={})
    task = node_task(task_id, plan, upstream_task_ids={"a" if task_id == "child" else "outside"})
    instance = SimpleNamespace(try_number=1, xcom_pull=lambda **_: PASSED.dump() if len(slept) >= reported_at else None)
    context = {"ti": instance, "dag_run": SimpleNamespace(clear_number=0)}
    side = node_side.NodeSide(task, context, SimpleNamespace(parents=lambda _: set()))
    side._let_dbt_start()
    assert (len(slept), next_step(side)) == (polls, step)
