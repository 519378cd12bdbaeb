"""Migrates files and folders: which files belong to it, saving them, and what is reported."""

import contextlib
import errno
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from dagwright.common.files import replacing
from dagwright.compat.moved_names import installed_major
from dagwright.language.parse import recognition
from dagwright.language.parse.defaults import FILE_NAMES
from dagwright.language.parse.definitions import read_definitions
from dagwright.language.parse.discovery import find_files, find_root
from dagwright.language.parse.environments import Choice
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.parse.parser import parse, read_file
from dagwright.language.problems import Problem, ProblemReport, SourceError, SourceFile, Span
from dagwright.migrate.behaviour import changes_of
from dagwright.migrate.rewriting import Rewrite, rewrite, unified_diff

_LOADER = re.compile(r"[ \t]*(?:from|import) dagfactory\b")
_NEW_LOADER = (
    "Load the DAGs with Dagwright instead: `from dagwright import load_yaml_dags`, `load_yaml_dags(globals())`."
)


class Change:
    """A rewrite of a file on disk, which keeps its encoding."""

    def __init__(self, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        self.path = rewrite.source.path
        with self.path.open("rb") as stream:
            reader = yaml.reader.Reader(stream)
        self._encoding = reader.encoding or "utf-8"
        self._mark = "\ufeff" if reader.buffer.startswith("\ufeff") else ""

    def contents(self) -> tuple[bytes, bytes]:
        before, after = (self._mark + text.content for text in (self.rewrite.before, self.rewrite.after))
        return before.encode(self._encoding), after.encode(self._encoding)

    def diff(self, name: str) -> str:
        return unified_diff(self.rewrite, name, self._mark)


@dataclass
class Migration:
    changes: list[Change]
    problems: list[Problem]
    """Errors are left to be fixed by hand, and warnings tell of changed behaviour. Lines are those now on disk."""
    is_written: bool


def migrate_paths(paths: Iterable[Path], write: bool = False, root: Path | None = None) -> Migration:
    """`root` is the DAGs folder, if it is not called `dags` and holds more than the paths."""
    project = _Project(installed_major(), root.absolute() if root else None)
    for path in (Path(os.path.abspath(each)) for each in paths):  # noqa: PTH100
        project.add(path)
    changes = [Change(each) for each in project.chosen.values() if each.revisions]
    if write:
        try:
            replace_files({change.path: change.contents() for change in changes})
        except OSError as error:
            message = f"This file cannot be written: {error.strerror}. No file was changed."
            project.report.error(Span(SourceFile(Path(error.filename))), message)
            write = False
    return Migration(changes, project.problems(write), write)


class _Project:
    def __init__(self, airflow_major: int | None, root: Path | None) -> None:
        self.airflow_major = airflow_major
        self.root = root
        self.report = ProblemReport()
        self.chosen: dict[Path, Rewrite] = {}
        """By real path, so that a file with two names is changed once."""
        self._defaults_files: dict[Path, Rewrite | None] = {}
        # Each defaults file is read a few times in all, not for each DAG file under it.
        self._defaults_under = cache(lambda root: DagsFolder(root, Choice(is_trial=True)))
        self._default_args = cache(_default_args)

    def add(self, path: Path) -> None:
        if path.is_dir():
            for file in find_files(path, self.report):
                self._add_dags(file, path)
            self._find_loaders(path)
        elif path.name not in FILE_NAMES:
            self._add_dags(path, None)
        elif defaults := self._defaults_file(path):
            self.chosen.setdefault(path.resolve(), defaults)

    def problems(self, is_written: bool) -> list[Problem]:
        for path, defaults in self._defaults_files.items():
            if defaults and defaults.revisions and path.resolve() not in self.chosen:
                message = "These defaults apply to the DAGs, and also have old forms. Migrate this file too."
                self.report.warn(Span(SourceFile(path)), message)
        for each in self.chosen.values():
            text = each.after if is_written else each.before
            file = SourceFile(each.source.path, text.content)
            for offset, width, severity, message in each.findings:
                offset = each.follow(offset) if is_written else offset
                at = Span(file, text.line(offset) + 1, text.column(offset) + 1, width)
                (self.report.error if severity == "error" else self.report.warn)(at, message)
        return self.report.problems

    def _add_dags(self, file: Path, folder: Path | None) -> None:
        if (real := file.resolve()) in self.chosen:
            return
        with self.report:
            if (source := _read_dags(file, is_named=folder is None)) is None:
                return
            root = self.root or find_root(file.parent, folder)
            defaults = [each for path in _defaults_above(file, root) if (each := self._defaults_file(path))]
            self.chosen |= {each.source.path.resolve(): each for each in defaults if folder in each.source.path.parents}
            outer = {key for each in defaults for key in self._default_args(each.source)}
            self.chosen[real] = result = rewrite(source, self.airflow_major, outer)
            # DAGs that are up to date, on Airflow 3, have made the move already.
            if self.airflow_major != 3 or any(each.revisions for each in (result, *defaults)):
                definitions = read_definitions(file, self._defaults_under(root), ProblemReport())
                for at, message in changes_of(definitions, any(each.is_old_dialect for each in (result, *defaults))):
                    result.add_finding(at, "warning", message)

    def _defaults_file(self, path: Path) -> Rewrite | None:
        if path not in self._defaults_files:
            self._defaults_files[path] = None
            with self.report:
                self._defaults_files[path] = rewrite(read_file(path), self.airflow_major)
        return self._defaults_files[path]

    def _find_loaders(self, folder: Path) -> None:
        for path in find_files(folder, ProblemReport(), (".py",)):
            with contextlib.suppress(SourceError):
                file = read_file(path)
                for number, line in enumerate(file.lines, 1):
                    if _LOADER.match(line):
                        self.report.warn(Span(file, number, 1, len(line)), _NEW_LOADER)
                        break


def _read_dags(path: Path, is_named: bool) -> SourceFile | None:
    """None for another kind of YAML."""
    try:
        source = read_file(path)
        documents = [] if recognition.is_airflows_format(source.text) else parse(source)
        return source if any(recognition.holds_dags(document.root) for document in documents) else None
    except SourceError as error:
        if recognition.may_hold_dags(error.at.file.text, is_named):
            raise
        return None


def _defaults_above(file: Path, root: Path) -> Iterator[Path]:
    folders = [folder for folder in file.parents if root in folder.parents]
    for folder in (*folders, root):
        yield from [folder / name for name in FILE_NAMES if (folder / name).is_file()][:1]


def _default_args(defaults: SourceFile) -> list[str]:
    found = [document.root.get("default_args") for document in parse(defaults)]
    return [key for each in found if each and type(each.value) is dict for key in each.value]


def replace_files(contents: Mapping[Path, tuple[bytes, bytes]]) -> None:
    """Each file comes with its expected and its new content. None is touched until all new ones are on disk."""
    with contextlib.ExitStack() as drafts:
        for path, (_, new) in contents.items():
            try:
                _fill(drafts.enter_context(replacing(real := path.resolve())), real, new)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
        for path, (expected, _) in contents.items():
            if path.read_bytes() != expected:
                raise OSError(errno.EBUSY, "It was changed meanwhile", str(path))


def _fill(draft: Path, original: Path, content: bytes) -> None:
    status = original.stat()
    if not (status.st_mode & 0o222 and os.access(original, os.W_OK)):
        raise OSError(errno.EACCES, "It is read-only")
    draft.touch(0o600)
    with draft.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    with contextlib.suppress(PermissionError):
        os.chown(draft, status.st_uid, status.st_gid)
    shutil.copystat(original, draft)  # Also extended attributes, which hold access lists.
    draft.touch()
