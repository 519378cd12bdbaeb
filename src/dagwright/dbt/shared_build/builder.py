"""The task that runs one dbt process for many node tasks."""

from collections.abc import Collection, Iterator, Mapping

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from dagwright.compat.sdk import Context
from dagwright.compat.tasks import all_instances_succeeded
from dagwright.dbt.narrowing import Narrowing
from dagwright.dbt.operators import DbtOperator
from dagwright.dbt.run.results import DbtError, FailureWithoutTask, NodeResult, was_blocked
from dagwright.dbt.shared_build.decisions import FINISHED, Work, builders_work
from dagwright.dbt.shared_build.reports import RERUN_KEY, Reporter

_MOST_STOPPERS = 20


class DbtBuildOperator(DbtOperator):
    """Builds what its node tasks stand for, and reports each outcome as it comes.

    A failed node is its own task's failure. This task fails only if dbt dies or something without a task fails, so
    that the run can end well once the node's task has been retried or cleared.
    """

    def execute(self, context: Context) -> None:
        states = self.prepare(context)
        self._narrowing = narrowing = Narrowing.of_run(self.plan, context, otherwise="none")
        reporter = Reporter(context)
        own = [task_id for task_id, builder in self.plan.builders.items() if builder == self.task_id]
        cut_off = narrowing.cut_off(states)
        due = self._due(own, states, cut_off, context)
        own = [task_id for task_id in own if not narrowing.leaves_out(task_id)]
        if not due and self.upstream_task_ids and cut_off >= self.upstream_task_ids:
            raise AirflowSkipException("Every task before this one was skipped.")
        note = f"Built by an earlier try of {self.task_id}, whose log has the details."
        reporter.send(
            {
                task_id: [NodeResult(node.unique_id, "success", note) for node in narrowing.nodes(task_id)]
                for task_id in reporter.built_earlier.intersection(due)
            }
        )
        left = [task_id for task_id in due if task_id not in reporter.built_earlier]
        work = builders_work(
            left=left,
            built_earlier=reporter.built_earlier,
            states={states.get(task_id) for task_id in own},
            hooks_read_results=self.plan.has_hooks("report"),
        )
        self.log.info("To do: %s.", work.value)
        try:
            if work is Work.BUILD:
                self._build(context, left, reporter)
            elif work is Work.BUILD_AGAIN:
                self._build_again(context, reporter.built_earlier or [t for t in own if states.get(t) == "success"])
            elif work is Work.END_HOOKS and "end" in self.plan.hooks and self.plan.has_hooks("end", "teardown"):
                self.dbt(context).run_hooks("end")
        except DbtError as error:
            reporter.send_error(str(error))
            if isinstance(error, FailureWithoutTask) and not self._retry_repeats(error, reporter):
                raise AirflowFailException(f"{error}\nA retry would not repeat this, so there is none.") from None
            raise

    def _due(self, own: list[str], states: Mapping[str, str | None], cut_off: set[str], context: Context) -> list[str]:
        """The unfinished tasks that Airflow would let run. Its edges decide, also those that a user has added."""
        instance = context["ti"]
        outside = {each for task_id in own for each in self.dag.get_task(task_id).upstream_task_ids}
        passed = {task_id for task_id, state in states.items() if state == "success"}
        passed |= {task_id for task_id, state in states.items() if state == "skipped"} - cut_off
        passed |= {
            each for each in outside - states.keys() if all_instances_succeeded(self.dag_id, instance.run_id, each)
        }
        due = []
        for task_id in own:
            task, state = self.dag.get_task(task_id), states.get(task_id)
            # What this task has waited for under the same rule, the node's task accepts too.
            accepted = self.upstream_task_ids if task.trigger_rule == self.trigger_rule else set()
            if state in FINISHED or not all(each in passed or each in accepted for each in task.upstream_task_ids):
                continue
            if task_id in cut_off:
                continue
            if state == "running" and instance.try_number > 1 and instance.xcom_pull(task_ids=task_id, key=RERUN_KEY):
                continue  # Its own dbt is building it.
            due += [] if self._narrowing.leaves_out(task_id) else [task_id]
            passed.add(task_id)
        return due

    def _build(self, context: Context, due: list[str], reporter: Reporter) -> None:
        work = {task_id: self._narrowing.nodes(task_id) for task_id in due}
        parents = {task_id: self._narrowing.parents(task_id) for task_id in due}
        owners = {node.unique_id: task_id for task_id in due for node in work[task_id]}
        results: dict[str, NodeResult] = {}
        unreported, failed = dict.fromkeys(due), []
        ready: dict[str, list[NodeResult]] = {}
        for batch in self._run(context, due, has_begun=bool(reporter.built_earlier)):
            results |= {result.unique_id: result for result in batch}
            for task_id in dict.fromkeys(owners[result.unique_id] for result in batch):
                own = [results[node.unique_id] for node in work[task_id] if node.unique_id in results]
                if len(own) == len(work[task_id]) and not was_blocked(own):
                    ready[task_id] = own
            outcomes = {}
            # A retry must not rebuild a parent without its children, and dbt tells of some nodes only at its end.
            for task_id in [each for each in unreported if each in ready] if ready else ():
                if unreported.keys().isdisjoint(parents[task_id]):
                    outcomes[task_id] = ready.pop(task_id)
                    del unreported[task_id]
            failed += [task_id for task_id, own in outcomes.items() if any(result.failed for result in own)]
            reporter.send(outcomes)
        blocked = {*failed, *unreported}
        if any(blocked.isdisjoint(parents[task_id]) for task_id in unreported):
            reporter.send_stop(failed[:_MOST_STOPPERS])

    def _build_again(self, context: Context, task_ids: Collection[str]) -> None:
        """These tasks are green already, so a failure is this task's."""
        batches = self._run(context, task_ids, has_begun=False)
        if failed := [result for batch in batches for result in batch if result.failed]:
            raise DbtError("\n".join(map(str, failed)))

    def _run(self, context: Context, task_ids: Collection[str], *, has_begun: bool) -> Iterator[list[NodeResult]]:
        nodes = [node for task_id in task_ids for node in self._narrowing.nodes(task_id)]
        return self.run_nodes(context, self._narrowing, nodes, has_begun=has_begun, as_selected=True)

    def _retry_repeats(self, failure: FailureWithoutTask, reporter: Reporter) -> bool:
        """A retry runs only what is left, and must not succeed by leaving out what failed."""
        in_end_hooks = {each.startswith("operation.") and "-on-run-end-" in each for each in failure.unique_ids}
        return not reporter.has_built or (in_end_hooks == {True} and not self.plan.has_hooks("report"))
