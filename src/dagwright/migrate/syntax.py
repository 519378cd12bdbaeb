"""A file as it is written: every value with its exact extent, and aliases and merges left in place."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from dagwright.language.problems import LINE_BREAK


class Text:
    """Converts between offsets, lines and columns, which all count from 0."""

    def __init__(self, content: str) -> None:
        self.content = content
        breaks = [found.span() for found in LINE_BREAK.finditer(content)]
        self.starts = [0, *(end for _, end in breaks)]
        self._ends = [*(start for start, _ in breaks), len(content)]

    @property
    def lines(self) -> list[str]:
        """Each with its line end."""
        ends = [*self.starts[1:], len(self.content)]
        return [self.content[start:end] for start, end in zip(self.starts, ends, strict=True) if start < end]

    def line(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset) - 1

    def line_start(self, offset: int) -> int:
        return self.starts[self.line(offset)]

    def line_end(self, offset: int) -> int:
        return self._ends[self.line(offset)]

    def next_line(self, offset: int) -> int:
        following = self.line(offset) + 1
        return self.starts[following] if following < len(self.starts) else len(self.content)

    def column(self, offset: int) -> int:
        return offset - self.line_start(offset)

    def leads_line(self, offset: int, after: str = r"\s") -> bool:
        """Whether only characters of the class `after` stand before an offset on its line."""
        return re.compile(f"[{after}]*").fullmatch(self.content, self.line_start(offset), offset) is not None

    def newline(self, offset: int) -> str:
        """The line end that is in use here."""
        line = min(self.line(offset), len(self.starts) - 2)
        return self.content[self._ends[line] : self.starts[line + 1]] if line >= 0 else "\n"


@dataclass(eq=False, slots=True)
class Item:
    """A value. Its extent includes its anchor and tag."""

    kind: Literal["scalar", "list", "mapping", "alias"]
    start: int
    end: int
    event: Any
    parent: Item | None
    parts: list[Item] = field(default_factory=list)
    """A list's items, or a mapping's keys and values in turn."""
    anchored: Item | None = None
    body: int = 0
    """Where a collection's own text begins, after any anchor and tag."""

    @property
    def target(self) -> Item:
        return self.anchored or self

    @property
    def tag(self) -> str:
        return getattr(self.event, "tag", None) or ""

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))

    @property
    def text(self) -> str:
        """A scalar's text, also through an alias; otherwise empty."""
        return self.target.event.value if self.target.kind == "scalar" else ""

    def items(self) -> list[Item]:
        return self.target.parts if self.target.kind == "list" else []

    def own_entries(self) -> list[Entry]:
        parts = self.target.parts if self.target.kind == "mapping" else []
        return [Entry(key, value) for key, value in zip(parts[::2], parts[1::2], strict=True)]

    def entries(self) -> list[Entry]:
        """Strongest first, with all that `<<` brings in, also where that is overridden."""
        own = self.own_entries()
        merged = [each for entry in own if entry.name == "<<" for each in entry.value.items() or [entry.value]]
        return [*(entry for entry in own if entry.name != "<<"), *(e for each in merged for e in each.entries())]

    def get(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries() if entry.name == name), None)

    def members(self, name_key: str) -> list[tuple[str, Item]]:
        """Tasks or groups with their names, whether written as a list, a `builtins.list` or a mapping by name."""
        holder = items.value if (items := self.get("items")) and self.get("__type__") else self
        listed = [(name.value.text if (name := item.get(name_key)) else "", item) for item in holder.items()]
        return listed or [(entry.name, entry.value) for entry in holder.entries()]

    def walk(self) -> Iterator[Item]:
        """All that is written inside, each once."""
        pending = [self]
        while pending:
            yield (item := pending.pop())
            pending += reversed(item.parts)


@dataclass(frozen=True, slots=True)
class Entry:
    key: Item
    value: Item

    @property
    def name(self) -> str:
        return self.key.text

    @property
    def mapping(self) -> Item:
        """Where it is written, which for a merged entry is the anchored mapping."""
        assert self.key.parent is not None
        return self.key.parent


def read_mappings(text: Text) -> list[Item]:
    """The documents that are mappings. This applies no limits: the language's parser has done that."""
    roots: list[Item] = []
    anchors: dict[str, Item] = {}
    holder: Item | None = None
    for event in yaml.parse(text.content, yaml.CSafeLoader):
        if isinstance(event, yaml.NodeEvent):
            item = _item(event, text, holder, anchors)
            (holder.parts if holder else roots).append(item)
            if isinstance(event, yaml.CollectionStartEvent):
                holder = item
            elif event.anchor and item.kind == "scalar":
                anchors[event.anchor] = item
        elif isinstance(event, yaml.CollectionEndEvent) and holder:
            is_bracketed = holder.is_flow and text.content[holder.body] in "[{"
            holder.end = _offset(event.end_mark, text) if is_bracketed else holder.parts[-1].end
            if holder.event.anchor:
                anchors[holder.event.anchor] = holder
            holder = holder.parent
    return [root for root in roots if root.kind == "mapping"]


def _item(event: Any, text: Text, parent: Item | None, anchors: dict[str, Item]) -> Item:
    start, end = _offset(event.start_mark, text), _offset(event.end_mark, text)
    if isinstance(event, yaml.AliasEvent):
        return Item("alias", start, end, event, parent, anchored=anchors.get(event.anchor or ""))
    if isinstance(event, yaml.ScalarEvent):  # A block scalar's event also covers the empty lines after it.
        return Item("scalar", start, start + len(text.content[start:end].rstrip()), event, parent)
    # The event ends after a bracket, and after the first dash of a list that is not indented.
    body = end - 1 if end > start and text.content[end - 1] in "[{-" else end
    return Item(
        "list" if isinstance(event, yaml.SequenceStartEvent) else "mapping", start, end, event, parent, body=body
    )


def _offset(mark: Any, text: Text) -> int:
    return int(text.starts[mark.line] + mark.column) if mark.line < len(text.starts) else len(text.content)
