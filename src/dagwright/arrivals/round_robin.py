"""Keeps a poll's cost from growing with history: it checks the newest partitions, and older ones in rotation."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.spans import Spans

# A turn grows with a `poll` beyond this, so that a round takes no longer.
_USUAL_POLL = 5


class Share(NamedTuple):
    """`kept` are old partitions that do not wait for their turn. The next turn begins at `turn_ends`."""

    kept: list[Partition]
    turn: list[Partition]
    newest: list[Partition]
    turn_ends: int
    # Whether there are old partitions besides those kept.
    has_more: bool


@dataclass(frozen=True)
class RoundRobin:
    """Both sizes count the partitions in a stretch of time, wanted or not, since a listing holds them all."""

    newest: int
    per_turn: int

    def share(self, config: ArrivalConfig, wanted: Spans, turn: int, keep: Collection[int]) -> Share:
        if not wanted:
            return Share([], [], [], 0, has_more=False)
        grid = config.grid
        older, newest = wanted.split(grid.floor(max(wanted.edges[0], wanted.edges[-1] - self.newest * grid.pace)))
        ahead = older.split(turn)[1] or older
        length = int(self.per_turn * grid.pace * max(1, config.poll / _USUAL_POLL))
        turn_ends = grid.ceil(min(ahead.edges[0] + length, ahead.edges[-1])) if ahead else 0
        kept = {begins for begins in keep if begins in older}
        return Share(
            [grid.holding(begins) for begins in sorted(kept)],
            [each for each in grid.within(ahead.split(turn_ends)[0]) if each.begins not in kept],
            list(grid.within(newest)),
            turn_ends,
            has_more=any(each.begins not in kept for each in grid.within(older)),
        )
