"""`dagwright status`."""

from typing import Annotated

import typer

from dagwright.cli.database import airflow_database, echo_json
from dagwright.cli.options import PROBLEMS_FOUND, Format, FormatOption, refuse
from dagwright.language.problems import suggest

_MOST_PARTITIONS = 10_000


def status(
    dag_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[DAG_ID]...", help="Only these DAGs' partitions and jobs.")
    ] = None,
    partitions: Annotated[
        int, typer.Option(min=0, max=_MOST_PARTITIONS, help="How many of each DAG's newest partitions to show.")
    ] = 30,
    jobs: Annotated[int, typer.Option(min=0, help="How many jobs to show: those in flight, then the newest.")] = 10,
    report_format: FormatOption = Format.TEXT,
) -> None:
    """Show partitions, offloaded jobs and problems in YAML files, as Airflow has them now."""
    with airflow_database():
        from dagwright.compat.database import dags_by_file
        from dagwright.ui.terminal import as_json, as_text, read_overview

        known = {dag_id for in_file in dags_by_file().values() for dag_id in in_file}
        for dag_id in dag_ids or ():
            if dag_id not in known:
                refuse(f"Airflow has no DAG {dag_id!r}.{suggest(dag_id, known)}")
        overview = read_overview(dag_ids or None, partitions, jobs)
    if report_format is Format.JSON:
        echo_json(as_json(overview))
    else:
        typer.echo(as_text(overview, with_problems=not dag_ids))
    if overview.has_errors:
        raise typer.Exit(PROBLEMS_FOUND)
