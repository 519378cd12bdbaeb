import json
import os
import subprocess

import jinja2
import pytest

from dagwright.dbt.connection_types import CONNECTION_TYPES
from dagwright.dbt.connections import warehouse, warehouse_for_parsing
from dagwright.dbt.profiles import PLACEHOLDER, profiles_document, stand_in_target
from dagwright.dbt.project import Project
from dagwright.language.extension import ArgumentError
from tests.dbt import connection_cases as cases
from tests.dbt.connection_cases import SECRET, databricks, google, redshift, saved, snowflake, target_of
from tests.dbt.support import DBT, Database, dbt_dag, write_project

CASES = cases.SHARED | cases.FOR_DBT


def as_dbt_reads(target):
    """The target as read from its file, and the values that dbt takes for secrets."""
    text, environ = profiles_document("shop", "prod", target)

    def rendered(value):
        if isinstance(value, dict):
            return {key: rendered(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(rendered, value))
        return jinja2.Template(value).render(env_var=environ.__getitem__) if isinstance(value, str) else value

    secrets = {value for name, value in environ.items() if name.startswith("DBT_ENV_SECRET_")}
    assert not any(value in text for value in secrets)
    assert {value for value in environ.values() if "s3cret" in value or "PRIVATE KEY" in value} == secrets
    return rendered(json.loads(text))["shop"]["outputs"]["prod"]


@pytest.mark.parametrize("name", CASES)
def test_dbt_reads_the_connection_and_exactly_its_secrets_are_secret(monkeypatch, name):
    connection, expected = CASES[name]
    assert as_dbt_reads(target_of(monkeypatch, connection)) == {"threads": 4} | expected


REFUSED = [
    (saved("mysql"), r"of type 'mysql'.*'profile_args'.*\{\{ conn.c.password \}\}"),
    (saved("postgres", host="h"), "no 'user', 'dbname'"),
    (saved("duckdb"), "no 'path'"),
    (cases.postgres(iam=True), "signs in with 'iam'"),
    (cases.postgres(sslpassword=SECRET), "has 'sslpassword'"),
    (cases.postgres(service="s"), "has 'service'"),
    (cases.postgres(ssl_mode="require"), "has 'ssl_mode'"),
    (cases.postgres(dbt=SECRET), "'dbt' that is not a JSON object"),
    (redshift(iam="false"), "'iam' as the text 'false'"),
    (redshift(iam=True, session_token=SECRET), "'session_token'"),
    (redshift(iam=True, credentials_provider="OktaCredentialsProvider"), "'credentials_provider'"),
    (redshift(iam=True, role_arn="r"), "'role_arn'"),
    (redshift(iam=True, group_federation=True, access_key_id="id"), "'access_key_id'"),
    (redshift(login=None, iam=True), "'db_user'"),
    (snowflake(authenticator="oauth", grant_type="client_credentials"), "'grant_type'"),
    (snowflake(authenticator="oauth", azure_conn_id="a"), "'azure_conn_id'"),
    (snowflake(authenticator="oauth"), "no 'refresh_token'"),
    (snowflake(refresh_token=SECRET, token_endpoint="https://idp.example"), "'token_endpoint'"),
    (snowflake(token=SECRET), "'token'"),
    (snowflake(workload_identity_provider="OIDC", token_file_path="/t"), "'token_file_path'"),
    (snowflake(private_key_content=SECRET, private_key_file="/k"), "Keep one"),
    (snowflake(extra__snowflake__proxy_user="u"), "'proxy_user'"),
    (snowflake(ocsp_fail_open=False), "'ocsp_fail_open'"),
    (snowflake(new_sort_of_secret=SECRET), "'new_sort_of_secret'"),
    (google(key_secret_name="k"), "'key_secret_name'"),
    (google(extra__google_cloud_platform__credential_config_file="/c"), "'credential_config_file'"),
    (google(impersonation_chain="a@p.example, b@p.example"), "'impersonation_chain'"),
    (google(idp_issuer_url="https://idp.example"), "'idp_issuer_url'"),
    (google(is_anonymous=True), "'is_anonymous'"),
    (google(keyfile_dict=SECRET), "'keyfile_dict' that is not a JSON object"),
    (google(key_path="/absent.json"), "no 'project'"),
    (databricks(password=None, use_azure_managed_identity=True), "'use_azure_managed_identity'"),
    (databricks("id", azure_tenant_id="t", azure_resource_id="r"), "'azure_resource_id'"),
    (databricks("id", None, service_principal_oauth=True), "login or password is empty"),
    (databricks("federated_k8s", None), "'federated_k8s'"),
    (databricks("me"), "login and password"),
    (databricks(proxies={"https": "p"}), "'proxies'"),
    (saved("duckdb", {"read_only": True}, host="/w.duckdb"), "'read_only'"),
    (saved("duckdb", host="/w.duckdb", password=SECRET), "'host' and a MotherDuck token"),
]


@pytest.mark.parametrize(("connection", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_dbt_cannot_follow_is_refused_by_name(monkeypatch, connection, message):
    with pytest.raises(ArgumentError, match=message) as refusal:
        target_of(monkeypatch, connection)
    assert "s3cret" not in str(refusal.value)


def test_a_broken_extra_never_means_the_identity_of_the_machine(monkeypatch):
    # Airflow 3.0 and 3.1 pass over such a connection themselves.
    with pytest.raises(Exception, match=r"not a JSON object|`c` isn't defined"):
        target_of(monkeypatch, "google-cloud-platform://?__extra__=%7B%22key_path")


def test_a_key_that_the_hook_ignores_too_is_named(monkeypatch, caplog):
    target_of(monkeypatch, snowflake(warehose="w", session_parameters={"timezone": "UTC"}))
    assert "'warehose'" in caplog.text
    assert "TIMEZONE" in caplog.text


def test_each_key_has_one_meaning():
    for kind in CONNECTION_TYPES.values():
        keys = [*kind.taken, *kind.read, *kind.harmless, *kind.refused]
        assert len(keys) == len(set(keys))


def test_a_key_file_names_the_project(monkeypatch, tmp_path):
    (tmp_path / "key.json").write_text(json.dumps(cases.KEY_FILE))
    target = as_dbt_reads(target_of(monkeypatch, google(key_path=str(tmp_path / "key.json"))))
    assert (target["method"], target["project"]) == ("service-account", "keys")


@pytest.mark.parametrize(
    ("connection", "profile_args", "expected"),
    [
        (
            cases.postgres(sslmode="require", dbt={"schema": "old", "retries": 2}),
            {"schema": 2026, "threads": "8", "database": "db2", "sslmode": None, "autocommit": "True"},
            cases.POSTGRES | {"schema": "2026", "threads": 8, "dbname": "db2", "retries": 2, "autocommit": True},
        ),
        (
            databricks(session_configuration={"a": "1", "b": "2"}),
            {"session_properties": {"b": "3"}, "client_id": "id", "client_secret": SECRET},
            cases.DATABRICKS
            | {"session_properties": {"a": "1", "b": "3"}}
            | {"auth_type": "oauth", "client_id": "id", "client_secret": SECRET},
        ),
        (
            google(key_secret_name="k", project="p"),
            {"keyfile_json": json.dumps(cases.KEY_FILE), "dataset": "d"},
            cases.WITH_KEY | {"project": "p", "schema": "d"},
        ),
        (
            google(credential_config_file="/c", project="p"),
            {"method": "oauth"},
            cases.BIGQUERY | {"method": "oauth", "project": "p"},
        ),
        (
            snowflake(authenticator="oauth", grant_type="client_credentials"),
            {"user": "dbt", "private_key": cases.PEM},
            cases.ACCOUNT | {"user": "dbt", "private_key": cases.PEM},
        ),
        (
            redshift(iam=True, session_token="t"),
            {"password": SECRET},
            cases.SERVER | cases.CLUSTER | {"method": "database", "cluster_id": "c1"},
        ),
        (
            databricks("id", azure_tenant_id="t"),
            {"token": SECRET},
            cases.DATABRICKS | {"token": SECRET, "auth_type": "oauth"},
        ),
    ],
    ids=["types and aliases", "depth", "own key", "the machine's identity", "no oauth", "no iam", "no azure"],
)
def test_profile_args_are_merged_in(monkeypatch, connection, profile_args, expected):
    assert as_dbt_reads(target_of(monkeypatch, connection, profile_args)) == {"threads": 4} | expected


def test_profile_args_alone_are_the_target():
    settings = {"type": "trino", "password": SECRET, "http_headers": {"Authorization": "s3cret-header"}}
    settings |= {"use_credential_provider": "aws"}
    settings |= {"attach": [{"path": "postgresql://me:s3cret@h/db"}, {"path": "md:db?motherduck_token=s3cret"}]}
    assert as_dbt_reads(warehouse(Project(None), settings | {"port": "443"})) == settings | {"port": 443}
    assert warehouse(Project(None), {}) is None
    with pytest.raises(ArgumentError, match="'type'"):
        warehouse(Project(None), {"schema": "s"})


def test_a_password_of_digits_stays_out_of_the_file():
    text, environ = profiles_document("shop", "prod", {"type": "postgres", "password": 90210417})
    assert "90210417" not in text
    assert environ == {"DBT_ENV_SECRET_DAGWRIGHT_PROFILE_0": "90210417"}


def test_what_needs_a_run_still_parses_and_is_no_secret():
    unknown = dict.fromkeys(("method", "keyfile_json", "threads", "priority", "token"), PLACEHOLDER)
    target = as_dbt_reads(warehouse_for_parsing(Project(None), {"type": "bigquery"} | unknown))
    assert target == {"type": "bigquery", "method": "oauth", "threads": int(PLACEHOLDER), "token": PLACEHOLDER}
    assert as_dbt_reads(stand_in_target(DBT, {"schema": "s"}))["schema"] == "s"


def test_a_project_parses_where_its_connection_is_unknown(tmp_path):
    model = "{{ config(enabled=target.name == 'prod') }} select 1"
    project = write_project(tmp_path, {"models/unknown_customers.sql": model})
    (project / "profiles.yml").unlink()
    node = dbt_dag(project_dir=project, conn_id="only_in_production", target="prod").get_task("unknown_customers").node
    assert node.alias == "unknown_customers"
    assert {"database", "schema", "relation_name"}.isdisjoint(node.as_data())


def test_libpq_reads_each_variable_as_the_key_it_stands_for(monkeypatch):
    options = pytest.importorskip("psycopg").pq.Conninfo.get_defaults()
    variables = {each.keyword.decode(): each.envvar.decode() for each in options if each.envvar}
    keys = set(CONNECTION_TYPES["postgres"].read) & variables.keys() - {"host", "port", "user", "password", "dbname"}
    assert {"options", "channel_binding", "sslcrl"} <= keys
    _, environ = profiles_document("shop", "prod", target_of(monkeypatch, cases.postgres(**{key: key for key in keys})))
    assert {key: environ.get(variables[key]) for key in keys} == {key: key for key in keys}


def test_one_connection_serves_the_hook_and_dbt(monkeypatch, tmp_path, postgres):
    hooks = pytest.importorskip("airflow.providers.postgres.hooks.postgres")
    database = Database(postgres)
    name = database.url.rpartition("/")[2]
    database.sql(f"create role {name}_role superuser; create role {name}_user login in role {name}_role")
    query = f"user={name}_user&connect_timeout=10&options=-c%20role%3D{name}_role&application_name=shop"
    uri = f"postgres://postgres:{cases.IN_URI}@127.0.0.1:{postgres.port}/{name}?{query}"
    text, environ = profiles_document("shop", "prod", target_of(monkeypatch, uri, {"schema": "marts", "threads": "2"}))
    who = "select session_user::text, current_user::text, current_setting('application_name') as application"
    write_project(tmp_path, {"models/who.sql": "{{ config(materialized='table') }}" + who, "profiles.yml": text})
    subprocess.run([DBT, "run"], cwd=tmp_path, env=os.environ | environ, check=True)
    hook = hooks.PostgresHook("c")
    assert hook.get_records("select * from marts.who") == hook.get_records(who)
    assert hook.get_first(who) == (f"{name}_user", f"{name}_role", "shop")
