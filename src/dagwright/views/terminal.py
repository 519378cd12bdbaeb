"""A DAG as text: a row for each task, and a line down from it to each task that waits for it.

A hollow mark is a task that waits for nothing.
"""

from __future__ import annotations

from dagwright.views.graph import Box

_MOST_LANES = 24
# By whether the line goes on below this row, and then by its place in the row's link: left end, middle, right end.
_JOINTS = {True: "├┼┤", False: "╰┴╯"}


def draw_text(boxes: list[Box]) -> str:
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
