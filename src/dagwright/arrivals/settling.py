"""`settle`: data counts only once it has stopped changing."""

import math
import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

import psutil

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.sources import SourceState
from dagwright.arrivals.state import GrowthCheck

# Stores round their timestamps down to a second.
_ROUNDING = 1.0
# For this many seconds after a run is made, its files are watched for growth; longer if all are empty.
_GROWTH_CHECK = 3600
_GROWTH_CHECK_IF_EMPTY = 7 * 86400


class FileState(NamedTuple):
    """When a partition's files were first and last seen, and since when they have had this fingerprint.

    An empty fingerprint means that files were missing.
    """

    fingerprint: str
    first: float
    since: float
    last: float


class Settling:
    """Remembers from poll to poll how long each partition's files have been as they are."""

    def __init__(self, config: ArrivalConfig, files: Mapping[int, FileState], clock: Callable[[], float]) -> None:
        self.files = dict(files)
        self._config = config
        self._settle = config.settle if config.paths else 0
        self._clock = clock
        self._began = 0.0
        self._writers: dict[str, int] | None = None
        # Asking every process for its open files is slow, and files may wait long for a condition or another DAG.
        self._found_closed: set[tuple[int, str]] = set()

    def forget(self) -> None:
        self._found_closed.clear()

    def begin_poll(self, now: float) -> None:
        self.files = {begins: seen for begins, seen in self.files.items() if seen.last >= self._began}
        self._began = now
        self._writers = None

    def check(self, partition: Partition, state: SourceState) -> SourceState:
        """The state, or an unsettled one if its files may still be growing."""
        if not self._applies_to(state) or state.status == "error":
            return state
        seen = self.files[partition.begins] = self._remember(self.files.get(partition.begins), state)
        if state.status != "ready":
            return state
        # The listing may be as old as the poll.
        if self._began < seen.since + self._settle:
            shown = state.files[0] + (f" and {len(state.files) - 1} more" if len(state.files) > 1 else "")
            return SourceState("unsettled", f"{shown} must stay unchanged for {self._settle:g} s")
        if (partition.begins, state.fingerprint) in self._found_closed:
            return state
        for file in state.files:
            if file.startswith("/") and (process := self._writer_of(file)):
                return SourceState("unsettled", f"{file} is open for writing in process {process}")
        self._found_closed.add((partition.begins, state.fingerprint))
        return state

    def settles_at(self, partition: Partition) -> float:
        """Infinite if time alone will not settle it."""
        instant = self.files[partition.begins].since + self._settle
        return instant if instant > self._began else math.inf

    def is_restless(self, partition: Partition) -> bool:
        return self._began > self.files[partition.begins].first + 2 * self._settle

    def growth_check(self, partition: Partition, state: SourceState) -> GrowthCheck | None:
        """A writer that stalled for longer than `settle` gives itself away by going on after the run is made."""
        length = _GROWTH_CHECK if state.size else _GROWTH_CHECK_IF_EMPTY
        if self._config.rerun or not self._applies_to(state) or state.changed <= self._began - length:
            return None
        return GrowthCheck(partition.begins, state.size, int(self._began + length))

    def _applies_to(self, state: SourceState) -> bool:
        return bool(self._settle) and (self._config.settle_objects or not state.is_whole)

    def _remember(self, before: FileState | None, state: SourceState) -> FileState:
        now = self._clock()
        if before and before.fingerprint == state.fingerprint:
            return before._replace(last=self._began)
        # The store's clock is believed unless it is ahead of ours, or dates a change before a poll that missed it.
        earliest = before.last - _ROUNDING if before else -math.inf
        since = state.changed if state.fingerprint and earliest <= state.changed <= now else now
        return FileState(state.fingerprint, before.first if before and before.fingerprint else now, since, self._began)

    def _writer_of(self, path: str) -> int | None:
        """The id of a process that has a local file open for writing. Only Linux tells a file's mode."""
        if self._writers is None:
            self._writers = {
                file.path: process.pid
                for process in psutil.process_iter(["open_files"])
                for file in process.info["open_files"] or ()
                if getattr(file, "mode", "r") != "r"
            }
        return self._writers.get(os.path.realpath(path))
