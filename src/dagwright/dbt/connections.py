"""The warehouse behind an Airflow connection."""

from __future__ import annotations

from typing import Any

from dagwright.dbt.profiles import Connection, stand_in_target, target_for
from dagwright.dbt.project import Project
from dagwright.engine.sdk import BaseHook
from dagwright.spec.extension import ArgumentError


def warehouse(project: Project) -> dict[str, Any] | None:
    return target_for(project.conn_id, _connection(project.conn_id)) if project.conn_id else None


def warehouse_for_parsing(project: Project) -> dict[str, Any] | None:
    """Parsing needs only the right adapter, so it also works where the connection is unknown, as in CI."""
    if not project.conn_id:
        return None
    try:
        connection = _connection(project.conn_id)
    except Exception as error:
        if target := stand_in_target(project.find_executable()):
            return target
        variable = f"AIRFLOW_CONN_{project.conn_id.upper()}"
        raise ArgumentError(
            f"dbt needs connection {project.conn_id!r} to parse the project, and it is unknown here. Set {variable}.",
            "conn_id",
        ) from error
    return target_for(project.conn_id, connection)


def _connection(conn_id: str) -> Connection:
    found = BaseHook.get_connection(conn_id)
    fields = {name: getattr(found, name) for name in ("host", "port", "login", "password", "schema")}
    return Connection(found.conn_type or "", extra=found.extra_dejson, **fields)
