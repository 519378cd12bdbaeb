"""Values that stand for another task's output: `+task`, `+task['key']`, `task.output` and `XcomArg(task)`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dagwright.build.site import Purpose, Site, Unbuilt
from dagwright.engine.sdk import TaskGroup, XComArg
from dagwright.source.nodes import Node, rewrite
from dagwright.source.problems import Mistake
from dagwright.spec.keys import EXPAND_KEYS
from dagwright.spec.ordering import Edge
from dagwright.spec.outline import Member

_KEY = r"(?:\[(?P<quote>['\"])(?P<key>.*)(?P=quote)\])?"
PLUS = re.compile(rf"\+(?P<task>[\w.-]+){_KEY}")
_IN_EXPAND = (PLUS, re.compile(rf"(?P<task>[\w.-]+)\.output{_KEY}"), re.compile(r"X[cC]omArg\( *(?P<task>[\w.-]+) *\)"))
_STRUCTURE_KEYS = ("dependencies", "default_args", "params")


def find_outputs(member: Member, definition: Node, takes_outputs: bool, site: Site) -> list[Edge]:
    """Note which values name outputs, before anything is built, because their tasks must be built first.

    Outside `expand`, only some kinds take outputs: to an operator, `+orders` may well be a dbt selector.
    """
    edges: list[Edge] = []
    if site.purpose is Purpose.CHECK and "operator" in definition.value:
        _warn_of_text(member, definition, site)
    if not takes_outputs and definition.value.keys().isdisjoint(EXPAND_KEYS):
        return edges
    for node, match, is_certain in _candidates(definition, takes_outputs):
        with site.report:
            if producer := site.outline.find(match["task"], member, node):
                site.outputs.setdefault(member, {})[node] = (producer, match.groupdict().get("key"))
                edges.append(Edge(producer, member, node))
            elif is_certain and not member.is_in_mapped_group:
                site.outputs.setdefault(member, {})[node] = (None, None)
                hint = site.outline.suggest(match["task"])
                raise Mistake(node.at, f"There is no task {match['task']!r} to take the output of.{hint}")
    return edges


def _warn_of_text(member: Member, definition: Node, site: Site) -> None:
    for node in definition.without(*_STRUCTURE_KEYS, *EXPAND_KEYS, "node_converters").walk():
        match = PLUS.fullmatch(node.written or "")
        if match and match["task"] != member.name and site.outline.has(match["task"]):
            advice = "For that task's output, use Jinja's ti.xcom_pull; if you mean the text, put it in quotes."
            site.report.warn(node.at, f"An operator gets {node.written} as text. {advice}")


def _candidates(definition: Node, takes_outputs: bool) -> Iterator[tuple[Node, re.Match[str], bool]]:
    entries = definition.value
    mapped = [*(entries["expand"].children() if "expand" in entries else ())]
    mapped += [entries["expand_kwargs"]] if "expand_kwargs" in entries else []
    for node in mapped:
        for pattern in _IN_EXPAND if isinstance(node.value, str) else ():
            if match := pattern.fullmatch(node.value):
                yield node, match, True
                break
    if takes_outputs:
        arguments = [entry for key, entry in entries.items() if key not in _STRUCTURE_KEYS]
        whole = {*arguments, *(entries["partial"].children() if "partial" in entries else ())}
        for node in (each for argument in arguments for each in argument.walk() if each not in mapped):
            if isinstance(node.value, str) and (match := PLUS.fullmatch(node.value)):
                yield node, match, node in whole and not match["task"][0].isdigit()


def with_outputs(member: Member, site: Site) -> Node:
    """The member's definition, with the outputs themselves in place of their names."""
    if not (named := site.outputs.get(member)):
        return member.node

    def replace(node: Node) -> Node:
        if node not in named:
            return node
        producer, key = named[node]
        if producer is None or producer not in site.built:
            raise Unbuilt
        built = site.built[producer]
        output = built.result if built.result is not None or isinstance(built.node, TaskGroup) else built.node.output
        if not isinstance(output, XComArg):
            raise Mistake(node.at, f"{producer.name!r} is a group with no output of its own. Name one of its tasks.")
        return node.holding(output if key is None else output[key])  # type: ignore[index]

    return rewrite(member.node, replace, lambda key, _: key, {})
