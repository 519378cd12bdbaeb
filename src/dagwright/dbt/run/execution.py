"""Having dbt run exactly the given nodes, and following their results as they come."""

import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dagwright.dbt.event_time import Window
from dagwright.dbt.flags import flags_for
from dagwright.dbt.graph.model import BUILT, DESCRIPTIONS, ONCE, TESTS, DbtNode, Graph, HookKind
from dagwright.dbt.project import Selection, dbt_setting
from dagwright.dbt.run.artifacts import NO_RESULTS, skipped
from dagwright.dbt.run.graph_check import GraphCheck
from dagwright.dbt.run.hooks import IDLE_MODEL, folder_with_hooks
from dagwright.dbt.run.listing import list_nodes
from dagwright.dbt.run.process import Event
from dagwright.dbt.run.results import DbtError, FailureWithoutTask, NodeResult, storable
from dagwright.dbt.run.runner import Log
from dagwright.dbt.run.tables import Tables
from dagwright.dbt.run.workspace import SCRUBBED, Workspace, complaint

# dbt tries every name on every node, and the system limits the length of a command.
MOST_NAMES = 20
_EXCLUDABLE_TYPES = frozenset({"test", "unit_test", "saved_query"})


def by_selection(selection: Selection, graph: Graph, wanted: Sequence[DbtNode]) -> list[str] | None:
    """The user's own selection, if `dbt build` takes it to mean these nodes once whole types are left out."""
    wanted_ids = {node.unique_id for node in wanted}
    others = {
        node.resource_type.value
        for node in graph.nodes.values()
        if not (node.unique_id in wanted_ids or node.resource_type == "source" or node.is_ephemeral)
    }
    if others - DESCRIPTIONS - TESTS or any(node.resource_type in others for node in wanted):
        return None
    return [*selection.arguments(), *(f"--exclude-resource-type={kind}" for kind in sorted(others & _EXCLUDABLE_TYPES))]


def one_by_one(wanted: Sequence[DbtNode], workspace: Workspace) -> list[str]:
    """Names for a few nodes. Many are written down as what an earlier run has skipped, which dbt can select."""
    if len(wanted) <= MOST_NAMES:
        return ["--indirect-selection=empty", "--select", *(node.selector for node in wanted)]
    record = NO_RESULTS | {"results": [skipped(node.unique_id) for node in wanted]}
    (workspace.folder / "run_results.json").write_text(json.dumps(record))
    arguments = ["--indirect-selection=empty", "--select", "result:skipped", f"--state={workspace.folder}"]
    # The user's own state is still what references are deferred to.
    deferred_to = dbt_setting(workspace.environ, "DEFER_STATE") or dbt_setting(workspace.environ, "STATE")
    return [*arguments, f"--defer-state={workspace.project.folder / deferred_to}"] if deferred_to else arguments


# Results travel through Airflow's database.
_MOST_LINES = 200
_MOST_CHARACTERS = 100_000
_FRESHNESS = "source freshness"
# These record a success for each model, and build none.
_ONLY_COMPILE = ("compile", "docs", "show")


def _needs_dbt(node: DbtNode) -> bool:
    return node.has_freshness if node.resource_type == "source" else node.resource_type not in DESCRIPTIONS


