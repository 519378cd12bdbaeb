"""The source for `path`: whether every pattern matches a file, and which files those are."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import zip_longest

from dagwright.arrivals.config import ArrivalConfig, digest
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.sources import Reader, Source, SourceState
from dagwright.arrivals.sources.listing import File, Listing
from dagwright.arrivals.sources.patterns import Pattern
from dagwright.arrivals.sources.storage import ATOMIC_STORES, Connect, Storage

_GLOBS_HELD = 4096
# A listing should reach no further than this many partitions beyond those that it is for: about a page of objects.
_FAR = 1000
# How Python keeps the bytes of a name that are not UTF-8. A run's conf cannot hold them.
_UNDECODED = re.compile("[\udc80-\udcff]")


class FileSource(Source):
    has_files = True

    def __init__(self, config: ArrivalConfig, folder: str, connect: Connect) -> None:
        self._config = config
        self._patterns = [Pattern(path, folder) for path in config.paths]
        self._storage = Storage(connect, config.conn_id)
        self._glob = lru_cache(maxsize=_GLOBS_HELD)(Pattern.glob)
        self.is_remote = all(pattern.scheme for pattern in self._patterns)

    def reader(self, partitions: Sequence[Partition], now: float) -> Reader:
        # Each path is listed when it is first needed, and once, even if that fails.
        return partial(self._read, cache(partial(self._list, partitions, now)))

    def forget(self) -> None:
        self._storage.forget_folders()

    def _read(self, listing_of: Callable[[Pattern], Listing | Exception], partition: Partition) -> SourceState:
        files: dict[str, File] = {}
        is_whole = True
        for pattern, least in zip_longest(self._patterns, self._config.expect):
            try:
                glob = self._glob(pattern, partition)
                if isinstance(listing := listing_of(pattern), Exception):
                    return _failure(pattern, listing)
                if not (matches := listing.match(glob)):
                    return _missing(pattern, glob, listing)
            except Exception as error:
                return _failure(pattern, error)
            if len(matches) < (least or 1):
                found = f"only {len(matches)} of the {least} expected files"
                return SourceState("absent", f"{pattern.locate(glob)} matches {found}")
            for file in matches:
                path = pattern.locate(file.name)
                if _UNDECODED.search(file.name):
                    return SourceState("error", f"the name of {_shown(path)} is not UTF-8: rename it")
                files[path] = file
            # An empty object may only hold the place of the data.
            is_whole &= pattern.store in ATOMIC_STORES and matches[0].name == glob and matches[0].size > 0
        return SourceState(
            "ready",
            fingerprint=digest([file.version for file in files.values()]),
            files=list(files),
            size=sum(file.size for file in files.values()),
            changed=max(file.changed for file in files.values()),
            is_whole=is_whole,
        )

    def _list(self, partitions: Sequence[Partition], now: float, pattern: Pattern) -> Listing | Exception:
        globs = (self._glob(pattern, each) for each in partitions)
        try:
            listing = self._storage.listing(pattern, globs, map(pattern.glob, self._far_from(partitions, now)))
            listing.has_root()
        except Exception as error:
            self._storage.disconnect()
            return error
        return listing

    def _far_from(self, partitions: Sequence[Partition], now: float) -> Iterator[Partition]:
        grid, expected = self._config.grid, self._config.expected(now)
        instants = partitions[0].begins - _FAR * grid.pace, partitions[-1].begins + _FAR * grid.pace
        yield from (grid.holding(instant) for instant in instants if instant in expected)


def _missing(pattern: Pattern, glob: str, listing: Listing) -> SourceState:
    reason = f"nothing matches {pattern.locate(glob)}"
    if listing.passed_folder and not glob.endswith(("/", "**")):
        reason += f": {_shown(listing.passed_folder)} is a folder, so end the path with / for the files in it"
    if listing.has_root():
        return SourceState("absent", reason)
    # It may be a mount that is gone, which says nothing about the data.
    return SourceState("no folder", f"{reason}: the folder {pattern.locate('')} does not exist")


def _failure(pattern: Pattern, error: Exception) -> SourceState:
    return SourceState("error", f"could not list {pattern.locate('')}: {type(error).__name__}: {error}")


def _shown(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
