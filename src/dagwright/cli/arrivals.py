"""`dagwright arrivals`: why a partition waits, and skipping or replaying it."""

from typing import Annotated, Any

import typer

from dagwright.cli.database import UrlOption, ask, echo_json
from dagwright.cli.options import PROBLEMS_FOUND, Format, FormatOption
from dagwright.common.text import printable

app = typer.Typer(help="See, skip and replay the partitions of arrival DAGs.", no_args_is_help=True)


DagId = Annotated[str, typer.Argument(metavar="DAG_ID", help="An arrival DAG.")]
First = Annotated[str, typer.Argument(metavar="DATE", help="A date, or a date and time, in the DAG's time zone.")]
Last = Annotated[
    str | None, typer.Argument(metavar="[LAST]", help="With it, the range from DATE up to and including it.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Name the partitions and what follows, and change nothing.")]
Conf = Annotated[str | None, typer.Option(metavar="JSON", help="The conf of the new runs, which also sets params.")]


@app.command()
def skip(
    dag_id: DagId,
    first: First,
    last: Last = None,
    dry_run: DryRun = False,
    url: UrlOption = None,
    form: FormatOption = Format.TEXT,
) -> None:
    """Stop waiting for partitions, so that later ones can run."""
    _tell(url, form, "act", action="skip", dag_id=dag_id, first=first, last=last, dry_run=dry_run)


@app.command()
def replay(
    dag_id: DagId,
    first: First,
    last: Last = None,
    conf: Conf = None,
    dry_run: DryRun = False,
    url: UrlOption = None,
    form: FormatOption = Format.TEXT,
) -> None:
    """Run started, skipped or missed partitions once more, each when its data is there."""
    _tell(url, form, "act", action="replay", dag_id=dag_id, first=first, last=last, conf=conf, dry_run=dry_run)


@app.command()
def why(dag_id: DagId, url: UrlOption = None, form: FormatOption = Format.TEXT) -> None:
    """Say which partition is waited for, for what, and since when."""
    if _tell(url, form, "why", dag_id=dag_id)["errors"]:
        raise typer.Exit(PROBLEMS_FOUND)


def _tell(url: str | None, form: Format, command: str, **arguments: Any) -> dict[str, Any]:
    answer, _ = ask(url, command, **arguments)
    if form is Format.JSON:
        echo_json(answer)
    else:
        typer.echo("\n".join(map(printable, answer["summary"])))
    return answer
