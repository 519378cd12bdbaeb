"""Writes connections, variables and pools into a local Airflow's database."""

from __future__ import annotations

from typing import Any

from airflow.models import Connection, Pool, Variable
from airflow.utils.session import create_session
from sqlalchemy import delete


def set_connection(arguments: dict[str, Any]) -> None:
    connection = Connection(**arguments)
    with create_session() as session:
        session.execute(delete(Connection).where(Connection.conn_id == connection.conn_id))
        session.add(connection)


def set_variable(name: str, value: str) -> None:
    Variable.set(name, value)


def set_pool(name: str, slots: int, description: str) -> None:
    Pool.create_or_update_pool(name, slots=slots, description=description, include_deferred=False)
