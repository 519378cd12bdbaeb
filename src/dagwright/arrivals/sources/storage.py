"""Listings of local folders and of fsspec file systems."""

import math
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

import fsspec

from dagwright.arrivals.sources.listing import File, Folder, Kind, Listing
from dagwright.arrivals.sources.patterns import WILDCARD, Pattern

# Gives the fsspec file system for a URL scheme and a connection id.
Connect = Callable[[str, str | None], Any]

# These show an object only once it is whole. Azure's can be appended to.
ATOMIC_STORES = frozenset({"s3", "s3a", "s3n", "gs", "gcs"})
# These list everything under a prefix in one paged request.
_OBJECT_STORES = ATOMIC_STORES | {"abfs"}
_TIME_FIELDS = ("LastModified", "last_modified", "updated", "mtime", "created")
_KINDS: dict[str, Kind] = {"directory": "folder", "link": "link"}
_TAG_FIELDS = ("ETag", "etag")
# A large local folder is read again when its time changes. In case a mount keeps no such time, it is also read after a
# second for each of this many entries.
_LARGE_FOLDER = 1000
# A change this soon after the last may leave a folder's time as it is.
_CLOCK_TICK = 2


class _HeldFolder(NamedTuple):
    folder: Folder
    changed: float
    expires: float


class Storage:
    """Opens listings. Connections are kept until one fails, so that changed credentials are picked up."""

    def __init__(self, connect: Connect, conn_id: str | None) -> None:
        self._connect = connect
        self._conn_id = conn_id
        self._file_systems: dict[tuple[str, str | None, str | None], Any] = {}
        self._folders: dict[str, _HeldFolder] = {}

    def listing(self, pattern: Pattern, globs: Iterable[str], far_globs: Iterable[str]) -> Listing:
        """A listing that can match `globs`. It avoids fetching what matches `far_globs`."""
        if not pattern.scheme:
            self._folders = {path: held for path, held in self._folders.items() if held.expires > time.time()}
            return LocalListing(pattern.root, self._folders)
        key = pattern.store, pattern.conn_id or self._conn_id, pattern.account
        if key not in self._file_systems:
            self._file_systems[key] = self._open(*key)
            # fsspec would keep each one for as long as the triggerer lives.
            self._file_systems[key].clear_instance_cache()
        file_system = self._file_systems[key]
        file_system.invalidate_cache()
        if pattern.store not in _OBJECT_STORES:
            return RemoteListing(file_system, file_system._strip_protocol(pattern.locate("")).rstrip("/") + "/")
        prefixes = sorted({WILDCARD.split(glob)[0] for glob in globs})
        # Yesterday and today are the usual pair, and what they have in common may be nearly everything.
        covered = prefixes if len(prefixes) <= 2 else _cover(prefixes, [*far_globs])
        listing = ObjectListing(file_system, pattern.store_root.rstrip("/") + "/", covered)
        # S3 and GCS raise for a missing bucket, but adlfs lists nothing.
        container = pattern.store_root.partition("/")[0]
        if pattern.store == "abfs" and listing.is_empty and not file_system.exists(container):
            raise FileNotFoundError(f"The container {container} does not exist")
        return listing

    def _open(self, store: str, conn_id: str | None, account: str | None) -> Any:
        if account and not conn_id:
            # Airflow passes no options on without a connection.
            file_system = fsspec.filesystem(store, account_name=account)
        else:
            file_system = self._connect(store, conn_id)
        if account and (reached := file_system.service_client.account_name or account) != account:
            raise ValueError(f"The path is in the account {account}, but the credentials are for {reached}")
        return file_system

    def disconnect(self) -> None:
        self._file_systems.clear()

    def forget_folders(self) -> None:
        self._folders.clear()


def _cover(prefixes: list[str], far_globs: Sequence[str]) -> Iterator[str]:
    """The few beginnings that these sorted prefixes have, and the far globs do not."""
    common = os.path.commonprefix(prefixes)  # noqa: RUF071
    if common == prefixes[0] or not any(glob.startswith(common) for glob in far_globs):
        yield common
    else:
        for _, group in groupby(prefixes, lambda prefix: prefix[len(common)]):
            yield from _cover(list(group), far_globs)


