"""For the bundle and the importer, which have Airflow parse each YAML file alone: what one must know of the others."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dagwright.compat.sdk import get_parsing_context
from dagwright.language.outline import read_outline
from dagwright.language.parse.definitions import read_definitions
from dagwright.language.parse.discovery import SHARED_NAMES, find_files
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.problems import ProblemReport
from dagwright.loader.collection import DagCollection, chosen, ignore_syntax, put_dags_on_path
from dagwright.loader.context import Purpose
from dagwright.loader.ownership import Rivals, claims_of_broken, possible_owners

Owners = dict[str, tuple[str, int]]
"""DAG ids, each with the file (relative to the root) and the line that define it."""


@dataclass(frozen=True)
class Listed:
    """What the index knows of one DAG file."""

    taken: Owners = field(default_factory=dict)
    """Its ids that an earlier file also defines. Under a policy, `Ownership` settles that instead."""
    rivals: Rivals = field(default_factory=dict)
    stamp: str = ""
    """Changes when its defaults, policies or components do."""
    version: object = None
    """Of the file itself."""


@dataclass
class _Entry:
    name: str
    """Its path from the root."""
    is_ours: bool = False
    """False for another kind of YAML."""
    lines: dict[str, int] = field(default_factory=dict)
    """The ids that it has, unless an earlier file does."""
    limited: list[str] = field(default_factory=list)
    """Its ids, if it is under a policy."""
    claimed: set[str] = field(default_factory=set)
    """All the ids that it may keep a file under a policy from taking."""
    components: list[Path] = field(default_factory=list)
    version: object = None
    shared: object = None
    """The versions of its defaults, policies and components."""
    stamp: str = ""


class FileIndex:
    """The DAG ids in each file under `root`. A file is read again only when it, or a file that it uses, changes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._entries: dict[Path, _Entry] = {}
        self._listed: dict[Path, Listed] = {}
        self._versions: dict[str, object] = {}
        """Of all the files and folders on which the last scan depends."""

    def scan(self, report: ProblemReport) -> dict[Path, Listed]:
        """Each DAG file. `report` gets the errors of folders."""
        self._entries, self._versions = self._read_changed(report)
        definers: dict[str, list[str]] = {}
        for entry in self._entries.values():
            for dag_id in entry.claimed:
                definers.setdefault(dag_id, []).append(entry.name)
        owners: Owners = {}
        self._listed = {}
        for file, entry in self._entries.items():
            if entry.is_ours:
                taken = {dag_id: owners[dag_id] for dag_id in entry.lines if dag_id in owners}
                owners |= {dag_id: (entry.name, line) for dag_id, line in entry.lines.items() if dag_id not in owners}
                rivals = {
                    dag_id: [
                        name
                        for each in possible_owners(dag_id)
                        for name in definers.get(each, ())
                        if name != entry.name
                    ]
                    for dag_id in entry.limited
                }
                self._listed[file] = Listed(taken, rivals, entry.stamp, entry.version)
        return self._listed

    def look_up(self, file: Path) -> Listed:
        """As of now, which takes a scan only if a file has changed since the last."""
        if file not in self._entries or any(version_of(path) != seen for path, seen in self._versions.items()):
            self.scan(ProblemReport())
        return self._listed.get(file) or Listed()

    def _read_changed(self, report: ProblemReport) -> tuple[dict[Path, _Entry], dict[str, object]]:
        folder, entries = DagsFolder(self.root, chosen()), {}
        versions: dict[str, object] = {}

        def watched(path: Path) -> object:
            if (name := str(path)) not in versions:
                versions[name] = version_of(name)
            return versions[name]

        @cache
        def shared_in(place: Path) -> object:
            if place.is_relative_to(self.root):
                watched(place)  # It changes with each file that comes or goes.
            above = None if place == place.parent else shared_in(place.parent)
            return above, [watched(place / name) for name in SHARED_NAMES]

        def shared(file: Path, entry: _Entry) -> object:
            return folder.choice.name, shared_in(file.parent), list(map(watched, entry.components))

        for file in find_files(self.root, report, ignore_syntax=ignore_syntax()):
            version, entry = watched(file), self._entries.get(file)
            if entry is None or (entry.version, entry.shared) != (version, shared(file, entry)):
                shared_in(file.parent)  # Before it is read, or an edit meanwhile would go unnoticed.
                entry = _read(file, folder)
                entry.version, entry.shared = version, shared(file, entry)
                entry.stamp = hashlib.sha256(repr(entry.shared).encode()).hexdigest()[:12]
            entries[file] = entry
        return entries, versions


def version_of(path: str | Path) -> object:
    try:
        status = os.stat(path)  # noqa: PTH116 (A `Path` for each would take longer than this call.)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _read(file: Path, folder: DagsFolder) -> _Entry:
    report, entry = ProblemReport(), _Entry(file.relative_to(folder.root).as_posix())
    folder.components.clear()
    for definition in read_definitions(file, folder, report):
        entry.claimed.add(definition.dag_id)
        if not definition.is_left_out:
            entry.is_ours = True
            if definition.guard:
                entry.limited.append(definition.dag_id)
            else:
                entry.lines.setdefault(definition.dag_id, definition.at.line)
            if any(each.mentions("component") for each in definition.files):
                with report:
                    read_outline(definition, report)
    if report.error_count:
        entry.is_ours = True
        entry.claimed = entry.claimed or {each.dag_id for each in claims_of_broken(file, folder)}
    entry.components = list(folder.components)
    return entry


def load_file(root: Path, file: Path, listed: Listed) -> DagCollection:
    """The DAGs of one file; for a starting task, only its own."""
    wanted = get_parsing_context().dag_id
    collection = DagCollection(Purpose.START if wanted else Purpose.PUBLISH)
    if not wanted:  # Airflow sends a task to the file that has its id, and a worker's list may be long out of date.
        collection.owners = {dag_id: (root / other, line) for dag_id, (other, line) in listed.taken.items()}
    put_dags_on_path(root)
    folder = DagsFolder(root, chosen())
    collection.add(collection.read([file], folder), folder, wanted, listed.rivals)
    return collection
