"""What the tasks of one dbt project share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from dagwright.dbt.event_time import EventTime
from dagwright.dbt.graph import Graph, HookKind
from dagwright.dbt.nodes import DbtNode
from dagwright.dbt.project import Project

WarningCallback = Callable[[Any], Any]


@dataclass(eq=False)
class Plan:
    project: Project
    graph: Graph
    # Both hold templates. Airflow stores neither, as they are no template fields.
    profile_args: Mapping[str, Any] | None = field(default=None, repr=False)
    event_time: EventTime = "auto"
    # The resource types that the DAG leaves out on purpose.
    ignored_types: frozenset[str] = frozenset()
    # The hooks that a task's dbt process runs. The others have tasks of their own.
    hooks: frozenset[HookKind] = frozenset(get_args(HookKind))
    # The tasks that run the on-run-end hooks, if there are any.
    end_tasks: tuple[str, ...] = ()
    # By task id: the nodes that the task stands for, and the task whose dbt process builds them.
    work: dict[str, list[DbtNode]] = field(default_factory=dict)
    builders: dict[str, str] = field(default_factory=dict)
    # By the unique id of a test that is a part of another node's task.
    warning_callbacks: dict[str, WarningCallback] = field(default_factory=dict)

    def __deepcopy__(self, memo: dict[int, Any]) -> Plan:
        return self

    def has_hooks(self, *kinds: HookKind) -> bool:
        return any(hook.kind in kinds for hook in self.graph.hooks)
