"""What each type of Airflow connection means to dbt, following the provider's hook.

A table lists the keys of the extra. A function decides what a table cannot: mostly which way of signing in wins.
`scripts/test-connections` holds both to the real hooks and adapters.
"""

from __future__ import annotations

import base64
import contextlib
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from dagwright.language.extension import ArgumentError

log = logging.getLogger(__name__)

Target = dict[str, Any]
# The part of a target that is no setting of dbt: variables that the warehouse's driver reads.
DRIVER_ENV = "dagwright_driver_env"
WHOLE_TARGET = (
    "leave out 'conn_id' and give the whole target in 'profile_args', where a template such as "
    "{{{{ conn.{}.password }}}} reads the connection"
)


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


@dataclass(frozen=True)
class ConnectionType:
    adapter: str
    # Settings from the connection's fields and from the keys in `read`. They win over those in `taken`.
    settings: Callable[[Connection, Extra], Target]
    required: tuple[str, ...]
    # Keys that are a setting of dbt, by its path.
    taken: Mapping[str, str]
    read: tuple[str, ...] = ()
    # Keys that change neither who connects, nor where, nor how safely.
    harmless: tuple[str, ...] = ()
    # Keys that dbt cannot follow.
    refused: tuple[str, ...] = ()
    # Whether the hook hands all other keys to the driver, so that any of them may matter.
    passes_on: bool = False
    # Older forms saved keys with this prefix. The hook still reads it, except on `never_prefixed`.
    prefix: str = ""
    never_prefixed: tuple[str, ...] = ()
    # dbt refuses a setting that is given under two of its names.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # Settings of which one is enough to sign in, each with the settings that it needs.
    credentials: Mapping[str, Target] = field(default_factory=dict)


@dataclass
class Extra:
    """A connection's extra without its empty values, which is how a form saves a field that was left alone."""

    conn_id: str
    kind: ConnectionType
    values: dict[str, Any] = field(repr=False)
    # What the user sets on top of the connection.
    given: Target = field(repr=False)

    def get(self, key: str) -> Any:
        return self.values.get(key)

    def flag(self, key: str) -> bool:
        """Hooks take any text for true. Following them would surprise, and not following them would differ."""
        value = self.get(key)
        if isinstance(value, str) and value.lower() in ("false", "no", "off", "0"):
            self.fail(f"has {key!r} as the text {value!r}, which its hook takes for true. Remove it, or use JSON")
        return bool(value)

    def mapping(self, key: str) -> Target:
        value = self.get(key) or {}
        if isinstance(value, str):
            with contextlib.suppress(ValueError):
                value = json.loads(value)
        if not isinstance(value, dict):
            self.fail(f"has a {key!r} that is not a JSON object. Correct it")
        return value

    def only_one(self, *keys: str) -> None:
        if all(map(self.get, keys)):
            self.fail(f"has both {' and '.join(map(repr, keys))}. Keep one")

    def refuse(self, key: str) -> NoReturn:
        self.fail(f"has {key!r}, which dbt cannot follow. Remove it, or {WHOLE_TARGET.format(self.conn_id)}")

    def refuse_sign_in(self, *keys: str) -> None:
        """Refuse the first of these keys that is set, unless the user has told dbt another way to sign in."""
        if not self._has_own_credentials:
            for key in filter(self.flag, keys):
                self.cannot_sign_in(repr(key))

    def cannot_sign_in(self, how: str) -> None:
        if not self._has_own_credentials:
            self.fail(
                f"signs in with {how}, which dbt cannot follow. Use another connection, or give dbt credentials of "
                f"its own in 'profile_args', such as {' or '.join(map(repr, self.kind.credentials))}"
            )

    @property
    def _has_own_credentials(self) -> bool:
        return any(self.given.get(name) for name in (*self.kind.credentials, "method", "auth_type"))

    def fail(self, problem: str) -> NoReturn:
        raise ArgumentError(f"Connection {self.conn_id!r} {problem}.", "conn_id")


def _same(*keys: str, under: str = "") -> dict[str, str]:
    return {key: f"{under}.{key}" if under else key for key in keys}


def _server(connection: Connection, extra: Extra, port: int, database: str) -> Target:
    # Airflow's "schema" is the database here, and the extra wins over the fields.
    return {
        "host": extra.get("host") or connection.host,
        "port": extra.get("port") or connection.port or port,
        "user": extra.get("user") or connection.login,
        "password": extra.get("password") or connection.password or "",
        "dbname": extra.get(database) or connection.schema,
        "schema": extra.get("schema") or "public",
    }


