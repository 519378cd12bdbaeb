"""Finds where a DAGs folder begins, and the YAML files in it that `.airflowignore` allows."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from dagwright.language.parse.defaults import FILE_NAMES
from dagwright.language.parse.policies import POLICY_NAMES, Policies
from dagwright.language.problems import ProblemReport, SourceError, SourceFile, Span

SUFFIXES = (".yml", ".yaml")
NOT_YAML = (
    "This is a Python file. Name the YAML file that holds the DAG; a DAG in Python runs with `airflow dags test`."
)
SHARED_NAMES = (*FILE_NAMES, *POLICY_NAMES)
"""The files that are about the others in their folder."""
IGNORE_FILE = ".airflowignore"
_NEVER_DAGS = frozenset({"__pycache__", "node_modules", "dbt_packages", "site-packages"})

_Rule = Callable[[str], bool | None]
"""Says whether a path, which ends in a slash for a folder, is ignored. None leaves it to the rules before."""


def find_files(
    root: Path, report: ProblemReport, suffixes: Sequence[str] = SUFFIXES, ignore_syntax: str = "glob"
) -> Iterator[Path]:
    """Yield a folder's files in name order, then those of its subfolders. Hidden ones are left out."""
    endings = tuple(suffix.lower() for suffix in suffixes)
    visited, policies = set(), Policies()
    pending: list[tuple[Path, list[_Rule]]] = [(root, [])]
    while pending:
        folder, rules = pending.pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        entries: list[os.DirEntry[str]] = []
        with report:
            rules = rules + _read_rules(folder, root, ignore_syntax)
            entries = _list(folder)
        defaults = sorted((entry.name for entry in entries if entry.name in FILE_NAMES), key=FILE_NAMES.index)
        for name in defaults[1:]:
            report.warn(Span(SourceFile(folder / name)), f"Only {defaults[0]} applies here. Merge the two.")
        subfolders = []
        if any(entry.name in POLICY_NAMES for entry in entries):
            with report:
                policies.above(folder.absolute())
        for entry in entries:
            if entry.is_dir():
                if entry.name in _NEVER_DAGS or _is_ignored(f"{entry.path}/", rules):
                    continue
                with report:
                    # A limited folder's link comes last, or it could pass off another folder's files as its own.
                    if entry.is_symlink() and policies.guard_of(Path(entry.path).absolute()):
                        pending.insert(0, (folder / entry.name, rules))
                    else:
                        subfolders.append((folder / entry.name, rules))
            elif _is_candidate(entry, endings) and not _is_ignored(entry.path, rules):
                yield folder / entry.name
        pending += reversed(subfolders)


def has_loader(root: Path) -> bool:
    """Whether a Python file under `root` already gives Airflow the YAML DAGs."""
    return any(b"load_yaml_dags" in file.read_bytes() for file in find_files(root, ProblemReport(), [".py"]))


def warn_of_unseen_loaders(root: Path, report: ProblemReport, ignore_syntax: str) -> None:
    for path in find_files(root, ProblemReport(), [".py"], ignore_syntax):
        with contextlib.suppress(OSError):
            text = path.read_text(encoding="utf-8", errors="replace")
            if "airflow" not in text.lower() and (call := re.search(r"(?m)^[\w.]*load_yaml_dags\(", text)):
                at = Span(SourceFile(path, text), text.count("\n", 0, call.start()) + 1, 1, len(call[0]) - 1)
                report.warn(at, "Airflow skips this loader, as it lacks the word 'airflow'. Add that in a comment.")


def _is_candidate(entry: os.DirEntry[str], endings: tuple[str, ...]) -> bool:
    is_named_so = entry.name.lower().endswith(endings) and entry.name not in SHARED_NAMES
    return is_named_so and entry.is_file()


def _list(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if entry.name[0] != "."), key=lambda entry: entry.name)
    except OSError as error:
        raise SourceError(Span(SourceFile(folder)), f"The folder cannot be read: {error.strerror}.") from None


def _is_ignored(path: str, rules: list[_Rule]) -> bool:
    return next((verdict for rule in reversed(rules) if (verdict := rule(path)) is not None), False)


def _read_rules(folder: Path, root: Path, syntax: str) -> list[_Rule]:
    path = folder / IGNORE_FILE
    try:
        if not path.is_file():
            return []
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        patterns = [pattern for line in lines if (pattern := line.partition("#")[0].strip())]
        if syntax == "regexp":
            expressions = [re.compile(pattern) for pattern in patterns]
            return [lambda each: any(e.search(each[len(str(root)) + 1 :]) for e in expressions) or None]
        globs = GitIgnoreSpec.from_lines(patterns)
        return [lambda each: globs.check_file(each[len(str(folder)) + 1 :]).include]
    except (OSError, ValueError, re.error) as error:
        raise SourceError(
            Span(SourceFile(path)), f"Nothing in this folder is loaded until this is fixed: {error}"
        ) from None


def find_root(folder: Path, given: Path | None = None, configured: Path | None = None) -> Path:
    """The folder at which the search for defaults stops. `given` is the folder that the user named, if any."""
    above = [folder, *folder.parents]
    if configured is not None and configured in above:
        return configured
    named = [each for each in above if each.name == "dags"]
    if named:
        return given if given is not None and given in named else named[0]
    start = given or folder
    return next((each for each in reversed(_within_project(start)) if has_defaults(each)), start)


def project_folder(root: Path) -> Path:
    return root.parent if root.name == "dags" else root


def import_folders(root: Path) -> list[Path]:
    """What a deployment has on its import path: the DAGs, the plugins, and the project for `include`."""
    project = project_folder(root)
    return [folder for folder in dict.fromkeys([root, project / "plugins", project]) if folder.is_dir()]


def has_defaults(folder: Path) -> bool:
    return any((folder / name).is_file() for name in FILE_NAMES)


def _within_project(folder: Path) -> list[Path]:
    """The folder and those above it: up to the repository, or without one, up to a folder that all may write to."""
    folders = [folder]
    for parent in folder.parents:
        if (folders[-1] / ".git").exists() or parent in (Path.home(), parent.parent) or parent.stat().st_mode & 0o002:
            break
        folders.append(parent)
    return folders
