"""The time that microbatch models build in a run. Left to itself, dbt builds the latest batches whatever the run."""

from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, NamedTuple

from dagwright.dbt.project import dbt_setting
from dagwright.dbt.settings import as_truth
from dagwright.language.extension import ArgumentError
from dagwright.language.values.dates import parse_moment

EventTime = Literal["auto", False] | Mapping[str, Any]


class Window(NamedTuple):
    start: datetime
    end: datetime

    def arguments(self) -> list[str]:
        """dbt takes UTC without an offset, and widens the window to whole batches."""
        start, end = (f"{moment.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%S}" for moment in self)
        return [f"--event-time-start={start}", f"--event-time-end={end}"]


def check_event_time(setting: object) -> None:
    if isinstance(setting, Mapping) and setting.keys() == {"start", "end"}:
        if not any("{" in str(value) or hasattr(value, "resolve") for value in setting.values()):
            _written(setting, timezone.utc)
    elif setting != "auto" and setting is not False:
        raise ArgumentError("'event_time' is 'auto', false, or a mapping with 'start' and 'end'.", "event_time")


def event_window(setting: EventTime, context: Any, full_refresh: bool) -> Window | None:
    """None leaves it to dbt. `setting` is rendered."""
    if isinstance(setting, Mapping):
        return _written(setting, context["dag"].timezone)
    # A full refresh of one window would drop the rest of the table.
    return None if not setting or full_refresh or not context.get("logical_date") else _of_the_run(context)


def is_left_to_dbt(environ: Mapping[str, str]) -> bool:
    """Whether the environment in which dbt runs overrules `auto`."""
    return as_truth(dbt_setting(environ, "FULL_REFRESH")) or bool(dbt_setting(environ, "EVENT_TIME_START"))


def _written(setting: Mapping[str, Any], zone: Any) -> Window:
    try:
        window = Window(parse_moment(setting["start"], zone), parse_moment(setting["end"], zone))
    except ValueError as error:
        raise ArgumentError(f"'event_time': {error}", "event_time") from None
    if window.start >= window.end:
        raise ArgumentError(
            f"'event_time' must end after its start, {window.start}. The end is exclusive.", "event_time"
        )
    return window


def _of_the_run(context: Any) -> Window | None:
    dag, run = context["dag"], context["dag_run"]
    date = context["logical_date"].astimezone(dag.timezone)
    start, end = context.get("data_interval_start"), context.get("data_interval_end")
    has_interval = bool(start and end and start <= date < end)
    window = Window(start, end) if has_interval else _period(dag.timetable, date)
    # The run's start, so that all of its tasks agree. `dag.test()` gives the logical date for that.
    now = (datetime.now(timezone.utc) if run.start_date in (None, date) else run.start_date).astimezone(dag.timezone)
    if run.run_type == "backfill" or getattr(dag.timetable, "makes_partitions", False):
        return window
    if run.run_type != "scheduled":
        return window if now >= window.end or now.date() > date.date() else None
    if has_interval:
        return window if now >= window.end + (window.end - window.start) else None
    if now < window.end:
        return None
    # This run starts with its period. If the last one was on time, it has built only the start of its own.
    began, last = context.get("prev_start_date_success"), context.get("prev_data_interval_start_success")
    return Window(min(last, date), window.end) if began and last and began < date else window


def _period(timetable: Any, date: datetime) -> Window:
    """From `date` to the schedule's next run. Without a schedule by time, its day."""
    timetable = getattr(timetable, "timetable", timetable)
    if cron := getattr(timetable, "expression", None) or getattr(timetable, "_expression", None):
        from croniter import croniter

        return Window(date, croniter(cron, date).get_next(datetime))
    if delta := getattr(timetable, "delta", None) or getattr(timetable, "_delta", None):
        return Window(date, date + delta)
    midnight = date.replace(hour=0, minute=0, second=0, microsecond=0)
    return Window(midnight, midnight + timedelta(days=1))
