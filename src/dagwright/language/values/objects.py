"""Python objects in YAML: `__type__` and its relatives, records written as mappings, and callables."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable
from datetime import datetime
from typing import Any

from dagwright.language.extension import locate_error
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError
from dagwright.language.values import arguments, values
from dagwright.language.values.imports import USER_ERRORS, import_object
from dagwright.language.values.reading import Shape, Slot
from dagwright.language.values.signatures import signature_of

_CONDITIONS = {"__and__": (operator.and_, " & "), "__or__": (operator.or_, " | ")}
_MARKS = frozenset({"__type__", "__args__", "__join__", *_CONDITIONS})


def is_object(node: Node) -> bool:
    return type(node.value) is dict and not _MARKS.isdisjoint(node.value)


def unwrap_list(node: Node) -> Node:
    """`{__type__: builtins.list, items: [...]}` is a long way to write a list."""
    maker, items = node.get("__type__"), node.get("items")
    return node.holding(items.items()) if maker and items and maker.value == "builtins.list" else node


def read_object(node: Node, shape: Shape, slot: Slot) -> Any:
    if (unwrapped := unwrap_list(node)) is not node:
        return values.read(unwrapped, shape, slot)
    if "__type__" in node.value:
        return _instantiate(node, slot)
    mark = next(key for key in node.value if key in _MARKS)
    if mark == "__args__":
        raise SourceError(node.value[mark].key_at, "'__args__' needs a '__type__' beside it.")
    parts = operands(node, mark)
    if mark == "__join__":
        text = "".join(part.text or str(values.read(part, values.ANYTHING, slot)) for part in parts)
        return values.read(node.holding(text), shape, slot)
    combine, sign = _CONDITIONS[mark]
    made = values.read_each(parts, values.ANYTHING, slot)
    try:
        return functools.reduce(combine, made)
    except TypeError:
        return f"({sign.join(map(str, made))})"


def operands(node: Node, mark: str) -> list[Node]:
    for key, entry in node.value.items():
        if key != mark:
            raise SourceError(entry.key_at, f"{key!r} cannot stand beside {mark!r}. Put it inside the list.")
    if not (parts := unwrap_list(node.value[mark]).items()):
        raise SourceError(node.value[mark].key_at, f"{mark!r} needs a list with at least one item.")
    return parts


def _instantiate(node: Node, slot: Slot) -> Any:
    maker = callable_at(node.value["__type__"])
    listed = node.get("__args__")
    positional = values.read_each(unwrap_list(listed).items(), values.ANYTHING, slot) if listed else []
    made = construct(maker, node.without("__type__", "__args__"), slot, positional, is_lenient=True)
    if isinstance(made, datetime) and made.tzinfo is None and slot.name.endswith("_date"):
        return made.replace(tzinfo=slot.scope.zone)
    kind: Any = type(made)
    if kind.__repr__ is object.__repr__ and not callable(made):
        # Airflow stores an unknown object as its text. With an address in it, each parse would be a new DAG version.
        with contextlib.suppress(TypeError):
            kind.__repr__ = lambda self: f"<{type(self).__qualname__}>"
    return made


def callable_at(node: Node) -> Callable[..., Any]:
    found = node.value if callable(node.value) else import_object(node)
    if not callable(found):
        raise SourceError(node.at, f"{node.text!r} is a {type(found).__name__}, not a function or class.")
    return found  # type: ignore[no-any-return]


def construct(
    maker: Callable[..., Any], node: Node, slot: Slot, positional: list[Any] | None = None, is_lenient: bool = False
) -> Any:
    """Call `maker` with a mapping's entries as its keyword arguments."""
    slot.scope.has_objects = True
    signature = signature_of(maker)
    entries = node.mapping(f"The arguments of {signature.title}")
    keywords = arguments.read_keywords(
        signature, entries, slot.scope, rendered=arguments.rendered_by(maker, slot), is_lenient=is_lenient
    )
    if not positional and not is_lenient:
        arguments.require(signature, keywords, node.key_at)
    try:
        return maker(*positional or (), **keywords)
    except USER_ERRORS as error:
        raise locate_error(error, signature.title, entries, node.key_at) from error


def read_call(node: Node, what: str, slot: Slot) -> Any:
    """An object written as `{callable, params}`, or with `__type__`."""
    if is_object(node) or type(node.value) not in (dict, list, str, int, float):
        return values.read(node, values.ANYTHING, slot)
    arguments.only_keys(node, what, ("callable",), ("params",))
    return construct(callable_at(node.value["callable"]), node.get("params") or node.holding({}), slot)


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
        keywords = arguments.read_keywords(signature_of(found), given.value, slot.scope, is_lenient=True)
        return functools.partial(found, **keywords)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [{"type": "string"}, {"type": "object", "required": ["callback"]}]}


def _is_notifier(found: object) -> bool:
    return isinstance(found, type) and hasattr(found, "notify")


FUNCTION = _Function()
