"""The decisions of a shared dbt build, case by case."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from dagwright.dbt.shared_build.decisions import Step, Work, builders_work, next_step
from dagwright.dbt.shared_build.reports import BuildProgress, NodeReport, Rerun

TAKE, WAIT, ALONE = Step.TAKE_REPORT, Step.WAIT_FOR_BUILDER, Step.RUN_ALONE
PASSED, FAILED, NEW = NodeReport("0.0:passed", 0, []), NodeReport("0.0:failed", 0, []), NodeReport("1.1:passed", 1, [])
# Reports of a run's first build, for a task without retries and for one with two.
FIRST, FIRST_OF_THREE = replace(PASSED, max_tries=0), replace(PASSED, max_tries=2)
DOUBTED, AFTER_A_RERUN = replace(FIRST, is_doubted=True), {"parents_reruns": [Rerun("0.0")]}
UNCOUNTED = {"is_first_try": False, "max_tries": 1}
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
    ("a clear that the run did not count", "success", PASSED, {"is_first_try": False, "taken": PASSED.id}, ALONE),
    ("the same, with nothing in the state store", "success", FIRST, UNCOUNTED, ALONE),
    ("the same, with retries", "success", FIRST_OF_THREE, UNCOUNTED | {"max_tries": 3}, ALONE),
    ("the same, of a failed node", "success", replace(FAILED, max_tries=0), UNCOUNTED, ALONE),
    ("the same, with the builder", "queued", PASSED, UNCOUNTED, WAIT),
    ("that builder still has its old reports", "running", FIRST, UNCOUNTED, WAIT),
    ("that builder has built the node", "running", NodeReport("1.0:passed", 0, []), UNCOUNTED, TAKE),
    ("that builder has not started, nor had a first node", None, FIRST, {"follows_only_nodes": False}, WAIT),
    ("a retry is no clear", "success", FIRST_OF_THREE, {"is_first_try": False, "max_tries": 2}, TAKE),
    ("retries were added before the first try", "success", FIRST_OF_THREE, {"follows_only_nodes": False}, TAKE),
    ("an uncounted clear after dbt died elsewhere", "failed", FIRST, UNCOUNTED, ALONE),
    ("a counted clear of a parent marks no report", "success", FIRST, {"clears": 1} | AFTER_A_RERUN, ALONE),
    ("a parent's retry has marked the report", "success", DOUBTED, AFTER_A_RERUN, ALONE),
    ("the same, and a child made dbt stop", "success", DOUBTED, AFTER_A_RERUN | {"stoppers": {"child": None}}, ALONE),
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
    first_try |= {"max_tries": 0, "follows_only_nodes": True}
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
