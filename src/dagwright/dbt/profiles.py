"""A dbt profile from an Airflow connection and `profile_args`. The file holds no text of either, only variables."""

import contextlib
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dagwright.dbt.connection_types import (
    CONNECTION_TYPES,
    DRIVER_ENV,
    WHOLE_TARGET,
    Connection,
    ConnectionType,
    Extra,
    Target,
)
from dagwright.language.extension import ArgumentError
from dagwright.secrets.policy import is_secret

log = logging.getLogger(__name__)

# Stands for a setting that parsing needs and nobody knows yet. It passes for a port, and is easy to find again.
PLACEHOLDER = "58341"
_DEFAULT_THREADS = 4
_SECRET_PREFIX = "DBT_ENV_SECRET"
# These only sound secret, and dbt would blank a value such as "aws" out of the names of nodes.
_NOT_SECRET = (
    "use_credential_provider",
    "impersonate_service_account",
    "service_account_impersonation_url",
    "oidc_token_filepath",
    "access_key_id",
)
# What an adapter needs for parsing, besides the settings that a connection must give.
_SERVER = {"port": PLACEHOLDER, "user": PLACEHOLDER, "password": "", "schema": PLACEHOLDER}
_STAND_INS: dict[str, Target] = {
    "postgres": _SERVER | {"host": "localhost"},
    "redshift": _SERVER | {"host": "localhost"},
    "snowflake": {"user": PLACEHOLDER},
    "bigquery": {"method": "oauth", "project": PLACEHOLDER},
    "databricks": {"host": "localhost", "catalog": PLACEHOLDER, "token": PLACEHOLDER},
    "duckdb": {"schema": PLACEHOLDER},
}

# URIs and templates give only text, and dbt checks the types of these settings.
_NUMBER = re.compile(r"(.*_)?(port|threads|retries|timeout|seconds|idle|interval|count)|maximum_bytes_billed")
_BOOLEANS = (
    *("autocommit", "autocreate", "ra3_node", "datasharing", "is_serverless", "tcp_keepalive", "retry_all"),
    *("insecure_mode", "client_session_keep_alive", "reuse_connections", "retry_on_database_errors"),
    *("keep_open", "disable_transactions", "secure", "verify", "encrypt", "trust_cert"),
)
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)
_JSON = ("keyfile_json", "scopes", "db_groups", "extensions")
_CHOICES = ("sslmode", "priority")
# YAML and native rendering make a number of a name that has only digits.
_NAMES = ("user", "account", "database", "dbname", "schema", "dataset", "project", "catalog", "role", "warehouse")


def target_for(conn_id: str, connection: Connection, profile_args: Mapping[str, Any] | None = None) -> Target:
    """Return the settings of a dbt target: the connection's, then those under `dbt` in its extra, then the user's."""
    kind = CONNECTION_TYPES.get(connection.conn_type)
    if kind is None:
        raise ArgumentError(
            f"Connection {conn_id!r} is of type {connection.conn_type!r}, and a dbt profile can be made from "
            f"{', '.join(CONNECTION_TYPES)}. For another warehouse, {WHOLE_TARGET.format(conn_id)}.",
            "conn_id",
        )
    extra = Extra(conn_id, kind, _filled_in(kind, connection.extra), {})
    extra.given = _merged(_without_aliases(kind, extra.mapping("dbt")), _without_aliases(kind, profile_args or {}))
    target: Target = {"type": kind.adapter, "threads": _DEFAULT_THREADS}
    for key, path in kind.taken.items():
        if key in extra.values:
            section, _, name = path.rpartition(".")
            (target.setdefault(section, {}) if section else target)[name] = extra.get(key)
    target = _merged(target, _without_nulls(kind.settings(connection, extra)))
    _check_other_keys(extra)
    target = _overridden(kind, target, extra.given)
    if missing := [name for name in kind.required if not target.get(name)]:
        extra.fail(f"gives dbt no {', '.join(map(repr, missing))}. Complete it, or set that in 'profile_args'")
    return _typed(target, "conn_id")


def whole_target(profile_args: Mapping[str, Any]) -> Target:
    """The target of a project that has no connection."""
    adapter = profile_args.get("type")
    if not isinstance(adapter, str) or not re.fullmatch(r"[A-Za-z]\w*", adapter):
        raise ArgumentError(
            "Without 'conn_id', 'profile_args' is the whole target, so it needs the adapter's name as 'type', "
            "such as 'type: trino'. That cannot depend on the run.",
            "profile_args",
        )
    return _typed(_without_nulls(profile_args), "profile_args")


