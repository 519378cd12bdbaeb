"""Jinja in arguments: its syntax, its names, and the files that hold it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import jinja2
import jinja2.meta
import jinja2.nodes

from dagwright.build.site import Purpose
from dagwright.engine.sdk import CONTEXT_KEYS, DAG
from dagwright.source.nodes import Node
from dagwright.source.problems import Report, SourceFile, Span, closest
from dagwright.spec.objects import is_object
from dagwright.spec.spelling import misspelling_of

_JINJA = re.compile(r"\{[{%#]")
_GUARDED = re.compile(r"\bis (?:not )?(?:un)?defined\b|\| *d(?:efault)?\(")
_BASH_LENGTH_HINT = " Jinja reads '{#' as the start of a comment; put it between {% raw %} and {% endraw %}."
_RENAMED_IN_AIRFLOW_3 = {
    "execution_date": "logical_date",
    "next_ds": "data_interval_end",
    "next_execution_date": "data_interval_end",
}
_LONGEST_PATH = 250


class Templates:
    def __init__(self, dag: DAG, root: Path, purpose: Purpose, report: Report) -> None:
        self.dag = dag
        self.root = root
        self.purpose = purpose
        self.report = report
        self._sound: set[str] = set()

    @cached_property
    def _environment(self) -> jinja2.Environment:
        return self.dag.get_template_env()

    def prepare(self, name: str, node: Node, endings: tuple[str, ...]) -> Node:
        """Check a rendered argument, and return it with its template files named so that Airflow finds them."""
        value = node.value
        if type(value) is str:
            if value.endswith(endings):
                return self._locate(name, node)
            if "{" in value and self.purpose is not Purpose.START and value not in self._sound:
                self._check(name, node)
        elif type(value) is list:
            return node.holding([self.prepare(name, item, endings) for item in value])
        elif type(value) is dict and not is_object(node):
            return node.holding({key: self.prepare(name, entry, endings) for key, entry in value.items()})
        return node

    def _check(self, name: str, node: Node) -> None:
        text = node.value
        if not _JINJA.search(text):
            return
        try:
            tree = self._environment.parse(text)
            names = jinja2.meta.find_undeclared_variables(tree) if self.purpose is Purpose.CHECK else set()
        except jinja2.TemplateSyntaxError as error:
            hint = _BASH_LENGTH_HINT if "${#" in text else ""
            # Jinja quotes the token that it stumbled on, which may be a piece of a variable's value.
            cause = re.sub(r"'([^']{2,})'", lambda found: _concealed(found[1], node), str(error.message).rstrip("."))
            self.report.error(_line_of(error.lineno, node), f"The Jinja in {name!r} is broken: {cause}.{hint}")
            return
        except (RecursionError, SyntaxError):
            self.report.error(node.at, f"The Jinja in {name!r} is nested past Python's limit.")
            return
        is_strict = self.dag.template_undefined is jinja2.StrictUndefined and not _GUARDED.search(text)
        unknown = sorted(names - CONTEXT_KEYS - (self.dag.user_defined_macros or {}).keys()) if is_strict else []
        for each in unknown:
            meant = closest(_RENAMED_IN_AIRFLOW_3.get(each, each), [*CONTEXT_KEYS, *self._environment.globals], 0.76)
            hint, shown = f" Did you mean {meant!r}?" if meant else "", _concealed(each, node)
            self.report.warn(node.at, f"The Jinja in {name!r} uses {shown}, which Airflow does not define.{hint}")
        slips = list(self._wrong_attributes(tree, names)) if is_strict else []
        for written, meant in slips:
            self.report.warn(
                node.at, f"The Jinja in {name!r} uses {_concealed(written, node)}. Did you mean {meant!r}?"
            )
        if not unknown and not slips:
            self._sound.add(text)

    def _wrong_attributes(self, tree: jinja2.nodes.Template, names: set[str]) -> Iterator[tuple[str, str]]:
        """Each with what it may stand for. Plugins add macros, so there only a near miss counts."""
        owners = names.intersection(("macros", "var")).difference(self.dag.user_defined_macros or ())
        for each in tree.find_all(jinja2.nodes.Getattr) if owners else ():
            owner = each.node.name if isinstance(each.node, jinja2.nodes.Name) and each.node.name in owners else None
            if owner == "var" and each.attr not in ("json", "value"):
                yield f"var.{each.attr}", f"var.{misspelling_of(each.attr, ('json', 'value')) or f'value.{each.attr}'}"
            elif owner == "macros" and (meant := misspelling_of(each.attr, _macro_names())):
                yield f"macros.{each.attr}", f"macros.{meant}"

    def _locate(self, name: str, node: Node) -> Node:
        """Airflow looks beside the Python file that loaded the DAG; the file that names the template comes first."""
        text = node.value
        searched = [Path(each) for each in self.dag.template_searchpath or ()]
        if "\n" not in text and len(text) < _LONGEST_PATH and not text.startswith("/"):
            if (beside := Path(os.path.normpath(node.folder / text))).is_file():
                base = Path(os.path.commonpath([self.root, beside]))
                self._search(base, node.folder)
                if self.purpose is Purpose.CHECK:
                    content = beside.read_text(encoding="utf-8", errors="replace")
                    self._check(beside.name, Node(content, SourceFile(beside, content)))
                return node.holding(beside.relative_to(base).as_posix())
            if (self.root / text).is_file():
                self._search(self.root)
                return node
        if len(text) >= _LONGEST_PATH or not any((folder / text.lstrip("/")).is_file() for folder in searched):
            self.report.warn(
                node.at,
                f"{name!r} ends in {Path(text).suffix!r}, so Airflow takes it for a template file, and there is none "
                "beside this file. If it is not a file's name, end it with a space.",
            )
        return node

    def _search(self, *folders: Path) -> None:
        self.dag.template_searchpath = list(dict.fromkeys([*(self.dag.template_searchpath or ()), *map(str, folders)]))


def _macro_names() -> list[str]:
    from dagwright.engine.macros import macros

    return dir(macros)


def _concealed(word: str, node: Node) -> str:
    source = next((name for name, value in node.file.variables.items() if word in value and value in node.value), None)
    return f"a part of ${source}" if source else repr(word)


def _line_of(number: int, node: Node) -> Span:
    """A template file, and a literal block, have their lines as written."""
    is_file = node.event is None and node.value is node.file.text
    if not is_file and getattr(node.event, "style", None) != "|":
        return node.at
    line = number if is_file else node.at.line + number
    text = "".join(node.file.lines[line - 1 : line])
    return Span(node.file, line, len(text) - len(text.lstrip()) + 1, len(text.strip()))
