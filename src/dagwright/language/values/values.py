"""Reads a node by a shape; and the shapes of plain data and of collections."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import Any

from dagwright.language.parse import limits
from dagwright.language.parse.nodes import Node, PythonName
from dagwright.language.problems import SourceError, raise_all
from dagwright.language.values import objects
from dagwright.language.values.imports import import_object
from dagwright.language.values.reading import Mismatch, Shape, Slot
from dagwright.language.values.scalar_shapes import TEXT

_YAML_SCALARS = frozenset({str, int, float, bool, date, datetime, bytes})


def read(node: Node, shape: Shape, slot: Slot) -> Any:
    value = node.value
    kind = type(value)
    if shape.reads_objects:
        return shape.read(node, slot)
    if kind in _YAML_SCALARS:
        if "\0" in value if kind is str else kind is float and not math.isfinite(value):
            slot.scope.unstorable.append(node)
        if kind is str and str not in shape.native and slot.is_template(value):
            return value
        result = shape.read(node, slot)
        if kind is int and result is value and value > 7:
            _refuse_octal(node, slot)
        return result
    if kind is dict and objects.is_object(node):
        return objects.read_object(node, shape, slot)
    if kind is dict or kind is list:
        return shape.read(node, slot)
    if value is not None:
        slot.scope.has_objects = True
    return import_object(node) if kind is PythonName else value


def _refuse_octal(node: Node, slot: Slot) -> None:
    """Only of a file's permissions is it clear that `0644` means what YAML makes of it."""
    key = str(getattr(node.key_event, "value", slot.name))
    if re.fullmatch("0[0-7]+", node.written or "") and not re.search("(?i)mode|mask|perm", key):
        advice = "Put it in quotes if it is text, or write it without the leading zero."
        raise SourceError(node.at, f"YAML reads {node.written} as the octal number {node.value}. {advice}")


def read_each(nodes: Iterable[Node], shape: Shape, slot: Slot) -> list[Any]:
    results, mistakes = [], []
    for node in nodes:
        try:
            results.append(read(node, shape, slot))
        except SourceError as mistake:
            mistakes.append(mistake)
            if len(mistakes) == limits.MISTAKES:
                break
    raise_all(mistakes)
    return results


class Anything(Shape):
    """Data as YAML read it. With `dates_as_text` it is data that JSON can hold."""

    native = (*_YAML_SCALARS, list, dict)

    def __init__(self, dates_as_text: bool = False) -> None:
        self.dates_as_text = dates_as_text

    def read(self, node: Node, slot: Slot) -> Any:
        if type(node.value) is dict:
            return dict(zip(node.value, read_each(node.value.values(), self, slot), strict=True))
        if type(node.value) is list:
            return read_each(node.value, self, slot)
        return (node.text or str(node.value)) if self.dates_as_text and isinstance(node.value, date) else node.value

    def schema(self) -> dict[str, Any]:
        return {}


ANYTHING = Anything()


class Opaque(Anything):
    """A class that we cannot make from data. Some take a mapping in its place, as Google's messages do."""

    native = ()


class Items(Shape):
    native = (list,)

    def __init__(self, item: Shape, collect: Callable[[Iterable[Any]], Any] = list) -> None:
        self.item = item
        self.collect = collect
        self.wanted = "a list"

    def read(self, node: Node, slot: Slot) -> Any:
        if type(node.value) is dict and isinstance(self.item, Anything):
            return ANYTHING.read(node, slot)  # A mapping is a collection too.
        if self.item is TEXT and ", " in (node.written or "") and slot.template_endings is None:
            raise SourceError(
                node.at, f"{slot.name!r} takes a list: [{node.written}]. For one item with a comma, quote it."
            )
        for item in node.items():
            if item.value is None and self.item is TEXT:
                raise SourceError(item.at, f"{slot.name!r} has an empty item.")
        try:
            return self.collect(read_each(node.items(), self.item, slot))
        except Mismatch:
            if type(node.value) is list:
                raise
            raise self.mismatch(node, slot) from None
        except TypeError:
            raise SourceError(node.at, f"{slot.name!r} is a set, so it cannot hold lists or mappings.") from None

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [{"type": "array", "items": self.item.schema()}, self.item.schema()]}


class Row(Shape):
    native = (list,)

    def __init__(self, items: list[Shape]) -> None:
        self.items = items
        self.wanted = f"a list of {len(items)} values"

    def read(self, node: Node, slot: Slot) -> Any:
        if type(node.value) is not list or len(node.value) != len(self.items):
            raise self.mismatch(node, slot)
        return tuple(read(item, shape, slot) for item, shape in zip(node.value, self.items, strict=True))

    def schema(self) -> dict[str, Any]:
        return {"type": "array", "minItems": len(self.items), "maxItems": len(self.items)}


class Table(Shape):
    wanted = "a mapping"
    native = (dict,)

    def __init__(self, entry: Shape, has_text_keys: bool = False) -> None:
        self.entry = entry
        self.has_text_keys = has_text_keys

    def read(self, node: Node, slot: Slot) -> Any:
        if (
            slot.is_foreign
            and slot.template_endings is not None
            and re.fullmatch(r"(?s)\{\s*\".*\}\s*", node.text or "")
        ):
            return node.value  # JSON as text, which an argument that is rendered may also be.
        if type(node.value) is not dict:
            raise self.mismatch(node, slot)
        # Operators often promise dict[str, str] and take nested data.
        is_nested = self.entry is TEXT and any(type(each.value) in (dict, list) for each in node.children())
        is_nested = is_nested and not all(objects.is_object(each) or each.text for each in node.children())
        entries = read_each(node.children(), ANYTHING if is_nested else self.entry, slot)
        keys = [each.key_text(key) for key, each in node.value.items()] if self.has_text_keys else node.value
        return dict(zip(keys, entries, strict=True))

    def schema(self) -> dict[str, Any]:
        return {"type": "object", "additionalProperties": {} if self.entry is TEXT else self.entry.schema()}


class OneOf(Shape):
    def __init__(self, members: list[Shape]) -> None:
        # Text takes every scalar and a list takes any lone value, so they get their turn last.
        self.members = sorted(members, key=lambda each: (isinstance(each, Items), each is TEXT, len(each.native)))
        self.native = tuple(kind for member in members for kind in member.native)
        self.wanted = " or ".join(dict.fromkeys(member.wanted for member in members))

    def read(self, node: Node, slot: Slot) -> Any:
        kind = type(node.value)
        failure = None
        for member in sorted(self.members, key=lambda each: kind not in each.native):
            try:
                return member.read(node, slot)
            except SourceError as mistake:
                if failure is None and (kind in member.native or not isinstance(mistake, Mismatch)):
                    failure = mistake
        raise failure or self.mismatch(node, slot)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [member.schema() for member in self.members]}
