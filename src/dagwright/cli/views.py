"""`dagwright graph`, `explain` and `schema`."""

from __future__ import annotations

import enum
import functools
import itertools
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dagwright.cli.options import (
    PROBLEMS_FOUND,
    DagOption,
    EnvOption,
    FileArgument,
    Format,
    FormatOption,
    RevealOption,
    RootOption,
    quiet_airflow,
    refuse,
)
from dagwright.cli.problems import print_text, relative_path
from dagwright.common.garbage import without_collection
from dagwright.language.parse.discovery import NOT_YAML
from dagwright.language.problems import suggest

if TYPE_CHECKING:
    from dagwright.compat.sdk import DAG
    from dagwright.views.graph import Box
    from dagwright.views.origins import Origin

_WIDEST_ALIGNED = 70


class Picture(str, enum.Enum):
    TEXT = "text"
    MERMAID = "mermaid"
    SVG = "svg"
    JSON = "json"


def graph(
    path: Annotated[Path, typer.Argument(exists=True, help="A YAML file of DAGs, or a folder.")],
    dag: DagOption = None,
    picture: Annotated[Picture, typer.Option("--format", help="How to draw it.")] = Picture.TEXT,
    root: RootOption = None,
    env: EnvOption = None,
) -> None:
    """Draw a DAG's tasks and their order, or a folder's DAGs and what joins them."""
    with without_collection(), quiet_airflow() as stdout:
        from dagwright.views.graph import boxes_of, draw_mermaid, draw_text
        from dagwright.views.svg import draw_svg

        if path.suffix == ".py":
            refuse(f"{path}: {NOT_YAML}")
        if path.is_dir() and dag is None:
            (boxes, has_errors), title, key = _folder_boxes(path, root, env), path.resolve().name, "dag_id"
        else:
            loaded, _ = _load_dag(path, dag, root, env)
            boxes, has_errors, title, key = boxes_of(loaded), False, loaded.dag_id, "task_id"
        match picture:
            case Picture.TEXT:
                typer.echo(draw_text(boxes), stdout)
            case Picture.MERMAID:
                typer.echo(draw_mermaid(boxes), stdout)
            case Picture.SVG:
                typer.echo(draw_svg(boxes, title), stdout)
            case Picture.JSON:
                fields = [{name.replace("task_id", key): each for name, each in vars(box).items()} for box in boxes]
                typer.echo(json.dumps(fields, indent=2), stdout)
    if has_errors:
        raise typer.Exit(PROBLEMS_FOUND)


def _folder_boxes(folder: Path, root: Path | None, env: str | None) -> tuple[list[Box], bool]:
    """Those of the DAGs that load, and whether others do not."""
    from dagwright.loader.check import load_paths
    from dagwright.loader.context import Purpose
    from dagwright.views.dag_graph import boxes_of_dags

    collection = load_paths([folder], Purpose.CHECK, root, env=env)
    dags = {dag_id: dag for dag_id, dag in collection.dags.items() if dag_id not in collection.companions}
    if errors := collection.report.errors:
        print_text(errors, sys.stderr)
    elif not dags:
        refuse(f"{folder} holds no YAML DAG.")
    return boxes_of_dags(dags), bool(errors)


def explain(
    file: FileArgument,
    dag: DagOption = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Only this task or group.")] = None,
    reveal: RevealOption = False,
    report_format: FormatOption = Format.TEXT,
    root: RootOption = None,
    env: EnvOption = None,
) -> None:
    """Show each effective value, and the file and line that set it."""
    with without_collection(), quiet_airflow() as stdout:
        from dagwright.loader.check import find_definition
        from dagwright.views.origins import origins_of

        loaded, variables = _load_dag(file, dag, root, env)
        if (definition := find_definition(file, loaded.dag_id, root, env)) is None:
            refuse(f"{loaded.dag_id!r} is made by a schedule, not written in a file.")
        origins = list(origins_of(definition, loaded, None if reveal else variables))
        from_here = functools.cache(relative_path)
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

    def place(origin: Origin) -> str:
        return f"{origin.file}:{origin.line}" + (f" (environment {origin.environment})" if origin.environment else "")

    width = max((len(text) for text in map(shown, origins) if len(text) <= _WIDEST_ALIGNED), default=0)
    sections = [
        [
            typer.style(f"{holder} {name}", bold=True),
            *(f"{shown(each):<{width}}  {typer.style(place(each), dim=True)}" for each in members),
        ]
        for (holder, name), members in itertools.groupby(origins, lambda each: (each.holder, each.name))
    ]
    return "\n\n".join("\n".join(section) for section in sections)


def schema(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, help="Include the arguments of the operators and components used in these."),
    ] = None,
) -> None:
    """Print the JSON Schema of the YAML files, for an editor's completion and checks."""
    with quiet_airflow() as stdout:
        from dagwright.views.schema import project_schema

        typer.echo(json.dumps(project_schema(paths or []), indent=1), stdout)


def _load_dag(file: Path, dag_id: str | None, root: Path | None, env: str | None) -> tuple[DAG, dict[str, str]]:
    """With the environment variables that were expanded for it."""
    from dagwright.loader.check import choose_dag, load_paths
    from dagwright.loader.context import Purpose

    collection = load_paths([file], Purpose.CHECK, root, dag_id, env)
    try:
        dag = choose_dag(collection, dag_id, file)
    except ValueError as error:
        refuse(str(error))
    if dag is None:
        print_text(collection.report.errors, sys.stderr)
        raise typer.Exit(PROBLEMS_FOUND)
    return dag, collection.report.variables()
