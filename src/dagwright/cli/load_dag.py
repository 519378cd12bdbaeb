"""What `graph` and `explain` share: one DAG from one file, or its problems."""

from __future__ import annotations

import sys
from pathlib import Path

import typer

from dagwright.cli.options import PROBLEMS_FOUND, refuse
from dagwright.cli.problems import print_text
from dagwright.compat.sdk import DAG
from dagwright.loader.context import Purpose
from dagwright.loader.projects import choose_dag, load_paths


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
