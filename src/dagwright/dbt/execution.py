"""Having dbt run exactly the given nodes, and following their results as they come."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagwright.dbt.graph import Graph, HookKind
from dagwright.dbt.hooks import IDLE_MODEL, folder_with_hooks
from dagwright.dbt.manifest import compact, everything
from dagwright.dbt.nodes import BUILT, DESCRIPTIONS, TESTS, DbtNode
from dagwright.dbt.process import Event
from dagwright.dbt.results import DbtError, FailureWithoutTask, NodeResult
from dagwright.dbt.targeting import by_selection, one_by_one
from dagwright.dbt.workspace import Workspace, complaint

# Results travel through Airflow's database.
_MOST_LINES = 200
_MOST_CHARACTERS = 100_000
_FRESHNESS = "source freshness"


def _needs_dbt(node: DbtNode) -> bool:
    return node.has_freshness if node.resource_type == "source" else node.resource_type not in DESCRIPTIONS


@dataclass
class Execution:
    workspace: Workspace
    graph: Graph
    log: Callable[[str, str], None]
    full_refresh: bool = False
    threads: int | None = None

    def run_hooks(self, *kinds: HookKind) -> None:
        folder = folder_with_hooks(self.workspace.project, self.graph, kinds, idle=True)
        for _ in self._process(["run", "--select", IDLE_MODEL], [], folder):
            pass

    def run(
        self, nodes: Sequence[DbtNode], hooks: Collection[HookKind], *, as_selected: bool = False
    ) -> Iterator[list[NodeResult]]:
        """Yield one result for each node. Raise DbtError for a failure that is no node's.

        With `as_selected`, dbt is given the user's own selection where that comes to the same.
        """
        yield [NodeResult(node.unique_id, "no-op") for node in nodes if not _needs_dbt(node)]
        steps = _steps([node for node in nodes if _needs_dbt(node)])
        kinds = {hook.kind for hook in self.graph.hooks}.intersection(hooks) - {"report"}
        apart = kinds if len(steps) > 1 else set()
        folder = folder_with_hooks(self.workspace.project, self.graph, set(hooks) - apart)
        if "start" in apart:
            self.run_hooks("start")
        blocked: set[str] = set()
        for command, planned in steps:
            yield [NodeResult(node.unique_id, "skipped") for node in planned if node.unique_id in blocked]
            if wanted := [node for node in planned if node.unique_id not in blocked]:
                arguments = [*command.split(), *([f"--threads={self.threads}"] if self.threads else [])]
                arguments += ["--full-refresh"] if self.full_refresh and command == "build" else []
                selection = self.workspace.project.selection
                selected = by_selection(selection, self.graph, wanted) if as_selected and command == "build" else None
                arguments += one_by_one(wanted, self.workspace) if selected is None else selected
                failed = []
                for results in self._process(arguments, wanted, folder):
                    failed += [result.unique_id for result in results if result.failed]
                    yield results
                blocked |= self.graph.descendants(failed)
        target = self.workspace.target if steps else None
        if "end" in apart:
            self.run_hooks("end")
        if target and self.graph.is_unconfirmed:
            self._confirm_graph(target / "manifest.json")

    def _confirm_graph(self, parsed: Path) -> None:
        """A prebuilt manifest has no checksums of YAML files, so only dbt's own parse shows a new test."""
        manifest = json.loads(parsed.read_bytes())
        if lack := self.graph.lack(compact(manifest, everything(manifest))):
            raise FailureWithoutTask(f"The DAG's manifest is out of date: {lack}. Build it again with `dbt parse`.")

    def _process(self, arguments: list[str], nodes: Sequence[DbtNode], folder: Path) -> Iterator[list[NodeResult]]:
        unreported = {node.unique_id: node for node in nodes}
        expected = set(unreported)
        lines: dict[str, list[list[str]]] = defaultdict(list)
        general: list[Event] = []
        for events in self.workspace.run([*arguments, "--write-json"], project_dir=folder):
            results = []
            for event in events:
                unique_id = event.node_info.get("unique_id", "")
                if event.level != "debug" and event.message:
                    self.log(event.level, event.message)
                    if unique_id not in expected:
                        general.append(event)
                    elif len(lines[unique_id]) < _MOST_LINES:
                        lines[unique_id].append([event.level, event.message[:_MOST_CHARACTERS]])
                if event.name == "NodeFinished" and unique_id in unreported and not _in_batches(unreported[unique_id]):
                    node = unreported.pop(unique_id)
                    sql = self._compiled_sql(node, event.node_info.get("node_path", ""))
                    results.append(_result(node, event.data.get("run_result") or {}, lines[unique_id][:], sql))
            yield results

        recorded = self._recorded_results()
        yield [_result(node, recorded[id_], lines[id_], "") for id_, node in unreported.items() if id_ in recorded]
        self._check_end(recorded, expected, general)
        yield [_absent(node) for unique_id, node in unreported.items() if unique_id not in recorded]

    def _recorded_results(self) -> dict[str, dict[str, Any]]:
        if self.workspace.exit_code not in (0, 1):
            return {}
        files = [self.workspace.target / name for name in ("run_results.json", "sources.json")]
        entries = [entry for file in files if file.exists() for entry in json.loads(file.read_bytes())["results"]]
        return {entry["unique_id"]: entry for entry in entries if "unique_id" in entry}

    def _check_end(self, recorded: Mapping[str, Mapping[str, Any]], expected: set[str], general: list[Event]) -> None:
        failed = {id_ for id_, entry in recorded.items() if NodeResult(id_, str(entry.get("status"))).failed}
        strangers = {id_ for id_ in recorded if id_ not in self.graph.nodes and not id_.startswith("operation.")}
        if strangers and expected:
            self.log("warn", f"dbt ran nodes that have no task: {', '.join(sorted(strangers))}. Do vars enable them?")
        if unclaimed := sorted(failed - expected):
            message = "\n".join(f"{id_} failed: {recorded[id_].get('message')}" for id_ in unclaimed)
            raise FailureWithoutTask(message, unclaimed)
        code = self.workspace.exit_code
        if code != 0 and not (code == 1 and failed):
            how = f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
            raise DbtError(f"dbt {how}. {complaint(general)}".strip())

    def _compiled_sql(self, node: DbtNode, node_path: str) -> str:
        file = self.workspace.target / "compiled" / node.package_name / node.original_file_path
        if file.is_dir():
            file /= node_path
        return file.read_text(encoding="utf-8", errors="replace")[:_MOST_CHARACTERS] if file.is_file() else ""


