"""A node task's side of a shared dbt process: take its report, wait for it, or find that none will come."""

from __future__ import annotations

import time
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any, NoReturn

from dagwright.dbt.graph import HookKind
from dagwright.dbt.reports import PROGRESS_KEY, Progress, Report, report_key, stamped, unstamped
from dagwright.dbt.results import DbtError, NodeResult
from dagwright.engine.asset_state import runs_inline
from dagwright.engine.task_states import FINISHED, task_states
from dagwright.engine.task_traits import AirflowRescheduleException

if TYPE_CHECKING:
    from dagwright.dbt.operators import DbtNodeOperator

_TAKEN_KEY = "dbt_report_taken"
_ALONE_KEY = "dbt_ran_alone"
# Until a cleared builder has started, its XComs are those of the build before.
_STARTED = FINISHED | {"running", "up_for_retry"}


class Follower:
    def __init__(self, task: DbtNodeOperator, context: Any) -> None:
        self._task = task
        self._builder = task.plan.builders[task.task_id]
        self._instance = context["ti"]
        self._store = context["task_state_store"]
        self._clears = context["dag_run"].clear_number
        self._is_first_try = self._instance.try_number <= 1
        taken = None if self._is_first_try else self._store.get(_TAKEN_KEY)
        self._taken: str | None = unstamped(taken)["id"] if taken else None

    def shared_results(self) -> list[NodeResult] | None:
        """Return None if the task must start dbt itself. Defer it while a report may still come."""
        report = self._report()
        if report and report.id != self._taken and report.clears == self._clears:
            return self._take(report)

        # The state is read first: all reports of a builder that has ended are there.
        states = task_states(self._instance.dag_id, self._instance.run_id, self._builder)
        state = states.get(self._builder, "removed")
        report = self._report()
        if report and report.id != self._taken and (report.clears == self._clears or self._outlasts_a_clear(state)):
            return self._take(report)
        if state not in FINISHED:
            self._wait(state, report)
        if state == "failed":
            self._fail_with_builder()
        return None

    def go_alone(self) -> frozenset[HookKind]:
        """Tell the task's children that the shared process's word on them is void. Return the hooks to run."""
        self._task.log.info("%s has ended and has nothing new for this task, which starts its own dbt.", self._builder)
        self._instance.xcom_push(key=_ALONE_KEY, value=stamped({}))
        return self._task.plan.hooks_for(has_begun=self._progress().sent > 0)

    def _outlasts_a_clear(self, builder_state: str | None) -> bool:
        """Some task was cleared since the report was made. It holds unless that was this task or an ancestor."""
        was_not_cleared = self._is_first_try or self._taken is not None
        return builder_state in _STARTED and was_not_cleared and not self._follows_a_rerun()

    def _follows_a_rerun(self) -> bool:
        parents = self._task.upstream_task_ids & self._task.plan.builders.keys()
        return any(self._instance.xcom_pull(task_ids=parent, key=_ALONE_KEY) for parent in parents)

    def _fail_with_builder(self) -> None:
        """Fail once. After that, a retry or a clear is a request to build the node."""
        progress = self._progress()
        has_failed = self._taken is not None and self._taken.startswith(f"{progress.build}:")
        if not (has_failed or self._clears > progress.clears or self._follows_a_rerun()):
            self._store.set(_TAKEN_KEY, stamped({"id": f"{progress.build}:lost"}))
            reason = progress.error or "See that task's log."
            raise DbtError(f"{self._builder} failed before dbt had finished this node. {reason}")

    def _wait(self, builder_state: str | None, seen: Report | None) -> NoReturn:
        if runs_inline():
            # `dag.test()` runs one task at a time, so the builder cannot start while this task waits.
            time.sleep(1 if builder_state == "up_for_retry" else 0)
            raise AirflowRescheduleException(datetime.now(timezone.utc))
        from dagwright.dbt.trigger import DbtReportTrigger

        self._task.log.info("Waiting for %s to reach this node.", self._builder)
        place = (self._instance.dag_id, self._instance.run_id, self._builder, self._task.task_id)
        trigger = DbtReportTrigger(*place, seen=seen.id if seen else None)
        self._task.defer(trigger=trigger, method_name=self._task.dagwright_resume.__name__)

    def _take(self, report: Report) -> list[NodeResult]:
        self._store.set(_TAKEN_KEY, stamped({"id": report.id}))
        return report.results

    def _report(self) -> Report | None:
        return Report.read(self._instance.xcom_pull(task_ids=self._builder, key=report_key(self._task.task_id)))

    def _progress(self) -> Progress:
        return Progress.read(self._instance.xcom_pull(task_ids=self._builder, key=PROGRESS_KEY))
