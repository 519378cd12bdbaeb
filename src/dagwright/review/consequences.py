"""What Airflow will do when the changed DAGs are deployed, as far as the files can tell."""

import functools
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from dagwright.arrivals.spans import Spans
from dagwright.compat import run_kinds
from dagwright.review.comparing import Pair
from dagwright.review.masking import Masker
from dagwright.review.python_assets import PythonAssets
from dagwright.review.snapshot import DagState, Snapshot
from dagwright.secrets.redaction import Redactor

MOST_COUNTED = 20_000
TEXTS = {
    "dag_broken": "A DAG with an error does not load, and stops running.",
    "dag_removed": "A removed DAG stops running. Its history stays in the database.",
    "dag_renamed": "A renamed DAG loses its history: it starts as a new DAG, and its runs stay under the old id.",
    "task_renamed": "A renamed task loses its history: its earlier states, logs and results stay under the old id.",
    "task_removed": "A removed task leaves its history under its id. Runs that are under way mark it as removed.",
    "catchup": "Catch-up starts a run for each past interval, once the DAG is unpaused.",
    "catchup_if_never_run": (
        "Catch-up now covers more past intervals. Airflow goes on from a DAG's latest scheduled run, so it starts "
        "these runs only where the DAG has none yet. Elsewhere they take a backfill."
    ),
    "partitions": "Past partitions become due, and each starts a run once its data is there.",
    "asset_not_emitted": "A DAG waits for an asset that nothing emits in this DAGs folder.",
    "target_gone": "A DAG triggers or waits for a DAG or task that is gone.",
    "dbt_nodes_added": "dbt nodes come, and are built or tested from the next run on.",
    "dbt_nodes_removed": "dbt nodes go. They are no longer built or tested, and dbt drops none of their tables.",
    "policy": "A policy changes, and with it what the files below it may do.",
}


@dataclass(frozen=True)
class Case:
    dag: str | None
    detail: str = ""
    runs: int | None = None


@dataclass
class Consequence:
    kind: str
    cases: dict[Case, list[str]] = field(default_factory=dict)
    """Each with its environments."""

    @property
    def text(self) -> str:
        return TEXTS[self.kind]


Found = Iterator[tuple[str, str] | tuple[str, str, int]]
"""Each consequence's kind and detail, and perhaps its number of runs."""


