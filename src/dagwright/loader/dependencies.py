"""The edges between tasks: `dependencies`, and values such as `+task` that stand for another task's output."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from dagwright.compat.dags import link_ends, link_tasks
from dagwright.compat.sdk import TaskGroup, XComArg
from dagwright.language.outline import Edge, Member, first_kind
from dagwright.language.parse.nodes import Node, rewrite
from dagwright.language.problems import SourceError, suggest
from dagwright.language.values.keys import EXPAND_KEYS
from dagwright.loader.context import Built, DagContext, Purpose, UpstreamNotBuilt
from dagwright.registry import TASK_KINDS

_KEY = r"(?:\[(?P<quote>['\"])(?P<key>.*)(?P=quote)\])?"
PLUS = re.compile(rf"\+(?P<task>[\w.-]+){_KEY}")
_IN_EXPAND = (PLUS, re.compile(rf"(?P<task>[\w.-]+)\.output{_KEY}"), re.compile(r"X[cC]omArg\( *(?P<task>[\w.-]+) *\)"))
_STRUCTURE_KEYS = ("dependencies", "default_args", "params")
_FILES = "arrival.files"
_LONGEST_ID = 250
"""Airflow's limit."""


def find_outputs(member: Member, definition: Node, context: DagContext) -> list[Edge]:
    """Note which values name outputs, before anything is built, because their tasks must be built first.

    Outside `expand`, only some kinds take outputs: to an operator, `+orders` may well be a dbt selector.
    """
    edges: list[Edge] = []
    kind = TASK_KINDS.get(first_kind(definition) or "")
    takes_outputs = kind is not None and kind.takes_outputs
    if context.purpose is Purpose.CHECK and "operator" in definition.value:
        _warn_of_text(member, definition, context)
    is_arrival = getattr(context.dag.timetable, "makes_partitions", False)
    if is_arrival and not member.left_out_by:
        _find_files(member, definition, context)
    if kind and kind.output_keys:
        definition, takes_outputs = definition.without(*definition.value.keys() - kind.output_keys), True
    given = _outputs_as_inputs(member, definition, context) if member.use and kind and not takes_outputs else []
    if not (takes_outputs or given) and definition.value.keys().isdisjoint(EXPAND_KEYS):
        return edges
    for node, match, is_certain in (*_candidates(definition, takes_outputs), *given):
        with context.report:
            if match["task"] == _FILES and not context.outline.has(_FILES, node):
                if not is_arrival:
                    context.outputs.setdefault(member, {})[node] = (None, None)
                    raise SourceError(node.at, f"+{_FILES} needs a schedule of the type 'arrival'.")
            elif producer := context.outline.find(match["task"], member, node):
                context.outputs.setdefault(member, {})[node] = (producer, match.groupdict().get("key"))
                if producer.left_out_by and not member.left_out_by:
                    cause = f"'only_in' on line {producer.left_out_by.key_at.line} leaves it out of this environment"
                    raise SourceError(node.at, f"{producer.name!r} has no output to take: {cause}.")
                edges.append(Edge(producer, member, node))
            elif is_certain and not (member.is_in_mapped_group or member.left_out_by):
                context.outputs.setdefault(member, {})[node] = (None, None)
                hint = context.outline.suggest(match["task"], node)
                raise SourceError(node.at, f"There is no task {match['task']!r} to take the output of.{hint}")
    return edges


def _outputs_as_inputs(member: Member, definition: Node, context: DagContext) -> list[tuple[Node, re.Match[str], bool]]:
    """Whoever uses a component cannot see which kinds of task it has, so there an operator takes `+task` too."""
    return [
        (node, match, False)
        for node, match, _ in _candidates(definition.without(*EXPAND_KEYS), takes_outputs=True)
        if node.file.use is not member.use and _names_another(match["task"], node, member, context)
    ]


def _names_another(name: str, node: Node, member: Member, context: DagContext) -> bool:
    """In a task `orders`, or inside one, `+orders` can only be text."""
    return context.outline.has(name, node) and all(each.name != name for each in (member, *member.ancestors))


