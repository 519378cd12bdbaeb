"""`dagwright schema`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from dagwright.cli.options import quiet_airflow


def schema(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, help="Include the arguments of the operators and components used in these."),
    ] = None,
) -> None:
    """Print the JSON Schema of a DAG file, for an editor's completion and checks."""
    with quiet_airflow() as stdout:
        from dagwright.views.schema import project_schema

        typer.echo(json.dumps(project_schema(paths or []), indent=1), stdout)
