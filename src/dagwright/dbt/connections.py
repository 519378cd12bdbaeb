"""The warehouse behind an Airflow connection and `profile_args`."""

import json
from collections.abc import Mapping
from typing import Any

from dagwright.compat.sdk import BaseHook
from dagwright.dbt.connection_types import Connection, Target
from dagwright.dbt.profiles import stand_in_target, target_for, whole_target
from dagwright.dbt.project import Project
from dagwright.language.extension import ArgumentError


def warehouse(project: Project, profile_args: Mapping[str, Any] | None = None) -> Target | None:
    """The target that takes the place of profiles.yml, if any. `profile_args` is already rendered."""
    if not project.conn_id:
        return whole_target(profile_args) if profile_args else None
    return _target(project.conn_id, BaseHook.get_connection(project.conn_id), profile_args)


def warehouse_for_parsing(project: Project, profile_args: Mapping[str, Any] | None = None) -> Target | None:
    """Parsing needs only the right adapter, so it also works where the connection is unknown, as in CI."""
    if not project.conn_id:
        return warehouse(project, profile_args)
    try:
        found = BaseHook.get_connection(project.conn_id)
    except Exception as error:
        if target := stand_in_target(project.find_executable(), profile_args):
            return target
        variable = f"AIRFLOW_CONN_{project.conn_id.upper()}"
        raise ArgumentError(
            f"dbt needs connection {project.conn_id!r} to parse the project, and it is unknown here. Set {variable}.",
            "conn_id",
        ) from error
    return _target(project.conn_id, found, profile_args)


def _target(conn_id: str, found: Any, profile_args: Mapping[str, Any] | None) -> Target:
    # Airflow reads a broken extra as an empty one, which could mean the machine's identity.
    try:
        readable = isinstance(json.loads(found.extra or "{}"), dict)
    except ValueError:
        readable = False
    if not readable:
        raise ArgumentError(f"The extra of connection {conn_id!r} is not a JSON object. Correct it.", "conn_id")
    fields = {name: getattr(found, name) or None for name in ("host", "port", "login", "password", "schema")}
    return target_for(conn_id, Connection(found.conn_type or "", extra=found.extra_dejson, **fields), profile_args)
