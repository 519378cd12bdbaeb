"""One run per partition, started when that partition's data is there."""

from typing import TYPE_CHECKING, Any

from dagwright.common.lazy import lazy_names

if TYPE_CHECKING:
    from dagwright.arrivals.arrival import Arrival
    from dagwright.arrivals.partitions import LatePartition, Partition

__all__ = ["Arrival", "LatePartition", "Partition"]

# Resolved on first use, because the plugin puts this package into every Airflow process.
_import = lazy_names(__name__, Arrival="arrival", LatePartition="partitions", Partition="partitions")


def __getattr__(name: str) -> Any:
    if name == "Arrival":
        from dagwright.compat.version import require

        require("An arrival schedule", (3, 3))
    return _import(name)
