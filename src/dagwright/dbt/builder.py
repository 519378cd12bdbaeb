"""The task that runs one dbt process for many node tasks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from dagwright.dbt.operators import DbtOperator
from dagwright.dbt.reports import FORMAT, PROGRESS_KEY, Progress, Report, report_key, stamped
from dagwright.dbt.results import DbtError, NodeResult, was_blocked
from dagwright.engine.sdk import Context
from dagwright.engine.task_states import FINISHED, task_states
from dagwright.engine.task_traits import AirflowSkipException

_BUILT_KEY = "dbt_built"


class DbtBuildOperator(DbtOperator):
    """Builds what its node tasks stand for, and reports each outcome as it comes.

    A failed node is its own task's failure. This task fails only if dbt dies or something without a task fails, so
    that the run can end well once the node's task has been retried or cleared.
    """

    def execute(self, context: Context) -> None:
        states = task_states(self.dag_id, context["run_id"])
        outbox = _Outbox(context)
        due = self._due(states)
        if not due and self.upstream_task_ids and all(states.get(each) == "skipped" for each in self.upstream_task_ids):
            raise AirflowSkipException("Every task before this one was skipped.")
        for task_id in outbox.built_earlier.intersection(due):
            note = f"Built by an earlier try of {self.task_id}, whose log has the details."
            outbox.send(task_id, [NodeResult(node.unique_id, "success", note) for node in self.plan.work[task_id]])
        outbox.flush()
        try:
            self._build(context, [task_id for task_id in due if task_id not in outbox.built_earlier], outbox)
        except DbtError as error:
            outbox.progress.error = str(error)
            outbox.publish_progress()
            raise

    def _due(self, states: Mapping[str, str | None]) -> list[str]:
        """The unfinished tasks that Airflow would let run. Its edges decide, also those that a user has added."""
        due: dict[str, None] = {}
        for task_id, builder in self.plan.builders.items():
            if builder == self.task_id and states.get(task_id) not in FINISHED:
                task = self.dag.get_task(task_id)
                # What this task has waited for under the same rule, the node's task accepts too.
                accepted = self.upstream_task_ids if task.trigger_rule == self.trigger_rule else set()
                if all(each in due or each in accepted or _succeeded(each, states) for each in task.upstream_task_ids):
                    due[task_id] = None
        return list(due)

    def _build(self, context: Context, due: list[str], outbox: _Outbox) -> None:
        if not due:
            self.log.info("Nothing is left to build: every node's task has ended, or waits for one that failed.")
            return
        work = self.plan.work
        owners = {node.unique_id: task_id for task_id in due for node in work[task_id]}
        hooks = self.plan.hooks - ({"start"} if outbox.built_earlier and not self.plan.repeats_hooks else set())
        results: dict[str, NodeResult] = {}
        with self.dbt(context) as execution:
            for batch in execution.run([node for task_id in due for node in work[task_id]], hooks, as_selected=True):
                results |= {result.unique_id: result for result in batch}
                for task_id in dict.fromkeys(owners[result.unique_id] for result in batch):
                    own = [results[node.unique_id] for node in work[task_id] if node.unique_id in results]
                    if len(own) == len(work[task_id]) and not was_blocked(own):
                        outbox.send(task_id, own)
                outbox.flush()


def _succeeded(task_id: str, states: Mapping[str, str | None]) -> bool:
    if task_id in states:
        return states[task_id] == "success"
    instance = re.compile(rf"{re.escape(task_id)}_\d+")
    return {state for name, state in states.items() if instance.fullmatch(name)} == {"success"}


class _Outbox:
    """Sends reports, and remembers through a retry which nodes need not be built again."""

    def __init__(self, context: Any) -> None:
        self._instance = context["ti"]
        self._store = context["task_state_store"]
        # A retry changes neither number. A clear changes one or both, depending on how and when it comes.
        clears = context["dag_run"].clear_number
        self.progress = Progress(build=f"{self._instance.max_tries}.{clears}", clears=clears)
        memory = self._store.get(_BUILT_KEY) or {}
        is_retry = (memory.get("format"), memory.get("build")) == (FORMAT, self.progress.build)
        self.built_earlier: frozenset[str] = frozenset(memory["tasks"] if is_retry else ())
        self._built = set(self.built_earlier)
        self._unsent: dict[str, Report] = {}
        self.publish_progress()

    def send(self, task_id: str, results: list[NodeResult]) -> None:
        passed = all(result.passed for result in results)
        if passed:
            self._built.add(task_id)
        report_id = f"{self.progress.build}:{'passed' if passed else 'failed'}"
        self._unsent[task_id] = Report(report_id, self.progress.clears, results)

    def flush(self) -> None:
        if not self._unsent:
            return
        self._store.set(_BUILT_KEY, {"format": FORMAT, "build": self.progress.build, "tasks": sorted(self._built)})
        for task_id, report in self._unsent.items():
            self._instance.xcom_push(key=report_key(task_id), value=stamped(report))
            self.progress.reported[task_id] = report.id
        self._unsent.clear()
        self.publish_progress()

    def publish_progress(self) -> None:
        self._instance.xcom_push(key=PROGRESS_KEY, value=stamped(self.progress))
