"""The `arrival` schedule: its keys, their checks, and the DAGs that it makes."""

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import MAXYEAR, date, datetime, time, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.controller import Implied, make_controller
from dagwright.arrivals.files_task import ArrivalFiles, files_task
from dagwright.arrivals.partitions import Grid, LatePartition, Moment, Partition, parse_partition_date, zone_name
from dagwright.arrivals.sources.condition import name_of
from dagwright.arrivals.sources.patterns import Pattern, expand_ranges, find_shared_path
from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.compat.sdk import DAG, XComArg
from dagwright.language.extension import ArgumentError, ArgumentsOf, ScheduleType
from dagwright.language.problems import suggest
from dagwright.language.values.dates import parse_duration, parse_time
from dagwright.language.values.scalar_shapes import Location

# Only dates can be templated, so a path that begins with one is relative.
_Path = Annotated[str | Path, Location(as_text=True, jinja_may_be_absolute=False)]

_CRONS = {"hour": "0 * * * *", "day": "0 0 * * *", "week": "0 0 * * {weekday}", "month": "0 0 1 * *"}
_SYNONYMS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
_PRESETS = {"@weekly": "0 0 * * 0", "@quarterly": "0 0 1 */3 *", "@yearly": "0 0 1 1 *"}
_BRACES = re.compile(r"\{[^{}/]*(?:,|\.\.)[^{}/]*\}")
_DAG_ID = re.compile(r"[\w.-]{1,250}")
_MONTHS = re.compile(r"(?i)([0-9]{1,9}) *(month|year)s?")
_MOST_MONTHS = 120
# No wildcard, and a last name that has an extension or is a marker. Any other may be a folder's.
_ONE_FILE = re.compile(r"[^*?[]*(?:\.[A-Za-z]\w{0,9}|/_[A-Za-z]+)")
_UTC = timezone.utc
_SETTLE = 5.0
_LATEST_DUE = 3660 * 86400
_SHORTEST_POLL = 0.1
# What Airflow's partition timetables write, and its mappers read, by default.
_AIRFLOW_KEY_FORMAT = "%Y-%m-%dT%H:%M:%S"


