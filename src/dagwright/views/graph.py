"""A DAG's tasks and edges in drawing order, as text and as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_MOST_LANES = 24
# By whether the line goes on below this row, and then by its place in the row's link: left end, middle, right end.
_JOINTS = {True: "├┼┤", False: "╰┴╯"}


@dataclass
class Box:
    task_id: str
    kind: str
    groups: list[str]
    """The ids of the groups around it, outermost first."""
    upstream: list[str]
    downstream: list[str]


def boxes_of(dag: Any) -> list[Box]:
    position = {task_id: index for index, task_id in enumerate(dag.task_dict)}
    return in_drawing_order({task_id: _box(task, position) for task_id, task in dag.task_dict.items()})


def in_drawing_order(boxes: dict[str, Box]) -> list[Box]:
    """Each after its upstream ones, and as soon after them as can be, which keeps lines short."""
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


def _box(task: Any, position: dict[str, int]) -> Box:
    groups: list[str] = []
    group = task.task_group
    while group is not None and group.group_id:
        groups.insert(0, group.group_id)
        group = group.parent_group
    is_mapped = hasattr(task, "partial_kwargs") or task.get_closest_mapped_task_group() is not None
    upstream, downstream = (
        sorted(ids, key=position.__getitem__) for ids in (task.upstream_task_ids, task.downstream_task_ids)
    )
    return Box(task.task_id, task.operator_name + (", mapped" if is_mapped else ""), groups, upstream, downstream)


def draw_mermaid(boxes: list[Box]) -> str:
    # Numbered, because an id such as `end` or `a-->b` would be Mermaid's own syntax.
    numbers = {box.task_id: f"t{index}" for index, box in enumerate(boxes)}
    edges = [f"  {numbers[parent]} --> {numbers[box.task_id]}" for box in boxes for parent in box.upstream]
    return "\n".join(["flowchart LR", *_level(boxes, 0, numbers), *edges])


def _level(boxes: list[Box], depth: int, numbers: dict[str, str]) -> Iterator[str]:
    indent = "  " * (depth + 1)
    groups: dict[str, list[Box]] = {}
    for box in boxes:
        if len(box.groups) > depth:
            groups.setdefault(box.groups[depth], []).append(box)
        else:
            name = box.task_id.removeprefix(f"{box.groups[-1]}." if depth else "")
            yield f'{indent}{numbers[box.task_id]}["{_text(name)}<br><small>{_text(box.kind)}</small>"]'
    for group, members in groups.items():
        yield f'{indent}subgraph g{depth}{numbers[members[0].task_id]}["{_text(group.rpartition(".")[2])}"]'
        yield from _level(members, depth + 1, numbers)
        yield f"{indent}end"


def _text(text: str) -> str:
    return re.sub(r"[^\w .,-]|_(?=_)", lambda found: f"#{ord(found[0])};", text)


def draw_text(boxes: list[Box]) -> str:
    """A hollow mark is a task that waits for nothing."""
    rows = _rows(boxes)
    if rows is None:  # Too wide to follow by eye.
        return "\n".join(
            f"{box.task_id} ({box.kind})" + (f" after {', '.join(box.upstream)}" if box.upstream else "")
            for box in boxes
        )
    lanes, names = max(map(len, rows), default=0), max((len(box.task_id) for box in boxes), default=0)
    return "\n".join(
        f"{row:<{lanes}}  {box.task_id:<{names}}  {box.kind}" for row, box in zip(rows, boxes, strict=True)
    )


def _rows(boxes: list[Box]) -> list[str] | None:
    lanes: dict[str, int] = {}
    unreached = {box.task_id: len(box.downstream) for box in boxes}
    rows = []
    for box in boxes:
        busy = set(lanes.values())
        joints = {}
        for parent in box.upstream:
            unreached[parent] -= 1
            joints[lanes[parent] if unreached[parent] else lanes.pop(parent)] = bool(unreached[parent])
        freed = [lane for lane, goes_on in joints.items() if not goes_on]
        own = min(freed or set(range(len(busy) + 1)) - busy)
        if own >= _MOST_LANES:
            return None
        rows.append(_row(own, joints, busy))
        if box.downstream:
            lanes[box.task_id] = own
    return rows


def _row(own: int, joints: dict[int, bool], busy: set[int]) -> str:
    left, right = min([own, *joints]), max([own, *joints])
    cells = []
    for lane in range(max([own, *busy]) + 1):
        if lane == own:
            mark = "●" if joints else "○"
        elif lane in joints:
            mark = _JOINTS[joints[lane]][(lane > left) + (lane == right)]
        else:
            mark = "│" if lane in busy else "─" if left < lane < right else " "
        cells.append(mark + ("─" if left <= lane < right else " "))
    return "".join(cells).rstrip()
