"""From dbt's manifest to the compact graph, with each node's task id and selector."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from graphlib import CycleError
from typing import Any

from dagwright.dbt.graph.hook_kinds import hooks_of
from dagwright.dbt.graph.model import BUILT, TESTS, DbtNode, DbtResourceType, Graph, comparable
from dagwright.dbt.graph.ordering import build_order
from dagwright.language.extension import ArgumentError

Entry = Mapping[str, Any]

# Airflow allows 200 characters in a group's id, and 250 in a task's together with its groups.
_LONGEST_NAME = 120
_NOT_IN_IDS = re.compile(r"[^\w-]")
_NOT_IN_SELECTORS = re.compile(r"[^\w.-]")
_OWN_SELECTOR_METHOD = frozenset({"source", "exposure", "metric", "semantic_model", "saved_query"})


def node_name(entry: Entry) -> str:
    version = entry.get("version")
    return str(entry["name"]) if version is None else f"{entry['name']}_v{version}"


def airflow_name(text: str) -> str:
    name = _NOT_IN_IDS.sub("_", text)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}_{_digest(text)}"


def task_names(entries: Mapping[str, Entry], project_name: str) -> dict[str, str]:
    """Give each node its own name where it can. Models choose first and tests last, so a new test renames nothing."""

    def rank(entry: Entry) -> int:
        if entry["resource_type"] in BUILT:
            return 0 if entry.get("package_name") == project_name else 1
        return 3 if entry["resource_type"] in TESTS else 2

    def qualified(entry: Entry) -> str:
        owner = entry.get("package_name") if rank(entry) == 1 else entry["resource_type"]
        return f"{entry.get('source_name') or owner}_{node_name(entry)}"

    def unmistakable(entry: Entry) -> str:
        return f"{node_name(entry)}_{_digest(entry['unique_id'])}"

    spellings: list[Callable[[Entry], str]] = [node_name, qualified, unmistakable]
    names: dict[str, str] = {}
    ranks = {unique_id: rank(entry) for unique_id, entry in entries.items()}
    for turn in range(4):
        unnamed = [unique_id for unique_id in entries if ranks[unique_id] == turn]
        for spell in spellings:
            wishes = {unique_id: airflow_name(spell(entries[unique_id])) for unique_id in unnamed}
            claims = Counter([*wishes.values(), *names.values()] if wishes else ())
            names |= {unique_id: name for unique_id, name in wishes.items() if claims[name] == 1}
            unnamed = [unique_id for unique_id in unnamed if unique_id not in names]
    return names


def selectors(entries: Mapping[str, Entry]) -> dict[str, str]:
    """Address each node. A fully qualified name also finds whatever lies below it, so some need narrowing."""
    paths = {unique_id: _parts(entry) for unique_id, entry in entries.items()}
    # dbt tries a name with and without the package.
    beginnings = Counter(
        beginning
        for parts in paths.values()
        for beginning in {parts[start:end] for start in (0, 1) for end in range(start + 1, len(parts) + 1)}
    )

    def address(entry: Entry, parts: tuple[str, ...]) -> str:
        kind = entry["resource_type"]
        if kind in _OWN_SELECTOR_METHOD:
            steps = [entry["package_name"], entry.get("source_name"), entry["name"]]
            return f"{kind}:{_literal('.'.join(step for step in steps if step))}"
        literal = _literal(name := ".".join(parts))
        criteria = [f"fqn:{literal}"]
        if beginnings[parts] > 1 or entry.get("version") is not None or literal != name:
            file_name = re.split(r"[/\\]", entry.get("original_file_path", "*"))[-1]
            criteria += [f"resource_type:{kind}", f"package:{entry['package_name']}", f"file:{_literal(file_name)}"]
        return ",".join(criteria)

    return {unique_id: address(entry, paths[unique_id]) for unique_id, entry in entries.items()}


def _parts(entry: Entry) -> tuple[str, ...]:
    return tuple(".".join(entry.get("fqn") or [entry["name"]]).split("."))


def _literal(text: str) -> str:
    # dbt's selectors have no quoting, so a wildcard stands in for spaces, commas and the like.
    return _NOT_IN_SELECTORS.sub("?", text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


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
    parents = {unique_id: list(dict.fromkeys(_parents(entry))) for unique_id, entry in entries.items()}
    tests = [unique_id for unique_id, kind in chosen.items() if kind == "test"]
    unit_tests = [unique_id for unique_id, kind in chosen.items() if kind == "unit_test"]
    try:
        waits_for = build_order(parents, chosen, tests, unit_tests)
    except CycleError as error:
        raise ArgumentError(f"The dbt project has a cycle: {' -> '.join(error.args[1])}.", "project_dir") from None

    tested = {parent for unique_id, kind in chosen.items() if kind in TESTS for parent in parents[unique_id]}
    names = task_names(entries, project_name)
    addresses = selectors(entries)

    def node(entry: Entry) -> DbtNode:
        unique_id, config = entry["unique_id"], entry.get("config") or {}
        return DbtNode(
            unique_id=unique_id,
            name=node_name(entry),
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
            task_name=names[unique_id],
            selector=addresses[unique_id],
        )

    nodes = {unique_id: node(entries[unique_id]) for unique_id in waits_for if unique_id in chosen}
    return Graph(project_name, nodes, waits_for, hooks_of(manifest), shape=shape_of(manifest))


def shape_of(manifest: Mapping[str, Any]) -> str:
    """A digest of all that a selector without `--state` can see, and that a run's target, vars or env can change."""
    nodes = [
        (unique_id, sorted(_parents(entry)), *map(entry.get, _SELECTABLE))
        for unique_id, entry in sorted(_node_entries(manifest).items())
    ]
    return hashlib.sha256(comparable([nodes, manifest.get("selectors")])).hexdigest()[:24]


def _parents(entry: Entry) -> list[str]:
    return (entry.get("depends_on") or {}).get("nodes") or []


def _has_freshness(entry: Entry) -> bool:
    rules = (entry.get("freshness") or {}) if entry["resource_type"] == "source" else {}
    return any((rules.get(limit) or {}).get("count") is not None for limit in ("warn_after", "error_after"))
