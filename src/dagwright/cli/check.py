"""`dagwright check`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from dagwright.cli import problems as output
from dagwright.cli.options import PROBLEMS_FOUND, PathsArgument, RootOption, quiet_airflow
from dagwright.common.garbage import without_collection
from dagwright.common.text import count


class CheckFormat(str, enum.Enum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


_PRINTERS = {
    CheckFormat.TEXT: output.print_text,
    CheckFormat.JSON: output.print_json,
    CheckFormat.GITHUB: output.print_github,
}


def check(
    paths: PathsArgument = None,
    report_format: Annotated[CheckFormat, typer.Option("--format", help="How to write the report.")] = CheckFormat.TEXT,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    root: RootOption = None,
    env: Annotated[str | None, typer.Option(metavar="NAME", help="Only this environment; by default each.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Leave out this file or folder; '*' is a wildcard.")
    ] = None,
) -> None:
    """Find every problem in YAML DAGs, without a database or server."""
    with without_collection(), quiet_airflow() as stdout:
        from dagwright.loader.check import check_paths

        ignored = [part.strip() for each in ignore or () for part in each.split(",") if part.strip()]
        collection = check_paths(paths or [Path()], root, env, ignored)
        problems, errors = collection.report.problems, len(collection.report.errors)
        _PRINTERS[report_format](problems, stdout)
        if report_format is not CheckFormat.JSON:
            counts = ((errors, "error"), (len(problems) - errors, "warning"))
            found = " and ".join(count(*each) for each in counts if each[0]) or "no problems"
            checked = count(len(collection.owners) - len(collection.companions), "DAG")
            typer.echo(f"{chr(10) if problems else ''}Checked {checked}: {found}.", stdout)
    if errors or (strict and problems):
        raise typer.Exit(PROBLEMS_FOUND)
