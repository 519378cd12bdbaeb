"""Copies what arrivals must know from Airflow's tables, which tasks and triggers cannot read, to the state store.

That is each partition's outcome, each DAG's view of its upstreams, and the news that spares idle triggers their calls.
Each triggerer has a recorder. They take turns under a lock, and one pass is one transaction.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from dagwright.arrivals.catalogue import Catalogue, guarded
from dagwright.arrivals.config import digest
from dagwright.arrivals.messages import DagNews, News
from dagwright.arrivals.outcomes import Outcome, OutcomePage, Run, outcome_of, page_key
from dagwright.arrivals.pipeline import Pipeline, Stage
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import (
    CURSOR_KEY,
    ENDED_KEY,
    FIRST_KEY,
    NEWS_KEY,
    OUTCOMES_KEY,
    REPORT_KEY,
    REQUESTS_KEY,
    RUN_ID_PREFIX,
    SHARED_ASSET,
    UPSTREAMS_KEY,
    controller_id,
    state_asset,
)
from dagwright.compat.run_tables import DagEdition, RunTables, run_tables

_KEYS_OF_ALL = (FIRST_KEY, REQUESTS_KEY, OUTCOMES_KEY)
_KEYS_OF_UPSTREAMS = (CURSOR_KEY, REPORT_KEY)
_BETWEEN_LISTINGS = 3
_BETWEEN_COMPARISONS = 3600
_COMPARED_AT_ONCE = 10_000
# Clocks differ, and a transaction commits later than it sets `updated_at`.
_SLACK = 300


@dataclass
class _Comparison:
    """Finds a DAG's runs that have changed where no listener heard of it, as by SQL.

    It reads all runs at first. From then on it reads some each hour, in rotation, so that its cost has a bound.
    """

    due_at: float = -math.inf
    needs_all: bool = True
    # When this round began, and the logical date at which it goes on.
    began: float = 0
    resumes: int | None = None

    def take_turn(self, tables: RunTables, dag_id: str, compared_at: float, now: float) -> tuple[list[Run], float]:
        """The runs that may have changed since `compared_at`, and what that becomes once they are recorded."""
        if self.needs_all or not compared_at:
            low = high = None
        elif now >= self.due_at:
            low, high = self.resumes, tables.second_after_runs(dag_id, self.resumes, _COMPARED_AT_ONCE)
        else:
            return [], compared_at
        self.began = now if low is None else self.began
        self.due_at, self.needs_all, self.resumes = now + _BETWEEN_COMPARISONS, False, high
        runs = list(map(Run.of, tables.runs_updated_since(dag_id, compared_at - _SLACK, low, high)))
        return runs, max(compared_at, self.began) if high is None else compared_at


class Recorder:
    def __init__(
        self,
        open_tables: Callable[[], AbstractContextManager[RunTables]] = run_tables,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._open_tables = open_tables
        self._clock = clock
        self._catalogue: Catalogue | None = None
        self._listed_at = 0.0
        self._pipeline = Pipeline({}, {})
        # What each DAG's part of the record was made from.
        self._inputs: dict[str, list[Any]] = {}
        self._comparisons = defaultdict[str, _Comparison](_Comparison)

    def step(self) -> None:
        try:
            with self._open_tables() as tables:
                catalogue = self._list(tables)
                if (shared := catalogue.assets.get(SHARED_ASSET)) and any(self._survey(tables, catalogue, shared)[1:]):
                    tables.lock(shared)
                    self._record(tables, catalogue, shared)
        except BaseException:
            # What is in memory may be ahead of the database now.
            self._catalogue = None
            self._comparisons.clear()
            raise

    def _list(self, tables: RunTables) -> Catalogue:
        before, now = self._catalogue, self._clock()
        if before and abs(now - self._listed_at) < _BETWEEN_LISTINGS:
            return before
        catalogue = self._catalogue = Catalogue(tables, before)
        self._listed_at = now
        if not before or any(
            vars(before)[each] != vars(catalogue)[each] for each in ("schedules", "assets", "problems")
        ):
            self._pipeline, self._inputs = catalogue.pipeline(), {}
            for gone in self._comparisons.keys() - set(catalogue.recorded):
                del self._comparisons[gone]
        return catalogue

    def _survey(
        self, tables: RunTables, catalogue: Catalogue, shared: int
    ) -> tuple[dict[str, list[Any]], set[str], bool]:
        """Each DAG's inputs, the DAGs for which they are new, and whether a run has ended."""
        stamps = tables.stamps(catalogue.assets_of(catalogue.recorded), _KEYS_OF_ALL)
        stamps |= tables.stamps(catalogue.assets_of(catalogue.upstreams), _KEYS_OF_UPSTREAMS)
        active = tables.active_digests(catalogue.recorded)
        ended = {note["dag_id"] for note in tables.notes(shared, ENDED_KEY).values()}
        inputs = {
            dag_id: [
                [catalogue.editions[dag_id].is_paused, active.get(dag_id), stamps.get((asset, REQUESTS_KEY))],
                catalogue.editions.get(controller_id(dag_id), DagEdition(False, "")).hash,
                [stamps.get((asset, key)) for key in (*_KEYS_OF_ALL, *_KEYS_OF_UPSTREAMS)],
            ]
            for dag_id, asset in zip(catalogue.recorded, map(state_asset, catalogue.recorded), strict=True)
        }
        changed = {each for each in inputs if each in ended or inputs[each] != self._inputs.get(each)}
        now = self._clock()
        return inputs, changed | {each for each in inputs if now >= self._comparisons[each].due_at}, bool(ended)

    def _record(self, tables: RunTables, catalogue: Catalogue, shared: int) -> None:
        self._inputs, changed, _ = self._survey(tables, catalogue, shared)
        # In this order nothing is missed: a run exists before its cursor says so, and has a note once it has ended.
        states = catalogue.states(tables, changed)
        active = {dag_id: list(map(Run.of, tables.active_runs(dag_id))) for dag_id in changed}
        notes = tables.notes(shared, ENDED_KEY)
        ended: dict[str, list[Any]] = {}
        for note in notes.values():
            ended.setdefault(note["dag_id"], []).append(note)
        pages: dict[str, dict[str, OutcomePage]] = {}

        def updated_stage(dag_id: str, state: Mapping[str, Any]) -> Stage | str:
            stage = catalogue.stage(dag_id, state)
            if isinstance(stage, str):
                return stage
            update = _Update(tables, catalogue.assets_of([dag_id]), dag_id, stage, self._clock())
            pages[dag_id] = update.apply(
                active[dag_id], list(map(Run.load, ended.get(dag_id, []))), self._comparisons[dag_id]
            )
            if stage.config:
                return stage
            return replace(
                stage, periods=replace(stage.periods, anchor=stage.outcomes.last_scheduled or stage.periods.anchor)
            )

        stages = {dag_id: guarded(dag_id, updated_stage, state) for dag_id, state in states.items()}
        affected = self._pipeline.update(stages)
        for dag_id, stage in stages.items():
            if isinstance(stage, str):
                # Its notes are deleted unread, so its runs must tell what has happened, once its state can be read.
                self._comparisons[dag_id] = _Comparison(self._clock() + _BETWEEN_COMPARISONS)
                continue
            # A custom backend has no transactions. Until its page is written, a change is found again.
            asset = catalogue.assets[state_asset(dag_id)]
            if (data := self._compacted(dag_id, stage)) != states[dag_id].get(OUTCOMES_KEY):
                tables.set_asset_state(asset, OUTCOMES_KEY, data)
            for key, page in pages[dag_id].items():
                tables.set_asset_state(asset, key, page.dump())
        done = [key for key, note in notes.items() if note["dag_id"] in changed or note["dag_id"] not in self._inputs]
        tables.delete_notes(shared, done)
        discarded = {dag_id for dag_id, state in states.items() if OUTCOMES_KEY not in state}
        self._publish(tables, catalogue, shared, affected, discarded)

    def _compacted(self, dag_id: str, stage: Stage) -> dict[str, Any]:
        outcomes = stage.outcomes
        for each in self._pipeline.dependants_of(dag_id):
            if (dependant := self._pipeline.stages.get(each)) and dependant.cursor:
                outcomes.seen_by[each] = dependant.cursor.seen.get(dag_id, outcomes.revision)
        outcomes.compact()
        return outcomes.dump()

    def _publish(
        self, tables: RunTables, catalogue: Catalogue, shared: int, affected: list[str], discarded: set[str]
    ) -> None:
        stored = tables.asset_states({SHARED_ASSET: shared}, [NEWS_KEY])[SHARED_ASSET].get(NEWS_KEY)
        before = News.load_if_any(stored) or News({})
        news = {dag_id: each for dag_id, each in before.dags.items() if dag_id in self._inputs}
        for dag_id in affected:
            if dag_id not in catalogue.configs or dag_id not in self._inputs:
                continue
            upstreams = ""
            if catalogue.configs[dag_id].after:
                upstreams = digest(view := self._pipeline.upstreams_of(dag_id).dump())
                if dag_id in discarded or dag_id not in news or news[dag_id].upstreams != upstreams:
                    tables.set_asset_state(catalogue.assets[state_asset(dag_id)], UPSTREAMS_KEY, view)
            own, edition, _ = self._inputs[dag_id]
            news[dag_id] = DagNews(digest(own), digest(edition), upstreams)
        if news != before.dags:
            tables.set_asset_state(shared, NEWS_KEY, News(news).dump())


