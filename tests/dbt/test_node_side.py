"""What a node's task asks of Airflow in a shared build."""

from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from dagwright.dbt.shared_build.decisions import Step, next_step
from dagwright.dbt.shared_build.reports import RERUN_KEY, NodeReport, Rerun, report_key
from tests.versions.marks import needs_airflow

pytestmark = needs_airflow(3, 3)

OF_FORMAT_1 = NodeReport("0.0:passed", 0, [])
PASSED = replace(OF_FORMAT_1, max_tries=0)
CHAIN = dict.fromkeys(["a", "b", "c", "d", "e", "f"], "dbt_build")


class Airflow:
    """A run of a chain of nodes. `calls` has what a task has asked for."""

    def __init__(self, monkeypatch):
        from dagwright.dbt.shared_build import node_side

        self.xcoms, self.calls, self.slept, self.builder_state = {}, [], [], "success"
        self._side = node_side.NodeSide
        clock = SimpleNamespace(monotonic=lambda: len(self.slept), sleep=self.slept.append)
        monkeypatch.setattr(node_side, "time", clock)
        monkeypatch.setattr(node_side, "runs_inline", lambda: False)
        monkeypatch.setattr(node_side, "task_states", self._states)
        monkeypatch.setattr(node_side, "set_xcom", lambda *arguments: self.write(*arguments[1:]))

    def report(self, task_id, report=PASSED, builder="dbt_build"):
        self.xcoms[builder, report_key(task_id)] = report.dump()

    def write(self, task_id, key, value):
        self.xcoms[task_id, key] = value

    def pull(self, task_ids, key):
        self.calls.append(key)
        return self.xcoms.get((task_ids, key))

    def _states(self, dag_id, run_id, *task_ids):
        self.calls.append("state")
        return dict.fromkeys(task_ids, self.builder_state)

    def side(self, task_id, builders=CHAIN, left_out=(), clears=0, try_number=1, max_tries=0):
        chain = list(builders)
        before, after = chain[: chain.index(task_id)], chain[chain.index(task_id) + 1 :]
        edges = {"upstream_task_ids": set(before[-1:]), "downstream_task_ids": set(after[:1])}
        task = Mock(task_id=task_id, plan=SimpleNamespace(builders=builders, work=builders), **edges)
        instance = Mock(try_number=try_number, max_tries=max_tries, xcom_pull=self.pull)
        store = SimpleNamespace(get=lambda _: None, set=lambda key, _: self.calls.append(key))
        context = {"ti": instance, "dag_run": SimpleNamespace(clear_number=clears), "task_state_store": store}
        parents = set([each for each in before if each not in left_out][-1:])
        return self._side(task, context, SimpleNamespace(parents=lambda _: parents, leaves_out=left_out.__contains__))


@pytest.fixture
def airflow(monkeypatch):
    return Airflow(monkeypatch)


@pytest.mark.parametrize(
    ("report", "left_out", "calls"),
    [
        (PASSED, [], ["dbt_report.f"]),
        (replace(PASSED, max_tries=2), [], ["dbt_report.f", "dbt_report_taken"]),
        (PASSED, ["e"], ["state", "dbt_report.f", RERUN_KEY]),
        (OF_FORMAT_1, [], ["dbt_report.f", "state", "dbt_report.f", RERUN_KEY, "dbt_report_taken"]),
    ],
    ids=["as usual", "with retries", "behind a node that is left out", "in a run that an earlier release began"],
)
def test_a_task_asks_only_what_can_change_its_outcome(airflow, report, left_out, calls):
    airflow.report("f", report)
    assert (airflow.side("f", left_out=left_out).shared_results(is_crowded=False), airflow.calls) == ([], calls)


@pytest.mark.parametrize(("clears", "is_marked"), [(0, True), (1, False)])
@pytest.mark.parametrize("is_late", [False, True], ids=["reported before", "reported meanwhile"])
def test_a_node_that_is_built_again_has_its_child_built_again(airflow, clears, is_marked, is_late):
    if not is_late:
        airflow.report("f")
    with airflow.side("e", clears=clears).building_alone():
        airflow.write("e", RERUN_KEY, Rerun("0.0", clears).dump())
        if is_late:
            airflow.report("f")
        assert airflow.side("f").report.is_doubted is (is_marked and not is_late)
    child = airflow.side("f", clears=clears)
    assert (child.report.is_doubted, next_step(child)) == (is_marked, Step.RUN_ALONE)


@pytest.mark.parametrize("is_written", [True, False], ids=["by another parent", "by nobody"])
def test_a_node_is_built_again_only_once_its_childs_report_is_marked(airflow, is_written):
    from airflow.sdk.exceptions import AirflowRuntimeError

    def refuse(*_):
        airflow.report("f", replace(PASSED, is_doubted=is_written))
        raise AirflowRuntimeError(Mock())

    airflow.report("f")
    airflow.write, is_built = refuse, False
    with suppress(AirflowRuntimeError), airflow.side("e").building_alone():
        is_built = True
    assert is_built is is_written


def test_a_report_that_comes_as_the_builder_ends_is_not_missed(airflow):
    side = airflow.side("f")
    assert side.report is None
    airflow.report("f")
    assert next_step(side) is Step.TAKE_REPORT


@pytest.mark.parametrize(("parents_builder", "step"), [("dbt_build", Step.TAKE_REPORT), ("later", Step.RUN_ALONE)])
def test_a_retry_before_a_later_builder_began_builds_no_child_twice(airflow, parents_builder, step):
    airflow.report("b", OF_FORMAT_1, "later")
    airflow.xcoms["a", RERUN_KEY] = Rerun("0.0").dump()
    assert next_step(airflow.side("b", {"a": parents_builder, "b": "later"})) is step


@pytest.mark.parametrize(
    ("task_id", "state", "reported_at", "polls", "step"),
    [
        ("a", "running", 3, 3, Step.TAKE_REPORT),
        ("a", "running", 100, 6, Step.WAIT_FOR_BUILDER),
        ("a", "scheduled", 3, 0, Step.WAIT_FOR_BUILDER),
        ("d", "running", 3, 3, Step.TAKE_REPORT),
        ("e", "running", 3, 0, Step.WAIT_FOR_BUILDER),
    ],
)
def test_only_the_first_tasks_keep_their_slots_while_dbt_starts(airflow, task_id, state, reported_at, polls, step):
    airflow.builder_state = state
    airflow.pull = lambda task_ids, key: PASSED.dump() if len(airflow.slept) >= reported_at else None
    side = airflow.side(task_id)
    side._let_dbt_start()
    assert (len(airflow.slept), next_step(side)) == (polls, step)
