"""`dagwright graph`."""

from __future__ import annotations

import enum
import json
from typing import Annotated

import typer

from dagwright.cli.options import DagOption, FileArgument, RootOption, quiet_airflow
from dagwright.common.garbage import without_collection


class Picture(str, enum.Enum):
    TEXT = "text"
    MERMAID = "mermaid"
    SVG = "svg"
    JSON = "json"


def graph(
    file: FileArgument,
    dag: DagOption = None,
    picture: Annotated[Picture, typer.Option("--format", help="How to draw it.")] = Picture.TEXT,
    root: RootOption = None,
) -> None:
    """Draw a DAG's tasks and their order."""
    with without_collection(), quiet_airflow() as stdout:
        from dagwright.cli.load_dag import load_dag
        from dagwright.views.graph import boxes_of, draw_mermaid, draw_text
        from dagwright.views.svg import draw_svg

        loaded, _ = load_dag(file, dag, root)
        boxes = boxes_of(loaded)
        match picture:
            case Picture.TEXT:
                typer.echo(draw_text(boxes), stdout)
            case Picture.MERMAID:
                typer.echo(draw_mermaid(boxes), stdout)
            case Picture.SVG:
                typer.echo(draw_svg(boxes, loaded.dag_id), stdout)
            case Picture.JSON:
                typer.echo(json.dumps(list(map(vars, boxes)), indent=2), stdout)
