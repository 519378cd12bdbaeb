"""What must come before what, and the cycles that make it impossible."""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from dagwright.source.nodes import Node
from dagwright.source.problems import Mistake
from dagwright.spec.outline import Member, Outline

_LONGEST_CYCLE_SHOWN = 20
_Point = Member | tuple[Member]
"""A task, a group's start, or in a tuple a group's end."""


@dataclass(slots=True)
class Edge:
    upstream: Member
    downstream: Member
    written: Node
    inner_id: str | None = None
    """The id of one task inside the upstream member, when only that task is meant."""

    @property
    def depth(self) -> int:
        """How many groups hold both ends."""
        return len(set(self.upstream.ancestors).intersection(self.downstream.ancestors))


def in_order(outline: Outline, edges: Sequence[Edge]) -> list[Member]:
    """Each member after those that it waits for, and each group before its own members."""
    if not outline.groups:
        place = {task: index for index, task in enumerate(outline.tasks)}
        if all(place[edge.upstream] < place[edge.downstream] for edge in edges):
            return outline.tasks
    sorter: graphlib.TopologicalSorter[_Point] = graphlib.TopologicalSorter()
    written = {}
    for member in outline.members:
        sorter.add(_end(member), *([member] if member.is_group else []))
        if member.parent:
            sorter.add(member, member.parent)
            sorter.add(_end(member.parent), _end(member))
    for edge in edges:
        sorter.add(edge.downstream, _end(edge.upstream))
        written[_end(edge.upstream), edge.downstream] = edge.written
    try:
        return [each for each in sorter.static_order() if isinstance(each, Member)]
    except graphlib.CycleError as error:
        cycle = error.args[1]
    at = next(written[step] for step in itertools.pairwise(cycle) if step in written).at
    names = [(each if isinstance(each, Member) else each[0]).name for each in cycle]
    if len(names) > _LONGEST_CYCLE_SHOWN:
        names[_LONGEST_CYCLE_SHOWN // 2 : -_LONGEST_CYCLE_SHOWN // 2] = ["..."]
    raise Mistake(at, f"The dependencies form a cycle: {' -> '.join(names)}. Remove one of them.")


def _end(member: Member) -> _Point:
    return (member,) if member.is_group else member
