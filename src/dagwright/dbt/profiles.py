"""A dbt profile from an Airflow connection. The file holds no secret: it names variables that dbt keeps out of logs."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagwright.spec.extension import ArgumentError

# Stands for a setting that parsing needs and nobody knows yet. It passes for a port, and is easy to find again.
PLACEHOLDER = "58341"


@dataclass(frozen=True)
class Connection:
    """The fields of an Airflow connection."""

    conn_type: str
    host: str | None = None
    port: int | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    schema: str | None = None
    extra: dict[str, Any] = field(default_factory=dict, repr=False)

    def extras(self, *names: str) -> dict[str, Any]:
        return {name: self.extra.get(name) for name in names}


def _server(connection: Connection, port: int) -> dict[str, Any]:
    # In these connections, Airflow's "schema" is the database.
    return {
        "host": connection.host,
        "port": connection.port or port,
        "user": connection.login,
        "password": connection.password or "",
        "dbname": connection.schema,
        "schema": connection.extra.get("schema") or "public",
        **connection.extras("sslmode", "role", "connect_timeout"),
    }


def _postgres(connection: Connection) -> dict[str, Any]:
    return _server(connection, 5432) | connection.extras("sslcert", "sslkey", "sslrootcert")


def _redshift(connection: Connection) -> dict[str, Any]:
    target = _server(connection, 5439) | connection.extras("region")
    if connection.extra.get("iam"):
        target |= {
            "method": "iam",
            "user": connection.extra.get("db_user") or connection.login,
            "password": None,
            "cluster_id": connection.extra.get("cluster_identifier"),
            "iam_profile": connection.extra.get("profile"),
        }
    return target


def _snowflake(connection: Connection) -> dict[str, Any]:
    extra = connection.extra
    account = ".".join(part for part in (extra.get("account"), extra.get("region")) if part)
    target = {"account": account or None, "user": connection.login, "schema": connection.schema}
    target |= connection.extras("database", "warehouse", "role")
    if extra.get("authenticator") != "snowflake":
        target |= connection.extras("authenticator")
    key = {"private_key": extra.get("private_key_content"), "private_key_path": extra.get("private_key_file")}
    if not any(key.values()):
        return target | {"password": connection.password}
    return (
        target | key | {"private_key": _pem(key["private_key"]), "private_key_passphrase": connection.password or None}
    )


def _pem(key: str | None) -> str | None:
    """Airflow's Snowflake provider keeps a PEM key in base64 once more, which dbt would take for DER."""
    return base64.b64decode(key).decode() if key and key.startswith("LS0tLS") else key


def _bigquery(connection: Connection) -> dict[str, Any]:
    extra = connection.extra
    key = extra.get("keyfile_dict")
    key = json.loads(key) if key and isinstance(key, str) else key
    target = {
        "method": "oauth",
        "project": extra.get("project") or (key or {}).get("project_id"),
        "schema": extra.get("dataset") or connection.schema,
        **connection.extras("location"),
    }
    if key:
        return target | {"method": "service-account-json", "keyfile_json": key}
    if extra.get("key_path"):
        return target | {"method": "service-account", "keyfile": extra["key_path"]}
    return target


def _databricks(connection: Connection) -> dict[str, Any]:
    host = (connection.host or "").removeprefix("https://").rstrip("/")
    target = {"host": host or None, "schema": connection.schema, **connection.extras("http_path", "catalog")}
    if connection.extra.get("service_principal_oauth"):
        return target | {"auth_type": "oauth", "client_id": connection.login, "client_secret": connection.password}
    return target | {"token": connection.extra.get("token") or connection.password}


def _duckdb(connection: Connection) -> dict[str, Any]:
    path = connection.extra.get("path") or connection.extra.get("database") or connection.host
    if path and connection.password:
        return {"path": path, "schema": connection.schema, "settings": {"motherduck_token": connection.password}}
    return {"path": path, "schema": connection.schema}


@dataclass(frozen=True)
class _Adapter:
    name: str
    fields: Callable[[Connection], dict[str, Any]]
    required: tuple[str, ...]


_BIGQUERY = _Adapter("bigquery", _bigquery, ("schema",))
ADAPTERS = {
    "postgres": _Adapter("postgres", _postgres, ("host", "user", "dbname")),
    "snowflake": _Adapter("snowflake", _snowflake, ("account", "user", "database", "schema")),
    "google_cloud_platform": _BIGQUERY,
    "gcpbigquery": _BIGQUERY,
    "redshift": _Adapter("redshift", _redshift, ("host", "dbname")),
    "databricks": _Adapter("databricks", _databricks, ("host", "http_path", "schema")),
    "duckdb": _Adapter("duckdb", _duckdb, ("path",)),
}
_SECRET_WORDS = ("pass", "secret", "token", "key")
_DEFAULT_THREADS = 4


def target_for(conn_id: str, connection: Connection) -> dict[str, Any]:
    """Return the settings of a dbt target. What the connection's extra has under `dbt` is added as it is."""
    adapter = ADAPTERS.get(connection.conn_type)
    if adapter is None:
        raise ArgumentError(
            f"Connection {conn_id!r} is of type {connection.conn_type!r}, and a dbt profile can be made from "
            f"{', '.join(ADAPTERS)}. For another warehouse, use a profiles.yml.",
            "conn_id",
        )
    target = {"type": adapter.name, "threads": _DEFAULT_THREADS} | adapter.fields(connection)
    target |= connection.extra.get("dbt") or {}
    if missing := [name for name in adapter.required if not target.get(name)]:
        raise ArgumentError(
            f"Connection {conn_id!r} gives dbt no {', '.join(map(repr, missing))}. Complete it, or add "
            f'{{"dbt": {{"{missing[0]}": "..."}}}} to its extra.',
            "conn_id",
        )
    return {name: value for name, value in target.items() if value is not None}


def stand_in_target(executable: str) -> dict[str, Any] | None:
    """A target that parses but cannot connect, for whichever adapter is installed beside dbt."""
    environment = Path(executable).resolve().parents[1]
    # dbt-redshift brings dbt-postgres with it.
    for conn_type, adapter in sorted(ADAPTERS.items(), key=lambda item: item[0] != "redshift"):
        if any(environment.glob(f"lib/python*/*-packages/dbt/adapters/{adapter.name}")):
            extra = dict.fromkeys(("account", "database", "http_path", "path", "project", "schema"), PLACEHOLDER)
            return target_for("", Connection(conn_type, "localhost", None, PLACEHOLDER, "unknown", PLACEHOLDER, extra))
    return None


def profiles_document(profile: str, target_name: str, target: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """Return the text of profiles.yml and the environment that it reads."""
    environ: dict[str, str] = {}

    def hidden(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: hidden(key, each) for key, each in value.items()}
        if isinstance(value, list):
            return [hidden(name, each) for each in value]
        if not isinstance(value, str) or not value or name == "type":
            return value
        # Every text goes through the environment, where dbt does not take it for Jinja.
        variable = f"{'DBT_ENV_SECRET_' if _is_secret(name) else ''}DAGWRIGHT_PROFILE_{len(environ)}"
        environ[variable] = value
        return f"{{{{ env_var('{variable}') }}}}"

    output = {name: hidden(name, value) for name, value in target.items()}
    return json.dumps({profile: {"target": target_name, "outputs": {target_name: output}}}), environ


def _is_secret(name: str) -> bool:
    return any(word in name.lower() for word in _SECRET_WORDS)
