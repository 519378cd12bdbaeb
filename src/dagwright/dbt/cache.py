"""Files that only save time, kept outside the project, which may be read-only."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

_KEPT_SECONDS = 3600


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:24]


def cache_folder(topic: str) -> Path:
    """Return a folder that only this user can enter."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dagwright"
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


def write_whole(file: Path, content: bytes) -> None:
    """Replace a file so that no reader sees a part of it."""
    draft = file.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def keep(file: Path, content: bytes, *, room: int) -> None:
    """Write a file into a cache folder, and drop the oldest ones if it has more than `room`."""
    write_whole(file, content)
    # Other processes tidy the same folder.
    with contextlib.suppress(FileNotFoundError):
        by_age = sorted(((each.stat().st_mtime, each) for each in file.parent.iterdir()), reverse=True)
        for written, old in by_age[room:]:
            if written < time.time() - _KEPT_SECONDS:
                old.unlink()
