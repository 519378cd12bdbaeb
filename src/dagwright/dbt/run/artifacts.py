"""Keeping what dbt wrote in `artifacts`, and reading such a folder as a later run's `state`.

dbt's manifest says what the project is, not what was built. So the nodes that a run owes, and that have not passed, are
marked in the kept one. Otherwise `state:modified` would never again select a model whose build has failed.
"""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from dagwright.common.records import Record
from dagwright.dbt.cache import digest
from dagwright.dbt.graph.model import BUILT, TESTS
from dagwright.dbt.run.results import DbtError, Freshness, NodeResult
from dagwright.secrets.policy import is_guessable
from dagwright.secrets.redaction import Redactor

MANIFEST, RESULTS, SOURCES, DOCS = "manifest.json", "run_results.json", "sources.json", "static_index.html"
DOCS_KEY = "dbt_docs"
# Holds the results of each process of the latest run, if it has several.
_PARTS = ".dagwright"
_UNANNOUNCED = "unannounced.json"
# In the `env` of run_results.json's metadata, where dbt takes any names: the run, and the parts that are merged in.
_RUN, _MERGED = "dagwright_run", "dagwright_parts"
# The mark goes into the setting `where`, which dbt 1 compares for tests too. Of a unit test it compares the checksum.
_UNBUILT = "dagwright: not built"
_SECTIONS = ("nodes", "unit_tests", "functions")
_INLINED = re.compile(r'"(MANIFEST|CATALOG)\.JSON INLINE DATA"')


