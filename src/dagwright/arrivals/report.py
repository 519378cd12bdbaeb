"""Why nothing is running, as the last poll found it: for the log, and stored for whoever asks later."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.findings import Findings, Waiting
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.state import ArrivalRecord, Cursor

PAUSED = "the DAG is paused"
GROWN = "its files grew after its run was made"
# The oldest and the newest of the partitions that wait.
_LISTED_AT_EACH_END = 10
_LONGEST_REASON = 1000


@dataclass(frozen=True)
class PollReport(ArrivalRecord):
    """`reasons` is by partition key. `lines` is the whole story in words."""

    lines: list[str]
    reasons: dict[str, str]
    errors: list[str]
    errors_since: float | None
    paused_since: float | None
    looked_at: float = field(compare=False)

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
        return cls(
            grown + (lines or [_idle_line(config, cursor, now)]), reasons, errors, errors_since, paused_since, now
        )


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
