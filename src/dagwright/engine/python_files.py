"""Importing hand-written DAG files the way Airflow does."""

from __future__ import annotations

from pathlib import Path


def import_dag_files(path: Path) -> dict[str, str]:
    """Import the Python DAG files of a folder, or one file. Return the errors by file. No database is needed."""
    from airflow.dag_processing.dagbag import DagBag

    return dict(DagBag(path, safe_mode=path.is_dir(), load_op_links=False).import_errors)
