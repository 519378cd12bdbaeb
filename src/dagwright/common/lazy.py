"""Public names that are imported on first use, so that a package loads without Airflow."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(package: str, **homes: str) -> Callable[[str], Any]:
    """Make a package's `__getattr__`. `homes` gives each name's module, relative to the package."""

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return get