# dbt has no setting for these parameters of libpq, which also reads them from variables.
_LIBPQ = {
    "options": "PGOPTIONS",
    "hostaddr": "PGHOSTADDR",
    "passfile": "PGPASSFILE",
    "require_auth": "PGREQUIREAUTH",
    "channel_binding": "PGCHANNELBINDING",
    "requirepeer": "PGREQUIREPEER",
    "sslnegotiation": "PGSSLNEGOTIATION",
    "sslcertmode": "PGSSLCERTMODE",
    "sslcrl": "PGSSLCRL",
    "sslcrldir": "PGSSLCRLDIR",
    "sslsni": "PGSSLSNI",
    "ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
    "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
    "gssencmode": "PGGSSENCMODE",
    "gsslib": "PGGSSLIB",
    "gssdelegation": "PGGSSDELEGATION",
    "krbsrvname": "PGKRBSRVNAME",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
    "load_balance_hosts": "PGLOADBALANCEHOSTS",
}


def _postgres(connection: Connection, extra: Extra) -> Target:
    extra.refuse_sign_in("iam")
    if extra.get("options") and extra.given.get("search_path"):
        extra.fail("has 'options', which dbt drops when it is given a 'search_path'. Put the path in 'options'")
    variables = {variable: str(extra.get(key)) for key, variable in _LIBPQ.items() if key in extra.values}
    if variables and extra.given.get("type") == "redshift":
        extra.refuse(next(key for key in _LIBPQ if key in extra.values))
    return _server(connection, extra, 5432, "dbname") | {DRIVER_ENV: variables or None}


POSTGRES = ConnectionType(
    "postgres",
    _postgres,
    required=("host", "user", "dbname"),
    taken=_same(
        "sslmode", "sslcert", "sslkey", "sslrootcert", "connect_timeout", "keepalives_idle", "application_name", "role"
    ),
    read=("host", "port", "user", "password", "dbname", "schema", "iam", *_LIBPQ),
    harmless=(
        *("cursor", "sqlalchemy_scheme", "sqlalchemy_query", "client_encoding", "fallback_application_name"),
        *("keepalives", "keepalives_interval", "keepalives_count", "tcp_user_timeout", "sslcompression"),
        # These count only with `iam`.
        *("aws_conn_id", "azure_conn_id", "redshift", "redshift-serverless", "cluster-identifier", "workgroup-name"),
    ),
    passes_on=True,
    aliases={"database": "dbname", "pass": "password"},
    credentials={"password": {}},
)


_REDSHIFT_SIGN_INS = ("credentials_provider", "auth_profile", "session_token", "web_identity_token", "token")


def _redshift(connection: Connection, extra: Extra) -> Target:
    extra.refuse_sign_in(*_REDSHIFT_SIGN_INS)
    target = _server(connection, extra, 5439, "database")
    if "ssl" in extra.values and not extra.flag("ssl"):
        target["sslmode"] = "disable"
    if not extra.flag("iam"):
        return target
    host = target["host"] or ""
    serverless = extra.flag("is_serverless") or "redshift-serverless" in host
    user = extra.get("db_user") or target["user"]
    by_role = extra.flag("group_federation") or (serverless and not user)
    if by_role:
        # With this method dbt would leave the keys unused.
        extra.refuse_sign_in("access_key_id", "secret_access_key")
    elif not user and not extra.given.get("user"):
        extra.fail("has 'iam' and names no user. Give it a login or 'db_user'")
    return target | {
        "method": "iam_role" if by_role else "iam",
        "user": user,
        "password": None,
        "cluster_id": None if serverless else extra.get("cluster_identifier") or host.partition(".")[0],
        "is_serverless": serverless or None,
    }


