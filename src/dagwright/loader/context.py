"""The state of one DAG while it is being built."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagwright.compat.sdk import DAG, TaskGroup
from dagwright.language.outline import Member, Outline
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import PassedOver, ProblemReport, SourceFile, Span
from dagwright.language.values.reading import Scope
from dagwright.loader.default_args import DefaultArgs

if TYPE_CHECKING:
    from dagwright.loader.groups import GroupItems
    from dagwright.loader.policy import Judge
    from dagwright.loader.templates import Templates


class Purpose(enum.Enum):
    CHECK = "find every problem, with no database"
    COMPARE = "see what an earlier revision's DAGs were, with no database"
    PUBLISH = "hand the DAGs to Airflow"
    START = "start one task of a DAG that Airflow already has"
    RUN = "run a DAG on this machine"

    @property
    def only_looks(self) -> bool:
        """Whether no task will run, so that no Variable is read."""
        return self in (Purpose.CHECK, Purpose.COMPARE)


@dataclass
class GroupContext:
    """Where a task or group goes, and what it inherits there."""

    group: TaskGroup | None
    default_args: DefaultArgs
    items: GroupItems | None = None


@dataclass(slots=True)
class Built:
    node: Any
    """An operator or a task group."""
    result: Any = None
    """What a TaskFlow function or a component returned."""


class UpstreamNotBuilt(Exception):
    """Something that this task needs has its own problem, which is already reported."""


@dataclass
class DagContext:
    dag: DAG
    root: Path
    purpose: Purpose
    outline: Outline
    scope: Scope
    report: ProblemReport
    templates: Templates
    judge: Judge | None
    """None unless a policy limits one of the DAG's files."""
    built: dict[Member, Built] = field(default_factory=dict)
    operators: dict[tuple[SourceFile, str | None], Any] = field(default_factory=dict)
    """The classes that each file has named so far."""
    outputs: dict[Member, dict[Node, tuple[Member | None, str | None]]] = field(default_factory=dict)
    """For each member, the values that name another's output, with the key if one is picked."""
    variables: dict[str, Any] = field(default_factory=dict)
    """The Airflow Variables that were read. Each takes a call to the API server."""

    def judge_again(self, member: Member | None, node: Node) -> None:
        """For a definition whose last placeholders are filled only now."""
        errors = self.report.error_count
        if self.judge:
            self.judge.judge_member(member, node)
        if self.report.error_count > errors:
            raise PassedOver(node.at, "")


@dataclass(slots=True)
class Task:
    """A task or group on its way to being built."""

    name: str
    named_by: Member | Node
    node: Node
    parent: GroupContext
    context: DagContext
    takes_outputs: bool = False

    @property
    def at(self) -> Span:
        return self.named_by.at
