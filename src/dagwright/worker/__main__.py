"""`python -m dagwright.worker` is `dagwright worker`."""

import typer

from dagwright.cli.worker import worker

typer.run(worker)
