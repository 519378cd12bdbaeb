"""Connections as people save them, each with the target that dbt must get."""

import base64
import json
from urllib.parse import quote

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from dagwright.dbt.connections import warehouse
from dagwright.dbt.project import Project

SECRET = "s3cret {{ 1 }} \"'\\ $x ü\n%}."
IN_URI = quote(SECRET, safe="")
_KEY = rsa.generate_private_key(65537, 2048)
_FORMAT = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
PEM = _KEY.private_bytes(*_FORMAT, serialization.NoEncryption()).decode()
LOCKED_PEM = _KEY.private_bytes(*_FORMAT, serialization.BestAvailableEncryption(SECRET.encode())).decode()
KEY_FILE = {"type": "service_account", "project_id": "keys", "client_email": "a@keys.example", "private_key": PEM}
KEY_FILE |= {"token_uri": "http://127.0.0.1/token"}
OTHER_ACCOUNT = "b@other.iam.gserviceaccount.com"
GOOGLE_PREFIX = "extra__google_cloud_platform__"


def saved(conn_type, extra=None, **fields):
    return json.dumps({"conn_type": conn_type, "extra": extra or {}, **fields})


def target_of(monkeypatch, connection, profile_args=None, make=warehouse):
    monkeypatch.setenv("AIRFLOW_CONN_C", connection)
    return make(Project(None, conn_id="c"), profile_args)


def postgres(**extra):
    return saved("postgres", extra, host="h", login="me", password=SECRET, schema="db")


def redshift(host="c1.x.eu-west-1.redshift.amazonaws.com", login="me", **extra):
    return saved("redshift", extra, host=host, login=login, password=SECRET, schema="db")


def snowflake(password=SECRET, **extra):
    return saved("snowflake", {"account": "xy1", "database": "db"} | extra, login="me", password=password, schema="s")


def google(**extra):
    return saved("google_cloud_platform", extra, schema="s")


def databricks(login=None, password=SECRET, **extra):
    return saved("databricks", {"http_path": "/sql", "schema": "s"} | extra, host="h", login=login, password=password)


SERVER = {"host": "h", "user": "me", "password": SECRET, "dbname": "db", "schema": "public"}
POSTGRES = {"type": "postgres", "port": 5432} | SERVER
CLUSTER = {"type": "redshift", "host": "c1.x.eu-west-1.redshift.amazonaws.com", "port": 5439}
CLUSTER |= {"dbname": "db", "schema": "public"}
SERVERLESS = "wg.1.eu-west-1.redshift-serverless.amazonaws.com"
ACCOUNT = {"type": "snowflake", "account": "xy1", "database": "db", "schema": "s"}
SNOWFLAKE = ACCOUNT | {"user": "me"}
BIGQUERY = {"type": "bigquery", "schema": "s"}
WITH_KEY = BIGQUERY | {"method": "service-account-json", "keyfile_json": KEY_FILE, "project": "keys"}
DATABRICKS = {"type": "databricks", "host": "h", "http_path": "/sql", "schema": "s"}
SNOWFLAKE_FORM = dict.fromkeys(("region", "role", "private_key_file", "private_key_content", "proxy_password"), "")
SNOWFLAKE_FORM |= {"proxy_port": None, "insecure_mode": False}
GOOGLE_FORM = dict.fromkeys(("key_path", "keyfile_dict", "credential_config_file", "scope", "key_secret_name"), "")
GOOGLE_FORM |= {"impersonation_chain": "", "client_secret": "", "num_retries": 5, "is_anonymous": False}

