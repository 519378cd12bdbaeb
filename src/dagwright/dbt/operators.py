"""The operators of a dbt project, and what they share."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any, ClassVar

from dagwright.compat.sdk import BaseOperator, Context, XComArg
from dagwright.compat.tasks import (
    AirflowRescheduleException,
    AirflowSkipException,
    earlier_running_run,
    end_and_skip,
    task_states,
)
from dagwright.dbt import lineage
from dagwright.dbt.graph.model import DbtNode
from dagwright.dbt.narrowing import CHOICE_KEY, Narrowing
from dagwright.dbt.plan import DbtPlan, WarningCallback
from dagwright.dbt.run.results import DbtError, NodeResult, NodesFailed, was_blocked
from dagwright.dbt.settings import as_mapping
from dagwright.dbt.shared_build.decisions import FINISHED
from dagwright.dbt.shared_build.reports import NO_BUILD, RERUN_KEY, EndHooksRun, Rerun
from dagwright.dbt.summary import NOT_SELECTED, SUMMARY_KEY, RunSummary, summarize, summary_in
from dagwright.secrets.logs import mask_in_logs, mask_when_read, redactor

if TYPE_CHECKING:
    from typing_extensions import Self

    from dagwright.dbt.requests import Requests

_LEVELS = {"warn": logging.WARNING, "error": logging.ERROR}
_END_HOOKS_KEY = "dbt_end_hooks"
_BETWEEN_TURNS = timedelta(seconds=10)
# After a deployment, Airflow takes this long to parse the DAG again and add the new tasks to its runs.
_NEW_TASKS_SECONDS = 120


class DbtOperator(BaseOperator):
    """A task that may start dbt.

    :param vars: Passed to dbt as `--vars`. Templated.
    :param env: Added to dbt's environment. Templated, and never stored or shown by Airflow.
    :param full_refresh: Whether to rebuild incremental models and seeds. Templated.
    :param threads: How many nodes dbt works on at once. Templated.
    :param on_warning_callback: Called with the context, which has `test_names` and `test_results`, if a test or a
        freshness check warns.
    """

    template_fields: Sequence[str] = ("vars", "full_refresh", "threads", "dbt_group")
    ui_color = "#ffe3db"
    # What dbt has reported of this task's nodes.
    results: Sequence[NodeResult] = ()
    _requests: Requests | None = None

    def __init__(
        self,
        *,
        plan: DbtPlan,
        vars: Mapping[str, Any] | None = None,
        env: Mapping[str, Any] | None = None,
        full_refresh: bool | str = False,
        threads: int | str | None = None,
        on_warning_callback: WarningCallback | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.plan = plan
        # Tells the status page, which sees only the serialized DAG, which tasks belong together.
        self.dbt_group = plan.group_id
        self.vars = vars
        self.env = env
        self.full_refresh = full_refresh
        self.threads = threads
        self.on_warning_callback = on_warning_callback
        # Airflow does this only for template fields, which it also stores and shows.
        for value in (env, *plan.outputs):
            if value is not None:
                XComArg.apply_upstream_relationship(self, value)

    def render_template(self, content: Any, context: Any, *arguments: Any, **keywords: Any) -> Any:
        mask_when_read(context)
        if content is self.dbt_group:
            # Often the task's only text, for which Jinja would have to set up its parser.
            return content
        rendered = super().render_template(content, context, *arguments, **keywords)
        if content is self.vars and content is not None:
            rendered = as_mapping("vars", content, rendered)
            # Airflow stores the rendered fields next, and knows fewer names for secrets.
            mask_in_logs(rendered)
        return rendered

    def on_kill(self) -> None:
        if self._requests:
            self._requests.stop()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return lineage.of(self.results, self.plan.graph)

    def prepare(self, context: Context) -> dict[str, str | None]:
        """Wait until dbt may start. Return the states of the run's tasks."""
        # A backfill has a limit of its own, which takes the place of the DAG's.
        earlier = earlier_running_run(context["ti"]) if self.dag.max_active_runs == 1 else None
        if earlier and "backfill" in (earlier.run_type, context["dag_run"].run_type):
            self.log.info("Waiting for an earlier run, which builds the same tables.")
            raise AirflowRescheduleException(datetime.now(timezone.utc) + _BETWEEN_TURNS)
        deadline = time.monotonic() + _NEW_TASKS_SECONDS
        while missing := self._missing_tasks(states := self._states(context)):
            if time.monotonic() > deadline:
                raise DbtError(
                    f"This run has no task {missing[0]}, although dbt selects its node on this machine. Give the DAG "
                    "processor the same dbt project, target and environment variables as the workers."
                )
            time.sleep(5)
        return states

    def _missing_tasks(self, states: Collection[str]) -> list[str]:
        tasks = (self.dag.task_dict.get(task_id) for task_id in self.plan.work if task_id not in states)
        # A run has only the tasks whose dates hold its own.
        return [
            t.task_id for t in tasks if t and states and (t.start_date, t.end_date) == (self.start_date, self.end_date)
        ]

    def _states(self, context: Context, *task_ids: str) -> dict[str, str | None]:
        return task_states(self.dag_id, context["run_id"], *task_ids, map_index=context["ti"].map_index)

    def dbt(self, context: Context) -> Requests:
        # Imported here because most tasks only report what another task's dbt has done.
        from dagwright.dbt.requests import Requests

        self._requests = self._requests or Requests(self, context)
        return self._requests

    def run_nodes(
        self, context: Context, narrowing: Narrowing, nodes: Sequence[DbtNode], *, has_begun: bool, **options: bool
    ) -> Iterator[list[NodeResult]]:
        """Have dbt run these nodes. A process that goes on with what another has begun does not start afresh."""
        plan, dbt = self.plan, self.dbt(context)
        hooks = plan.hooks - {"start"} if has_begun else plan.hooks
        yield from dbt.run_nodes(narrowing, nodes=[node.unique_id for node in nodes], hooks=sorted(hooks), **options)
        # The hooks' own tasks were not cleared with this one, and grants must reach the new tables.
        if plan.end_tasks and {*self._states(context, *plan.end_tasks).values()} <= {*FINISHED, "running"}:
            dbt.run_hooks("end")

    def log_line(self, level: str, text: str) -> None:
        self.log.log(_LEVELS.get(level, logging.INFO), "%s", redactor().text(text))

    def store_summary(self, context: Context, error: str = "") -> None:
        context["ti"].xcom_push(key=SUMMARY_KEY, value=self._summary(error).dump())

    def _summary(self, error: str = "") -> RunSummary:
        return summarize(self.plan.group_id, self.plan.graph, self.results, error)

    def _result_tells(self, summary: RunSummary) -> bool:
        """Whether the page can read all this in what the task returns."""
        return False

    @contextmanager
    def summarizing(self, context: Context) -> Iterator[None]:
        """Store `results` for the status page, whether the block ends well or dbt fails."""
        try:
            yield
        except DbtError as error:
            self.store_summary(context, "" if isinstance(error, NodesFailed) else str(error))
            raise
        if not self._result_tells(self._summary()):
            self.store_summary(context)

    def conclude(self, context: Context) -> None:
        """Fail unless dbt has done all that `results` stand for."""
        ran = [result for result in self.results if result.status != NOT_SELECTED]
        self.announce_warnings(context, ran)
        if was_blocked(ran):
            skipped = next(result for result in ran if result.status == "skipped")
            raise NodesFailed(f"dbt skipped {skipped.unique_id}. The lines above say why.")
        if problems := [result for result in ran if not result.passed and result.status != "skipped"]:
            raise NodesFailed("\n".join(str(result) for result in problems))
        if self.plan.assets == "warehouse":
            lineage.emit_assets(self, context, ran)

    def announce_warnings(self, context: Context, results: Sequence[NodeResult]) -> None:
        audiences: list[tuple[WarningCallback, list[NodeResult]]] = []
        for result in results:
            callback = self.plan.warning_callbacks.get(result.unique_id, self.on_warning_callback)
            if result.status == "warn" and callback:
                if all(callback != known for known, _ in audiences):
                    audiences.append((callback, []))
                next(warned for known, warned in audiences if known == callback).append(result)
        for callback, warned in audiences:
            # A command has no graph. The id of a test is its type, its package, its name and perhaps a hash.
            known = self.plan.graph.nodes
            names = [known[r.unique_id].name if r.unique_id in known else r.unique_id.split(".")[2] for r in warned]
            try:
                callback({**context, "test_names": names, "test_results": [result.message for result in warned]})
            except Exception:
                # As with Airflow's own callbacks: a broken alert must not fail, and so rebuild, a good model.
                self.log.exception("on_warning_callback failed")


