"""What a task stores of its nodes for the status page, also when it fails."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dagwright.common.records import Record
from dagwright.dbt.graph.model import TESTS, Graph
from dagwright.dbt.run.results import NodeResult

SUMMARY_KEY = "dbt_nodes"
# The status of a node that `only` or a `state:` selector has left out of a run.
NOT_SELECTED = "not selected"
_MOST_CHARACTERS = 500


@dataclass
class NodeOutcome:
    unique_id: str
    status: str
    seconds: float = 0.0
    rows: int | None = None
    # Only of a failure or a warning.
    message: str = ""
    # Of a test: the nodes that it tests.
    tested: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return NodeResult(self.unique_id, self.status).failed


@dataclass
class RunSummary(Record):
    """An XCom of the one task of `execution: single` or a `command`, and of a node's task if its result says less."""

    # The id of the dbt task's group, which is empty for a `DbtDag`.
    group: str
    nodes: list[NodeOutcome]
    # A failure that is no node's.
    error: str = ""


def summarize(group: str, graph: Graph, results: Iterable[NodeResult], error: str = "") -> RunSummary:
    def outcome(result: NodeResult) -> NodeOutcome:
        node = graph.nodes.get(result.unique_id)
        message = result.message[:_MOST_CHARACTERS] if result.failed or result.status == "warn" else ""
        tested = node.depends_on if node and node.resource_type in TESTS else []
        return NodeOutcome(result.unique_id, result.status, result.seconds, result.rows, message, tested)

    return RunSummary(group, [outcome(result) for result in results], error[: 4 * _MOST_CHARACTERS])


def summary_in(result: Mapping[str, Any], group: str) -> RunSummary:
    """What the result of a node's task says. Like any XCom, a person may have edited it."""
    tests = ({**test, "tested": [result["unique_id"]]} for test in result["tests"])
    return RunSummary.load({"format": RunSummary.FORMAT, "group": group, "nodes": [result, *tests]})