@dataclass
class Execution:
    workspace: Workspace
    graph: Graph
    log: Log
    full_refresh: bool = False
    threads: int | None = None
    window: Window | None = None
    ignored_types: Collection[str] = ()
    flags: Sequence[str] = ()
    # Is given the target folder of each process whose artifacts tell what has been done.
    keep: Callable[[Path], None] = lambda _: None
    _tables: Tables | None = field(default=None, init=False)

    def run_command(self, words: Sequence[str]) -> Iterator[list[NodeResult]]:
        """Yield the results of whatever nodes a command of the user's ran, once it has ended."""
        arguments = [*words, *self.flags, *([f"--threads={self.threads}"] if self.threads else [])]
        arguments += ["--full-refresh"] if self.full_refresh else []
        arguments += self.window.arguments() if self.window else []
        reader = _EventReader(self.workspace, [], self.log)
        for events in self.workspace.run([*arguments, "--write-json"]):
            reader.read(events)
        target = self.workspace.target
        if self.workspace.exit_code in (0, 1):
            self.keep(target)
        if words[0] not in _ONLY_COMPILE:
            recorded = self._recorded_results()
            if recorded and (target / "manifest.json").exists():
                self._tables = Tables.of(self.workspace, json.loads((target / "manifest.json").read_bytes()))
            yield self._with_tables([_result_of(unique_id, record) for unique_id, record in recorded.items()])
        if self.workspace.exit_code != 0:
            raise self._death(reader)
        if list(words[:2]) == ["docs", "generate"] and not (target / "index.html").exists():
            raise DbtError("dbt has generated no docs. The lines above may say why.")

    def run_hooks(self, kind: HookKind) -> None:
        folder = folder_with_hooks(self.workspace.project, self.graph, {kind, "setup", "teardown"}, idle=True)
        for _ in self._process([*self._command("build"), "--select", IDLE_MODEL], [], folder):
            pass

    def run(
        self, nodes: Sequence[DbtNode], hooks: Collection[HookKind], as_selected: bool = False, tests_last: bool = False
    ) -> Iterator[list[NodeResult]]:
        """Yield one result for each node. Raise DbtError for a failure that is no node's.

        With `as_selected`, dbt is given the user's own selection where that comes to the same.
        """
        # These wait for dbt's first results, which show that the graph holds and the start hooks have run.
        idle = [NodeResult(node.unique_id, "no-op") for node in nodes if not _needs_dbt(node)]
        steps = _steps([node for node in nodes if _needs_dbt(node)], tests_last)
        apart = ONCE.intersection(hooks, (hook.kind for hook in self.graph.hooks)) if len(steps) > 1 else frozenset()
        folder = folder_with_hooks(self.workspace.project, self.graph, set(hooks) - apart)
        built = dict(steps).get("build")
        selected = by_selection(self.workspace.project.selection, self.graph, built) if as_selected and built else None
        self._check = GraphCheck(self.workspace, self.graph, nodes, self.ignored_types, builds_all=selected is not None)
        if "start" in apart:
            self.run_hooks("start")
        blocked: set[str] = set()
        for command, planned in steps:
            yield [NodeResult(node.unique_id, "skipped") for node in planned if node.unique_id in blocked]
            if wanted := [node for node in planned if node.unique_id not in blocked]:
                is_whole = command == "build" and wanted == planned
                targets = selected if is_whole and selected is not None else one_by_one(wanted, self.workspace)
                failed = []
                for results in self._process([*self._command(command), *targets], wanted, folder):
                    failed += [result.unique_id for result in results if result.failed]
                    if results:
                        results, idle = idle + results, []
                    yield results
                blocked |= self.graph.nodes.keys() if failed and tests_last and command == "build" else set()
                blocked |= self.graph.descendants(failed)
        yield idle
        if "end" in apart:
            self.run_hooks("end")

    def _command(self, command: str) -> list[str]:
        arguments = [*command.split(), *flags_for(command, self.flags)]
        arguments += [f"--threads={self.threads}"] if self.threads else []
        if command == "build":
            arguments += ["--full-refresh"] if self.full_refresh else []
            arguments += self.window.arguments() if self.window else []
        return arguments

    def _process(self, arguments: list[str], nodes: Sequence[DbtNode], folder: Path) -> Iterator[list[NodeResult]]:
        reader = _EventReader(self.workspace, nodes, self.log)
        held: list[NodeResult] = []
        for events in self.workspace.run([*arguments, "--write-json"], project_dir=folder):
            held += reader.read(events)
            # dbt goes on after a failed start hook, but what it builds then cannot be trusted.
            if held and not reader.start_hook_failed and self._check_graph(is_building=True):
                yield self._with_tables(held)
                held = []
            else:
                yield []

        recorded = self._recorded_results()
        if not any(id_.startswith("operation.") for id_ in recorded):
            # dbt 2 records no hooks.
            recorded |= {id_: {"status": "error", "message": complaint(reader.general)} for id_ in reader.failed_hooks}
        failed = {id_ for id_, entry in recorded.items() if NodeResult(id_, str(entry.get("status"))).failed}
        unclaimed = sorted(failed.difference(node.unique_id for node in nodes))
        if nodes and self.workspace.exit_code in (0, 1) and not any("-on-run-start-" in id_ for id_ in failed):
            # After a failed hook, a later run that compared with these files would find nothing left to do.
            if self._check_graph() and not unclaimed:
                self.keep(self.workspace.target)
            yield self._with_tables(held + reader.rest(recorded))
        strangers = {id_ for id_ in recorded if id_ not in self.graph.nodes and not id_.startswith("operation.")}
        if strangers and nodes:
            self.log("warn", f"dbt ran nodes that have no task: {', '.join(sorted(strangers))}. Do vars enable them?")
        if unclaimed:
            message = "\n".join(f"{id_} failed: {recorded[id_].get('message')}" for id_ in unclaimed)
            raise FailureWithoutTask(storable(message), unclaimed)
        code = self.workspace.exit_code
        if code != 0 and not (code == 1 and reader.has_failure):
            raise self._death(reader)

    def _check_graph(self, *, is_building: bool = False) -> bool:
        """False while dbt is writing its manifest."""
        if self._tables is None:
            try:
                manifest = json.loads((self.workspace.target / "manifest.json").read_bytes())
            except ValueError:
                return False
            except FileNotFoundError:
                if not is_building:
                    return False
                # dbt 2 writes it only at its end, and parses quickly.
                manifest = list_nodes(replace(self.workspace))[0]
            self._check.check(manifest)
            self._tables = Tables.of(self.workspace, manifest)
        return True

    def _with_tables(self, results: list[NodeResult]) -> list[NodeResult]:
        return [self._tables.add_to(result) for result in results] if self._tables else results

    def _death(self, reader: "_EventReader") -> DbtError:
        code = self.workspace.exit_code
        how = f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
        return DbtError(f"dbt {how}. {complaint(reader.general)}".strip())

    def _recorded_results(self) -> dict[str, dict[str, Any]]:
        if self.workspace.exit_code not in (0, 1):
            return {}
        files = [self.workspace.target / name for name in ("run_results.json", "sources.json")]
        entries = [entry for file in files if file.exists() for entry in json.loads(file.read_bytes())["results"]]
        return {entry["unique_id"]: entry for entry in entries if "unique_id" in entry}


