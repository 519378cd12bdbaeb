"""The `dagwright` command. Commands import Airflow only when they run."""

from importlib.metadata import version
from typing import Annotated

import typer

from dagwright.cli import arrivals, check, dbt, dev, explain, graph, init, run, schema, status, worker

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for command in (init.init, check.check, run.run, dev.dev):
    app.command(rich_help_panel="Write and try")(command)
for command in (graph.graph, explain.explain, schema.schema):
    app.command(rich_help_panel="Look")(command)
app.command(rich_help_panel="Operate")(status.status)
app.command(rich_help_panel="Operate")(worker.worker)
app.add_typer(arrivals.app, name="arrivals", rich_help_panel="Operate")
app.add_typer(dbt.app, name="dbt", rich_help_panel="Operate")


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
    app(prog_name="dagwright")
