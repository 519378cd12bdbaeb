"""A DAG's secrets reach its tasks, and neither their logs nor Airflow's database."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from dagwright.language.outline import Outline
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.for_each import Budget
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import ProblemReport, Span
from dagwright.secrets import policy
from dagwright.secrets.logs import mask_in_logs, mask_values
from dagwright.secrets.redaction import MASK
from dagwright.secrets.stored_dags import scheduling_arguments

# Such as `b.token` in a join, a query's parameter or an import path.
_CODE = re.compile(r"[a-z_]*([.:][a-z_]+)+")
_ALWAYS_STORED = ("params", "executor_config")
_STORED_KEYS = (*_ALWAYS_STORED, "schedule", "timetable", "tags", "owner_links", "dag_display_name")


def mask_secrets_of(definition: Definition, report: ProblemReport) -> None:
    for name, value in report.variables().items():
        mask_in_logs(value, name)
    mask_values(written_secrets(definition))


def secret_variables(report: ProblemReport) -> dict[str, str]:
    return {name: value for name, value in report.variables().items() if policy.is_secret(name, value)}


def stand_ins(definition: Definition, report: ProblemReport) -> dict[str, str]:
    """What the stored DAG shows for each secret."""
    named = {each: f"${name}" for name, value in secret_variables(report).items() for each in (value.strip(), value)}
    return dict.fromkeys(written_secrets(definition), MASK) | named


def written_secrets(definition: Definition) -> set[str]:
    if not any(file.may_hold_secrets for file in definition.files):
        return set()
    # A placeholder may have carried these to a key that tells nothing.
    sources = filter(None, map(definition.environment.dag.get, ("values", "for_each")))
    found = {
        secret
        for part in (_body(definition), *definition.parts, *sources)
        for node in part.walk()
        for name, each in _named_children(node)
        if each.text
        for secret in policy.secrets_in(each.text, name)
    }
    return {
        each for each in found if not (policy.is_guessable(each) or policy.is_reference(each) or _CODE.fullmatch(each))
    }


def _named_children(node: Node) -> Iterator[tuple[str, Node]]:
    """A task's id may be `get_token`, so only a scalar, or a list of them, is judged by its key."""
    if type(node.value) is not dict:
        yield from (("", each) for each in node.children())
        return
    for key, entry in node.value.items():
        name = name_of(node.value, key)
        is_secret_list = type(entry.value) is list and policy.is_secret_name(name)
        yield from ((name, each) for each in (entry.value if is_secret_list else [entry]))


def name_of(entries: Mapping[Any, Node], key: Any) -> str:
    """The name by which an entry is judged."""
    return policy.name_in({name: entries[name].text for name in ("name", "Name") if name in entries}, key)


def _body(definition: Definition) -> Node:
    """Looking again must not count toward the file's limits."""
    return replace(definition, budget=Budget()).body()


def refuse_stored(stored: Any, outline: Outline, definition: Definition, report: ProblemReport) -> None:
    """What the scheduler needs cannot be concealed, such as `params`."""
    secrets = secret_variables(report)
    text = json.dumps(stored) if secrets else ""
    holders = (outline.settings, *(member.node for member in outline.members))
    entries = [entry for holder in holders for entry in _stored_entries(holder)] if secrets else []
    for name, value in secrets.items():
        is_stored = json.dumps(value)[1:-1] in text
        likely = (node for key, node in entries if is_stored or key in _ALWAYS_STORED)
        at = next((at for node in likely for at in _uses(name, value, node)), None)
        if at is None and is_stored and not policy.is_guessable(value):
            at = next(_uses(name, value, _body(definition)), definition.at)
        if at is not None:
            report.error(
                at,
                f"${name} looks like a secret, and here Airflow would store it where all who see the DAG can read it. "
                "Put it into an argument of a task's operator, or rename the variable if it is no secret.",
            )


def _stored_entries(holder: Node) -> Iterator[tuple[str, Node]]:
    for key, node in holder.value.items() if isinstance(holder.value, Mapping) else ():
        if key in ("default_args", "partial"):
            yield from _stored_entries(node)
        elif key in _STORED_KEYS or key in scheduling_arguments():
            yield key, node


def _uses(name: str, value: str, root: Node) -> Iterator[Span]:
    """Where the variable's value came in: by its name, or through a placeholder or a join. Never by chance."""
    mention = re.compile(rf"\$\{{?{re.escape(name)}\b|\$\{{\{{")

    def came_in(text: str | None, event: Any) -> bool:
        written = getattr(event, "value", None)
        if written is None:  # A join, or a DAG that was given as a dictionary.
            return text == value or (value in (text or "") and (event is not None or not policy.is_guessable(value)))
        return value in (text or "") and bool(mention.search(written))

    for node in root.walk():
        if came_in(node.text, node.event):
            yield node.at
        if type(node.value) is dict:
            yield from (each.key_at for key, each in node.value.items() if came_in(str(key), each.key_event))
