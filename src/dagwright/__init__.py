"""Declarative pipelines for Apache Airflow."""

from typing import TYPE_CHECKING

from dagwright.common.lazy import lazy_names

if TYPE_CHECKING:
    from dagwright.language.problems import Problem
    from dagwright.loader.bundle import YamlBundle
    from dagwright.loader.check import check
    from dagwright.loader.importer import YamlImporter as YamlImporter
    from dagwright.loader.load_yaml_dags import load_yaml_dags

# Not YamlImporter: `import *` would fail before Airflow 3.4.
__all__ = ["Problem", "YamlBundle", "check", "load_yaml_dags"]
__getattr__ = lazy_names(
    __name__,
    Problem="language.problems",
    YamlBundle="loader.bundle",
    YamlImporter="loader.importer",
    check="loader.check",
    load_yaml_dags="loader.load_yaml_dags",
)
