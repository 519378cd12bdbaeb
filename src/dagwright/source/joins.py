"""`__join__`, settled early so that joined text serves wherever text does: as a path, an id or a template."""

from __future__ import annotations

from dagwright.source.nodes import Node


def with_joins(node: Node) -> Node:
    """A join of anything but scalars is left for when Python objects are made."""
    return _joined(node) if "__join__" in node.file.text else node


def _joined(node: Node) -> Node:
    if type(node.value) is list:
        return node.holding([_joined(item) for item in node.value])
    if type(node.value) is not dict:
        return node
    entries = {key: _joined(entry) for key, entry in node.value.items()}
    parts = [part.text for part in entries["__join__"].items()] if entries.keys() == {"__join__"} else []
    return node.holding("".join(filter(None, parts)) if parts and None not in parts else entries)