class LocalListing(Listing):
    """Only a wildcard has a folder read, since that takes as long as the folder's history is."""

    def __init__(self, root: str, held: dict[str, _HeldFolder]) -> None:
        super().__init__()
        self._root = root
        self._held = held
        self._stats: dict[str, os.stat_result | None] = {}

    def has_root(self) -> bool:
        return self._stat("") is not None

    def kind_of(self, folder: str, name: str) -> Kind | None:
        found = self._stat(folder + name)
        return None if found is None else "folder" if stat.S_ISDIR(found.st_mode) else "file"

    def read_folder(self, folder: str) -> Folder | None:
        path, now = self._root + folder, time.time()
        try:
            changed = os.stat(path).st_mtime  # noqa: PTH116
            if (held := self._held.get(path)) and held.changed == changed:
                return held.folder
            with os.scandir(path) as entries:
                found = Folder({entry.name: _kind(entry) for entry in entries})
        except (FileNotFoundError, NotADirectoryError):
            return None
        if len(found.entries) >= _LARGE_FOLDER and changed < now - _CLOCK_TICK:
            self._held[path] = _HeldFolder(found, changed, now + len(found.entries) / _LARGE_FOLDER)
        return found

    def read_file(self, name: str) -> File | None:
        found = self._stat(name)
        # Unlike the modification time, the change time cannot be set back by `cp -p` or rsync.
        return File(name, found.st_size, f"{found.st_size} {found.st_mtime_ns}", found.st_ctime) if found else None

    def _stat(self, name: str) -> os.stat_result | None:
        if name not in self._stats:
            try:
                self._stats[name] = os.stat(self._root + name)  # noqa: PTH116 (a Path takes longer than the call)
            except (FileNotFoundError, NotADirectoryError):
                self._stats[name] = None
        return self._stats[name]


def _kind(entry: os.DirEntry[str]) -> Kind:
    return "link" if entry.is_symlink() else "folder" if entry.is_dir() else "file"


class RemoteListing(Listing):
    """A file system with real folders, such as SFTP or HDFS."""

    def __init__(self, file_system: Any, root: str) -> None:
        super().__init__()
        self._file_system = file_system
        self._root = root
        self._details: dict[str, Mapping[str, Any]] = {}

    def read_folder(self, folder: str) -> Folder | None:
        try:
            listed = self._file_system.ls(self._root + folder, detail=True)
        except FileNotFoundError:
            return None
        entries = {details["name"].rstrip("/").rpartition("/")[2]: details for details in listed}
        self._details |= {folder + name: details for name, details in entries.items()}
        return Folder({name: _KINDS.get(each["type"], "file") for name, each in entries.items()})

    def kind_of(self, folder: str, name: str) -> Kind | None:
        if (kind := super().kind_of(folder, name)) != "link":
            return kind
        # A listing describes the link itself, whose size and time say nothing about the data.
        try:
            details = self._details[folder + name] = self._file_system.info(self._root + folder + name)
        except FileNotFoundError:
            return None
        return "folder" if details["type"] == "directory" else "file"

    def read_file(self, name: str) -> File:
        details = self._details[name]
        stamp = next((details[field] for field in _TIME_FIELDS if details.get(field)), math.inf)
        if isinstance(stamp, str):
            stamp = datetime.fromisoformat(stamp.replace("Z", "+00:00"))
        changed = stamp.timestamp() if isinstance(stamp, datetime) else float(stamp)
        tag = next((details[field] for field in _TAG_FIELDS if details.get(field)), changed)
        return File(name, details["size"] or 0, f"{details['size']} {tag}", changed)


class ObjectListing(RemoteListing):
    """Everything that begins with one of the prefixes, fetched at once."""

    def __init__(self, file_system: Any, root: str, prefixes: Iterable[str]) -> None:
        super().__init__(file_system, root)
        self._tree: dict[str, dict[str, Kind]] = {"": {}}
        for prefix in prefixes:
            for name, details in self._find((root + prefix).rstrip("/")).items():
                if name.startswith(root) and not name.endswith("/") and details["type"] == "file":
                    self._add(name.removeprefix(root), details)

    @property
    def is_empty(self) -> bool:
        return not self._details

    def read_folder(self, folder: str) -> Folder | None:
        return Folder(self._tree[folder]) if folder in self._tree else None

    def _find(self, path: str) -> dict[str, Any]:
        # Asked for a folder with no prefix, fsspec makes further requests and hides a missing bucket.
        folder = path.rpartition("/")[0] or path
        # If a blob has the folder's name, adlfs answers with a list of that name alone.
        while not isinstance(
            found := self._file_system.find(folder, prefix=path[len(folder) + 1 :], detail=True), dict
        ):
            folder = folder[: folder.rindex("/")]
        return found

    def _add(self, name: str, details: Mapping[str, Any]) -> None:
        self._details[name] = details
        *folders, leaf = name.split("/")
        path = ""
        for folder in folders:
            self._tree[path][folder] = "folder"
            path += f"{folder}/"
            self._tree.setdefault(path, {})
        self._tree[path].setdefault(leaf, "file")
