"""`YamlBundle`: Airflow parses each YAML file alone, through a Python stub that stands for it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagwright.compat.bundles import BaseDagBundle
from dagwright.compat.sdk import conf, get_parsing_context
from dagwright.language.parse.defaults import Defaults
from dagwright.language.parse.parser import read_file
from dagwright.language.problems import SourceError
from dagwright.loader.collection import DagCollection, may_make, put_on_path
from dagwright.loader.context import Purpose
from dagwright.loader.problem_dag import ProblemsFound, list_problems

PROBLEMS_ENDING = ".problems.py"

Owners = dict[str, tuple[str, int]]
"""DAG ids, each with the file and line that define it."""


@dataclass
class Stub:
    folder: Path
    root: Path
    name: str
    taken: Owners
    """This file's ids that an earlier file also defines."""

    @property
    def path(self) -> Path:
        return self.folder / f"{self.name}.py"

    @property
    def problems_path(self) -> Path:
        return self.folder / f"{self.name}{PROBLEMS_ENDING}"

    def write(self) -> None:
        text = ""
        with contextlib.suppress(SourceError):  # The stub's own parse reports it.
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
        # Airflow looks for the words "airflow" and "dag"; Python reads an encoding from the first two lines only.
        return (
            f"# Dagwright shows Airflow this DAG file. To change it, edit the YAML:\n#\n#   {self.name!a}\n"
            f"{shown}\n"
            "from dagwright.loader.bundle import load_stub\n\n"
            f"load_stub(globals(), {str(self.root)!a}, {self.name!a}, {self.taken!a})\n"
        )


def write_if_changed(path: Path, text: str) -> None:
    """Airflow parses a file again when its time changes, and may read it at any moment."""
    data = text.encode()
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == data:
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_bytes(data)
    draft.replace(path)


_REFRESH_SECONDS = 10


class YamlBundle(BaseDagBundle):
    """The YAML DAGs of a folder. Each file has its own import error, and shows its text in the Code tab.

    :param path: The folder; by default Airflow's DAGs folder.
    :param refresh_interval: Seconds between looks for new, changed and removed files.
    """

    supports_versioning = False

    def __init__(self, *, path: str | None = None, refresh_interval: int = _REFRESH_SECONDS, **kwargs: Any) -> None:
        super().__init__(refresh_interval=refresh_interval, **kwargs)
        self.root = Path(path or conf.get("core", "dags_folder") or "").expanduser().absolute()
        self._contents: dict[Path, tuple[object, dict[str, int] | None]] = {}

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
        collection = DagCollection(Purpose.PUBLISH)
        self._contents = {file: self._look_into(file) for file in collection.files_in(self.root)}
        owners: Owners = {}
        kept = set()
        for file, (_, lines) in self._contents.items():
            if lines is not None:
                stub = self._stub(file, {dag_id: owners[dag_id] for dag_id in lines if dag_id in owners})
                stub.write()
                kept |= {stub.path, stub.problems_path}
                owners |= {dag_id: (stub.name, line) for dag_id, line in lines.items() if dag_id not in owners}
        if collection.report.errors:
            kept.add(path := self.path / f"folder{PROBLEMS_ENDING}")
            write_if_changed(path, f"# airflow dag\nraise OSError({list_problems(collection.report.errors)!r})\n")
        for path in set(self.path.rglob("*.py")) - kept:
            path.unlink(missing_ok=True)

    def _look_into(self, file: Path) -> tuple[object, dict[str, int] | None]:
        """The line of each DAG id in a file, or None for other YAML. A file is read again only when it changes."""
        try:
            status = file.stat()
        except OSError:
            return None, None
        version = (status.st_mtime_ns, status.st_size, status.st_ino)
        if file in self._contents and self._contents[file][0] == version:
            return self._contents[file]
        collection = DagCollection(Purpose.PUBLISH)
        lines = {each.dag_id: each.at.line for each in collection.read([file], Defaults(self.root))}
        if collection.report.errors:  # The cause may be in a defaults file, so look again next time.
            return None, lines
        return version, lines or None

    def _prepare_for_task(self, dag_id: str) -> None:
        """A worker may have no stubs yet. It needs one, so it does not pay for the rest."""
        collection = DagCollection(Purpose.START)
        for definition in collection.read(collection.files_in(self.root), Defaults(self.root), dag_id):
            if may_make(definition, dag_id):
                if not (stub := self._stub(definition.at.file.path, {})).path.exists():
                    stub.write()
                if definition.dag_id == dag_id:
                    return

    def _stub(self, file: Path, taken: Owners) -> Stub:
        return Stub(self.path, self.root, file.relative_to(self.root).as_posix(), taken)


def load_stub(namespace: dict[str, Any], root: str, name: str, taken: Owners) -> None:
    """What a stub runs."""
    here = Path(namespace["__file__"])
    stub = Stub(here.parents[name.count("/")], Path(root), name, taken)
    wanted = get_parsing_context().dag_id
    collection = DagCollection(Purpose.START if wanted else Purpose.PUBLISH)
    collection.owners = {dag_id: (stub.root / other, line) for dag_id, (other, line) in taken.items()}
    put_on_path(stub.root)
    definitions = collection.read([stub.root / name], Defaults(stub.root))
    if wanted:
        collection.add_only(wanted, definitions, stub.root)
    else:
        collection.add(definitions, stub.root)
    errors = collection.report.errors
    is_main = here == stub.path
    if is_main and not wanted:
        stub.write()  # Airflow reads it next, for the Code tab.
        # An import error stops every DAG of its file, so beside good DAGs a second stub carries it.
        stub.write_problems(bool(errors and collection.dags))
    if errors and is_main != bool(collection.dags):
        raise ProblemsFound(f"\n{list_problems(errors)}")
    if is_main:
        namespace.update(collection.dags)
