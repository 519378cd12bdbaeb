"""dbt projects as Airflow tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dagwright.common.lazy import import_name

if TYPE_CHECKING:
    from dagwright.dbt.graph.model import DbtNode, DbtResourceType
    from dagwright.dbt.group import DbtDag, DbtTaskGroup
    from dagwright.dbt.operators import DbtNodeOperator

__all__ = ["DbtDag", "DbtNode", "DbtNodeOperator", "DbtResourceType", "DbtTaskGroup"]

_HOMES = {
    "DbtDag": "group",
    "DbtNode": "graph.model",
    "DbtNodeOperator": "operators",
    "DbtResourceType": "graph.model",
    "DbtTaskGroup": "group",
}


def __getattr__(name: str) -> Any:
    return import_name(__name__, _HOMES, name)
