"""A manifest.json that was built elsewhere."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from dagwright.dbt.fingerprint import project_files
from dagwright.dbt.graph import Graph
from dagwright.dbt.project import Project, source_folders
from dagwright.spec.extension import ArgumentError


class PrebuiltManifest:
    """`file` is a `Path` or an Airflow `ObjectStoragePath`."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def version(self) -> str:
        """Text that changes with the content. A remote file is not downloaded for it."""
        if isinstance(self._file, Path):
            return hashlib.sha256(self._content).hexdigest()
        try:
            self._file.fs.invalidate_cache(self._file.path)
            return str(self._file.checksum())
        except Exception as error:
            raise self._problem(f"cannot be read: {error!r}.") from error

    def read(self) -> dict[str, Any]:
        try:
            manifest = json.loads(self._content)
        except ValueError as error:
            raise self._problem(f"is not JSON: {error}.") from None
        if not isinstance(manifest, dict) or not {"metadata", "nodes"} <= manifest.keys():
            raise self._problem("is not a dbt manifest. `dbt parse` writes one to target/manifest.json.")
        return manifest

    def check_against_files(self, manifest: Mapping[str, Any], project: Project) -> None:
        """Refuse a manifest that the project's models contradict."""
        own = manifest["metadata"].get("project_name")
        entries = [
            *manifest["nodes"].values(),
            *(e for each in (manifest.get("disabled") or {}).values() for e in each),
        ]
        models = {
            Path(entry["original_file_path"].replace("\\", "/")): entry.get("raw_code")
            for entry in entries
            if entry["resource_type"] == "model" and entry.get("package_name") == own
        }
        for name, code in models.items():
            file = project.folder / name
            if not file.is_file():
                raise self._stale(f"{name} is gone")
            if code is not None and file.read_bytes().split() != code.encode().split():
                raise self._stale(f"{name} has changed")
        if not (project.folder / ".dbtignore").exists():
            for folder in source_folders(project.config, "model-paths"):
                for found in project_files(project.folder, folder):
                    if found.endswith(".sql") and Path(found) not in models:
                        raise self._stale(f"{found} is new")

    def check_against_dbt(self, graph: Graph, parsed: Graph) -> None:
        if lack := graph.lack(parsed, parsed.waits_for):
            raise self._stale(lack)

    @cached_property
    def _content(self) -> bytes:
        try:
            return bytes(self._file.read_bytes())
        except OSError as error:
            raise self._problem(f"cannot be read: {error.strerror or error!r}.") from None

    def _stale(self, reason: str) -> ArgumentError:
        return self._problem(f"is out of date: {reason}. Build it again with `dbt parse`, or leave 'manifest' out.")

    def _problem(self, what: str) -> ArgumentError:
        return ArgumentError(f"The manifest {self._file} {what}", "manifest")
