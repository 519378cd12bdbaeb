"""`dagwright status`."""

from typing import Annotated

import typer

from dagwright.cli.database import UrlOption, ask, echo_json
from dagwright.cli.options import PROBLEMS_FOUND, Format, FormatOption

_MOST_PARTITIONS = 10_000


def status(
    dag_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[DAG_ID]...", help="Only these DAGs' partitions and jobs.")
    ] = None,
    partitions: Annotated[
        int, typer.Option(min=0, max=_MOST_PARTITIONS, help="How many of each DAG's newest partitions to show.")
    ] = 30,
    jobs: Annotated[int, typer.Option(min=0, help="How many jobs to show: those in flight, then the newest.")] = 10,
    url: UrlOption = None,
    report_format: FormatOption = Format.TEXT,
) -> None:
    """Show partitions, offloaded jobs and problems in YAML files, as Airflow has them now."""
    from dagwright.ui.terminal import as_text

    answer, source = ask(url, "status", dag_ids=dag_ids or [], partitions=partitions, jobs=jobs)
    answer["database"] = source
    if report_format is Format.JSON:
        echo_json(answer)
    else:
        typer.echo(as_text(answer, with_problems=not dag_ids))
    if answer["problems"] or any(each["errors"] for each in answer["arrivals"]):
        raise typer.Exit(PROBLEMS_FOUND)
