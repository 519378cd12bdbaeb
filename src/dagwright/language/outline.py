"""A DAG's structure: its groups and tasks, their kinds, what depends on what, and cycles."""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dagwright.language.components import names_a_file, use_component
from dagwright.language.parse import limits
from dagwright.language.parse.defaults import with_merged_arguments
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.environments import Environment
from dagwright.language.parse.for_each import Substitution, combinations
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import Abandoned, PassedOver, ProblemReport, SourceError, Span, closest, suggest
from dagwright.language.values.keys import EXPAND_KEYS
from dagwright.language.values.values import unwrap_list
from dagwright.registry import TASK_KINDS

_LONGEST_CYCLE_SHOWN = 20
_PLACING_KEYS = frozenset({"parent_group_name", "task_group_name"})


@dataclass(eq=False, slots=True)
class Member:
    """A task or a group."""

    name: str
    label: Node
    """Where its name is written."""
    node: Node
    is_group: bool
    names: tuple[str, ...] = ()
    """The `for_each` names that were in scope."""
    parent: Member | None = None
    use: Member | None = None
    """The use of a component that it belongs to. Names are looked for only within it."""
    left_out_by: Node | None = None
    """Its `only_in`, or that of a group around it, if it does not exist in this environment."""
    as_task: Node | None = None
    """For a use of a component, which becomes a group: the task that was written, with its inputs."""

    @property
    def at(self) -> Span:
        return self.label.key_at if self.label is self.node else self.label.at

    @property
    def ancestors(self) -> list[Member]:
        """Nearest first."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def is_in_mapped_group(self) -> bool:
        return any(group.node.get(key) for group in self.ancestors for key in EXPAND_KEYS)

    @property
    def full_name(self) -> str:
        return f"{self.parent.full_name}.{self.name}" if self.parent else self.name

    @property
    def dependencies(self) -> list[Node]:
        if (listed := self.node.value.get("dependencies")) is None:
            return []
        return listed.value if type(listed.value) is list else unwrap_list(listed).items()


@dataclass
class Outline:
    settings: Node
    groups: list[Member]
    """Each after its parent."""
    tasks: list[Member]
    left_out: list[Member]
    _by_name: dict[tuple[object, str], list[Member]] = field(default_factory=dict)
    _by_parent: dict[tuple[Member | None, str], Member] = field(default_factory=dict)
    _suggestions_left: int = 30

    def __post_init__(self) -> None:
        for member in (*self.members, *self.left_out):
            self._by_name.setdefault((member.use, member.name), []).append(member)
            self._by_parent.setdefault((member.parent, member.name), member)
            name = member.name
            for outer in member.ancestors if member.parent else ():
                name = f"{outer.name}.{name}"
                # Its path from the top of a file, or from a component's use.
                if outer.parent is outer.use or outer is member.use:
                    self._by_name.setdefault((outer.use, name), []).append(member)
                    self._by_parent.setdefault((member.parent, name), member)

    @property
    def members(self) -> list[Member]:
        return [*self.groups, *self.tasks]

    def has(self, name: str, at: Node) -> bool:
        return (at.file.use, name) in self._by_name

    def suggest(self, name: str, at: Node) -> str:
        """Each suggestion looks at every name, so a DAG with very many wrong ones gets only the first."""
        self._suggestions_left -= 1
        names = (each for use, each in self._by_name if use is at.file.use)
        return suggest(name, names) if self._suggestions_left >= 0 else ""

    def find(self, name: str, origin: Member, at: Node) -> Member | None:
        """By short name or full name, in the file that `at` is in. If several share it, the nearest to `origin`."""
        found = self._by_name.get((at.file.use, name), ())
        if len(found) < 2:
            return found[0] if found else None
        itself = (origin, *origin.ancestors)
        for inner in itself:
            if inner.use is at.file.use and (near := self._by_parent.get((inner.parent, name), inner)) is not inner:
                return near
        others = [member for member in found[: len(itself) + 2] if member not in itself]
        if len(others) == 1:
            return others[0]
        choices = " or ".join(repr(member.full_name) for member in found[:5])
        raise SourceError(at.at, f"{name!r} is ambiguous. Write {choices}.")


def first_kind(task: Node) -> str | None:
    for kind in TASK_KINDS:
        if kind in task.value:
            return kind
    return None


def kind_of(task: Node, named_by: Member | Node) -> str:
    first = first_kind(task)
    # With an operator or a decorator, a key such as `component` can be one of its arguments.
    if first == "decorator" or (first == "operator" and "decorator" not in task.value):
        return first
    kinds = [kind for kind in TASK_KINDS if kind in task.value]
    if len(kinds) == 1:
        return kinds[0]
    if kinds:
        raise SourceError(task.value[kinds[1]].key_at, f"A task has one kind, not both {kinds[0]!r} and {kinds[1]!r}.")
    for key, entry in task.value.items():
        if match := closest(key, TASK_KINDS, cutoff=0.75):
            raise SourceError(entry.key_at, f"A task has no key {key!r}. Did you mean {match!r}?")
    hint = " For a function, add 'decorator: airflow.sdk.task'." if "python_callable" in task.value else ""
    raise SourceError(named_by.at, f"This task needs one of the keys {', '.join(TASK_KINDS)}.{hint}")


def read_outline(definition: Definition, report: ProblemReport) -> Outline:
    body = definition.body()
    settings = body.without("tasks", "task_groups")
    reader = _Reader(definition, report)
    try:
        definition.environment.refuse_unfilled(settings)
        reader.read(body, definition.names_in_scope, None, 0)
    except Abandoned as abandoned:
        raise abandoned.error from None
    if reader.has_gaps:  # They are reported, and all that names a missing member would seem wrong too.
        raise PassedOver(definition.at, "")
    return Outline(with_merged_arguments(settings), reader.groups, reader.tasks, reader.left_out)


class _Reader:
    """Collects the members of a DAG, and of each component that it uses."""

    def __init__(self, definition: Definition, report: ProblemReport) -> None:
        self.definition = definition
        self.environment = definition.environment
        self.report = report
        self.groups: list[Member] = []
        self.tasks: list[Member] = []
        self.left_out: list[Member] = []
        self.has_gaps = False

    def read(self, body: Node, names: tuple[str, ...], use: Member | None, depth: int) -> None:
        for member in self._structure(body, names):
            if use is not None:
                member.use, member.parent = use, member.parent or use
            keys = member.node.value
            if member.parent or "only_in" in keys or "component" in keys or self.environment.has_unfilled:
                with self.report:
                    self._add(member, depth)
            else:
                (self.groups if member.is_group else self.tasks).append(member)
            if self.has_gaps and self.definition.budget.values < 0:
                break

    def _add(self, member: Member, depth: int) -> None:
        try:
            member.left_out_by = member.parent.left_out_by if member.parent else None
            if not self.environment.holds(member.node):
                member.left_out_by = member.node.value["only_in"]
            if member.left_out_by:
                self.left_out.append(member)
                return
            self.environment.refuse_unfilled(member.node)
            if self.environment.has_unfilled:
                self.environment.fill_text(member.name, member.label)
            if member.is_group or not names_a_file(member.node):
                (self.groups if member.is_group else self.tasks).append(member)
                return
            if depth >= limits.REFERENCES or len(member.ancestors) >= limits.NESTING:
                raise SourceError(member.at, f"Components are nested deeper than the limit of {limits.REFERENCES}.")
            is_named_by_key, member.as_task = member.label is member.node, member.node
            member.node, content = use_component(member.node, member, self.definition)
            self.environment.refuse_unfilled(member.node)
        except SourceError:
            self.has_gaps = True
            raise
        member.is_group, member.label = True, member.node if is_named_by_key else member.label
        member.names = (*member.names, "inputs")
        self.groups.append(member)
        self.read(content, member.names, member, depth + 1)

    def _structure(self, body: Node, names: tuple[str, ...]) -> list[Member]:
        """One file's groups, each after its parent, and then its tasks."""
        report = self.report
        groups = _unique(list(self._members(body.get("task_groups"), "group_name", names)), self.environment, report)
        tasks = list(self._members(body.get("tasks"), "task_id", names))
        if len(self.tasks) + len(tasks) > limits.TASKS:
            raise Abandoned(
                SourceError(self.definition.at, f"This DAG has more than the limit of {limits.TASKS:,} tasks.")
            )
        by_name = {group.name: group for group in groups}
        has_groups = bool((listed := body.get("task_groups")) and listed.value)
        for member in (*groups, *tasks):
            if member.is_group or not _PLACING_KEYS.isdisjoint(member.node.value) or member.label is member.node:
                _drop_ignored_keys(member, has_groups, report)
                with report:
                    _attach(member, by_name)
        for group in groups:
            with report:
                _refuse_deep_nesting(group)
        groups.sort(key=lambda group: len(group.ancestors))
        return _unique([*groups, *tasks], self.environment, report)

    def _members(self, listed: Node | None, name_key: str, names: tuple[str, ...]) -> Iterator[Member]:
        if listed is None:
            return
        listed = unwrap_list(listed)
        if type(listed.value) not in (list, dict) or name_key in listed.value:
            self.environment.refuse_unfilled(listed)
            section = "tasks" if name_key == "task_id" else "task_groups"
            hint = " Start each with '- '." if type(listed.value) is dict else ""
            self.report.error(listed.key_at, f"{section!r} must be a list, or a mapping by name.{hint}")
            return
        entries = listed.value.items() if type(listed.value) is dict else ((None, each) for each in listed.value)
        for key, node in entries:
            try:
                if type(node.value) is dict and "for_each" not in node.value:
                    yield _member(None if key is None else node.key_text(key), node, name_key, names)
                else:
                    yield from self._copies(key, node, name_key, names)
            except SourceError as error:
                self.report.record(error)

    def _copies(self, key: Any, node: Node, name_key: str, names: tuple[str, ...]) -> Iterator[Member]:
        is_group = name_key == "group_name"
        if is_group and node.value is None and key is not None:
            node = node.holding({})
        if type(node.value) is not dict:
            raise SourceError(node.at, f"A {'group' if is_group else 'task'} must be a mapping, not {node.shown()}.")
        name = None if key is None else node.key_text(key)
        if (for_each := node.value.get("for_each")) is None:
            yield _member(name, node, name_key, names)
            return
        try:
            self.environment.refuse_unfilled(for_each)
        except SourceError:
            if self.environment.may_hold(node):
                raise
            return
        for combination in combinations(node, self.definition.budget):
            substitution = Substitution(combination, self.definition.budget)
            copy = substitution.apply(node.without("for_each"))
            yield _member(name and substitution.text(name, node), copy, name_key, (*names, *combination))


