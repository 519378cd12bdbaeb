"""The ledger's stored format: its keys and their values. Users' text in them is encrypted.

ledger                     the format; every transaction that writes locks this row first
live/job/KEY               a `JobRecord`, from before the job is sent until its task has moved on
live/update/KEY/D/N        update N of delivery D, until the job's trigger has logged it
live/result/KEY            the job's outcome, unless it went straight into the task's XCom
event/KEY/N                message N of a job that a running task follows, until the task has read it
body/joborder KEY          a request that is too large for Airflow's own columns
sent/MESSAGE               the key of the live job that was sent as this message
early/NAME                 a result that names no known job, whose sending may yet be recorded
past/STATE/TIME/KEY NAME   the `JobRecord` of an ended job; only its key is read to sort and filter
done/NAME                  how the job with this key or message id ended, which tells a late result from a stray
tally/DAG                  how many past jobs a DAG has in each state
stray/TIME/MESSAGE         a `StrayRecord`
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, get_args

from dagwright.common.records import Record
from dagwright.offload.job import Owner, is_stream
from dagwright.offload.protocol import Obstacle, Update

ASSET_NAME = "dagwright_offload"
HEAD = "ledger"
LIVE = "live/"
JOB = "live/job/"
UPDATE = "live/update/"
RESULT = "live/result/"
EVENT = "event/"
BODY = "body/"
ORDER = "body/joborder "
SENT = "sent/"
EARLY = "early/"
PAST = "past/"
DONE = "done/"
TALLY = "tally/"
STRAY = "stray/"

State = Literal[
    "sending", "waiting", "running", "succeeded", "failed", "refused", "timed out", "cancelled", "abandoned"
]
IN_FLIGHT: tuple[State, ...] = ("sending", "waiting", "running")
STOPPED: tuple[State, ...] = ("timed out", "cancelled", "abandoned")
ENDED: tuple[State, ...] = tuple(state for state in get_args(State) if state not in IN_FLIGHT)
STAMP_LENGTH = 17


class _Stored(Record):
    """Format 1 was the mailbox."""

    FORMAT = 2


@dataclass(frozen=True)
class Head(_Stored):
    pass


@dataclass(frozen=True)
class Route:
    """How a result may be pushed to its task. A worker that has no Fernet key could not read an `encrypted` one."""

    ends_task: bool
    pushes_result: bool
    encrypted: bool


@dataclass
class Details(_Stored):
    """What is encrypted of a job. The last two are kept only while it is live, and the rest is masked and cut short."""

    request: str
    result: str | None = None
    error: str | None = None
    traceback: str | None = None
    progress_message: str | None = None
    output: str = ""
    secrets: list[str] = field(default_factory=list)
    queue_url: str | None = None


@dataclass
class JobRecord(_Stored):
    """`queue_url` has no password. Without a `route`, the job's trigger or task fetches the result.

    Of the `delivery` that is followed, all updates before `next_sequence` have come, and those in `ahead`.
    """

    owner: Owner
    key: str
    name: str
    queue_url: str
    submitted_at: float
    deadline: float
    details: str
    state: State = "sending"
    aws_conn_id: str | None = None
    route: Route | None = None
    message_ids: list[str] = field(default_factory=list)
    uses_store: bool = False
    is_pushed: bool = False
    problem: str | None = None
    status: int | None = None
    answered_at: float | None = None
    progress: float | None = None
    reported_at: float | None = None
    obstacle: Obstacle | None = None
    delivery: int | None = None
    next_sequence: int = 0
    ahead: list[int] = field(default_factory=list)

    def admit(self, update: Update) -> bool:
        """Count an update in, unless it is a repeat or belongs to a delivery that is not followed."""
        # A running task gets the events of one delivery only. A log goes on with the latest.
        if self.delivery is None or (update.delivery > self.delivery and not is_stream(self.key)):
            self.delivery, self.next_sequence, self.ahead = update.delivery, 0, []
        if update.delivery != self.delivery or update.sequence < self.next_sequence or update.sequence in self.ahead:
            return False
        self.ahead.append(update.sequence)
        while self.next_sequence in self.ahead:
            self.ahead.remove(self.next_sequence)
            self.next_sequence += 1
        return True

    def misses(self, update: Update) -> bool:
        """Whether a later update, or the result, has overtaken this one."""
        return update.delivery == self.delivery and update.sequence < max(self.ahead, default=0)

    @property
    def past_key(self) -> str:
        return f"{past_prefix(self.state)}{stamp(self.submitted_at)}/{self.key} {self.name}"


@dataclass(frozen=True)
class StrayRecord(_Stored):
    message_id: str
    received_at: float
    problem: str
    body: str


def past_prefix(state: State) -> str:
    return f"{PAST}{state.replace(' ', '')}/"


def past_state(row_key: str) -> State:
    return next(state for state in ENDED if row_key.startswith(past_prefix(state)))


def stamp(unix_time: float) -> str:
    """Text that sorts as the time does, in any collation."""
    return f"{round(unix_time * 1e6):0{STAMP_LENGTH}d}"
