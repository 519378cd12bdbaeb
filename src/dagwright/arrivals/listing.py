"""Globs matched against folders, each of which is read once however many partitions ask for it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from dagwright.arrivals.patterns import WILDCARD

Kind = Literal["file", "folder", "linked folder"]

# What copying tools, browsers and Hadoop call things that they are still writing.
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".inprogress", "._copying_")
_WORK_FOLDER = "_temporary"
_NOT_LITERAL = re.compile(r"[*?]|\[.*\]")


class File(NamedTuple):
    """`version` differs whenever the content does. `changed` is by the store's clock, and infinite if unknown."""

    name: str
    version: str
    changed: float


class Listing(ABC):
    """One view of what is below a root. Names are relative to it, and a folder's is empty or ends in a slash."""

    def __init__(self) -> None:
        self._folders: dict[str, tuple[Mapping[str, Kind] | None, str]] = {}

    @abstractmethod
    def read_folder(self, folder: str) -> Mapping[str, Kind] | None:
        """None if there is no such folder. Any other failure raises."""

    @abstractmethod
    def read_file(self, name: str) -> File | None:
        """None if it has gone since its folder was read."""

    def has_root(self) -> bool:
        return self._folder("")[0] is not None

    def match(self, glob: str) -> list[File]:
        """The matching files by name. A glob that ends in a folder's name stands for all files in that folder."""
        parts = [part for part in glob.split("/") if part]
        if not parts or glob.endswith("/"):
            parts.append("**")
        if parts[-1] == "**":
            parts.append("*")
        return [file for name in sorted(set(self._walk("", parts))) if (file := self.read_file(name))]

    def _folder(self, folder: str) -> tuple[Mapping[str, Kind] | None, str]:
        if folder not in self._folders:
            entries = self.read_folder(folder)
            self._folders[folder] = entries, f"/{'/'.join(entries or ())}/"
        return self._folders[folder]

    def _walk(self, folder: str, parts: list[str]) -> Iterator[str]:
        part, rest = parts[0], parts[1:]
        entries, names = self._folder(folder)
        if not entries:
            return
        if part == "**":
            yield from self._walk(folder, rest)
            for name, kind in entries.items():
                # Links are not followed here, since they can form a loop.
                if kind == "folder" and not _is_scratch(name, part):
                    yield from self._walk(f"{folder}{name}/", parts)
            return
        wild = part not in entries and WILDCARD.search(part)
        for name in _globbed(names, part) if wild else [part] * (part in entries):
            if entries[name] == "file":
                if not rest:
                    yield folder + name
            elif rest or not wild:
                yield from self._walk(f"{folder}{name}/", rest or ["**", "*"])


def _globbed(names: str, part: str) -> Iterator[str]:
    """Search the joined names for the glob's longest literal: far quicker than trying each name for each partition."""
    literal = max(_NOT_LITERAL.split(part), key=len)
    position = 1
    while 0 <= (position := names.find(literal, position)) < len(names):
        end = names.index("/", position)
        name = names[names.rindex("/", 0, position) + 1 : end]
        if fnmatchcase(name, part) and not _is_scratch(name, part):
            yield name
        position = end + 1


def _is_scratch(name: str, part: str) -> bool:
    """Whether a name is hidden or unfinished, and the glob does not ask for that."""
    return (
        name == _WORK_FOLDER
        or (name.startswith(".") and not part.startswith("."))
        or (name.lower().endswith(_UNFINISHED) and not part.lower().endswith(_UNFINISHED))
    )
