"""`dagwright arrivals`: why a partition waits, and skipping or replaying it. Needs Airflow's metadata database."""

from dataclasses import asdict
from typing import Annotated, Literal

import typer

from dagwright.cli.database import airflow_database, echo_json
from dagwright.cli.options import PROBLEMS_FOUND, Format, FormatOption

app = typer.Typer(help="See, skip and replay the partitions of arrival DAGs.", no_args_is_help=True)


DagId = Annotated[str, typer.Argument(metavar="DAG_ID", help="An arrival DAG.")]
First = Annotated[str, typer.Argument(metavar="DATE", help="A date, or a date and time, in the DAG's time zone.")]
Last = Annotated[
    str | None, typer.Argument(metavar="[LAST]", help="With it, the range from DATE up to and including it.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Name the partitions, and change nothing.")]

_NOTHING = {
    "skip": "Nothing to skip: all of these partitions have been started, skipped or missed.",
    "replay": "Nothing to replay: these partitions have not had their turn, and each will run when its data is there.",
}


@app.command()
def skip(
    dag_id: DagId, first: First, last: Last = None, dry_run: DryRun = False, form: FormatOption = Format.TEXT
) -> None:
    """Stop waiting for partitions, so that later ones can run."""
    _act("skip", dag_id, first, last, dry_run, form)


@app.command()
def replay(
    dag_id: DagId, first: First, last: Last = None, dry_run: DryRun = False, form: FormatOption = Format.TEXT
) -> None:
    """Run started, skipped or missed partitions once more, each when its data is there."""
    _act("replay", dag_id, first, last, dry_run, form)


@app.command()
def why(dag_id: DagId, form: FormatOption = Format.TEXT) -> None:
    """Say which partition is waited for, for which path, and since when."""
    with airflow_database():
        from dagwright.arrivals.actions import no_such_dag
        from dagwright.arrivals.status import read_status
        from dagwright.secrets.database import report_redactor
        from dagwright.ui.arrivals import masked_arrival

        if not (found := read_status([dag_id])):
            raise no_such_dag(dag_id)
        status = masked_arrival(found[0], report_redactor())
    if form is Format.JSON:
        echo_json(asdict(status))
    else:
        typer.echo("\n".join(status.summary))
    raise typer.Exit(PROBLEMS_FOUND if status.errors else 0)


def _act(
    action: Literal["skip", "replay"], dag_id: str, first: str, last: str | None, dry_run: bool, form: Format
) -> None:
    from dagwright.arrivals.partitions import parse_partition_date

    try:
        moments = parse_partition_date(first), parse_partition_date(last or first)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    with airflow_database():
        from dagwright.arrivals.actions import request

        outcome = request(action, dag_id, *moments, dry_run=dry_run)
    keys = outcome.partitions
    if form is Format.JSON:
        echo_json({"dag_id": dag_id, "action": action, "dry_run": dry_run, **vars(outcome)})
    elif not keys:
        typer.echo(_NOTHING[action])
    else:
        named = ", ".join(keys) if len(keys) <= 5 else f"{len(keys)} partitions, from {keys[0]} to {keys[-1]}"
        typer.echo(f"{'Would' if dry_run else 'Will'} {action} {named}.")
        if outcome.held_by:
            typer.echo(f"Nothing runs while {outcome.held_by}.")
