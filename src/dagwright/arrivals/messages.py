"""What the controller's task and its trigger tell each other.

The task alone decides: it polls, makes runs, gives up and reports errors. Then it defers with a `WaitOrder`. The
trigger polls only to learn when to wake it, and answers with a `Wakeup`.

Airflow stores both while a task is deferred, so an upgrade meets those that the previous release wrote.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dagwright.arrivals.report import Health
from dagwright.arrivals.scanner import ScanState
from dagwright.arrivals.sources.condition import FunctionAddress
from dagwright.arrivals.state import ArrivalRecord


class DagNews(NamedTuple):
    """Digests that differ whenever something does: the DAG's requests or runs, its controller, its upstreams."""

    own: str
    edition: str
    upstreams: str


@dataclass(frozen=True)
class News(ArrivalRecord):
    """From the recorder to all triggers, so that one read tells them which need to ask for more."""

    dags: dict[str, DagNews]


@dataclass(frozen=True)
class Wakeup(ArrivalRecord):
    FORMAT = 2

    # When the controller's run began.
    began: float
    # Names the config that `scan` was made under. It is also the id of a task group in the controller's DAG.
    edition: str
    scan: ScanState = field(default_factory=ScanState)
    # Other DAGs that wait in the same triggerer to be unpaused. The task asks after them too.
    also_paused: list[str] = field(default_factory=list)

    @classmethod
    def of_event(cls, event: dict[str, Any]) -> Wakeup:
        # Events of format 1 have no number.
        return cls.load({cls.FORMAT_KEY: 1} | event)

    @classmethod
    def upgrade(cls, fields: dict[str, Any], stored_format: int) -> dict[str, Any]:
        return {name: fields[name] for name in ("began", "edition", "also_paused") if name in fields}


@dataclass(frozen=True)
class WaitOrder(ArrivalRecord):
    FORMAT = 2

    dag_id: str
    run_id: str
    # A dumped `ArrivalConfig`, which has a format of its own.
    config: dict[str, Any]
    folder: str
    condition: FunctionAddress | None
    # What to wake the task with, once `scan` is brought up to date.
    wakeup: Wakeup
    # In seconds, at the latest.
    wake_after: float
    # None if the trigger is not to poll.
    first_poll_at: float | None
    # That of the task's last poll.
    health: Health
    # Set if work waits for the DAG to be unpaused.
    paused_since: float | None
    # The runs that repeats wait for, by the instant that their partition begins.
    active_runs: dict[int, str]

    @classmethod
    def upgrade(cls, fields: dict[str, Any], stored_format: int) -> dict[str, Any]:
        """A trigger of format 1 wakes its task at once, which then gives a new order."""
        return {
            "dag_id": fields["target"],
            "run_id": fields["run_id"],
            "config": fields["rules"],
            "folder": fields["folder"],
            "wakeup": fields["carried"],
            "wake_after": 0,
            "health": "ok",
            "active_runs": {},
        } | dict.fromkeys(("condition", "first_poll_at", "paused_since"))