def _member(key: str | None, node: Node, name_key: str, names: tuple[str, ...]) -> Member:
    label = node.get(name_key)
    if key is not None:
        if label is not None and label.text != key and name_key == "group_name":
            raise SourceError(
                label.at, f"This is named by its key, {key!r}. Remove {name_key!r} or make the two agree."
            )
        return Member(key, node, node, name_key == "group_name", names)
    if label is None:
        for other, entry in node.value.items():
            if other in ("id", "name", "group_id") or (other != name_key and closest(other, [name_key], cutoff=0.75)):
                raise SourceError(entry.key_at, f"{name_key!r} is missing. Did you mean it instead of {other!r}?")
        raise SourceError(node.at, f"{name_key!r} is missing.")
    return Member(label.name(name_key), label, node, name_key == "group_name", names)


def _drop_ignored_keys(member: Member, has_groups: bool, report: ProblemReport) -> None:
    """dag-factory passes over these. To act on one would change a task's id, and so lose its history."""
    for key in (
        ("group_id", "task_group_name") if member.is_group else ("task_id", "parent_group_name", "task_group_name")
    ):
        if (entry := member.node.value.get(key)) is None or entry is member.label:
            continue
        if key.endswith("_id"):
            advice = None if entry.text in (member.name, None) else f"the name is {member.name!r}. Remove it."
        elif member.is_group or key == "parent_group_name":
            advice = "a task has 'task_group_name', and a group 'parent_group_name'."
        elif has_groups or entry.value is None:
            continue
        else:
            advice = f"there is no task group {entry.shown()}. Define it under 'task_groups'."
        if advice:
            report.warn(entry.at, f"{key!r} does nothing here: {advice}")
        is_named_by_key = member.label is member.node
        member.node = member.node.without(key)
        member.label = member.node if is_named_by_key else member.label


