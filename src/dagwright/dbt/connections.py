"""The warehouse behind an Airflow connection."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dagwright.dbt.profiles import Connection, stand_in_target, target_for
from dagwright.dbt.project import Project
from dagwright.engine.sdk import BaseHook
from dagwright.spec.extension import ArgumentError


def warehouse(project: Project, profile_args: Mapping[str, Any] | None = None) -> dict[str, Any] | None:
    if not project.conn_id:
        return dict(profile_args) if profile_args else None
    return target_for(project.conn_id, _connection(project.conn_id)) | dict(profile_args or {})


def warehouse_for_parsing(project: Project, profile_args: Mapping[str, Any] | None = None) -> dict[str, Any] | None:
    """Parsing needs only the right adapter, so it also works where the connection is unknown, as in CI."""
    if not project.conn_id:
        return warehouse(project, profile_args)
    try:
        connection = _connection(project.conn_id)
    except Exception as error:
        if target := stand_in_target(project.find_executable()):
            return target | dict(profile_args or {})
        variable = f"AIRFLOW_CONN_{project.conn_id.upper()}"
        raise ArgumentError(
            f"dbt needs connection {project.conn_id!r} to parse the project, and it is unknown here. Set {variable}.",
            "conn_id",
        ) from error
    return target_for(project.conn_id, connection) | dict(profile_args or {})


def _connection(conn_id: str) -> Connection:
    found = BaseHook.get_connection(conn_id)
    fields = {name: getattr(found, name) for name in ("host", "port", "login", "password", "schema")}
    return Connection(found.conn_type or "", extra=found.extra_dejson, **fields)
