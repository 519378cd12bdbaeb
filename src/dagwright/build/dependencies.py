"""`dependencies`, resolved and then wired."""

from __future__ import annotations

from typing import Any

from dagwright.build.site import Site
from dagwright.engine.building import link_tasks
from dagwright.engine.sdk import TaskGroup
from dagwright.source.nodes import Node
from dagwright.source.problems import Mistake, suggest
from dagwright.spec.ordering import Edge
from dagwright.spec.outline import Member


def find_dependencies(member: Member, site: Site) -> list[Edge]:
    edges = []
    for node in member.dependencies:
        with site.report:
            edges.append(_edge(node.name("A dependency"), node, member, site))
    return edges


def _edge(name: str, node: Node, member: Member, site: Site) -> Edge:
    outer = name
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
    """Airflow joins a group through its first and last tasks of the moment, so inner edges must come first."""
    around_groups = []
    for edge in edges:
        upstream, downstream = site.built.get(edge.upstream), site.built.get(edge.downstream)
        if upstream is None or downstream is None:
            continue
        if edge.inner_id or isinstance(upstream.node, TaskGroup) or isinstance(downstream.node, TaskGroup):
            around_groups.append(edge)
        else:
            link_tasks(upstream.node, downstream.node)
    into: dict[Member, list[Edge]] = {}
    for edge in edges if around_groups else ():
        into.setdefault(edge.downstream, []).append(edge)
    for edge in sorted(around_groups, key=lambda each: -each.depth):
        with site.report:
            for upstream_node in _upstream_nodes(edge, into, site):
                site.built[edge.downstream].node.set_upstream(upstream_node)


def _upstream_nodes(edge: Edge, into: dict[Member, list[Edge]], site: Site) -> list[Any]:
    """An empty group passes its own dependencies on, so that order survives it."""
    found, pending, seen = [], [edge], set()
    while pending:
        edge = pending.pop()
        if edge.upstream not in site.built or (edge.upstream, edge.inner_id) in seen:
            continue
        seen.add((edge.upstream, edge.inner_id))
        found.append(node := _inner(edge, site) if edge.inner_id else site.built[edge.upstream].node)
        if isinstance(node, TaskGroup) and next(iter(node), None) is None:
            pending += [each for member in (edge.upstream, *edge.upstream.ancestors) for each in into.get(member, ())]
    return found


def _inner(edge: Edge, site: Site) -> Any:
    outer = site.built[edge.upstream].node
    inside = {}
    if isinstance(outer, TaskGroup):
        inside = {task.task_id: task for task in outer} | outer.get_task_group_dict()
        inside = {str(name).removeprefix(f"{outer.group_id}."): each for name, each in inside.items()}
    if edge.inner_id not in inside:
        hint = suggest(edge.inner_id, inside)
        raise Mistake(edge.written.at, f"{edge.upstream.name!r} holds no task {edge.inner_id!r}.{hint}")
    return inside[edge.inner_id]
