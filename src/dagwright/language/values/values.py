"""Reads a node by its shape, or as the Python object that `__type__` and its relatives describe."""

import contextlib
import functools
import math
import operator
import re
from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import Any

from dagwright.language.extension import locate_error
from dagwright.language.parse import limits
from dagwright.language.parse.nodes import Node, PythonName
from dagwright.language.problems import SourceError, raise_all
from dagwright.language.values.imports import CALLABLES, USER_ERRORS, import_object
from dagwright.language.values.keys import only_keys
from dagwright.language.values.reading import Shape, Slot, rendered_by
from dagwright.language.values.scalar_shapes import Location
from dagwright.language.values.signatures import signature_of

_YAML_SCALARS = frozenset({str, int, float, bool, date, datetime, bytes})
_CONDITIONS = {"__and__": (operator.and_, " & "), "__or__": (operator.or_, " | ")}
_MARKS = frozenset({"__type__", "__args__", "__join__", *_CONDITIONS})


def read(node: Node, shape: Shape, slot: Slot) -> Any:
    value = node.value
    kind = type(value)
    if node.file.guard is not None:
        node.file.guard.allow_shape(node, type(shape))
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
    if kind is dict and is_object(node):
        return read_object(node, shape, slot)
    if kind is dict or kind is list:
        return shape.read(node, slot)
    if hasattr(kind, "iter_references"):  # A task's output, or a mapped group's item.
        if (guard := node.file.guard) and isinstance(shape, Location) and not guard.lists_all("files"):
            raise guard.refusal(node.at, "a path that is computed", "Write the path itself.")
    elif value is not None:
        slot.scope.has_objects = True
    return import_object(node) if kind is PythonName else value


def _refuse_octal(node: Node, slot: Slot) -> None:
    """Only of a file's permissions is it clear that `0644` means what YAML makes of it."""
    key = str(getattr(node.key_event, "value", slot.name))
    if re.fullmatch("0[0-7]+", node.written or "") and not re.search("(?i)mode|mask|perm", key):
        advice = "Put it in quotes if it is text, or write it without the leading zero."
        raise SourceError(node.at, f"YAML reads {node.written} as the octal number {node.value}. {advice}")


def read_each(nodes: Iterable[Node], shape: Shape, slot: Slot) -> list[Any]:
    results, errors = [], []
    for node in nodes:
        try:
            results.append(read(node, shape, slot))
        except SourceError as error:
            errors.append(error)
            if len(errors) == limits.ERRORS:
                break
    raise_all(errors)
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


ANYTHING = Anything()


def is_object(node: Node) -> bool:
    return type(node.value) is dict and not _MARKS.isdisjoint(node.value)


def unwrap_list(node: Node) -> Node:
    """`{__type__: builtins.list, items: [...]}` is a long way to write a list."""
    factory, items = node.get("__type__"), node.get("items")
    return node.holding(items.items()) if factory and items and factory.value == "builtins.list" else node


def read_object(node: Node, shape: Shape, slot: Slot) -> Any:
    if (unwrapped := unwrap_list(node)) is not node:
        return read(unwrapped, shape, slot)
    if "__type__" in node.value:
        return _instantiate(node, slot)
    mark = next(key for key in node.value if key in _MARKS)
    if mark == "__args__":
        raise SourceError(node.value[mark].key_at, "'__args__' needs a '__type__' beside it.")
    parts = operands(node, mark)
    if mark == "__join__":
        text = "".join(part.text or str(read(part, ANYTHING, slot)) for part in parts)
        return read(node.holding(text), shape, slot)
    combine, sign = _CONDITIONS[mark]
    made = read_each(parts, ANYTHING, slot)
    # What comes of plain data would not be read by the argument's shape, which is where a path is judged.
    if (guard := node.file.guard) and any(isinstance(each, ANYTHING.native) for each in made):
        raise guard.refusal(node.value[mark].key_at, f"{mark!r} of anything but objects here")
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
    factory = callable_at(node.value["__type__"])
    listed = node.get("__args__")
    positional = read_each(unwrap_list(listed).items(), ANYTHING, slot) if listed else []
    made = construct(factory, node.without("__type__", "__args__"), slot, positional, is_lenient=True)
    if isinstance(made, datetime) and made.tzinfo is None and slot.name.endswith("_date"):
        return made.replace(tzinfo=slot.scope.zone)
    kind: Any = type(made)
    if kind.__repr__ is object.__repr__ and not callable(made):
        # Airflow stores an unknown object as its text. With an address in it, each parse would be a new DAG version.
        with contextlib.suppress(TypeError):
            kind.__repr__ = lambda self: f"<{type(self).__qualname__}>"
    return made


def callable_at(node: Node, sections: tuple[str, ...] = CALLABLES) -> Callable[..., Any]:
    found = node.value if callable(node.value) else import_object(node, sections)
    if not callable(found):
        raise SourceError(node.at, f"{node.text!r} is a {type(found).__name__}, not a function or class.")
    return found  # type: ignore[no-any-return]


def construct(
    factory: Callable[..., Any], node: Node, slot: Slot, positional: list[Any] | None = None, is_lenient: bool = False
) -> Any:
    """Call `factory` with a mapping's entries as its keyword arguments."""
    slot.scope.has_objects = True
    signature = signature_of(factory)
    entries = node.mapping(f"The arguments of {signature.title}")
    keywords = slot.scope.read_keywords(signature, entries, rendered_by(factory, slot), is_lenient)
    if not positional and not is_lenient:
        signature.require(keywords, node.key_at)
    try:
        return factory(*positional or (), **keywords)
    except USER_ERRORS as error:
        raise locate_error(error, signature.title, entries, node.key_at) from error


def read_call(node: Node, what: str, slot: Slot) -> Any:
    """An object written as `{callable, params}`, or with `__type__`."""
    if is_object(node) or type(node.value) not in (dict, list, str, int, float):
        return read(node, ANYTHING, slot)
    only_keys(node, what, ("callable",), ("params",))
    return construct(callable_at(node.value["callable"]), node.get("params") or node.holding({}), slot)
