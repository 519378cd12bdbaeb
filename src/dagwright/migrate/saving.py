"""Replaces files so that a crash or a full disk leaves each of them whole."""

import contextlib
import errno
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from dagwright.common.files import replacing


def replace_files(contents: Mapping[Path, tuple[bytes, bytes]]) -> None:
    """Each file comes with its expected and its new content. None is touched until all new ones are on disk."""
    with contextlib.ExitStack() as drafts:
        for path, (_, new) in contents.items():
            try:
                _fill(drafts.enter_context(replacing(real := path.resolve())), real, new)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
        for path, (expected, _) in contents.items():
            if path.read_bytes() != expected:
                raise OSError(errno.EBUSY, "It was changed meanwhile", str(path))


def _fill(draft: Path, original: Path, content: bytes) -> None:
    status = original.stat()
    if not (status.st_mode & 0o222 and os.access(original, os.W_OK)):
        raise OSError(errno.EACCES, "It is read-only")
    draft.touch(0o600)
    with draft.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    with contextlib.suppress(PermissionError):
        os.chown(draft, status.st_uid, status.st_gid)
    shutil.copystat(original, draft)  # Also extended attributes, which hold access lists.
    draft.touch()
