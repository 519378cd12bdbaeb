"""What the task that runs a shared dbt process tells the node tasks, which may be on other machines.

Both records are XComs of that task, so they go with the run, and Airflow drops them when the task starts again.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from dagwright.dbt.results import DbtError, NodeResult

FORMAT = 1
PROGRESS_KEY = "dbt_progress"
_MOST_LATEST = 200


def report_key(task_id: str) -> str:
    return f"dbt_report.{task_id}"


def stamped(record: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, **record}


def unstamped(stored: dict[str, Any]) -> dict[str, Any]:
    if stored.get("format") != FORMAT:
        raise DbtError("Another version of Dagwright began this dbt build. Clear the whole task group.")
    return {name: value for name, value in stored.items() if name != "format"}


@dataclass
class Report:
    """The outcome for one task."""

    # Tells a task that is retried or cleared whether it has had this outcome already: `<build>:<outcome>`.
    id: str
    # How often tasks of the run had been cleared when the build began.
    clears: int
    results: list[NodeResult]

    @classmethod
    def read(cls, stored: dict[str, Any] | None) -> Report | None:
        if stored is None:
            return None
        report = cls(**unstamped(stored))
        report.results = [NodeResult(**result) for result in stored["results"]]
        return report


@dataclass
class Progress:
    """One small record for the whole build, so that any number of waiting tasks cost one look."""

    # The same through retries, and new after a clear.
    build: str = ""
    clears: int = 0
    attempt: int = 0
    # How many reports this try has sent, and whose the last ones were.
    sent: int = 0
    latest: list[str] = field(default_factory=list)
    error: str = ""

    @classmethod
    def read(cls, stored: dict[str, Any] | None) -> Progress:
        return cls() if stored is None else cls(**unstamped(stored))

    def note(self, task_ids: list[str]) -> None:
        self.sent += len(task_ids)
        self.latest = [*self.latest, *task_ids][-_MOST_LATEST:]

    def may_have_reached(self, task_id: str, *, since: Progress) -> bool:
        new = self.sent - (since.sent if since.attempt == self.attempt else 0)
        return new > len(self.latest) or task_id in self.latest[len(self.latest) - new :]
