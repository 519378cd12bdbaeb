"""Compares the DAG's graph with what dbt finds in the run itself, where the target, vars and env are the true ones."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dagwright.dbt.cache import cache_folder, digest, keep
from dagwright.dbt.graph.manifest import compact, shape_of
from dagwright.dbt.graph.model import BUILT, DESCRIPTIONS, DbtNode, Graph
from dagwright.dbt.project import dbt_setting
from dagwright.dbt.run.listing import list_nodes
from dagwright.dbt.run.results import FailureWithoutTask
from dagwright.dbt.run.workspace import Workspace

_SELECTION_SETTINGS = ("INDIRECT_SELECTION", "RESOURCE_TYPES", "EXCLUDE_RESOURCE_TYPES")


@dataclass
class GraphCheck:
    workspace: Workspace
    graph: Graph
    wanted: Sequence[DbtNode]
    ignored_types: Collection[str]
    # Whether dbt gets the whole selection, and so builds the nodes that have no task too, in the right order.
    builds_all: bool

    def check(self, manifest: dict[str, Any]) -> None:
        """Raise if the run would leave work undone, or do it out of order."""
        if lack := self._lack(manifest):
            raise FailureWithoutTask(
                f"The DAG's dbt graph is out of date: {lack}. Run `dagwright dbt prepare`, or `dbt parse` for a "
                "manifest, with this run's target and environment. A run's vars cannot add tasks."
            )

    def _lack(self, manifest: dict[str, Any]) -> str | None:
        shape = shape_of(manifest)
        if shape == self.graph.shape:
            return None
        truth = compact(manifest, self._selected(shape))
        for node in self.wanted:
            if (
                node.resource_type in BUILT
                and node.unique_id in manifest["nodes"]
                and node.unique_id not in truth.nodes
            ):
                return f"{node.unique_id} is no longer selected"
        needed = {
            unique_id
            for unique_id, node in truth.nodes.items()
            if not (node.resource_type in self.ignored_types or node.is_ephemeral or self._is_built_anyway(node))
        }
        return self.graph.lack(truth, needed)

    def _is_built_anyway(self, node: DbtNode) -> bool:
        is_for_dbt = node.resource_type != "source" and node.resource_type not in DESCRIPTIONS
        return is_for_dbt and self.builds_all and not self.graph.is_unconfirmed

    def _selected(self, shape: str) -> list[str]:
        """Only another process can say. Its answer serves this machine's other tasks too."""
        workspace = self.workspace
        settings = [dbt_setting(workspace.environ, name) for name in _SELECTION_SETTINGS]
        cached = cache_folder("checks") / digest(shape, workspace.project.selection.arguments(), settings)
        if not cached.exists():
            keep(cached, json.dumps(list_nodes(replace(workspace))[1]).encode())
        return list(json.loads(cached.read_bytes()))