class Forecast:
    def __init__(self, before: Snapshot, after: Snapshot, masker_of: Callable[[Pair], Masker]) -> None:
        self.before = before
        self.after = after
        self.masker_of = masker_of
        self.now = datetime.now(timezone.utc)
        self._found = {kind: Consequence(kind) for kind in TEXTS}
        self._counted: dict[Any, tuple[list[str], int]] = {}

    def consequences(self, shown: list[Pair], everything: list[Pair], policies: Iterable[str]) -> list[Consequence]:
        """A DAG that is not shown still counts where a shown one leaves it waiting."""
        for pair in (each for each in shown if each.differences):
            for found in (*self._lost(pair), *self._dbt_nodes(pair), *self._runs(pair)):
                self._add(pair, pair.environments, *found)
        for environment in dict.fromkeys(name for pair in everything for name in pair.environments) or [None]:
            self._left_waiting(shown, everything, environment)
        self._found["policy"].cases = {Case(None, name): [] for name in policies}
        return [each for each in self._found.values() if each.cases]

    def _add(self, pair: Pair, environments: Iterable[str], kind: str, detail: str, runs: int | None = None) -> None:
        masker = self.masker_of(pair)
        case = Case(masker.text(pair.latest.dag_id), masker.text(detail), runs)
        self._found[kind].cases.setdefault(case, []).extend(environments)

    def _lost(self, pair: Pair) -> Found:
        for each in pair.differences:
            if each.kind in ("dag_renamed", "task_renamed"):
                yield each.kind, f"{each.old} -> {each.new}"
            elif each.kind in TEXTS:
                yield each.kind, each.task or ""

    def _dbt_nodes(self, pair: Pair) -> Found:
        old, new = (side.dbt_nodes if side else set() for side in (pair.old, pair.new))
        if not pair.has_failed:
            yield from (("dbt_nodes_added", each) for each in sorted(new - old))
            yield from (("dbt_nodes_removed", each) for each in sorted(old - new))

    def _runs(self, pair: Pair) -> Found:
        new = pair.new
        if new is None or pair.has_failed:
            return
        old = pair.old if pair.old and pair.old.dag_id == new.dag_id else None
        if config := new.arrival:
            # What was covered before stays done, also under another `every`.
            begins, ends = (old.arrival.begins, old.arrival.ends or sys.maxsize) if old and old.arrival else (0, 0)
            spans = config.expected(self.now.timestamp()) - Spans.of([(begins, ends)])
            owed = (each.key for each in config.grid.within(spans))
            yield from _counted("partitions", list(itertools.islice(owed, MOST_COUNTED + 1)))
        elif new.catches_up and new.start:
            if not (old and old.catches_up and old.start):
                yield from self._owed("catchup_if_never_run" if old else "catchup", new)
                return
            if new.start < old.start:
                yield from self._owed("catchup_if_never_run", new, before=old.start)
            if old.end and old.end < min(new.end or self.now, self.now):
                yield from self._owed("catchup", new, after=old.end)

    def _owed(self, kind: str, state: DagState, after: datetime | None = None, before: datetime | None = None) -> Found:
        assert state.loaded
        dag = state.loaded[0]
        schedule = json.dumps([state.values.get(name) for name in ("schedule", "timezone")])
        if (key := (schedule, state.start, state.end, after, before)) not in self._counted:
            later = (each for each in run_kinds.owed_dates(dag, self.now) if after is None or each > after)
            within = itertools.takewhile(lambda each: before is None or each < before, later)
            dates = list(itertools.islice(within, MOST_COUNTED + 1))
            ends = (f"{each.astimezone(dag.timezone):%Y-%m-%d %H:%M}" for each in dates[:1] + dates[-1:])
            self._counted[key] = [each.removesuffix(" 00:00") for each in ends], len(dates)
        yield from _counted(kind, *self._counted[key])

    @functools.cached_property
    def _in_python(self) -> tuple[PythonAssets, PythonAssets]:
        return PythonAssets(self.before.roots), PythonAssets(self.after.roots)

    def _left_waiting(self, shown: list[Pair], everything: list[Pair], environment: str | None) -> None:
        old, new = self.before.within(environment), self.after.within(environment)
        emitted_before, emitted = ({label for dag in side.values() for label in dag.emits} for side in (old, new))
        named = set(shown)
        # What was not compared may still be there.
        for unknown in (pair.old for pair in everything if pair.old and not (pair.new or pair.differences)):
            new[unknown.dag_id] = unknown
            emitted |= unknown.emits
        causes = {label for pair in shown if pair.old for label in (pair.old.dag_id, *pair.old.emits)}
        where = [environment] if environment else []
        if (lost := emitted_before - emitted) or any(dag.awaits - emitted for dag in new.values()):
            python_before, python = self._in_python
            emitted_before, emitted = emitted_before | python_before.emits, emitted | python.emits
            for file, assets in python.awaits.items():
                for asset in sorted((assets & lost & causes) - emitted):
                    case = Case(os.path.relpath(file), Redactor().text(asset))
                    self._found["asset_not_emitted"].cases.setdefault(case, []).extend(where)
        for pair in everything:
            if pair.new is None or (pair.environments[:1] and environment not in pair.environments):
                continue
            known = pair.old.awaits - emitted_before if pair.old else set()
            for asset in sorted(pair.new.awaits - emitted - known):
                if pair in named or asset in causes:
                    self._add(pair, where, "asset_not_emitted", asset)
            for dag_id, task_id in sorted(_targets(pair.new)):
                if (
                    _has(old, dag_id, task_id)
                    and not _has(new, dag_id, task_id)
                    and (pair in named or dag_id in causes)
                ):
                    self._add(pair, where, "target_gone", f"{dag_id}.{task_id}" if dag_id in new else dag_id)


def _counted(kind: str, names: list[str], number: int | None = None) -> Found:
    if (number := len(names) if number is None else number) > MOST_COUNTED:
        yield kind, f"more than {MOST_COUNTED:,} runs, from {names[0]}", MOST_COUNTED
    elif number:
        yield kind, f"1 run, for {names[0]}" if number == 1 else f"{number} runs, {names[0]} to {names[-1]}", number


def _targets(dag: DagState) -> set[tuple[str, str]]:
    """The other DAGs that it names, each with a task's id or none."""
    found = {(str(each), "") for each in (dag.arrival.after if dag.arrival else ())}
    for values in (task.values for task in dag.tasks.values()):
        if other := values.get("trigger_dag_id") or values.get("external_dag_id"):
            tasks = values.get("external_task_ids") or [values.get("external_task_id") or ""]
            found |= {(str(other), str(each)) for each in tasks}
    return found


def _has(dags: dict[str, DagState], dag_id: str, task_id: str) -> bool:
    return dag_id in dags and (not task_id or task_id in dags[dag_id].tasks)
