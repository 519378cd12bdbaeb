"""`dagwright status`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from dagwright.cli.options import PROBLEMS_FOUND, Format, FormatOption, quiet_airflow, refuse, use_project_airflow

if TYPE_CHECKING:
    from dagwright.ui.terminal import Overview

_MOST_PARTITIONS = 10_000
_WHERE = "Run this in a project that `dagwright dev` has served, or with the AIRFLOW_HOME and settings of your Airflow."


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
    use_project_airflow()
    with quiet_airflow():
        _open_airflow()
        overview = _read(dag_ids or None, partitions, jobs)
    from dagwright.ui.terminal import as_json, as_text

    if report_format is Format.JSON:
        typer.echo(json.dumps(as_json(overview), default=lambda moment: moment.isoformat(), indent=2))
    else:
        typer.echo(as_text(overview, with_problems=not dag_ids))
    if overview.has_errors:
        raise typer.Exit(PROBLEMS_FOUND)


def _open_airflow() -> None:
    try:
        from dagwright.engine.database_file import is_database_missing
        from dagwright.engine.web_plugin import has_state_stores
    except Exception as error:  # Airflow reads its settings and loads the database's driver as it is imported.
        _fail(f"Airflow cannot start with these settings: {error}")
    if not has_state_stores():
        refuse("This command needs Airflow 3.3 or later.")
    if is_database_missing():
        _fail(f"There is no Airflow database here yet.\n{_WHERE}")


def _read(dag_ids: list[str] | None, partitions: int, jobs: int) -> Overview:
    from sqlalchemy.exc import DBAPIError

    from dagwright.arrivals.rules import FormatError
    from dagwright.engine.parse_errors import dags_by_file
    from dagwright.offload.journal import JournalError
    from dagwright.source.problems import suggest
    from dagwright.ui.terminal import read_overview

    try:
        known = {dag_id for in_file in dags_by_file().values() for dag_id in in_file}
        for dag_id in dag_ids or ():
            if dag_id not in known:
                refuse(f"Airflow has no DAG {dag_id!r}.{suggest(dag_id, known)}")
        return read_overview(dag_ids, partitions, jobs)
    except (FormatError, JournalError) as error:
        _fail(str(error))
    except DBAPIError as error:
        reason = str(error.orig).strip().partition("\n")[0]
        # Only an error in a statement shows that the database answered.
        advice = "If it is new, or Airflow was upgraded, run `airflow db migrate`." if error.statement else _WHERE
        _fail(f"Could not read Airflow's database: {reason}\n{advice}")


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(PROBLEMS_FOUND)
