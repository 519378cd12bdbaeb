"""Problems on a terminal, as JSON, and as GitHub's annotations."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TextIO

import typer

from dagwright.language.problems import Problem

_COLOURS = {"error": "red", "warning": "yellow"}


def relative_path(file: str) -> str:
    """Relative to the working directory, if it lies inside."""
    return str(Path(file).relative_to(Path.cwd())) if Path.cwd() in Path(file).parents else file


def _with_relative_paths(problems: list[Problem]) -> list[Problem]:
    return [replace(problem, file=relative_path(problem.file)) for problem in problems]


def print_text(problems: list[Problem], file: TextIO) -> None:
    for problem in _with_relative_paths(problems):
        place, _, message = str(problem).partition(f":{problem.column}: ")
        typer.echo(typer.style(f"{place}:{problem.column}:", bold=True) + f" {message}", file)
        if excerpt := problem.excerpt():
            typer.echo(f"{excerpt[0]}\n{typer.style(excerpt[1], fg=_COLOURS[problem.severity])}", file)


def as_json(problems: list[Problem]) -> list[dict[str, object]]:
    return [asdict(problem) for problem in _with_relative_paths(problems)]


def print_json(problems: list[Problem], file: TextIO) -> None:
    typer.echo(json.dumps(as_json(problems), indent=2), file)


def print_github(problems: list[Problem], file: TextIO) -> None:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(each):02X}" if each in special else each for each in text)

    for problem in _with_relative_paths(problems):
        name, message = escaped(problem.file, "%\r\n:,"), escaped(problem.message, "%\r\n")
        place = f"line={problem.line},col={problem.column},endColumn={problem.column + problem.width}"
        typer.echo(f"::{problem.severity} file={name},{place}::{message}", file)
