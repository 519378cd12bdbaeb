"""Tables are named as Cosmos names them, which leaves that to OpenLineage's own reader of dbt's artifacts."""

import json
from types import SimpleNamespace

import pytest
import yaml
from openlineage.common.provider.dbt.local import DbtLocalArtifactProcessor

from dagwright.dbt import lineage
from dagwright.dbt.graph.model import Graph
from dagwright.dbt.run.results import NodeResult, Table
from dagwright.dbt.run.tables import Tables, namespace_of
from tests.dbt.support import made_up_manifest

SERVER = {"host": "Db.example", "port": 1234}
TARGETS = [
    *({"type": name, **SERVER} for name in ("postgres", "redshift", "trino", "clickhouse", "databricks")),
    *({"type": "snowflake", "account": name} for name in ("org-acct.eu", "xy1", "xy1.us-east-1", "xy1.we.azure")),
    *({"type": "spark", "host": "h", "method": name} for name in ("http", "odbc", "thrift")),
    {"type": "spark", "method": "thrift", **SERVER},
    {"type": "bigquery", "project": "p"},
    {"type": "duckdb", "path": "/data/my shop.duckdb"},
    {"type": "sqlserver", "server": "sql.example", "port": 1433},
    {"type": "dremio", "software_host": "d", "port": 9047},
    {"type": "athena", "region_name": "eu-west-1"},
    {"type": "glue", "region": "eu-west-1", "role_arn": "arn:aws:iam::123456789012:role/dbt"},
    {"type": "glue", "region": "eu-west-1", "account_id": "123456789012"},
]
each_target = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target["type"])


@each_target
def test_the_namespace_is_openlineages(target):
    judge = DbtLocalArtifactProcessor.__new__(DbtLocalArtifactProcessor)
    judge.extract_adapter_type(target)
    assert namespace_of(target) == judge.extract_namespace(target)


@each_target
def test_the_uri_is_cosmoss(target, tmp_path):
    """Cosmos is in .venvs/bench."""
    cosmos = pytest.importorskip("cosmos.dataset")
    (file := tmp_path / "profiles.yml").write_text(yaml.safe_dump({"p": {"outputs": {"t": target}}}))
    profile = SimpleNamespace(profile_mapping=None, profiles_yml_filepath=file, profile_name="p", target_name="t")
    place = {"database": "Shop-1", "schema": "é s", "alias": "orders/v2"}
    made_up_manifest(tmp_path, ("model.shop.orders", [], place))
    manifest = tmp_path / "manifest.json"
    theirs = cosmos.compute_model_outlet_uris(manifest, cosmos.get_dataset_namespace(profile))
    ours = Tables(namespace_of(target), json.loads(manifest.read_text())).add_to(NodeResult("model.shop.orders", ""))
    assert {ours.unique_id: lineage.asset_uris(ours.table)} == theirs


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (
            {"type": "postgres", "host": "{{ env_var('H') }}", "port": "{{ env_var('P') | as_number }}"},
            "postgres://h:1",
        ),
        ({"type": "postgres", "host": "h", "port": "{{ env_var('NONE', '2') | int }}"}, "postgres://h:2"),
        ({"type": "postgres", "host": "{{ var('host') }}"}, None),
        ({"type": "redshift", "host": "h"}, "redshift://h:5439"),
        ({"type": "duckdb", "path": "md:shop?motherduck_token=abc"}, "duckdb://md:shop"),
        ({"type": "mysql", "server": "h", "port": 3306}, "mysql://h:3306"),
        ({"type": "sqlite"}, None),
        ({}, None),
    ],
)
def test_a_profile_as_people_write_it(target, expected):
    assert namespace_of(target, {"H": "h", "P": "1"}) == expected


def test_tables_are_read_through_ephemeral_models_and_none_gives_a_secret_away(tmp_path):
    place = {"database": "postgres", "schema": "main"}
    made_up_manifest(
        tmp_path,
        ("model.shop.top", ["model.shop.folded", "seed.shop.ids", "model.shop.hidden"], place | {"alias": "Top"}),
        ("model.shop.folded", ["source.shop.raw.events", "seed.shop.ids"], {"config": {"materialized": "ephemeral"}}),
        ("seed.shop.ids", [], {"database": None, "schema": "main"}),
        ("model.shop.hidden", [], {"database": "postgres", "schema": "tenant_8f3a91"}),
        sources=[("source.shop.raw.events", [], place | {"identifier": "events_v1"})],
    )
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    # A password such as the first is part of many a name, and gives nothing away there.
    secrets = ["postgres", "tenant_8f3a91", "db-7.internal"]
    result = Tables("postgres://h:1", manifest, secrets).add_to(NodeResult("model.shop.top", "success"))
    assert result.table == Table("postgres://h:1", "postgres.main.Top")
    assert [table.name for table in result.reads] == ["postgres.main.events_v1", "main.ids"]
    result = Tables("postgres://db-7.internal:1", manifest, secrets).add_to(result)
    assert (result.table, result.reads) == (None, [])


@pytest.mark.parametrize(
    ("sql", "origins"),
    [
        ('select ids.id from "db"."main"."ids" join other using (id)', ["db.main.ids"]),
        ("select id from DB.MAIN.IDS", ["db.main.ids"]),
        ("select id from raw.outside", ["raw.outside"]),
        ("select id from unknown", []),
        ("def model(dbt, session):", None),
    ],
)
def test_a_column_comes_from_a_dataset_that_exists(sql, origins):
    table, parent = Table("duckdb://x", "db.main.top"), Table("duckdb://x", "db.main.ids")
    results = [
        NodeResult("model.shop.top", "success", compiled_sql=sql, table=table, reads=[parent]),
        NodeResult("model.shop.ids", "skipped", table=parent),
    ]
    found = lineage.of(results, Graph("shop", {}, {}, []))
    (output,), (read,) = found.outputs, found.inputs
    assert (output.name, read.name, found.job_facets["sql"].query) == (table.name, parent.name, sql)
    columns = output.facets.get("columnLineage")
    assert origins == (columns and [each.name for each in columns.fields["id"].inputFields])
