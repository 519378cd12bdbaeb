"""Jinja in arguments: its syntax, the names and tasks that it uses, and the files that hold it."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from importlib import import_module
from pathlib import Path

import jinja2
import jinja2.meta
from jinja2 import nodes

from dagwright.compat.run_kinds import DATE_NAMES, some_runs_lack_dates
from dagwright.compat.sdk import CONTEXT_KEYS, DAG
from dagwright.language.parse.nodes import Node
from dagwright.language.parse.policies import real_path
from dagwright.language.problems import ProblemReport, SourceFile, Span, closest, misspelling_of
from dagwright.language.values.values import is_object
from dagwright.loader.context import Purpose

_RENAMED_IN_AIRFLOW_3 = {
    "execution_date": "logical_date",
    "next_ds": "data_interval_end",
    "next_execution_date": "data_interval_end",
}
_FORMS_OF_VAR = ("json", "value")
_JINJA = re.compile(r"\{[{%#]")
_EXPRESSION = re.compile(r"""\{\{(?:[^{}'"]|'[^{}'\\]*'|"[^{}"\\]*")*\}\}""")
_GUARDED = re.compile(r"\bis (?:not )?(?:un)?defined\b|\| *d(?:efault)?\(")
_BASH_LENGTH_HINT = " Jinja reads '{#' as the start of a comment; put it between {% raw %} and {% endraw %}."
_MOST_REPORTED = 30
NO_DATES = (
    "a run that an asset or a partition starts has no logical date. Use dag_run.run_after or dag_run.partition_key."
)
_LONGEST_PATH = 250


def expressions_of(text: str) -> str:
    """A template without the text around its `{{ }}`, so that many are the same. One with other Jinja stays whole."""
    if "{{{" in text or _JINJA.search(_EXPRESSION.sub("x", text)):
        return text
    return "".join(_EXPRESSION.findall(text))


@cache
def _usual_environment() -> jinja2.Environment:
    return jinja2.Environment(extensions=["jinja2.ext.do"])


@lru_cache(maxsize=256)
def parsed(text: str) -> nodes.Template | None:
    """By Airflow's usual syntax. None if it is broken."""
    try:
        return _usual_environment().parse(text)
    except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError):
        return None


def unknown_names(tree: nodes.Template, names: set[str], built_in: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Each name that will be undefined, with what may be meant. `names` are those that it takes from its context."""
    for name in sorted(names - CONTEXT_KEYS):
        yield name, closest(_RENAMED_IN_AIRFLOW_3.get(name, name), [*CONTEXT_KEYS, *built_in], 0.76)
    for each in tree.find_all(nodes.Getattr) if names else ():
        owner = each.node.name if isinstance(each.node, nodes.Name) and each.node.name in names else None
        if owner == "var" and each.attr not in _FORMS_OF_VAR:
            yield f"var.{each.attr}", f"var.{misspelling_of(each.attr, _FORMS_OF_VAR) or f'value.{each.attr}'}"
        # Plugins add macros, so only a near miss counts.
        elif owner == "macros" and (meant := misspelling_of(each.attr, _macro_names())):
            yield f"macros.{each.attr}", f"macros.{meant}"


def _macro_names() -> list[str]:
    return dir(import_module("dagwright.compat.tasks").macros)


def guarded(tree: nodes.Template) -> set[int]:
    """The `id` of each part whose value is tested or has a fallback, and so is expected to be missing at times."""
    parts = [each.test for each in tree.find_all((nodes.If, nodes.CondExpr))]  # type: ignore[attr-defined]
    parts += [each.left for each in tree.find_all(nodes.Or)] + [each.node for each in tree.find_all(nodes.Test)]
    parts += [each.node for each in tree.find_all(nodes.Filter) if each.name in ("d", "default")]
    return {id(each) for part in parts if part for each in (part, *part.find_all(nodes.Expr))}


def has_branches(tree: nodes.Template) -> bool:
    return any(tree.find_all((nodes.If, nodes.CondExpr, nodes.Or)))


def keys_of(owner: str, tree: nodes.Template) -> Iterator[tuple[str, bool]]:
    """Each `owner.key`, `owner['key']` and `owner.get('key')`, and whether it may be missing."""
    if any(each.name == owner and each.ctx != "load" for each in tree.find_all(nodes.Name)):
        return
    optional = guarded(tree)
    calls = {id(call.node): call for call in tree.find_all(nodes.Call)}
    for each in tree.find_all((nodes.Getattr, nodes.Getitem)):
        if not isinstance(each, nodes.Getattr | nodes.Getitem) or getattr(each.node, "name", None) != owner:
            continue
        key = each.attr if isinstance(each, nodes.Getattr) else getattr(each.arg, "value", None)
        if call := calls.get(id(each)):
            key = getattr(call.args[0], "value", None) if key == "get" and call.args else None
        if isinstance(key, str):
            yield key, call is not None or id(each) in optional


def pulled_tasks(tree: nodes.Template) -> Iterator[str]:
    """The ids in this DAG whose results it asks for, and does not expect to be missing."""
    optional = guarded(tree)
    for call in (each for each in tree.find_all(nodes.Call) if id(each) not in optional):
        keywords = {each.key: each.value for each in call.kwargs}
        is_pull = isinstance(call.node, nodes.Getattr) and call.node.attr == "xcom_pull"
        if is_pull and len(call.args) < 2 and keywords.keys().isdisjoint(("dag_id", "default", "include_prior_dates")):
            ids = call.args[0] if call.args else keywords.get("task_ids")
            with contextlib.suppress(nodes.Impossible):
                named = ids.as_const() if isinstance(ids, nodes.Literal) else None
                yield from map(str, named if isinstance(named, list | tuple) else filter(None, [named]))


class Templates:
    def __init__(self, dag: DAG, root: Path, purpose: Purpose, report: ProblemReport) -> None:
        self.dag = dag
        self.root = root
        self.purpose = purpose
        self.report = report
        self.trusted: set[Path] = set()
        """The template files that were named where no policy applies."""
        self.limited: dict[Path, Node] = {}
        """The others, each with where it is named."""
        self._checked: set[str] = set()
        self._harmless: set[str] = set()
        """The expressions of which there is nothing to say, wherever they stand."""
        self._pulls: list[tuple[Node, str, bool]] = []
        self._params: list[tuple[Node, str, bool]] = []

    @cached_property
    def _environment(self) -> jinja2.Environment:
        return self.dag.get_template_env()

    def prepare(self, name: str, node: Node, endings: tuple[str, ...]) -> Node:
        """Check a rendered argument, and return it with its template files named so that Airflow finds them."""
        value = node.value
        if type(value) is str:
            if value.endswith(endings):
                return self._locate(name, node)
            if "{" in value and self.purpose is not Purpose.START and value not in self._checked:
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
        # Parsing costs more than making a task, and most tasks differ only in the text around their expressions.
        is_usual = not self.dag.jinja_environment_kwargs and "xcom_pull" not in text
        alike = expressions_of(text) if is_usual else text
        if alike in self._harmless or (is_usual and self.purpose is Purpose.PUBLISH and parsed(alike)):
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
        if "xcom_pull" in text:
            is_certain = not has_branches(tree) and not _GUARDED.search(text)
            self._pulls += [(node, task_id, is_certain) for task_id in pulled_tasks(tree)]
        if "params" in text and self.purpose is not Purpose.PUBLISH:
            self._params += [(node, *each) for each in keys_of("params", tree)]
        if lacks_dates := bool(names) and some_runs_lack_dates(self.dag):
            self._check_dates(name, node, tree, names)
        is_strict = self.dag.template_undefined is jinja2.StrictUndefined and not _GUARDED.search(text)
        own = self.dag.user_defined_macros or {}
        unknown = list(unknown_names(tree, names - own.keys(), self._environment.globals)) if is_strict else []
        for written, meant in unknown:
            hint, shown = f" Did you mean {meant!r}?" if meant else "", _concealed(written, node)
            self.report.warn(node.at, f"The Jinja in {name!r} uses {shown}, which Airflow does not define.{hint}")
        if not unknown:
            self._checked.add(text)
            if not (lacks_dates or "params" in alike or "xcom_pull" in alike or _GUARDED.search(text)):
                self._harmless.add(alike)

    def _check_dates(self, name: str, node: Node, tree: jinja2.nodes.Template, names: set[str]) -> None:
        used = set() if _GUARDED.search(node.value) else (names & DATE_NAMES) - set(self.dag.user_defined_macros or ())
        if not has_branches(tree):
            keys = keys_of("dag_run", tree)
            used |= {f"dag_run.{key}" for key, is_optional in keys if key in DATE_NAMES and not is_optional}
        for each in sorted(used):
            self.report.warn(node.at, f"The Jinja in {name!r} uses {each!r}, but {NO_DATES}")

    def check_params(self) -> None:
        """For a finished DAG. A run's conf may add a param, so an unknown one is no error."""
        tasks = self.dag.tasks if self._params else []
        mapped = [getattr(getattr(task, "expand_input", None), "value", {}) for task in tasks]
        if not tasks or any(not isinstance(each, dict) or "params" in each for each in mapped):
            return
        known = {key for holder in (self.dag, *tasks) for key in holder.params or ()}
        lives_on_conf = not (known or self.dag.timetable.can_be_scheduled)
        for node, key, is_optional in [each for each in self._params if each[1] not in known][:_MOST_REPORTED]:
            meant = misspelling_of(key, known) if is_optional else closest(key, known)
            if meant or not (lives_on_conf or is_optional or _GUARDED.search(node.value)):
                hint = f"Did you mean {meant!r}?" if meant else "Add it to 'params', or each run's conf must give it."
                self.report.warn(node.at, f"There is no param {_concealed(key, node)}. {hint}")

    def check_pulls(self) -> None:
        """For a finished DAG. Airflow renders the result of a task that does not exist as None, and carries on."""
        missing = [each for each in self._pulls if each[1] not in self.dag.task_dict]
        by_last_part = {each.rpartition(".")[2]: each for each in self.dag.task_dict} if missing else {}
        for node, task_id, is_certain in missing[:_MOST_REPORTED]:
            meant = by_last_part.get(task_id) or closest(task_id, self.dag.task_dict, cutoff=0.8)
            message = f"There is no task {_concealed(task_id, node)} for xcom_pull, which would give None."
            hint = f"Did you mean {meant!r}?" if meant else "If it may be missing, give xcom_pull a default."
            (self.report.error if is_certain else self.report.warn)(node.at, f"{message} {hint}")

    def _locate(self, name: str, node: Node) -> Node:
        """Airflow looks beside the Python file that loaded the DAG; the file that names the template comes first."""
        text = node.value
        searched = [Path(each) for each in self.dag.template_searchpath or ()]
        if "\n" not in text and len(text) < _LONGEST_PATH:
            self._note_file(node, [node.folder, self.root, *searched])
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

    def _note_file(self, node: Node, folders: list[Path]) -> None:
        paths = (Path(os.path.normpath(f"{folder}/{node.value}")) for folder in folders)
        path, guard = next((each for each in paths if each.is_file()), None), node.file.guard
        if guard is None:
            self.trusted.update([real_path(path)] if path else [])
        elif path is None:  # Airflow also looks beside the loader file, wherever that is.
            remedy = "If it is not a file's name, end it with a space."
            raise guard.refusal(node.at, f"the template file {node.shown()}, which is not there", remedy)
        else:
            guard.allow_path(node.at, path)
            self.limited[real_path(path)] = node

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
