"""The DAG arguments whose defaults come from Airflow's configuration."""

from __future__ import annotations

import functools
from typing import Any

from dagwright.engine.sdk import DAG


@functools.cache
def configured_defaults() -> dict[str, Any]:
    """Airflow looks each up again for every DAG, which is a tenth of a load. Clear this cache when a load begins."""
    factories = {field.name: getattr(field.default, "factory", None) for field in getattr(DAG, "__attrs_attrs__", ())}
    return {name: factory() for name, factory in factories.items() if isinstance(factory, functools.partial)}
