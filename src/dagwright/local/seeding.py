"""Puts a project's `airflow_settings.yaml` into the database that the environment names."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from airflow.models import Connection, Pool, Variable
from airflow.utils.session import create_session
from sqlalchemy import delete

from dagwright.language.problems import Problem, ProblemReport, SourceFile, Span
from dagwright.local.settings import FILE_NAME, as_text, read_settings


def set_connection(arguments: dict[str, Any]) -> None:
    connection = Connection(**arguments)
    with create_session() as session:
        session.execute(delete(Connection).where(Connection.conn_id == connection.conn_id))
        session.add(connection)


def set_variable(name: str, value: str) -> None:
    Variable.set(name, value)


def set_pool(name: str, slots: int, description: str) -> None:
    Pool.create_or_update_pool(name, slots=slots, description=description, include_deferred=False)


def apply_settings(project: Path) -> list[Problem]:
    report = ProblemReport()
    settings = read_settings(project, report)
    for connection in settings.connections:
        try:
            set_connection(connection.arguments())
        except Exception as error:  # Its text may quote a password.
            message = f"Airflow refuses the connection {connection.conn_id!r} with {type(error).__name__}."
            report.error(Span(SourceFile(project / FILE_NAME)), f"{message} Check its id, URI and extra.")
    for variable in settings.variables:
        set_variable(variable.variable_name, as_text(variable.variable_value) or "")
    for pool in settings.pools:
        set_pool(pool.pool_name, pool.pool_slot, pool.pool_description)
    return report.problems


if __name__ == "__main__":
    problems = apply_settings(Path(sys.argv[1]))
    sys.exit("\n".join(problem.describe() for problem in problems) or 0)
