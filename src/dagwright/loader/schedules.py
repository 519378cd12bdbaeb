"""Every form of `schedule`."""

import re
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache
from typing import Any

from croniter import croniter
from dateutil.relativedelta import relativedelta

from dagwright.compat.dags import asset_or_time
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, suggest
from dagwright.language.values import legacy, values
from dagwright.language.values.dates import parse_duration
from dagwright.language.values.imports import import_own
from dagwright.language.values.keys import only_keys
from dagwright.language.values.reading import Shape, Slot
from dagwright.language.values.shapes import shape_of
from dagwright.loader import assets
from dagwright.registry import SCHEDULE_TYPES

_PRESETS = ("@once", "@continuous", "@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")
_CRON_FIELDS = ("minute", "hour", "day of the month", "month", "day of the week")
_LONGEST_CRON = 1000


def read_cron(node: Node, slot: Slot) -> str:
    text = node.name("A cron expression").strip()
    if text not in _PRESETS and (cause := _cron_error(text)):
        raise SourceError(node.at, f"The schedule {text!r} {cause}")
    return text


@lru_cache(maxsize=1024)
def _cron_error(text: str) -> str | None:
    fields = text.split()
    if len(text) <= _LONGEST_CRON and croniter.is_valid(text):
        try:
            croniter(text, datetime(2000, 1, 1, tzinfo=timezone.utc)).get_next()
        except ValueError:
            return "names a day that never comes."
        return None
    if len(fields) == len(_CRON_FIELDS) and len(text) <= _LONGEST_CRON:
        for index, (field, name) in enumerate(zip(fields, _CRON_FIELDS, strict=True)):
            if not croniter.is_valid(" ".join(field if each == index else "*" for each in range(len(fields)))):
                return f"is not a cron expression: {field!r} cannot be the {name}."
    five = f"It takes five fields ({', '.join(_CRON_FIELDS)}) or a preset such as '@daily'."
    if interval := re.fullmatch(r"(?i)every ([0-9]+ ?[a-z]+)", text):
        return f"is not a cron expression. Did you mean {interval[1]!r}?"
    return f"is not a cron expression.{suggest(text, _PRESETS, five)}"


def _text(node: Node, slot: Slot) -> Any:
    text = node.value.strip()
    if text.lower() == "none":
        return None
    if "://" in text:
        return assets.read_condition(node, slot)
    if re.match(r"[0-9.]+ *[A-Za-z]|P[T0-9]", text) and "*" not in text:
        try:
            return _positive(parse_duration(text), node)
        except ValueError:
            pass
    return read_cron(node, slot)


def _positive(interval: Any, node: Node) -> Any:
    start = datetime(2000, 1, 1, tzinfo=timezone.utc)
    try:
        if start + interval > start:
            return interval
    except (TypeError, ValueError, OverflowError):
        pass
    raise SourceError(node.at, "The schedule's interval must be a length of time greater than zero.")


def read_timedelta(node: Node, slot: Slot) -> Any:
    return _positive(values.read(node, shape_of(timedelta), slot), node)


def read_relativedelta(node: Node, slot: Slot) -> Any:
    return _positive(values.read(node, shape_of(relativedelta), slot), node)


def read_timetable(node: Node, slot: Slot) -> Any:
    return values.read_call(node, "A timetable", slot)


def read_assets(node: Node, slot: Slot) -> Any:
    condition = assets.read_condition(node, slot, is_typed=True)
    return [condition] if type(node.value) is list and len(node.value) == 1 else condition


def _typed(node: Node, slot: Slot) -> Any:
    only_keys(node, "A schedule", ("type", "value"))
    kind, value = node.value["type"], node.value["value"]
    name = kind.name("The schedule's type")
    if name not in SCHEDULE_TYPES:
        hint = suggest(name, SCHEDULE_TYPES, f"The types are {', '.join(SCHEDULE_TYPES)}.")
        raise SourceError(kind.at, f"There is no schedule type {name!r}.{hint}")
    entry = SCHEDULE_TYPES[name]
    if entry.is_built_in:
        return entry.target(value, slot)
    return values.construct(import_own(entry.path, kind), value, slot)


def _datasets(node: Node, slot: Slot) -> Any:
    key = "assets" if "assets" in node.value else "datasets"
    only_keys(node, "A schedule", (key,), ("file", "timetable"))
    file, timetable = node.get("file"), node.get("timetable")
    condition = assets.read_condition(node.value[key], slot, assets.read_catalogue(file) if file else assets.as_written)
    return asset_or_time(condition, read_timetable(timetable, slot)) if timetable else condition


class Schedule(Shape):
    wanted = "a cron expression, a duration with its unit, a list of assets, or a mapping with 'type' and 'value'"
    reads_objects = True

    def read(self, node: Node, slot: Slot) -> Any:
        node = values.unwrap_list(node)
        if node.get("__join__"):
            node = node.holding(values.read(node, values.ANYTHING, slot))
        if isinstance(node.value, int | float | date):
            raise self.mismatch(node, slot)
        if type(node.value) is str:
            return _text(node, slot)
        if type(node.value) is list:
            for item in node.value:
                if (text := (item.text or "").strip()) in _PRESETS or ("*" in text and not _cron_error(text)):
                    several = "airflow.timetables.trigger.MultipleCronTriggerTimetable"
                    raise SourceError(
                        item.at, f"A list means assets. Write one cron expression alone; for more, use {several}."
                    )
            return assets.read_list(node, slot)
        if type(node.value) is not dict or "__type__" in node.value:
            return values.read(node, values.ANYTHING, slot)
        if node.value.keys() & {"__and__", "__or__", "and", "or"}:
            return assets.read_condition(node, slot)
        return (_datasets if node.value.keys() & {"datasets", "assets", "file"} else _typed)(node, slot)

    def schema(self) -> dict[str, Any]:
        return {
            "anyOf": [
                {"type": "string", "examples": list(_PRESETS)},
                {"type": "array"},
                {"type": "object", "properties": {"type": {"enum": list(SCHEDULE_TYPES)}}},
            ]
        }


class Timetable(Shape):
    """The DAG key `timetable`."""

    wanted = "a timetable written with '__type__'"

    def read(self, node: Node, slot: Slot) -> Any:
        if node.get("callable"):
            instead = "'schedule: {type: timetable, value: ...}'"
            raise SourceError(node.key_at, legacy.old_form("'timetable' with 'callable'", instead))
        raise self.mismatch(node, slot)

    def schema(self) -> dict[str, Any]:
        return {"type": "object", "required": ["__type__"]}