class Arrival(ScheduleType):
    """Starts one run per partition, once that partition's data is there.

    :param path: One or several patterns, all of which must match. Local or a URL, with Jinja dates and globs.
    :param conn_id: The Airflow connection for paths in object storage.
    :param condition: A function that gets the partition and tells whether its data is there.
    :param after: DAG ids. A partition waits until all their partitions or scheduled runs in its time have succeeded.
    :param lookback: With after, the partition also depends on this much time before it, such as 6 days or 2 months.
    :param expect: The least number of files that each pattern must match, or a list with a number for each path.
    :param start: The first partition. Default: the earliest that the DAG's start_date has been.
    :param end: The last partition. Default: the DAG's end_date, or none.
    :param every: hour, day, week, month or a cron expression, in the DAG's time zone.
    :param order: strict never moves past a missing partition. any runs each as it comes.
    :param give_up_after: A partition that is missing this long after its end is recorded as missed, and passed.
    :param late_after: A partition that is missing this long after its end is reported to on_late, once.
    :param due_at: The same, counted from the partition's start: a local time such as 09:00, or a duration.
    :param on_late: A function that gets each partition that is given up or overdue.
    :param settle: How long files must stay unchanged to count. Default: 5 s, or 0 for single objects in a bucket.
        With after, also how long a rerun waits for further corrections. Default: poll.
    :param on_change: Whether a partition runs again when its files change or an upstream succeeds again.
        Default: rerun with after, and otherwise ignore.
    :param poll: The time between polls.
    :param partition_key: Put the partition's key on the events of the tasks' outlets: true, or a strftime format.
    :param controller_args: Operator arguments for the controller's tasks, such as queue or on_failure_callback.
    """

    def __init__(
        self,
        *,
        path: _Path | Sequence[_Path] | None = None,
        conn_id: str | None = None,
        condition: Callable[[Partition], object] | None = None,
        after: str | Sequence[str] | None = None,
        lookback: timedelta | str | None = None,
        expect: int | Sequence[int] | None = None,
        start: date | datetime | str | None = None,
        end: date | datetime | str | None = None,
        every: str = "day",
        order: Literal["strict", "any"] = "strict",
        give_up_after: timedelta | str | float | None = None,
        late_after: timedelta | str | float | None = None,
        due_at: time | timedelta | str | None = None,
        on_late: Callable[[LatePartition], object] | None = None,
        settle: timedelta | str | float | None = None,
        on_change: Literal["ignore", "rerun"] | None = None,
        poll: timedelta | str | float = 5,
        partition_key: bool | str = False,
        controller_args: Annotated[Mapping[str, Any], ArgumentsOf("airflow.sdk.BaseOperator")] | None = None,
    ) -> None:
        self.condition = _function("condition", condition)
        self.on_late = _function("on_late", on_late)
        self.controller_args = dict(controller_args or {})
        self._dag: DAG | None = None
        self._start = _moment("start", start)
        self._end = _moment("end", end)
        self._cron, self._is_named = _cron(every)
        upstreams = _after(after)
        paths, least = _paths(path, expect, needs_date=condition is None and not upstreams)
        months, seconds = _lookback(lookback)
        between_polls = _seconds("poll", poll, least=_SHORTEST_POLL)
        on_change = ("rerun" if upstreams else "ignore") if on_change is None else on_change
        self._config = ArrivalConfig(
            cron=self._cron,
            zone="UTC",
            begins=0,
            paths=paths,
            conn_id=conn_id,
            condition=name_of(condition) if condition else None,
            strict=_choice("order", order, "strict", "any") == "strict",
            give_up_after=None if give_up_after is None else _seconds("give_up_after", give_up_after),
            # Data can be overdue before its partition is over.
            late_after=None if late_after is None else _seconds("late_after", late_after, least=None),
            due_at=None if due_at is None else _due_at(due_at),
            settle=_SETTLE if settle is None else _seconds("settle", settle),
            settle_objects=settle is not None,
            rerun=_choice("on_change", on_change, "ignore", "rerun") == "rerun",
            poll=between_polls,
            partition_key=_key_format(partition_key),
            expect=least,
            after=upstreams,
            lookback=seconds,
            lookback_months=months,
            quiet=0 if not upstreams else between_polls if settle is None else _seconds("settle", settle),
        )
        self._refuse_unused_keys(has_settle=bool(settle), has_lookback=lookback is not None)

    def dag(self, dag_id: str, *, timezone: tzinfo | str | None = None, **arguments: Any) -> DAG:
        """Make a DAG on this schedule, for a `with` block, and publish its controller. `arguments` are the DAG's.

        The time zone is `timezone`, or else that of `start`, or else the DAG's.
        """
        timetable = self.timetable(_UTC)
        dag = self._dag = DAG(dag_id, schedule=timetable, **arguments)
        zone = timezone or getattr(self._start, "tzinfo", None) or dag.timezone
        timetable.timezone = ZoneInfo(zone) if isinstance(zone, str) else zone
        self.companions(dag)
        dag.timezone = timetable.config.grid.timezone  # type: ignore[assignment]
        return dag

    @property
    def files(self) -> XComArg:
        """The run's files, for a task of the DAG that `dag` has last made to take or be mapped over."""
        if self._dag is None or not self._config.paths:
            raise ValueError("`files` needs an arrival with a `path`, and its DAG: `with arrival.dag(...)`.")
        output: XComArg = files_task(self._dag).output
        return output

    def timetable(self, timezone: tzinfo) -> ArrivalTimetable:
        return ArrivalTimetable(timezone, self.condition)

    def companions(self, dag: DAG) -> list[DAG]:
        timetable: object = dag.timetable
        if not isinstance(timetable, ArrivalTimetable):
            raise ValueError(f"The schedule of DAG {dag.dag_id!r} must be this arrival's `timetable(...)`.")
        timetable.config = self._config_for(dag, timetable.timezone)
        timetable.dag = dag
        if not self._config.paths and any(isinstance(task, ArrivalFiles) for task in dag.tasks):
            raise ArgumentError("A task takes +arrival.files, so this arrival needs a `path`.")
        if dag.dag_id in self._config.after:
            raise ArgumentError(f"{dag.dag_id} cannot come after itself. Its tasks can use depends_on_past.", "after")
        if not (self.condition or self._config.after) and (shared := find_shared_path(timetable.config)):
            raise ArgumentError(shared, "path")
        _drop_start_date(dag)
        timetable.fit_tasks(dag)
        # `start` says how far back to go. With catch-up, the scheduler would look like a backfill to the timetable.
        dag.catchup = False
        implied: Implied = "nothing" if self._start else "start and weekday" if "{" in self._cron else "start"
        return [make_controller(dag, timetable.config, implied, self.condition, self.on_late, self.controller_args)]

    def __repr__(self) -> str:
        # Airflow quotes this when it refuses `DAG(schedule=Arrival(...))`.
        return "<Arrival: make its DAG with `arrival.dag(dag_id, ...)`>"

    def _config_for(self, dag: DAG, timezone: tzinfo) -> ArrivalConfig:
        # Airflow gives a run after these dates no tasks, and calls that a success.
        of_tasks = [task.end_date for task in dag.tasks if task.end_date and task.end_date.year < MAXYEAR]
        of_last_task = max(of_tasks, default=None) if len(of_tasks) == len(dag.tasks) else None
        latest = min(filter(None, (dag.end_date, dag.default_args.get("end_date"), of_last_task)), default=None)
        start = self._start or _start_date(dag)
        if start is None:
            raise ArgumentError("An arrival needs `start`, its first partition, or the DAG needs a start_date.")
        day = start.astimezone(timezone) if isinstance(start, datetime) and start.tzinfo else start
        grid = Grid(self._cron.format(weekday=day.isoweekday() % 7), zone_name(timezone))
        instant = grid.instants(start)[0]
        begins = grid.floor(instant) if self._is_named and self._start else grid.ceil(instant)
        if isinstance(self._start, datetime) and begins != instant and _is_foreign(self._start, timezone):
            message = f"No partition begins at {start}: they are cut in {timezone}. Set the DAG's `timezone`."
            raise ArgumentError(message, "start")
        ends = min((grid.ceil(grid.instants(each)[1]) for each in (self._end, latest) if each), default=None)
        if ends is not None and ends <= begins:
            message = f"The schedule ends before its first partition, {grid.holding(begins)}."
            raise ArgumentError(message, "end" if self._end else "start")
        return replace(self._config, cron=grid.cron, zone=grid.zone, begins=begins, ends=ends)

    def _refuse_unused_keys(self, has_settle: bool, has_lookback: bool) -> None:
        config = self._config
        if has_lookback and not config.after:
            raise ArgumentError("`lookback` is about other DAGs' partitions, so it needs `after`.", "lookback")
        if not (config.paths or self.condition or config.after):
            raise ArgumentError("An arrival needs a `path`, a `condition` or `after`.")
        if config.conn_id and not config.paths:
            raise ArgumentError("`conn_id` is about files, so it needs a `path`.", "conn_id")
        for key, is_set in {"on_change": config.rerun, "settle": has_settle}.items():
            if is_set and not (config.paths or config.after):
                raise ArgumentError(f"`{key}` is about files or other DAGs, so it needs a `path` or `after`.", key)
        if has_settle and not (config.paths or config.rerun):
            raise ArgumentError("Without a `path`, `settle` only delays reruns, and `on_change` is ignore.", "settle")
        if config.due_at is not None and config.late_after is not None:
            raise ArgumentError("Give `due_at` or `late_after`, not both.", "due_at")
        if self.on_late and (config.give_up_after, config.late_after, config.due_at) == (None, None, None):
            message = "`on_late` would never be called. Add `due_at`, `late_after` or `give_up_after`."
            raise ArgumentError(message, "on_late")


