"""Values follow annotations: the shape that each annotation stands for."""

import collections.abc as abc
import dataclasses
import enum
import inspect
import os
import types
import typing
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args, get_origin

from dagwright.language.extension import ArgumentsOf, TaskTemplate
from dagwright.language.values import compound_shapes as compound
from dagwright.language.values import scalar_shapes as scalar
from dagwright.language.values.reading import Shape
from dagwright.language.values.values import ANYTHING

_SCALAR_SHAPES: dict[Any, Shape] = {
    str: scalar.TEXT,
    int: scalar.WholeNumber(),
    float: scalar.Number(),
    bool: scalar.Flag(),
    timedelta: scalar.Duration(),
    datetime: scalar.Moment(),
    date: scalar.Day(),
    time: scalar.TimeOfDay(),
    type: scalar.Class(),
}
_READ_BY_PYDANTIC = frozenset({"bytes", "Decimal", "Pattern", "UUID", "ZoneInfo"})
_COLLECTIONS: dict[Any, Callable[[Iterable[Any]], Any]] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable, abc.Container), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    frozenset: frozenset,
}


def shape_of(annotation: Any) -> Shape:
    try:
        return _cached_shape(annotation)
    except TypeError:  # Its `Annotated` metadata cannot be hashed.
        return _shape(annotation)


def _shape(annotation: Any) -> Shape:
    if isinstance(annotation, Shape):
        return annotation
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        marks = [mark for mark in inner[1:] if isinstance(mark, ArgumentsOf | Shape)]
        if marks and isinstance(marks[0], ArgumentsOf):
            return compound.OperatorArguments(marks[0].operator)
        return shape_of(marks[0] if marks else inner[0])
    if origin in (typing.Union, types.UnionType):
        return _union([member for member in inner if member is not type(None)])
    if origin is Literal:
        return scalar.Choice({getattr(choice, "value", choice): choice for choice in inner})
    if wrapped := getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None):
        return shape_of(wrapped)
    kind = origin or annotation
    return _class_shape(kind, inner) if isinstance(kind, type) and kind not in (Any, object) else ANYTHING


_cached_shape = lru_cache(maxsize=4096)(_shape)


def _union(members: list[Any]) -> Shape:
    shapes = [shape_of(member) for member in members]
    if scalar.TEXT in shapes and any(isinstance(shape, scalar.Location) for shape in shapes):
        shapes = [shape for shape in shapes if shape is not scalar.TEXT and not isinstance(shape, scalar.Location)]
        shapes.append(scalar.Location(as_text=True))
    if ANYTHING in shapes:
        return ANYTHING
    understood = [shape for shape in shapes if not isinstance(shape, compound.Opaque)] or shapes[:1]
    return understood[0] if len(understood) == 1 else compound.OneOf(understood)


def _class_shape(kind: type, inner: tuple[Any, ...]) -> Shape:
    if kind in _SCALAR_SHAPES:
        return _SCALAR_SHAPES[kind]
    if kind is abc.Callable:  # type: ignore[comparison-overlap]
        return compound.FUNCTION
    if kind in _COLLECTIONS or (kind is tuple and (not inner or inner[-1] is ...)):
        return compound.Items(shape_of(inner[0]) if inner else ANYTHING, _COLLECTIONS.get(kind, tuple))
    if kind is tuple:
        return compound.Row([shape_of(each) for each in inner])
    if issubclass(kind, abc.Mapping):
        return compound.Table(shape_of(inner[1]), inner[0] is str) if len(inner) == 2 else compound.Table(ANYTHING)
    return _object_shape(kind)


def _object_shape(kind: type) -> Shape:
    if issubclass(kind, enum.Enum):
        return scalar.Choice({member.value: member for member in kind})
    if kind is os.PathLike or kind.__module__.startswith("pathlib"):
        return scalar.Location(as_text=False)
    if kind is TaskTemplate:
        return compound.TaskDefinition()
    if kind.__name__ in _READ_BY_PYDANTIC:
        return scalar.Validated(kind)
    is_record = dataclasses.is_dataclass(kind) or any(
        hasattr(kind, mark) for mark in ("openapi_types", "model_fields", "__attrs_attrs__", "_fields")
    )
    if (is_record and not inspect.isabstract(kind)) or kind.__name__ == "relativedelta":
        return compound.Record(kind)
    return compound.Opaque()
