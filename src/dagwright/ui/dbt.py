"""The dbt tasks that a reader may see: their last runs, one run's nodes, and the generated docs."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from dagwright.common.records import FormatError
from dagwright.compat.task_history import (
    RunTally,
    TaskKey,
    Tasks,
    last_runs,
    newest_xcoms,
    task_states,
    tasks_by_field,
    xcoms,
)
from dagwright.dbt.run.artifacts import DOCS_KEY, KeptDocs
from dagwright.dbt.storage import read_docs
from dagwright.dbt.summary import SUMMARY_KEY, NodeOutcome, RunSummary, summary_in
from dagwright.secrets.database import known_secrets
from dagwright.secrets.policy import is_guessable
from dagwright.secrets.redaction import Redactor
from dagwright.ui.view import Reader

log = logging.getLogger(__name__)

_RUNS_IN_A_ROW = 20
_LISTED = 5
_BUILDING_OPERATORS = ("DbtNodeOperator", "DbtSingleOperator")
_TASK_STATES = {None: "queued", "success": "done", "failed": "failed", "upstream_failed": "not run"} | dict.fromkeys(
    ("skipped", "removed"), "skipped"
)
# The first of these that any of its tasks has is a run's state. Nodes are listed in this order too.
_STATES = ("failed", "warned", "running", "not run", "queued", "done", "skipped")


class NoDocs(LookupError):
    pass


class DbtTask(NamedTuple):
    """What `dbt:` in YAML makes: a group of Airflow's tasks. A `DbtDag`'s group has no name."""

    dag_id: str
    group: str
    task_ids: list[str]
    holds_another: bool = False

    @property
    def id(self) -> str:
        return f"{self.dag_id}/{self.group}"

    @property
    def tasks(self) -> Tasks:
        """With those of models that are gone, or a run that failed on one would turn green."""
        return Tasks(self.task_ids, _prefix(self.group), () if self.holds_another else _BUILDING_OPERATORS)


@dataclass(frozen=True)
class DbtRun:
    """`tasks` counts Airflow's tasks by state."""

    run_id: str
    state: str
    tasks: dict[str, int]
    started: datetime | None
    took: timedelta | None
    has_ended: bool


@dataclass(frozen=True)
class DbtRow:
    """`docs_task` is the task that generated the docs."""

    task: DbtTask
    runs: list[DbtRun]
    docs_task: str | None


@dataclass(frozen=True)
class ShownNode:
    """A node, or a task that has told of none. `status` is dbt's word."""

    task: TaskKey
    name: str
    state: str
    status: str
    kind: str = "task"
    seconds: float | None = None
    rows: int | None = None
    message: str = ""
    tested: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunDetails:
    run: DbtRun
    nodes: list[ShownNode]

    @property
    def counts(self) -> dict[str, int]:
        return Counter(each.state for each in self.nodes)

    @property
    def failures(self) -> list[ShownNode]:
        return [each for each in self.nodes if each.state in ("failed", "warned")][:_LISTED]

    @property
    def slowest(self) -> list[ShownNode]:
        return sorted((each for each in self.nodes if each.seconds), key=lambda each: -(each.seconds or 0))[:_LISTED]


def read_tasks(reader: Reader) -> list[DbtTask]:
    found = tasks_by_field("dbt_group")
    allowed = reader.with_tasks(reader.with_runs(found))
    return sorted(
        DbtTask(
            dag_id, group, task_ids, any(each != group and each.startswith(_prefix(group)) for each in found[dag_id])
        )
        for dag_id in allowed
        for group, task_ids in found[dag_id].items()
    )


def read_rows(tasks: list[DbtTask]) -> list[DbtRow]:
    generated = newest_xcoms({each.dag_id for each in tasks}, DOCS_KEY) if tasks else {}
    rows = []
    for task in tasks:
        in_dag = [task_id for dag_id, task_id in generated if dag_id == task.dag_id]
        # Docs are made by a task of their own. If a DAG has several, nothing says whose project each describes.
        own = in_dag if len(in_dag) == 1 else [each for each in in_dag if each in task.task_ids]
        runs = last_runs(task.dag_id, task.tasks, _RUNS_IN_A_ROW)
        rows.append(DbtRow(task, list(map(_run, runs)), min(own, default=None)))
    return rows