class _EventReader:
    """Turns one process's events into results. What they leave open, dbt's artifacts tell at its end."""

    def __init__(self, workspace: Workspace, nodes: Sequence[DbtNode], log: Log) -> None:
        self._workspace, self._log = workspace, log
        self._unreported = {node.unique_id: node for node in nodes}
        self._lines: dict[str, list[list[str]]] = {node.unique_id: [] for node in nodes}
        logged = {node.unique_id: workspace.scrubbed(node.unique_id) for node in nodes}
        counts = Counter(logged.values())
        self._ids = {name: unique_id for unique_id, name in logged.items() if counts[name] == 1}
        self.general: list[Event] = []
        self.failed_hooks: list[str] = []
        self.has_failure = False

    @property
    def start_hook_failed(self) -> bool:
        return any("-on-run-start-" in name for name in self.failed_hooks)

    def read(self, events: Sequence[Event]) -> list[NodeResult]:
        results = []
        for event in events:
            name = event.node_info.get("unique_id", "")
            unique_id = self._ids.get(name)
            if event.level != "debug" and event.message:
                self._log(event.level, event.message)
                if unique_id is None:
                    self.general.append(event)
                elif len(self._lines[unique_id]) < _MOST_LINES:
                    self._lines[unique_id].append([event.level, event.message[:_MOST_CHARACTERS]])
            if "-on-run-" in name and event.data.get("status") == "error":
                self.failed_hooks.append(name)
            node = self._unreported.get(unique_id or "")
            record = event.data.get("run_result") or {}
            # dbt announces the end of each batch as the end of the node, so only its final record counts.
            is_final = node and not node.is_microbatch and SCRUBBED not in record.get("status", SCRUBBED)
            if node and is_final and event.name == "NodeFinished":
                results.append(self._result(node, record, event.node_info.get("node_path", "")))
        return results

    def rest(self, recorded: Mapping[str, Mapping[str, Any]]) -> list[NodeResult]:
        """The results that no event has brought, once dbt has ended. Without artifacts there are none."""
        artifacts = (self._workspace.target / name for name in ("run_results.json", "sources.json"))
        if self._workspace.exit_code != 0 and not any(file.exists() for file in artifacts):
            return []
        nodes = list(self._unreported.values())
        return [self._result(node, recorded.get(node.unique_id) or self._absence(node), "") for node in nodes]

    def _absence(self, node: DbtNode) -> dict[str, Any]:
        is_unchecked = self._workspace.exit_code != 0 or not (self._workspace.target / "sources.json").exists()
        if node.resource_type == "source" and is_unchecked:
            # sources.json leaves out the checks that could not be made.
            return {"status": "runtime error", "message": complaint(self.general) or "dbt did not check its freshness."}
        if node.resource_type not in BUILT:
            return {"status": "no-op", "message": "dbt had nothing to run for it."}
        reason = "dbt did not run it. This run's vars or env disable it, or the project differs from the DAG's graph."
        return {"status": "error", "message": reason}

    def _result(self, node: DbtNode, record: Mapping[str, Any], node_path: str) -> NodeResult:
        del self._unreported[node.unique_id]
        result = _result_of(node.unique_id, record)
        result.lines = self._lines[node.unique_id][:]
        if result.failed and not result.message:
            # dbt 2 gives the reason only in the log.
            result.message = "\n".join(text for level, text in result.lines if level == "error")[:_MOST_CHARACTERS]
        package = self._workspace.target / "compiled" / node.package_name
        own, named = package / node.original_file_path, f"{node.name}.sql"
        # A node that is defined in YAML has its file below the YAML file's name, or in dbt 2 in a folder for tests.
        for file in (own, own / node_path, own / named, package / "generic_tests" / named):
            # On a worker, the path comes from the request.
            if os.path.normpath(file).startswith(f"{self._workspace.target}/") and os.path.isfile(file):  # noqa: PTH113
                result.compiled_sql = storable(file.read_text(encoding="utf-8", errors="replace")[:_MOST_CHARACTERS])
                break
        self.has_failure |= result.failed
        return result


