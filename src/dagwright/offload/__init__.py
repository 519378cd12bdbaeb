"""Tasks that outside workers carry out."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagwright.offload.operator import JobFailed, OffloadOperator

__all__ = ["JobFailed", "OffloadOperator"]


def __getattr__(name: str) -> Any:
    # Resolved on first use, because workers import this package without Airflow.
    if name not in __all__:
        raise AttributeError(f"module 'dagwright.offload' has no attribute {name!r}")
    from dagwright.engine.version import require

    require("Offloading", (3, 3))
    return getattr(import_module("dagwright.offload.operator"), name)
