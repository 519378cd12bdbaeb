"""Shapes for values that hold others: collections, unions, records, callbacks and task definitions."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError
from dagwright.language.values.imports import import_own
from dagwright.language.values.reading import Mismatch, Shape, Slot, rendered_by
from dagwright.language.values.scalar_shapes import TEXT
from dagwright.language.values.signatures import operator_signature, signature_of
from dagwright.language.values.values import ANYTHING, Anything, callable_at, construct, is_object, read, read_each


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
            slot.is_providers
            and slot.template_endings is not None
            and re.fullmatch(r"(?s)\{\s*\".*\}\s*", node.text or "")
        ):
            return node.value  # JSON as text, which an argument that is rendered may also be.
        if type(node.value) is not dict:
            raise self.mismatch(node, slot)
        # Operators often promise dict[str, str] and take nested data.
        is_nested = self.entry is TEXT and any(type(each.value) in (dict, list) for each in node.children())
        is_nested = is_nested and not all(is_object(each) or each.text for each in node.children())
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
                if node.file.guard is not None:
                    node.file.guard.allow_shape(node, type(member))
                return member.read(node, slot)
            except SourceError as error:
                if failure is None and (kind in member.native or not isinstance(error, Mismatch)):
                    failure = error
        raise failure or self.mismatch(node, slot)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [member.schema() for member in self.members]}


class Record(Shape):
    """A dataclass, a pydantic or attrs model, or a Kubernetes model, written as a plain mapping."""

    native = (dict,)

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.wanted = f"a mapping of {kind.__name__}'s fields"

    def read(self, node: Node, slot: Slot) -> Any:
        if type(node.value) is not dict:
            raise self.mismatch(node, slot)
        return construct(self.kind, node, slot)

    def schema(self) -> dict[str, Any]:
        return {"type": "object", "title": self.kind.__name__}


class _Function(Shape):
    wanted = "the import path of a function"

    def read(self, node: Node, slot: Slot) -> Any:
        if isinstance(node.value, str):
            found = callable_at(node)
            return construct(found, node.holding({}), slot) if _is_notifier(found) else found
        if (path := node.get("callback")) is None:
            raise self.mismatch(node, slot)
        found, given = callable_at(path), node.without("callback")
        if _is_notifier(found):
            return construct(found, given, slot)
        keywords = slot.scope.read_keywords(signature_of(found), given.value, is_lenient=True)
        return functools.partial(found, **keywords)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [{"type": "string"}, {"type": "object", "required": ["callback"]}]}


def _is_notifier(found: object) -> bool:
    return isinstance(found, type) and hasattr(found, "notify")


FUNCTION = _Function()


class OperatorArguments(Shape):
    wanted = "a mapping of operator arguments"
    native = (dict,)
    json_types = "object"

    def __init__(self, path: str) -> None:
        self.path = path

    def read(self, node: Node, slot: Slot) -> Any:
        if type(node.value) is not dict:
            raise self.mismatch(node, slot)
        operator_class = import_own(self.path, node)
        return slot.scope.read_keywords(operator_signature(operator_class), node.value, rendered_by(operator_class))


class TaskDefinition(Shape):
    wanted = "a task definition"
    native = (dict,)
    json_types = "object"

    def read(self, node: Node, slot: Slot) -> Any:
        if type(node.value) is not dict or slot.scope.make_template is None:
            raise self.mismatch(node, slot)
        return slot.scope.make_template(node)
