"""Public names that are imported on first use, so that a package loads without Airflow."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any


def import_name(package: str, homes: Mapping[str, str], name: str) -> Any:
    """For a package's `__getattr__`. `homes` gives each name's module, relative to the package."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(import_module(f"{package}.{homes[name]}"), name)
