"""Copies what arrivals must know from Airflow's tables, which tasks and triggers cannot read, to the state store.

That is each partition's outcome, each DAG's view of its upstreams, and the news that spares idle triggers their calls.
Each triggerer has a recorder. They take turns under a lock, and one pass is one transaction.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any

from dagwright.arrivals.config import ArrivalConfig, digest
from dagwright.arrivals.messages import DagNews, News
from dagwright.arrivals.outcomes import Outcome, OutcomePage, Outcomes, Run, outcome_of, page_key
from dagwright.arrivals.periods import Periods
from dagwright.arrivals.pipeline import Pipeline, Stage
from dagwright.arrivals.report import PollReport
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
    Cursor,
    controller_id,
    read_requests,
    since_first,
    state_asset,
)
from dagwright.compat.run_tables import DagEdition, DatabaseError, RunTables, StoredSchedule, run_tables

log = logging.getLogger(__name__)

_ARRIVAL_TIMETABLE = "dagwright.arrivals.timetable.ArrivalTimetable"
_KEYS_OF_ALL = (FIRST_KEY, REQUESTS_KEY, OUTCOMES_KEY)
_KEYS_OF_UPSTREAMS = (CURSOR_KEY, REPORT_KEY)
_BETWEEN_LISTINGS = 3
# Runs can also change where no listener hears of it, as by SQL. Finding those reads all of a DAG's runs.
_BETWEEN_COMPARISONS = 3600
# Clocks differ, and a transaction commits later than it sets `updated_at`.
_SLACK = 300


class Catalogue:
    """The arrival DAGs, and the DAGs on a time schedule that they come after."""

    def __init__(self, tables: RunTables, before: Catalogue | None = None) -> None:
        arrivals = tables.editions(timetable_type=_ARRIVAL_TIMETABLE)
        self.editions = dict(arrivals)
        self.configs: dict[str, ArrivalConfig] = {}
        self.schedules: dict[str, StoredSchedule] = {}
        self.problems: dict[str, str] = {}
        self._read_schedules(tables, arrivals, before)
        named = {each for config in self.configs.values() for each in config.after}
        others = named - arrivals.keys()
        if arrivals:
            self.editions |= tables.editions(dag_ids=[*others, *map(controller_id, arrivals)])
        self._read_schedules(tables, others & self.editions.keys(), before)
        self.problems |= {each: f"Airflow has no DAG {each}" for each in others - self.editions.keys()}
        names = [SHARED_ASSET, *map(state_asset, self.schedules)]
        self.assets = tables.active_assets(names) if arrivals else {}
        self.recorded = [each for each in self.schedules if state_asset(each) in self.assets]
        self.upstreams = [each for each in self.recorded if each in named]

    def pipeline(self) -> Pipeline:
        return Pipeline({dag_id: config.after for dag_id, config in self.configs.items()}, self.problems)

    def assets_of(self, dag_ids: Iterable[str]) -> dict[str, int]:
        return {name: self.assets[name] for name in map(state_asset, dag_ids)}

    def states(self, tables: RunTables, dag_ids: Collection[str]) -> dict[str, dict[str, Any]]:
        found = tables.asset_states(self.assets_of(dag_ids), [*_KEYS_OF_ALL, *_KEYS_OF_UPSTREAMS])
        return {dag_id: found[state_asset(dag_id)] for dag_id in dag_ids}

    def stage(self, dag_id: str, state: Mapping[str, Any]) -> Stage | str:
        """Or else why the DAG cannot be waited for."""
        is_paused, stored = self.editions[dag_id].is_paused, Outcomes.load_if_any(state.get(OUTCOMES_KEY))
        if dag_id not in self.configs:
            periods = Periods.of_timetable(*self.schedules[dag_id], stored.last_scheduled if stored else 0)
            if periods is None:
                return f"{dag_id} has neither an arrival nor a time schedule"
            return Stage(periods, stored or Outcomes(periods.cron, periods.zone), is_paused)
        config = since_first(self.configs[dag_id], state.get(FIRST_KEY))
        cursor = Cursor.restore(state.get(CURSOR_KEY), config)
        cursor.apply(read_requests(state.get(REQUESTS_KEY)), config.grid)
        outcomes, report = stored or Outcomes(config.cron, config.zone), PollReport.load_if_any(state.get(REPORT_KEY))
        return Stage(Periods.of_arrival(config), outcomes, is_paused, config, cursor, report)

    def _read_schedules(self, tables: RunTables, dag_ids: Iterable[str], before: Catalogue | None) -> None:
        for dag_id in dag_ids:
            if before and dag_id in before.schedules and before.editions[dag_id].hash == self.editions[dag_id].hash:
                self.schedules[dag_id] = before.schedules[dag_id]
                self.configs |= {dag_id: before.configs[dag_id]} if dag_id in before.configs else {}
                continue
            schedule = tables.schedule(dag_id)
            try:
                if schedule.timetable["__type"] == _ARRIVAL_TIMETABLE:
                    self.configs[dag_id] = ArrivalConfig.load(schedule.timetable["__var"])
                self.schedules[dag_id] = schedule
            except Exception as error:
                self.problems[dag_id] = _unreadable(dag_id, error)


# A page asks every few seconds, and need not read unchanged DAGs again.
_last_read: Catalogue | None = None


def read_pipeline(dag_ids: Collection[str] | None = None) -> Pipeline:
    """As last recorded: these DAGs and all that `after` joins them to, or else every arrival."""
    global _last_read
    with run_tables() as tables:
        catalogue = _last_read = Catalogue(tables, _last_read)
        pipeline = catalogue.pipeline()
        wanted = catalogue.recorded if dag_ids is None else pipeline.joined_to(dag_ids).intersection(catalogue.recorded)
        states = catalogue.states(tables, wanted)
    pipeline.update({dag_id: _guarded(dag_id, catalogue.stage, state) for dag_id, state in states.items()})
    return pipeline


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
        # What each DAG's part of the record was made from, and when this process last compared its runs.
        self._inputs: dict[str, list[Any]] = {}
        self._compared_at: dict[str, float] = {}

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
            self._compared_at = {}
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
            self._compared_at = {each: at for each, at in self._compared_at.items() if each in catalogue.recorded}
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
        return inputs, changed | set(filter(self._is_due_for_comparison, inputs)), bool(ended)

    def _is_due_for_comparison(self, dag_id: str) -> bool:
        return dag_id not in self._compared_at or self._clock() > self._compared_at[dag_id] + _BETWEEN_COMPARISONS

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
            is_compared = self._is_due_for_comparison(dag_id)
            if is_compared:
                self._compared_at[dag_id] = self._clock()
            stage = catalogue.stage(dag_id, state)
            if isinstance(stage, str):
                return stage
            update = _Update(tables, catalogue.assets_of([dag_id]), dag_id, stage, self._clock())
            pages[dag_id] = update.apply(active[dag_id], list(map(Run.load, ended.get(dag_id, []))), is_compared)
            if stage.config:
                return stage
            return replace(
                stage, periods=replace(stage.periods, anchor=stage.outcomes.last_scheduled or stage.periods.anchor)
            )

        stages = {dag_id: _guarded(dag_id, updated_stage, state) for dag_id, state in states.items()}
        affected = self._pipeline.update(stages)
        for dag_id, stage in stages.items():
            if isinstance(stage, str):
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

    def apply(self, active: list[Run], ended: list[Run], is_compared: bool) -> dict[str, OutcomePage]:
        tables, outcomes = self._tables, self._stage.outcomes
        outcomes.fit(self._stage.periods)
        were_active = {second for low, high in outcomes.active_seconds for second in range(low, high)}
        seconds = ({run.second for run in active} ^ were_active) | {run.second for run in ended}
        is_compared |= not outcomes.compared_at
        if is_compared:
            updated = tables.runs_updated_since(self._dag_id, outcomes.compared_at - _SLACK)
            seconds |= {Run.of(row).second for row in updated}
        runs: dict[int, dict[int, Run]] = {second: {} for second in seconds}
        # A note stands in for a run that has been deleted since.
        for run in (*ended, *map(Run.of, tables.runs_in_seconds(self._dag_id, seconds))):
            if run.second in runs:
                runs[run.second][run.repeat] = run
        pages = self._fold({second: list(each.values()) for second, each in runs.items()})
        if is_compared:
            outcomes.compared_at = self._now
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


def _guarded(
    dag_id: str, read: Callable[[str, Mapping[str, Any]], Stage | str], state: Mapping[str, Any]
) -> Stage | str:
    """One DAG's unreadable state or timetable holds back only its own dependants."""
    try:
        return read(dag_id, state)
    except DatabaseError:
        raise
    except Exception as error:
        log.exception("Dagwright cannot record the runs of %s", dag_id)
        return _unreadable(dag_id, error)


def _unreadable(dag_id: str, error: Exception) -> str:
    return f"the runs of {dag_id} cannot be followed: {type(error).__name__}: {error}"
