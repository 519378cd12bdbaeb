"""What the tasks of a shared dbt build tell each other. They may be on different machines.

Reports and progress are XComs of the builder, so they go with the run, and Airflow drops them when it starts again.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Any

from dagwright.common.records import Record
from dagwright.dbt.run.results import NodeResult

PROGRESS_KEY = "dbt_progress"
RERUN_KEY = "dbt_ran_alone"
# In a `Rerun` that no build can have come before.
NO_BUILD = "none"
_MOST_LATEST = 200
# The built tasks are stored in pages, so that a save costs no more at the end of a large build than at its start.
_PAGE = 200


def report_key(task_id: str) -> str:
    # The key is a part of a URL, which `dag.test()` can carry only in ASCII.
    return f"dbt_report.{task_id if task_id.isascii() else hashlib.sha256(task_id.encode()).hexdigest()}"


class _Stored(Record):
    # Format 2 added fields that have defaults.
    FORMAT = 2


@dataclass
class NodeReport(_Stored):
    """The outcome for one task."""

    # Tells a task that is retried or cleared whether it has had this outcome already: `<build>:<outcome>`.
    id: str
    # How often tasks of the run had been cleared when the build began.
    clears: int
    results: list[NodeResult]
    # The task's `max_tries` until it is cleared. Known only in a build that no clear has come before.
    max_tries: int | None = None
    # Set by a parent's task that builds its node again.
    is_doubted: bool = False

    @property
    def build(self) -> str:
        return self.id.partition(":")[0]

    @property
    def is_of_first_build(self) -> bool:
        return self.max_tries is not None

    @property
    def is_for_one_try(self) -> bool:
        """Without retries only a clear brings another try, and that changes `max_tries`."""
        return self.max_tries == 0


@dataclass
class Rerun(_Stored):
    """An XCom of a node's task that started dbt itself: after `build`, if it has a builder. None is any build."""

    build: str | None = None
    clears: int = 0


@dataclass
class BuildProgress(_Stored):
    """One small record for the whole build, so that any number of waiting tasks cost one read."""

    # The same through retries, and new after a clear.
    build: str = ""
    clears: int = 0
    attempt: int = 0
    # How many reports this try has sent, and whose the last ones were.
    sent: int = 0
    latest: list[str] = field(default_factory=list)
    error: str = ""
    # The tasks whose failure made dbt skip unrelated nodes too, as under `fail_fast`.
    stopped_by: list[str] = field(default_factory=list)

    def note(self, task_ids: list[str]) -> None:
        self.sent += len(task_ids)
        self.latest = [*self.latest, *task_ids][-_MOST_LATEST:]

    def may_have_reached(self, task_id: str, *, since: BuildProgress) -> bool:
        new = self.sent - (since.sent if (since.build, since.attempt) == (self.build, self.attempt) else 0)
        return new > len(self.latest) or task_id in self.latest[len(self.latest) - new :]


@dataclass
class TakenOutcome(_Stored):
    """In a node task's state store: the id of the report that it has taken, or `<build>:lost`."""

    id: str


@dataclass
class EndHooksRun(_Stored):
    """An XCom of `on_run_end`: when the hooks ran, and whether every node had succeeded by then."""

    clears: int
    after_all: bool


@dataclass
class _BuiltTasks(_Stored):
    build: str
    tasks: list[str]


class Reporter:
    """The builder's side: it sends the reports, and remembers through a retry what is built."""

    def __init__(self, context: Any) -> None:
        self._instance = context["ti"]
        self._store = context["task_state_store"]
        # A retry changes neither number. A clear changes one or both, depending on how and when it comes.
        clears = context["dag_run"].clear_number
        self._progress = BuildProgress(f"{self._instance.max_tries}.{clears}", clears, self._instance.try_number)
        self._dag = context["dag"]
        self._is_first_build = not clears and self._instance.max_tries == self._retries(self._instance.task_id)
        self._built: list[str] = []
        while len(self._built) % _PAGE == 0 and (page := self._read_page(len(self._built) // _PAGE)):
            self._built += page
        self.built_earlier = frozenset(self._built)
        self._publish_progress()

    @property
    def has_built(self) -> bool:
        return bool(self._built)

    def send(self, outcomes: dict[str, list[NodeResult]]) -> None:
        """Send each of these tasks its report."""
        if not outcomes:
            return
        passed = {task_id for task_id, results in outcomes.items() if all(result.passed for result in results)}
        self._remember(sorted(passed - self.built_earlier))
        for task_id, results in outcomes.items():
            report_id = f"{self._progress.build}:{'passed' if task_id in passed else 'failed'}"
            max_tries = self._retries(task_id) if self._is_first_build else None
            report = NodeReport(report_id, self._progress.clears, results, max_tries)
            self._instance.xcom_push(key=report_key(task_id), value=report.dump())
        self._progress.note(list(outcomes))
        self._publish_progress()

    def send_error(self, error: str) -> None:
        self._progress.error = error
        self._publish_progress()

    def send_stop(self, failed_tasks: list[str]) -> None:
        self._progress.stopped_by = failed_tasks
        self._publish_progress()

    def _retries(self, task_id: str) -> int:
        return self._dag.get_task(task_id).retries or 0

    def _publish_progress(self) -> None:
        self._instance.xcom_push(key=PROGRESS_KEY, value=self._progress.dump())

    def _read_page(self, number: int) -> list[str]:
        page = _BuiltTasks.load_if_any(self._store.get(f"dbt_built.{number}"))
        return page.tasks if page and page.build == self._progress.build else []

    def _remember(self, task_ids: list[str]) -> None:
        if not task_ids:
            return
        open_page = len(self._built) // _PAGE
        self._built += task_ids
        for start in range(open_page * _PAGE, len(self._built), _PAGE):
            page = _BuiltTasks(self._progress.build, self._built[start : start + _PAGE])
            self._store.set(f"dbt_built.{start // _PAGE}", page.dump())