def _result_of(unique_id: str, record: Mapping[str, Any]) -> NodeResult:
    if unique_id.partition(".")[0] in TESTS:
        rows = record.get("num_failures", record.get("failures"))
    else:
        rows = (record.get("adapter_response") or {}).get("rows_affected")
    return NodeResult(
        unique_id=unique_id,
        status=str(record.get("status", "error")),
        message=storable(str(record.get("message") or "")[:_MOST_CHARACTERS]),
        seconds=round(record.get("execution_time") or 0, 3),
        rows=int(rows) if rows is not None and rows >= 0 else None,
        compiled_sql=storable((record.get("compiled_code") or "")[:_MOST_CHARACTERS]),
    )


def _steps(nodes: Sequence[DbtNode], tests_last: bool) -> list[tuple[str, list[DbtNode]]]:
    """`dbt build` checks no freshness, and runs a unit test only together with its model."""
    present = {node.unique_id for node in nodes}
    commands: dict[str, list[DbtNode]] = {_FRESHNESS: [], "build": [], "test": []}
    for node in nodes:
        if node.resource_type == "source":
            commands[_FRESHNESS].append(node)
        elif (node.resource_type in TESTS and tests_last) or (
            node.resource_type == "unit_test" and present.isdisjoint(node.depends_on)
        ):
            commands["test"].append(node)
        else:
            commands["build"].append(node)
    if commands["test"] and all(node.resource_type == "test" for node in commands["build"]):
        commands["test"] += commands.pop("build")
    return [(command, planned) for command, planned in commands.items() if planned]
