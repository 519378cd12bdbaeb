"""What the tasks of one dbt project share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from dagwright.dbt.graph import Graph, HookKind
from dagwright.dbt.nodes import DbtNode
from dagwright.dbt.project import Project

WarningCallback = Callable[[Any], Any]


@dataclass(eq=False)
class Plan:
    project: Project
    graph: Graph
    # The hooks that a task's dbt process runs. The others have tasks of their own.
    hooks: frozenset[HookKind] = frozenset({"start", "end", "report"})
    repeats_hooks: bool = False
    # By task id: the nodes that the task stands for, and the task whose dbt process builds them.
    work: dict[str, list[DbtNode]] = field(default_factory=dict)
    builders: dict[str, str] = field(default_factory=dict)
    # By the unique id of a test that is a part of another node's task.
    warning_callbacks: dict[str, WarningCallback] = field(default_factory=dict)

    def __deepcopy__(self, memo: dict[int, Any]) -> Plan:
        return self

    def hooks_for(self, *, has_begun: bool) -> frozenset[HookKind]:
        """The hooks of a process. One that goes on with what another has begun does not start afresh."""
        return self.hooks - {"start"} if has_begun and not self.repeats_hooks else self.hooks
