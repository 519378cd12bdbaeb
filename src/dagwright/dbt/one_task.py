"""The operators that are a dbt group's only task: for `execution: single`, and for a `command`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dagwright.common.records import Record
from dagwright.compat.sdk import Context
from dagwright.compat.version import HAS_STATE_STORES
from dagwright.dbt import lineage
from dagwright.dbt.narrowing import Narrowing
from dagwright.dbt.operators import DbtOperator
from dagwright.dbt.run.results import DbtError, FailureWithoutTask, NodeResult
from dagwright.dbt.summary import NOT_SELECTED

# A task that is killed has no last word, so its nodes are stored for the page this often.
_SUMMARY_SECONDS = 10


class DbtCommandOperator(DbtOperator):
    """Runs one of dbt's commands. Its result has the outcome of each node that dbt ran for it."""

    def execute(self, context: Context) -> dict[str, Any]:
        self.prepare(context)
        with self.summarizing(context):
            for batch in self.dbt(context).run_command():
                self.results = [*self.results, *batch]
        self.announce_warnings(context, self.results)
        if self.plan.assets == "warehouse":
            lineage.emit_assets(self, context, self.results)
        return _result(self.results)


class DbtSingleOperator(DbtOperator):
    """Builds the whole selection. A retry builds what is left, as `dbt retry` would.

    :param assets: The asset of each node that has one, by unique id.
    :param tests_last: Whether tests run after all other nodes.
    """

    def __init__(self, *, assets: dict[str, Any], tests_last: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.assets = assets
        self.tests_last = tests_last
        self.outlets = [*self.outlets, *assets.values()]

    def execute(self, context: Context) -> dict[str, Any]:
        self.prepare(context)
        with self.summarizing(context):
            choice = self.dbt(context).choose() if self.plan.is_narrowed else None
            self._build(context, narrowing := Narrowing(self.plan, self.dag, choice))
            self._log_results()
            left_out = sorted(
                {node.unique_id for node in self.plan.work[self.task_id]}
                - {node.unique_id for node in narrowing.nodes(self.task_id)}
                - {result.unique_id for result in self.results}
            )
            self.results = [*self.results, *(NodeResult(each, NOT_SELECTED) for each in left_out)]
            self.conclude(context)
        owed = self._take_unannounced(context, set(left_out).difference(narrowing.due()))
        unchanged = {id(self.assets.get(each)) for each in set(left_out) - owed}
        self.outlets = [each for each in self.outlets if id(each) not in unchanged]
        return _result(self.results)

    @property
    def _may_owe_assets(self) -> bool:
        """Whether a later run may leave out what this one has built before it failed."""
        return bool(self.assets) and self.plan.is_narrowed and None not in (self.plan.state, self.plan.artifacts)

    def _take_unannounced(self, context: Context, up_to_date: set[str]) -> set[str]:
        """Those of these nodes that failed runs have built. Any others of theirs are built again."""
        if not self._may_owe_assets:
            return set()
        artifacts = self.dbt(context).artifacts()
        owed = [result for result in artifacts.unannounced() if result.unique_id in up_to_date]
        if owed:
            self.log.info("Announcing %d nodes that a failed run has built.", len(owed))
        if self.plan.assets == "warehouse":
            lineage.emit_assets(self, context, owed)
        artifacts.forget_unannounced()
        return {result.unique_id for result in owed}

    def _build(self, context: Context, narrowing: Narrowing) -> None:
        # A retry checks freshness anew, and may find data that the earlier try has not built from.
        is_kept = HAS_STATE_STORES and bool(self.retries) and not narrowing.freshness
        plan, passes = self.plan, _Passes(context, is_kept=is_kept)
        selected = narrowing.nodes(self.task_id)
        left = {node.unique_id for node in selected} - passes.earlier.keys()
        # dbt tells of some nodes only at its end. With nothing left, the earlier try ended in the hooks.
        again = left | plan.graph.descendants(left) if left else {node.unique_id for node in selected}
        nodes = [node for node in selected if node.unique_id in again]
        done = passes.earlier.keys() - {node.unique_id for node in nodes}
        self.results = results = [result for unique_id, result in passes.earlier.items() if unique_id in done]
        if not nodes:
            return
        options = {"has_begun": bool(done), "as_selected": True, "tests_last": self.tests_last}
        stored, stored_at = 0, float("-inf")
        try:
            for batch in self.run_nodes(context, narrowing, nodes, owes_assets=self._may_owe_assets, **options):
                results += batch
                passes.add(batch)
                if len(results) > stored and time.monotonic() > stored_at + _SUMMARY_SECONDS:
                    self.store_summary(context)
                    stored, stored_at = len(results), time.monotonic()
        except FailureWithoutTask:
            # A retry must not succeed by leaving out what failed.
            passes.forget()
            raise
        except BaseException as error:
            # Such as Airflow's timeout, which is no Exception.
            if not isinstance(error, DbtError):
                self.store_summary(context)
            raise

    def _log_results(self) -> None:
        for result in self.results:
            if result.compiled_sql and (result.failed or result.status == "warn"):
                self.log.info("Compiled SQL of %s:\n%s", result.unique_id, result.compiled_sql.strip())
        for start in range(0, len(self.results), 100):
            self.log.info("Outcomes:\n%s", "\n".join(map(str, self.results[start : start + 100])))


def _result(results: Sequence[NodeResult]) -> dict[str, Any]:
    return {"nodes": [result.summary() for result in results]}


@dataclass
class _Entry(Record):
    # The same through retries, and new after a clear.
    build: str
    results: list[NodeResult] = field(default_factory=list)
    forgets: bool = False


class _Passes:
    """The nodes that have passed, as a numbered series in the task's state store."""

    def __init__(self, context: Any, *, is_kept: bool) -> None:
        self.earlier: dict[str, NodeResult] = {}
        self._store = context["task_state_store"] if is_kept else None
        self._count = 0
        if self._store is not None:
            self._build = f"{context['ti'].max_tries}.{context['dag_run'].clear_number}"
            while (entry := _Entry.load_if_any(self._store.get(self._key))) and entry.build == self._build:
                self.earlier = {} if entry.forgets else self.earlier
                self.earlier |= {result.unique_id: result for result in entry.results}
                self._count += 1

    def add(self, results: list[NodeResult]) -> None:
        passed = [replace(result, lines=[], compiled_sql="", message="") for result in results if result.passed]
        for start in range(0, len(passed), 100):
            self._append(results=passed[start : start + 100])

    def forget(self) -> None:
        self._append(forgets=True)

    @property
    def _key(self) -> str:
        return f"dbt_passed.{self._count}"

    def _append(self, **fields: Any) -> None:
        if self._store is not None:
            self._store.set(self._key, _Entry(self._build, **fields).dump())
            self._count += 1
