"""Tells others which tables a task has written: as assets with Cosmos's URIs, and as OpenLineage's datasets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from dagwright.compat.sdk import Asset
from dagwright.compat.tasks import add_outlets
from dagwright.compat.version import AIRFLOW
from dagwright.dbt.graph.model import RELATIONS, TESTS, Graph
from dagwright.dbt.run.results import NodeResult, Table

if TYPE_CHECKING:
    from airflow.providers.openlineage.extractors import OperatorLineage

# dbt 2 has "warn" for a model too.
_WRITTEN = ("success", "warn")
_NOT_RUN = ("skipped", "no-op", "reused")
_DIALECTS = {"awsathena": "athena", "mssql": "sqlserver", "arn": "glue"}


def _kind(result: NodeResult) -> str:
    return result.unique_id.partition(".")[0]


def _is_written(result: NodeResult) -> bool:
    return _kind(result) in RELATIONS and result.status in _WRITTEN


def asset_uris(table: Table) -> list[str]:
    dotted = f"{table.namespace}/{quote(table.name)}"
    slashed = f"{table.namespace}/{quote(table.name).replace('.', '/')}"
    # On Airflow 2, a setting of Cosmos chooses between them, and only one that a DAG waits for has an effect.
    return [slashed] if AIRFLOW >= (3, 0) else [dotted, slashed]


def emit_assets(task: Any, context: Any, results: Sequence[NodeResult]) -> None:
    """The run's target decides what a table is called, so these are no outlets until the task has run."""
    assets = []
    for result in filter(_is_written, results):
        if result.table is None:
            task.log.warning(
                "%s gets no warehouse asset: its target names no server, or the name holds a secret.", result.unique_id
            )
        for uri in asset_uris(result.table) if result.table else ():
            try:
                assets.append(Asset(uri))
            except ValueError as error:
                # Then no DAG can wait for it either.
                task.log.warning("Airflow refuses the asset %s: %s", uri, error)
    add_outlets(task, context, assets)


def of(results: Sequence[NodeResult], graph: Graph) -> OperatorLineage[Any, Any]:
    """For `get_openlineage_facets_on_complete`, which the provider also calls after a failure."""
    from airflow.providers.openlineage.extractors import OperatorLineage
    from openlineage.client.event_v2 import InputDataset, OutputDataset
    from openlineage.client.facet_v2 import sql_job

    ran = [result for result in results if result.status not in _NOT_RUN]
    tests = [result for result in ran if _kind(result) in TESTS]
    nodes = [result for result in ran if _kind(result) not in TESTS]
    written = {result.table: result for result in nodes if result.table and _is_written(result)}
    read = [table for result in nodes for table in result.reads]
    read += [result.table for result in nodes if result.table and _kind(result) == "source"]
    # A unit test reads only its fixtures. A table that is tested where it is built is no input of its own task.
    data_tests = [test for test in tests if _kind(test) == "test"]
    read += [table for test in data_tests for table in test.reads if table not in written]
    checks = _assertions(data_tests, graph)
    inputs = [
        InputDataset(table.namespace, table.name, facets=dict(checks.get(table, {}))) for table in dict.fromkeys(read)
    ]
    outputs = [
        OutputDataset(
            table.namespace,
            table.name,
            facets=checks.get(table, {}) | _column_lineage(table, result),
            outputFacets=_statistics(result),
        )
        for table, result in written.items()
    ]
    statements = [result.compiled_sql for result in nodes if result.compiled_sql]
    statements = statements or [test.compiled_sql for test in data_tests if test.compiled_sql]
    facets = {}
    if statements:
        # A statement may end in a comment.
        facets["sql"] = sql_job.SQLJobFacet(query="\n;\n".join(statements))
        for table in [*written, *read][:1]:
            scheme = table.namespace.partition(":")[0]
            # Older clients have no such field.
            if hasattr(facets["sql"], "dialect"):
                facets["sql"].dialect = _DIALECTS.get(scheme, scheme)
    return OperatorLineage(inputs=inputs, outputs=outputs, job_facets=facets)


def _assertions(tests: Sequence[NodeResult], graph: Graph) -> dict[Table, dict[str, Any]]:
    from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality

    found: dict[Table, list[Any]] = {}
    for test in tests:
        # A command has no graph.
        node = graph.nodes.get(test.unique_id)
        name, column = (node.name, node.attributes.get("column_name")) if node else (test.unique_id.split(".")[2], None)
        for table in test.reads:
            assertion = quality.Assertion(assertion=name, success=test.status == "pass", column=column)
            found.setdefault(table, []).append(assertion)
    return {
        table: {"dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(assertions=assertions)}
        for table, assertions in found.items()
    }


def _statistics(result: NodeResult) -> dict[str, Any]:
    from openlineage.client.facet_v2 import output_statistics_output_dataset as statistics

    if result.rows is None:
        return {}
    return {"outputStatistics": statistics.OutputStatisticsOutputDatasetFacet(rowCount=result.rows)}


def _column_lineage(table: Table, result: NodeResult) -> dict[str, Any]:
    from openlineage.client.facet_v2 import column_lineage_dataset as columns
    from openlineage_sql import parse  # type: ignore[import-untyped]

    try:
        found = parse([result.compiled_sql]).column_lineage if result.compiled_sql else []
    except RuntimeError:
        # A Python model, or SQL that the parser does not know.
        return {}

    def origins(sources: list[Any]) -> Iterator[Any]:
        for source in (each for each in sources if each.origin):
            # The parser gives a name as the SQL has it, which may be without its schema, or that of a subquery.
            written = ".".join(filter(None, (source.origin.database, source.origin.schema, source.origin.name)))
            names = [each.name for each in result.reads if f".{each.name}".lower().endswith(f".{written}".lower())]
            if len(names) == 1 or (not names and source.origin.schema):
                yield columns.InputField(namespace=table.namespace, name=(names or [written])[0], field=source.name)

    fields = {each.descendant.name: columns.Fields(inputFields=list(origins(each.lineage))) for each in found}
    return {"columnLineage": columns.ColumnLineageDatasetFacet(fields=fields)} if fields else {}
