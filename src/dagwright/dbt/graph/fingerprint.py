"""What a graph was made from, so that a stale one is recognised. Paths are relative: a project may be moved."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from dagwright.dbt.cache import digest
from dagwright.dbt.project import SOURCE_FOLDERS, Project, dbt_setting, source_folders

_SETTINGS_FILES = ("dbt_project.yml", "packages.yml", "dependencies.yml", "selectors.yml", "vars.yml", ".dbtignore")
_PARSED = (".sql", ".py", ".yml", ".yaml", ".jinja", ".j2")
# A seed's rows change no task.
_NAMED = (".csv",)
_TARGET = re.compile(rb"\btarget\s*(?:\.\s*[a-z]|\[)")
_SKIPPED_FOLDERS = frozenset({"target", "logs", "integration_tests", "node_modules", "__pycache__"})
_SELECTION_VARIABLES = [
    f"{prefix}_{name}"
    for prefix in ("DBT", "DBT_ENGINE")
    for name in ("TARGET", "PROFILE", "STATE", "INDIRECT_SELECTION", "RESOURCE_TYPES", "EXCLUDE_RESOURCE_TYPES")
]
_ENV_VAR = re.compile(rb"""env_var\(\s*\\?['"]+(\w+)\\?['"]+\s*(,?)""")


def variables_in(text: bytes) -> dict[str, bool]:
    """The environment variables that dbt code reads, and whether each is required."""
    required: dict[str, bool] = {}
    for name, has_default in _ENV_VAR.findall(text):
        required[name.decode()] = required.get(name.decode(), False) or not has_default
    return required


def project_files(folder: Path, subfolder: str) -> Iterator[str]:
    """The files below a subfolder, relative to `folder`, in a fixed order."""
    top = os.path.normpath(folder / subfolder)
    for parent, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        relative = os.path.relpath(parent, folder)
        yield from (f"{relative}/{name}" for name in sorted(files) if not name.startswith("."))


def read_file(folder: Path, name: str) -> bytes | None:
    """The content, with Unix line ends. None if there is no such file."""
    try:
        # Thousands of files are read whenever a task starts, and pathlib would double the time.
        with open(name if name[0] == "/" else f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.read().replace(b"\r\n", b"\n")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


class Fingerprint:
    def __init__(self, project: Project, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._hash = hashlib.sha256()
        self._reads_target = False
        self.variables = dict.fromkeys(_SELECTION_VARIABLES, False)
        for name in _inputs(project):
            if name.lower().endswith(_NAMED):
                self._hash.update(os.fsencode(name))
            else:
                self._add(project.folder, name)
        # Of the project alone, and so the same for all its DAGs.
        self.code = self._hash.hexdigest()
        profiles = project.profiles_file(environ)
        if not project.conn_id and profiles.is_relative_to(project.folder) and profiles.is_file():
            # Credentials differ between the machine that prepares and the one that runs; the target must not.
            text = profiles.read_bytes()
            self._hash.update(b" ".join(text.split()))
            self.variables |= variables_in(b"".join(re.findall(rb"(?m)^\s*target\s*:.*", text)))
        if (state := dbt_setting(environ, "STATE")) and project.selection == project.widest_selection:
            # Only because format 1 has it in this digest.
            self._add(project.folder / state, "manifest.json")
        self.files = self._hash.hexdigest()
        # None where they cannot matter, or cannot be known on this machine.
        self.target = self.dotenv = None
        if project.dotenv is not None:
            shaping = (name for name in self.variables if not (name in environ or name.startswith("DBT_ENV_SECRET")))
            self.dotenv = digest([(name, project.dotenv[name]) for name in shaping if name in project.dotenv])
        environ = {**(project.dotenv or {}), **environ}
        if (
            self._reads_target
            and not project.conn_id
            and (found := project.read_target(project.profiles_file(environ), environ))
        ):
            self.target = f"{found[0]} ({found[1]['type']})"

    def environment(self) -> dict[str, str]:
        """Digests of the variables that may shape the graph."""
        names = [name for name in self.variables if name in self._environ and not name.startswith("DBT_ENV_SECRET")]
        return {name: digest(name, self._environ[name]) for name in names}

    def changed_variables(self, earlier: Mapping[str, str]) -> list[str]:
        """A required variable that is unset says nothing: it is set only where dbt runs."""
        now = self.environment()
        return [
            name
            for name, required in self.variables.items()
            if now.get(name) != earlier.get(name) and not (required and not (name in now and name in earlier))
        ]

    def _add(self, folder: Path, name: str) -> None:
        if (text := read_file(folder, name)) is None:
            return
        self._hash.update(b"%b\0%d\0%b" % (os.fsencode(name), len(text), text))
        self._reads_target = self._reads_target or (b"target" in text and bool(_TARGET.search(text)))
        if b"env_var" in text:
            for variable, required in variables_in(text).items():
                self.variables[variable] = self.variables.get(variable, False) or required


def _inputs(project: Project) -> Iterator[str]:
    yield from _SETTINGS_FILES
    folders = [folder for setting in SOURCE_FOLDERS for folder in source_folders(project.config, setting)]
    if any("{{" in folder for folder in [*folders, str(project.packages_folder)]):
        folders = _subfolders(project.folder)
    for package in _subfolders(project.packages_folder):
        root = os.path.relpath(project.packages_folder / package, project.folder)
        yield f"{root}/dbt_project.yml"
        folders += [f"{root}/{name}" for name in _subfolders(project.folder / root)]
    for folder in folders:
        yield from (name for name in project_files(project.folder, folder) if name.lower().endswith(_PARSED + _NAMED))


def _subfolders(folder: Path) -> list[str]:
    names = sorted(each.name for each in folder.glob("[!.]*") if each.is_dir())
    return [name for name in names if name not in _SKIPPED_FOLDERS and not (folder / name / "pyvenv.cfg").exists()]
