"""A DuckDB file takes one writing process, so dbt processes that share one take turns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import yaml

from dagwright.dbt.cache import cache_folder, digest, tidy
from dagwright.dbt.project import Project, dbt_setting, with_variables


def lock_for(project: Project, profiles: Path, environ: Mapping[str, str]) -> IO[bytes] | None:
    """Open the lock of the DuckDB file that dbt is about to use, if it is about to use one."""
    try:
        document = yaml.load(profiles.read_bytes(), yaml.CSafeLoader)
        name = project.profile or dbt_setting(environ, "PROFILE") or with_variables(project.config["profile"], environ)
        profile = document[name]
        default = with_variables(profile.get("target", "default"), environ)
        target = profile["outputs"][project.target or dbt_setting(environ, "TARGET") or default]
        if with_variables(target["type"], environ) != "duckdb":
            return None
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        # dbt explains a broken profile better.
        return None
    path = with_variables(target.get("path", ":memory:"), environ)
    if path.startswith((":memory:", "md:", "motherduck:")):
        return None
    lock = cache_folder("locks") / digest(os.path.realpath(project.folder / path))
    lock.touch()
    tidy(lock.parent)
    return lock.open("ab")
