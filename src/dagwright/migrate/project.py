"""Migrates files and folders: which files belong to it, and what is reported."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from dagwright.engine.move_records import installed_major
from dagwright.migrate.behaviour import changes_of
from dagwright.migrate.rewriting import Rewrite, finding_at, rewrite
from dagwright.migrate.saving import replace_files
from dagwright.source import recognition
from dagwright.source.defaults import FILE_NAMES, Defaults
from dagwright.source.definitions import read_definitions
from dagwright.source.discovery import find_files
from dagwright.source.parser import parse, read_file
from dagwright.source.problems import Mistake, Problem, Report, SourceFile, Span
from dagwright.source.roots import find_root

_LOADER = re.compile(r"[ \t]*(?:from|import) dagfactory\b")
_NEW_LOADER = (
    "Load the DAGs with Dagwright instead: `from dagwright import load_yaml_dags`, `load_yaml_dags(globals())`."
)


@dataclass
class Change:
    path: Path
    rewrite: Rewrite
    original: bytes

    @property
    def _byte_order_mark(self) -> str:
        return "\ufeff" if yaml.reader.Reader(self.original).buffer.startswith("\ufeff") else ""

    def content(self) -> bytes:
        encoding = yaml.reader.Reader(self.original).encoding
        return (self._byte_order_mark + self.rewrite.after.content).encode(encoding or "utf-8")

    def diff(self, name: str) -> str:
        return self.rewrite.diff(name, self._byte_order_mark)


@dataclass
class Migration:
    changes: list[Change]
    problems: list[Problem]
    """Errors are left to be mended by hand, and warnings tell of changed behaviour. Lines are those now on disk."""
    is_written: bool


def migrate_paths(paths: Iterable[Path], write: bool = False, root: Path | None = None) -> Migration:
    """`root` is the DAGs folder, if it is not called `dags` and holds more than the paths."""
    project = _Project(installed_major(), root.absolute() if root else None)
    for path in (Path(os.path.abspath(each)) for each in paths):  # noqa: PTH100
        project.add(path)
    changes = [change for change in project.chosen.values() if change.rewrite.revisions]
    if write:
        try:
            replace_files({change.path: (change.original, change.content()) for change in changes})
        except OSError as error:
            message = f"This file cannot be written: {error.strerror}. No file was changed."
            project.report.error(Span(SourceFile(Path(error.filename))), message)
            write = False
    return Migration(changes, project.problems(write), write)


@dataclass
class _Project:
    airflow_major: int | None
    root: Path | None
    report: Report = field(default_factory=Report)
    chosen: dict[Path, Change] = field(default_factory=dict)
    """By real path, so that a file with two names is changed once."""
    _defaults_files: dict[Path, Change | None] = field(default_factory=dict)

    def add(self, path: Path) -> None:
        if path.is_dir():
            for file in find_files(path, self.report):
                self._add_dags(file, path)
            self._find_loaders(path)
        elif path.name not in FILE_NAMES:
            self._add_dags(path, None)
        elif change := self._defaults_file(path):
            self.chosen.setdefault(path.resolve(), change)

    def problems(self, is_written: bool) -> list[Problem]:
        for path, change in self._defaults_files.items():
            if change and change.rewrite.revisions and path.resolve() not in self.chosen:
                message = "These defaults apply to the DAGs, and also have old forms. Migrate this file too."
                self.report.warn(Span(SourceFile(path)), message)
        for change in self.chosen.values():
            each = change.rewrite
            text = each.after if is_written else each.before
            file = SourceFile(change.path, text.content)
            for offset, width, severity, message in each.findings:
                offset = each.follow(offset) if is_written else offset
                at = Span(file, text.line(offset) + 1, text.column(offset) + 1, width)
                (self.report.error if severity == "error" else self.report.warn)(at, message)
        return self.report.problems

    def _add_dags(self, file: Path, folder: Path | None) -> None:
        if file.resolve() in self.chosen:
            return
        with self.report:
            source = _read_dags(file, is_named=folder is None)
            if source is None:
                return
            root = self.root or find_root(file.parent, folder)
            defaults = [change for path in _defaults_above(file, root) if (change := self._defaults_file(path))]
            self.chosen |= {each.path.resolve(): each for each in defaults if folder in each.path.parents}
            outer = [key for each in defaults for key in _default_args(each.rewrite.source)]
            self.chosen[file.resolve()] = change = self._change(source, outer)
            self._tell_of_behaviour(change, [each.rewrite for each in (change, *defaults)], root)

    def _change(self, source: SourceFile, outer_defaults: Iterable[str] = ()) -> Change:
        original = source.path.read_bytes()
        # Parsed from the very bytes that are compared before writing.
        source = SourceFile(source.path, yaml.reader.Reader(original).buffer[:-1].removeprefix("\ufeff"))
        return Change(source.path, rewrite(source, self.airflow_major, set(outer_defaults)), original)

    def _defaults_file(self, path: Path) -> Change | None:
        if path not in self._defaults_files:
            self._defaults_files[path] = None
            with self.report:
                self._defaults_files[path] = self._change(read_file(path))
        return self._defaults_files[path]

    def _tell_of_behaviour(self, change: Change, involved: list[Rewrite], root: Path) -> None:
        """DAGs that are up to date, on Airflow 3, have made the move already."""
        if self.airflow_major != 3 or any(each.revisions for each in involved):
            definitions = read_definitions(change.path, Defaults(root), Report())
            for at, message in changes_of(definitions, any(each.is_old_dialect for each in involved)):
                finding = finding_at(at, change.rewrite.before, message)
                change.rewrite.findings.append(finding._replace(severity="warning"))

    def _find_loaders(self, folder: Path) -> None:
        for path in find_files(folder, Report(), (".py",)):
            with contextlib.suppress(Mistake):
                file = read_file(path)
                for number, line in enumerate(file.lines, 1):
                    if _LOADER.match(line):
                        self.report.warn(Span(file, number, 1, len(line)), _NEW_LOADER)
                        break


def _read_dags(path: Path, is_named: bool) -> SourceFile | None:
    """None for another kind of YAML."""
    try:
        source = read_file(path)
        return source if any(recognition.holds_dags(document.root) for document in parse(source)) else None
    except Mistake as mistake:
        text = mistake.at.file.text
        if is_named or not text or recognition.mentions_dags(text):
            raise
        return None


def _defaults_above(file: Path, root: Path) -> Iterator[Path]:
    folders = [folder for folder in file.parents if root in folder.parents]
    for folder in (*folders, root):
        yield from [folder / name for name in FILE_NAMES if (folder / name).is_file()][:1]


def _default_args(defaults: SourceFile) -> list[str]:
    found = [document.root.get("default_args") for document in parse(defaults)]
    return [key for each in found if each and type(each.value) is dict for key in each.value]