def _steps(nodes: Sequence[DbtNode]) -> list[tuple[str, list[DbtNode]]]:
    """`dbt build` checks no freshness, and runs a unit test only together with its model."""
    present = {node.unique_id for node in nodes}
    commands: dict[str, list[DbtNode]] = {_FRESHNESS: [], "build": [], "test": []}
    for node in nodes:
        if node.resource_type == "source":
            commands[_FRESHNESS].append(node)
        elif node.resource_type == "unit_test" and present.isdisjoint(node.depends_on):
            commands["test"].append(node)
        else:
            commands["build"].append(node)
    if commands["test"] and all(node.resource_type == "test" for node in commands["build"]):
        commands["test"] += commands.pop("build")
    return [(command, planned) for command, planned in commands.items() if planned]


def _in_batches(node: DbtNode) -> bool:
    """dbt announces the end of each batch as the end of the node, so only its final record counts."""
    return node.config.get("incremental_strategy") == "microbatch"


def _result(node: DbtNode, record: Mapping[str, Any], lines: list[list[str]], sql: str) -> NodeResult:
    status = str(record.get("status", "error"))
    if node.resource_type in TESTS:
        rows = record.get("num_failures", record.get("failures"))
    else:
        rows = (record.get("adapter_response") or {}).get("rows_affected")
    return NodeResult(
        unique_id=node.unique_id,
        status=status,
        message=str(record.get("message") or "")[:_MOST_CHARACTERS],
        seconds=round(record.get("execution_time") or 0, 3),
        rows=int(rows) if rows is not None and rows >= 0 else None,
        lines=lines,
        compiled_sql=sql,
    )


def _absent(node: DbtNode) -> NodeResult:
    if node.resource_type not in BUILT:
        return NodeResult(node.unique_id, "no-op", "dbt had nothing to run for it.")
    reason = "dbt did not run it. This run's vars or env disable it, or the project differs from the DAG's graph."
    return NodeResult(node.unique_id, "error", reason)