REDSHIFT = ConnectionType(
    "redshift",
    _redshift,
    required=("host", "dbname"),
    taken={"profile": "iam_profile", "timeout": "connect_timeout", "auto_create": "autocreate"}
    | _same("sslmode", "region", "access_key_id", "secret_access_key", "db_groups", "role", "connect_timeout")
    | _same("serverless_work_group", "serverless_acct_id")
    | _same("tcp_keepalive", "tcp_keepalive_idle", "tcp_keepalive_interval", "tcp_keepalive_count"),
    read=(
        *("host", "port", "user", "password", "database", "schema", "ssl"),
        *("iam", "db_user", "cluster_identifier", "is_serverless", "group_federation", *_REDSHIFT_SIGN_INS),
    ),
    harmless=(
        *("application_name", "max_prepared_statements", "client_protocol_version", "numeric_to_float"),
        *("database_metadata_current_db_only", "enable_table_types", "iam_disable_cache"),
        "serverless_token_duration_seconds",
    ),
    passes_on=True,
    aliases=POSTGRES.aliases,
    credentials={"password": {"method": "database"}},
)


def _snowflake(connection: Connection, extra: Extra) -> Target:
    if str(extra.values.get("ocsp_fail_open", True)).lower() not in ("true", "t", "yes", "y", "on", "1"):
        extra.refuse("ocsp_fail_open")
    account, region = extra.get("account"), extra.get("region")
    # As Snowflake's driver makes a host name of the two. Its first region is no part of any.
    if account and region and region != "us-west-2":
        account = f"{str(account).partition('.')[0]}.{region}"
    session = {name.upper(): value for name, value in extra.mapping("session_parameters").items()}
    target = {"account": account, "user": connection.login, "schema": connection.schema}
    target |= {name: session.pop(name.upper(), None) for name in ("query_tag", "s3_stage_vpce_dns_name")}
    if session:
        log.warning("dbt does not set the session parameters %s of connection %r.", sorted(session), extra.conn_id)
    return target | _snowflake_sign_in(connection, extra)


def _snowflake_sign_in(connection: Connection, extra: Extra) -> Target:
    authenticator = str(extra.get("authenticator") or "snowflake")
    oauth = extra.get("refresh_token") or authenticator.lower().startswith("oauth")
    by_token = oauth or authenticator.lower() in ("workload_identity", "programmatic_access_token")
    if by_token and any(map(extra.given.get, ("password", "private_key", "private_key_path"))):
        # The connection's authenticator would leave those unused.
        return {"user": None} if oauth else {}
    if extra.get("refresh_token") or authenticator.lower() == "oauth":
        # dbt knows one flow: a refresh token, traded at Snowflake's own endpoint.
        extra.refuse_sign_in("azure_conn_id", "token_endpoint", "scope")
        if extra.get("grant_type") not in (None, "refresh_token"):
            extra.cannot_sign_in(f"the 'grant_type' {extra.get('grant_type')!r}")
        if not extra.get("refresh_token"):
            extra.cannot_sign_in("the 'authenticator' oauth and no 'refresh_token'")
            return {"authenticator": "oauth"}
        client = {"oauth_client_id": connection.login, "oauth_client_secret": connection.password, "user": None}
        return client | {"authenticator": "oauth", "token": extra.get("refresh_token")}
    if provider := extra.get("workload_identity_provider"):
        extra.refuse_sign_in("token_file_path")
        if authenticator.lower() == "workload_identity":
            identity = {"workload_identity_provider": provider, "token": extra.get("token")}
            return identity | {"authenticator": "workload_identity"}
    extra.refuse_sign_in("token", "token_file_path")
    if authenticator.lower() == "programmatic_access_token":
        return {"authenticator": authenticator.lower(), "token": connection.password}
    if oauth:
        extra.cannot_sign_in(f"the 'authenticator' {authenticator}")
    if not connection.login and not extra.given.get("user"):
        extra.fail("gives dbt no 'user'. Give it a login, or set 'user' in 'profile_args'")
    target: Target = {"authenticator": None if authenticator == "snowflake" else authenticator}
    extra.only_one("private_key_content", "private_key_file")
    key = {"private_key": _pem(extra.get("private_key_content")), "private_key_path": extra.get("private_key_file")}
    if any(key.values()):
        return target | key | {"private_key_passphrase": (connection.password or "").strip() or None}
    return target | {"password": connection.password}


def _pem(key: str | None) -> str | None:
    """The hook also takes a PEM key in base64 once more, which dbt would take for DER."""
    if key and "-----BEGIN" not in key:
        with contextlib.suppress(ValueError):
            key = base64.b64decode(key).decode()
    return key and key[max(key.find("-----BEGIN"), 0) :]


