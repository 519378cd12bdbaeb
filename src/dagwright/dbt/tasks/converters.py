"""Settings that are keyed by resource type, and calling a converter."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from dagwright.dbt.graph.model import DbtResourceType, Graph
from dagwright.language.extension import ArgumentError, TaskTemplate
from dagwright.language.problems import closest

T = TypeVar("T")

_OFFERED = ("dag", "task_group", "node", "task_id", "default", "asset")


def by_resource_type(setting: str, given: Mapping[Any, T] | None, graph: Graph) -> dict[str, T]:
    """Keys may be text or members of any enum. One that is not dbt's today is refused only if it looks mistyped."""
    known = {kind.value for kind in DbtResourceType}
    found = {}
    for key, value in (given or {}).items():
        name = str(getattr(key, "value", key))
        close = None if name in known else closest(name, [*known, "data_test"], cutoff=0.75)
        if close and all(node.resource_type != name for node in graph.nodes.values()):
            meant = close.removeprefix("data_")
            raise ArgumentError(f"dbt has no resource type {name!r}. Did you mean {meant!r}?", setting, name)
        found[name] = value
    return found


def as_function(kind: str, converter: Callable[..., Any] | TaskTemplate | None) -> Callable[..., Any]:
    """Return a function that takes all of `_OFFERED` by keyword."""
    if converter is None:
        return lambda **_: None
    if isinstance(converter, TaskTemplate):
        return lambda dag, task_group, node, task_id, **_: converter.build(
            dag=dag, task_group=task_group, task_id=task_id, names={"node": node.as_data()}
        )
    if not callable(converter):
        raise ArgumentError(f"A converter is a function or None, not {converter!r}.", "node_converters", kind)

    parameters = inspect.signature(converter).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    if unknown := [each.name for each in named if each.default is each.empty and each.name not in _OFFERED]:
        raise ArgumentError(
            f"The converter for {kind!r} needs {unknown[0]!r}, and converters are given only {', '.join(_OFFERED)}.",
            "node_converters",
            kind,
        )
    by_position = [each.name for each in named if each.kind is each.POSITIONAL_ONLY and each.name in _OFFERED]
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
    by_keyword = {*_OFFERED} if takes_all else {each.name for each in named}.intersection(_OFFERED)
    by_keyword.difference_update(by_position)
    return lambda **offered: converter(
        *(offered[name] for name in by_position), **{name: offered[name] for name in by_keyword}
    )
