"""Which DAGs have their runs recorded, and the pipeline that their stored state makes."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.outcomes import Outcomes
from dagwright.arrivals.periods import Periods
from dagwright.arrivals.pipeline import Pipeline, Stage
from dagwright.arrivals.report import PollReport
from dagwright.arrivals.state import (
    OUTCOMES_KEY,
    REPORT_KEY,
    SHARED_ASSET,
    STATUS_KEYS,
    as_requested,
    controller_id,
    state_asset,
)
from dagwright.compat.run_tables import DatabaseError, RunTables, StoredSchedule, run_tables

log = logging.getLogger(__name__)

_ARRIVAL_TIMETABLE = "dagwright.arrivals.timetable.ArrivalTimetable"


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
        found = tables.asset_states(self.assets_of(dag_ids), STATUS_KEYS)
        return {dag_id: found[state_asset(dag_id)] for dag_id in dag_ids}

    def stage(self, dag_id: str, state: Mapping[str, Any]) -> Stage | str:
        """Or else why the DAG cannot be waited for."""
        is_paused, stored = self.editions[dag_id].is_paused, Outcomes.load_if_any(state.get(OUTCOMES_KEY))
        if dag_id not in self.configs:
            periods = Periods.of_timetable(*self.schedules[dag_id], stored.last_scheduled if stored else 0)
            if periods is None:
                return f"{dag_id} has neither an arrival nor a time schedule"
            return Stage(periods, stored or Outcomes(periods.cron, periods.zone), is_paused)
        config, cursor = as_requested(self.configs[dag_id], state)
        outcomes, report = stored or Outcomes(config.cron, config.zone), PollReport.load_if_any(state.get(REPORT_KEY))
        return Stage(Periods.of_arrival(config), outcomes, is_paused, config, cursor, report)

    def _read_schedules(self, tables: RunTables, dag_ids: Iterable[str], before: Catalogue | None) -> None:
        unread = []
        for dag_id in dag_ids:
            if before and dag_id in before.schedules and before.editions[dag_id].hash == self.editions[dag_id].hash:
                self.schedules[dag_id] = before.schedules[dag_id]
                self.configs |= {dag_id: before.configs[dag_id]} if dag_id in before.configs else {}
            else:
                unread.append(dag_id)
        for dag_id, schedule in tables.schedules(unread).items():
            try:
                if schedule.timetable["__type"] == _ARRIVAL_TIMETABLE:
                    self.configs[dag_id] = ArrivalConfig.load(schedule.timetable["__var"])
                self.schedules[dag_id] = schedule
            except Exception as error:
                self.problems[dag_id] = _unreadable(dag_id, error)


# A page asks every few seconds, and need not read unchanged DAGs again.
_last_read: Catalogue | None = None


def pipeline_of(dag_id: str) -> Pipeline | None:
    """As last recorded: the DAG and all that `after` joins it to. None if that is no other."""
    global _last_read
    with run_tables() as tables:
        catalogue = _last_read = Catalogue(tables, _last_read)
        pipeline = catalogue.pipeline()
        if len(joined := pipeline.joined_to([dag_id])) == 1:
            return None
        states = catalogue.states(tables, joined.intersection(catalogue.recorded))
    pipeline.update({each: guarded(each, catalogue.stage, state) for each, state in states.items()})
    return pipeline if dag_id in pipeline.stages else None


def guarded(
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
