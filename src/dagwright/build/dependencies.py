"""`dependencies`, resolved and then wired."""

from __future__ import annotations

from typing import Any

from dagwright.build.site import Site
from dagwright.engine.building import link_ends, link_tasks
from dagwright.engine.sdk import TaskGroup
from dagwright.source.nodes import Node
from dagwright.source.problems import Mistake
from dagwright.source.spelling import suggest
from dagwright.spec.ordering import Edge
from dagwright.spec.outline import Member

_LONGEST_ID = 250
"""Airflow's limit."""


def find_dependencies(member: Member, site: Site) -> list[Edge]:
    edges = []
    for node in member.dependencies:
        with site.report:
            edges.append(_edge(node.name("A dependency"), node, member, site))
    return edges


def _edge(name: str, node: Node, member: Member, site: Site) -> Edge:
    outer = name if len(name) <= _LONGEST_ID else ""
    while outer:
        upstream = site.outline.find(outer, member, node)
        if upstream and outer == name:
            return Edge(upstream, member, node)
        if upstream and not upstream.is_group:
            return Edge(upstream, member, node, inner_id=name[len(outer) + 1 :])
        outer = outer.rpartition(".")[0]
    hint = f" Write a list: [{name}]." if "," in name else site.outline.suggest(name)
    raise Mistake(node.at, f"There is no task or group {name!r}.{hint}")


def wire(edges: list[Edge], site: Site) -> None:
    around_groups = []
    for edge in edges:
        upstream, downstream = site.built.get(edge.upstream), site.built.get(edge.downstream)
        if upstream is None or downstream is None:
            continue
        if edge.inner_id or isinstance(upstream.node, TaskGroup) or isinstance(downstream.node, TaskGroup):
            around_groups.append(edge)
        else:
            link_tasks(upstream.node, downstream.node)
    if around_groups:
        groups = _GroupWiring(edges, site)
        # A group is joined through its first and last tasks, so the edges inside it must come first.
        for edge in sorted(around_groups, key=lambda each: -each.depth):
            with site.report:
                groups.link(edge)


class _GroupWiring:
    """Walks each group once, however many edges meet it."""

    def __init__(self, edges: list[Edge], site: Site) -> None:
        self.built = site.built
        self.into: dict[Member, list[Edge]] = {}
        for edge in edges:
            self.into.setdefault(edge.downstream, []).append(edge)
        self._ends: dict[int, tuple[list[Any], list[Any]]] = {}
        self._contents: dict[Member, dict[str, Any]] = {}

    def link(self, edge: Edge) -> None:
        child = self.built[edge.downstream].node
        for parent in self._parents(edge):
            link_ends(parent, self._ends_of(parent)[1], child, self._ends_of(child)[0])

    def _ends_of(self, node: Any) -> tuple[list[Any], list[Any]]:
        if id(node) not in self._ends:
            self._ends[id(node)] = (node.roots, node.leaves)
        return self._ends[id(node)]

    def _parents(self, edge: Edge) -> list[Any]:
        """An empty group passes its own dependencies on, so that order survives it."""
        found, pending, seen = [], [edge], set()
        while pending:
            edge = pending.pop()
            if edge.upstream not in self.built or (edge.upstream, edge.inner_id) in seen:
                continue
            seen.add((edge.upstream, edge.inner_id))
            found.append(node := self._inner(edge) if edge.inner_id else self.built[edge.upstream].node)
            if not self._ends_of(node)[0]:
                holders = (edge.upstream, *edge.upstream.ancestors)
                pending += [each for member in holders for each in self.into.get(member, ())]
        return found

    def _inner(self, edge: Edge) -> Any:
        if edge.upstream not in self._contents:
            self._contents[edge.upstream] = _contents(self.built[edge.upstream].node)
        inside = self._contents[edge.upstream]
        if edge.inner_id not in inside:
            hint = suggest(edge.inner_id, inside)
            raise Mistake(edge.written.at, f"{edge.upstream.name!r} holds no task {edge.inner_id!r}.{hint}")
        return inside[edge.inner_id]


def _contents(node: Any) -> dict[str, Any]:
    if not isinstance(node, TaskGroup):
        return {}
    inside = {task.task_id: task for task in node} | node.get_task_group_dict()
    return {str(name).removeprefix(f"{node.group_id}."): each for name, each in inside.items()}
