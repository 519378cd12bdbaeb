"""Airflow's DAG bundles."""

from airflow.dag_processing.bundles.base import BaseDagBundle

__all__ = ["BaseDagBundle"]
