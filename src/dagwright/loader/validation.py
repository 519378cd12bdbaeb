"""Checks of a whole DAG: what Airflow would refuse later, import paths that have moved, and unset variables."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dagwright.compat import serialization
from dagwright.compat.sdk import DAG, TaskGroup
from dagwright.language.extension import locate_error
from dagwright.language.outline import Outline, first_kind
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.nodes import Node, PythonName
from dagwright.language.parse.variables import SURELY_A_VARIABLE, has_unexpanded, unexpanded, why_unexpanded
from dagwright.language.problems import ProblemReport, SourceError, SourceFile, Span, raise_all
from dagwright.language.values import installed, legacy
from dagwright.language.values.imports import USER_ERRORS, describe, import_object
from dagwright.loader.context import DagContext, Purpose
from dagwright.loader.secrets import refuse_stored, secret_variables, stand_ins
from dagwright.registry import TASK_KINDS
from dagwright.secrets.stored_dags import conceal_when_stored

_NO_SHELL = re.compile(
    r"[a-z_]*(?:_ids?|group_name|python_callable\w*|_file_path)|dependencies|schedule|timetable|timezone|inlets|outlets"
    r"|operator|decorator|component|variables_as_arguments|template_searchpath|pool|queue|queue_url"
)
_SHELL = re.compile(r"(?:\w+_)?(?:commands?|cmds?|script)|arguments|args|entrypoint", re.IGNORECASE)
_PROSE = re.compile(r"doc(?:_md|_rst|_json|_yaml)?|description|tooltip")

_classes_serialized: set[type] = set()


def validate_dags(dags: list[DAG], context: DagContext, definition: Definition) -> None:
    dag = context.dag
    untried = {each for each in set(map(type, dag.task_dict.values())) - _classes_serialized if not _is_standard(each)}
    generated = _generated_groups(context)
    secrets, concealed = secret_variables(context.report), stand_ins(definition, context.report)
    try:
        for each in dags:
            each.validate()
            if concealed:
                conceal_when_stored(each, concealed)
        _check_cycles(context, definition)
        if context.purpose is Purpose.PUBLISH:
            serialization.check_executors(dag)
        # Serializing costs more than building, and plain data under a class that is known to pass cannot fail.
        if (
            context.purpose is Purpose.CHECK
            or context.scope.has_objects
            or context.scope.unstorable
            or secrets
            or untried
            or generated
        ):
            repeated = {task_id for group in generated for task_id in getattr(group, "repeated_task_ids", ())}
            stored = serialization.serialize(dag, without=set() if context.purpose is Purpose.CHECK else repeated)
            refuse_stored(stored, context.outline, definition, context.report)
            _refuse_unstorable(stored, context)
            _classes_serialized.update(untried)
    except USER_ERRORS as error:
        at = locate_error(error, "", context.outline.settings.value, definition.at).at
        context.report.error(at, f"Airflow refuses the DAG {dag.dag_id!r}: {describe(error)}")


def _generated_groups(context: DagContext) -> list[Any]:
    """The groups that a kind has filled, from more than the file's plain data.

    Each may have `repeated_task_ids`: tasks that differ from another only in what cannot fail, such as ids and edges.
    """
    groups = ((member, built.node) for member, built in context.built.items() if isinstance(built.node, TaskGroup))
    return [
        group
        for member, group in groups
        if (kind := TASK_KINDS.get(first_kind(member.node) or "")) and not kind.is_built_in
    ]


def _check_cycles(context: DagContext, definition: Definition) -> None:
    """The outline has none, but a component may add one, and a path may leave a group and come back into it."""
    groups = {built.node.group_id: each for each, built in context.built.items() if isinstance(built.node, TaskGroup)}
    for message in serialization.check_cycle(context.dag) if groups else ():
        names = re.findall(r"[\w.-]+", message.partition(": ")[2].partition(" depend on ")[0])
        named = next((groups[name] for name in names if name in groups), definition)
        context.report.warn(named.at, f"{message} Move the tasks in between into the group, or split it.")


def _is_standard(operator_class: type) -> bool:
    return operator_class.__module__.startswith("airflow.providers.standard.")


def _refuse_unstorable(stored: Any, context: DagContext) -> None:
    """PostgreSQL's refusal would undo the storing of every DAG that was loaded with this one."""
    if not context.scope.unstorable:
        return
    numbers: list[str] = []
    json.loads(text := json.dumps(stored), parse_constant=numbers.append)
    has_nul = "\\u0000" in text.replace("\\\\", "")
    for node in context.scope.unstorable:
        if isinstance(node.value, str) and has_nul:
            advice = "Inside double quotes, YAML reads \\0 as that; use single quotes."
            context.report.error(node.at, f"Airflow cannot store the character NUL. {advice}")
        elif isinstance(node.value, float) and numbers:
            context.report.error(node.at, f"Airflow cannot store {node.text} as a number here. Write it as text.")


def warn_of_old_paths(definition: Node, report: ProblemReport) -> None:
    for node in definition.walk():
        keys = legacy.PATH_KEYS.intersection(node.value) if type(node.value) is dict else ()
        for path in [node] if type(node.value) is PythonName else [node.value[key] for key in keys]:
            if isinstance(path.value, str) and (advice := installed.differences.old_path(path.value)):
                with contextlib.suppress(SourceError):  # Then it is an error, with the same advice.
                    import_object(path)
                    report.warn(path.at, f"This import path is deprecated. {advice}")


Found = Iterator[tuple[SourceError, bool]]


def refuse_unset(definition: Definition, outline: Outline, report: ProblemReport) -> list[SourceError]:
    """Raises the errors, before dbt or anything else is asked about a value that nobody meant.

    Without any, returns the warnings: they are for a DAG that builds, as a value that does not fit has its own error.
    """
    if not has_unexpanded(definition.files):
        return []
    search = _Search(definition.files)
    found = [*search.text(definition.dag_id, definition.at, True, False), *search.node(outline.settings, False, False)]
    for member in outline.members:
        found += search.text(member.name, member.at, True, False)
        found += search.task(member.node)
    errors, suspects = ([each for each, is_error in found if is_error is wanted] for wanted in (True, False))
    for suspect in suspects if errors else ():
        report.warn(suspect.at, suspect.message)
    raise_all(errors)
    return suspects


def refuse_unset_defaults(inherited: Mapping[str, Node]) -> None:
    """What one of our operators takes from `default_args` is judged like its own keys."""
    for key, entry in inherited.items():
        raise_all(error for error, is_error in _Search([entry.file]).entry(key, entry, True, False) if is_error)


@dataclass
class _Search:
    files: Sequence[SourceFile]

    def task(self, node: Node) -> Found:
        kind = TASK_KINDS.get(first_kind(node) or "")
        return self.node(node, kind is not None and not kind.is_built_in, False)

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
            if (is_strict and not is_data) or SURELY_A_VARIABLE.match(text, match.start()):
                yield SourceError(at, why_unexpanded(match)), is_strict