def refuse_pasted_outputs(pasted: Iterable[tuple[Member, Node]], context: DagContext) -> None:
    for use, node in pasted:
        if (match := PLUS.fullmatch(node.value)) and (
            match["task"] == _FILES or _names_another(match["task"], node, use, context)
        ):
            context.report.error(
                node.at,
                f"{node.value} is a task's output, which cannot be part of longer text. Give Jinja's ti.xcom_pull "
                f"instead, and list that task under 'dependencies'. For the text, write {{{{ {node.value!r} }}}}.",
            )


def _find_files(member: Member, definition: Node, context: DagContext) -> None:
    """`+arrival.files` can mean nothing else, so every kind of task takes it. Its own task needs no other."""
    for node, match, _ in _candidates(definition, takes_outputs=True):
        if match["task"] == _FILES and not context.outline.has(_FILES, node):
            from dagwright.arrivals.files_task import files_task  # Needs Airflow 3.3.

            with context.report:
                if match.groupdict().get("key") is not None:
                    raise SourceError(node.at, f"+{_FILES} is a list, which has no keys.")
                if not context.built:
                    context.built[Member(_FILES, node, node.holding({}), False)] = Built(files_task(context.dag))
                context.outputs.setdefault(member, {})[node] = (next(iter(context.built)), None)


def _warn_of_text(member: Member, definition: Node, context: DagContext) -> None:
    for node in definition.without(*_STRUCTURE_KEYS, *EXPAND_KEYS, "node_converters").walk():
        match = PLUS.fullmatch(node.written or "")
        if match and node.file.use is member.use and _names_another(match["task"], node, member, context):
            advice = "For that task's output, use Jinja's ti.xcom_pull; if you mean the text, put it in quotes."
            context.report.warn(node.at, f"An operator gets {node.written} as text. {advice}")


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


def with_outputs(member: Member, context: DagContext) -> Node:
    """The member's definition, with the outputs themselves in place of their names."""
    if not (named := context.outputs.get(member)):
        return member.node

    def replace(node: Node) -> Node:
        if node not in named:
            return node
        producer, key = named[node]
        if producer is None or producer not in context.built:
            raise UpstreamNotBuilt
        built = context.built[producer]
        output = built.result if built.result is not None or isinstance(built.node, TaskGroup) else built.node.output
        if not isinstance(output, XComArg):
            raise SourceError(
                node.at, f"{producer.name!r} is a group with no output of its own. Name one of its tasks."
            )
        return node.holding(output if key is None else output[key])  # type: ignore[index]

    return rewrite(member.node, replace, lambda key, _: key, {})


def find_dependencies(member: Member, context: DagContext) -> list[Edge]:
    edges = []
    for node in member.dependencies:
        try:
            edges.append(_edge(node.name("A dependency"), node, member, context))
        except SourceError as error:
            context.report.error(error.at, error.message)
    return edges


def bridged(edges: list[Edge], context: DagContext) -> list[Edge]:
    """Whoever waits for something that `only_in` leaves out waits for what that would have waited for."""
    into: dict[Member, list[Edge]] = {}
    for edge in edges:
        into.setdefault(edge.downstream, []).append(edge)
    missing_from: dict[Member, list[Member]] = {}
    for member in context.outline.left_out:
        into[member] = find_dependencies(member, context) + find_outputs(member, member.node, context)
        for group in member.ancestors:
            missing_from.setdefault(group, []).append(member)
    kept = []
    for edge in edges:
        around = {edge.downstream, *edge.downstream.ancestors}
        pending, seen = [edge], set()
        while pending:
            step = pending.pop()
            upstream = step.upstream
            if (upstream, step.inner_id) in seen:
                continue
            seen.add((upstream, step.inner_id))
            if upstream.left_out_by:
                holders = [upstream, *(group for group in upstream.ancestors if group not in around)]
                pending += [each for holder in holders for each in into.get(holder, ())]
            else:
                kept.append(Edge(upstream, edge.downstream, edge.written, step.inner_id))
            for inner in missing_from.get(upstream, ()):
                pending += [each for each in into[inner] if upstream not in each.upstream.ancestors]
    return kept


