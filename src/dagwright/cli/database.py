"""What the commands that use Airflow's metadata database share: finding it, and explaining why it cannot be used."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from dagwright.cli.options import PROBLEMS_FOUND, quiet_airflow, refuse, use_project_airflow

_WHERE = "Run this in a project that `dagwright dev` has served, or with the AIRFLOW_HOME and settings of your Airflow."


@contextmanager
def airflow_database() -> Iterator[None]:
    use_project_airflow()
    with quiet_airflow():
        try:
            from dagwright.cli.database_file import is_database_missing
            from dagwright.compat.version import HAS_STATE_STORES
        except Exception as error:  # Airflow reads its settings and loads the database's driver as it is imported.
            _fail(f"Airflow cannot start with these settings: {error}")
        if not HAS_STATE_STORES:
            refuse("This command needs Airflow 3.3 or later.")
        if is_database_missing():
            _fail(f"There is no Airflow database here yet.\n{_WHERE}")
        from sqlalchemy.exc import DBAPIError

        from dagwright.arrivals.actions import ActionError
        from dagwright.arrivals.stored import FormatError
        from dagwright.compat.database import database_name
        from dagwright.offload.mailbox.pages import JournalError

        try:
            yield
        except ActionError as error:
            refuse(str(error))
        except (FormatError, JournalError) as error:
            _fail(str(error))
        except DBAPIError as error:
            reason = str(error.orig).strip().partition("\n")[0]
            # Only an error in a statement shows that the database answered.
            advice = "If it is new, or Airflow was upgraded, run `airflow db migrate`." if error.statement else _WHERE
            _fail(f"Could not read Airflow's database, {database_name()}: {reason}\n{advice}")


def echo_json(report: object) -> None:
    typer.echo(json.dumps(report, default=lambda moment: moment.isoformat(), indent=2))


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(PROBLEMS_FOUND)
