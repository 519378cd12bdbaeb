"""Airflow's DAG bundles."""

from dagwright.engine.version import needs

if _obstacle := needs("YamlBundle", (3, 0)):
    raise ImportError(f"{_obstacle} Use load_yaml_dags.")

from airflow.dag_processing.bundles.base import BaseDagBundle

__all__ = ["BaseDagBundle"]
