"""The arguments that make a dbt process run the wanted nodes and no others."""

from __future__ import annotations

import json
from collections.abc import Sequence

from dagwright.dbt.graph import Graph
from dagwright.dbt.nodes import DESCRIPTIONS, TESTS, DbtNode
from dagwright.dbt.project import Selection, dbt_setting
from dagwright.dbt.workspace import Workspace

# dbt tries every name on every node, and the system limits the length of a command.
MOST_NAMES = 20
_EXCLUDABLE_TYPES = frozenset({"test", "unit_test", "saved_query"})
_RUN_RESULTS = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json"}


def by_selection(selection: Selection, graph: Graph, wanted: Sequence[DbtNode]) -> list[str] | None:
    """The user's own selection, if `dbt build` takes it to mean these nodes once whole types are left out."""
    wanted_ids = {node.unique_id for node in wanted}
    others = {
        node.resource_type.value
        for node in graph.nodes.values()
        if not (node.unique_id in wanted_ids or node.resource_type == "source" or node.is_ephemeral)
    }
    if others - DESCRIPTIONS - TESTS or any(node.resource_type in others for node in wanted):
        return None
    return [*selection.arguments(), *(f"--exclude-resource-type={kind}" for kind in sorted(others & _EXCLUDABLE_TYPES))]


def one_by_one(wanted: Sequence[DbtNode], workspace: Workspace) -> list[str]:
    """Names for a few nodes. Many are written down as what an earlier run has skipped, which dbt can select."""
    if len(wanted) <= MOST_NAMES:
        return ["--indirect-selection=empty", "--select", *(node.selector for node in wanted)]
    skipped = {"status": "skipped", "timing": [], "thread_id": "", "execution_time": 0, "adapter_response": {}}
    skipped |= dict.fromkeys(("message", "failures", "compiled", "compiled_code", "relation_name"))
    results = [skipped | {"unique_id": node.unique_id} for node in wanted]
    record = {"metadata": _RUN_RESULTS, "results": results, "elapsed_time": 0}
    (workspace.folder / "run_results.json").write_text(json.dumps(record))
    arguments = ["--indirect-selection=empty", "--select", "result:skipped", f"--state={workspace.folder}"]
    # The user's own state is still what references are deferred to.
    deferred_to = dbt_setting(workspace.environ, "DEFER_STATE") or dbt_setting(workspace.environ, "STATE")
    return [*arguments, f"--defer-state={workspace.project.folder / deferred_to}"] if deferred_to else arguments
