"""All that a DAG needs to know about a selection of a dbt project, and its stored form."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from dagwright.dbt.nodes import DbtNode, DbtResourceType

# A "report" is an on-run-end hook that reads what its own dbt process has built.
HookKind = Literal["start", "end", "report"]


class Hook(NamedTuple):
    package: str
    kind: HookKind
    position: int


@dataclass(frozen=True)
class Graph:
    project_name: str
    # The selected nodes. Like `waits_for`, in an order in which they can run.
    nodes: dict[str, DbtNode]
    # For selected nodes and their ancestors: the parents, and the tests that must pass first.
    waits_for: dict[str, list[str]]
    hooks: list[Hook]
    # Whether it comes from a prebuilt manifest that dbt's own parse has not been compared with.
    is_unconfirmed: bool = False

    def descendants(self, ancestors: Collection[str]) -> set[str]:
        reached = set(ancestors)
        for unique_id, before in self.waits_for.items():
            if not reached.isdisjoint(before):
                reached.add(unique_id)
        return reached.difference(ancestors)

    def lack(self, truth: Graph) -> str | None:
        """Name a node or a dependency that this graph does not know of."""
        if new := truth.nodes.keys() - self.nodes.keys():
            return f"{min(new)} is new"
        for unique_id, node in truth.nodes.items():
            known = self.nodes[unique_id]
            if (known.is_ephemeral, known.has_freshness) != (node.is_ephemeral, node.has_freshness):
                return f"{unique_id} has other settings"
        for unique_id, before in truth.waits_for.items():
            if new := set(before).difference(self.waits_for.get(unique_id, ())):
                return f"{unique_id} now waits for {min(new)}"
        return None

    def as_data(self) -> dict[str, Any]:
        # Most nodes share their config with many others, and configs are the bulk of a node.
        configs: dict[str, int] = {}
        names = [each.name for each in fields(DbtNode)]
        rows = []
        for node in self.nodes.values():
            values = vars(node) | {"config": configs.setdefault(json.dumps(node.config), len(configs))}
            rows.append([values[name] for name in names])
        return vars(self) | {"nodes": rows, "configs": [json.loads(config) for config in configs]}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Graph:
        nodes = {}
        for row in data["nodes"]:
            node = DbtNode(*row)
            node.resource_type = DbtResourceType(node.resource_type)
            node.config = data["configs"][node.config]
            nodes[node.unique_id] = node
        hooks = [Hook(*hook) for hook in data["hooks"]]
        return cls(data["project_name"], nodes, data["waits_for"], hooks, data["is_unconfirmed"])
