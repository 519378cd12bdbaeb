"""The Python files that stand for YAML files, since Airflow discovers no other kind."""

from __future__ import annotations

import contextlib
import uuid
from dataclasses import dataclass
from pathlib import Path

from dagwright.source.parser import read_file
from dagwright.source.problems import Mistake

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
        with contextlib.suppress(Mistake):  # The stub's own parse reports it.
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
            "from dagwright.build.bundle import load_stub\n\n"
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
