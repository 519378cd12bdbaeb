"""A node task's side of a shared build: it reads what `next_step` needs from Airflow, and takes that step."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

from airflow.sdk.exceptions import AirflowFailException, AirflowRescheduleException, AirflowRuntimeError

from dagwright.compat.asset_state import runs_inline
from dagwright.compat.tasks import set_xcom, task_states
from dagwright.dbt.run.results import DbtError, NodeResult
from dagwright.dbt.shared_build.decisions import ACTIVE, FINISHED, Step, next_step
from dagwright.dbt.shared_build.reports import (
    NO_BUILD,
    PROGRESS_KEY,
    RERUN_KEY,
    BuildProgress,
    NodeReport,
    Rerun,
    TakenOutcome,
    report_key,
)

if TYPE_CHECKING:
    from dagwright.dbt.narrowing import Narrowing
    from dagwright.dbt.operators import DbtNodeOperator

_TAKEN_KEY = "dbt_report_taken"
_WITHOUT_SLOT = timedelta(seconds=20)
# So many tasks of a build wait on their workers while dbt starts, for so long. Airflow itself often holds the slot of
# a task that defers for 5 s.
_MOST_KEEPING_A_SLOT = 4
_START_SECONDS = 6
_START_POLL_SECONDS = 0.05


class NodeSide:
    """A node task's `Situation`, read from Airflow."""

    def __init__(self, task: DbtNodeOperator, context: Any, narrowing: Narrowing) -> None:
        self._task, self._context, self._narrowing = task, context, narrowing
        self._builder = task.plan.builders[task.task_id]
        self._instance = context["ti"]
        self.clears: int = context["dag_run"].clear_number
        self.is_first_try: bool = self._instance.try_number <= 1
        self.max_tries: int = self._instance.max_tries

    def shared_results(self, is_crowded: bool) -> list[NodeResult] | None:
        """Return None if the task must start dbt itself. Raise to defer or fail it."""
        self._let_dbt_start()
        step, store = next_step(self), self._context["task_state_store"]
        if step is Step.TAKE_REPORT and self.report:
            if not self.report.is_for_one_try:
                store.set(_TAKEN_KEY, TakenOutcome(self.report.id).dump())
            return self.report.results
        if step is Step.WAIT_FOR_BUILDER:
            self._wait(self._builder, self.builder_state, is_crowded)
        if step is Step.WAIT_FOR_STOPPER:
            self._wait(*next(each for each in self.stoppers.items() if each[1] not in FINISHED), is_crowded)
        if step is Step.FAIL_WITH_BUILDER:
            store.set(_TAKEN_KEY, TakenOutcome(f"{self.progress.build}:lost").dump())
            reason = self.progress.error or "See that task's log."
            raise DbtError(f"{self._builder} failed before dbt had finished this node. {reason}")
        if step is Step.STAY_STOPPED:
            failed = ", ".join(task_id for task_id, state in self.stoppers.items() if state == "failed")
            raise AirflowFailException(f"dbt skipped this node: it stopped when {failed} failed. Clear both.")
        self._task.log.info("%s has ended and has nothing new for this task, which starts its own dbt.", self._builder)
        return None

    @contextmanager
    def building_alone(self) -> Iterator[None]:
        """Also afterwards, because a builder that a person has marked goes on reporting for some seconds."""
        self._doubt_childrens_reports()
        yield
        self._doubt_childrens_reports()

    @property
    def follows_only_nodes(self) -> bool:
        upstream = self._task.upstream_task_ids
        return bool(upstream) and all(
            self._is_fellow(each) and not self._narrowing.leaves_out(each) for each in upstream
        )

    @cached_property
    def builder_state(self) -> str | None:
        self._forget("report")
        return self._states(self._builder)[self._builder]

    @cached_property
    def report(self) -> NodeReport | None:
        return self._report_for(self._task.task_id)

    @cached_property
    def progress(self) -> BuildProgress:
        return (
            BuildProgress.load_if_any(self._instance.xcom_pull(task_ids=self._builder, key=PROGRESS_KEY))
            or BuildProgress()
        )

    @cached_property
    def taken(self) -> str | None:
        stored = None if self.is_first_try else self._context["task_state_store"].get(_TAKEN_KEY)
        return TakenOutcome.load(stored).id if stored else None

    @cached_property
    def parents_reruns(self) -> list[Rerun]:
        parents = self._narrowing.parents(self._task.task_id) & self._task.plan.work.keys()
        reruns = []
        for parent in parents:
            if rerun := Rerun.load_if_any(self._instance.xcom_pull(task_ids=parent, key=RERUN_KEY)):
                # Two builders' builds can have one name. This task's builder has waited for the parent and its retries.
                is_earlier = self._task.plan.builders.get(parent) != self._builder
                reruns.append(Rerun(NO_BUILD, rerun.clears) if is_earlier else rerun)
        return reruns

    @cached_property
    def stoppers(self) -> dict[str, str | None]:
        return self._states(*self.progress.stopped_by)

    def _forget(self, *facts: str) -> None:
        for fact in facts:
            vars(self).pop(fact, None)

    def _report_for(self, task_id: str) -> NodeReport | None:
        return NodeReport.load_if_any(self._instance.xcom_pull(task_ids=self._builder, key=report_key(task_id)))

    def _is_fellow(self, task_id: str) -> bool:
        return self._task.plan.builders.get(task_id) == self._builder

    def _doubt_childrens_reports(self) -> None:
        """Have the children ask about their parents. After a clear that the run has counted, they do so anyway."""
        for child in filter(self._is_fellow, () if self.clears else self._task.downstream_task_ids):
            if (report := self._report_for(child)) and not report.is_doubted:
                doubted = replace(report, is_doubted=True)
                try:
                    set_xcom(self._instance, self._builder, report_key(child), doubted.dump())
                except AirflowRuntimeError:
                    # Another parent may have written it at the same moment.
                    if self._report_for(child) != doubted:
                        raise

    def _states(self, *task_ids: str) -> dict[str, str | None]:
        found = task_states(self._instance.dag_id, self._instance.run_id, *task_ids) if task_ids else {}
        return {task_id: found.get(task_id, "removed") for task_id in task_ids}

    def _let_dbt_start(self) -> None:
        """The first tasks are close behind dbt. Deferring them would delay every task behind them by seconds."""
        if not self.is_first_try or runs_inline() or not self._is_among_the_first():
            return
        deadline = time.monotonic() + _START_SECONDS
        while self.report is None and self.builder_state in ACTIVE and time.monotonic() < deadline:
            time.sleep(_START_POLL_SECONDS)
            self._forget("builder_state", "report")

    def _is_among_the_first(self) -> bool:
        return self._task.task_id in islice(filter(self._is_fellow, self._task.plan.builders), _MOST_KEEPING_A_SLOT)

    def _wait(self, awaited: str, state: str | None, is_crowded: bool) -> NoReturn:
        now = datetime.now(timezone.utc)
        if runs_inline():
            # `dag.test()` runs one task at a time, so the builder cannot start while this task waits.
            time.sleep(1 if state == "up_for_retry" else 0)
            raise AirflowRescheduleException(now)
        self._task.log.info("Waiting for %s.", awaited)
        # A pool may count deferred tasks, and the awaited task may need this one's slot.
        if state not in ACTIVE and (is_crowded or self._context.get("task_reschedule_count")):
            raise AirflowRescheduleException(now + _WITHOUT_SLOT)
        from dagwright.dbt.trigger import DbtReportTrigger

        place = (self._instance.dag_id, self._instance.run_id, awaited, self._task.task_id)
        trigger = DbtReportTrigger(*place, seen=self.report.id if self.report else None)
        self._task.defer(trigger=trigger, method_name=self._task.dagwright_resume.__name__)
