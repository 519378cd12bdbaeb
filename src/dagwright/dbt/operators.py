"""The operators of a dbt project, and what they share."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from dagwright.compat.sdk import BaseOperator, Context, XComArg
from dagwright.compat.tasks import AirflowRescheduleException, AirflowSkipException, earlier_running_run, task_states
from dagwright.dbt.event_time import EventTime, event_window
from dagwright.dbt.graph.model import DbtNode, Graph, HookKind
from dagwright.dbt.project import Project
from dagwright.dbt.run.results import DbtError, NodeResult, was_blocked
from dagwright.dbt.settings import as_thread_count, as_truth
from dagwright.dbt.shared_build.decisions import FINISHED
from dagwright.dbt.shared_build.reports import RERUN_KEY, EndHooksRun, Rerun
from dagwright.secrets.logs import mask_in_logs, mask_when_read, redactor
from dagwright.secrets.policy import secrets_in

if TYPE_CHECKING:
    from dagwright.dbt.run.execution import Execution
    from dagwright.dbt.run.workspace import Workspace

WarningCallback = Callable[[Any], Any]

_LEVELS = {"warn": logging.WARNING, "error": logging.ERROR}
_END_HOOKS_KEY = "dbt_end_hooks"
_BETWEEN_TURNS = timedelta(seconds=10)
# After a deployment, Airflow takes this long to parse the DAG again and add the new tasks to its runs.
_NEW_TASKS_SECONDS = 120


@dataclass(eq=False)
class DbtPlan:
    project: Project
    graph: Graph
    # Both hold templates. Airflow stores neither, as they are no template fields.
    profile_args: Mapping[str, Any] | None = field(default=None, repr=False)
    event_time: EventTime = "auto"
    # The resource types that the DAG leaves out on purpose.
    ignored_types: frozenset[str] = frozenset()
    # The hooks that a task's dbt process runs. The others have tasks of their own.
    hooks: frozenset[HookKind] = frozenset(get_args(HookKind))
    # The tasks that run the on-run-end hooks, if there are any.
    end_tasks: tuple[str, ...] = ()
    # By task id: the nodes that the task stands for, and the task whose dbt process builds them.
    work: dict[str, list[DbtNode]] = field(default_factory=dict)
    builders: dict[str, str] = field(default_factory=dict)
    # By the unique id of a test that is a part of another node's task.
    warning_callbacks: dict[str, WarningCallback] = field(default_factory=dict)

    def __deepcopy__(self, memo: dict[int, Any]) -> DbtPlan:
        return self

    def has_hooks(self, *kinds: HookKind) -> bool:
        return any(hook.kind in kinds for hook in self.graph.hooks)


class DbtOperator(BaseOperator):
    """A task that may start dbt.

    :param vars: Passed to dbt as `--vars`. Templated.
    :param env: Added to dbt's environment. Templated, and never stored or shown by Airflow.
    :param full_refresh: Whether to rebuild incremental models and seeds. Templated.
    :param threads: How many nodes dbt works on at once. Templated.
    :param on_warning_callback: Called with the context, which has `test_names` and `test_results`, if a test or a
        freshness check warns.
    """

    template_fields: Sequence[str] = ("vars", "full_refresh", "threads")
    ui_color = "#ffe3db"
    _workspace: Workspace | None = None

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
        self.vars = vars
        self.env = env
        self.full_refresh = full_refresh
        self.threads = threads
        self.on_warning_callback = on_warning_callback
        # Airflow does this only for template fields, which it also stores and shows.
        for value in (env, plan.profile_args, plan.event_time):
            if isinstance(value, Mapping):
                XComArg.apply_upstream_relationship(self, value)

    def render_template(self, content: Any, context: Any, *arguments: Any, **keywords: Any) -> Any:
        mask_when_read(context)
        rendered = super().render_template(content, context, *arguments, **keywords)
        if content is self.vars:
            # Airflow stores the rendered fields next, and knows fewer names for secrets.
            mask_in_logs(rendered)
        return rendered

    def on_kill(self) -> None:
        if self._workspace:
            self._workspace.stop()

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

    def run_nodes(
        self, context: Context, task_ids: Collection[str], *, has_begun: bool, as_selected: bool = False
    ) -> Iterator[list[NodeResult]]:
        """Have dbt run these tasks' nodes. A process that goes on with what another has begun does not start afresh."""
        plan = self.plan
        nodes = [node for task_id in task_ids for node in plan.work[task_id]]
        with self.dbt(context) as execution:
            hooks = plan.hooks - {"start"} if has_begun else plan.hooks
            for batch in execution.run(nodes, hooks, as_selected=as_selected):
                yield [_redacted(result) for result in batch]
            # The hooks' own tasks were not cleared with this one, and grants must reach the new tables.
            if plan.end_tasks and {*self._states(context, *plan.end_tasks).values()} <= {*FINISHED, "running"}:
                execution.run_hooks("end")

    @contextmanager
    def dbt(self, context: Context) -> Iterator[Execution]:
        # Imported here because most tasks only report what another task's dbt has done.
        from dagwright.dbt.connections import warehouse
        from dagwright.dbt.run.execution import Execution
        from dagwright.dbt.run.workspace import Workspace

        plan = self.plan
        env, profile_args, event_time = self.render_template(
            [dict(self.env or {}), dict(plan.profile_args or {}), plan.event_time], context
        )
        mask_in_logs([env, profile_args])
        variables = self.vars or {}
        secrets = secrets_in(variables) | redactor().found_in(json.dumps(variables, default=str))
        full_refresh, threads = as_truth(self.full_refresh), as_thread_count(self.threads)
        target = warehouse(plan.project, profile_args)
        with Workspace(plan.project, variables, env, target, secrets) as workspace:
            self._workspace = workspace
            window = (
                event_window(event_time, context, full_refresh, workspace.dbt_environ)
                if plan.graph.has_batches
                else None
            )
            try:
                yield Execution(
                    workspace, plan.graph, self._log_line, full_refresh, threads, window, plan.ignored_types
                )
            except DbtError as error:
                error.args = (redactor().text(str(error)),)
                raise

    def _log_line(self, level: str, text: str) -> None:
        self.log.log(_LEVELS.get(level, logging.INFO), "%s", redactor().text(text))


