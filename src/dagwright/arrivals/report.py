"""What a poll found, and the report that says from it why nothing is running: for the log, and for `why`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import ArrivalRecord, Cursor, GrowthCheck, Launch, spans_of

Health = Literal["ok", "no folder", "error"]

PAUSED = "the DAG is paused"
GROWN = "its files grew after its run was made"
CYCLE = "these DAGs wait for each other: "
# The oldest and the newest of the partitions that wait.
_LISTED_AT_EACH_END = 10
_LONGEST_REASON = 1000


class Due(NamedTuple):
    partition: Partition
    launch: Launch
    files: list[str]
    growth_check: GrowthCheck | None = None


class Waiting(NamedTuple):
    """Only an `absent` partition is known not to be there, as of the given time, so no other is ever given up."""

    partition: Partition
    cause: Literal["absent", "no folder", "unsettled", "error", "unread", "not asked", "held"]
    reason: str
    absent_as_of: float = math.inf

    @property
    def is_stalled(self) -> bool:
        """Whether it takes more than a little time to end the wait."""
        return self.cause in ("absent", "no folder", "error") and self.absent_as_of > 0


@dataclass
class Findings:
    due: list[Due] = field(default_factory=list)
    missed: list[Waiting] = field(default_factory=list)
    newly_overdue: list[Waiting] = field(default_factory=list)
    waiting: list[Waiting] = field(default_factory=list)
    # Whether old partitions wait that `waiting` leaves out, because they are checked in rotation.
    has_more_waiting: bool = False
    changed: list[Partition] = field(default_factory=list)
    # Started partitions whose upstreams have succeeded again.
    corrected: Spans = field(default_factory=Spans)
    grown: list[Partition] = field(default_factory=list)
    # Fingerprints of partitions that ran before they were watched.
    baseline: dict[int, str] = field(default_factory=dict)
    # What the cursor's `seen` becomes with these findings, and whether it lacks an upstream until then.
    seen: dict[str, int] = field(default_factory=dict)
    has_new_upstream: bool = False
    errors: list[str] = field(default_factory=list)
    # When the first file that is settling will count.
    settles_at: float = math.inf

    @property
    def resolved(self) -> list[Partition]:
        return [each.partition for each in self.due] + [each.partition for each in self.missed]

    @property
    def has_work(self) -> bool:
        to_note = self.changed or self.corrected or self.grown or self.baseline or self.has_new_upstream
        return bool(self.due or self.missed or self.newly_overdue or to_note)

    @property
    def health(self) -> Health:
        """Whether the process that polled could see the data."""
        if self.errors:
            return "error"
        return "no folder" if any(each.cause == "no folder" for each in self.waiting) else "ok"


@dataclass(frozen=True)
class PollReport(ArrivalRecord):
    """`reasons` is by partition key. `lines` is the whole story in words."""

    FORMAT = 2

    lines: list[str]
    reasons: dict[str, str]
    errors: list[str]
    errors_since: float | None
    paused_since: float | None
    looked_at: float = field(compare=False)
    # For the DAGs after this one: when its open partitions were last known to lack data, and which repeats lack theirs.
    absent_as_of: float = field(default=0, compare=False)
    stalled: Spans = field(default_factory=Spans)

    @classmethod
    def of(
        cls,
        findings: Findings,
        config: ArrivalConfig,
        cursor: Cursor,
        now: float,
        before: PollReport | None,
        paused: bool = False,
    ) -> PollReport:
        waiting = findings.waiting
        if paused:
            held = [Waiting(partition, "held", PAUSED) for partition in findings.resolved]
            waiting = sorted([*held, *waiting], key=lambda each: each.partition.begins)
        listed = waiting
        if len(waiting) > 2 * _LISTED_AT_EACH_END:
            listed = waiting[:_LISTED_AT_EACH_END] + waiting[-_LISTED_AT_EACH_END:]
        reasons = {each.partition.key: each.reason[:_LONGEST_REASON] for each in listed}
        lines = [_waiting_line(each.partition, reasons[each.partition.key]) for each in listed]
        if len(waiting) > len(listed):
            lines.insert(_LISTED_AT_EACH_END, f"{len(waiting) - len(listed)} more partitions are waited for")
        if findings.has_more_waiting:
            lines.insert(1, "Other old partitions are waited for too, and checked in rotation")
        errors = [error[:_LONGEST_REASON] for error in findings.errors[:5]]
        errors_since = ((before and before.errors_since) or now) if errors else None
        if errors_since:
            since = datetime.fromtimestamp(errors_since, config.grid.timezone).isoformat(" ", "seconds")
            lines += [f"Error since {since}: {error}" for error in errors]
        paused_since = ((before and before.paused_since) or now) if paused else None
        grown = [grown_line(each) for each in config.grid.newest(cursor.grown, _LISTED_AT_EACH_END)]
        lines = grown + (lines or [_idle_line(config, cursor, now)])
        unstarted = [each for each in waiting if each.partition.begins not in cursor.closed]
        known = [each.absent_as_of if each.cause in ("absent", "not asked") else 0 for each in unstarted]
        absent_as_of = 0 if errors else min([now, *known])
        stalled = spans_of(*(each.partition for each in waiting if each.is_stalled)) & cursor.owed
        return cls(lines, reasons, errors, errors_since, paused_since, now, absent_as_of, stalled)


def without_dags(text: str, after: Collection[str], hidden: Callable[[Collection[str]], set[str]], instead: str) -> str:
    """A reason has a clause for each source. In it, or in a report's line, those about `hidden` DAGs become one."""

    def names_hidden(clause: str) -> bool:
        # Only a cycle names DAGs that are further away.
        if clause.startswith(CYCLE):
            return bool(hidden(clause.removeprefix(CYCLE).split(" after ")))
        return not hidden(after).isdisjoint(re.split(r"[\s,:]+", clause))

    if not after or text.startswith("Error since "):
        return text
    start = text[: text.index(": ") + 2] if text.startswith("Waiting for") else ""
    clauses = text.removeprefix(start).split("; ")
    kept = [each for each in clauses if not names_hidden(each)]
    return start + "; ".join(kept if kept == clauses else [*kept, instead])


def for_log(text: str, dag_id: str, config: ArrivalConfig) -> str:
    """Whoever may read a controller's log may not be allowed to know how its upstreams stand."""
    return without_dags(text, config.after, set, f"it waits for another DAG. Ask `dagwright arrivals why {dag_id}`")


def _waiting_line(partition: Partition, reason: str) -> str:
    return f"Waiting for {partition} since {partition.start.isoformat(' ', 'minutes')}: {reason}"


def grown_line(partition: Partition) -> str:
    return f"{partition} may be incomplete: {GROWN}. Replay it, or skip it to accept the run"


def _idle_line(config: ArrivalConfig, cursor: Cursor, now: float) -> str:
    begins = max(config.begins, config.grid.after(now))
    # Partitions can be skipped ahead of time.
    begins = (~cursor.closed).split(begins)[1].edges[0]
    if config.ends is not None and begins >= config.ends:
        return f"Nothing to wait for: {config.grid.holding(config.ends - 1)} was the last partition"
    upcoming = config.grid.holding(begins)
    return f"Nothing to wait for until {upcoming} begins at {upcoming.start.isoformat(' ', 'minutes')}"
