"""Where caches go, and replacing a file so that no reader, and no crash, finds a part of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield the path of a draft to write. It takes the file's place if the block ends well."""
    draft = file.with_name(f".dagwright-{uuid.uuid4().hex}")
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(file: Path, content: bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(content)


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dagwright"
