"""From dbt's manifest to the compact graph."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from graphlib import CycleError
from typing import Any

from dagwright.dbt import naming
from dagwright.dbt.cache import digest
from dagwright.dbt.graph import Graph
from dagwright.dbt.hook_kinds import hooks_of
from dagwright.dbt.naming import Entry
from dagwright.dbt.nodes import TESTS, DbtNode, DbtResourceType
from dagwright.dbt.ordering import build_order
from dagwright.spec.extension import ArgumentError

_NOT_NODES = frozenset({"analysis", "doc", "fixture", "group", "macro", "operation", "sql_operation"})
_ATTRIBUTES = [
    *("alias", "column_name", "database", "description", "identifier", "label", "language", "loader", "maturity"),
    *("owner", "relation_name", "schema", "source_name", "type", "url", "version"),
]
_SELECTABLE = ("fqn", "config", "tags", "freshness", "access", "group", "latest_version")


def _node_entries(manifest: Mapping[str, Any]) -> dict[str, Entry]:
    """Find nodes by their shape, so that a section that dbt adds later is found too."""
    return {
        unique_id: entry
        for section in manifest.values()
        if isinstance(section, dict)
        for unique_id, entry in section.items()
        if isinstance(entry, dict)
        and entry.get("unique_id") == unique_id
        and entry.get("resource_type", "doc") not in _NOT_NODES
        and (entry.get("config") or {}).get("enabled", True)
    }


def has_default_selector(manifest: Mapping[str, Any]) -> bool:
    return any(selector.get("default") for selector in (manifest.get("selectors") or {}).values())


def everything(manifest: Mapping[str, Any]) -> list[str]:
    """What dbt takes when nothing is selected: not empty files, nor the models of other projects."""
    return [
        unique_id
        for unique_id, entry in _node_entries(manifest).items()
        if entry["resource_type"] not in ("model", "test") or entry.get("raw_code", "absent").strip()
    ]


def compact(manifest: Mapping[str, Any], selected: Collection[str]) -> Graph:
    entries = _node_entries(manifest)
    project_name = manifest["metadata"].get("project_name") or "dbt"
    chosen = {unique_id: entries[unique_id]["resource_type"] for unique_id in sorted(selected) if unique_id in entries}
    parents = {
        unique_id: list(dict.fromkeys((entry.get("depends_on") or {}).get("nodes") or ()))
        for unique_id, entry in entries.items()
    }
    tests = [unique_id for unique_id, kind in chosen.items() if kind == "test"]
    unit_tests = [unique_id for unique_id, kind in chosen.items() if kind == "unit_test"]
    try:
        waits_for = build_order(parents, chosen, tests, unit_tests)
    except CycleError as error:
        raise ArgumentError(f"The dbt project has a cycle: {' -> '.join(error.args[1])}.", "project_dir") from None

    tested = {parent for unique_id, kind in chosen.items() if kind in TESTS for parent in parents[unique_id]}
    task_names = naming.task_names(entries, project_name)
    selectors = naming.selectors(entries)

    def node(entry: Entry) -> DbtNode:
        unique_id, config = entry["unique_id"], entry.get("config") or {}
        return DbtNode(
            unique_id=unique_id,
            name=naming.node_name(entry),
            resource_type=DbtResourceType(entry["resource_type"]),
            package_name=entry.get("package_name", project_name),
            fqn=entry.get("fqn") or [],
            original_file_path=entry.get("original_file_path", "").replace("\\", "/"),
            depends_on=parents[unique_id],
            tags=entry.get("tags") or config.get("tags") or [],
            config=config,
            meta=(entry.get("source_meta") or {}) | (entry.get("meta") or {}) | (config.get("meta") or {}),
            attributes={name: entry[name] for name in _ATTRIBUTES if name in entry},
            has_test=unique_id in tested,
            has_freshness=_has_freshness(entry),
            task_name=task_names[unique_id],
            selector=selectors[unique_id],
        )

    nodes = {unique_id: node(entries[unique_id]) for unique_id in waits_for if unique_id in chosen}
    return Graph(project_name, nodes, waits_for, hooks_of(manifest), shape=shape_of(manifest))


def shape_of(manifest: Mapping[str, Any]) -> str:
    """A digest of all that a selector without `--state` can see, and that a run's target, vars or env can change."""
    return digest(
        [
            (unique_id, sorted((entry.get("depends_on") or {}).get("nodes") or ()), *map(entry.get, _SELECTABLE))
            for unique_id, entry in sorted(_node_entries(manifest).items())
        ],
        manifest.get("selectors"),
    )


def _has_freshness(entry: Entry) -> bool:
    rules = (entry.get("freshness") or {}) if entry["resource_type"] == "source" else {}
    return any((rules.get(limit) or {}).get("count") is not None for limit in ("warn_after", "error_after"))
