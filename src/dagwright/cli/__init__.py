"""The `dagwright` command. Commands import Airflow only when they run."""

import atexit
import gc
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from dagwright.cli import arrivals, check, dbt, dev, diff, init, migrate, run, status, views, worker
from dagwright.cli.options import Command, Group

app = typer.Typer(cls=Group, no_args_is_help=True, pretty_exceptions_enable=False)
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Write and try": [init.init, check.check, run.run, dev.dev, migrate.migrate],
    "Look": [diff.diff, views.graph, views.explain, views.schema],
    "Operate": [status.status, worker.worker],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(arrivals.app, name="arrivals", cls=Group, rich_help_panel="Operate")
app.add_typer(dbt.app, name="dbt", cls=Group, rich_help_panel="Operate")
for each in (*app.registered_commands, *arrivals.app.registered_commands, *dbt.app.registered_commands):
    each.cls = Command


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"dagwright {version('dagwright')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Declarative pipelines for Apache Airflow."""


def main() -> None:
    atexit.register(gc.freeze)  # Or Python takes a third of a second to take Airflow's modules apart.
    app(prog_name="dagwright")
