"""Asking dbt which nodes one run selects, where that depends on `state` or `only`."""

import json
import re
from dataclasses import replace
from typing import Any

from dagwright.dbt.project import Selection, dbt_setting
from dagwright.dbt.run.artifacts import MANIFEST, NO_RESULTS, RESULTS, metadata
from dagwright.dbt.run.graph_check import GraphCheck
from dagwright.dbt.run.listing import list_nodes
from dagwright.dbt.run.runner import Choice, Log, RunRequest
from dagwright.dbt.run.workspace import Workspace

_SECTIONS = (
    *("nodes", "sources", "macros", "docs", "exposures", "metrics", "groups", "selectors", "disabled", "parent_map"),
    *("child_map", "group_map", "saved_queries", "semantic_models", "unit_tests"),
)
# dbt 2 wants an adapter that it knows, and any will do where there are no nodes.
_NO_PROJECT = metadata("manifest/v12") | {"project_name": "", "adapter_type": "postgres"}
# What the very first run compares with: every node is new, and none has a result.
EMPTY_STATE = {
    MANIFEST: json.dumps({"metadata": _NO_PROJECT, **{name: {} for name in _SECTIONS}}),
    RESULTS: json.dumps(NO_RESULTS),
}
_ALL_MODIFIED = re.compile(r"[@\d+]*state:modified[\d+]*")


def choose(workspace: Workspace, request: RunRequest, log: Log) -> tuple[Choice, dict[str, Any]]:
    """Return the choice, and the manifest of the project as it is now."""
    graph, written = request.graph, request.selection
    manifest: dict[str, Any] = {}
    # That nothing has changed is a warning to dbt, which a project may have asked it to treat as an error.
    asked_for = workspace.project.config.get("flags") or {}
    lenient = {
        name: off
        for name, off in (("WARN_ERROR", "false"), ("WARN_ERROR_OPTIONS", "{}"))
        if name.lower() in asked_for or dbt_setting(workspace.dbt_environ, name)
    }

    def listed(selection: Selection, *, must_match: bool = False) -> set[str]:
        nonlocal manifest
        project = replace(workspace.project, selection=selection)
        other = replace(workspace, project=project, settings={**workspace.settings, **lenient})
        manifest, ids = list_nodes(other, must_match=must_match)
        return graph.nodes.keys() & ids

    def of_words(*words: str) -> Selection:
        return Selection(words, indirect_selection=written.indirect_selection)

    reads_state = written != workspace.project.selection
    due = listed(written) if reads_state else set(graph.nodes)
    selected = due & listed(of_words(*request.only), must_match=True) if request.only else due
    if request.wants_files and request.state is not None:
        # What the state shows as built stays so, although this run leaves it out.
        due = due if reads_state else selected
        if not any(map(_ALL_MODIFIED.fullmatch, written.select)):
            due = due | listed(of_words("state:modified"))
    if manifest:
        GraphCheck(workspace, graph, [], request.ignored_types, builds_all=False).check(manifest)
    log("info", f"This run selects {len(selected)} of {len(graph.nodes)} nodes.")
    return Choice(*(None if len(each) == len(graph.nodes) else sorted(each) for each in (selected, due))), manifest
