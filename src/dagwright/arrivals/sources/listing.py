"""Globs matched against folders, each of which is read once however many partitions ask for it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from dagwright.arrivals.sources.patterns import WILDCARD

Kind = Literal["file", "folder", "link"]

# What copying tools, browsers and Hadoop call things that they are still writing.
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".inprogress", "._copying_")
_WORK_FOLDER = "_temporary"
_FOLDER_MARKER = "_$folder$"
_NOT_LITERAL = re.compile(r"[*?]|\[.*\]")
_LONGEST_NAME = 255


class File(NamedTuple):
    """`version` differs whenever the content does. `changed` is by the store's clock, and infinite if unknown."""

    name: str
    size: int
    version: str
    changed: float


class Folder:
    def __init__(self, entries: Mapping[str, Kind]) -> None:
        self.entries = entries
        self._containing: dict[str, Collection[str]] = {"": entries}

    def globbed(self, part: str) -> list[str]:
        names = self._names_with(max(_NOT_LITERAL.split(part), key=len)[:_LONGEST_NAME])
        return [name for name in names if fnmatchcase(name, part) and not _is_scratch(name, part)]

    def _names_with(self, text: str) -> Collection[str]:
        """Partitions' dates begin alike, so narrowing the names in steps spares trying each name for each partition."""
        if text not in self._containing:
            wider = self._names_with(text[: (len(text) - 1) // 3 * 3])
            self._containing[text] = [name for name in wider if text in name]
        return self._containing[text]


class Listing(ABC):
    """One view of what is below a root. Names are relative to it, and a folder's is empty or ends in a slash."""

    def __init__(self) -> None:
        self._folders: dict[str, Folder | None] = {}
        # A folder that the last glob's final wildcard matched, which takes only files.
        self.passed_folder: str | None = None

    @abstractmethod
    def read_folder(self, folder: str) -> Folder | None:
        """None if there is no such folder. Any other failure raises."""

    @abstractmethod
    def read_file(self, name: str) -> File | None:
        """None if it has gone since its folder was read."""

    def has_root(self) -> bool:
        return self._folder("") is not None

    def kind_of(self, folder: str, name: str) -> Kind | None:
        """Subclasses give a link's kind as that of its target."""
        found = self._folder(folder)
        return found.entries.get(name) if found else None

    def match(self, glob: str) -> list[File]:
        """The matching files by name. A glob that ends in a folder's name stands for all files in that folder."""
        self.passed_folder = None
        parts = [part for part in glob.split("/") if part]
        if not parts or glob.endswith("/"):
            parts.append("**")
        if parts[-1] == "**":
            parts.append("*")
        return [file for name in sorted(set(self._walk("", parts))) if (file := self.read_file(name))]

    def _folder(self, folder: str) -> Folder | None:
        if folder not in self._folders:
            self._folders[folder] = self.read_folder(folder)
        return self._folders[folder]

    def _walk(self, folder: str, parts: list[str]) -> Iterator[str]:
        part, rest = parts[0], parts[1:]
        if part != "**" and (kind := self.kind_of(folder, part)):
            if kind != "file":
                yield from self._walk(f"{folder}{part}/", rest or ["**", "*"])
            elif not rest:
                yield folder + part
        elif not WILDCARD.search(part) or not (found := self._folder(folder)):
            return
        elif part == "**":
            yield from self._walk(folder, rest)
            for name, kind in found.entries.items():
                # Links are not followed here, since they can form a loop.
                if kind == "folder" and not _is_scratch(name, part):
                    yield from self._walk(f"{folder}{name}/", parts)
        else:
            for name in found.globbed(part):
                kind = self.kind_of(folder, name) if found.entries[name] == "link" else found.entries[name]
                if kind == "file" and not rest:
                    yield folder + name
                elif kind == "folder" and rest:
                    yield from self._walk(f"{folder}{name}/", rest)
                elif kind == "folder":
                    self.passed_folder = folder + name


def _is_scratch(name: str, part: str) -> bool:
    """Whether a name is hidden or unfinished, and the glob does not ask for that."""
    return (
        name == _WORK_FOLDER
        or name.endswith(_FOLDER_MARKER)
        or (name.startswith(".") and not part.startswith("."))
        or (name.lower().endswith(_UNFINISHED) and not part.lower().endswith(_UNFINISHED))
    )
