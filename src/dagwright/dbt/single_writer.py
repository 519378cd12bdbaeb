"""A DuckDB file takes one writing process, so dbt processes that share one take turns."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import yaml

from dagwright.dbt.cache import cache_folder, digest
from dagwright.dbt.project import Project, with_variables


def lock_for(project: Project, profiles: Path, environ: Mapping[str, str]) -> IO[bytes] | None:
    """Open the lock of the DuckDB file that dbt is about to use, if it is about to use one."""
    try:
        profile = yaml.load(profiles.read_bytes(), yaml.CSafeLoader)[
            project.profile or environ.get("DBT_PROFILE") or with_variables(project.config["profile"], environ)
        ]
        name = project.target or environ.get("DBT_TARGET") or with_variables(profile.get("target", "default"), environ)
        target = profile["outputs"][name]
        if with_variables(target["type"], environ) != "duckdb":
            return None
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        # dbt explains a broken profile better.
        return None
    path = with_variables(target.get("path", ":memory:"), environ)
    if path.startswith((":memory:", "md:", "motherduck:")):
        return None
    return (cache_folder("locks") / digest(os.path.realpath(project.folder / path))).open("ab")


def try_to_take(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
