"""For the bundle and the importer, which have Airflow parse each YAML file alone: what one must know of the others."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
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

Owners = dict[str, tuple[str, int]]
"""DAG ids, each with the file (relative to the root) and the line that define it."""


@dataclass
class _Entry:
    is_ours: bool
    """False for another kind of YAML."""
    lines: dict[str, int]
    """Its ids, unless it is under a policy: `Ownership` settles those when the file is loaded."""
    components: list[Path]
    version: object = None
    """Of the file itself."""
    shared: object = None
    """The versions of its defaults, policies and components."""


class FileIndex:
    """The DAG ids in each file under `root`. A file is read again only when it, or a file that it uses, changes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[Path, _Entry] = {}

    def scan(self, report: ProblemReport) -> Iterator[tuple[Path, Owners]]:
        """Yield each DAG file with those of its ids that an earlier file has. `report` gets the errors of folders."""
        version_of = cache(_version)

        @cache
        def version_of_folder(folder: Path) -> object:
            above = None if folder == folder.parent else version_of_folder(folder.parent)
            return above, [_version(folder / name) for name in SHARED_NAMES]

        def shared(file: Path, entry: _Entry) -> object:
            return folder.choice.name, version_of_folder(file.parent), list(map(version_of, entry.components))

        folder = DagsFolder(self.root, chosen())
        owners: Owners = {}
        present = {}
        for file in find_files(self.root, report, ignore_syntax=ignore_syntax()):
            version, entry = _version(file), self._files.get(file)
            if entry is None or (entry.version, entry.shared) != (version, shared(file, entry)):
                self._files[file] = entry = _read(file, folder)
                entry.version, entry.shared = version, shared(file, entry)
            present[file] = entry
            if entry.is_ours:
                yield file, {dag_id: owners[dag_id] for dag_id in entry.lines if dag_id in owners}
                name = file.relative_to(self.root).as_posix()
                owners |= {dag_id: (name, line) for dag_id, line in entry.lines.items() if dag_id not in owners}
        self._files = present

    def taken_in(self, file: Path) -> Owners:
        return next((taken for each, taken in self.scan(ProblemReport()) if each == file), {})

    def stamp_of(self, file: Path) -> str:
        """For a file that was scanned: changes when its defaults, policies or components do."""
        return hashlib.sha256(repr(self._files[file].shared).encode()).hexdigest()[:12]


def _version(file: Path) -> object:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _read(file: Path, folder: DagsFolder) -> _Entry:
    report, entry = ProblemReport(), _Entry(False, {}, [])
    folder.components.clear()
    for definition in read_definitions(file, folder, report):
        if not definition.is_left_out:
            entry.is_ours = True
            if not definition.guard:
                entry.lines.setdefault(definition.dag_id, definition.at.line)
            if any("component" in each.text for each in definition.files):
                with report:
                    read_outline(definition, report)
    entry.is_ours |= report.error_count > 0
    entry.components = list(folder.components)
    return entry


def load_file(root: Path, file: Path, taken: Owners) -> DagCollection:
    """The DAGs of one file; for a starting task, only its own."""
    wanted = get_parsing_context().dag_id
    collection = DagCollection(Purpose.START if wanted else Purpose.PUBLISH)
    collection.owners = {dag_id: (root / other, line) for dag_id, (other, line) in taken.items()}
    put_dags_on_path(root)
    folder = DagsFolder(root, chosen())
    collection.add(collection.read([file], folder), folder, wanted)
    return collection
