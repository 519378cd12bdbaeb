"""A DAG's tasks and edges, in the order in which they are drawn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass
class Box:
    task_id: str
    kind: str
    groups: list[str]
    """The ids of the groups around it, outermost first."""
    upstream: list[str]
    downstream: list[str]


def boxes_of(dag: Any) -> list[Box]:
    """Each after its upstream tasks, and as soon after them as can be, which keeps lines short."""
    place = {task_id: index for index, task_id in enumerate(dag.task_dict)}
    boxes = {task_id: _box(task, place) for task_id, task in dag.task_dict.items()}
    waiting = {task_id: len(box.upstream) for task_id, box in boxes.items()}
    ready = [task_id for task_id in reversed(boxes) if not waiting[task_id]]
    ordered = []
    while ready:
        ordered.append(box := boxes[ready.pop()])
        for child in reversed(box.downstream):
            waiting[child] -= 1
            if not waiting[child]:
                ready.append(child)
    return ordered


def _box(task: Any, place: dict[str, int]) -> Box:
    groups: list[str] = []
    group = task.task_group
    while group is not None and group.group_id:
        groups.insert(0, group.group_id)
        group = group.parent_group
    is_mapped = hasattr(task, "partial_kwargs") or task.get_closest_mapped_task_group() is not None
    upstream, downstream = (
        sorted(ids, key=place.__getitem__) for ids in (task.upstream_task_ids, task.downstream_task_ids)
    )
    return Box(task.task_id, task.operator_name + (", mapped" if is_mapped else ""), groups, upstream, downstream)
