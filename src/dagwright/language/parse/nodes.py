"""Values that remember where they were written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dagwright.language.parse import limits
from dagwright.language.problems import SourceError, SourceFile, Span


class PythonName(str):
    """An import path written as `!!python/name:`."""


class Node:
    """A scalar, a list of nodes, or a dict of nodes. Never changed once made, so trees share their parts.

    `written` is the text of an unquoted scalar: `1.10` is a number to YAML, but the text "1.10" where text is wanted.
    """

    # The parser's events are kept as they are: few nodes are ever asked for their position.
    __slots__ = ("event", "file", "key_event", "value", "written")

    def __init__(
        self, value: Any, file: SourceFile, event: Any = None, key_event: Any = None, written: str | None = None
    ) -> None:
        self.value = value
        self.file = file
        self.event = event
        self.key_event = key_event
        self.written = written

    @classmethod
    def of(cls, data: Any, like: Node, depth: int = 0) -> Node:
        """Python data as nodes, all placed where `like` is."""
        if depth > limits.NESTING:
            raise SourceError(like.at, f"Values are nested deeper than the limit of {limits.NESTING} levels.")
        if type(data) is list:
            data = [cls.of(item, like, depth + 1) for item in data]
        elif isinstance(data, dict):
            data = {key: cls.of(item, like, depth + 1) for key, item in data.items()}
        return like.holding(data)

    @property
    def at(self) -> Span:
        return self._span(self.event)

    @property
    def key_at(self) -> Span:
        """Where the key that holds this value is; for an item of a list, the item."""
        return self._span(self.key_event or self.event)

    @property
    def folder(self) -> Path:
        return self.file.path.parent

    @property
    def text(self) -> str | None:
        """A scalar as text; None for null and for anything that is not a scalar."""
        value = self.value
        if isinstance(value, str):
            return value
        if value is None or self.written is not None:
            return None if value is None else self.written
        return str(value) if isinstance(value, int | float) else None

    def key_text(self, key: Any) -> str:
        """This value's key as it was written, also when YAML takes it for a number or a date."""
        return key if isinstance(key, str) else str(getattr(self.key_event, "value", key))

    def holding(self, value: Any, written: str | None = None) -> Node:
        return Node(value, self.file, self.event, self.key_event, written)

    def moved_to(self, file: SourceFile) -> Node:
        return Node(self.value, file, self.event, self.key_event, self.written)

    def get(self, key: str) -> Node | None:
        """A mapping's entry, unless it is absent or null."""
        entry: Node | None = self.value.get(key) if type(self.value) is dict else None
        return None if entry is None or entry.value is None else entry

    def without(self, *keys: str) -> Node:
        entries = self.value.copy()
        for key in keys:
            entries.pop(key, None)
        return Node(entries, self.file, self.event, self.key_event)

    def children(self) -> list[Node]:
        if type(self.value) is dict:
            return list(self.value.values())
        return self.value if type(self.value) is list else []

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children())

    def data(self) -> Any:
        if type(self.value) is dict:
            return {key: entry.data() for key, entry in self.value.items()}
        return [item.data() for item in self.value] if type(self.value) is list else self.value

    def shown(self) -> str:
        """The value as a message names it."""
        if type(self.value) in (dict, list):
            return "a mapping" if type(self.value) is dict else "a list"
        return "an empty value" if self.value is None else repr(self.text or self.value)

    def mapping(self, what: str) -> dict[Any, Node]:
        if self.value is not None and type(self.value) is not dict:
            raise SourceError(self.at, f"{what} must be a mapping of keys to values, not {self.shown()}.")
        return self.value or {}

    def items(self) -> list[Node]:
        """A list's items. One value may stand for a list of one."""
        if type(self.value) is list:
            return self.value
        return [] if self.value is None else [self]

    def name(self, what: str) -> str:
        if not (text := self.value if type(self.value) is str else self.text):
            raise SourceError(self.at, f"{what} must be text, not {self.shown()}.")
        return text

    def _span(self, event: Any) -> Span:
        if event is None:
            return Span(self.file)
        start, end = event.start_mark, event.end_mark
        width = end.column - start.column if end.line == start.line else 1
        if not width:  # A block mapping starts with nothing of its own: point at its first word.
            word = re.match(r"[^\s:]*", "".join(self.file.lines[start.line : start.line + 1])[start.column :])
            width = len(word[0]) if word else 1
        return Span(self.file, start.line + 1, start.column + 1, width)


def rewrite(
    node: Node,
    scalar: Callable[[Node], Node],
    key: Callable[[str, Node], str],
    special: Mapping[str, Callable[[Node], Node]],
) -> Node:
    """Copy a tree with its text and keys changed. The values of `special` keys go to their own functions."""
    if isinstance(node.value, str):
        return scalar(node)
    if type(node.value) is list:
        return node.holding([rewrite(item, scalar, key, special) for item in node.value])
    if type(node.value) is not dict:
        return node
    entries = {}
    for name, entry in node.value.items():
        new_name = key(name, entry) if isinstance(name, str) else name
        if new_name in entries:
            raise SourceError(entry.key_at, f"The key {name!r} becomes {new_name!r}, which this mapping already has.")
        entries[new_name] = special[name](entry) if name in special else rewrite(entry, scalar, key, special)
    return node.holding(entries)


def weight(node: Node) -> int:
    """How many values a tree counts as, toward the limits."""
    return sum(1 + len(each.text or "") // limits.CHARACTERS_PER_VALUE for each in node.walk())
