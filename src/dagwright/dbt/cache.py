"""Caches, locks and temporary folders. All are outside the project, which may be read-only."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from dagwright.common.files import cache_home, write_atomically

# By topic: how many entries are kept, and for how many seconds after its last change each further one is spared.
_ROOM = {
    "graphs": (1000, 3600),
    "checks": (1000, 0),
    "parses": (32, 0),
    "mirrors": (100, 604_800),
    "locks": (100, 604_800),
}


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:24]


def cache_folder(topic: str) -> Path:
    """Return a folder that only this user can enter."""
    root = cache_home()
    with contextlib.suppress(OSError):
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(root, os.W_OK):
        # Containers with a read-only file system have only the temporary folder to write to.
        root = Path(tempfile.gettempdir()) / f"dagwright-{os.getuid()}"
        root.mkdir(mode=0o700, exist_ok=True)
        if root.lstat().st_uid != os.getuid():
            raise PermissionError(f"{root} belongs to another user. Set XDG_CACHE_HOME to a writable folder.")
    folder = root / "dbt" / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def tidy(folder: Path) -> None:
    """Drop the oldest entries of a cache folder that has too many."""
    room, spared = _ROOM[folder.name]
    # Other processes tidy the same folder.
    with contextlib.suppress(FileNotFoundError):
        by_age = sorted(((each.stat().st_mtime, each) for each in folder.iterdir()), reverse=True)
        for changed, old in by_age[room:]:
            if changed <= time.time() - spared:
                (shutil.rmtree if old.is_dir() else os.unlink)(old)


def open_lock(name: str) -> IO[bytes]:
    """A file for this machine's processes to lock."""
    file = cache_folder("locks") / name
    file.touch()
    tidy(file.parent)
    return file.open("ab")


def keep(file: Path, content: bytes) -> None:
    write_atomically(file, content)
    tidy(file.parent)


_PREFIX = "dagwright-dbt-"
_IN_USE = "dagwright.lock"


def try_to_take(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def scratch_folder() -> Iterator[tuple[Path, int]]:
    """Yield a private folder and a descriptor. Once no process has that open, the next call removes the folder."""
    for abandoned in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), (abandoned / _IN_USE).open("rb+") as lock:
            if try_to_take(lock):
                shutil.rmtree(abandoned)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        draft = Path(name, "draft")
        with draft.open("wb") as lock:
            # Locked before it has its name, so that nobody takes the new folder for an abandoned one.
            fcntl.flock(lock, fcntl.LOCK_EX)
            draft.rename(draft.with_name(_IN_USE))
            yield Path(name), lock.fileno()
