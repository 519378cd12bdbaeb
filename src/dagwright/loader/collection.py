"""Many definitions become many DAGs. One error costs one DAG."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dagwright.common.garbage import without_collection
from dagwright.compat.dags import configured_defaults
from dagwright.compat.sdk import DAG, conf
from dagwright.language.parse.defaults import Defaults
from dagwright.language.parse.definitions import Definition, read_definitions
from dagwright.language.parse.discovery import SUFFIXES, find_files
from dagwright.language.problems import ProblemReport, Span
from dagwright.loader.context import Purpose
from dagwright.loader.dags import build_dags


@dataclass
class DagCollection:
    purpose: Purpose
    report: ProblemReport = field(default_factory=ProblemReport)
    dags: dict[str, DAG] = field(default_factory=dict)
    owners: dict[str, tuple[Path, int]] = field(default_factory=dict)
    """The file and line that define each id, also of DAGs with errors. The first to claim an id keeps it."""
    companions: set[str] = field(default_factory=set)
    """The DAGs that a schedule added."""
    schedules: dict[str, Span] = field(default_factory=dict)
    """Where each checked DAG's schedule is written."""
    roots: set[Path] = field(default_factory=set)
    reloadable: set[str] = field(default_factory=set)
    """Loading one file a second time replaces these DAGs, and makes no duplicates."""

    def files_in(self, folder: Path, suffixes: Iterable[str] = SUFFIXES) -> Iterator[Path]:
        return find_files(folder, self.report, tuple(suffixes), ignore_syntax())

    def read(
        self, files: Iterable[Path], defaults: Defaults, wanted: str | None = None, is_named: bool = False
    ) -> Iterator[Definition]:
        for path in files:
            yield from read_definitions(path, defaults, self.report, wanted, is_named)

    def add(self, definitions: Iterable[Definition], root: Path, wanted: str | None = None) -> None:
        """With `wanted`, only that DAG is built, and reading stops at its definition."""
        configured_defaults.cache_clear()
        self.roots.add(root)
        with without_collection():
            for definition in definitions:
                if wanted and not may_make(definition, wanted):
                    continue
                if self.claim(definition.dag_id, definition):
                    self._build(definition, root)
                if wanted in self.owners:
                    return

    def _build(self, definition: Definition, root: Path) -> None:
        dags = build_dags(definition, root, self.purpose, self.report)
        if all(self.claim(companion.dag_id, definition) for companion in dags[1:]):
            self.dags |= {dag.dag_id: dag for dag in dags}
            self.companions.update(dag.dag_id for dag in dags[1:])
        if self.purpose is Purpose.CHECK:
            schedule = definition.template.get("schedule") or definition.template.get("timetable")
            self.schedules[definition.dag_id] = schedule.key_at if schedule else definition.at

    def claim(self, dag_id: str, definition: Definition) -> bool:
        at = definition.at
        if dag_id not in self.owners:
            self.owners[dag_id] = (at.file.path, at.line)
            return True
        path, line = self.owners[dag_id]
        if (path, line) == (at.file.path, at.line):
            if dag_id in self.reloadable:
                self.reloadable.remove(dag_id)
                return True
            self.report.error(at, f"The DAG id {dag_id!r} is made more than once. Put a for_each name into it.")
        else:
            other = os.path.relpath(path, at.file.path.parent)
            self.report.error(at, f"The DAG id {dag_id!r} is taken: {other} defines it on line {line}.")
        return False


def ignore_syntax() -> str:
    return conf.get("core", "dag_ignore_file_syntax", fallback="glob") or "glob"


def may_make(definition: Definition, dag_id: str) -> bool:
    if dag_id == definition.dag_id:
        return True
    schedule = definition.template.get("schedule")
    return dag_id.startswith(f"{definition.dag_id}__") and schedule is not None and schedule.get("type") is not None


def put_on_path(*folders: Path) -> None:
    """Last, as Airflow adds the DAGs folder, so that nothing installed is shadowed."""
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
