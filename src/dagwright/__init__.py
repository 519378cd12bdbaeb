"""Declarative pipelines for Apache Airflow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dagwright.lazy import import_name

if TYPE_CHECKING:
    from dagwright.build.bundle import YamlBundle
    from dagwright.build.checker import check
    from dagwright.build.loader import load_yaml_dags
    from dagwright.source.problems import Problem

__all__ = ["Problem", "YamlBundle", "check", "load_yaml_dags"]

_HOMES = {
    "Problem": "source.problems",
    "YamlBundle": "build.bundle",
    "check": "build.checker",
    "load_yaml_dags": "build.loader",
}


def __getattr__(name: str) -> Any:
    return import_name(__name__, _HOMES, name)
