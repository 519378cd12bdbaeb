"""A file becomes DAG definitions, with variables, defaults, the environment and `for_each` applied."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagwright.language.parse import recognition
from dagwright.language.parse.defaults import Entries, apply_defaults, is_anchor_key, overlaid
from dagwright.language.parse.environments import Environment, warn_of_hidden_tasks, warn_of_misspelt_names
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.parse.for_each import Budget, Names, Substitution, combinations
from dagwright.language.parse.nodes import Node
from dagwright.language.parse.parser import Document, parse, read_file
from dagwright.language.parse.policies import POLICY_NAMES, Guard
from dagwright.language.parse.variables import expand_text, expand_variables
from dagwright.language.problems import Abandoned, ProblemReport, SourceError, SourceFile, Span, closest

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
    """Its own, the defaults files that apply, and, once it is outlined, its components."""
    folder: DagsFolder
    environment: Environment
    is_left_out: bool = False
    """By `only_in`."""
    parts: list[Node] = field(default_factory=list)
    """Once it is outlined, the content of each use of a component."""
    pasted: list[tuple[Any, Node]] = field(default_factory=list)
    """The uses whose component puts an input that looks like `+task` into longer text, each with that input."""

    def body(self) -> Node:
        return Substitution(self.names, self.budget).apply(self.template) if self.names else self.template

    @property
    def names_in_scope(self) -> tuple[str, ...]:
        """Where there are any, a placeholder that nothing fills is a mistake."""
        return (*self.names, "values") if self.environment.dag.get("values") else tuple(self.names)

    @property
    def guard(self) -> Guard | None:
        return self.at.file.guard


def read_definitions(
    path: Path, folder: DagsFolder, report: ProblemReport, wanted: Collection[str] = (), is_named: bool = False
) -> Iterator[Definition]:
    """Yield a file's DAGs; none if it is another kind of YAML, or cannot hold any of the `wanted` DAGs.

    `is_named` says that the user called it a DAG file, so it need not look like one.
    """
    try:
        guard = folder.policies.guard_of(path)
    except SourceError as error:
        report.record(error)
        return
    if path.name in POLICY_NAMES:
        return
    try:
        file = read_file(path)
        file.guard = guard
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
        if recognition.is_component(document.root) and (not is_named or "inputs" in document.root.value):
            folder.found_components.append(document.root)
        elif is_named or recognition.holds_dags(document.root) or _inherits_tasks(document.root, folder):
            yield from _definitions(document, folder, report, budget)
        else:
            _warn_of_misnamed(document.root, report)


def given_definitions(config: Mapping[str, Any], folder: DagsFolder, report: ProblemReport) -> Iterator[Definition]:
    """The same for a dictionary. Its relative paths start at the DAGs folder."""
    with report:
        root = Node.of(dict(config), Node(None, SourceFile(folder.root / "<config_dict>")))
        yield from _definitions(Document(root), folder, report, Budget())


def _warn_of_misnamed(root: Node, report: ProblemReport) -> None:
    name = root.file.path.name
    if root.file.path.stem.lower() in ("default", "defaults") and (meant := root.get("default_args")):
        report.warn(meant.key_at, "These defaults apply to no DAG. Rename the file to 'defaults.yml'.")
    meant = root.get("operators") or root.get("components") or root.get("callables") or root.get("locked")
    if meant and closest(name, POLICY_NAMES, 0.65):
        report.warn(meant.key_at, f"This policy limits nothing. Rename the file to {POLICY_NAMES[0]!r}.")


def _refuse_odd_indentation(file: SourceFile) -> None:
    """Text copied from a web page may be indented with no-break spaces, which YAML takes for part of a key."""
    if not file.text.isascii() and (found := _ODD_INDENTATION.search(file.text)):
        at = Span(file, file.text.count("\n", 0, found.start()) + 1, len(found[1]) + 1)
        raise SourceError(at, "This line is indented with no-break spaces. Replace them with ordinary spaces.")


def _inherits_tasks(root: Node, folder: DagsFolder) -> bool:
    with contextlib.suppress(SourceError):  # Broken defaults are reported for the files that are surely DAGs.
        return recognition.could_be_dags(root) and "tasks" in folder.defaults.of(root.folder)
    return False


def _may_define(text: str, dag_ids: Collection[str]) -> bool:
    """Searches the text alone, which saves a starting task from parsing every file."""
    if any(dag_id.partition("__")[0] in text for dag_id in dag_ids):
        return True
    return ("$" in text or "\\" in text) and _COMPUTED_ID.search(text) is not None


def _definitions(document: Document, folder: DagsFolder, report: ProblemReport, budget: Budget) -> Iterator[Definition]:
    root = document.root
    for _, error in document.errors:
        report.error(error.at, error.message)
    with report:
        dags = _dags(root, report)
        broken = {key for key, _ in document.errors}
        block = expand_variables(written).mapping("'default'") if (written := root.get("default")) else {}
        block = overlaid(block, folder.choice.name)
        files = folder.defaults.of(root.folder)
        warn_of_misspelt_names(block, files, report)
        sources = [root.file, *folder.defaults.files_of(root.folder)]
        for key, dag in dags.items():
            # An error outside any DAG is in something that they may all use.
            has_errors = key in broken or not broken <= dags.keys()
            report.conceal(sources)
            with report:
                try:
                    yield from _Copies(folder, budget, report, sources, has_errors).of(key, dag, block, files)
                except Abandoned as abandoned:
                    raise abandoned.error from None


def _dags(root: Node, report: ProblemReport) -> dict[Any, Node]:
    entries = root.mapping("A DAG file")
    shared = [key for key in entries if key == "default" or is_anchor_key(key)]
    if recognition.is_one_dag(root):
        if root.get("dag_id") is None:
            raise SourceError(entries["tasks"].key_at, "These tasks belong to no DAG. Add a 'dag_id' beside them.")
        return {None: root.without(*shared)}
    if (misplaced := entries.get("environments")) and not recognition.holds_dags(root.holding({"": misplaced})):
        raise SourceError(misplaced.key_at, "'environments' belongs inside a DAG, or in the 'default' block.")
    if "task_groups" in entries:
        report.warn(entries["task_groups"].key_at, "'task_groups' does nothing outside a DAG or the 'default' block.")
    return {key: entry for key, entry in entries.items() if key not in shared and key != "task_groups"}


@dataclass
class _Copies:
    """Makes the DAGs of one top-level key."""

    folder: DagsFolder
    budget: Budget
    report: ProblemReport
    sources: list[SourceFile]
    has_errors: bool

    def of(self, key: Any, dag: Node, block: Entries, files: Entries) -> Iterator[Definition]:
        if type(dag.value) is not dict:
            hint = "Keys that only hold anchors start with 'x-'."
            raise SourceError(dag.key_at, f"The DAG {key!r} must be a mapping, not {dag.shown()}. {hint}")
        dag = expand_variables(dag)
        holder, at, pattern = self._id(key, dag)
        if "environments" in dag.value:
            dag = dag.holding(overlaid(dag.value, self.folder.choice.name))
            warn_of_misspelt_names(dag.value, block if "environments" in block else files, self.report)
        for shared in (block, files):
            warn_of_hidden_tasks(dag, shared, shared is block, self.report)
        environment = Environment(self.folder.choice, apply_defaults(dag, block, files), self.sources)
        environment.settle()
        merged = environment.dag.without("environments", "values")
        if any(each.mentions("${{") or not each.text for each in self.sources):
            merged = environment.fill(merged, self.budget)
        if environment.has_unfilled or "${{" in pattern:
            if not environment.may_hold(merged):
                return
            environment.refuse_unfilled(merged.get("for_each") or merged.holding(None))
            pattern = environment.fill_text(pattern, holder)
        template = merged.without("dag_id", "for_each", "only_in")
        for names in combinations(merged, self.budget):
            substitution = Substitution(names, self.budget)
            only_in = {"only_in": substitution.apply(merged.value["only_in"])} if "only_in" in merged.value else None
            yield Definition(
                substitution.text(pattern, holder),
                at,
                template,
                names,
                self.budget,
                self.has_errors,
                list(self.sources),
                self.folder,
                environment,
                is_left_out=only_in is not None and not environment.holds(merged.holding(only_in)),
            )

    def _id(self, key: Any, dag: Node) -> tuple[Node, Span, str]:
        named = dag.get("dag_id")
        if key is None and named is not None:
            return named, named.at, named.name("dag_id")
        pattern = expand_text(dag.key_text(key), dag)
        if named is not None and named.text != pattern:
            message = f"This DAG's id is its key, {pattern!r}. Remove 'dag_id' or make the two agree."
            self.report.warn(named.at, message)
        return dag, dag.key_at, pattern
