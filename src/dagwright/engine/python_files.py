"""Importing hand-written DAG files the way Airflow does."""

from __future__ import annotations

from pathlib import Path


def import_dag_files(path: Path) -> dict[str, str]:
    """Import the Python DAG files of a folder, or one file. Return the errors by file. No database is needed."""
    from airflow.dag_processing.dagbag import DagBag

    bag = DagBag(path) if path.is_dir() else DagBag(path, safe_mode=False)
    return dict(bag.import_errors)
