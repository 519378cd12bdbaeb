"""Finding a selection's graph: prepared in the project, cached, in a prebuilt manifest, or else by asking dbt."""

import hashlib
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from dagwright.common.files import write_atomically
from dagwright.common.records import FormatError, Record
from dagwright.dbt.cache import cache_folder, digest, keep, open_lock, try_to_take
from dagwright.dbt.graph.fingerprint import Fingerprint, project_files, read_file
from dagwright.dbt.graph.manifest import compact, everything, has_default_selector
from dagwright.dbt.graph.model import Graph
from dagwright.dbt.project import EVERYTHING, Project, source_folders
from dagwright.language.extension import ArgumentError
from dagwright.secrets.policy import is_secret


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
            manifest = _decode(self._content)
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
            os.path.normpath(entry["original_file_path"].replace("\\", "/")): entry.get("raw_code")
            for entry in entries
            if entry["resource_type"] == "model" and entry.get("package_name") == own
        }
        for name, code in models.items():
            if (content := read_file(project.folder, name)) is None:
                raise self._stale(f"{name} is gone")
            if code is not None and content.decode(errors="replace").split() != code.split():
                raise self._stale(f"{name} has changed")
        if not (project.folder / ".dbtignore").exists():
            for folder in source_folders(project.config, "model-paths"):
                for found in project_files(project.folder, folder):
                    if found.endswith(".sql") and os.path.normpath(found) not in models:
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


def _decode(content: bytes) -> Any:
    try:
        return from_json(content)
    except ValueError:
        # Slower, but it takes a byte order mark, UTF-16 and lone surrogates.
        return json.loads(content)


PREPARED_FOLDER = ".dagwright"
_FOR_COMMANDS = "graph-commands.json"
_DIGESTS = ("code", "files", "target", "dotenv")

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
class _StoredGraph(Record):
    """A graph with digests of what it was made from. None where that cannot matter, or is unknown on this machine."""

    # Format 2 added `target` and `dotenv`, the graph's `shape`, and two kinds of hook.
    FORMAT = 2

    manifest: str | None
    code: str | None
    files: str | None
    target: str | None = None
    dotenv: str | None = None
    environment: dict[str, str] = field(default_factory=dict)
    graph: Any = None


def prepare_commands(project: Project) -> None:
    """A command has no graph. While preparing, store an empty one, which tells what the project was."""
    file = project.folder / PREPARED_FOLDER / _FOR_COMMANDS
    if (written := _prepared.get()) is not None and file not in written:
        written[file] = graph = Graph("", {}, {}, [])
        _store(file, _StoredGraph(None, Fingerprint(project, os.environ).code, None), graph)


def code_for_commands(project: Project) -> str | None:
    """A digest of the project for a worker to compare with its own. None if this machine knows nothing of it."""
    prepared = project.folder / PREPARED_FOLDER / _FOR_COMMANDS
    if prepared.exists() and (project.lacks_packages or not project.has_files):
        return _StoredGraph.load(json.loads(prepared.read_bytes())).code
    return Fingerprint(project, os.environ).code if project.has_files else None


def _encode(stamp: _StoredGraph, graph: Graph) -> bytes:
    # The graph is plain data already, and large.
    document = stamp.dump() | {"graph": graph.as_data()}
    return json.dumps(document, separators=(",", ":"), check_circular=False).encode()


def _store(file: Path, stamp: _StoredGraph, graph: Graph) -> None:
    try:
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, _encode(stamp, graph))
        # Graphs of other selections may serve DAGs elsewhere. Those of an earlier project serve nobody.
        for other in file.parent.glob("graph-*.json"):
            if json.dumps(stamp.code).encode() not in other.read_bytes():
                other.unlink()
    except OSError as error:
        raise ArgumentError(f"Cannot store the graph in {file.parent}: {error.strerror}.", "project_dir") from None


