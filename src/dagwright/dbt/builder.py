"""The task that runs one dbt process for many node tasks."""

from __future__ import annotations

import re
from collections.abc import Mapping

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from dagwright.dbt.operators import DbtOperator
from dagwright.dbt.outbox import Outbox
from dagwright.dbt.results import DbtError, FailureWithoutTask, NodeResult, was_blocked
from dagwright.engine.sdk import Context
from dagwright.engine.task_states import FINISHED, task_states

_MAPPED_INSTANCE = re.compile(r"(.+)_\d+")


class DbtBuildOperator(DbtOperator):
    """Builds what its node tasks stand for, and reports each outcome as it comes.

    A failed node is its own task's failure. This task fails only if dbt dies or something without a task fails, so
    that the run can end well once the node's task has been retried or cleared.
    """

    def execute(self, context: Context) -> None:
        states = task_states(self.dag_id, context["run_id"])
        outbox = Outbox(context)
        due = self._due(states)
        if not due and self.upstream_task_ids and all(states.get(each) == "skipped" for each in self.upstream_task_ids):
            raise AirflowSkipException("Every task before this one was skipped.")
        note = f"Built by an earlier try of {self.task_id}, whose log has the details."
        outbox.send(
            {
                task_id: [NodeResult(node.unique_id, "success", note) for node in self.plan.work[task_id]]
                for task_id in outbox.built_earlier.intersection(due)
            }
        )
        try:
            if left := [task_id for task_id in due if task_id not in outbox.built_earlier]:
                self._build(context, left, outbox)
            else:
                self._finish(context, states, outbox)
        except DbtError as error:
            outbox.send_error(error)
            if isinstance(error, FailureWithoutTask) and not self._retry_repeats(error, outbox):
                raise AirflowFailException(f"{error}\nA retry would not repeat this, so there is none.") from None
            raise

    def _due(self, states: Mapping[str, str | None]) -> list[str]:
        """The unfinished tasks that Airflow would let run. Its edges decide, also those that a user has added."""
        succeeded = _succeeded(states)
        due: dict[str, None] = {}
        for task_id, builder in self.plan.builders.items():
            if builder == self.task_id and states.get(task_id) not in FINISHED:
                task = self.dag.get_task(task_id)
                # What this task has waited for under the same rule, the node's task accepts too.
                accepted = self.upstream_task_ids if task.trigger_rule == self.trigger_rule else set()
                if all(each in due or each in accepted or each in succeeded for each in task.upstream_task_ids):
                    due[task_id] = None
        return list(due)

    def _build(self, context: Context, due: list[str], outbox: Outbox) -> None:
        work = self.plan.work
        owners = {node.unique_id: task_id for task_id in due for node in work[task_id]}
        hooks = self.plan.hooks_for(has_begun=bool(outbox.built_earlier))
        results: dict[str, NodeResult] = {}
        with self.dbt(context) as execution:
            for batch in execution.run([node for task_id in due for node in work[task_id]], hooks, as_selected=True):
                results |= {result.unique_id: result for result in batch}
                outcomes = {}
                for task_id in dict.fromkeys(owners[result.unique_id] for result in batch):
                    own = [results[node.unique_id] for node in work[task_id] if node.unique_id in results]
                    if len(own) == len(work[task_id]) and not was_blocked(own):
                        outcomes[task_id] = own
                outbox.send(outcomes)

    def _finish(self, context: Context, states: Mapping[str, str | None], outbox: Outbox) -> None:
        """With no node left, an earlier try may still have died or failed in the on-run-end hooks."""
        self.log.info("Nothing is left to build: every node's task has ended, or waits for one that failed.")
        own = (task_id for task_id, builder in self.plan.builders.items() if builder == self.task_id)
        has_run = outbox.has_built or any(states.get(task_id) in ("success", "failed") for task_id in own)
        hooks = self.plan.hooks_for(has_begun=True) - {"report"}
        if has_run and "end" in hooks and any(hook.kind == "end" for hook in self.plan.graph.hooks):
            with self.dbt(context) as execution:
                execution.run_hooks(*hooks)

    def _retry_repeats(self, failure: FailureWithoutTask, outbox: Outbox) -> bool:
        """A retry runs only what is left, and must not succeed by leaving out what failed."""
        if not outbox.has_built:
            return True
        reads_results = any(hook.kind == "report" for hook in self.plan.graph.hooks)
        in_end_hooks = {each.startswith("operation.") and "-on-run-end-" in each for each in failure.unique_ids}
        return in_end_hooks == {True} and not reads_results


def _succeeded(states: Mapping[str, str | None]) -> set[str]:
    """The tasks that have succeeded, a mapped one if all its instances have."""
    mapped: dict[str, bool] = {}
    for name, state in states.items():
        if (instance := _MAPPED_INSTANCE.fullmatch(name)) and instance[1] not in states:
            mapped[instance[1]] = mapped.get(instance[1], True) and state == "success"
    return {name for name, state in states.items() if state == "success"} | {name for name in mapped if mapped[name]}