class DbtNodeOperator(DbtOperator):
    """One dbt node and, with `tests: inline`, its tests. Its result is a summary: status, rows, seconds and tests."""

    template_fields: Sequence[str] = (*DbtOperator.template_fields, "compiled_sql")
    template_fields_renderers: ClassVar[dict[str, str]] = {"compiled_sql": "sql"}
    overwrite_rtif_after_execution = True
    compiled_sql = ""
    # Airflow stores the template fields before a task executes, and again with the SQL. A task that only takes a
    # report has none in between, which spares the first call.
    _held_fields: Sequence[str] = ()

    @property
    def node(self) -> DbtNode:
        return self.plan.work[self.task_id][0]

    @property
    def _is_stock(self) -> bool:
        """A subclass may need its template fields, or return something else."""
        return type(self) is DbtNodeOperator

    def prepare_for_execution(self) -> Self:
        task = super().prepare_for_execution()
        if self._is_stock and self.task_id in self.plan.builders:
            task._held_fields = self.template_fields
        return task

    def render_template_fields(self, *arguments: Any, **keywords: Any) -> None:
        super().render_template_fields(*arguments, **keywords)
        if self._held_fields:
            self.template_fields = ()

    def execute(self, context: Context) -> dict[str, Any]:
        return self.dagwright_resume(context)

    def dagwright_resume(self, context: Context, event: Any = None) -> dict[str, Any]:
        """Take the outcome from the shared dbt process, or start one. The name is what `late_reports` protects."""
        self.template_fields = self._held_fields or self.template_fields
        with self.summarizing(context):
            results = self._results(context, is_crowded=bool(event and event.get("crowded")))
            if results[0].unique_id != self.node.unique_id:
                # Only tests of the node are selected, so its table is no newer than before.
                results.insert(0, NodeResult(self.node.unique_id, NOT_SELECTED))
                self.outlets = []
            self.results, own = results, results[0]
            self.compiled_sql = own.compiled_sql
            for result in results:
                if result.compiled_sql and (result is own or result.failed or result.status == "warn"):
                    self.log.info("Compiled SQL of %s:\n%s", result.unique_id, result.compiled_sql.strip())
                self.log.info("%s", result)
            self.conclude(context)
        return self._result()

    def _result(self) -> dict[str, Any]:
        own, *tests = self.results
        return own.summary() | {"tests": [test.summary() for test in tests]}

    def _result_tells(self, summary: RunSummary) -> bool:
        return self._is_stock and self.do_xcom_push and summary == summary_in(self._result(), summary.group)

    def _results(self, context: Context, is_crowded: bool) -> list[NodeResult]:
        narrowing = Narrowing.of_run(self.plan, context)
        if self.task_id not in self.plan.builders:
            return self._run_alone(context, narrowing, after_build=NO_BUILD, has_begun=False)
        # Imported here because only `build` execution needs Airflow 3.3.
        from dagwright.dbt.shared_build.node_side import NodeSide

        side = NodeSide(self, context, narrowing)
        results = side.shared_results(is_crowded)
        if results is None:
            with side.building_alone():
                return self._run_alone(context, narrowing, side.progress.build, has_begun=side.progress.sent > 0)
        for result in results:
            for level, text in result.lines:
                self.log_line(level, text)
        return results

    def _run_alone(self, context: Context, narrowing: Narrowing, after_build: str, has_begun: bool) -> list[NodeResult]:
        self.prepare(context)
        if self.plan.builders:
            # The shared process's reports on this task's children no longer hold.
            rerun = Rerun(after_build, _clears(context))
            context["ti"].xcom_push(key=RERUN_KEY, value=rerun.dump())
        nodes = narrowing.nodes(self.task_id)
        batches = self.run_nodes(context, narrowing, nodes, has_begun=has_begun)
        found = {result.unique_id: result for batch in batches for result in batch}
        return [found[node.unique_id] for node in nodes]


