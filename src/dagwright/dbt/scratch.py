"""Temporary folders that do not pile up when their owners are killed outright."""

from __future__ import annotations

import contextlib
import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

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
