"""Each effective value of a DAG, with the file and line that set it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dagwright.build.overrides import signature_for
from dagwright.engine.sdk import DAG, BaseOperator
from dagwright.source.definitions import Definition
from dagwright.source.nodes import Node
from dagwright.source.problems import Report
from dagwright.spec.arguments import callable_target
from dagwright.spec.objects import is_object
from dagwright.spec.outline import Member, Outline, read_outline
from dagwright.spec.signatures import Signature, signature_of

_SECRET_NAME = re.compile("secret|token|pass|pwd|key|credential|auth|private|webhook", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://[^/@]*:[^/@]*@")


@dataclass
class Origin:
    holder: str
    """`dag`, `group` or `task`."""
    name: str
    key: str
    value: Any
    file: str
    line: int


def origins_of(definition: Definition, dag: DAG) -> Iterator[Origin]:
    outline = read_outline(definition, Report())
    yield from _origins("dag", dag.dag_id, outline.settings.value)
    for group in outline.groups:
        yield from _origins("group", group.full_name, group.node.without("group_name").value)
    for task in outline.tasks:
        own = task.node.without("task_id", "default_args").value
        mapped = {key for name in ("partial", "expand") if name in own for key in own[name].mapping(name)}
        defaults = _inherited(task, outline, _signature(dag, task))
        effective = own | {key: each for key, each in defaults.items() if key not in own and key not in mapped}
        yield from _origins("task", task.full_name, effective)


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


def _origins(holder: str, name: str, entries: dict[Any, Node], prefix: str = "") -> Iterator[Origin]:
    for key, node in entries.items():
        if type(node.value) is dict and node.value and not is_object(node):
            yield from _origins(holder, name, node.value, f"{prefix}{key}.")
        else:
            is_gathered = len({item.file for item in node.children()}) > 1  # Tags add up across files.
            for each in node.children() if is_gathered else [node]:
                yield Origin(holder, name, f"{prefix}{key}", _shown(each), str(each.file.path), each.key_at.line)


def _shown(node: Node) -> Any:
    """The value, with the names of secret variables in place of their values."""
    if type(node.value) is dict:
        return {str(key): _shown(each) for key, each in node.value.items()}
    if type(node.value) is list:
        return [_shown(each) for each in node.value]
    text = written = node.text or ""
    for name, value in node.file.variables.items():
        if value and (_SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value)):
            text = text.replace(value, f"${name}")
    is_exact = node.value is None or (isinstance(node.value, int | float) and json.dumps(node.value) == written.lower())
    return node.value if text == written and is_exact else text
