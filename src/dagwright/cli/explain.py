"""`dagwright explain`."""

from __future__ import annotations

import functools
import itertools
import json
from typing import TYPE_CHECKING, Annotated

import typer

from dagwright.cli.options import (
    DagOption,
    FileArgument,
    Format,
    FormatOption,
    RevealOption,
    RootOption,
    quiet_airflow,
    refuse,
)
from dagwright.cli.problems import near
from dagwright.common.garbage import without_collection
from dagwright.language.problems import suggest

if TYPE_CHECKING:
    from dagwright.views.origins import Origin

_WIDEST_ALIGNED = 70


def explain(
    file: FileArgument,
    dag: DagOption = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Only this task or group.")] = None,
    reveal: RevealOption = False,
    report_format: FormatOption = Format.TEXT,
    root: RootOption = None,
) -> None:
    """Show each effective value, and the file and line that set it."""
    with without_collection(), quiet_airflow() as stdout:
        from dagwright.cli.load_dag import load_dag
        from dagwright.loader.projects import find_definition
        from dagwright.views.origins import origins_of

        loaded, variables = load_dag(file, dag, root)
        if (definition := find_definition(file, loaded.dag_id, root)) is None:
            refuse(f"{loaded.dag_id!r} is made by a schedule, not written in a file.")
        origins = list(origins_of(definition, loaded, None if reveal else variables))
        from_here = functools.cache(near)
        for origin in origins:
            origin.file = from_here(origin.file)
        if task is not None:
            names = [each.name for each in origins if each.holder != "dag"]
            origins = [
                each for each in origins if each.holder != "dag" and task in (each.name, each.name.split(".")[-1])
            ]
            if not origins:
                refuse(f"{file.name} writes no task or group {task!r}.{suggest(task, names)}")
        is_json = report_format is Format.JSON
        typer.echo(json.dumps(list(map(vars, origins)), indent=2) if is_json else _as_text(origins), stdout)


def _as_text(origins: list[Origin]) -> str:
    def shown(origin: Origin) -> str:
        return f"  {origin.key}: {origin.text}"

    width = max((len(text) for text in map(shown, origins) if len(text) <= _WIDEST_ALIGNED), default=0)
    sections = [
        [
            typer.style(f"{holder} {name}", bold=True),
            *(f"{shown(each):<{width}}  {typer.style(f'{each.file}:{each.line}', dim=True)}" for each in members),
        ]
        for (holder, name), members in itertools.groupby(origins, lambda each: (each.holder, each.name))
    ]
    return "\n\n".join("\n".join(section) for section in sections)
