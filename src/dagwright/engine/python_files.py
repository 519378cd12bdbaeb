"""Importing hand-written DAG files the way Airflow does."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dagwright.engine.version import AIRFLOW


def import_dag_files(path: Path) -> dict[str, str]:
    """Import the Python DAG files of a folder, or one file. Return the errors by file. No database is needed."""
    if TYPE_CHECKING or AIRFLOW >= (3, 2):
        from airflow.dag_processing.dagbag import DagBag
    else:
        from airflow.models.dagbag import DagBag as AnyDagBag

        DagBag = partial(AnyDagBag, include_examples=False)

    bag = DagBag(path) if path.is_dir() else DagBag(path, safe_mode=False)
    return dict(bag.import_errors)
