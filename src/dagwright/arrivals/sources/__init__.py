"""What a partition waits for. Each kind of dependency is a `Source`, and all of an arrival's must be ready."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.spans import Spans


@dataclass(frozen=True)
class SourceState:
    """What a source has for a partition. Only `absent` says for certain that the data is not there."""

    status: Literal["ready", "absent", "no folder", "unsettled", "error", "unread"]
    reason: str = ""
    # Differs whenever the data does. Settling and `on_change: rerun` go by it.
    fingerprint: str = ""
    files: list[str] = field(default_factory=list)
    size: int = 0
    # By the source's own clock.
    changed: float = -math.inf
    # Whether the data can only have appeared complete, as a single object in a bucket does.
    is_whole: bool = False
    # Absent data is known to have been so at this time. Zero means that it may well be on its way.
    absent_as_of: float = math.inf
    # A repeat waits until then, so that a burst of corrections makes one.
    quiet_at: float = -math.inf


class Corrections(NamedTuple):
    """The partitions whose data has changed, is about to, or is withdrawn; and how far that news reaches."""

    made: Spans
    coming: Spans
    withdrawn: Spans
    seen: dict[str, int]


Reader = Callable[[Partition], SourceState]


class Source(ABC):
    """It changes nothing, and works in a task as in the triggerer. Its `str` names it in a reason."""

    # Files are read first. They must settle, and are polled for changes.
    has_files = False
    # A slow source costs a call for each partition. It is read within a time budget.
    is_slow = False
    # Whether a new process takes seconds to connect to it.
    is_remote = False

    @abstractmethod
    def reader(self, partitions: Sequence[Partition], now: float) -> Reader:
        """Reads any of these partitions, which ascend, so that one request can serve all. It never raises."""

    def forget(self) -> None:  # noqa: B027 (a source need not cache)
        """Drop what is cached from earlier polls."""

    def corrections(self, started: Spans, seen: Mapping[str, int]) -> Corrections | None:
        """For a source that is told of its changes: those among the started partitions, since `seen`."""
        return None

    def released(self, among: Spans) -> Spans:
        """For a source that can tell without being asked about each: the partitions that it is ready for."""
        return Spans()

    def has_changed_since(self, partition: Partition, instant: float) -> bool:
        """For a source without fingerprints: whether a run that began then lacked some of the data."""
        return False


def read_together(sources: Sequence[Source], partitions: Sequence[Partition], now: float) -> Reader:
    """Gives the state of the first source that is not ready, or else the sum of all."""
    readers = [source.reader(partitions, now) for source in sources]

    def read(partition: Partition) -> SourceState:
        states: list[SourceState] = []
        for reader in readers:
            if (state := reader(partition)).status != "ready":
                return state
            states.append(state)
        return SourceState(
            "ready",
            fingerprint="".join(each.fingerprint for each in states),
            files=[file for each in states for file in each.files],
            size=sum(each.size for each in states),
            changed=max((each.changed for each in states), default=-math.inf),
            is_whole=all(each.is_whole for each in states),
        )

    return readers[0] if len(readers) == 1 else read
