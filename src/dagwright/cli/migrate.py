"""`dagwright migrate`."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from dagwright.cli import problems as output
from dagwright.cli.options import PROBLEMS_FOUND, Format, FormatOption, PathsArgument, RootOption
from dagwright.common.text import count

_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


def migrate(
    paths: PathsArgument = None,
    write: Annotated[bool, typer.Option("--write", help="Change the files, instead of only showing how.")] = False,
    root: RootOption = None,
    report_format: FormatOption = Format.TEXT,
) -> None:
    """Bring old dag-factory files, and paths that Airflow has moved, up to date."""
    from dagwright.migrate.project import migrate_paths

    migration = migrate_paths(paths or [Path()], write, root)
    diffs = {(name := os.path.relpath(change.path)): change.diff(name) for change in migration.changes}
    errors = sum(problem.severity == "error" for problem in migration.problems)
    if report_format is Format.JSON:
        report = {
            "files": [{"file": name, "diff": diff} for name, diff in diffs.items()],
            "written": migration.is_written and bool(diffs),
            "problems": output.as_json(migration.problems),
        }
        typer.echo(json.dumps(report, indent=2))
    else:
        for diff in diffs.values():
            lines = diff.split("\n")
            typer.echo("\n".join(typer.style(line, fg=_COLOURS.get(line[:1])) for line in lines))
        output.print_text(migration.problems, sys.stdout)
        typer.echo("\n" * bool(migration.problems) + _summary(len(diffs), errors, write, migration.is_written))
    if errors:
        raise typer.Exit(PROBLEMS_FOUND)


def _summary(changed: int, errors: int, was_asked_to_write: bool, is_written: bool) -> str:
    files = count(changed, "file")
    left = f" {count(errors, 'problem')} must be mended by hand." if errors else ""
    if not changed:
        return f"Nothing to rewrite.{left}"
    if is_written:
        return f"Rewrote {files}.{left} Next, run `dagwright check`."
    return "Nothing was written." if was_asked_to_write else f"{files} would change; --write does it.{left}"
