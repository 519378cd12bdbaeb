"""`dagwright dev`."""

from pathlib import Path
from typing import Annotated

import typer

from dagwright.cli.options import EnvOption, WorkerOption, fail, refuse, require_airflow


def dev(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, metavar="[DIR]", help="The project, or its DAGs folder.")
    ] = Path(),
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default the first free from 8080.")] = None,
    worker: WorkerOption = None,
    env: EnvOption = None,
) -> None:
    """Start a whole Airflow with its UI, on loopback, for a project's DAGs."""
    require_airflow()
    from dagwright.local import home
    from dagwright.local.dev import CannotServe, DevServer
    from dagwright.local.processes import stop_on_termination

    if not home.is_at_least(3, 0):
        refuse(f"`dagwright dev` needs Airflow 3, and this is {home.airflow_version()}.")
    folder = folder.resolve()
    stop_on_termination()
    try:
        DevServer(folder / "dags" if (folder / "dags").is_dir() else folder, port, worker, env, typer.echo).serve()
    except KeyboardInterrupt:
        typer.echo("Stopped.")
    except (CannotServe, home.HomeError) as error:
        fail(str(error))
