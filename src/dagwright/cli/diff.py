"""`dagwright diff`."""

import enum
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from dagwright.cli.options import PROBLEMS_FOUND, EnvOption, RootOption, quiet_airflow, refuse
from dagwright.cli.problems import print_text, relative_path
from dagwright.common.garbage import without_collection

if TYPE_CHECKING:
    from dagwright.review.diff import Review

_COLOURS = {"+": "green", "-": "red", "!": "red", "~": "yellow"}


class DiffFormat(str, enum.Enum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


def diff(
    revision: Annotated[
        str, typer.Argument(metavar="REV", help="A git revision, such as HEAD, or main... for where this branch began.")
    ],
    path: Annotated[Path, typer.Argument(metavar="[PATH]", help="Only the DAGs of this file or folder.")] = Path(),
    report_format: Annotated[DiffFormat, typer.Option("--format", help="How to write the report.")] = DiffFormat.TEXT,
    trust: Annotated[
        bool, typer.Option("--trust", help="Load each side under its own policies alone, also if they allow more.")
    ] = False,
    env: EnvOption = None,
    root: RootOption = None,
) -> None:
    """Show what the changes since a git revision do to the DAGs, and what deploying them will do."""
    from dagwright.review.revision import GitError, Revision

    place = path.resolve()
    with tempfile.TemporaryDirectory(prefix="dagwright-diff-") as scratch:
        try:
            earlier = Revision.find(revision, place, Path(scratch))
            with without_collection(), quiet_airflow() as stdout:
                from dagwright.review import diff, report

                review = diff.review(earlier, place, root and root.resolve(), env, trust)
        except GitError as error:
            refuse(str(error))
    if not (review.compared or review.problems):
        refuse(f"{path} holds no YAML DAG, neither now nor at {revision}. Name the DAGs folder, or a file in it.")
    review.problems = [replace(each, file=relative_path(each.file)) for each in review.problems]
    match report_format:
        case DiffFormat.JSON:
            typer.echo(json.dumps(report.as_data(review), indent=2), stdout)
        case DiffFormat.MARKDOWN:
            typer.echo(report.as_markdown(review), stdout)
        case DiffFormat.TEXT:
            _print_text(review, stdout)
    if review.problems:
        raise typer.Exit(PROBLEMS_FOUND)


def _print_text(review: "Review", stdout: TextIO) -> None:
    from dagwright.review import report

    for change in review.changes:
        heading, *lines = report.change_lines(change, review)
        typer.echo("\n".join([typer.style(heading, fg=_COLOURS[heading[0]]), *lines, ""]), stdout)
    if review.consequences:
        typer.echo(typer.style("When this is deployed", bold=True), stdout)
        for each in review.consequences:
            typer.echo("\n    ".join([f"  {each.text}", *report.case_lines(each, review)]), stdout)
        typer.echo("", stdout)
    if review.problems:
        print_text(review.problems, stdout)
        typer.echo("", stdout)
    typer.echo(report.summary(review), stdout)
