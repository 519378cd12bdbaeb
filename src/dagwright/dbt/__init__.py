"""dbt projects as Airflow tasks."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagwright.dbt.group import DbtDag, DbtTaskGroup
    from dagwright.dbt.nodes import DbtNode, DbtResourceType
    from dagwright.dbt.operators import DbtNodeOperator

__all__ = ["DbtDag", "DbtNode", "DbtNodeOperator", "DbtResourceType", "DbtTaskGroup"]

# Resolved on first use, so that the parts that talk to dbt load without Airflow.
_HOMES = {
    "DbtDag": "group",
    "DbtNode": "nodes",
    "DbtNodeOperator": "operators",
    "DbtResourceType": "nodes",
    "DbtTaskGroup": "group",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
