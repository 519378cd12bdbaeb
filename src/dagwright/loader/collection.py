"""Many definitions become many DAGs. One error costs one DAG."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dagwright.common.garbage import without_collection
from dagwright.compat.dags import configured_defaults, fetched_bundle
from dagwright.compat.sdk import DAG, conf
from dagwright.language.parse.definitions import Definition, read_definitions
from dagwright.language.parse.discovery import SUFFIXES, find_files, project_folder
from dagwright.language.parse.environments import Choice
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import ProblemReport, SourceFile, Span
from dagwright.loader.context import Purpose
from dagwright.loader.dags import build_dags
from dagwright.loader.ownership import Claim, Ownership, Rivals

_CHARACTERS_AHEAD = 100_000


@dataclass(slots=True)
class _Built:
    claim: Claim
    dags: list[DAG]
    files: list[SourceFile]
    definition: Definition | None
    """Only for the commands, as its nodes take more memory than the DAG."""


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
    schedule_values: dict[str, Node] = field(default_factory=dict)
    """For a schedule with a `type`, its `value`."""
    definitions: dict[str, Definition] = field(default_factory=dict)
    """What each checked DAG was built from."""
    roots: set[Path] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)
    """The ids that `only_in` leaves out of this environment."""
    folders: list[DagsFolder] = field(default_factory=list)
    unvaried: dict[tuple[str, Path, int], list[DAG]] = field(default_factory=dict)
    """What was built and is the same in every environment. The collections of several environments may share it."""
    reloadable: set[str] = field(default_factory=set)
    """Loading one file a second time replaces these DAGs, and makes no duplicates."""

    def files_in(self, folder: Path, suffixes: Iterable[str] = SUFFIXES) -> Iterator[Path]:
        return find_files(folder, self.report, tuple(suffixes), ignore_syntax())

    def read(
        self, files: Iterable[Path], folder: DagsFolder, wanted: str | None = None, is_named: bool = False
    ) -> Iterator[Definition]:
        for path in files:
            yield from read_definitions(path, folder, self.report, [wanted] if wanted else (), is_named)

    def add(
        self,
        definitions: Iterable[Definition],
        folder: DagsFolder,
        wanted: str | None = None,
        rivals: Rivals | None = None,
    ) -> None:
        """With `wanted`, only that DAG is built, and reading stops at its definition.

        DAGs under a policy are added last, when it is known whether another folder owns their ids.
        """
        configured_defaults.cache_clear()
        self.roots.add(folder.root)
        self.folders.append(folder)
        ownership, limited = Ownership(folder), []
        with without_collection():
            for definition in definitions if wanted else _read_ahead(definitions):
                ownership.note(definition)
                if definition.is_left_out:
                    self.left_out.add(definition.dag_id)
                elif wanted and not may_make(definition, wanted):
                    continue
                elif not definition.guard:
                    if self.claim(definition.dag_id, definition.at):
                        self._keep(self._build(definition))
                elif refusal := Claim.of(definition).refusal():
                    self.report.record(refusal)
                else:
                    limited.append(self._build(definition))
                if wanted in self.owners:
                    return
            if limited:
                ownership.look_around({each.claim.dag_id for each in limited}, ignore_syntax(), rivals or {})
            for built in limited:
                with self.report:
                    self.report.conceal(built.files)
                    ownership.refuse_takeover(built.claim)
                    if self.claim(built.claim.dag_id, built.claim.at):
                        self._keep(built)

    def _build(self, definition: Definition) -> _Built:
        key = (definition.dag_id, definition.at.file.path, definition.at.line)
        dags = self.unvaried.get(key) or build_dags(definition, definition.folder.root, self.purpose, self.report)
        if self.purpose.only_looks and not definition.environment.is_used:
            self.unvaried[key] = dags
        return _Built(Claim.of(definition), dags, definition.files, definition if self.purpose.only_looks else None)

    def _keep(self, built: _Built) -> None:
        companions = built.dags[1:]
        if all(self.claim(companion.dag_id, built.claim.at) for companion in companions):
            self.dags |= {dag.dag_id: dag for dag in built.dags}
            self.companions.update(dag.dag_id for dag in companions)
        if definition := built.definition:
            self.definitions[definition.dag_id] = definition
            schedule = definition.template.get("schedule") or definition.template.get("timetable")
            self.schedules[definition.dag_id] = schedule.key_at if schedule else definition.at
            if value := schedule and schedule.get("value"):
                self.schedule_values[definition.dag_id] = value

    def claim(self, dag_id: str, at: Span) -> bool:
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


def _read_ahead(definitions: Iterable[Definition]) -> Iterator[Definition]:
    """Reading many small files and then building them is faster than taking turns, which empties the CPU's cache."""
    batch, size = [], 0
    for definition in definitions:
        batch.append(definition)
        size += len(definition.at.file.text)
        if size > _CHARACTERS_AHEAD:
            yield from batch
            batch, size = [], 0
    yield from batch


def chosen(env: str | None = None) -> Choice:
    """The environment with this name, or else that of `[dagwright] environment`."""
    return Choice(env or (conf.get("dagwright", "environment", fallback=None) or "").strip() or None)


def ignore_syntax() -> str:
    return conf.get("core", "dag_ignore_file_syntax", fallback="glob") or "glob"


def may_make(definition: Definition, dag_id: str) -> bool:
    if dag_id == definition.dag_id:
        return True
    schedule = definition.template.get("schedule")
    return dag_id.startswith(f"{definition.dag_id}__") and schedule is not None and schedule.get("type") is not None


def put_dags_on_path(root: Path) -> None:
    """A fetched project has a new folder for each version, so no PYTHONPATH could lead to its `include`."""
    put_on_path(root, *([project_folder(root)] if fetched_bundle(root) else []))


def put_on_path(*folders: Path) -> None:
    """Last, as Airflow adds the DAGs folder, so that nothing installed is shadowed."""
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
