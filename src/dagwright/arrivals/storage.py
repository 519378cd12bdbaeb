"""Listings of local folders and of fsspec file systems."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

from dagwright.arrivals.listing import File, Kind, Listing
from dagwright.arrivals.patterns import WILDCARD, Pattern

# Gives the fsspec file system for a URL scheme and a connection id.
Connect = Callable[[str, str | None], Any]

# These list everything under a prefix in one paged request, and show an object only once it is whole.
OBJECT_STORES = frozenset({"s3", "s3a", "s3n", "gs", "gcs", "abfs", "abfss", "az"})
_TIME_FIELDS = ("LastModified", "last_modified", "updated", "mtime", "created")
_TAG_FIELDS = ("ETag", "etag")


class Storage:
    """Opens listings. Connections are kept until one fails, so that changed credentials are picked up."""

    def __init__(self, connect: Connect, conn_id: str | None) -> None:
        self._connect = connect
        self._conn_id = conn_id
        self._file_systems: dict[tuple[str, str | None], Any] = {}

    def listing(self, pattern: Pattern, globs: Sequence[str]) -> Listing:
        """A listing that can match these globs."""
        if not pattern.scheme:
            return LocalListing(pattern.root)
        key = pattern.scheme, pattern.conn_id or self._conn_id
        if key not in self._file_systems:
            self._file_systems[key] = self._connect(*key)
            # fsspec would keep each one for as long as the triggerer lives.
            self._file_systems[key].clear_instance_cache()
        file_system = self._file_systems[key]
        file_system.invalidate_cache()
        root = file_system._strip_protocol(pattern.locate("")).rstrip("/") + "/"
        if pattern.scheme in OBJECT_STORES:
            return ObjectListing(file_system, root, globs)
        return RemoteListing(file_system, root)

    def disconnect(self) -> None:
        self._file_systems.clear()


class LocalListing(Listing):
    def __init__(self, root: str) -> None:
        super().__init__()
        self._root = root

    def read_folder(self, folder: str) -> Mapping[str, Kind] | None:
        try:
            with os.scandir(self._root + folder) as entries:
                return {entry.name: _kind(entry) for entry in entries}
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_file(self, name: str) -> File | None:
        try:
            stat = Path(self._root + name).stat()
        except FileNotFoundError:
            return None
        # Unlike the modification time, the change time cannot be set back by `cp -p` or rsync.
        return File(name, f"{stat.st_size} {stat.st_mtime_ns}", stat.st_ctime)


def _kind(entry: os.DirEntry[str]) -> Kind:
    if not entry.is_dir():
        return "file"
    return "linked folder" if entry.is_symlink() else "folder"


class Writers:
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


class RemoteListing(Listing):
    """A file system with real folders, such as SFTP or HDFS."""

    def __init__(self, file_system: Any, root: str) -> None:
        super().__init__()
        self._file_system = file_system
        self._root = root
        self._details: dict[str, Mapping[str, Any]] = {}

    def read_folder(self, folder: str) -> Mapping[str, Kind] | None:
        try:
            listed = self._file_system.ls(self._root + folder, detail=True)
        except FileNotFoundError:
            return None
        entries = {details["name"].rstrip("/").rpartition("/")[2]: details for details in listed}
        self._details |= {folder + name: details for name, details in entries.items()}
        return {name: "folder" if details["type"] == "directory" else "file" for name, details in entries.items()}

    def read_file(self, name: str) -> File:
        details = self._details[name]
        stamp = next((details[field] for field in _TIME_FIELDS if details.get(field)), math.inf)
        if isinstance(stamp, str):
            stamp = datetime.fromisoformat(stamp.replace("Z", "+00:00"))
        changed = stamp.timestamp() if isinstance(stamp, datetime) else float(stamp)
        tag = next((details[field] for field in _TAG_FIELDS if details.get(field)), changed)
        return File(name, f"{details['size']} {tag}", changed)


class ObjectListing(RemoteListing):
    """Everything that begins as all the globs do, fetched at once."""

    def __init__(self, file_system: Any, root: str, globs: Sequence[str]) -> None:
        super().__init__(file_system, root)
        self._tree: dict[str, dict[str, Kind]] = {"": {}}
        prefixes = sorted({WILDCARD.split(glob)[0] for glob in globs})
        # Yesterday and today are the usual pair, and on New Year's Day their common prefix is nearly everything.
        for prefix in prefixes if len(prefixes) <= 2 else [os.path.commonprefix(prefixes)]:  # noqa: RUF071
            # Asked for a folder with no prefix, fsspec makes further requests and hides a missing bucket.
            folder, _, start = (root + prefix).rstrip("/").rpartition("/")
            found = (
                file_system.find(folder, prefix=start, detail=True) if folder else file_system.find(start, detail=True)
            )
            for name, details in found.items():
                if name.startswith(root) and not name.endswith("/") and details["type"] == "file":
                    self._add(name.removeprefix(root), details)

    def read_folder(self, folder: str) -> Mapping[str, Kind] | None:
        return self._tree.get(folder)

    def _add(self, name: str, details: Mapping[str, Any]) -> None:
        self._details[name] = details
        *folders, leaf = name.split("/")
        path = ""
        for folder in folders:
            self._tree[path][folder] = "folder"
            path += f"{folder}/"
            self._tree.setdefault(path, {})
        self._tree[path].setdefault(leaf, "file")
