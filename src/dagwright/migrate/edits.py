"""Edits to YAML text that leave every other character as it is."""

import bisect
import itertools
import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from dagwright.language.problems import LINE_BREAK
from dagwright.migrate.syntax import Entry, Item, Text

_COMMENT = re.compile("#[^\r\n\x85\u2028\u2029]*")
_SCALAR_HEAD = re.compile(rf"(?:(?:[!&]\S*|{_COMMENT.pattern})\s*)*(?:[|>]\S*[ \t]*(?:{_COMMENT.pattern})?)?")
"""What may hold a comment at a scalar's start: its tag, its anchor, and the first line of a block."""
_COLON = re.compile("[ \t]*:")
_STEP = 2


class Splice(NamedTuple):
    start: int
    end: int
    text: str


Edit = tuple[Splice, ...]
"""Splices in file order, which stand or fall together."""


class NotEditable(Exception):
    """It is written in a way that an edit could damage."""


class Revision:
    """A text with edits applied. An edit that reaches into an earlier one is left for the next revision."""

    def __init__(self, text: Text, edits: Iterable[Edit]) -> None:
        self.splices: list[Splice] = []
        for edit in sorted(edits):
            if not self.splices or edit[0].start >= self.splices[-1].end:
                self.splices += edit
        pieces, position = [], 0
        for start, end, new in self.splices:
            pieces += [text.content[position:start], new]
            position = end
        self.text = Text("".join(pieces) + text.content[position:])
        self._growth = [0, *itertools.accumulate(len(new) - (end - start) for start, end, new in self.splices)]

    def follow(self, offset: int) -> int:
        """Where the character at an offset went. One that was replaced goes to the start of its replacement."""
        passed = bisect.bisect_right(self.splices, offset, key=lambda splice: splice.end)
        if passed < len(self.splices):
            offset = min(offset, self.splices[passed].start)
        return offset + self._growth[passed]

    def keeps_values(self, before: list[Item], after: list[Item]) -> bool:
        """Whether each scalar that no edit replaced is still there, in order, and reads the same."""
        cuts = [splice for splice in self.splices if splice.start < splice.end]

        def is_cut(item: Item) -> bool:
            first = bisect.bisect_left(cuts, item.start, key=lambda cut: cut.end)
            return first < len(cuts) and cuts[first].start <= item.end

        old, new = (
            (item for root in roots for item in root.walk() if item.kind == "scalar") for roots in (before, after)
        )
        remaining = (item.text for item in new)
        return all(item.text in remaining for item in old if not is_cut(item))


def replace_word(text: Text, scalar: Item, old: str, new: str) -> Edit:
    """Inside a scalar or its tag, so that quotes and anchors stay."""
    start = text.content.rfind(old, scalar.start, scalar.end)
    if start < 0:
        raise NotEditable
    return (Splice(start, start + len(old), new),)


def rename(text: Text, entry: Entry, name: str) -> Edit:
    if entry.key.kind != "scalar" or entry.key.event.anchor:
        raise NotEditable
    return replace_word(text, entry.key, entry.name, name)


def add_after(text: Text, entry: Entry, name: str, value: str) -> Edit:
    is_bare_pair = entry.mapping.is_flow and text.content[entry.mapping.body] != "{"  # As in `[key: value]`.
    if not value or is_bare_pair:
        raise NotEditable
    is_word = re.fullmatch(r"[\w$][\w$.-]*", value)
    end, written = entry.value.end, f"{name}: {value if is_word else json.dumps(value, ensure_ascii=False)}"
    if entry.mapping.is_flow:
        return (Splice(end, end, f", {written}"),)
    end = text.line_end(end)
    return (Splice(end, end, text.newline(end) + " " * text.column(entry.mapping.body) + written),)


def remove(text: Text, entry: Entry) -> Edit:
    """The entry goes and its comments stay. Remove one entry of a mapping at a time."""
    inside = [entry.key, *entry.value.walk()]
    if any(item.kind != "alias" and item.event.anchor for item in inside) or _is_explicit(text, entry):
        raise NotEditable
    start, end = entry.key.start, max(entry.value.end, text.content.index(":", entry.key.end) + 1)
    keys = entry.mapping.parts[::2]
    if entry.mapping.is_flow:
        return _remove_from_flow(text, entry, end)
    if _shields_block_text(text, entry, end):
        raise NotEditable
    comments = _comments(text, inside, start, text.line_end(end))
    end, newline, indent = text.line_end(end), text.newline(start), " " * text.column(start)
    kept = (newline + indent).join(comments)
    if len(keys) == 1:
        # An anchor or a tag on the line above still has a mapping to belong to.
        return (Splice(start, end, f"{{}}  {kept}".rstrip()),)
    if comments:
        return (Splice(start, end, kept),)
    if text.leads_line(start):
        return (Splice(text.line_start(start), text.next_line(end), ""),)
    # It follows a list's dash, which the next key takes over.
    is_adjacent = not text.content[end : keys[1].start].strip()
    return (Splice(start, keys[1].start, "") if is_adjacent else Splice(start - 1, end, ""),)


