"""The tasks of a dbt project."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

from dagwright.dbt.graph import HookKind
from dagwright.dbt.nodes import DbtNode
from dagwright.dbt.plan import Plan, WarningCallback
from dagwright.dbt.results import DbtError, NodeResult, was_blocked
from dagwright.dbt.settings import as_thread_count, as_truth
from dagwright.engine.masking import mask_if_secret
from dagwright.engine.sdk import BaseOperator, Context
from dagwright.engine.task_states import task_states
from dagwright.engine.task_traits import AirflowSkipException

if TYPE_CHECKING:
    from dagwright.dbt.execution import Execution
    from dagwright.dbt.workspace import Workspace

_LEVELS = {"warn": logging.WARNING, "error": logging.ERROR}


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
        plan: Plan,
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

    def on_kill(self) -> None:
        if self._workspace:
            self._workspace.stop()

    @contextmanager
    def dbt(self, context: Context) -> Iterator[Execution]:
        # Imported here because most tasks only report what another task's dbt has done.
        from dagwright.dbt.connections import warehouse
        from dagwright.dbt.execution import Execution
        from dagwright.dbt.workspace import Workspace

        project = self.plan.project
        env = self.render_template(dict(self.env or {}), context)
        for name, value in env.items():
            mask_if_secret(name, str(value))
        full_refresh, threads = as_truth(self.full_refresh), as_thread_count(self.threads)
        with Workspace(project, self.vars or {}, env, warehouse(project)) as self._workspace:
            yield Execution(self._workspace, self.plan.graph, self._log_line, full_refresh, threads)

    def _log_line(self, level: str, text: str) -> None:
        self.log.log(_LEVELS.get(level, logging.INFO), "%s", text)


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
        """Take the outcome from the shared dbt process, or start one. The name is what `stale_reports` protects."""
        if self.task_id not in self.plan.builders:
            return self._conclude(context, self._run_alone(context, self.plan.hooks))
        # Imported here because only `build` execution needs Airflow 3.3.
        from dagwright.dbt.following import Follower

        follower = Follower(self, context)
        results = follower.shared_results()
        if results is None:
            return self._conclude(context, self._run_alone(context, follower.go_alone()))
        for result in results:
            for level, text in result.lines:
                self._log_line(level, text)
        return self._conclude(context, results)

    def _run_alone(self, context: Context, hooks: Collection[HookKind]) -> list[NodeResult]:
        nodes = self.plan.work[self.task_id]
        with self.dbt(context) as execution:
            found = {result.unique_id: result for batch in execution.run(nodes, hooks) for result in batch}
        return [found[node.unique_id] for node in nodes]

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
        with self.dbt(context) as execution:
            execution.run_hooks("start")


class DbtEndHooksOperator(DbtOperator):
    """Runs the project's on-run-end hooks, also after a node has failed, as dbt does."""

    def execute(self, context: Context) -> None:
        states = task_states(self.dag_id, context["run_id"])
        index = context["ti"].map_index
        suffix = f"_{index}" if index is not None and index >= 0 else ""
        if not any(states.get(task_id + suffix) in ("success", "failed") for task_id in self.plan.work):
            raise AirflowSkipException("No dbt node has run.")
        with self.dbt(context) as execution:
            execution.run_hooks("end")
