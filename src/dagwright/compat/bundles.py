"""Airflow's DAG bundles."""

from dagwright.compat.version import require

require("YamlBundle", (3, 0))

from airflow.dag_processing.bundles.base import BaseDagBundle  # noqa: E402

__all__ = ["BaseDagBundle"]
