"""`$NAME` and `${NAME}`, expanded after parsing so that a value can never change a file's structure."""

from __future__ import annotations

import os
import re

from dagwright.source import scalars
from dagwright.source.joins import with_joins
from dagwright.source.nodes import Node, rewrite

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})", re.ASCII)
# Expanding these would put the shell's secrets into the serialized DAG.
_LEFT_TO_THE_SHELL = {"bash_command": lambda node: node}


def expand_variables(node: Node) -> Node:
    """Joins follow, because their parts are often variables."""
    has_variables = "$" in node.file.text
    return with_joins(rewrite(node, _expand_value, expand_text, _LEFT_TO_THE_SHELL) if has_variables else node)


def expand_text(text: str, node: Node) -> str:
    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name not in os.environ:
            return match[0]
        node.file.variables[name] = os.environ[name]
        return os.environ[name]

    return _VARIABLE.sub(value_of, text) if "$" in text else text


def _expand_value(node: Node) -> Node:
    text = expand_text(node.value, node)
    if text == node.value:
        return node
    if node.written is not None and _VARIABLE.fullmatch(node.value):
        return node.holding(scalars.unquoted(text), text)
    return node.holding(text)