SNOWFLAKE = ConnectionType(
    "snowflake",
    _snowflake,
    required=("account", "database", "schema"),
    taken=_same("database", "warehouse", "role", "host", "port", "proxy_host", "proxy_port", "insecure_mode"),
    read=(
        *("account", "region", "session_parameters", "ocsp_fail_open", "authenticator"),
        *("private_key_content", "private_key_file", "workload_identity_provider", "token", "token_file_path"),
        *("refresh_token", "grant_type", "token_endpoint", "scope", "azure_conn_id"),
    ),
    harmless=(
        *("json_result_force_utf8_decoding", "client_request_mfa_token", "client_store_temporary_credential"),
        # These count only with a `grant_type` that is refused.
        *("oauth_username", "oauth_password"),
    ),
    refused=("proxy_user", "proxy_password"),
    prefix="extra__snowflake__",
    never_prefixed=("authenticator", "session_parameters", "host", "port", "ocsp_fail_open", "azure_conn_id"),
    credentials={"password": {}, "private_key": {}, "private_key_path": {}, "token": {}},
)


_GOOGLE_SIGN_INS = ("key_secret_name", "credential_config_file", "idp_issuer_url", "client_secret", "is_anonymous")


def _bigquery(connection: Connection, extra: Extra) -> Target:
    extra.refuse_sign_in(*_GOOGLE_SIGN_INS)
    extra.only_one("keyfile_dict", "key_path")
    target: Target = {"method": "oauth", "schema": extra.get("dataset") or connection.schema}
    if key := extra.mapping("keyfile_dict"):
        target |= {"method": "service-account-json", "keyfile_json": key, "project": key.get("project_id")}
    elif path := extra.get("key_path"):
        target |= {"method": "service-account", "keyfile": path}
    if chain := _words(extra.get("impersonation_chain")):
        if len(chain) > 1 and not extra.given.get("impersonate_service_account"):
            extra.cannot_sign_in("an 'impersonation_chain' of several accounts")
        target |= {"impersonate_service_account": chain[-1], "project": chain[-1].partition("@")[2].partition(".")[0]}
    if project := extra.get("project") or extra.given.get("project"):
        target["project"] = project
    elif "keyfile" in target and not chain:
        # dbt would take the machine's project, and the hook takes the key's.
        try:
            target["project"] = json.loads(Path(target["keyfile"]).read_bytes())["project_id"]
        except (OSError, ValueError, LookupError):
            extra.fail("has no 'project', and none can be read from its 'key_path' here. Give it a 'project'")
    priority = str(extra.get("priority") or "").lower() or None
    return target | {"scopes": _words(extra.get("scope")) or None, "priority": priority}


def _words(value: str | list[str] | None) -> list[str]:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else list(value or ())


BIGQUERY = ConnectionType(
    "bigquery",
    _bigquery,
    required=("schema",),
    taken={"location": "location", "quota_project_id": "quota_project"},
    read=(
        "project",
        "dataset",
        "keyfile_dict",
        "key_path",
        "impersonation_chain",
        "scope",
        "priority",
        *_GOOGLE_SIGN_INS,
    ),
    harmless=(
        *("num_retries", "use_legacy_sql"),
        # These count only with a way of signing in that is refused.
        *("key_secret_project_id", "client_id", "idp_extra_params", "idp_extra_parameters"),
    ),
    prefix="extra__google_cloud_platform__",
    aliases={"database": "project", "dataset": "schema"},
    credentials={"keyfile": {"method": "service-account"}, "keyfile_json": {"method": "service-account-json"}},
)


_AZURE_IDENTITIES = ("use_azure_managed_identity", "use_default_azure_credential")
_FEDERATIONS = ("federated_token_provider", "federated_aws", "federated_k8s")


def _databricks(connection: Connection, extra: Extra) -> Target:
    if connection.port not in (None, 443):
        extra.refuse("port")
    host = (extra.get("host") or connection.host or "").rstrip("/")
    # The hook takes the field for the URL's scheme.
    schema = None if connection.schema in ("http", "https") else connection.schema
    return {
        "host": urlsplit(host).hostname or host,
        "schema": extra.get("schema") or schema,
        "session_properties": extra.mapping("session_configuration") or None,
    } | _databricks_sign_in(connection, extra)


