"""Declarative pipelines for Apache Airflow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dagwright.common.lazy import import_name

if TYPE_CHECKING:
    from dagwright.language.problems import Problem
    from dagwright.loader.bundle import YamlBundle
    from dagwright.loader.check import check
    from dagwright.loader.importer import YamlImporter as YamlImporter
    from dagwright.loader.load_yaml_dags import load_yaml_dags

# Not YamlImporter: `import *` would fail before Airflow 3.4.
__all__ = ["Problem", "YamlBundle", "check", "load_yaml_dags"]

_HOMES = {
    "Problem": "language.problems",
    "YamlBundle": "loader.bundle",
    "YamlImporter": "loader.importer",
    "check": "loader.check",
    "load_yaml_dags": "loader.load_yaml_dags",
}


def __getattr__(name: str) -> Any:
    return import_name(__name__, _HOMES, name)
