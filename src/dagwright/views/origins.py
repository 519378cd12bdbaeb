"""Each effective value of a DAG, with the file and line that set it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dagwright.compat.sdk import DAG, BaseOperator
from dagwright.language.outline import Member, Outline, read_outline
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import ProblemReport
from dagwright.language.values.arguments import callable_target
from dagwright.language.values.signatures import Signature, signature_of
from dagwright.language.values.values import is_object
from dagwright.loader.overrides import signature_for
from dagwright.loader.secrets import name_of, written_secrets
from dagwright.secrets import policy
from dagwright.secrets.redaction import Redactor, naming


@dataclass
class Origin:
    holder: str
    """`dag`, `group` or `task`."""
    name: str
    key: str
    value: Any
    text: str
    """The value on one line, in quotes if it was written in quotes."""
    file: str
    line: int
    environment: str | None = None
    """The environment whose overlay set it, or a value in it."""


@dataclass
class _Hidden:
    variables: Redactor
    """Puts `$NAME` for an environment variable's value."""
    written: Redactor
    """Knows the secrets that stand in the DAG's files, which other values may repeat."""


def origins_of(definition: Definition, dag: DAG, variables: Mapping[str, str] | None) -> Iterator[Origin]:
    """Environment variables, these and the files' own, are shown by name, and secrets are masked. None reveals all."""
    environment = definition.environment
    outline = read_outline(definition, ProblemReport())
    hidden = None
    if variables is not None:
        expanded = {name: value for file in definition.files for name, value in file.variables.items()}
        hidden = _Hidden(naming({**variables, **expanded}), Redactor(written_secrets(definition)))
    for holder, name, entries in _holders(outline, dag):
        if holder == "dag" and (values := environment.dag.get("values")):
            entries = entries | {"values": values}
        for key, known_as, node in _leaves(entries):
            value = _shown(node, hidden, known_as)
            is_bare = node.written and isinstance(value, str) and value.isprintable()
            text = value if is_bare else json.dumps(value, ensure_ascii=False)
            overlay = environment.choice.name if environment.has_set(node) else None
            yield Origin(holder, name, _key(key, hidden), value, text, str(node.file.path), node.key_at.line, overlay)


def _holders(outline: Outline, dag: DAG) -> Iterator[tuple[str, str, dict[Any, Node]]]:
    yield "dag", dag.dag_id, outline.settings.value
    for group in outline.groups:
        inputs = group.as_task.without("task_id").value if group.as_task else {}
        yield "group", group.full_name, inputs | group.node.without("group_name").value
    for task in outline.tasks:
        own = task.node.without("task_id", "default_args").value
        mapped = {key for name in ("partial", "expand") if name in own for key in own[name].mapping(name)}
        defaults = _inherited(task, outline, _signature(dag, task))
        effective = own | {key: each for key, each in defaults.items() if key not in own and key not in mapped}
        yield "task", task.full_name, effective


def _signature(dag: DAG, member: Member) -> Signature:
    """Of a group's many tasks, only what every operator takes is certain."""
    task: Any = dag.task_dict.get(member.full_name) or dag.task_dict.get(member.name)
    operator_class: type = getattr(task, "operator_class", type(task)) if task else BaseOperator
    signature = signature_for(operator_class)
    is_taskflow = task is not None and "decorator" in member.node.value and hasattr(task, "python_callable")
    return signature.joined(signature_of(task.python_callable)) if is_taskflow else signature


def _inherited(task: Member, outline: Outline, signature: Signature) -> dict[Any, Node]:
    entries: dict[Any, Node] = {}
    for holder in (outline.settings, *(group.node for group in reversed(task.ancestors)), task.node):
        entries |= defaults.value if (defaults := holder.get("default_args")) else {}
    return {
        key: each
        for key, each in entries.items()
        if key in signature.parameters or callable_target(key, signature, entries)
    }


def _leaves(entries: dict[Any, Node], prefix: str = "", outer: str = "") -> Iterator[tuple[str, str, Node]]:
    """Each with its dotted key, and the name that says whether it is secret."""
    for key, node in entries.items():
        name = _name(entries, key, outer)
        if type(node.value) is dict and node.value and not is_object(node):
            yield from _leaves(node.value, f"{prefix}{key}.", name)
        else:
            is_gathered = len({item.file.path for item in node.children()}) > 1  # Tags add up across files.
            yield from ((f"{prefix}{key}", name, each) for each in (node.children() if is_gathered else [node]))


def _name(entries: dict[Any, Node], key: Any, outer: str) -> str:
    """All that is inside a value with a secret name has that name."""
    return outer if policy.is_secret_name(outer) else name_of(entries, key)


def _key(key: str, hidden: _Hidden | None) -> str:
    return hidden.variables.known(key) if hidden else key


def _shown(node: Node, hidden: _Hidden | None, name: str) -> Any:
    if type(entries := node.value) is dict:
        return {
            _key(str(key), hidden): _shown(each, hidden, _name(entries, key, name)) for key, each in entries.items()
        }
    if type(node.value) is list:
        return [_shown(each, hidden, name) for each in node.value]
    value = _scalar(node, hidden)
    if hidden is None:
        return value
    if secrets := [each for each in policy.secrets_in(value, name) if not policy.is_reference(each)]:
        value = Redactor(secrets).data(value, name)
    return hidden.written.known(value) if isinstance(value, str) else value


def _scalar(node: Node, hidden: _Hidden | None) -> Any:
    text, in_file = node.text or "", getattr(node.event, "value", None)
    if hidden and "$" in (in_file or "$"):
        # What a placeholder or a join made stands nowhere in the file, so it is searched for the values.
        safe = hidden.variables.known(text) if in_file is None or "${{" in in_file else in_file
        if safe != text:
            return safe
    is_exact = node.value is None or (isinstance(node.value, int | float) and json.dumps(node.value) == text.lower())
    return node.value if is_exact else text