def _start_date(dag: DAG) -> datetime | None:
    return max(filter(None, (dag.start_date, dag.default_args.get("start_date"))), default=None)


def _drop_start_date(dag: DAG) -> None:
    """The arrival says where to begin. Airflow gives no tasks to a run before a `start_date`, which may move."""
    if inherited := _start_date(dag):
        for task in dag.tasks:
            if task.start_date and task.start_date <= inherited:
                task.start_date = None
                getattr(task, "partial_kwargs", {}).pop("start_date", None)
        dag.start_date = None
        dag.default_args.pop("start_date", None)


def _is_foreign(moment: datetime, timezone: tzinfo) -> bool:
    return moment.utcoffset() not in (None, moment.astimezone(timezone).utcoffset())


def _after(after: object) -> tuple[str, ...]:
    if after is None:
        return ()
    several = isinstance(after, Sequence) and not isinstance(after, str)
    given: Any = after if several else [after]
    if not given:
        raise ArgumentError("`after` needs at least one DAG id.", "after")
    for index, each in enumerate(given):
        if not (isinstance(each, str) and _DAG_ID.fullmatch(each.strip())):
            hint = f" Write a list: [{each}]." if isinstance(each, str) and "," in each else ""
            raise ArgumentError(f"{each!r} is not a DAG id.{hint}", "after", *[index] * several)
    return tuple(dict.fromkeys(each.strip() for each in given))


def _lookback(value: object) -> tuple[int, int]:
    """Months and seconds."""
    if value is None:
        return 0, 0
    if isinstance(value, str) and (found := _MONTHS.fullmatch(value.strip())):
        months, seconds = int(found[1]) * (12 if found[2].lower() == "year" else 1), 0
    else:
        months, seconds = 0, int(_seconds("lookback", value))
    # A bare 7 is read as seconds, but more likely counts partitions.
    if 0 < seconds < 60 or (seconds and str(value).strip().isdigit()):
        raise ArgumentError("`lookback` needs a unit, as in '6 days', and is at least a minute.", "lookback")
    if months > _MOST_MONTHS or seconds > _LATEST_DUE:
        raise ArgumentError("`lookback` can be at most ten years.", "lookback")
    return months, seconds


