"""A dbt node as converters see it, and the graph of a selection with its stored form."""

from __future__ import annotations

import marshal
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dagwright.dbt.graph.ordering import union


class DbtResourceType(str, Enum):
    """dbt's resource types. Members equal their text, and `DbtResourceType("new")` works for one that dbt adds."""

    MODEL = "model"
    SEED = "seed"
    SNAPSHOT = "snapshot"
    FUNCTION = "function"
    TEST = "test"
    UNIT_TEST = "unit_test"
    SOURCE = "source"
    EXPOSURE = "exposure"
    METRIC = "metric"
    SEMANTIC_MODEL = "semantic_model"
    SAVED_QUERY = "saved_query"

    @classmethod
    def _missing_(cls, value: object) -> DbtResourceType | None:
        if not isinstance(value, str):
            return None
        member = str.__new__(cls, value)
        member._name_, member._value_ = value.upper(), value
        cls._value2member_map_[value] = member
        return member

    def __str__(self) -> str:
        return str(self.value)


RELATIONS = frozenset({"model", "seed", "snapshot"})
BUILT = RELATIONS | {"function"}
# The attributes that say where a node is in the warehouse.
PLACE = ("database", "schema", "relation_name")
TESTS = frozenset({"test", "unit_test"})
# These only describe things, so dbt has nothing to run for them.
DESCRIPTIONS = frozenset({"exposure", "metric", "semantic_model", "saved_query"})


@dataclass(eq=False)
class DbtNode:
    """One node of a dbt project. The entries of `attributes`, such as an exposure's `url`, read as attributes too."""

    unique_id: str
    name: str
    resource_type: DbtResourceType
    package_name: str
    fqn: list[str]
    original_file_path: str
    depends_on: list[str]
    tags: list[str]
    config: dict[str, Any] = field(repr=False)
    meta: dict[str, Any] = field(repr=False)
    attributes: dict[str, Any] = field(repr=False)
    has_test: bool = field(repr=False)
    has_freshness: bool = field(repr=False)
    # Unique in the project, and valid as the id of an Airflow task or task group.
    task_name: str = field(repr=False)
    # What `--select` takes in order to find this node and no other.
    selector: str = field(repr=False)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["attributes"][name]
        except KeyError:
            if name == "owner":
                return str(self.meta.get("owner", ""))
            message = f"dbt node {self.__dict__.get('unique_id')} has no attribute {name!r}"
            if name in PLACE:
                message += ". If it should, run `dagwright dbt prepare` where the warehouse's settings are known"
            raise AttributeError(message) from None

    @property
    def resource_name(self) -> str:
        """The unique id without its resource type and package, such as `shop.orders` for a source."""
        return self.unique_id.split(".", 2)[-1]

    @property
    def is_ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"

    has_ephemeral_materialization = is_ephemeral

    @property
    def is_microbatch(self) -> bool:
        return self.config.get("incremental_strategy") == "microbatch"

    @property
    def context_dict(self) -> dict[str, Any]:
        """What Cosmos calls `as_data`."""
        return self.as_data()

    def as_data(self) -> dict[str, Any]:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        attributes = {name: str(value) if isinstance(value, Path) else value for name, value in self.attributes.items()}
        return attributes | own | {"resource_type": self.resource_type.value, "resource_name": self.resource_name}


# A "start" or "end" hook can run once, in any process. The others belong to their process, and run in each: a "setup"
# at its start, a "teardown" at its end, and a "report", which reads what it has built, at its end too.
HookKind = Literal["start", "end", "setup", "teardown", "report"]
ONCE: frozenset[HookKind] = frozenset({"start", "end"})


class Hook(NamedTuple):
    package: str
    kind: HookKind
    position: int

    @property
    def setting(self) -> str:
        return "on-run-start" if self.kind in ("start", "setup") else "on-run-end"

    def in_every_process(self) -> Hook:
        bound: dict[HookKind, HookKind] = {"start": "setup", "end": "teardown"}
        return self._replace(kind=bound.get(self.kind, self.kind))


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
    # A digest of the whole project as dbt parsed it. While that stays, so does what is selected.
    shape: str = ""

    @property
    def has_batches(self) -> bool:
        return any(node.is_microbatch for node in self.nodes.values())

    def descendants(self, ancestors: Collection[str]) -> set[str]:
        reached = set(ancestors)
        for unique_id, before in self.waits_for.items():
            if not reached.isdisjoint(before):
                reached.add(unique_id)
        return reached.difference(ancestors)

    def lack(self, truth: Graph, needed: Collection[str]) -> str | None:
        """Name what this graph has wrong: a node's settings, one of the `needed` nodes, or the order among those."""
        if new := (truth.nodes.keys() & needed) - self.nodes.keys():
            return f"{min(new)} is new"
        for unique_id in truth.nodes.keys() & self.nodes.keys():
            if _settings(self.nodes[unique_id]) != _settings(truth.nodes[unique_id]):
                return f"{unique_id} has other settings"
        order = sorted(needed)
        known, true = self._ancestors(order), truth._ancestors(order)
        for unique_id in truth.nodes:
            if unique_id in needed and (added := true[unique_id] & ~known[unique_id]):
                return f"{unique_id} now waits for {order[added.bit_length() - 1]}"
        return None

    def _ancestors(self, among: list[str]) -> dict[str, int]:
        """For each node, as bits, those of `among` that it waits for."""
        bits = {unique_id: 1 << position for position, unique_id in enumerate(among)}
        found: dict[str, int] = {}
        for unique_id, before in self.waits_for.items():
            found[unique_id] = union(found[each] | bits.get(each, 0) for each in before)
        return found

    def for_running(self) -> Graph:
        """Without what only converters read, which is most of it."""

        def only(values: dict[str, Any], *names: str) -> dict[str, Any]:
            return {name: values[name] for name in names if name in values}

        nodes = {
            unique_id: replace(
                node,
                task_name="",
                fqn=[],
                tags=[],
                config=only(node.config, "materialized", "incremental_strategy"),
                meta=only(node.meta, "dagwright"),
                attributes=only(node.attributes, "database", "schema"),
            )
            for unique_id, node in self.nodes.items()
        }
        return replace(self, nodes=nodes)

    def as_data(self) -> dict[str, Any]:
        # Most nodes share their config with many others, and configs are the bulk of a node.
        configs: dict[bytes, tuple[int, dict[str, Any]]] = {}
        names = [each.name for each in fields(DbtNode)]
        rows, column = list(map(list, map(attrgetter(*names), self.nodes.values()))), names.index("config")
        for row in rows:
            row[column], _ = configs.setdefault(comparable(row[column]), (len(configs), row[column]))
        return vars(self) | {"nodes": rows, "configs": [config for _, config in configs.values()]}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Graph:
        nodes = {}
        for row in data["nodes"]:
            node = DbtNode(*row)
            node.resource_type = DbtResourceType(node.resource_type)
            node.config = data["configs"][node.config]
            nodes[node.unique_id] = node
        hooks = [Hook(*hook) for hook in data["hooks"]]
        return cls(data["project_name"], nodes, data["waits_for"], hooks, data["is_unconfirmed"], data.get("shape", ""))


def comparable(data: Any) -> bytes:
    """Equal for equal JSON data, and several times faster than JSON. Later formats depend on what is shared."""
    return marshal.dumps(data, 2)


def _settings(node: DbtNode) -> tuple[Any, ...]:
    """What decides whether a node has a task, and how that runs."""
    return node.is_ephemeral, node.is_microbatch, node.has_freshness, node.meta.get("dagwright")
