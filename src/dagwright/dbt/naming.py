"""How a node is named to Airflow and to dbt. Both names are chosen over the whole project, whatever is selected."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from dagwright.dbt.nodes import BUILT, TESTS

Entry = Mapping[str, Any]

# Airflow allows 200 characters in a group's id, and 250 in a task's together with its groups.
_LONGEST_NAME = 120
_OWN_SELECTOR_METHOD = frozenset({"source", "exposure", "metric", "semantic_model", "saved_query"})


def node_name(entry: Entry) -> str:
    version = entry.get("version")
    return str(entry["name"]) if version is None else f"{entry['name']}_v{version}"


def airflow_name(text: str) -> str:
    name = re.sub(r"[^\w-]", "_", text)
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
    for turn in range(4):
        unnamed = [unique_id for unique_id, entry in entries.items() if rank(entry) == turn]
        for spell in spellings:
            wishes = {unique_id: airflow_name(spell(entries[unique_id])) for unique_id in unnamed}
            claims = Counter([*wishes.values(), *names.values()])
            names |= {unique_id: name for unique_id, name in wishes.items() if claims[name] == 1}
            unnamed = [unique_id for unique_id in unnamed if unique_id not in names]
    return names


def selectors(entries: Mapping[str, Entry]) -> dict[str, str]:
    """Address each node. A fully qualified name also finds whatever lies below it, so some need narrowing."""
    beginnings: Counter[tuple[str, ...]] = Counter()
    for entry in entries.values():
        parts = _parts(entry)
        # dbt tries a name with and without the package.
        beginnings.update({parts[start:end] for start in (0, 1) for end in range(start + 1, len(parts) + 1)})

    def address(entry: Entry) -> str:
        kind = entry["resource_type"]
        if kind in _OWN_SELECTOR_METHOD:
            steps = [entry["package_name"], entry.get("source_name"), entry["name"]]
            return f"{kind}:{_literal('.'.join(step for step in steps if step))}"
        name = ".".join(_parts(entry))
        criteria = [f"fqn:{_literal(name)}"]
        if beginnings[_parts(entry)] > 1 or entry.get("version") is not None or _literal(name) != name:
            file_name = re.split(r"[/\\]", entry.get("original_file_path", "*"))[-1]
            criteria += [f"resource_type:{kind}", f"package:{entry['package_name']}", f"file:{_literal(file_name)}"]
        return ",".join(criteria)

    return {unique_id: address(entry) for unique_id, entry in entries.items()}


def _parts(entry: Entry) -> tuple[str, ...]:
    return tuple(".".join(entry.get("fqn") or [entry["name"]]).split("."))


def _literal(text: str) -> str:
    # dbt's selectors have no quoting, so a wildcard stands in for spaces, commas and the like.
    return re.sub(r"[^\w.-]", "?", text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
