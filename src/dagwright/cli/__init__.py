"""The `dagwright` command. Commands import Airflow only when they run."""

import typer

app = typer.Typer(
    help="Declarative pipelines for Apache Airflow.", no_args_is_help=True, pretty_exceptions_enable=False
)


def main() -> None:
    app(prog_name="dagwright")
