"""How `status` and `arrivals` reach Airflow: finding its database, and explaining why that cannot be used."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from dagwright.cli.options import fail, quiet_airflow, refuse, use_project_airflow

_WHERE = (
    "Run this in a project that `dagwright dev` has served, or with the AIRFLOW_HOME and settings of your Airflow, "
    "or give --url."
)

UrlOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Ask this Airflow, with the token in DAGWRIGHT_TOKEN, and not a database."),
]


def ask(url: str | None, command: str, **arguments: Any) -> tuple[dict[str, Any], str]:
    """The answer of a function in `ui.commands`, and where it came from."""
    if url is not None:
        from dagwright.cli import remote

        return remote.ask(url, command, arguments), remote.base_url(url)
    with airflow_database():
        from dagwright.compat.database import database_name
        from dagwright.ui import commands
        from dagwright.ui.view import DatabaseOwner

        return getattr(commands, command)(DatabaseOwner(), **arguments), database_name()


@contextmanager
def airflow_database() -> Iterator[None]:
    use_project_airflow()
    with quiet_airflow():
        try:
            from airflow.configuration import conf

            from dagwright.compat.version import HAS_STATE_STORES
        except Exception as error:  # Airflow reads its settings and loads the database's driver as it is imported.
            fail(f"Airflow cannot start with these settings: {error}")
        if not HAS_STATE_STORES:
            refuse("This command needs Airflow 3.3 or later.")
        from sqlalchemy.engine import make_url
        from sqlalchemy.exc import DBAPIError

        url = make_url(conf.get_mandatory_value("database", "sql_alchemy_conn"))
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").exists():  # Connecting would create it.
            fail(f"There is no Airflow database here yet.\n{_WHERE}")

        from dagwright.arrivals.actions import ActionError
        from dagwright.common.records import FormatError
        from dagwright.compat.database import database_name

        try:
            yield
        except ActionError as error:
            refuse(str(error))
        except FormatError as error:
            fail(str(error))
        except DBAPIError as error:
            reason = str(error.orig).strip().partition("\n")[0]
            # Only an error in a statement shows that the database answered.
            advice = "If it is new, or Airflow was upgraded, run `airflow db migrate`." if error.statement else _WHERE
            fail(f"Could not read Airflow's database, {database_name()}: {reason}\n{advice}")


def echo_json(report: object) -> None:
    typer.echo(json.dumps(report, indent=2))