@dataclass
class GraphRequest:
    project: Project
    # Each is a mapping, or a template or a task's output as a whole.
    variables: Any = field(default_factory=dict)
    env: Any = field(default_factory=dict)
    manifest: PrebuiltManifest | None = None
    profile_args: Mapping[str, Any] = field(default_factory=dict)
    # The defaults of the DAG's params, for the templates above.
    params: Mapping[str, Any] = field(default_factory=dict)
    # Called only if dbt must be asked, since it may look a connection up.
    warehouse: Callable[[Project, Mapping[str, Any]], dict[str, Any] | None] = lambda *_: None
    timeout: float | None = None
    # Whether dbt runs on a worker. Its profile and its environment are then unknown here.
    is_remote: bool = False
    # Set by `load`: a digest of the project that the graph was made from, where that is known.
    code: str | None = field(default=None, init=False)

    def load(self) -> Graph:
        project = self.project
        self._env = {name: str(value) for name, value in self.env.items()} if isinstance(self.env, Mapping) else {}
        environ = os.environ | self._env
        has_files = not (self.manifest or self.is_remote) or project.has_files
        self._fingerprint = Fingerprint(project, environ) if has_files else None
        digests: dict[str, Any] = {name: getattr(self._fingerprint, name, None) for name in _DIGESTS}
        environment = self._fingerprint.environment() if self._fingerprint else {}
        self._stamp = _StoredGraph(
            self.manifest.version() if self.manifest else None, environment=environment, **digests
        )
        self.code = self._stamp.code
        if self.profile_args:
            self._stamp.target = None
        profiles = project.profiles_file((project.dotenv or {}) | environ)
        names = [project.folder / PREPARED_FOLDER / f"graph-{key}.json" for key in self._keys(profiles)]
        if (written := _prepared.get()) is not None:
            if names[0] not in written:
                made = self._make(math.inf)
                _store(names[0], self._stamp, made)
                written[names[0]] = made
            return written[names[0]]

        graph, objection = self._read(names[0])
        if not (graph or objection):
            # A later format's graph under that name was made for a DAG with other params.
            graph = self._read(names[-1], only_format=1)[0]
        if graph:
            return graph
        profile_text = profiles.read_bytes() if profiles.is_file() else None
        cached = cache_folder("graphs") / digest(names[0].name, self._stamp.dump(), profile_text)
        try:
            return self._read(cached)[0] or self._fill(cached)
        except ArgumentError as error:
            if not objection:
                raise
            stale = f"The prepared dbt graph is stale: {objection}. Run `dagwright dbt prepare` again."
            raise ArgumentError(f"{stale} {error}", *error.keys) from None

    def _keys(self, profiles: Path) -> tuple[str, str]:
        """What a prepared graph is named after: now, and in format 1."""
        project = self.project
        has_own_profiles = project.profiles_dir and project.profiles_dir.is_relative_to(project.folder)
        selection = project.selection
        key = digest(
            (selection.select, selection.exclude, selection.selector),
            (project.profile, project.target, project.conn_id, bool(self.manifest)),
            os.path.relpath(profiles.parent, project.folder) if has_own_profiles else None,
            self.variables,
            [value for name, value in self._stamp.environment.items() if name in self._env and not self.is_remote],
        )
        if self.is_remote:
            # Without the project, nobody can tell which variables it reads.
            key = digest(key, "worker", [each for each in self._env.items() if not is_secret(*each)])
        elif selection != project.widest_selection:
            # Format 1 stored what had changed when the graph was made.
            key = digest(key, "widest")
        if selection.indirect_selection:
            key = digest(key, selection.indirect_selection)
        templates = str([self.variables, self.env, self.profile_args])
        params = {name: value for name, value in self.params.items() if "params" in templates and name in templates}
        # Credentials differ between the machine that prepares and the one that runs.
        warehouse = [self.profile_args.get(name) for name in ("type", "schema", "dataset")] if self.profile_args else []
        return digest(key, params, warehouse) if params or warehouse else key, key

    def _fill(self, cached: Path) -> Graph:
        """Ask dbt, once however many tasks start on this machine at the same time."""
        deadline = time.monotonic() + (self.timeout or math.inf)
        try:
            with open_lock(cached.name) as lock:
                while not try_to_take(lock):
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    time.sleep(0.1)
                if not (graph := self._read(cached)[0]):
                    graph = self._make(deadline)
                    keep(cached, _encode(self._stamp, graph))
                return graph
        except TimeoutError:
            raise ArgumentError(
                f"dbt did not finish parsing {self.project.folder} in {self.timeout:.0f} s, and Airflow cannot wait "
                "longer for a DAG file. Run `dagwright dbt prepare` on the DAG folder before you deploy, or raise "
                "[core] dagbag_import_timeout.",
                "project_dir",
            ) from None

    def _read(self, file: Path, only_format: int | None = None) -> tuple[Graph | None, str | None]:
        """Return the graph in a file, or what speaks against using it."""
        try:
            document = json.loads(file.read_bytes())
            stored = _StoredGraph.load(document)
            if only_format not in (None, document["format"]):
                return None, None
            if objection := self._objection(stored):
                return None, objection
            self.code = stored.code
            return Graph.from_data(stored.graph), None
        except FileNotFoundError:
            return None, None
        except FormatError:
            return None, "another version of Dagwright wrote it"
        except (ValueError, LookupError, TypeError):
            return None, f"{file} is damaged"

    def _objection(self, stored: _StoredGraph) -> str | None:
        """What cannot be told here, each task's dbt tells before the task reports anything."""
        stamp = self._stamp
        if self.is_remote:
            # The worker compares its project with the stored digest in any case.
            has_changed = stamp.code not in (None, stored.code) and not self.project.lacks_packages
        else:
            has_changed = stored.files != stamp.files
        if has_changed:
            return "the project's files have changed"
        if stored.manifest != stamp.manifest:
            return "the manifest has changed"
        if self.is_remote:
            return None
        if self._fingerprint and (names := self._fingerprint.changed_variables(stored.environment)):
            return f"it was made with another value of {', '.join(names)}"
        if stored.dotenv and stamp.dotenv not in (None, stored.dotenv):
            return "it was made with another .env"
        if stored.target and stamp.target not in (None, stored.target):
            return f"it was made for the target {stored.target}, and here the target is {stamp.target}"
        return None

    def _make(self, deadline: float) -> Graph:
        if self.manifest is None:
            return compact(*self._ask_dbt(deadline))
        manifest = self.manifest.read()
        if self._fingerprint:
            self.manifest.check_against_files(manifest, self.project)
        selection = self.project.widest_selection
        if not selection.exclude and (
            selection.select == EVERYTHING or not (selection or has_default_selector(manifest))
        ):
            return replace(compact(manifest, everything(manifest)), is_unconfirmed=True)
        parsed, selected = self._ask_dbt(deadline)
        graph = compact(manifest, selected)
        self.manifest.check_against_dbt(graph, compact(parsed, selected))
        return graph

    def _ask_dbt(self, deadline: float) -> tuple[dict[str, Any], list[str]]:
        # Imported here because every task start loads a graph, and few of them start dbt.
        from dagwright.dbt.run.listing import list_before_any_run

        if self._fingerprint is None and not self.manifest:
            raise ArgumentError(
                f"{self.project.folder} has neither a dbt project nor a prepared graph for this task. Run `dagwright "
                f"dbt prepare` where the project is, and deploy its {PREPARED_FOLDER} folder here.",
                "project_dir",
            )
        if self._fingerprint is None:
            raise ArgumentError(
                f"Only dbt can say what a selection selects, and {self.project.folder} has no dbt_project.yml.",
                "project_dir",
            )
        return list_before_any_run(self, self._fingerprint.variables, deadline)