def read_details(reader: Reader, row: DbtRow, run_id: str | None, redactor: Redactor) -> RunDetails | None:
    """Of the given run, or else of the newest."""
    if not row.runs:
        return None
    run = next((each for each in row.runs if each.run_id == run_id), row.runs[-1])
    dag_id = row.task.dag_id
    states = task_states(dag_id, run.run_id, row.task.tasks)
    summaries = xcoms(dag_id, run.run_id, SUMMARY_KEY, {each.task_id for each in states})
    without = {task.task_id for task, state in states.items() if state == "success" and task not in summaries}
    results = xcoms(dag_id, run.run_id, "return_value", without) if without else {}
    nodes: list[ShownNode] = []
    for task, state in states.items():
        summary = _summary(summaries.get(task), results.get(task), row.task.group)
        nodes += _nodes(row.task.group, task, _task_state(state, run.has_ended), summary)
    if reader.with_results([dag_id]):
        nodes = [replace(each, message=redactor.text(each.message)) if each.message else each for each in nodes]
    else:
        nodes = [replace(each, message="", rows=None) for each in nodes]
    return RunDetails(run, sorted(nodes, key=lambda each: (_STATES.index(each.state), each.kind == "test", each.name)))


def read_docs_page(reader: Reader, dag_id: str, task_id: str) -> bytes:
    """The newest that the task has generated."""
    is_allowed = reader.with_tasks(reader.with_runs([dag_id]))
    newest = newest_xcoms([dag_id], DOCS_KEY).get((dag_id, task_id)) if is_allowed else None
    stored = next(iter(xcoms(dag_id, newest[0], DOCS_KEY, [task_id]).values()), None) if newest else None
    if stored is None:
        raise NoDocs("This task has generated no docs.")
    docs, secrets = KeptDocs.load(stored), list(known_secrets())
    try:
        page = read_docs(docs)
    except Exception as error:  # Each kind of storage has errors of its own.
        log.warning("Could not read dbt's docs", exc_info=True)
        reason = f"The API server could not read the docs in {docs.location}: {type(error).__name__}"
        raise NoDocs(Redactor(secrets).text(reason)) from None
    if page is None:
        reason = (
            f"The API server does not find this task's docs in {docs.location}. It must see the same folder as the "
            "task, and no other task may keep docs there. Run the task again to bring them back."
        )
        raise NoDocs(Redactor(secrets).text(reason))
    # A password such as "default" is also a word of the page's script.
    return _masked(page, frozenset(each for each in secrets if not is_guessable(each)))


@lru_cache(maxsize=1)
def _masked(page: bytes, secrets: frozenset[str]) -> bytes:
    """Each secret costs a search through megabytes."""
    return Redactor(secrets).known(page.decode(errors="replace")).encode()


def _summary(stored: Any, result: Any, group: str) -> RunSummary | None:
    """One that is damaged, or of a later release, costs only its own nodes."""
    try:
        return RunSummary.load_if_any(stored) or (summary_in(result, group) if result else None)
    except (FormatError, ValueError, LookupError, TypeError):
        return None


def _prefix(group: str) -> str:
    return f"{group}." if group else ""


def _task_state(state: str | None, has_run_ended: bool) -> str:
    """A run that timed out, or was marked, leaves tasks without a state."""
    return "not run" if state is None and has_run_ended else _TASK_STATES.get(state, "running")


def _run(run: RunTally) -> DbtRun:
    run_id, has_ended, tallies = run
    tasks = sum((Counter({_task_state(each.state, has_ended): each.number}) for each in tallies), Counter[str]())
    in_order = {state: tasks[state] for state in _STATES if tasks[state]}
    started = min((each.started for each in tallies if each.started), default=None)
    ended = max((each.ended for each in tallies if each.ended), default=None)
    is_over = not (tasks["running"] or tasks["queued"])
    took = ended - started if started and ended and is_over else None
    return DbtRun(run_id, next(iter(in_order)), in_order, started, took, has_ended)


def _nodes(group: str, task: TaskKey, state: str, summary: RunSummary | None) -> Iterator[ShownNode]:
    # A task that was cleared keeps its XComs until it starts again, which it may never do.
    nodes = [_node(task, each) for each in summary.nodes] if summary and state in ("done", "failed") else []
    yield from nodes
    if state != "done" and not any(each.state == state for each in nodes):
        yield ShownNode(
            task,
            task.task_id.removeprefix(_prefix(group)),
            state,
            state,
            message=summary.error if summary and state == "failed" else "",
        )


def _node(task: TaskKey, outcome: NodeOutcome) -> ShownNode:
    status = outcome.status
    unfailed = {"warn": "warned", "skipped": "skipped", "not selected": "skipped"}.get(status, "done")
    return ShownNode(
        task,
        _name(outcome.unique_id),
        "failed" if outcome.failed else unfailed,
        status,
        outcome.unique_id.partition(".")[0].replace("_", " "),
        outcome.seconds,
        outcome.rows,
        outcome.message,
        tuple(map(_name, outcome.tested)),
    )


def _name(unique_id: str) -> str:
    """Without its kind, its package, and a generic test's hash."""
    name = unique_id.split(".", 2)[-1]
    return name.rpartition(".")[0] or name if unique_id.startswith("test.") else name
