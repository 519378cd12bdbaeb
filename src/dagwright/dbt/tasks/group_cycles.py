"""Folders may depend on each other in a cycle, and task groups must not. So some tasks leave their folder's group."""

from collections import Counter
from collections.abc import Mapping
from graphlib import CycleError
from itertools import pairwise
from typing import Any

from dagwright.compat.sdk import TaskGroup
from dagwright.dbt.graph.ordering import parents_first


def break_group_cycles(group: Any, tasks: Mapping[str, Any]) -> None:
    """`tasks` are those in and below `group`. One that leaves its group keeps its id."""
    children = {name: child for name, child in group.children.items() if isinstance(child, TaskGroup)}
    home = {task.task_id: name for name, child in children.items() for task in child.iter_tasks()}
    parents = {task_id: sorted(task.upstream_task_ids & tasks.keys()) for task_id, task in tasks.items()}
    order = parents_first(parents) if children else []
    ranks = {name: rank for rank, name in enumerate(_order_of_groups(order, parents, home))}
    # Levels never fall along an edge. Each group has a whole one, and tasks outside the groups lie between.
    levels: dict[str, float] = {}
    for task_id in order:
        task, level = tasks[task_id], max((levels[each] for each in parents[task_id]), default=-1.0)
        if task_id in home and level <= ranks[home[task_id]]:
            levels[task_id] = ranks[home[task_id]]
            continue
        levels[task_id] = level // 1 + 0.5
        if task_id in home and task.get_closest_mapped_task_group() == next(group.iter_mapped_task_groups(), None):
            del task.task_group.children[task_id]
            task.task_group = None
            group.add(task)
    for name, child in children.items():
        if left := {task.task_id: task for task in child.iter_tasks()}:
            break_group_cycles(child, left)
        else:
            del group.children[name]


def _order_of_groups(order: list[str], parents: Mapping[str, list[str]], home: Mapping[str, str]) -> list[str]:
    """In a cycle, the link that stands for the fewest edges gives way."""
    links: dict[str, Counter[str]] = {name: Counter() for name in sorted(set(home.values()))}
    follows: dict[str, set[str]] = {}
    for task_id in order:
        earlier = {name for each in parents[task_id] for name in follows[each]}
        follows[task_id] = {home[task_id]} if task_id in home else earlier
        if task_id in home:
            links[home[task_id]].update(sorted(earlier - {home[task_id]}))
    while True:
        try:
            return parents_first(links)
        except CycleError as error:
            before, after = min(pairwise(error.args[1]), key=lambda link: links[link[1]][link[0]])
            del links[after][before]