def metadata(schema: str) -> dict[str, Any]:
    """For a file that we write for dbt. dbt 2 takes one with less for an empty one, in silence."""
    made_up = {"dbt_version": "1.9.0", "generated_at": "2000-01-01T00:00:00Z", "invocation_id": "", "env": {}}
    return {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json", **made_up}


NO_RESULTS: dict[str, Any] = {
    "metadata": metadata("run-results/v6"),
    "results": [],
    "elapsed_time": 0,
    "args": {"which": "build", "command": "build"},
}


class Folder(Protocol):
    @property
    def location(self) -> str:
        """An absolute path or a URL."""

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def write(self, name: str, content: bytes) -> None: ...

    def names(self, subfolder: str) -> list[str]: ...

    def remove(self, name: str) -> None: ...


@dataclass
class KeptDocs(Record):
    """The XCom `DOCS_KEY` of a task that has kept generated docs. `checksum` tells its page from any other."""

    location: str
    checksum: str
    conn_id: str | None = None


def docs_checksum(page: bytes) -> str:
    return hashlib.sha256(page).hexdigest()


def skipped(unique_id: str) -> dict[str, Any]:
    """An entry of run_results.json."""
    blank = dict.fromkeys(("message", "failures", "compiled", "compiled_code", "relation_name"))
    entry = {"unique_id": unique_id, "status": "skipped", "timing": [], "thread_id": "", "execution_time": 0}
    return entry | {"adapter_response": {}} | blank


@dataclass
class _Unannounced(Record):
    results: list[NodeResult]


@dataclass
class Artifacts:
    folder: Folder
    secrets: Collection[str] = ()

    def keep_build(self, target: Path, *, run: str, due: Collection[str], freshness: Freshness | None = None) -> None:
        """Add one process's results to those of `run`, which owes the nodes `due`. Processes may do so at once."""
        if not (target / MANIFEST).exists():
            return
        run, own = digest(run), self._results_in(target) or NO_RESULTS
        manifest = (target / MANIFEST).read_bytes()
        nodes = _runnable(json.loads(manifest))
        owed, ran = [each for each in due if each in nodes], {entry["unique_id"] for entry in own["results"]}
        kept = self._kept_results()
        if _run_of(kept) != run:
            kept = NO_RESULTS
        if kept is NO_RESULTS and ran.issuperset(owed):
            self._remove_parts(self.folder.names(_PARTS))
            merges: Iterable[dict[str, Any]] = [_merged([own], run, owed, ())]
        else:
            # A deployment in the middle of the run may have changed what another process has built.
            before = _runnable(_parsed(self.folder.read(MANIFEST))) if kept is not NO_RESULTS else {}
            changed = [each for each in before.keys() & nodes.keys() - ran if _differ(before[each], nodes[each])]
            merges = self._merges(own | {"results": [*own["results"], *map(skipped, changed)]}, kept, run, owed)
        for results in merges:
            self.folder.write(RESULTS, json.dumps(results).encode())
            left = {entry["unique_id"] for entry in results["results"] if not NodeResult("", entry["status"]).passed}
            # A table that has not passed its tests is not announced, and may need building again before it can pass.
            tested = {parent for each in left & nodes.keys() for parent in _tested_by(nodes[each])}
            unbuilt = left | tested.intersection(entry["unique_id"] for entry in results["results"])
            self.folder.write(MANIFEST, _marked(manifest, unbuilt) if unbuilt & nodes.keys() else manifest)
            if freshness and left.intersection(owed).isdisjoint(freshness.awaited):
                about = freshness.sources["metadata"] | {"env": {_RUN: run}}
                self.folder.write(SOURCES, json.dumps(freshness.sources | {"metadata": about}).encode())

    def unannounced(self) -> list[NodeResult]:
        """Airflow takes no assets from a task that fails. These nodes count as built, and still owe theirs."""
        stored = _Unannounced.load_if_any(_parsed(self.folder.read(_UNANNOUNCED)) or None)
        return stored.results if stored else []

    def add_unannounced(self, results: Iterable[NodeResult]) -> None:
        bare = [NodeResult(each.unique_id, each.status, table=each.table) for each in results]
        latest = {each.unique_id: each for each in (*self.unannounced(), *bare)}
        self.folder.write(_UNANNOUNCED, json.dumps(_Unannounced([*latest.values()]).dump()).encode())

    def forget_unannounced(self) -> None:
        self.folder.remove(_UNANNOUNCED)

    def keep_command(self, target: Path) -> str | None:
        """Return the checksum of the docs, if it has made any. It never replaces the state that a build has left."""
        for name in ("catalog.json", "index.html"):
            if (target / name).exists():
                self.folder.write(name, (target / name).read_bytes())
        if (target / SOURCES).exists() and not _run_of(_parsed(self.folder.read(SOURCES))):
            self.folder.write(SOURCES, (target / SOURCES).read_bytes())
        if not _run_of(self._kept_results()):
            if results := self._results_in(target):
                self.folder.write(RESULTS, json.dumps(results).encode())
            if (target / MANIFEST).exists():
                self.folder.write(MANIFEST, (target / MANIFEST).read_bytes())
        if not all((target / name).exists() for name in ("index.html", "catalog.json", MANIFEST)):
            return None
        self.folder.write(DOCS, page := self._docs_page(target).encode())
        return docs_checksum(page)

    def _merges(self, own: dict[str, Any], kept: dict[str, Any], run: str, owed: list[str]) -> Iterator[dict[str, Any]]:
        """Object storage has no locks. Whoever may have overwritten a fuller merge then finds the parts it lacked."""
        self._remove_parts([name for name in self.folder.names(_PARTS) if not name.startswith(run)])
        self.folder.write(f"{_PARTS}/{run}-{time.time_ns()}-{uuid.uuid4().hex[:8]}.json", json.dumps(own).encode())
        merged, is_written = set(_marks(kept).get(_MERGED, "").split()), False
        while True:
            names = sorted(name for name in self.folder.names(_PARTS) if name.startswith(run) and name not in merged)
            if is_written and not names:
                return
            parts = [json.loads(content) for name in names if (content := self.folder.read(f"{_PARTS}/{name}"))]
            merged.update(names)
            kept, is_written = _merged([kept, *parts], run, owed, merged), True
            yield kept

    def _remove_parts(self, names: list[str]) -> None:
        for name in names:
            self.folder.remove(f"{_PARTS}/{name}")

    def _kept_results(self) -> dict[str, Any]:
        return _parsed(self.folder.read(RESULTS))

    def _results_in(self, target: Path) -> dict[str, Any] | None:
        if not (target / RESULTS).exists():
            return None
        results: dict[str, Any] = self._without_secrets((target / RESULTS).read_text(encoding="utf-8"))
        # dbt writes its vars here, also those that were kept off its command line.
        arguments, redactor = results.get("args") or {}, Redactor(self.secrets)
        for name in arguments.keys() & {"vars", "invocation_command"}:
            arguments[name] = redactor.data(arguments[name])
        return results

    def _docs_page(self, target: Path) -> str:
        """As `dbt docs generate --static` makes it, but fit for all who may see the DAG."""

        def inlined(match: re.Match[str]) -> str:
            data = self._without_secrets((target / f"{match[1].lower()}.json").read_text(encoding="utf-8"))
            # A description must not end the script that it stands in.
            return json.dumps(data).replace("<", "\\u003c")

        return _INLINED.sub(inlined, (target / "index.html").read_text(encoding="utf-8"))

    def _without_secrets(self, document: str) -> Any:
        found = Redactor(each for each in self.secrets if not is_guessable(each)).found_in(document)
        redactor = Redactor(found)

        def masked(value: Any, key: str = "") -> Any:
            if isinstance(value, dict):
                return {name: masked(each, name) for name, each in value.items()}
            if isinstance(value, list):
                return [masked(each) for each in value]
            return redactor.known(value) if isinstance(value, str) and key != "unique_id" else value

        return masked(json.loads(document)) if found else json.loads(document)


def _parsed(results: bytes | None) -> dict[str, Any]:
    """A damaged file is as good as none: it is about to be replaced, or dbt will complain of it."""
    try:
        document = json.loads(results or b"{}")
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def _marks(results: dict[str, Any]) -> dict[str, str]:
    return (results.get("metadata") or {}).get("env") or {}


def _run_of(results: dict[str, Any]) -> str | None:
    return _marks(results).get(_RUN)


def _merged(documents: list[dict[str, Any]], run: str, owed: list[str], parts: Collection[str]) -> dict[str, Any]:
    entries = {entry["unique_id"]: entry for document in documents for entry in document["results"]}
    entries |= {unique_id: skipped(unique_id) for unique_id in owed if unique_id not in entries}
    latest = next((each for each in reversed(documents) if each["metadata"].get("invocation_id")), documents[-1])
    marks = _marks(latest) | {_RUN: run, _MERGED: " ".join(sorted(parts))}
    merged = {
        "metadata": latest["metadata"] | {"env": marks},
        "results": list(entries.values()),
        "elapsed_time": sum(each["elapsed_time"] for each in documents),
    }
    return latest | merged


def _runnable(manifest: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        unique_id: entry
        for section in _SECTIONS
        for unique_id, entry in (manifest.get(section) or {}).items()
        if entry["resource_type"] in BUILT | TESTS and (entry.get("config") or {}).get("materialized") != "ephemeral"
    }


def _tested_by(entry: Mapping[str, Any]) -> list[str]:
    return (entry.get("depends_on") or {}).get("nodes") or [] if entry["resource_type"] in TESTS else []


def _differ(before: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    return not _is_marked(before) and before.get("checksum") != now.get("checksum")


def _marked(manifest: bytes, unbuilt: Collection[str]) -> bytes:
    document = json.loads(manifest)
    for unique_id, entry in _runnable(document).items():
        if unique_id in unbuilt and isinstance(entry.get("checksum"), str):
            entry["checksum"] = _UNBUILT
        elif unique_id in unbuilt:
            entry["unrendered_config"] = (entry.get("unrendered_config") or {}) | {"where": _UNBUILT}
    return json.dumps(document).encode()


def _is_marked(entry: Mapping[str, Any]) -> bool:
    return _UNBUILT in (entry.get("checksum"), (entry.get("unrendered_config") or {}).get("where"))


def read_state(folder: Folder, *, is_own: bool = False) -> dict[str, str] | None:
    """The files that `--state` reads, by name. None if the folder has no manifest yet.

    In a task's own `artifacts`, freshness counts only if the task has built from it, and not if a command has left it.
    """
    files = {name: content for name in (MANIFEST, RESULTS, SOURCES) if (content := folder.read(name)) is not None}
    if MANIFEST not in files:
        return None
    if "nodes" not in _parsed(files[MANIFEST]):
        raise DbtError(f"{folder.location}/{MANIFEST} is not a dbt manifest. Delete it to build everything.")
    if is_own and not _run_of(_parsed(files.get(SOURCES))):
        files.pop(SOURCES, None)
    return {name: content.decode("utf-8-sig", errors="replace") for name, content in files.items()}


class State(NamedTuple):
    """Local folders, for `--state` and `--defer-state`."""

    compared: Path
    deferred_to: Path


def write_state(files: Mapping[str, str], into: Path) -> State:
    """In the copy that is compared, unbuilt nodes are absent. So `state:new` and dbt 2 find them too."""
    whole = into / "state"
    _write_files(whole, files)
    if _UNBUILT not in files[MANIFEST]:
        return State(whole, whole)
    manifest = json.loads(files[MANIFEST])
    for section in manifest.keys() & _SECTIONS:
        manifest[section] = {name: entry for name, entry in manifest[section].items() if not _is_marked(entry)}
    _write_files(into / "built", {**files, MANIFEST: json.dumps(manifest)})
    return State(into / "built", whole)


def _write_files(folder: Path, files: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in files.keys() & {MANIFEST, RESULTS, SOURCES}:
        (folder / name).write_text(files[name], encoding="utf-8")
