"""The timetable of an arrival DAG. It schedules nothing itself, but makes each run a partition."""

from __future__ import annotations

import math
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from dagwright.arrivals.rules import Rules
from dagwright.engine.sdk import Asset
from dagwright.engine.timetables import (
    DagRunInfo,
    DataInterval,
    TimeRestriction,
    Timetable,
    let_timetables_amend_contexts,
)

if TYPE_CHECKING:
    from pendulum import DateTime

    from dagwright.arrivals.arrival import Arrival


class ArrivalTimetable(Timetable):
    """`Arrival.companions` gives it its rules. Only where the DAG's file was loaded does it know its `arrival`."""

    can_be_scheduled = False

    def __init__(self, timezone: tzinfo, arrival: Arrival | None = None) -> None:
        self.timezone = timezone
        self.arrival = arrival
        self._rules: Rules | None = None
        let_timetables_amend_contexts()

    @property
    def rules(self) -> Rules:
        if self._rules is None:
            raise ValueError(
                "Nothing would start this DAG's runs. Make it with `arrival.dag(...)`, "
                "or publish `arrival.companions(dag)` beside it."
            )
        return self._rules

    @rules.setter
    def rules(self, rules: Rules) -> None:
        self._rules = rules
        self.description = f"When each partition's data is there, in {rules.grid.timezone}"

    @property
    def summary(self) -> str:
        return f"On arrival ({self._rules.cron})" if self._rules else "On arrival"

    def validate(self) -> None:
        self.serialize()

    def serialize(self) -> dict[str, Any]:
        return self.rules.to_json()

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> ArrivalTimetable:
        rules = Rules.from_json(data)
        timetable = cls(rules.grid.timezone)
        timetable.rules = rules
        return timetable

    def infer_manual_data_interval(self, *, run_after: DateTime) -> DataInterval:
        partition = self.rules.grid.holding(run_after.timestamp())
        return DataInterval(partition.start.in_timezone("UTC"), partition.end.in_timezone("UTC"))

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        # A backfill asks for a closed range with catch-up. The scheduler never does: the DAG's own catch-up is off.
        if not (restriction.catchup and restriction.earliest and restriction.latest):
            return None
        earliest = math.ceil(restriction.earliest.timestamp())
        if last_automated_data_interval:
            earliest = max(earliest, math.floor(last_automated_data_interval.start.timestamp()) + 1)
        for partition in self.rules.grid.between(earliest, math.floor(restriction.latest.timestamp()) + 1):
            return DagRunInfo.interval(*self.infer_manual_data_interval(run_after=partition.start))
        return None

    def amend_context(self, context: dict[str, Any]) -> None:
        """Give a task the dates that `path` was rendered with, and put the partition's key on its outlets."""
        if (logical_date := context.get("logical_date")) is None:
            return
        instant = logical_date.timestamp()
        partition = self.rules.grid.holding(instant)
        start, end = context.get("data_interval_start"), context.get("data_interval_end")
        # The run's own interval stands if it holds the logical date: it may be older than an edit of `every`.
        # Airflow's command line and TriggerDagRunOperator leave the interval of the time of day that they were used.
        if start and end and start.timestamp() <= instant < end.timestamp():
            partition = replace(partition, begins=int(start.timestamp()), ends=int(end.timestamp()))
        context.update(partition.template_names())
        if self.rules.partition_key:
            for outlet in context["outlets"]:
                if isinstance(outlet, Asset):
                    context["outlet_events"][outlet].add_partitions(partition.start.strftime(self.rules.partition_key))