def _is_explicit(text: Text, entry: Entry) -> bool:
    """Written as `? key`, or without a colon."""
    return not _COLON.match(text.content, entry.key.end) or text.content.endswith("? ", 0, entry.key.start)


def _shields_block_text(text: Text, entry: Entry, end: int) -> bool:
    """Without this entry, a deeper comment or an empty line after it could become part of a `|` text before it."""
    index = entry.mapping.parts.index(entry.key)
    *_, before = entry.mapping.parts[index - 1].walk()
    if not index or getattr(before.event, "style", None) not in ("|", ">"):
        return False
    gap = re.compile(r"\s*").match(text.content, text.line_end(end))
    assert gap is not None
    keeps_empty_lines = "+" in text.content[before.start : text.line_end(before.start)]
    return keeps_empty_lines or text.column(gap.end()) > text.column(entry.key.start)


def _remove_from_flow(text: Text, entry: Entry, end: int) -> Edit:
    start, parts = entry.key.start, entry.mapping.parts
    if "#" in text.content[start:end] and LINE_BREAK.search(text.content, start, end):
        raise NotEditable
    if comma := re.compile(r"[ \t]*,[ \t]*").match(text.content, end):
        end = comma.end()
    elif entry.value is not parts[-1]:
        raise NotEditable
    elif len(parts) > 2 and text.content[parts[-3].end : start].strip(" \t") == ",":
        start = parts[-3].end
    if text.line_end(end) == end and text.leads_line(start):
        start, end = text.line_start(start), text.next_line(end)
    return (Splice(start, end, ""),)


def _comments(text: Text, inside: list[Item], start: int, end: int) -> list[str]:
    scalars = [item for item in inside if item.kind == "scalar"]
    bodies = [head.end() for item in scalars if (head := _SCALAR_HEAD.match(text.content, item.start, item.end))]
    gaps = zip([start, *(item.end for item in scalars)], [*bodies, end], strict=True)
    return [comment for begin, stop in gaps for comment in _COMMENT.findall(text.content, begin, stop)]


def nest_value(text: Text, entry: Entry, name: str, beside: str, under: str) -> Edit:
    """`key: x` becomes `name: {beside, under: x}`, in the style of x."""
    value, (renaming,) = entry.value, rename(text, entry, name)
    if value.kind == "alias" or value.is_flow:
        return renaming, Splice(value.start, value.start, f"{{{beside}, {under}: "), Splice(value.end, value.end, "}")
    if _is_explicit(text, entry):
        raise NotEditable
    column = text.column(entry.mapping.body)
    step = text.column(value.body) - column
    line = text.newline(renaming.end) + " " * (column + step)
    return (
        renaming,
        Splice(entry.key.end, entry.key.end, f":{line}{beside}{line}{under}"),
        *_indent(text, text.next_line(entry.key.end), value.end, step),
    )


def tag_to_key(text: Text, tagged: Item, name: str) -> Edit:
    """`!tag [x]` becomes `{name: [x]}`, in the style of the list. An anchor goes to the mapping."""
    found = re.compile(rf"(?:&\S+\s+)?({tagged.tag}[ \t]*)").match(text.content, tagged.start)
    if tagged.kind != "list" or found is None:
        raise NotEditable
    (start, end), body = found.span(1), tagged.body
    if tagged.is_flow:
        opening = [Splice(start, end, ""), Splice(body, body, f"{{{name}: ")]
        if not tagged.event.anchor:
            opening = [Splice(start, start + len(tagged.tag), f"{{{name}:")]
        return *opening, Splice(tagged.end, tagged.end, "}")
    first_line = text.line_start(body)
    if not tagged.event.anchor and text.leads_line(start, " -"):
        shift = text.column(start) - text.column(body)
        return Splice(start, start + len(tagged.tag), f"{name}:"), *_indent(text, first_line, tagged.end, shift)
    if text.line_end(end) == end:
        start = text.line_start(start) + len(text.content[text.line_start(start) : start].rstrip())
    column = text.column(tagged.parent.body) + _STEP if tagged.parent else 0
    heading = Splice(first_line, first_line, f"{' ' * column}{name}:{text.newline(start)}")
    return Splice(start, end, ""), heading, *_indent(text, first_line, tagged.end, column + _STEP - text.column(body))


def _indent(text: Text, start: int, end: int, width: int) -> list[Splice]:
    """The final, empty splice claims the whole block, whose inner edits must wait for their new columns."""
    starts = text.starts[text.line(start) : text.line(end) + 1] if width > 0 else []
    return [*(Splice(each, each, " " * width) for each in starts if text.line_end(each) > each), Splice(end, end, "")]
