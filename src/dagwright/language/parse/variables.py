"""`$NAME` and `${NAME}`, expanded after parsing so that a value can never change a file's structure."""

import os
import re
from collections.abc import Iterator, Sequence

from dagwright.language.parse import parser
from dagwright.language.parse.nodes import Node, rewrite
from dagwright.language.problems import SourceFile

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})", re.ASCII)
# With the shell's `${NAME:-default}`, and without `$1`, `\$NAME` and SQL's `$body$`.
_LIKE_A_VARIABLE = re.compile(
    r"(?<![$\\])\$(?:([A-Za-z_]\w*)\b(?!\$(?!\w|\{))|\{([A-Za-z_]\w*)([-:=?+#%/^,][^{}]{,200})?\})"
)
_SET_BY_THE_SHELL = frozenset({"_", "HOSTNAME", "OLDPWD", "PATH", "PWD", "SHELL", "SHLVL", "TERM"})
# In a job's data, in SQL and in prose, a word such as `$ref`, `$gte` or `V$SESSION` belongs to another language.
SURELY_A_VARIABLE = re.compile(r"\$\{|(?<![A-Za-z0-9])\$[A-Z_][A-Z0-9_]*\b")
# Expanding these would put the shell's secrets into the serialized DAG.
_LEFT_TO_THE_SHELL = {"bash_command": lambda node: node}


def expand_variables(node: Node) -> Node:
    """Joins follow, because their parts are often variables."""
    has_variables = node.file.mentions("$")
    return with_joins(rewrite(node, _expand_value, expand_text, _LEFT_TO_THE_SHELL) if has_variables else node)


def expand_text(text: str, node: Node) -> str:
    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name not in os.environ or (guard and not guard.lists("env", name)):
            return match[0]
        node.file.variables[name] = os.environ[name]
        return os.environ[name]

    if "$" not in text:
        return text
    guard = node.file.guard
    for match in _LIKE_A_VARIABLE.finditer(text):
        name = match[1] or match[2]
        if guard and (SURELY_A_VARIABLE.match(text, match.start()) or name in os.environ):
            guard.allow(node.at if node.value == text else node.key_at, "the environment variable", "env", name)
        if match[3] or name not in os.environ:
            node.file.unexpanded.add(match[0])
    return _VARIABLE.sub(value_of, text)


def wanted_by_shell(command: str) -> set[str]:
    """The variables of this process that a shell command reads, and neither it nor the shell sets."""
    read = set(re.findall(r"\$\{?([A-Za-z_]\w*)", command)) & os.environ.keys()
    return read - _SET_BY_THE_SHELL - set(re.findall(r"\b\w+(?==| in\b)", command))


def has_unexpanded(files: Sequence[SourceFile]) -> bool:
    return any(file.unexpanded for file in files)


def unexpanded(text: str, files: Sequence[SourceFile]) -> Iterator[re.Match[str]]:
    """The variables in a text that these files write and that have no value. A dollar sign in a value is none."""
    for match in _LIKE_A_VARIABLE.finditer(text):
        if any(match[0] in file.unexpanded for file in files):
            yield match


def why_unexpanded(match: re.Match[str]) -> str:
    name = match[1] or match[2]
    if match[3]:
        return (
            f"${{{name}{match[3][0]}...}} is a shell's form, and is not expanded here. Write ${{{name}}}, and set it; "
            f'or ${{{{ env.{name} or "default" }}}}.'
        )
    return (
        f"The environment variable {name} is not set, so {match[0]} stays as text. "
        "Set it wherever DAGs are loaded; or, for a dollar sign in a template, write {{ '$' }}."
    )


def _expand_value(node: Node) -> Node:
    text = expand_text(node.value, node)
    if text == node.value:
        return node
    if node.written is not None and _VARIABLE.fullmatch(node.value):
        return node.holding(parser.unquoted(text), text)
    return node.holding(text)


def with_joins(node: Node) -> Node:
    """A join of anything but scalars is left for when Python objects are made."""
    return _joined(node) if node.file.mentions("__join__") else node


def _joined(node: Node) -> Node:
    if type(node.value) is list:
        return node.holding([_joined(item) for item in node.value])
    if type(node.value) is not dict:
        return node
    entries = {key: _joined(entry) for key, entry in node.value.items()}
    parts = [part.text for part in entries["__join__"].items()] if entries.keys() == {"__join__"} else []
    return node.holding("".join(filter(None, parts)) if parts and None not in parts else entries)