class _DbtFirstOperator(DbtOperator):
    """A task that all nodes wait for."""

    def skip_needless(self, context: Context, narrowing: Narrowing) -> None:
        """Each task that is left out would skip itself, but Airflow would have to start it for that."""
        if self.plan.chooser and context["ti"].map_index in (None, -1):
            end_and_skip(narrowing.needless(self._states(context), after=self.task_id))


class DbtSelectOperator(_DbtFirstOperator):
    """Asks dbt what this run selects. All tasks keep to that, although the run may rewrite its own `state`."""

    def execute(self, context: Context) -> None:
        self.prepare(context)
        choice = self.dbt(context).choose()
        context["ti"].xcom_push(key=CHOICE_KEY, value=choice.dump())
        self.skip_needless(context, Narrowing(self.plan, self.dag, choice))


class DbtStartHooksOperator(_DbtFirstOperator):
    """Runs the project's on-run-start hooks, once for all the dbt processes that follow."""

    def execute(self, context: Context) -> None:
        self.prepare(context)
        narrowing = Narrowing.of_run(self.plan, context)
        if self.plan.chooser and not narrowing.selected():
            self.log.info("This run selects no node, so the hooks do not run.")
        else:
            self.dbt(context).run_hooks("start")
        self.skip_needless(context, narrowing)