class DbtNodeOperator(DbtOperator):
    """One dbt node and, with `tests: inline`, its tests. Its result is a summary: status, rows, seconds and tests."""

    template_fields: Sequence[str] = (*DbtOperator.template_fields, "compiled_sql")
    template_fields_renderers: ClassVar[dict[str, str]] = {"compiled_sql": "sql"}
    overwrite_rtif_after_execution = True
    compiled_sql = ""

    @property
    def node(self) -> DbtNode:
        return self.plan.work[self.task_id][0]

    def execute(self, context: Context) -> dict[str, Any]:
        return self.dagwright_resume(context)

    def dagwright_resume(self, context: Context, event: Any = None) -> dict[str, Any]:
        """Take the outcome from the shared dbt process, or start one. The name is what `late_reports` protects."""
        if self.task_id not in self.plan.builders:
            return self._run_alone(context, after_build="none", has_begun=False)
        # Imported here because only `build` execution needs Airflow 3.3.
        from dagwright.dbt.shared_build.node_side import NodeSide

        side = NodeSide(self, context)
        results = side.shared_results(is_crowded=bool(event and event.get("crowded")))
        if results is None:
            return self._run_alone(context, after_build=side.progress.build, has_begun=side.progress.sent > 0)
        for result in results:
            for level, text in result.lines:
                self._log_line(level, text)
        return self._conclude(context, results)

    def _run_alone(self, context: Context, *, after_build: str, has_begun: bool) -> dict[str, Any]:
        self.prepare(context)
        if self.plan.builders:
            # The shared process's reports on this task's children no longer hold.
            rerun = Rerun(after_build, _clears(context))
            context["ti"].xcom_push(key=RERUN_KEY, value=rerun.dump())
        batches = self.run_nodes(context, [self.task_id], has_begun=has_begun)
        found = {result.unique_id: result for batch in batches for result in batch}
        return self._conclude(context, [found[node.unique_id] for node in self.plan.work[self.task_id]])

    def _conclude(self, context: Context, results: list[NodeResult]) -> dict[str, Any]:
        own, *tests = results
        self.compiled_sql = own.compiled_sql
        for result in results:
            if result.compiled_sql and (result is own or result.failed or result.status == "warn"):
                self.log.info("Compiled SQL of %s:\n%s", result.unique_id, result.compiled_sql.strip())
            self.log.info("%s", result)
        self._announce_warnings(context, results)
        if was_blocked(results):
            raise DbtError(f"dbt skipped {own.unique_id}. The lines above say why.")
        if problems := [result for result in results if not result.passed and result.status != "skipped"]:
            raise DbtError("\n".join(str(result) for result in problems))
        return own.summary() | {"tests": [test.summary() for test in tests]}

    def _announce_warnings(self, context: Context, results: list[NodeResult]) -> None:
        audiences: list[tuple[WarningCallback, list[NodeResult]]] = []
        for result in results:
            callback = self.plan.warning_callbacks.get(result.unique_id, self.on_warning_callback)
            if result.status == "warn" and callback:
                if all(callback != known for known, _ in audiences):
                    audiences.append((callback, []))
                next(warned for known, warned in audiences if known == callback).append(result)
        for callback, warned in audiences:
            names = [self.plan.graph.nodes[result.unique_id].name for result in warned]
            try:
                callback({**context, "test_names": names, "test_results": [result.message for result in warned]})
            except Exception:
                # As with Airflow's own callbacks: a broken alert must not fail, and so rebuild, a good model.
                self.log.exception("on_warning_callback failed")


