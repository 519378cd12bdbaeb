"""Replaces files so that a crash or a full disk leaves each of them whole."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path


def replace_files(contents: Mapping[Path, tuple[bytes, bytes]]) -> None:
    """Each file comes with its expected and its new content. None is touched until all new ones are on disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, (_, new) in contents.items():
            real = path.resolve()
            try:
                descriptor, name = tempfile.mkstemp(prefix=".dagwright-", dir=real.parent)
                drafts[real] = Path(name)
                _fill(descriptor, drafts[real], real, new)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
        for path, (expected, _) in contents.items():
            if path.read_bytes() != expected:
                raise OSError(errno.EBUSY, "It was changed meanwhile", str(path))
        for real, draft in drafts.items():
            draft.replace(real)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _fill(descriptor: int, draft: Path, original: Path, content: bytes) -> None:
    with os.fdopen(descriptor, "wb") as stream:
        status = original.stat()
        if not (status.st_mode & 0o222 and os.access(original, os.W_OK)):
            raise OSError(errno.EACCES, "It is read-only")
        stream.write(content)
        stream.flush()
        os.fsync(descriptor)
    with contextlib.suppress(PermissionError):
        os.chown(draft, status.st_uid, status.st_gid)
    shutil.copystat(original, draft)  # Also extended attributes, which hold access lists.
    draft.touch()
