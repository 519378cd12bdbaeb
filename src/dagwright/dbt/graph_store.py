"""Finding a selection's graph: prepared in the project, cached by content, or else by asking dbt."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

from dagwright.dbt.cache import cache_folder, digest, keep, write_whole
from dagwright.dbt.fingerprint import Fingerprint
from dagwright.dbt.graph import Graph
from dagwright.dbt.manifest import compact, everything, has_default_selector
from dagwright.dbt.prebuilt import PrebuiltManifest
from dagwright.dbt.project import Project
from dagwright.spec.extension import ArgumentError

FORMAT = 1
PREPARED_FOLDER = ".dagwright"

_prepared: ContextVar[dict[Path, Graph] | None] = ContextVar("prepared", default=None)


@contextmanager
def preparing() -> Iterator[dict[Path, Graph]]:
    """Store in its project each graph that is loaded meanwhile, however long dbt takes. Yield them by file."""
    written: dict[Path, Graph] = {}
    token = _prepared.set(written)
    try:
        yield written
    finally:
        _prepared.reset(token)


@dataclass
class GraphRequest:
    project: Project
    variables: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, Any] = field(default_factory=dict)
    manifest: PrebuiltManifest | None = None
    # Called only if dbt must be asked, since it may look a connection up.
    warehouse: Callable[[], dict[str, Any] | None] = lambda: None
    timeout: float | None = None

    def load(self) -> Graph:
        project = self.project
        environ = os.environ | {name: str(value) for name, value in self.env.items()}
        # A machine that only loads DAGs may have the manifest without the project.
        has_files = self.manifest is None or (project.folder / "dbt_project.yml").exists()
        self._fingerprint = Fingerprint(project, environ) if has_files else None
        self._stamp = {
            "format": FORMAT,
            "code": self._fingerprint.code if self._fingerprint else None,
            "files": self._fingerprint.files if self._fingerprint else None,
            "manifest": self.manifest.version() if self.manifest else None,
        }
        profiles = project.profiles_file(environ)
        has_own_profiles = project.profiles_dir and project.profiles_dir.is_relative_to(project.folder)
        settings = digest(
            astuple(project.selection),
            (project.profile, project.target, project.conn_id, bool(self.manifest)),
            os.path.relpath(profiles.parent, project.folder) if has_own_profiles else None,
            self.variables,
            [value for name, value in self._environment().items() if name in self.env],
        )
        prepared = project.folder / PREPARED_FOLDER / f"graph-{settings}.json"
        if (written := _prepared.get()) is not None:
            if prepared not in written:
                written[prepared] = self._prepare(prepared)
            return written[prepared]

        graph, objection = self._read(prepared)
        if graph:
            return graph
        profile_text = profiles.read_bytes() if profiles.is_file() else None
        cached = cache_folder("graphs") / digest(settings, self._stamp, self._environment(), profile_text)
        if graph := self._read(cached)[0]:
            return graph
        try:
            graph = self._make(self.timeout)
        except ArgumentError as error:
            if not objection:
                raise
            stale = f"The prepared dbt graph is stale: {objection}. Run `dagwright dbt prepare` again."
            raise ArgumentError(f"{stale} {error}", *error.keys) from None
        keep(cached, self._encode(graph))
        return graph

    def _read(self, file: Path) -> tuple[Graph | None, str | None]:
        """Return the graph in a file, or what speaks against using it."""
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] != FORMAT:
                return None, "another version of Dagwright wrote it"
            if stored["files"] != self._stamp["files"]:
                return None, "the project's files have changed"
            if stored["manifest"] != self._stamp["manifest"]:
                return None, "the manifest has changed"
            if self._fingerprint and (names := self._fingerprint.changed_variables(stored["environment"])):
                return None, f"it was made with another value of {', '.join(names)}"
            return Graph.from_data(stored["graph"]), None
        except FileNotFoundError:
            return None, None
        except (ValueError, LookupError, TypeError):
            return None, f"{file} is damaged"

    def _environment(self) -> dict[str, str]:
        return self._fingerprint.environment() if self._fingerprint else {}

    def _encode(self, graph: Graph) -> bytes:
        stored = self._stamp | {"environment": self._environment(), "graph": graph.as_data()}
        return json.dumps(stored, separators=(",", ":")).encode()

    def _prepare(self, file: Path) -> Graph:
        graph = self._make(timeout=None)
        try:
            file.parent.mkdir(exist_ok=True)
            write_whole(file, self._encode(graph))
            # Graphs of other selections may serve DAGs elsewhere. Those of an earlier project serve nobody.
            for other in file.parent.glob("graph-*.json"):
                if json.dumps(self._stamp["code"]).encode() not in other.read_bytes():
                    other.unlink()
        except OSError as error:
            raise ArgumentError(f"Cannot store the graph in {file.parent}: {error.strerror}.", "project_dir") from None
        return graph

    def _make(self, timeout: float | None) -> Graph:
        if self.manifest is None:
            return compact(*self._ask_dbt(timeout))
        manifest = self.manifest.read()
        if self._fingerprint:
            self.manifest.check_against_files(manifest, self.project)
        if not self.project.selection and not has_default_selector(manifest):
            return replace(compact(manifest, everything(manifest)), is_unconfirmed=True)
        parsed, selected = self._ask_dbt(timeout)
        graph = compact(manifest, selected)
        self.manifest.check_against_dbt(graph, compact(parsed, selected))
        return graph

    def _ask_dbt(self, timeout: float | None) -> tuple[dict[str, Any], list[str]]:
        # Imported here because every task start loads a graph, and few of them start dbt.
        from dagwright.dbt.listing import ask_dbt

        if self._fingerprint is None:
            raise ArgumentError(
                f"Only dbt can say what a selection selects, and {self.project.folder} has no dbt_project.yml.",
                "project_dir",
            )
        required = self._fingerprint.variables
        return ask_dbt(
            self.project, self.variables, self.env, warehouse=self.warehouse(), required_env=required, timeout=timeout
        )