class _Update:
    """Brings the outcomes in one DAG's stage up to date, and gives the pages that have changed with them."""

    def __init__(self, tables: RunTables, asset: dict[str, int], dag_id: str, stage: Stage, now: float) -> None:
        self._tables = tables
        self._asset = asset
        self._dag_id = dag_id
        self._stage = stage
        self._now = now
        self._covered_by = cache(stage.periods.covered_by)

    def apply(self, active: list[Run], ended: list[Run], comparison: _Comparison) -> dict[str, OutcomePage]:
        tables, outcomes = self._tables, self._stage.outcomes
        outcomes.fit(self._stage.periods)
        were_active = {second for low, high in outcomes.active_seconds for second in range(low, high)}
        updated, compared_at = comparison.take_turn(tables, self._dag_id, outcomes.compared_at, self._now)
        seconds = ({run.second for run in active} ^ were_active) | {run.second for run in (*ended, *updated)}
        # In order, because a grid remembers the ticks of only so many days.
        runs: dict[int, dict[int, Run]] = {second: {} for second in sorted(seconds)}
        # A note stands in for a run that has been deleted since.
        for run in (*ended, *map(Run.of, tables.runs_in_seconds(self._dag_id, seconds))):
            if run.second in runs:
                runs[run.second][run.repeat] = run
        pages = self._fold({second: list(each.values()) for second, each in runs.items()})
        outcomes.compared_at = compared_at
        # The listener has moved those that failed. One may have failed and been cleared since the last pass.
        if self._stage.config and any(ended or run.second not in were_active for run in active):
            tables.queue_by_logical_date(self._dag_id, RUN_ID_PREFIX)
        return pages

    def _fold(self, runs: dict[int, list[Run]]) -> dict[str, OutcomePage]:
        outcomes, keys = self._stage.outcomes, set(map(page_key, runs))
        stored = self._tables.asset_states(self._asset, keys)[state_asset(self._dag_id)] if keys else {}
        pages = {key: OutcomePage.load_if_any(stored.get(key)) or OutcomePage() for key in keys}
        changes: dict[tuple[int, int], tuple[Outcome | None, Outcome]] = {}
        for second, found in runs.items():
            is_scheduled = not self._stage.config and any(run.is_scheduled for run in found)
            if is_scheduled:
                outcomes.last_scheduled = max(outcomes.last_scheduled, second)
            page = pages[page_key(second)].by_second
            before = page.get(second)
            # What has counted once still does after an edit of the schedule, so that it can end.
            span = self._covered_by(second, is_scheduled or before is not None)
            if span and (after := outcome_of(found, before)) and (after != before or not outcomes.compared_at):
                page[second] = after
                changes[span] = before, after
        if changes:
            outcomes.record(changes, self._now)
            if self._stage.cursor:
                outcomes.end_skips(self._stage.cursor, Spans.of(changes))
        return {key: pages[key] for key in {page_key(second) for second, _ in changes}}
