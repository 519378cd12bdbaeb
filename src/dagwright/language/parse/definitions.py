"""A file becomes DAG definitions, with variables, defaults and `for_each` applied."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagwright.language.parse import recognition
from dagwright.language.parse.defaults import Defaults, Entries, apply_defaults, is_anchor_key
from dagwright.language.parse.for_each import Budget, Names, Substitution, combinations
from dagwright.language.parse.nodes import Node
from dagwright.language.parse.parser import Document, parse, read_file
from dagwright.language.parse.variables import expand_text, expand_variables
from dagwright.language.problems import ProblemReport, SourceError, SourceFile, Span

# A key with a variable or an escape in it, the one-DAG form, or a file written as one flow mapping.
_COMPUTED_ID = re.compile(r"^[^:#\n$\\]*[$\\].*:|dag_id|^\{", re.MULTILINE)
_ODD_INDENTATION = re.compile(r"^( *)\xa0[ \xa0-]*(?:tasks|task_id|operator|decorator|schedule):", re.MULTILINE)


@dataclass
class Definition:
    """One DAG, as written."""

    dag_id: str
    at: Span
    template: Node
    names: Names
    budget: Budget
    has_errors: bool
    files: list[SourceFile]
    """Its own, and the defaults files that apply."""

    def body(self) -> Node:
        return Substitution(self.names, self.budget).apply(self.template) if self.names else self.template


def read_definitions(
    path: Path, defaults: Defaults, report: ProblemReport, wanted: str | None = None, is_named: bool = False
) -> Iterator[Definition]:
    """Yield a file's DAGs; none if it is another kind of YAML, or cannot hold the `wanted` DAG.

    `is_named` says that the user called it a DAG file, so it need not look like one.
    """
    try:
        file = read_file(path)
        if (wanted and not _may_define(file.text, wanted)) or recognition.is_airflows_format(file.text):
            return
        _refuse_odd_indentation(file)
        documents = parse(file)
    except SourceError as error:
        if recognition.may_hold_dags(error.at.file.text, is_named):
            report.error(error.at, error.message)
        return
    budget = Budget()
    for document in documents:
        if is_named or recognition.holds_dags(document.root) or _inherits_tasks(document.root, defaults):
            yield from _definitions(document, defaults, report, budget)
        elif path.stem.lower() in ("default", "defaults") and (meant := document.root.get("default_args")):
            report.warn(meant.key_at, "These defaults apply to no DAG. Rename the file to 'defaults.yml'.")


def given_definitions(config: Mapping[str, Any], defaults: Defaults, report: ProblemReport) -> Iterator[Definition]:
    """The same for a dictionary. Its relative paths start at the defaults' root."""
    with report:
        root = Node.of(dict(config), Node(None, SourceFile(defaults.root / "<config_dict>")))
        yield from _definitions(Document(root), defaults, report, Budget())


def _refuse_odd_indentation(file: SourceFile) -> None:
    """Text copied from a web page may be indented with no-break spaces, which YAML takes for part of a key."""
    if not file.text.isascii() and (found := _ODD_INDENTATION.search(file.text)):
        at = Span(file, file.text.count("\n", 0, found.start()) + 1, len(found[1]) + 1)
        raise SourceError(at, "This line is indented with no-break spaces. Replace them with ordinary spaces.")


def _inherits_tasks(root: Node, defaults: Defaults) -> bool:
    with contextlib.suppress(SourceError):  # Broken defaults are reported for the files that are surely DAGs.
        return recognition.could_be_dags(root) and "tasks" in defaults.of(root.folder)
    return False


def _may_define(text: str, dag_id: str) -> bool:
    """Searches the text alone, which saves a starting task from parsing every file."""
    if dag_id.partition("__")[0] in text:
        return True
    return ("$" in text or "\\" in text) and _COMPUTED_ID.search(text) is not None


def _definitions(document: Document, defaults: Defaults, report: ProblemReport, budget: Budget) -> Iterator[Definition]:
    root = document.root
    for _, error in document.errors:
        report.error(error.at, error.message)
    with report:
        dags = _dags(root, report)
        broken = {key for key, _ in document.errors}
        block = expand_variables(root.get("default") or root.holding({})).mapping("'default'")
        files = defaults.of(root.folder)
        sources = [root.file, *defaults.files_of(root.folder)]
        report.conceal(sources)
        for key, dag in dags.items():
            # An error outside any DAG is in something that they may all use.
            has_errors = key in broken or not broken <= dags.keys()
            with report:
                for dag_id, at, template, names in _copies(key, dag, block, files, budget, report):
                    yield Definition(dag_id, at, template, names, budget, has_errors, sources)


def _dags(root: Node, report: ProblemReport) -> dict[Any, Node]:
    entries = root.mapping("A DAG file")
    shared = [key for key in entries if key == "default" or is_anchor_key(key)]
    if recognition.is_one_dag(root):
        if root.get("dag_id") is None:
            raise SourceError(entries["tasks"].key_at, "These tasks belong to no DAG. Add a 'dag_id' beside them.")
        return {None: root.without(*shared)}
    if "task_groups" in entries:
        report.warn(entries["task_groups"].key_at, "'task_groups' does nothing outside a DAG or the 'default' block.")
    return {key: entry for key, entry in entries.items() if key not in shared and key != "task_groups"}


def _copies(
    key: Any, dag: Node, block: Entries, files: Entries, budget: Budget, report: ProblemReport
) -> Iterator[tuple[str, Span, Node, Names]]:
    if type(dag.value) is not dict:
        message = f"The DAG {key!r} must be a mapping, not {dag.shown()}. Keys that only hold anchors start with 'x-'."
        raise SourceError(dag.key_at, message)
    dag = expand_variables(dag)
    named = dag.get("dag_id")
    if key is None and named is not None:
        holder, at, pattern = named, named.at, named.name("dag_id")
    else:
        holder, at, pattern = dag, dag.key_at, expand_text(dag.key_text(key), dag)
        if named is not None and named.text != pattern:
            report.warn(named.at, f"This DAG's id is its key, {pattern!r}. Remove 'dag_id' or make the two agree.")
    merged = apply_defaults(dag, block, files)
    template = merged.without("dag_id", "for_each")
    for names in combinations(merged, budget):
        yield Substitution(names, budget).text(pattern, holder), at, template, names
