"""A dbt node as converters see it."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from enum import Enum
from pathlib import Path
from typing import Any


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
