"""Compares the DAG's graph with what dbt finds in the run itself, where the target, vars and env are the true ones."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dagwright.dbt.cache import cache_folder, digest, keep
from dagwright.dbt.graph.fingerprint import Fingerprint
from dagwright.dbt.graph.manifest import compact, shape_of
from dagwright.dbt.graph.model import BUILT, DESCRIPTIONS, DbtNode, Graph
from dagwright.dbt.project import dbt_setting
from dagwright.dbt.run.listing import list_nodes
from dagwright.dbt.run.results import DbtError, FailureWithoutTask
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

    def check_sql(self, sql: Mapping[str, str]) -> None:
        """For a task that has only a manifest: raise unless this is its project. `sql` is from `sql_digests`."""
        project = self.workspace.project
        code = Fingerprint(project, self.workspace.environ).code
        passed = cache_folder("checks") / digest(code, sql, self.graph.shape)
        if passed.exists():
            return
        manifest = list_nodes(replace(self.workspace))[0]
        self.check(manifest)
        own = sql_digests(manifest)
        for name in sorted(own.keys() | sql.keys()):
            package = name.partition("/")[0]
            # dbt's own macros and the adapter's may be of another version.
            is_deployed = package == self.graph.project_name or (project.packages_folder / package).exists()
            if is_deployed and own.get(name) != sql.get(name):
                raise DbtError(
                    f"The worker's dbt project {project.folder} differs from the DAG's manifest, in {name}. "
                    "Deploy the project and its manifest from the same version."
                )
        keep(passed, b"")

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


def sql_digests(manifest: Mapping[str, Any]) -> dict[str, str]:
    """By package and file, for nodes, hooks and macros. dbt's own checksums differ between its versions."""
    disabled = (entry for entries in (manifest.get("disabled") or {}).values() for entry in entries)
    texts = defaultdict(set)
    for entry in (*manifest["nodes"].values(), *(manifest.get("macros") or {}).values(), *disabled):
        file = (entry.get("original_file_path") or "").replace("\\", "/").removeprefix("./")
        if file.endswith((".sql", ".py")) or entry["resource_type"] == "operation":
            text = entry.get("raw_code") or entry.get("macro_sql") or ""
            texts[f"{entry['package_name']}/{file}"].add(" ".join(text.split()))
    return {name: digest(sorted(each)) for name, each in texts.items()}
