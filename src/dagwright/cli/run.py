"""`dagwright run`."""

import json
from contextlib import closing
from dataclasses import asdict
from typing import Annotated, Any

import typer

from dagwright.cli.options import (
    DagOption,
    EnvOption,
    FileArgument,
    Format,
    FormatOption,
    RevealOption,
    RootOption,
    WorkerOption,
    require_airflow,
)

_INTERRUPTED = 130


def run(
    file: FileArgument,
    dag: DagOption = None,
    date: Annotated[
        str | None, typer.Option(metavar="D", help="The run's date; by default now, or every partition that is due.")
    ] = None,
    partition: Annotated[
        str | None, typer.Option(metavar="KEY", help="The partition to run, of an arrival or partitioned DAG.")
    ] = None,
    task: Annotated[list[str] | None, typer.Option(metavar="ID", help="Run this task or group alone.")] = None,
    first: Annotated[
        list[str] | None, typer.Option("--from", metavar="ID", help="Run this task or group, and all that follows it.")
    ] = None,
    last: Annotated[
        list[str] | None, typer.Option("--to", metavar="ID", help="Run this task or group, and all that comes before.")
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep results in the project, and use those that earlier calls kept.")
    ] = False,
    no_callbacks: Annotated[bool, typer.Option("--no-callbacks", help="Call no callbacks, and send no email.")] = False,
    conf: Annotated[str, typer.Option(metavar="JSON", help="The run's conf, which also sets params.")] = "{}",
    env: EnvOption = None,
    worker: WorkerOption = None,
    show: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Print this task's log too; '*' is a wildcard.")
    ] = None,
    reveal: RevealOption = False,
    root: RootOption = None,
    report_format: FormatOption = Format.TEXT,
) -> None:
    """Run a DAG, or a part of it, on embedded Airflow, with a database of its own."""
    require_airflow()
    from rich.console import Console

    from dagwright.cli.progress import Progress
    from dagwright.language.parse.discovery import find_root
    from dagwright.local.processes import stop_on_termination
    from dagwright.local.run import Request, run_events

    file = file.parent.resolve() / file.name
    root = root.resolve() if root else find_root(file.parent)
    request = Request(
        file,
        root,
        dag,
        date,
        partition,
        _mapping(conf),
        tasks=task or (),
        first=first or (),
        last=last or (),
        shown=show or (),
        env=env,
        keep=keep,
        callbacks=not no_callbacks,
    )
    console = Console(stderr=report_format is Format.JSON, highlight=False)
    stop_on_termination()
    try:
        with console.status("Starting Airflow") as status, closing(run_events(request, worker)) as events:
            progress = Progress(console, status, reveal)
            for event in events:
                progress.show(event)
    except KeyboardInterrupt:
        console.print("Stopped.")
        raise typer.Exit(_INTERRUPTED) from None
    if report_format is Format.JSON:
        typer.echo(json.dumps({"runs": list(map(asdict, progress.runs)), "messages": progress.messages}, indent=2))
    raise typer.Exit(progress.exit_code)


def _mapping(text: str) -> dict[str, Any]:
    try:
        conf = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"it is not JSON: {error}", param_hint="--conf") from None
    if not isinstance(conf, dict):
        raise typer.BadParameter('it must be a JSON object, such as {"day": 3}', param_hint="--conf")
    return conf
