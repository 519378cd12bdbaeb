"""The `dagwright` command. Commands import Airflow only when they run."""

import typer

from dagwright.cli import arrivals, check, dbt, run, worker

app = typer.Typer(
    help="Declarative pipelines for Apache Airflow.", no_args_is_help=True, pretty_exceptions_enable=False
)
app.command()(check.check)
app.command()(run.run)
app.command()(worker.worker)
app.add_typer(dbt.app, name="dbt")
app.add_typer(arrivals.app, name="arrivals")


def main() -> None:
    app(prog_name="dagwright")