# The provider's hook takes all of these too.
SHARED = {
    "postgres": (postgres(sslmode="require", cursor="dictcursor"), POSTGRES | {"sslmode": "require"}),
    "postgres uri": (
        f"postgresql://me:{IN_URI}@h:1/db?connect_timeout=10&keepalives_idle=5&sslrootcert=/ca",
        POSTGRES | {"port": 1, "connect_timeout": 10, "keepalives_idle": 5, "sslrootcert": "/ca"},
    ),
    "postgres extra over fields": (
        postgres(host="h2", port="7", user="you", dbname="db2", iam=False),
        POSTGRES | {"host": "h2", "port": 7, "user": "you", "dbname": "db2"},
    ),
    "redshift": (redshift(sslmode="verify-full"), SERVER | CLUSTER | {"sslmode": "verify-full"}),
    "redshift without tls": (
        redshift(ssl=False, timeout=9),
        SERVER | CLUSTER | {"sslmode": "disable", "connect_timeout": 9},
    ),
    "redshift iam": (redshift(iam=True), CLUSTER | {"method": "iam", "user": "me", "cluster_id": "c1"}),
    "redshift iam profile": (
        redshift(iam=True, db_user="you", cluster_identifier="c2", profile="p"),
        CLUSTER | {"method": "iam", "user": "you", "cluster_id": "c2", "iam_profile": "p"},
    ),
    "redshift iam keys": (
        redshift(iam=True, access_key_id="id", secret_access_key=SECRET),
        CLUSTER
        | {"method": "iam", "user": "me", "cluster_id": "c1", "access_key_id": "id", "secret_access_key": SECRET},
    ),
    "redshift serverless": (
        redshift(SERVERLESS, None, iam=True, is_serverless=True, serverless_work_group="wg"),
        CLUSTER | {"host": SERVERLESS, "method": "iam_role", "is_serverless": True, "serverless_work_group": "wg"},
    ),
    "snowflake form": (snowflake(**SNOWFLAKE_FORM), SNOWFLAKE | {"password": SECRET, "insecure_mode": False}),
    "snowflake uri": (
        f"snowflake://me:{IN_URI}@/s?account=xy1&database=db&region=eu-west-1&insecure_mode=false&proxy_host=p&proxy_port=8",
        SNOWFLAKE
        | {"account": "xy1.eu-west-1", "password": SECRET, "insecure_mode": False, "proxy_host": "p", "proxy_port": 8},
    ),
    "snowflake prefixed": (
        snowflake(extra__snowflake__role="r", extra__snowflake__warehouse="hidden", warehouse="", region="us-west-2"),
        SNOWFLAKE | {"password": SECRET, "role": "r"},
    ),
    "snowflake host": (
        snowflake(host="private.example", port="444", session_parameters={"query_tag": "t"}),
        SNOWFLAKE | {"password": SECRET, "host": "private.example", "port": 444, "query_tag": "t"},
    ),
    "snowflake key": (snowflake(None, private_key_content=PEM), SNOWFLAKE | {"private_key": PEM}),
    "snowflake locked key in base64": (
        snowflake(f"{SECRET}\n", extra__snowflake__private_key_content=base64.b64encode(LOCKED_PEM.encode()).decode()),
        SNOWFLAKE | {"private_key": LOCKED_PEM, "private_key_passphrase": SECRET},
    ),
    "snowflake oauth": (
        snowflake("s3cret-client", refresh_token=SECRET),
        ACCOUNT
        | {"authenticator": "oauth", "token": SECRET, "oauth_client_id": "me", "oauth_client_secret": "s3cret-client"},
    ),
    "snowflake access token": (
        snowflake(authenticator="programmatic_access_token"),
        SNOWFLAKE | {"authenticator": "programmatic_access_token", "token": SECRET},
    ),
    "snowflake workload identity": (
        snowflake(None, authenticator="WORKLOAD_IDENTITY", workload_identity_provider="OIDC", token=SECRET),
        SNOWFLAKE | {"authenticator": "workload_identity", "workload_identity_provider": "OIDC", "token": SECRET},
    ),
    "google form": (google(**GOOGLE_FORM, project="p"), BIGQUERY | {"method": "oauth", "project": "p"}),
    "google key": (google(keyfile_dict=json.dumps(KEY_FILE)), WITH_KEY),
    "google prefixed": (
        google(**{f"{GOOGLE_PREFIX}keyfile_dict": KEY_FILE, f"{GOOGLE_PREFIX}project": "p"}),
        WITH_KEY | {"project": "p"},
    ),
    "google impersonation": (
        google(keyfile_dict=KEY_FILE, impersonation_chain=OTHER_ACCOUNT, scope="a, b"),
        WITH_KEY | {"impersonate_service_account": OTHER_ACCOUNT, "project": "other", "scopes": ["a", "b"]},
    ),
    "bigquery form": (
        saved("gcpbigquery", GOOGLE_FORM | {"project": "p", "dataset": "s", "priority": "BATCH", "labels": ""}),
        BIGQUERY | {"method": "oauth", "project": "p", "priority": "batch"},
    ),
    "databricks token": (databricks(catalog="main"), DATABRICKS | {"token": SECRET, "catalog": "main"}),
    "databricks extra over fields": (
        databricks("id", "passed-over-word", token=SECRET, host="https://h2/?o=1", service_principal_oauth=True),
        DATABRICKS | {"token": SECRET, "host": "h2"},
    ),
    "databricks principal": (
        databricks("id", service_principal_oauth="true", _tls_trusted_ca_file="/ca"),
        DATABRICKS
        | {"auth_type": "oauth", "client_id": "id", "client_secret": SECRET}
        | {"connection_parameters": {"_tls_trusted_ca_file": "/ca"}},
    ),
    "databricks azure": (
        databricks("id", azure_tenant_id="t"),
        DATABRICKS | {"auth_type": "oauth", "azure_client_id": "id", "azure_client_secret": SECRET},
    ),
    "duckdb": (
        saved("duckdb", {"memory_limit": "1GB", "settings": {"threads": 1}}, host="/data/w.duckdb"),
        {"type": "duckdb", "path": "/data/w.duckdb", "config_options": {"memory_limit": "1GB", "threads": 1}},
    ),
    "motherduck": (
        saved("duckdb", password="s3cret-token", schema="db"),
        {"type": "duckdb", "path": "md:db", "settings": {"motherduck_token": "s3cret-token"}},
    ),
}

# These serve only dbt.
FOR_DBT = {
    "postgres schema": (postgres(schema="s", role="r"), POSTGRES | {"schema": "s", "role": "r"}),
    "postgres dbt": (postgres(dbt={"schema": "s", "threads": 16}), POSTGRES | {"schema": "s", "threads": 16}),
    "postgres dbt in a uri": (
        f"postgres://me:{IN_URI}@h/db?dbt={quote(json.dumps({'database': 'db2'}))}",
        POSTGRES | {"dbname": "db2"},
    ),
    "redshift schema": (
        redshift(schema="s", connect_timeout="3"),
        SERVER | CLUSTER | {"schema": "s", "connect_timeout": 3},
    ),
    "databricks schema field": (
        saved("databricks", {"http_path": "/sql"}, host="https://h/", login="token", password=SECRET, schema="s"),
        DATABRICKS | {"token": SECRET},
    ),
    "motherduck host": (
        saved("duckdb", host="md:db", password=SECRET, schema="s"),
        {"type": "duckdb", "path": "md:db", "schema": "s", "settings": {"motherduck_token": SECRET}},
    ),
}
