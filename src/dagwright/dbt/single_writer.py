"""A DuckDB file takes one writing process, so dbt processes that share one take turns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from dagwright.dbt.cache import digest, open_lock
from dagwright.dbt.project import Project, with_variables


def lock_for(project: Project, profiles: Path, environ: Mapping[str, str]) -> IO[bytes] | None:
    """Open the lock of the DuckDB file that dbt is about to use, if it is about to use one."""
    _, target = project.read_target(profiles, environ) or ("", {})
    if target.get("type") != "duckdb":
        return None
    path = with_variables(target.get("path", ":memory:"), environ)
    if path.startswith((":memory:", "md:", "motherduck:")):
        return None
    return open_lock(digest(os.path.realpath(project.folder / path)))