class DbtEndHooksOperator(DbtOperator):
    """Runs the project's on-run-end hooks, also after a node has failed, as dbt does."""

    def execute(self, context: Context) -> None:
        states = self._node_states(context, Narrowing.of_run(self.plan, context, otherwise="all"))
        # Only a skip passes a skip on: marking or clearing a failed task would not bring skipped ones back.
        if states == {"skipped"}:
            raise AirflowSkipException("Every dbt node was skipped.")
        self._run_hooks(context, states)
        record = EndHooksRun(_clears(context), after_all=states <= {"success", "skipped"})
        context["ti"].xcom_push(key=_END_HOOKS_KEY, value=record.dump())

    def _node_states(self, context: Context, narrowing: Narrowing) -> set[str | None]:
        states = self._states(context)
        return {states[each] for each in states.keys() & self.plan.work if not narrowing.leaves_out(each)}

    def _run_hooks(self, context: Context, states: set[str | None]) -> None:
        if states.isdisjoint({"success", "failed"}):
            self.log.info("No dbt node has run, so the hooks do not.")
        else:
            self.dbt(context).run_hooks("end")


class DbtDoneOperator(DbtEndHooksOperator):
    """Ends the group once nothing has failed. It runs the on-run-end hooks again if nodes may have run since."""

    def execute(self, context: Context) -> None:
        instance: Any = context["ti"]
        narrowing = Narrowing.of_run(self.plan, context)
        for end in self.plan.end_tasks[:1]:
            stored = instance.xcom_pull(task_ids=end, key=_END_HOOKS_KEY, map_indexes=instance.map_index)
            # With no record, someone has marked that task.
            if stored and EndHooksRun.load(stored) != EndHooksRun(_clears(context), after_all=True):
                self._run_hooks(context, self._node_states(context, narrowing))
        narrowing.pass_on_a_skip(context)


def _clears(context: Context) -> int:
    return int(getattr(context["dag_run"], "clear_number", 0))
