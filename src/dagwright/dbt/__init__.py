"""dbt projects as Airflow tasks."""

from typing import TYPE_CHECKING

from dagwright.common.lazy import lazy_names

if TYPE_CHECKING:
    from dagwright.dbt.graph.model import DbtNode, DbtResourceType
    from dagwright.dbt.group import DbtDag, DbtTaskGroup
    from dagwright.dbt.operators import DbtNodeOperator

__all__ = ["DbtDag", "DbtNode", "DbtNodeOperator", "DbtResourceType", "DbtTaskGroup"]
__getattr__ = lazy_names(
    __name__,
    DbtDag="group",
    DbtTaskGroup="group",
    DbtNodeOperator="operators",
    DbtNode="graph.model",
    DbtResourceType="graph.model",
)
