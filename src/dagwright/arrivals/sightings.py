"""Whether a partition's files are all there, and have come to rest."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import psutil

from dagwright.arrivals.listing import File, Listing
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.patterns import Pattern
from dagwright.arrivals.rules import Rules, digest
from dagwright.arrivals.storage import ATOMIC_STORES, Connect, Storage

# Stores round their timestamps down to a second.
_ROUNDING = 1.0
_MOST_HANDED_OVER = 500
_GLOBS_HELD = 4096
# A listing should reach no further than this many partitions beyond those that it is for: about a page of objects.
_FAR = 1000
# How Python keeps the bytes of a name that are not UTF-8. A run's conf cannot hold them.
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Sighting:
    state: Literal["there", "absent", "no folder", "unsettled", "error"]
    reason: str = ""
    files: list[str] = field(default_factory=list)
    fingerprint: str = ""
    changed: float = -math.inf
    size: int = 0
    # Whether each path names a single object in a bucket, which appears only once it is complete.
    is_whole: bool = False


class _Seen(NamedTuple):
    """An empty fingerprint means that files were missing. `since` is when the fingerprint came about."""

    fingerprint: str
    first: float
    since: float
    last: float


class Survey:
    """The files of some partitions. Each path is listed when it is first needed, and once, even if that fails."""

    def __init__(self, watch: Watch, partitions: Sequence[Partition]) -> None:
        self._watch = watch
        self._partitions = partitions
        self._listings: dict[Pattern, Listing | Exception] = {}

    def sight(self, partition: Partition) -> Sighting:
        files: dict[str, File] = {}
        is_whole = True
        for pattern in self._watch.patterns:
            try:
                glob = self._watch.glob(pattern, partition)
                if (listing := self._listings.get(pattern)) is None:
                    listing = self._listings[pattern] = self._list(pattern)
                if isinstance(listing, Exception):
                    return _failure(pattern, listing)
                matches = listing.match(glob)
                if not matches:
                    reason = f"nothing matches {pattern.locate(glob)}"
                    if listing.passed_folder and not glob.endswith(("/", "**")):
                        folder = _shown(listing.passed_folder)
                        reason += f": {folder} is a folder, so end the path with / for the files in it"
                    if listing.has_root():
                        return Sighting("absent", reason)
                    # It may be a mount that is gone, which says nothing about the data.
                    return Sighting("no folder", f"{reason}: the folder {pattern.locate('')} does not exist")
            except Exception as error:
                return _failure(pattern, error)
            for file in matches:
                if _UNDECODED.search(file.name):
                    return Sighting("error", f"the name of {_shown(pattern.locate(file.name))} is not UTF-8: rename it")
            files |= {pattern.locate(file.name): file for file in matches}
            # An empty object may only hold the place of the data.
            is_whole &= pattern.store in ATOMIC_STORES and matches[0].name == glob and matches[0].size > 0
        return Sighting(
            "there",
            files=list(files),
            fingerprint=digest([file.version for file in files.values()]),
            changed=max((file.changed for file in files.values()), default=-math.inf),
            size=sum(file.size for file in files.values()),
            is_whole=is_whole,
        )

    def _list(self, pattern: Pattern) -> Listing | Exception:
        globs = (self._watch.glob(pattern, each) for each in self._partitions)
        try:
            listing = self._watch.storage.listing(pattern, globs, map(pattern.glob, self._far_partitions()))
            listing.has_root()
        except Exception as error:
            self._watch.storage.disconnect()
            return error
        return listing

    def _far_partitions(self) -> Iterator[Partition]:
        rules = self._watch.rules
        reach, expected = _FAR * rules.grid.pace, rules.expected(self._watch.began)
        instants = self._partitions[0].begins - reach, self._partitions[-1].begins + reach
        yield from (rules.grid.holding(instant) for instant in instants if instant in expected)


def _shown(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _failure(pattern: Pattern, error: Exception) -> Sighting:
    return Sighting("error", f"could not list {pattern.locate('')}: {type(error).__name__}: {error}")


class _Writers:
    """The local files that are open for writing, as far as this process can see other processes."""

    def of(self, path: str) -> int | None:
        """The id of a process that is writing this file."""
        return self._open.get(os.path.realpath(path))

    @cached_property
    def _open(self) -> dict[str, int]:
        # Only Linux tells a file's mode.
        return {
            file.path: process.pid
            for process in psutil.process_iter(["open_files"])
            for file in process.info["open_files"] or ()
            if getattr(file, "mode", "r") != "r"
        }


class Watch:
    """Remembers from look to look how long each partition's files have been as they are."""

    def __init__(
        self, rules: Rules, folder: str, connect: Connect, memory: Iterable[Sequence[Any]], clock: Callable[[], float]
    ) -> None:
        self.rules = rules
        self.patterns = [Pattern(path, folder) for path in rules.paths]
        self.storage = Storage(connect, rules.conn_id)
        self.glob = lru_cache(maxsize=_GLOBS_HELD)(Pattern.glob)
        self._settle = rules.settle
        self._clock = clock
        self._seen = {begins: _Seen(*seen) for begins, *seen in memory}
        self.began = 0.0
        self._writers = _Writers()

    def memory(self) -> list[list[Any]]:
        present = [[begins, *seen] for begins, seen in sorted(self._seen.items()) if seen.fingerprint]
        return present[:_MOST_HANDED_OVER]

    def begin_look(self) -> None:
        self._seen = {begins: seen for begins, seen in self._seen.items() if seen.last >= self.began}
        self.began = self._clock()
        self._writers = _Writers()

    def survey(self, partitions: Sequence[Partition]) -> Survey:
        return Survey(self, partitions)

    def must_settle(self, sighting: Sighting) -> bool:
        return bool(self._settle and self.patterns) and (self.rules.settle_objects or not sighting.is_whole)

    def settled(self, partition: Partition, sighting: Sighting) -> Sighting:
        """The sighting, or an unsettled one if its files may still be growing."""
        if not self.must_settle(sighting) or sighting.state == "error":
            return sighting
        seen = self._seen[partition.begins] = self._remember(self._seen.get(partition.begins), sighting)
        if sighting.state != "there":
            return sighting
        shown = sighting.files[0] + (f" and {len(sighting.files) - 1} more" if len(sighting.files) > 1 else "")
        # The listing may be as old as the look.
        if self.began < seen.since + self._settle:
            return Sighting("unsettled", f"{shown} must stay unchanged for {self._settle:g} s")
        for file in sighting.files:
            if file.startswith("/") and (process := self._writers.of(file)):
                return Sighting("unsettled", f"{file} is open for writing in process {process}")
        return sighting

    def settles_at(self, partition: Partition) -> float:
        """Infinite if time alone will not settle it."""
        instant = self._seen[partition.begins].since + self._settle
        return instant if instant > self.began else math.inf

    def is_restless(self, partition: Partition) -> bool:
        return self.began > self._seen[partition.begins].first + 2 * self._settle

    def _remember(self, before: _Seen | None, sighting: Sighting) -> _Seen:
        now = self._clock()
        if before and before.fingerprint == sighting.fingerprint:
            return before._replace(last=self.began)
        # The store's clock is believed unless it is ahead of ours, or dates a change before a look that missed it.
        earliest = before.last - _ROUNDING if before else -math.inf
        since = sighting.changed if sighting.fingerprint and earliest <= sighting.changed <= now else now
        return _Seen(sighting.fingerprint, before.first if before and before.fingerprint else now, since, self.began)