def stand_in_target(executable: str, profile_args: Mapping[str, Any] | None = None) -> Target | None:
    """A target that parses but cannot connect, for an adapter that is installed beside dbt.

    It has no secret, because dbt would blank that out of the names of nodes.
    """
    environment, given = Path(executable).resolve().parents[1], profile_args or {}
    # dbt-redshift brings dbt-postgres with it.
    for kind in sorted(
        CONNECTION_TYPES.values(), key=lambda kind: (kind.adapter != given.get("type"), kind.adapter != "redshift")
    ):
        if any(environment.glob(f"lib/python*/*-packages/dbt/adapters/{kind.adapter}")):
            target: Target = {"type": kind.adapter, "threads": _DEFAULT_THREADS}
            target |= dict.fromkeys(kind.required, PLACEHOLDER) | _STAND_INS.get(kind.adapter, {})
            return _typed(_overridden(kind, target, _without_aliases(kind, given)), "profile_args")
    return None


def _filled_in(kind: ConnectionType, extra: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that have a value. A plain key hides its prefixed form, even when it is empty."""
    values: dict[str, Any] = {}
    for key, value in extra.items():
        plain = key.removeprefix(kind.prefix)
        if plain == key or plain in kind.never_prefixed:
            values[key] = value
        elif plain not in extra:
            values[plain] = value
    return {key: value for key, value in values.items() if value not in (None, "", {}, [])}


def _check_other_keys(extra: Extra) -> None:
    kind = extra.kind
    for key in sorted(extra.values.keys() - {"dbt", *kind.taken, *kind.read, *kind.harmless}):
        if kind.passes_on or key in kind.refused or is_secret(key, extra.get(key)):
            extra.refuse(key)
        log.warning("dbt is not given %r of connection %r. Its settings go in 'profile_args'.", key, extra.conn_id)


def _without_aliases(kind: ConnectionType, settings: Mapping[str, Any]) -> Target:
    return {kind.aliases.get(name, name): value for name, value in settings.items()}


def _overridden(kind: ConnectionType, target: Target, given: Target) -> Target:
    """Credentials that the user gives replace those of another sort, which dbt might prefer."""
    for name, needed in kind.credentials.items():
        if given.get(name):
            rivals = kind.credentials.keys() - {name}
            target = {key: value for key, value in target.items() if key not in rivals} | needed
    return _without_nulls(_merged(target, given))


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Target:
    merged = dict(base)
    for name, value in over.items():
        both = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = _merged(base[name], value) if both else value
    return merged


def _without_nulls(settings: Mapping[str, Any]) -> Target:
    return {
        name: _without_nulls(value) if isinstance(value, Mapping) else value
        for name, value in settings.items()
        if value is not None
    }


def _typed(target: Target, argument: str) -> Target:
    typed = dict(target)
    for name, value in target.items():
        if type(value) is int and name in _NAMES:
            typed[name] = str(value)
        elif not isinstance(value, str):
            continue
        elif PLACEHOLDER in value and name in (*_BOOLEANS, *_JSON, *_CHOICES):
            del typed[name]
        elif value == PLACEHOLDER and name == "method" and target["type"] == "bigquery":
            typed[name] = "oauth"
        elif _NUMBER.fullmatch(name) and value.strip().isdecimal():
            typed[name] = int(value)
        elif name in _BOOLEANS:
            typed[name] = _TRUTH.get(value.strip().lower(), value)
        elif name in _JSON:
            with contextlib.suppress(ValueError):
                typed[name] = json.loads(value)
            if not isinstance(typed[name], (dict, list)):
                raise ArgumentError(f"dbt's {name!r} must be a list or mapping, or one written as JSON.", argument)
    return typed


def profiles_document(profile: str, target_name: str, target: Target) -> tuple[str, dict[str, str]]:
    """Return the text of profiles.yml and the environment that it reads."""
    environ: dict[str, str] = dict(target.get(DRIVER_ENV, {}))

    def hidden(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: hidden(str(key), each) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [hidden(name, each) for each in value]
        if value is None or value == "" or isinstance(value, bool):
            return value
        text = str(value)
        secret = name not in _NOT_SECRET and is_secret(name, text)
        if isinstance(value, (int, float)) and (not secret or _NUMBER.fullmatch(name)):
            return value
        if "\0" in text:
            raise ArgumentError(f"dbt's {name!r} holds a NUL character, which no variable can.", "profile_args")
        # dbt blanks secrets out of all that it writes, so a made-up one would only spoil names. It loses any other
        # value that holds its prefix.
        secret = (secret and text != PLACEHOLDER) or _SECRET_PREFIX in text
        # Every text goes through the environment, where dbt does not take it for Jinja.
        variable = f"{f'{_SECRET_PREFIX}_' if secret else ''}DAGWRIGHT_PROFILE_{len(environ)}"
        environ[variable] = text
        return f"{{{{ env_var('{variable}') }}}}"

    output = {
        name: value if name == "type" else hidden(name, value) for name, value in target.items() if name != DRIVER_ENV
    }
    document = {profile: {"target": target_name, "outputs": {target_name: output}}}
    return json.dumps(document, ensure_ascii=False), environ