def _databricks_sign_in(connection: Connection, extra: Extra) -> Target:
    """In the hook's order."""
    login, password = connection.login, connection.password
    if token := extra.get("token") or (not login and password):
        return {"token": token}
    if extra.get("azure_tenant_id"):
        extra.refuse_sign_in("use_azure_managed_identity", "azure_resource_id", "azure_ad_endpoint")
        # dbt asks the workspace for its tenant.
        client = {"azure_client_id": login, "azure_client_secret": password}
    else:
        extra.refuse_sign_in(*_AZURE_IDENTITIES)
        client = {"client_id": login, "client_secret": password} if extra.flag("service_principal_oauth") else {}
    if client:
        if not password:
            # Without a secret, dbt would wait for someone to sign in with a browser.
            extra.cannot_sign_in("a service principal whose login or password is empty")
        return client | {"auth_type": "oauth"}
    extra.refuse_sign_in(*_FEDERATIONS)
    if login in _FEDERATIONS:
        extra.cannot_sign_in(f"the login {login!r}")
    elif password and (login == "token" or password.startswith("dapi")):
        return {"token": password}
    else:
        extra.cannot_sign_in("a user's login and password" if password else "no token")
    return {}


DATABRICKS = ConnectionType(
    "databricks",
    _databricks,
    required=("host", "http_path", "schema"),
    taken=_same("http_path", "catalog")
    | _same(
        *("_tls_no_verify", "_tls_verify_hostname", "_tls_trusted_ca_file", "_tls_client_cert_file"),
        *("_tls_client_cert_key_file", "_tls_client_cert_key_password", "_socket_timeout", "use_cloud_fetch"),
        *("_retry_stop_after_attempts_count", "_retry_stop_after_attempts_duration"),
        *("_retry_delay_min", "_retry_delay_max", "enable_telemetry"),
        under="connection_parameters",
    ),
    read=(
        *("host", "schema", "session_configuration", "token", "service_principal_oauth"),
        *("azure_tenant_id", "azure_resource_id", "azure_ad_endpoint", *_AZURE_IDENTITIES, *_FEDERATIONS),
    ),
    harmless=(
        *("user_agent_entry", "_user_agent_entry", "use_inline_params"),
        # These count only with a way of signing in that is refused.
        *("azure_managed_identity_client_id", "client_id", "audience", "expiration_seconds"),
        *("aws_conn_id", "aws_jwt_audience", "aws_web_identity_token_duration"),
        *("k8s_token_path", "k8s_namespace_path", "k8s_projected_volume_token_path"),
    ),
    passes_on=True,
    aliases={"database": "catalog"},
    credentials={
        "token": {"azure_client_id": None},
        "client_secret": {"auth_type": "oauth", "azure_client_id": None},
        "azure_client_secret": {"auth_type": "oauth"},
    },
)


def _duckdb(connection: Connection, extra: Extra) -> Target:
    if extra.flag("read_only"):
        extra.refuse("read_only")
    token = extra.get("motherduck_token") or connection.password
    path, schema = extra.get("path") or extra.get("database"), connection.schema
    if token and not path and not connection.host:
        path, schema = f"md:{schema or ''}", None
    elif token and not (path or extra.given.get("path") or str(connection.host).startswith(("md:", "motherduck:"))):
        extra.fail(
            "has a file as its 'host' and a MotherDuck token, with which its hook ignores the file. "
            "Remove one, or set 'path' in 'profile_args'"
        )
    return {
        "path": path or connection.host,
        "schema": schema,
        "settings": {"motherduck_token": token} if token else None,
        "config_options": extra.mapping("settings") or None,
    }


DUCKDB = ConnectionType(
    "duckdb",
    _duckdb,
    required=("path",),
    taken={
        "extensions": "extensions",
        "autoinstall_extensions": "config_options.autoinstall_known_extensions",
        "autoload_extensions": "config_options.autoload_known_extensions",
    }
    | _same(
        *("memory_limit", "threads", "temp_directory", "extension_directory", "allow_community_extensions"),
        under="config_options",
    ),
    read=("path", "database", "motherduck_token", "settings", "read_only"),
    harmless=("dialect",),
)


CONNECTION_TYPES = {
    "postgres": POSTGRES,
    "redshift": REDSHIFT,
    "snowflake": SNOWFLAKE,
    "google_cloud_platform": BIGQUERY,
    "gcpbigquery": BIGQUERY,
    "databricks": DATABRICKS,
    "duckdb": DUCKDB,
}
