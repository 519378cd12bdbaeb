"""Airflow's `DagBag`, which imports Python DAG files."""

from __future__ import annotations

import inspect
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
    # A loader adds those of its YAML files, which the check of this folder finds as well.
    inside = (name for name in bag.import_errors if name.endswith((".yml", ".yaml")) and path in Path(name).parents)
    return {name: bag.import_errors[name] for name in sorted(bag.import_errors.keys() - set(inside))}


def errors_of_inspecting_bag() -> dict[str, str]:
    """The `import_errors` of the `DagBag` that is importing the caller, if it was made to find errors.

    Those that Airflow makes for itself get none: it would store them, under files that it does not know. Airflow tells
    a file nothing about who imports it, so the stack is asked. Where that shows no bag, the result leads nowhere.
    """
    errors: dict[str, str] | None = None
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("airflow.") and module.endswith(".dagbag"):
            errors = getattr(frame.f_locals.get("self"), "import_errors", None) if errors is None else errors
        elif errors is not None and module != "airflow.utils.session":
            is_inspecting = not module.startswith("airflow.") or frame.f_code.co_name == "dag_list_import_errors"
            return errors if is_inspecting else {}
    return {}
