"""Tasks that outside workers carry out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dagwright.common.lazy import import_name

if TYPE_CHECKING:
    from dagwright.offload.operator import JobFailed, OffloadOperator

__all__ = ["JobFailed", "OffloadOperator"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        from dagwright.compat.version import require

        require("Offloading", (3, 3))
    return import_name(__name__, dict.fromkeys(__all__, "operator"), name)
