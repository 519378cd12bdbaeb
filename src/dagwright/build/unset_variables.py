"""A `$NAME` that stayed as written. It is an error where no shell can be meant, and elsewhere a warning."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from dagwright.build.kinds import KINDS, PluggedIn
from dagwright.source.definitions import Definition
from dagwright.source.nodes import Node
from dagwright.source.problems import Mistake, Report, Span, raise_all
from dagwright.source.variables import has_unexpanded, unexpanded, why_unexpanded
from dagwright.spec.outline import Outline, first_kind

_NO_SHELL = re.compile(
    r"[a-z_]*(?:_ids?|group_name|python_callable\w*|_file_path)|dependencies|schedule|timetable|timezone|inlets|outlets"
    r"|operator|decorator|component|variables_as_arguments|template_searchpath|pool|queue|queue_url"
)
_SHELL = re.compile(r"(?:\w+_)?(?:commands?|cmds?|script)|arguments|args|entrypoint", re.IGNORECASE)
_PROSE = re.compile(r"doc(?:_md|_rst|_json|_yaml)?|description|tooltip")
# In a job's data, in SQL and in prose, a word such as `$ref`, `$gte` or `V$SESSION` belongs to another language.
_SURELY_A_VARIABLE = re.compile(r"\$\{|(?<![A-Za-z0-9])\$[A-Z_][A-Z0-9_]*\b")

Found = Iterator[tuple[Mistake, bool]]


def refuse_unset(definition: Definition, outline: Outline, report: Report) -> list[Mistake]:
    """Raises the errors, before dbt or anything else is asked about a value that nobody meant.

    Without any, returns the warnings: they are for a DAG that builds, as a value that does not fit has its own error.
    """
    if not has_unexpanded(definition.files):
        return []
    search = _Search(definition)
    found = [*search.text(definition.dag_id, definition.at, True, False), *search.node(outline.settings, False, False)]
    for member in outline.members:
        found += search.text(member.name, member.at, True, False)
        found += search.task(member.node)
    errors, doubts = ([each for each, is_error in found if is_error is wanted] for wanted in (True, False))
    for doubt in doubts if errors else ():
        report.warn(doubt.at, doubt.message)
    raise_all(errors)
    return doubts


class _Search:
    def __init__(self, definition: Definition) -> None:
        self.files = definition.files

    def task(self, node: Node) -> Found:
        kind = KINDS.get(first_kind(node) or "")
        return self.node(node, kind is not None and isinstance(kind.build, PluggedIn), False)

    def node(self, node: Node, is_strict: bool, is_data: bool) -> Found:
        if isinstance(node.value, str) and "$" in node.value:
            yield from self.text(node.value, node.at, is_strict, is_data)
        elif type(node.value) is list:
            for item in node.value:
                yield from self.node(item, is_strict, is_data)
        elif type(node.value) is dict:
            for key, entry in node.value.items():
                yield from self.entry(key, entry, is_strict, is_data)

    def entry(self, key: Any, entry: Node, is_strict: bool, is_data: bool) -> Found:
        key = str(key)
        if "$" in key:
            yield from self.text(key, entry.key_at, is_strict, True)
        if key == "node_converters":
            for each in entry.children():
                yield from self.task(each) if type(each.value) is dict else self.node(each, is_strict, is_data)
        elif _PROSE.fullmatch(key) and not is_data:
            yield from self.node(entry, False, True)
        elif key != "bash_command" and (is_strict or not _SHELL.fullmatch(key)):
            yield from self.node(entry, is_strict or bool(_NO_SHELL.fullmatch(key)), is_data or key == "data")

    def text(self, text: str, at: Span, is_strict: bool, is_data: bool) -> Found:
        for match in unexpanded(text, self.files):
            if (is_strict and not is_data) or _SURELY_A_VARIABLE.match(text, match.start()):
                yield Mistake(at, why_unexpanded(match)), is_strict
