"""Asking dbt which nodes one run selects, where that depends on `state` or `only`."""

import json
import re
from dataclasses import replace
from typing import Any

from dagwright.dbt.graph.model import Graph
from dagwright.dbt.project import Selection, dbt_setting, names_freshness
from dagwright.dbt.run.artifacts import MANIFEST, NO_RESULTS, RESULTS, SOURCES, metadata
from dagwright.dbt.run.graph_check import GraphCheck
from dagwright.dbt.run.hooks import folder_with_hooks
from dagwright.dbt.run.listing import list_nodes
from dagwright.dbt.run.results import DbtError, Freshness
from dagwright.dbt.run.runner import Choice, Log, RunRequest
from dagwright.dbt.run.workspace import Workspace, complaint

_SECTIONS = (
    *("nodes", "sources", "macros", "docs", "exposures", "metrics", "groups", "selectors", "disabled", "parent_map"),
    *("child_map", "group_map", "saved_queries", "semantic_models", "unit_tests"),
)
# dbt 2 wants an adapter that it knows, and any will do where there are no nodes.
_NO_PROJECT = metadata("manifest/v12") | {"project_name": "", "adapter_type": "postgres"}
_NO_SOURCES = {"metadata": metadata("sources/v3"), "results": [], "elapsed_time": 0}
# What the very first run compares with: every node is new, none has a result, and every source is fresher.
EMPTY_STATE = {
    MANIFEST: json.dumps({"metadata": _NO_PROJECT, **{name: {} for name in _SECTIONS}}),
    RESULTS: json.dumps(NO_RESULTS),
    SOURCES: json.dumps(_NO_SOURCES),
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
    by_freshness = replace(workspace.project, selection=written).selects_by_freshness
    sources, target_files = None, {}
    if by_freshness or any(map(names_freshness, request.only)):
        sources, unchecked = _check_freshness(workspace, graph, log)
        target_files[SOURCES] = json.dumps(sources | {"results": [*sources["results"], *map(_fresher, unchecked)]})

    def listed(selection: Selection, *, must_match: bool = False) -> set[str]:
        nonlocal manifest
        project = replace(workspace.project, selection=selection)
        other = replace(
            workspace, project=project, settings={**workspace.settings, **lenient}, target_files=target_files
        )
        manifest, ids = list_nodes(other, must_match=must_match)
        return graph.nodes.keys() & ids

    def of_words(*words: str) -> Selection:
        return Selection(words, indirect_selection=written.indirect_selection)

    reads_state = written != workspace.project.selection
    due = listed(written) if reads_state else set(graph.nodes)
    selected = due & listed(of_words(*request.only), must_match=True) if request.only else due
    freshness = Freshness(sources, sorted(due if by_freshness else selected)) if sources else None
    if request.wants_files and request.state is not None:
        # What the state shows as built stays so, although this run leaves it out.
        due = due if reads_state else selected
        if not any(map(_ALL_MODIFIED.fullmatch, written.select)):
            due = due | listed(of_words("state:modified"))
    if manifest:
        GraphCheck(workspace, graph, [], request.ignored_types, builds_all=False).check(manifest)
    log("info", f"This run selects {len(selected)} of {len(graph.nodes)} nodes.")
    selected_ids, due_ids = (None if len(each) == len(graph.nodes) else sorted(each) for each in (selected, due))
    return Choice(selected_ids, due_ids, freshness), manifest


def _check_freshness(workspace: Workspace, graph: Graph, log: Log) -> tuple[dict[str, Any], list[str]]:
    """Return dbt's sources.json, and the sources that could not be checked."""
    folder = folder_with_hooks(workspace.project, graph, {"setup", "teardown"})
    batches = workspace.run(["source", "freshness", "--select", "source:*", "--write-json"], project_dir=folder)
    events = [event for batch in batches for event in batch]
    for event in events:
        if event.level != "debug" and event.message:
            log(event.level, event.message)
    if workspace.exit_code not in (0, 1) or not (workspace.target / SOURCES).exists():
        raise DbtError(f"'source_status:' needs freshness, and dbt has not checked it. {complaint(events)}")
    sources = json.loads((workspace.target / SOURCES).read_bytes())
    sources["results"] = [each for each in sources["results"] if "max_loaded_at" in each]
    tried = {name for event in events if (name := event.node_info.get("unique_id", "")).startswith("source.")}
    unchecked = sorted(tried.difference(each["unique_id"] for each in sources["results"]))
    if unchecked:
        # To dbt they have no news, so their models would go unbuilt in green runs for as long as they are broken.
        log("warn", f"These sources could not be checked, so they count as fresher: {', '.join(unchecked)}.")
    return sources, unchecked


def _fresher(unique_id: str) -> dict[str, Any]:
    """An entry of sources.json that is later than any other."""
    times = dict.fromkeys(("max_loaded_at", "snapshotted_at"), "9999-01-01T00:00:00+00:00")
    blank = {"criteria": {}, "adapter_response": {}, "timing": [], "thread_id": "", "execution_time": 0}
    return {"unique_id": unique_id, "status": "pass", "max_loaded_at_time_ago_in_s": 0} | times | blank
