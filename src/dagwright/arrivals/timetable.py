"""The timetable of an arrival DAG. It schedules nothing itself, but makes each run a partition."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import MAXYEAR, timedelta, tzinfo
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from airflow.plugins_manager import AirflowPlugin
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from dagwright.arrivals import listener
from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Grid
from dagwright.arrivals.state import is_repeat
from dagwright.compat import patches
from dagwright.compat.sdk import DAG, Asset

if TYPE_CHECKING:
    from pendulum import DateTime

    from dagwright.arrivals.sources.condition import Condition

_INSTANT = timedelta(microseconds=1)


class ArrivalTimetable(Timetable):
    """`Arrival.companions` gives it its config. Only where the DAG's file was loaded has it `condition` and `dag`.

    Airflow stores this class's path with each DAG.
    """

    can_be_scheduled = False
    # Each run stands for its data interval, however early it starts.
    makes_partitions = True

    def __init__(self, timezone: tzinfo, condition: Condition | None = None) -> None:
        self.timezone = timezone
        self.condition = condition
        self.dag: DAG | None = None
        self._config: ArrivalConfig | None = None
        patches.TASK_CONTEXT.wrap(_amended_context)
        patches.TASK_START.wrap(_prepared_task)

    @property
    def config(self) -> ArrivalConfig:
        if self._config is None:
            raise ValueError(
                "Nothing would start this DAG's runs. Make it with `arrival.dag(...)`, "
                "or publish `arrival.companions(dag)` beside it."
            )
        return self._config

    @config.setter
    def config(self, config: ArrivalConfig) -> None:
        self._config = config
        self.description = f"When each partition's data is there, in {config.grid.timezone}"

    @property
    def grid(self) -> Grid:
        return self.config.grid

    @property
    def summary(self) -> str:
        return f"On arrival ({self._config.cron})" if self._config else "On arrival"

    def validate(self) -> None:
        if problem := patches.TASK_CONTEXT.problem or patches.TASK_START.problem:
            raise ValueError(problem)
        self.serialize()
        if self.dag:
            # A Python DAG gets its tasks after its schedule.
            self.fit_tasks(self.dag)

    def fit_tasks(self, dag: DAG) -> None:
        """Airflow leaves a task out of runs beyond its dates, and calls a run without tasks a success."""
        config = self.config
        # The logical date of a repeat, or of a manual run, is later than its partition's start.
        for each in (dag, *dag.tasks):
            if each.end_date and each.end_date.year < MAXYEAR:
                each.end_date = self.grid.holding(each.end_date.timestamp()).end.in_timezone("UTC") - _INSTANT
        starts, ends = [task.start_date for task in dag.tasks], [task.end_date for task in dag.tasks]
        if starts and all(each and each.timestamp() > config.begins for each in starts):
            raise ValueError("Every task's start_date is after the first partition. Give the arrival a later `start`.")
        last = math.inf if config.ends is None else config.grid.floor(config.ends - 1)
        if ends and all(each and each.timestamp() < last for each in ends):
            raise ValueError("Every task's end_date is before the last partition. Give the arrival an `end` by then.")

    def serialize(self) -> dict[str, Any]:
        return self.config.dump()

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> ArrivalTimetable:
        patches.PREVIOUS_RUN.wrap(_run_before_the_partition)
        config = ArrivalConfig.load(data)
        timetable = cls(config.grid.timezone)
        timetable.config = config
        return timetable

    def infer_manual_data_interval(self, *, run_after: DateTime) -> DataInterval:
        partition = self.grid.holding(run_after.timestamp())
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
        for partition in self.grid.between(earliest, math.floor(restriction.latest.timestamp()) + 1):
            return DagRunInfo.interval(*self.infer_manual_data_interval(run_after=partition.start))
        return None

    def needs_worker(self, context: dict[str, Any]) -> bool:
        """Whether `prepare_task`, which a triggerer cannot call, may have something to do."""
        run = context["dag_run"]
        return bool(run.clear_number) or "files" not in (run.conf or {})

    def prepare_task(self, context: dict[str, Any]) -> None:
        from dagwright.arrivals import task_start  # Needs Airflow 3.3, and the plugin loads this module on any.

        if self.dag and "data_interval_start" in context:
            task_start.refuse_replaced_run(context)
            task_start.supply_files(self.config, self.condition, context)

    def amend_context(self, context: dict[str, Any]) -> None:
        """Give a task the dates that `path` was rendered with, and put the partition's key on its outlets."""
        # A run can be triggered without a logical date.
        logical_date = context.get("logical_date") or getattr(context.get("dag_run"), "run_after", None)
        if logical_date is None:
            return
        instant = logical_date.timestamp()
        partition = self.grid.holding(instant)
        start, end = context.get("data_interval_start"), context.get("data_interval_end")
        # The run's own interval stands if it holds the logical date: it may be older than an edit of `every`.
        # Airflow's command line and TriggerDagRunOperator leave the interval of the time of day that they were used.
        if start and end and start.timestamp() <= instant < end.timestamp():
            partition = replace(partition, begins=int(start.timestamp()), ends=int(end.timestamp()))
        context.update(partition.template_names())
        if self.config.partition_key:
            for outlet in context["outlets"]:
                if isinstance(outlet, Asset):
                    context["outlet_events"][outlet].add_partitions(partition.start.strftime(self.config.partition_key))


def _amended_context(make: Callable[..., Any], instance: Any, *args: Any, **kwargs: Any) -> Any:
    """Airflow takes `ds` from the logical date in UTC. Tasks, callbacks and triggers all get their context here."""
    context = make(instance, *args, **kwargs)
    if isinstance(timetable := instance.task.dag.timetable, ArrivalTimetable):
        timetable.amend_context(context)
    return context


def _prepared_task(render: Callable[..., Any], instance: Any, context: Any = None, *args: Any, **kwargs: Any) -> Any:
    """On a worker, where an exception is the task's failure."""
    if context and isinstance(timetable := instance.task.dag.timetable, ArrivalTimetable):
        timetable.prepare_task(context)
    return render(instance, context, *args, **kwargs)


def _run_before_the_partition(find: Callable[..., Any], dag_run: Any, *args: Any, **kwargs: Any) -> Any:
    """With `depends_on_past`, a repeat would wait for the run that it repeats, which has often failed."""
    if dag_run and dag_run.logical_date and is_repeat(dag_run.run_id):
        dag_run = SimpleNamespace(dag_id=dag_run.dag_id, logical_date=dag_run.logical_date.replace(microsecond=0))
    return find(dag_run, *args, **kwargs)


class ArrivalsPlugin(AirflowPlugin):
    name = "dagwright_arrivals"
    timetables = [ArrivalTimetable]  # noqa: RUF012 (Airflow declares it as a list)
    listeners = [listener]  # noqa: RUF012
