"""Who a hook or an adapter would connect as, seen at the driver. Nothing connects anywhere.

As a program, beside the adapters, it reads profiles as JSON and prints what dbt makes of each.
"""

import base64
import contextlib
import hashlib
import json
import os
import sys
from types import SimpleNamespace
from unittest import mock


class ReachedError(BaseException):
    """No hook or adapter catches this, or tries again."""


def arguments_to(driver, connect):
    def stop(*positional, **named):
        raise ReachedError(dict(enumerate(positional)) | named)

    with mock.patch(driver, stop):
        try:
            connect()
        except ReachedError as reached:
            return reached.args[0]
    raise AssertionError(f"{driver} was not called")


@contextlib.contextmanager
def offline():
    """Google's default identity and Snowflake's tokens are made up here, and no socket connects."""

    def token(url, data, headers=None, auth=None, **_):
        if auth:
            client = f"{auth.username}:{auth.password}"
        else:
            client = base64.b64decode(headers["Authorization"].removeprefix("Basic ")).decode()
        return mock.Mock(json=lambda: {"access_token": f"{url} {client} {data['refresh_token']}", "expires_in": 600})

    machine = SimpleNamespace(service_account_email="the machine")
    with (
        mock.patch("socket.socket.connect", side_effect=AssertionError("a connection was tried")),
        mock.patch("google.auth.default", return_value=(machine, "the machine's")),
        mock.patch("requests.post", token),
    ):
        yield


def pick(arguments, *names):
    return {name: str(arguments[name]) for name in names if arguments.get(name)}


def postgres(arguments):
    names = ("host", "port", "user", "password", "dbname", "sslmode", "sslrootcert", "keepalives_idle")
    return {"port": "5432"} | pick(arguments, *names)


def redshift(arguments):
    names = ("host", "port", "database", "iam", "profile", "access_key_id", "secret_access_key", "timeout")
    names += ("serverless_work_group", "is_serverless")
    names += ("db_user", "cluster_identifier") if arguments.get("iam") else ("user", "password")
    tls = arguments.get("ssl", True) and arguments.get("sslmode", "verify-ca")
    return {"port": "5439", "tls": tls} | pick(arguments, *names)


def snowflake(arguments):
    from snowflake.connector.util_text import construct_hostname

    names = ("host", "port", "user", "database", "schema", "warehouse", "role", "token", "insecure_mode")
    names += ("proxy_host", "proxy_port", "workload_identity_provider")
    return {
        "host": construct_hostname(arguments.get("region"), arguments["account"]),
        "authenticator": arguments.get("authenticator", "snowflake").lower(),
        "key": hashlib.sha256(arguments.get("private_key") or b"").hexdigest(),
    } | pick(arguments, *names, *(() if arguments.get("token") else ("password",)))


def google(credentials, project):
    source = getattr(credentials, "_source_credentials", credentials)
    return {"as": credentials.service_account_email, "through": source.service_account_email, "project": project}


def _adapter_identity(credentials):
    from dbt.adapters.factory import FACTORY

    manager = FACTORY.get_adapter_class_by_name(credentials.type).ConnectionManager

    def connect():
        manager.open(SimpleNamespace(state="init", credentials=credentials, name="judge"))

    match credentials.type:
        case "postgres":
            return postgres(arguments_to("psycopg2.connect", connect))
        case "redshift":
            return redshift(arguments_to("redshift_connector.connect", connect))
        case "snowflake":
            return snowflake(arguments_to("snowflake.connector.connect", connect))
        case "bigquery":
            from dbt.adapters.bigquery.credentials import create_google_credentials

            return google(create_google_credentials(credentials), credentials.database)
        case "databricks":
            sdk = arguments_to("dbt.adapters.databricks.credentials.Config", lambda: credentials.authenticate().config)
            # dbt tries a `client_id` both as Azure's and as Databricks's own.
            client = [sdk.get(f"azure_{name}") or sdk.get(name) for name in ("client_id", "client_secret")]
            return {"host": sdk["host"], "path": credentials.http_path, "as": sdk.get("token") or client} | pick(
                credentials.connection_parameters, "_tls_trusted_ca_file"
            )
        case "duckdb":
            token = credentials.settings.get("motherduck_token")
            path = credentials.path + (f"?motherduck_token={token}" if token else "")
            return {"path": path} | pick(credentials.config_options or {}, "memory_limit", "threads")


def _judge(text, environ, connects):
    import yaml
    from dbt.config.profile import Profile
    from dbt.config.renderer import ProfileRenderer
    from dbt_common.context import set_invocation_context

    set_invocation_context(os.environ | environ)
    _, settings = Profile.render_profile(yaml.safe_load(text)["shop"], "shop", None, ProfileRenderer({}))
    del settings["threads"]
    credentials = Profile._credentials_from_profile(settings, "shop", "prod")
    return {
        # dbt drops a setting that it does not know, and says nothing.
        "dropped": sorted(credentials.translate_aliases(settings).keys() - credentials.__dataclass_fields__.keys()),
        "identity": _adapter_identity(credentials) if connects else None,
    }


if __name__ == "__main__":
    answers = {}
    with offline(), contextlib.redirect_stdout(sys.stderr):
        for case, question in json.load(sys.stdin).items():
            try:
                answers[case] = _judge(*question)
            except Exception as error:
                answers[case] = {"error": repr(error)}
    json.dump(answers, sys.stdout)
