"""What one poll found."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.state import GrowthCheck, Launch

Health = Literal["ok", "no folder", "error"]


class Due(NamedTuple):
    partition: Partition
    launch: Launch
    files: list[str]
    growth_check: GrowthCheck | None = None


class Waiting(NamedTuple):
    """Only an `absent` partition is known not to be there, so no other is ever given up."""

    partition: Partition
    cause: Literal["absent", "no folder", "unsettled", "error", "not asked", "held"]
    reason: str


@dataclass
class Findings:
    due: list[Due] = field(default_factory=list)
    missed: list[Waiting] = field(default_factory=list)
    newly_overdue: list[Waiting] = field(default_factory=list)
    waiting: list[Waiting] = field(default_factory=list)
    # Whether old partitions wait that `waiting` leaves out, because they are checked in rotation.
    has_more_waiting: bool = False
    changed: list[Partition] = field(default_factory=list)
    grown: list[Partition] = field(default_factory=list)
    # Fingerprints of partitions that ran before they were watched.
    baseline: dict[int, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    # When the first file that is settling will count.
    settles_at: float = math.inf

    @property
    def resolved(self) -> list[Partition]:
        return [each.partition for each in self.due] + [each.partition for each in self.missed]

    @property
    def has_work(self) -> bool:
        return bool(self.due or self.missed or self.newly_overdue or self.changed or self.grown or self.baseline)

    @property
    def health(self) -> Health:
        """Whether the process that polled could see the data."""
        if self.errors:
            return "error"
        return "no folder" if any(each.cause == "no folder" for each in self.waiting) else "ok"
