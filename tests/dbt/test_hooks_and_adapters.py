"""The providers' hooks and dbt's adapters judge our profiles. `scripts/test-connections` installs them."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from dagwright.dbt.connection_types import CONNECTION_TYPES
from dagwright.dbt.profiles import profiles_document, stand_in_target
from tests.dbt import driver_calls
from tests.dbt.connection_cases import FOR_DBT, SHARED, target_of
from tests.dbt.driver_calls import arguments_to, pick

ADAPTERS_PYTHON = os.environ.get("ADAPTERS_PYTHON")
pytestmark = pytest.mark.skipif(not ADAPTERS_PYTHON, reason="run by scripts/test-connections")
ADAPTERS = sorted({kind.adapter for kind in CONNECTION_TYPES.values()})
STAND_INS = [f"{adapter} stand-in" for adapter in ADAPTERS]


@pytest.fixture(scope="module")
def verdicts():
    questions = {}
    with pytest.MonkeyPatch.context() as patch:
        for name, (connection, _) in (SHARED | FOR_DBT).items():
            questions[name] = (*profiles_document("shop", "prod", target_of(patch, connection)), True)
    for name, adapter in zip(STAND_INS, ADAPTERS, strict=True):
        target = stand_in_target(Path(ADAPTERS_PYTHON).with_name("dbt"), {"type": adapter})
        questions[name] = (*profiles_document("shop", "prod", target), False)
    command = [ADAPTERS_PYTHON, "-m", "driver_calls"]
    folder = Path(__file__).parent
    return json.loads(subprocess.check_output(command, input=json.dumps(questions), text=True, cwd=folder))


def postgres():
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    driver = "airflow.providers.postgres.hooks.postgres.PostgresHook._create_connection"
    return driver_calls.postgres(arguments_to(driver, PostgresHook("c").get_conn)[1])


def redshift():
    from airflow.providers.amazon.aws.hooks import redshift_sql

    with mock.patch.object(redshift_sql, "AwsBaseHook") as aws:
        arguments = arguments_to("redshift_connector.connect", redshift_sql.RedshiftSQLHook("c").get_conn)
    if asked := aws.return_value.conn.get_cluster_credentials.call_args:
        arguments = {
            "db_user": asked.kwargs["DbUser"],
            "cluster_identifier": asked.kwargs["ClusterIdentifier"],
        } | arguments
    return driver_calls.redshift(arguments)


def snowflake():
    from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

    return driver_calls.snowflake(SnowflakeHook("c")._get_conn_params())


def bigquery():
    from airflow.providers.google.common.hooks.base_google import GoogleBaseHook

    return driver_calls.google(*GoogleBaseHook("c").get_credentials_and_project_id())


def databricks():
    from airflow.providers.databricks.hooks.databricks_sql import DatabricksSqlHook

    hook = DatabricksSqlHook("c")
    hook._get_sp_token = hook._get_aad_token = lambda _: [hook.databricks_conn.login, hook.databricks_conn.password]
    arguments = arguments_to("databricks.sql.connect", hook.get_conn)
    return {"host": arguments[0], "path": arguments[1], "as": arguments[2]} | pick(arguments, "_tls_trusted_ca_file")


def duckdb():
    from airflow.providers.duckdb.hooks.duckdb import DuckDBHook

    arguments = arguments_to("duckdb.connect", DuckDBHook(duckdb_conn_id="c").get_conn)
    return {"path": arguments["database"]} | pick(arguments["config"], "memory_limit", "threads")


HOOKS = {ask.__name__: ask for ask in (postgres, redshift, snowflake, bigquery, databricks, duckdb)}


@pytest.mark.parametrize("name", [*SHARED, *FOR_DBT, *STAND_INS])
def test_the_adapter_takes_every_setting(verdicts, name):
    assert verdicts[name].get("dropped") == [], verdicts[name]


@pytest.mark.parametrize("name", SHARED)
def test_the_hook_and_the_adapter_connect_alike(monkeypatch, verdicts, name):
    connection, target = SHARED[name]
    monkeypatch.setenv("AIRFLOW_CONN_C", connection)
    with driver_calls.offline():
        assert verdicts[name]["identity"] == HOOKS[target["type"]]()
