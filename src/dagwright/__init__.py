"""Declarative pipelines for Apache Airflow."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagwright.build.bundle import YamlBundle
    from dagwright.build.checker import check
    from dagwright.build.loader import load_yaml_dags
    from dagwright.source.problems import Problem

__all__ = ["Problem", "YamlBundle", "check", "load_yaml_dags"]

# Resolved on first use, so that workers and `--help` never import Airflow.
_HOMES = {
    "Problem": "dagwright.source.problems",
    "YamlBundle": "dagwright.build.bundle",
    "check": "dagwright.build.checker",
    "load_yaml_dags": "dagwright.build.loader",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dagwright' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