def _attach(member: Member, groups: dict[str, Member]) -> None:
    if named := member.node.get("parent_group_name" if member.is_group else "task_group_name"):
        name = named.name("A group's name")
        if name not in groups:
            hint = suggest(name, groups, "Define it under 'task_groups'.")
            raise SourceError(named.at, f"There is no task group {name!r}.{hint}")
        member.parent = groups[name]


def _refuse_deep_nesting(group: Member) -> None:
    chain = [group]
    while (parent := chain[-1].parent) and parent not in chain and len(chain) <= limits.NESTING:
        chain.append(parent)
    if parent is None:
        return
    last, chain[-1].parent = chain[-1], None
    at = last.node.value["parent_group_name"].at
    if parent in chain:
        loop = " > ".join(each.name for each in [*chain[chain.index(parent) :], parent])
        raise SourceError(at, f"These groups contain each other in a cycle: {loop}.")
    group.parent = None
    raise SourceError(at, f"Groups are nested deeper than the limit of {limits.NESTING} levels.")


def _unique(members: list[Member], environment: Environment, report: ProblemReport) -> list[Member]:
    """A name may be written once for each environment."""
    first: dict[tuple[Member | None, str], Member] = {}
    for member in members:
        if (earlier := first.setdefault((member.parent, member.name), member)) is member:
            continue
        present = [each for each in (earlier, member) if environment.holds(each.node)]
        if len(present) < 2 and earlier.is_group == member.is_group:
            first[member.parent, member.name] = present[0] if present else earlier
        else:
            is_copy = earlier.at == member.at
            cause = "Put a for_each name into it." if is_copy else f"The first is on line {earlier.at.line}."
            report.error(member.at, f"The name {member.name!r} is used twice. {cause}")
    return list(first.values())


