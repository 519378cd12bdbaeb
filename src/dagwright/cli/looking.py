"""What `graph` and `explain` share: one DAG from one file, or its problems."""

from __future__ import annotations

import sys
from pathlib import Path

import typer

from dagwright.build.projects import choose_dag, load_paths
from dagwright.build.site import Purpose
from dagwright.cli.options import PROBLEMS_FOUND, refuse
from dagwright.cli.problems import print_text
from dagwright.engine.sdk import DAG


def load_dag(file: Path, dag_id: str | None, root: Path | None) -> tuple[DAG, dict[str, str]]:
    """With the environment variables that were expanded for it."""
    library = load_paths([file], Purpose.CHECK, root, dag_id)
    try:
        dag = choose_dag(library, dag_id, file)
    except ValueError as error:
        refuse(str(error))
    if dag is None:
        print_text(library.report.errors, sys.stderr)
        raise typer.Exit(PROBLEMS_FOUND)
    return dag, library.report.variables()
