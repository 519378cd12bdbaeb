"""An arrival's settings as plain data, which the task, the trigger and the command line all work from."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from dagwright.arrivals.partitions import Grid
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.stored import unversioned, versioned

_shared_grid = lru_cache(maxsize=256)(Grid)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Rules:
    """Partitions begin at `begins` or later, and before `ends`. Durations are seconds."""

    cron: str
    zone: str | int
    begins: int
    ends: int | None = None
    paths: tuple[str, ...] = ()
    conn_id: str | None = None
    condition: str | None = None
    strict: bool = True
    give_up_after: float | None = None
    late_after: float | None = None
    settle: float = 0
    # Whether a single object in a bucket must settle too, although it appears whole.
    settle_objects: bool = True
    rerun: bool = False
    poll: float = 5
    partition_key: str | None = None

    @property
    def grid(self) -> Grid:
        return _shared_grid(self.cron, self.zone)

    def expected(self, now: float) -> Spans:
        """The partitions that have begun."""
        latest = self.grid.after(now)
        return Spans.of([(self.begins, latest if self.ends is None else min(latest, self.ends))])

    def to_json(self) -> dict[str, Any]:
        return versioned(asdict(self) | {"paths": list(self.paths)})

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Rules:
        fields = unversioned(data, "schedule")
        return cls(**fields | {"paths": tuple(fields["paths"])})