_Point = Member | tuple[Member]
"""A task, a group's start, or in a tuple a group's end."""


@dataclass(slots=True)
class Edge:
    upstream: Member
    downstream: Member
    written: Node
    inner_id: str | None = None
    """The id of one task inside the upstream member, when only that task is meant."""

    @property
    def depth(self) -> int:
        """How many groups hold both ends."""
        return len(set(self.upstream.ancestors).intersection(self.downstream.ancestors))


def in_order(outline: Outline, edges: Sequence[Edge]) -> list[Member]:
    """Each member after those that it waits for, and each group before its own members."""
    if not outline.groups:
        position = {task: index for index, task in enumerate(outline.tasks)}
        if all(position[edge.upstream] < position[edge.downstream] for edge in edges):
            return outline.tasks
    sorter: graphlib.TopologicalSorter[_Point] = graphlib.TopologicalSorter()
    written = {}
    for member in outline.members:
        sorter.add(_end(member), *([member] if member.is_group else []))
        if member.parent:
            sorter.add(member, member.parent)
            sorter.add(_end(member.parent), _end(member))
    for edge in edges:
        sorter.add(edge.downstream, _end(edge.upstream))
        written[_end(edge.upstream), edge.downstream] = edge.written
    try:
        return [each for each in sorter.static_order() if isinstance(each, Member)]
    except graphlib.CycleError as error:
        cycle = error.args[1]
    at = next(written[step] for step in itertools.pairwise(cycle) if step in written).at
    names = [(each if isinstance(each, Member) else each[0]).name for each in cycle]
    if len(names) > _LONGEST_CYCLE_SHOWN:
        names[_LONGEST_CYCLE_SHOWN // 2 : -_LONGEST_CYCLE_SHOWN // 2] = ["..."]
    raise SourceError(at, f"The dependencies form a cycle: {' -> '.join(names)}. Remove one of them.")


def _end(member: Member) -> _Point:
    return (member,) if member.is_group else member