class DbtStartHooksOperator(DbtOperator):
    """Runs the project's on-run-start hooks, once for all the dbt processes that follow."""

    def execute(self, context: Context) -> None:
        self.prepare(context)
        with self.dbt(context) as execution:
            execution.run_hooks("start")


class DbtEndHooksOperator(DbtOperator):
    """Runs the project's on-run-end hooks, also after a node has failed, as dbt does."""

    def execute(self, context: Context) -> None:
        states = self._node_states(context)
        # Only a skip passes a skip on: marking or clearing a failed task would not bring skipped ones back.
        if states == {"skipped"}:
            raise AirflowSkipException("Every dbt node was skipped.")
        self._run_hooks(context, states)
        record = EndHooksRun(_clears(context), after_all=states <= {"success", "skipped"})
        context["ti"].xcom_push(key=_END_HOOKS_KEY, value=record.dump())

    def _node_states(self, context: Context) -> set[str | None]:
        return {state for task_id, state in self._states(context).items() if task_id in self.plan.work}

    def _run_hooks(self, context: Context, states: set[str | None]) -> None:
        if states.isdisjoint({"success", "failed"}):
            self.log.info("No dbt node has run, so the hooks do not.")
            return
        with self.dbt(context) as execution:
            execution.run_hooks("end")


class DbtDoneOperator(DbtEndHooksOperator):
    """Ends the group once nothing has failed. It runs the on-run-end hooks again if nodes may have run since."""

    def execute(self, context: Context) -> None:
        instance: Any = context["ti"]
        end = self.plan.end_tasks[0]
        stored = instance.xcom_pull(task_ids=end, key=_END_HOOKS_KEY, map_indexes=instance.map_index)
        # With no record, someone has marked that task.
        if stored and EndHooksRun.load(stored) != EndHooksRun(_clears(context), after_all=True):
            self._run_hooks(context, self._node_states(context))
        states = self._states(context)
        if any(states.get(task_id) == "skipped" for task_id in self.upstream_task_ids):
            raise AirflowSkipException("A task before this one was skipped.")


def _redacted(result: NodeResult) -> NodeResult:
    """Airflow masks no XCom, and the task that logs a report has not seen the secrets that went into it."""
    secrets = redactor()
    return replace(
        result,
        message=secrets.text(result.message),
        lines=[[level, secrets.text(text)] for level, text in result.lines],
        compiled_sql=secrets.known(result.compiled_sql),
    )


def _clears(context: Context) -> int:
    return int(getattr(context["dag_run"], "clear_number", 0))
