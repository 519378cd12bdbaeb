"""`dagwright worker`: serve jobs."""

from __future__ import annotations

import importlib
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from dagwright.worker import Worker


def worker(
    target: Annotated[str, typer.Argument(metavar="MODULE:NAME", help="The Worker, such as include.jobs:worker.")],
    request_queue: Annotated[
        str,
        typer.Option(
            metavar="URL",
            envvar=["AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL", "AIRFLOW__ERGO__REQUEST_QUEUE_URL"],
            help="Where jobs come from.",
        ),
    ],
    result_queue: Annotated[
        str,
        typer.Option(
            metavar="URL",
            envvar=["AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL", "AIRFLOW__ERGO__RESULT_QUEUE_URL"],
            help="Where results go.",
        ),
    ],
    concurrency: Annotated[int | None, typer.Option(min=1, help="How many jobs run at once.")] = None,
    store_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Airflow's store_url, as this machine knows it. Or set AIRFLOW__DAGWRIGHT__STORE_URL.",
        ),
    ] = None,
) -> None:
    """Serve offloaded jobs until SIGTERM or Ctrl-C, then finish those that are running."""
    from dagwright.offload.queues import Refused, check_url
    from dagwright.worker.current import LOG_FORMAT

    try:
        for url in (request_queue, result_queue):
            check_url(url)
    except Refused as refusal:
        raise typer.BadParameter(str(refusal)) from None
    found = _load(target)
    found.concurrency = concurrency or found.concurrency
    found.import_path = target
    # After the import, so that a module's own logging set-up wins.
    logging.basicConfig(level=logging.INFO, format=LOG_FORMAT)
    try:
        found.run(request_queue, result_queue, store_url=store_url)
    except (Refused, ValueError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None


def _load(target: str) -> Worker:
    from dagwright.worker import Worker

    module_name, _, name = target.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), name]) or module_name.endswith(".py"):
        raise typer.BadParameter(f"{target!r} is not MODULE:NAME, such as include.jobs:worker.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        # A module that the user's code imports is better explained by the traceback.
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise typer.BadParameter(f"There is no module {module_name} in {Path.cwd()} or on Python's path.") from None
    found = getattr(module, name, None)
    if not isinstance(found, Worker):
        others = [f"{module_name}:{key}" for key, value in vars(module).items() if isinstance(value, Worker)]
        raise typer.BadParameter(f"{target} is not a Worker." + (f" Did you mean {others[0]}?" if others else ""))
    return found
