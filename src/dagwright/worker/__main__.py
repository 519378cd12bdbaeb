"""`python -m dagwright.worker` is `dagwright worker`."""

import typer

from dagwright.cli.worker import worker

# Typer's tracebacks can show variables, such as a URL with its password.
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(worker)
app()
