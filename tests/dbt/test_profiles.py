import base64
import json

import jinja2
import pytest

from dagwright.dbt.profiles import Connection, profiles_document, target_for
from dagwright.spec.extension import ArgumentError
from tests.dbt.support import dbt_dag, write_project

SECRET = "s3cret {{ 1 }} \"'\n"
PEM = f"-----BEGIN PRIVATE KEY-----\n{SECRET}"
KEY_FILE = {"project_id": "p", "client_email": "a@p.example", "private_key": SECRET}
SNOWFLAKE = {"account": "xy1", "region": "eu-west-1", "database": "db", "warehouse": "wh"}
SNOWFLAKE_TARGET = {"type": "snowflake", "account": "xy1.eu-west-1", "user": "me", "schema": "s"}
SNOWFLAKE_TARGET |= {"database": "db", "warehouse": "wh"}
LOGIN = {"host": "h", "user": "me", "password": SECRET, "dbname": "db"}

CASES = [
    (
        Connection("postgres", "h", None, "me", SECRET, "db", {"sslmode": "require", "dbt": {"schema": "s"}}),
        LOGIN | {"type": "postgres", "port": 5432, "schema": "s", "sslmode": "require"},
    ),
    (
        Connection("redshift", "h", None, "me", SECRET, "db"),
        LOGIN | {"type": "redshift", "port": 5439, "schema": "public"},
    ),
    (
        Connection("redshift", "h", 1, "me", None, "db", {"iam": True, "cluster_identifier": "c"}),
        {"type": "redshift", "host": "h", "port": 1, "user": "me", "dbname": "db", "schema": "public"}
        | {"method": "iam", "cluster_id": "c"},
    ),
    (Connection("snowflake", None, None, "me", SECRET, "s", SNOWFLAKE), SNOWFLAKE_TARGET | {"password": SECRET}),
    (
        Connection(
            *("snowflake", None, None, "me", SECRET, "s"),
            SNOWFLAKE | {"private_key_content": base64.b64encode(PEM.encode()).decode()},
        ),
        SNOWFLAKE_TARGET | {"private_key": PEM, "private_key_passphrase": SECRET},
    ),
    (
        Connection("google_cloud_platform", extra={"keyfile_dict": json.dumps(KEY_FILE), "dataset": "s"}),
        {"type": "bigquery", "method": "service-account-json", "project": "p", "schema": "s", "keyfile_json": KEY_FILE},
    ),
    (
        Connection("gcpbigquery", extra={"project": "p", "dataset": "s"}),
        {"type": "bigquery", "method": "oauth", "project": "p", "schema": "s"},
    ),
    (
        Connection("databricks", "https://h/", None, "token", SECRET, "s", {"http_path": "/sql"}),
        {"type": "databricks", "host": "h", "schema": "s", "http_path": "/sql", "token": SECRET},
    ),
    (Connection("duckdb", "/data/w.duckdb"), {"type": "duckdb", "path": "/data/w.duckdb"}),
]


@pytest.mark.parametrize(("connection", "expected"), CASES)
def test_dbt_reads_the_connection_and_secrets_pass_only_through_secret_variables(connection, expected):
    text, environ = profiles_document("shop", "prod", target_for("c", connection))

    def rendered(value):
        if isinstance(value, dict):
            return {key: rendered(each) for key, each in value.items()}
        return jinja2.Template(value).render(env_var=environ.__getitem__) if isinstance(value, str) else value

    assert rendered(json.loads(text)) == {"shop": {"target": "prod", "outputs": {"prod": expected | {"threads": 4}}}}
    assert "s3cret" not in text
    assert all(name.startswith("DBT_ENV_SECRET_") for name, value in environ.items() if "s3cret" in value)


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        (Connection("mysql"), "of type 'mysql'.*use a profiles.yml"),
        (Connection("postgres", "h"), "no 'user', 'dbname'"),
    ],
)
def test_a_connection_that_will_not_do(connection, message):
    with pytest.raises(ArgumentError, match=message):
        target_for("c", connection)


def test_a_project_parses_where_its_connection_is_unknown(tmp_path):
    project = write_project(tmp_path, {"models/a.sql": "{{ config(enabled=target.name == 'prod') }} select 1"})
    (project / "profiles.yml").unlink()
    node = dbt_dag(project_dir=project, conn_id="only_in_production", target="prod").get_task("a").node
    assert node.alias == "a"
    assert {"database", "schema", "relation_name"}.isdisjoint(node.as_data())