def _edge(name: str, node: Node, member: Member, context: DagContext) -> Edge:
    outer = name if len(name) <= _LONGEST_ID else ""
    while outer:
        upstream = context.outline.find(outer, member, node)
        if upstream and outer == name:
            return Edge(upstream, member, node)
        if upstream and not upstream.is_group:
            return Edge(upstream, member, node, inner_id=name[len(outer) + 1 :])
        outer = outer.rpartition(".")[0]
    hint = f" Write a list: [{name}]." if "," in name else context.outline.suggest(name, node)
    raise SourceError(node.at, f"There is no task or group {name!r}.{hint}")


def wire(edges: list[Edge], context: DagContext) -> None:
    # As with any output, a mapped group needs an edge from the files.
    edges = edges + [
        Edge(producer, member, node)
        for member, named in context.outputs.items()
        for node, (producer, _) in named.items()
        if member.is_group and producer and producer.name == _FILES
    ]
    around_groups, built = [], context.built
    # `isinstance` is slow for Airflow's classes, so it is asked once for each.
    kinds = {kind for kind in {type(each.node) for each in built.values()} if issubclass(kind, TaskGroup)}
    for edge in edges:
        upstream, downstream = built.get(edge.upstream), built.get(edge.downstream)
        if upstream is None or downstream is None:
            continue
        if edge.inner_id or type(upstream.node) in kinds or type(downstream.node) in kinds:
            around_groups.append(edge)
        else:
            link_tasks(upstream.node, downstream.node)
    if around_groups:
        groups = _GroupWiring(edges, context)
        # A group is joined through its first and last tasks, so the edges inside it must come first.
        for edge in sorted(around_groups, key=lambda each: -each.depth):
            with context.report:
                groups.link(edge)


class _GroupWiring:
    """Walks each group once, however many edges meet it."""

    def __init__(self, edges: list[Edge], context: DagContext) -> None:
        self.built = context.built
        self.into: dict[Member, list[Edge]] = {}
        for edge in edges:
            self.into.setdefault(edge.downstream, []).append(edge)
        self._ends: dict[int, tuple[list[Any], list[Any]]] = {}
        self._contents: dict[Member, dict[str, Any]] = {}

    def link(self, edge: Edge) -> None:
        child = self.built[edge.downstream].node
        for parent in self._parents(edge):
            link_ends(parent, self._ends_of(parent)[1], child, self._ends_of(child)[0])

    def _ends_of(self, node: Any) -> tuple[list[Any], list[Any]]:
        if id(node) not in self._ends:
            self._ends[id(node)] = (node.roots, node.leaves)
        return self._ends[id(node)]

    def _parents(self, edge: Edge) -> list[Any]:
        """An empty group passes its own dependencies on, so that order survives it."""
        found, pending, seen = [], [edge], set()
        while pending:
            edge = pending.pop()
            if edge.upstream not in self.built or (edge.upstream, edge.inner_id) in seen:
                continue
            seen.add((edge.upstream, edge.inner_id))
            found.append(node := self._inner(edge) if edge.inner_id else self.built[edge.upstream].node)
            if not self._ends_of(node)[0]:
                holders = (edge.upstream, *edge.upstream.ancestors)
                pending += [each for member in holders for each in self.into.get(member, ())]
        return found

    def _inner(self, edge: Edge) -> Any:
        if edge.upstream not in self._contents:
            self._contents[edge.upstream] = _contents(self.built[edge.upstream].node)
        inside = self._contents[edge.upstream]
        if edge.inner_id not in inside:
            hint = suggest(edge.inner_id, inside)
            raise SourceError(edge.written.at, f"{edge.upstream.name!r} holds no task {edge.inner_id!r}.{hint}")
        return inside[edge.inner_id]


def _contents(node: Any) -> dict[str, Any]:
    if not isinstance(node, TaskGroup):
        return {}
    inside = {task.task_id: task for task in node} | node.get_task_group_dict()
    return {str(name).removeprefix(f"{node.group_id}."): each for name, each in inside.items()}
