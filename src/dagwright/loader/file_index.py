"""For the bundle and the importer, which have Airflow parse each YAML file alone: what one must know of the others."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from dagwright.compat.sdk import get_parsing_context
from dagwright.language.parse.defaults import FILE_NAMES, Defaults
from dagwright.language.parse.definitions import read_definitions
from dagwright.language.parse.discovery import find_files
from dagwright.language.problems import ProblemReport
from dagwright.loader.collection import DagCollection, ignore_syntax, put_on_path
from dagwright.loader.context import Purpose

Owners = dict[str, tuple[str, int]]
"""DAG ids, each with the file (relative to the root) and the line that define it."""


class FileIndex:
    """The DAG ids in each file under `root`. A file is read again only when it or its defaults change."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[Path, tuple[object, dict[str, int] | None]] = {}

    def scan(self, report: ProblemReport) -> Iterator[tuple[Path, Owners]]:
        """Yield each DAG file with those of its ids that an earlier file has. `report` gets the errors of folders."""

        @cache
        def version_of_defaults(folder: Path) -> object:
            above = None if folder == self.root else version_of_defaults(folder.parent)
            return above, [_version(folder / name) for name in FILE_NAMES]

        defaults = Defaults(self.root)
        owners: Owners = {}
        present = {}
        for file in find_files(self.root, report, ignore_syntax=ignore_syntax()):
            version, entry = (_version(file), version_of_defaults(file.parent)), self._files.get(file)
            if entry is None or entry[0] != version:
                self._files[file] = entry = (version, _lines_of_ids(file, defaults))
            present[file] = entry
            if (lines := entry[1]) is not None:
                yield file, {dag_id: owners[dag_id] for dag_id in lines if dag_id in owners}
                name = file.relative_to(self.root).as_posix()
                owners |= {dag_id: (name, line) for dag_id, line in lines.items() if dag_id not in owners}
        self._files = present

    def taken_in(self, file: Path) -> Owners:
        return next((taken for each, taken in self.scan(ProblemReport()) if each == file), {})


def _version(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _lines_of_ids(file: Path, defaults: Defaults) -> dict[str, int] | None:
    """None for another kind of YAML."""
    report, lines = ProblemReport(), dict[str, int]()
    for definition in read_definitions(file, defaults, report):
        lines.setdefault(definition.dag_id, definition.at.line)
    return lines if lines or report.error_count else None


def load_file(root: Path, file: Path, taken: Owners) -> DagCollection:
    """The DAGs of one file; for a starting task, only its own."""
    wanted = get_parsing_context().dag_id
    collection = DagCollection(Purpose.START if wanted else Purpose.PUBLISH)
    collection.owners = {dag_id: (root / other, line) for dag_id, (other, line) in taken.items()}
    put_on_path(root)
    collection.add(collection.read([file], Defaults(root)), root, wanted)
    return collection
