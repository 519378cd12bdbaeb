"""Shapes for values that are written as one word or line."""

import os
import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dagwright.language.parse import parser
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, suggest
from dagwright.language.values import legacy
from dagwright.language.values.dates import parse_duration, parse_moment, parse_time
from dagwright.language.values.imports import import_object
from dagwright.language.values.reading import Shape, Slot


class Text(Shape):
    wanted = "text"
    native = (str,)
    json_types = "string number boolean"

    def read(self, node: Node, slot: Slot) -> Any:
        if (text := node.text) is None:
            raise self.mismatch(node, slot)
        return text


TEXT = Text()


class _Typed(Shape):
    """Quotes make no difference: "3" is 3 where a number is wanted."""

    def read(self, node: Node, slot: Slot) -> Any:
        value = node.value
        if isinstance(value, str):
            value = parser.unquoted(value.strip())
        if (converted := self.convert(value, node.text or "")) is None:
            raise self.mismatch(node, slot)
        return converted

    def convert(self, value: Any, text: str) -> Any:
        raise NotImplementedError


class WholeNumber(_Typed):
    wanted = "a whole number"
    native = (int,)
    json_types = "integer"

    def read(self, node: Node, slot: Slot) -> Any:
        # Providers write `int` for seconds and ratios too.
        return node.value if slot.is_providers and type(node.value) is float else super().read(node, slot)

    def convert(self, value: Any, text: str) -> int | None:
        if isinstance(value, str) and re.fullmatch("0[0-9]{1,20}", value):  # YAML takes 07 for a number, but not 08.
            return int(value)
        return int(value) if type(value) is int or (type(value) is float and value.is_integer()) else None


class Number(_Typed):
    wanted = "a number"
    # Airflow made `retry_exponential_backoff` a number, and still takes true for it.
    native = (int, float, bool)
    json_types = "number boolean"

    def convert(self, value: Any, text: str) -> float | None:
        if isinstance(value, str) and re.fullmatch(r"-?[0-9.]*[0-9][eE][-+]?[0-9]+", value) and value.count(".") < 2:
            return float(value)
        return value if isinstance(value, int | float) else None


class Flag(_Typed):
    wanted = "true or false"
    native = (bool,)
    json_types = "boolean"

    def convert(self, value: Any, text: str) -> bool | None:
        return bool(value) if isinstance(value, int) and value in (0, 1) else None


class Duration(Shape):
    wanted = "a duration such as 90, 5m or 1 day 2 hours"
    json_types = "string number object"
    examples = ("5m", "1 day 2 hours")

    def read(self, node: Node, slot: Slot) -> timedelta:
        if type(node.value) is list or isinstance(node.value, bool):
            raise self.mismatch(node, slot)
        try:
            return timedelta(**node.data()) if type(node.value) is dict else parse_duration(_as_decimal(node))
        except (TypeError, OverflowError):
            units = "weeks, days, hours, minutes and seconds"
            raise SourceError(node.at, f"{slot.name!r} takes numbers under the keys {units}.") from None
        except ValueError as error:
            raise SourceError(node.at, f"{slot.name}: {error}") from None


def _as_decimal(node: Node) -> Any:
    return node.written if type(node.value) is int and (node.written or "").isdigit() else node.value


class Moment(Shape):
    wanted = "a date such as 2026-03-04"
    native: tuple[type, ...] = (datetime, date)
    json_types = "string integer object"
    examples = ("2026-03-04",)

    def read(self, node: Node, slot: Slot) -> Any:
        if node.text is None and not isinstance(node.value, date | dict):
            raise self.mismatch(node, slot)
        try:
            return parse_moment(node.value if isinstance(node.value, date) else _as_written(node), slot.scope.zone)
        except ValueError as error:
            raise SourceError(node.at, f"{slot.name}: {error}") from None


def _as_written(node: Node) -> Any:
    return {key: entry.text for key, entry in node.value.items()} if type(node.value) is dict else node.text


class TimeOfDay(Shape):
    wanted = "a time of day such as 18:30"
    json_types = "string object"
    examples = ("18:30",)

    def read(self, node: Node, slot: Slot) -> time:
        if node.text is None and type(node.value) is not dict:
            raise self.mismatch(node, slot)
        try:
            return parse_time(_as_written(node))
        except ValueError as error:
            raise SourceError(node.at, f"{slot.name}: {error}") from None


class Day(Moment):
    native = (date,)

    def read(self, node: Node, slot: Slot) -> Any:
        moment = super().read(node, slot)
        if moment.time() != datetime.min.time():
            raise SourceError(node.at, f"{slot.name!r} takes a day without a time, not {node.shown()}.")
        return moment.date()


class Location(Shape):
    wanted = "a path"
    native = (str,)
    json_types = "string"

    def __init__(self, as_text: bool, jinja_may_be_absolute: bool = True) -> None:
        self.as_text = as_text
        self.absolute_starts = ("{{", "{%") if jinja_may_be_absolute else ()

    def read(self, node: Node, slot: Slot) -> Any:
        if (text := node.text) is None:
            raise self.mismatch(node, slot)
        guard = node.file.guard
        if "://" in text or text.startswith(self.absolute_starts):
            if guard:
                guard.allow_path(node.at, text if re.match(r"[\w+.-]+://", text) else f"/{text}")
            return text
        # Not normalized through Path, which would drop a final slash and touch any Jinja inside.
        path = os.path.join(node.folder, os.path.expanduser(text))  # noqa: PTH111, PTH118
        if "{" not in text:
            path = os.path.normpath(path) + ("/" if text.endswith("/") and text != "/" else "")
        if guard:
            guard.allow_path(node.at, path)
        return path if self.as_text else Path(path)


class Choice(Shape):
    def __init__(self, choices: Mapping[Any, Any]) -> None:
        self.choices = choices
        self.native = tuple({type(choice) for choice in choices})
        self.wanted = f"one of {', '.join(map(str, choices))}"

    def read(self, node: Node, slot: Slot) -> Any:
        if node.text is None:
            raise self.mismatch(node, slot)
        for written in (node.value, node.text, node.text.lower(), node.text.upper()):
            if written in self.choices:
                return self.choices[written]
        if slot.name == "trigger_rule" and node.text in legacy.RETIRED_TRIGGER_RULES:
            raise SourceError(node.at, legacy.renamed(node.text))
        hint = suggest(node.text, map(str, self.choices), f"It must be {self.wanted}.")
        raise SourceError(node.at, f"{slot.name!r} cannot be {node.shown()}.{hint}")

    def schema(self) -> dict[str, Any]:
        return {"enum": [choice for choice in self.choices if isinstance(choice, str | int)]}


class Class(Shape):
    wanted = "the import path of a class"
    json_types = "string"

    def read(self, node: Node, slot: Slot) -> Any:
        if not isinstance(node.value, str) or not isinstance(found := import_object(node), type):
            raise self.mismatch(node, slot)
        return found


class Validated(Shape):
    """A standard type that pydantic reads from text, such as `Decimal` or `UUID`."""

    json_types = "string number"

    def __init__(self, kind: type) -> None:
        self.adapter: TypeAdapter[Any] = TypeAdapter(kind)
        self.wanted = f"a {kind.__name__}"

    def read(self, node: Node, slot: Slot) -> Any:
        try:
            return self.adapter.validate_python(node.text or node.data())
        except ValidationError:
            raise self.mismatch(node, slot) from None
