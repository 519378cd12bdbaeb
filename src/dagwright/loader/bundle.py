"""`YamlBundle`: Airflow parses each YAML file alone, through a Python stub that stands for it."""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagwright.common.files import write_atomically
from dagwright.compat.sdk import conf, get_parsing_context
from dagwright.compat.version import require
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.parse.parser import read_file
from dagwright.language.parse.policies import Policies
from dagwright.language.problems import ProblemReport, SourceError
from dagwright.loader.collection import DagCollection, chosen, may_make
from dagwright.loader.context import Purpose
from dagwright.loader.file_index import FileIndex, Listed, Owners, load_file, version_of
from dagwright.loader.ownership import Rivals
from dagwright.loader.problem_dag import ProblemsFound, list_problems

require("YamlBundle", (3, 0))

from airflow.dag_processing.bundles.base import BaseDagBundle  # noqa: E402

PROBLEMS_ENDING = ".problems.py"

_REFRESH_SECONDS = 10


@dataclass
class Stub:
    folder: Path
    root: Path
    name: str
    listed: Listed
    """It stands in the stub, so that Airflow sees the stub change with it."""

    @property
    def path(self) -> Path:
        return self.folder / f"{self.name}.py"

    @property
    def problems_path(self) -> Path:
        return self.folder / f"{self.name}{PROBLEMS_ENDING}"

    def write(self) -> None:
        text = ""
        with contextlib.suppress(SourceError):  # The stub's own parse reports it.
            Policies().guard_of(self.root / self.name)  # What a refused link leads to is not shown.
            text = "\n".join(read_file(self.root / self.name).lines)
        write_if_changed(self.path, self._source(text))

    def write_problems(self, is_needed: bool) -> None:
        if is_needed:
            write_if_changed(self.problems_path, self.path.read_text(encoding="utf-8"))
        else:
            self.problems_path.unlink(missing_ok=True)

    def _source(self, text: str) -> str:
        quotes = next((quotes for quotes in ('"""', "'''") if quotes not in text), None)
        shown = f"r{quotes}\n{text}\n{quotes}" if quotes else "\n".join(f"# {line}" for line in text.split("\n"))
        arguments = (str(self.root), self.name, self.listed.taken, self.listed.stamp, self.listed.rivals)
        # Airflow looks for the words "airflow" and "dag"; Python reads an encoding from the first two lines only.
        return (
            f"# Dagwright shows Airflow this DAG file. To change it, edit the YAML:\n#\n#   {self.name!a}\n"
            f"{shown}\n"
            "from dagwright.loader.bundle import load_stub\n\n"
            f"load_stub(globals(), {', '.join(map(ascii, arguments))})\n"
        )


def write_if_changed(path: Path, text: str) -> None:
    """Airflow parses a file again when its time changes, and may read it at any moment."""
    data = text.encode()
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == data:
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data)


class YamlBundle(BaseDagBundle):
    """The YAML DAGs of a folder. Each file has its own import error, and shows its text in the Code tab.

    :param path: The folder; by default Airflow's DAGs folder.
    :param refresh_interval: Seconds between checks for new, changed and removed files.
    """

    supports_versioning = False

    def __init__(self, *, path: str | None = None, refresh_interval: int = _REFRESH_SECONDS, **kwargs: Any) -> None:
        super().__init__(refresh_interval=refresh_interval, **kwargs)
        self.root = Path(path or conf.get("core", "dags_folder") or "").expanduser().absolute()
        self._index = FileIndex(self.root)
        self._written: dict[Path, tuple[Listed, str, object]] = {}
        """By YAML file: what its stub was made from, and that stub's path and version."""

    @property
    def path(self) -> Path:
        return self.base_dir / hashlib.sha256(os.fsencode(self.root)).hexdigest()[:8]

    def get_current_version(self) -> None:
        return None

    def initialize(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if wanted := get_parsing_context().dag_id:
            self._prepare_for_task(wanted)
        else:
            self.refresh()
        super().initialize()

    def refresh(self) -> None:
        if not self.root.is_dir():  # Perhaps only for a moment: do not let Airflow think that every DAG was deleted.
            raise FileNotFoundError(f"The folder of the bundle {self.name!r} does not exist: {self.root}")
        report = ProblemReport()
        self._written = {file: self._write(file, listed) for file, listed in self._index.scan(report).items()}
        stubs = [path for _, path, _ in self._written.values()]
        kept = {*stubs, *(path.removesuffix(".py") + PROBLEMS_ENDING for path in stubs)}
        if report.errors:
            kept.add(str(path := self.path / f"folder{PROBLEMS_ENDING}"))
            write_if_changed(path, f"# airflow dag\nraise OSError({list_problems(report.errors)!r})\n")
        for path in [each for each in self.path.rglob("*.py") if str(each) not in kept]:
            path.unlink(missing_ok=True)

    def _write(self, file: Path, listed: Listed) -> tuple[Listed, str, object]:
        if (last := self._written.get(file)) and last == (listed, last[1], version_of(last[1])):
            return last
        stub = self._stub(file, listed)
        # A parse may write an outdated stub at any moment, so only a version that was found to be right is trusted.
        before = version_of(stub.path)
        stub.write()
        return listed, str(stub.path), before or "new"

    def _prepare_for_task(self, dag_id: str) -> None:
        """A worker may have no stubs yet. It needs one, so it does not pay for the rest."""
        collection = DagCollection(Purpose.START)
        for definition in collection.read(collection.files_in(self.root), DagsFolder(self.root, chosen()), dag_id):
            if may_make(definition, dag_id) and not definition.is_left_out:
                if not (stub := self._stub(definition.at.file.path, Listed())).path.exists():
                    stub.write()
                if definition.dag_id == dag_id and not definition.guard:
                    return

    def _stub(self, file: Path, listed: Listed) -> Stub:
        return Stub(self.path, self.root, file.relative_to(self.root).as_posix(), listed)


def load_stub(
    namespace: dict[str, Any], root: str, name: str, taken: Owners, stamp: str = "", rivals: Rivals | None = None
) -> None:
    """What a stub runs."""
    here = Path(namespace["__file__"])
    stub = Stub(here.parents[name.count("/")], Path(root), name, Listed(taken, rivals or {}, stamp))
    collection = load_file(stub.root, stub.root / name, stub.listed)
    errors = collection.report.errors
    is_main = here == stub.path
    if is_main and collection.purpose is Purpose.PUBLISH:
        stub.write()  # Airflow reads it next, for the Code tab.
        # An import error stops every DAG of its file, so beside good DAGs a second stub carries it.
        stub.write_problems(bool(errors and collection.dags))
    if errors and is_main != bool(collection.dags):
        raise ProblemsFound(f"\n{list_problems(errors)}")
    if is_main:
        namespace.update(collection.dags)
