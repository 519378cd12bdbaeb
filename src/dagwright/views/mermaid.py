"""A DAG as a Mermaid flowchart."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dagwright.views.graph import Box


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
