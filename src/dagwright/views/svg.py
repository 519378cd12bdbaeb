"""A DAG as an SVG picture: columns from left to right, in light and dark."""

from __future__ import annotations

import itertools
import statistics
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, SubElement, tostring

from dagwright.views.graph import Box

_HEIGHT, _ROW_GAP, _COLUMN_GAP, _MARGIN, _PADDING, _CHARACTER = 46, 14, 48, 20, 12, 7.9
_PASSAGE_HEIGHT = 2
_MOST_PASSAGES = 20_000
_GROUP_COLOURS = ("#2f81f7", "#1a9e6c", "#c2710c", "#a05ce0", "#d6457d")
_STYLE = """
text { font-family: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; font-size: 13px; fill: #1f2328 }
.kind { font-size: 11px; fill: #59636e } .page { fill: #fff } .task { fill: #f6f8fa; stroke: #afb8c1 }
.edge { fill: none; stroke: #8c959f; stroke-width: 1.4; marker-end: url(#arrow) }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .kind { fill: #9198a1 } .page { fill: #0d1117 } .task { fill: #161b22; stroke: #484f58 }
}"""


@dataclass(eq=False)
class _Spot:
    """A task, or without one, a place kept free for an edge that passes through a column."""

    column: int
    box: Box | None = None
    before: list[_Spot] = field(default_factory=list)
    middle: float = 0

    @property
    def height(self) -> int:
        return _HEIGHT if self.box else _PASSAGE_HEIGHT


def draw_svg(boxes: list[Box], title: str) -> str:
    columns, routes = _arrange(boxes)
    widths = [max(_width(spot.box) for spot in column) for column in columns]
    lefts = list(itertools.accumulate((width + _COLUMN_GAP for width in widths), initial=float(_MARGIN)))
    width = max(lefts[-1] - _COLUMN_GAP, 0) + _MARGIN
    height = max((spot.middle + spot.height / 2 for column in columns for spot in column), default=0) + _MARGIN
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width:.0f} {height:.0f}")
    svg.attrib |= {"width": f"{width:.0f}", "height": f"{height:.0f}"}
    _add(svg, "title").text = title
    _add(svg, "style").text = _STYLE
    arrow = _add(svg, "marker", id="arrow", markerWidth=6, markerHeight=6, refX=6, refY=3, orient="auto")
    _add(arrow, "path", d="M0 0L6 3L0 6z", fill="#8c959f")
    _add(svg, "rect", "page", width="100%", height="100%")
    for route in routes:
        steps = [f"M{lefts[route[0].column] + widths[route[0].column]:.0f} {route[0].middle:.0f}"]
        for start, end in itertools.pairwise(route):
            x, bend = lefts[end.column], lefts[end.column] - _COLUMN_GAP / 2
            steps.append(f"H{x - _COLUMN_GAP:.0f}C{bend:.0f} {start.middle:.0f} {bend:.0f} {end.middle:.0f}")
            steps.append(f" {x:.0f} {end.middle:.0f}")
        _add(svg, "path", "edge", d="".join(steps))
    colours = dict(zip(dict.fromkeys(box.groups[0] for box in boxes if box.groups), itertools.cycle(_GROUP_COLOURS)))
    for spot in (spot for column in columns for spot in column):
        if box := spot.box:
            x, y = lefts[spot.column], spot.middle - _HEIGHT / 2
            outline = {"style": f"stroke: {colours[box.groups[0]]}"} if box.groups else {}
            _add(svg, "rect", "task", x=x, y=y, width=widths[spot.column], height=_HEIGHT, rx=6, **outline)
            _add(svg, "text", x=x + _PADDING, y=y + 20).text = box.task_id
            _add(svg, "text", "kind", x=x + _PADDING, y=y + 36).text = box.kind
    return tostring(svg, encoding="unicode")


def _arrange(boxes: list[Box]) -> tuple[list[list[_Spot]], list[list[_Spot]]]:
    """Returns the columns, and for each edge the spots that it runs through."""
    spots: dict[str, _Spot] = {}
    for box in boxes:
        spots[box.task_id] = _Spot(max((spots[parent].column + 1 for parent in box.upstream), default=0), box)
    passages: dict[tuple[str, int], _Spot] = {}
    routes = []
    room = _MOST_PASSAGES
    for box in boxes:
        for parent in box.upstream:
            start, end = spots[parent], spots[box.task_id]
            between = range(start.column + 1, end.column)
            room -= len(between)
            through = [passages.setdefault((parent, column), _Spot(column)) for column in between] if room > 0 else []
            routes.append(route := [start, *through, end])
            for earlier, later in itertools.pairwise(route):
                later.before.append(earlier)
    columns: list[list[_Spot]] = [[] for _ in {spot.column for spot in spots.values()}]
    for spot in (*spots.values(), *passages.values()):
        columns[spot.column].append(spot)
    for column in columns:
        _stack(column)
    top = min((spot.middle - spot.height / 2 for column in columns for spot in column), default=0)
    for spot in (spot for column in columns for spot in column):
        spot.middle += _MARGIN - top
    return columns, routes


def _stack(column: list[_Spot]) -> None:
    """Each spot as near to the height of those before it as the others allow, which keeps crossings few."""
    wanted = {spot: statistics.fmean([each.middle for each in spot.before] or [0]) for spot in column}
    column.sort(key=wanted.__getitem__)
    bottom = -float("inf")
    for spot in column:
        spot.middle = max(wanted[spot], bottom + _ROW_GAP + spot.height / 2)
        bottom = spot.middle + spot.height / 2
    pushed_down = statistics.fmean(spot.middle - wanted[spot] for spot in column)
    for spot in column:
        spot.middle -= pushed_down


def _width(box: Box | None) -> float:
    return round(max(len(box.task_id), len(box.kind) * 0.85) * _CHARACTER) + 2 * _PADDING if box else 0


def _add(parent: Element, tag: str, css_class: str = "", **attributes: object) -> Element:
    written = {name: f"{value:.0f}" if isinstance(value, float) else str(value) for name, value in attributes.items()}
    return SubElement(parent, tag, written | ({"class": css_class} if css_class else {}))
