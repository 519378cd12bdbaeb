"""Jinja in arguments: its syntax, its names, and the files that hold it."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path

import jinja2
import jinja2.meta

from dagwright.build import template_names
from dagwright.build.site import Purpose
from dagwright.engine.sdk import DAG
from dagwright.source.nodes import Node
from dagwright.source.problems import Report, SourceFile, Span
from dagwright.source.spelling import closest
from dagwright.spec.objects import is_object

_JINJA = re.compile(r"\{[{%#]")
_GUARDED = re.compile(r"\bis (?:not )?(?:un)?defined\b|\| *d(?:efault)?\(")
_BASH_LENGTH_HINT = " Jinja reads '{#' as the start of a comment; put it between {% raw %} and {% endraw %}."
_MOST_PULLS_REPORTED = 30
_LONGEST_PATH = 250


class Templates:
    def __init__(self, dag: DAG, root: Path, purpose: Purpose, report: Report) -> None:
        self.dag = dag
        self.root = root
        self.purpose = purpose
        self.report = report
        self._sound: set[str] = set()
        self._pulls: list[tuple[Node, str]] = []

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
        if "xcom_pull" in text and not _GUARDED.search(text):
            self._pulls += [(node, task_id) for task_id in template_names.pulled_tasks(tree)]
        is_strict = self.dag.template_undefined is jinja2.StrictUndefined and not _GUARDED.search(text)
        own = self.dag.user_defined_macros or {}
        unknown = list(template_names.unknown(tree, names - own.keys(), self._environment.globals)) if is_strict else []
        for written, meant in unknown:
            hint, shown = f" Did you mean {meant!r}?" if meant else "", _concealed(written, node)
            self.report.warn(node.at, f"The Jinja in {name!r} uses {shown}, which Airflow does not define.{hint}")
        if not unknown:
            self._sound.add(text)

    def check_pulls(self) -> None:
        """For a finished DAG. Airflow renders the result of a task that does not exist as None, and carries on."""
        missing = [(node, task_id) for node, task_id in self._pulls if task_id not in self.dag.task_dict]
        by_last_part = {each.rpartition(".")[2]: each for each in self.dag.task_dict} if missing else {}
        for node, task_id in missing[:_MOST_PULLS_REPORTED]:
            meant = by_last_part.get(task_id) or closest(task_id, self.dag.task_dict, cutoff=0.8)
            message = f"There is no task {_concealed(task_id, node)} for xcom_pull, which would give None."
            if meant:
                self.report.error(node.at, f"{message} Did you mean {meant!r}?")
            else:
                self.report.warn(node.at, message)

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