def _expected(expect: object, paths: int) -> list[int]:
    counts: Any = expect if isinstance(expect, Sequence) else [1 if expect is None else expect] * paths
    if expect is not None and not paths:
        raise ArgumentError("`expect` is about files, so it needs a `path`.", "expect")
    if len(counts) != paths or not all(type(each) is int and each >= 1 for each in counts):
        raise ArgumentError(
            "`expect` must be a number of files, at least 1, or a list with one for each path.", "expect"
        )
    return list(counts)


def _paths(path: object, expect: object, needs_date: bool) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The patterns, and the least number of files for each, unless that is one for all."""
    several = isinstance(path, Sequence) and not isinstance(path, str)
    given: Any = path if several else [path] * (path is not None)
    sample = Grid(_CRONS["day"], "UTC").holding(datetime(2026, 3, 1, tzinfo=_UTC).timestamp())
    paths: list[str] = []
    least: list[int] = []
    varies = False
    for index, (each, count) in enumerate(zip(given, _expected(expect, len(given)), strict=True)):
        keys: tuple[str | int, ...] = ("path", index) if several else ("path",)
        text = str(each).strip() if isinstance(each, str | os.PathLike) else ""
        if not text:
            raise ArgumentError(f"{each!r} is not a path.", *keys)
        try:
            texts = expand_ranges(text)
            pattern = Pattern(texts[0])
            if braces := _BRACES.search(pattern.as_written(sample)):
                raise ValueError(f"A path cannot use {braces[0]}. List paths that must all match, or use a wildcard.")
        except ValueError as error:
            raise ArgumentError(str(error), *keys) from None
        except Exception as error:
            raise ArgumentError(f"{text!r} cannot be rendered: {error}", *keys) from None
        if count > 1 and _ONE_FILE.fullmatch(pattern.as_written(sample)):
            advice = "Give `expect` a list with a number for each path, or end a folder's path with /."
            raise ArgumentError(f"{text!r} names one file, so it can never match {count}. {advice}", "expect")
        paths += texts
        least += [count] * len(texts)
        varies |= pattern.varies
    if paths and needs_date and not varies:
        raise ArgumentError(
            "The path is the same for every partition, so one file would start them all. Put a date in it: {{ ds }}.",
            "path",
        )
    return tuple(paths), tuple(least) if max(least, default=1) > 1 else ()


def _cron(every: str) -> tuple[str, bool]:
    """The expression, and whether it was given as a word."""
    text = " ".join(str(every).split())
    word = text.lower().removeprefix("@")
    cron = _PRESETS.get(text.lower())
    if not cron and (named := _CRONS.get(_SYNONYMS.get(word, word))):
        return named, True
    if not cron and len(text.split()) < 3:
        hint = suggest(word, _CRONS, "Use hour, day, week, month or a cron expression.")
        raise ArgumentError(f"{every!r} is not a length of partition.{hint}", "every")
    try:
        return Grid(cron or text, "UTC").cron, False
    except ValueError as error:
        raise ArgumentError(str(error), "every") from None


def _moment(key: str, value: Moment | str | None) -> Moment | None:
    try:
        return None if value is None else parse_partition_date(value)
    except ValueError as error:
        raise ArgumentError(str(error), key) from None


def _seconds(key: str, value: object, least: float | None = 0) -> float:
    try:
        seconds = parse_duration(value).total_seconds()
    except ValueError as error:
        raise ArgumentError(str(error), key) from None
    if least is not None and seconds < least:
        raise ArgumentError(f"`{key}` must be at least {least:g} s.", key)
    return seconds


def _due_at(value: object) -> str | float:
    # 6h is a duration, and 6:00:00 a time.
    if not (isinstance(value, str) and ":" in value):
        with suppress(ValueError):
            seconds = parse_duration(value).total_seconds()
            # A bare 9 is read as seconds, but more likely means the hour.
            if seconds == 0 or 60 <= seconds <= _LATEST_DUE:
                return seconds
    with suppress(ValueError):
        if not (clock := parse_time(value)).tzinfo:
            return clock.isoformat()
    raise ArgumentError("`due_at` must be a local time such as 09:00, or a duration such as '1 day 6 hours'.", "due_at")


def _choice(key: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise ArgumentError(f"`{key}` must be {' or '.join(map(repr, choices))}, not {value!r}.", key)
    return value


def _function(key: str, function: Callable[[Any], object] | None) -> Callable[[Any], object] | None:
    if function is None:
        return None
    try:
        # Some built-in functions have no signature to check.
        with suppress(ValueError):
            inspect.signature(function).bind("partition")
    except TypeError:
        raise ArgumentError(f"`{key}` must be a function that takes one argument, the partition.", key) from None
    return function


def _key_format(value: bool | str) -> str | None:
    if isinstance(value, str) and "%" not in value:
        raise ArgumentError(
            "`partition_key` must be true, false, or a strftime format such as %Y-%m-%d.", "partition_key"
        )
    return value if isinstance(value, str) else _AIRFLOW_KEY_FORMAT if value else None
