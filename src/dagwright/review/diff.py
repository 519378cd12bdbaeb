"""Loads a revision and the working tree, each in a process of its own, and compares them."""

import functools
import multiprocessing
import os
import sys
import sysconfig
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from dagwright.compat.sdk import conf
from dagwright.language.parse.discovery import find_root
from dagwright.language.parse.parser import only_document, read_file
from dagwright.language.parse.policies import POLICY_NAMES
from dagwright.language.problems import Problem, SourceError
from dagwright.review.changes import Change, gather
from dagwright.review.comparing import Pair, pair_up
from dagwright.review.consequences import Consequence, Forecast
from dagwright.review.masking import Masker
from dagwright.review.policies import held_to, is_from_other_side
from dagwright.review.revision import Revision
from dagwright.review.snapshot import Reader, Snapshot
from dagwright.secrets.policy import environment_secrets
from dagwright.secrets.redaction import Redactor


@dataclass
class Review:
    commit: str
    environments: list[str]
    compared: int
    changes: list[Change]
    consequences: list[Consequence]
    problems: list[Problem]
    """The working tree's errors, and what either side's policy has kept the other from loading."""


def review(revision: Revision, path: Path, root: Path | None, env: str | None, is_trusted: bool = False) -> Review:
    """Of the DAGs that have a file in `path`. Their whole DAGs folder is loaded, as one DAG bears on another."""
    revision.export()
    nearest = next(each for each in (path, *path.parents) if each.is_dir())
    folder = root or find_root(nearest, nearest, Path(conf.get("core", "dags_folder") or ""))
    # The branch's own history is no proposal, and a policy that was tightened since must not hide it.
    is_old_trusted = is_trusted or revision.is_history()
    limits = nullcontext() if is_trusted else held_to(revision.place_of, f"at {revision.commit[:10]}")
    # Forked before any of the project's code is imported, and after Airflow is.
    with _without_bytecode(), ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as other:
        reading = other.submit(_read_revision, revision, folder, root, env, is_old_trusted)
        with limits:
            after = (reader := Reader(folder, root)).read(env)
            before = reading.result()
            environments = sorted({*after.environments, *before.environments})
            reader.read_also(environments)
        if before.environments and len(before.environments) < len(environments):
            before = other.submit(_read_revision_also, environments).result()
    refused = [each for side in (before, after) for each in side.problems if is_from_other_side(each)]
    not_compared = {Path(each.file) for each in refused}
    everything = pair_up(before, after, environments)
    for pair in everything:
        if pair.has_failed and not_compared & _paths(pair):  # It may well load when it is deployed.
            pair.differences = []
    scope = path.parent if path.name in POLICY_NAMES else path
    shown = [pair for pair in everything if any(each.is_relative_to(scope) for each in _paths(pair))]
    secrets = Redactor(environment_secrets())

    @functools.cache
    def masker_of(pair: Pair) -> Masker:
        return Masker([side for side in (pair.old, pair.new) if side], secrets)

    files = {each for pair in shown for each in _paths(pair)}
    errors = dict.fromkeys([*after.problems, *after.never_due, *refused])
    problems = [each for each in errors if _bears_on(Path(each.file), scope, files)]
    return Review(
        revision.commit,
        environments,
        len({pair.latest.dag_id for pair in shown}),
        gather(shown, masker_of),
        Forecast(before, after, masker_of).consequences(shown, everything, _changed_policies(revision, files)),
        problems,
    )


@contextmanager
def _without_bytecode() -> Iterator[None]:
    """Importing the project's code would leave `__pycache__` in the working tree."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def _paths(pair: Pair) -> set[Path]:
    return {file.path for side in (pair.old, pair.new) if side for file in side.files}


def _bears_on(file: Path, scope: Path, files: set[Path]) -> bool:
    return file.is_relative_to(scope) or file in files or (file.name in POLICY_NAMES and file.parent in scope.parents)


def _changed_policies(revision: Revision, files: set[Path]) -> list[str]:
    folders = {parent for folder in {file.parent for file in files} for parent in (folder, *folder.parents)}
    sides = ((folder / name, revision.place_of(folder / name)) for folder in sorted(folders) for name in POLICY_NAMES)
    return [os.path.relpath(new) for new, old in sides if _lists(new) != _lists(old)]


def _lists(policy: Path) -> object:
    """Without its comments and layout."""
    try:
        return [only_document(read_file(policy), "A policy").data()] if policy.is_file() else None
    except SourceError:
        return "unreadable"


_reader: Reader | None = None
"""In the process that loads the revision."""
_limits = ExitStack()


def _read_revision(revision: Revision, folder: Path, root: Path | None, env: str | None, is_trusted: bool) -> Snapshot:
    global _reader
    if not is_trusted:  # For as long as this process lasts.
        _limits.enter_context(held_to(revision.in_working_tree, "in the working tree"))
    # The project's Python must be the revision's too, also where PYTHONPATH names it. Installed packages stay.
    installed = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]
    for index, path in enumerate(Path(entry).resolve() for entry in sys.path):
        if path.is_relative_to(revision.top) and not any(map(path.is_relative_to, installed)):
            sys.path[index] = str(revision.place_of(path))
    if configured := conf.get("core", "dags_folder"):
        os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = str(revision.place_of(Path(configured).resolve()))
    prefix = str(revision.place_of(Path(revision.top.anchor)))
    _reader = Reader(revision.place_of(folder), root and revision.place_of(root), prefix)
    return _reader.read(env)


def _read_revision_also(environments: list[str]) -> Snapshot:
    assert _reader
    return _reader.read_also(environments)
