"""`for_each`: one definition, repeated at parse time."""

from __future__ import annotations

import itertools
import math

from dagwright.source import limits
from dagwright.source.nodes import Node, weight
from dagwright.source.placeholders import Budget, Names
from dagwright.source.problems import Mistake


def combinations(definition: Node, budget: Budget) -> list[Names]:
    """The names for each copy of a DAG, group or task. Without `for_each` there is one copy, with no names."""
    for_each = definition.value.get("for_each")
    if for_each is None:
        return [{}]
    lists = _lists(for_each)
    copies = math.prod(map(len, lists.values()))
    if copies > limits.FOR_EACH_COPIES:
        raise Mistake(for_each.key_at, f"for_each makes more than the limit of {limits.FOR_EACH_COPIES:,} copies.")
    body = definition.without("for_each")
    if copies * _weight_when_repeated(body) > budget.values:
        budget.spend(budget.values + 1, for_each)
    budget.spend(copies * weight(body), for_each)
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _lists(for_each: Node) -> dict[str, list[Node]]:
    if type(for_each.value) is not dict or not for_each.value:
        raise Mistake(for_each.at, "for_each takes names with lists of values, such as {table: [orders, users]}.")
    for name, values in for_each.value.items():
        if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
            raise Mistake(values.key_at, f"{name!r} cannot be a for_each name. Use letters, digits and underscores.")
        if type(values.value) is not list:
            raise Mistake(values.at, f"for_each needs a list of values for {name!r}, not {values.shown()}.")
    return {name: values.value for name, values in for_each.value.items()}


def _weight_when_repeated(body: Node) -> int:
    """Counts a DAG's repeated tasks in advance, so that too many are refused before the first is built."""
    total = weight(body)
    for task in tasks.children() if (tasks := body.get("tasks")) else []:
        if for_each := task.get("for_each"):
            copies = math.prod(len(values.items()) for values in for_each.children())
            total += copies * weight(task.without("for_each"))
    return total
