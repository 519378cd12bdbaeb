"""Tasks that outside workers carry out."""

from typing import TYPE_CHECKING, Any

from dagwright.common.lazy import lazy_names

if TYPE_CHECKING:
    from dagwright.offload.operator import JobFailed, OffloadOperator

__all__ = ["JobFailed", "OffloadOperator"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        from dagwright.compat.version import require

        require("Offloading", (3, 3))
    return lazy_names(__name__, JobFailed="operator", OffloadOperator="operator")(name)
