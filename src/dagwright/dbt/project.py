"""Where a dbt project is, what is selected of it, and which dbt runs it."""

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from dagwright.language.extension import ArgumentError

# dbt's settings for the folders that it reads nodes and macros from, with their defaults.
SOURCE_FOLDERS = {
    "model-paths": "models",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "test-paths": "tests",
    "function-paths": "functions",
    "macro-paths": "macros",
    "analysis-paths": "analyses",
}

# A criterion that compares with an earlier run, and so can be decided only when a task runs.
BY_STATE = re.compile(r"(?:^|,)[@\d+]*(?:state|result|source_status):")
_BY_STATE_IN_YAML = re.compile(r"""\b(?:state|result|source_status)(?::|")""")
EVERYTHING = ("package:*",)


@dataclass(frozen=True)
class Selection:
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    selector: str | None = None
    indirect_selection: str | None = None

    def __post_init__(self) -> None:
        if self.selector and (self.select or self.exclude):
            raise ArgumentError("dbt ignores 'select' and 'exclude' beside 'selector'. Keep one kind.", "selector")
        for key, words in (("select", self.select), ("exclude", self.exclude), ("selector", [self.selector or ""])):
            for word in words:
                if word.startswith("-"):
                    raise ArgumentError(f"{word!r} is an option, and '{key}' takes only selectors.", key)
                if "{{" in word:
                    advice = "To narrow one run, use 'only'."
                    raise ArgumentError(f"'{key}' decides which tasks exist, so it cannot be a template. {advice}", key)

    def __bool__(self) -> bool:
        return bool(self.select or self.exclude or self.selector)

    def arguments(self) -> list[str]:
        return [
            *(["--select", *self.select] if self.select else []),
            *(["--exclude", *self.exclude] if self.exclude else []),
            *([f"--selector={self.selector}"] if self.selector else []),
            *([f"--indirect-selection={self.indirect_selection}"] if self.indirect_selection else []),
        ]

    @property
    def names_state(self) -> bool:
        return any(map(BY_STATE.search, (*self.select, *self.exclude)))


@dataclass(frozen=True)
class Project:
    folder: Path
    selection: Selection = Selection()
    profiles_dir: Path | None = None
    profile: str | None = None
    target: str | None = None
    conn_id: str | None = None
    executable: str | None = None

    @cached_property
    def config(self) -> dict[str, Any]:
        """`dbt_project.yml`, with its Jinja left as written."""
        return read_project_file(self.folder)

    @property
    def has_files(self) -> bool:
        """A machine that only loads DAGs may have a manifest, or a prepared graph, and no project."""
        return (self.folder / "dbt_project.yml").exists()

    @property
    def lacks_packages(self) -> bool:
        """A machine without dbt may have a checkout of the project in which `dbt deps` has never run."""
        has_list = any((self.folder / name).exists() for name in ("packages.yml", "dependencies.yml"))
        return has_list and not self.packages_folder.exists()

    @cached_property
    def widest_selection(self) -> Selection:
        """All that the selection can select, whatever an earlier run has left. These nodes get tasks."""
        selection = self.selection
        if selection.names_state:
            rest = [",".join(part for part in word.split(",") if not BY_STATE.match(part)) for word in selection.select]
            exclude = tuple(word for word in selection.exclude if not BY_STATE.search(word))
            return replace(selection, select=tuple(rest) if rest and all(rest) else EVERYTHING, exclude=exclude)
        if _BY_STATE_IN_YAML.search(self._selector_definitions()):
            return replace(selection, select=EVERYTHING, selector=None)
        return selection

    @property
    def selects_by_freshness(self) -> bool:
        words = (*self.selection.select, *self.selection.exclude)
        return any(map(names_freshness, words)) or "source_status" in self._selector_definitions()

    def _selector_definitions(self) -> str:
        """The text of what selectors.yml adds to this selection."""
        name = self.selection.selector
        if self.selection.select or self.selection.exclude:
            return ""
        try:
            known = yaml.load((self.folder / "selectors.yml").read_bytes(), yaml.CSafeLoader)["selectors"]
            chosen = [each for each in known if (each["name"] == name if name else each.get("default"))]
            # One selector may be built from others.
            used = known if "selector" in json.dumps(chosen, default=str) else chosen
            return json.dumps([each["definition"] for each in used], default=str)
        except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
            # dbt explains a broken file better.
            return ""

    @cached_property
    def packages_folder(self) -> Path:
        config = self.config if self.has_files else {}
        return self.folder / with_variables(config.get("packages-install-path") or "dbt_packages")

    @cached_property
    def dotenv(self) -> dict[str, str] | None:
        """The nearest `.env`, which fills the gaps of dbt's environment from 1.12 on. None if no such dbt is here."""
        files = (folder / ".env" for folder in (self.folder, *self.folder.parents))
        if not (file := next((each for each in files if os.access(each, os.R_OK) and each.is_file()), None)):
            return {}
        try:
            installation = Path(self.find_executable()).resolve().parents[1]
        except ArgumentError:
            return None
        if any(
            re.match(r"dbt_core-1\.(9|10|11)\.", each.name) for each in installation.glob("lib/*/*-packages/dbt_core-*")
        ):
            return None
        from dotenv import dotenv_values

        return {name: value for name, value in dotenv_values(file).items() if value is not None}

    def read_target(self, profiles: Path, environ: Mapping[str, str]) -> tuple[str, dict[str, Any]] | None:
        """The name and the settings of the target that dbt will take from this file, where that can be told."""
        try:
            document = yaml.load(profiles.read_bytes(), yaml.CSafeLoader)
            name = self.profile or dbt_setting(environ, "PROFILE") or with_variables(self.config["profile"], environ)
            default = with_variables(document[name].get("target", "default"), environ)
            target = self.target or dbt_setting(environ, "TARGET") or default
            settings = document[name]["outputs"][target]
            return target, settings | {"type": with_variables(settings["type"], environ)}
        except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
            # dbt explains a broken profile better.
            return None

    def profiles_file(self, environ: Mapping[str, str]) -> Path:
        if self.profiles_dir:
            return self.profiles_dir / "profiles.yml"
        own = self.folder / "profiles.yml"
        elsewhere = dbt_setting(environ, "PROFILES_DIR") or Path.home() / ".dbt"
        return own if own.exists() else self.folder / elsewhere / own.name

    def find_executable(self) -> str:
        if self.executable:
            found = shutil.which(self.executable)
            problem = f"There is no dbt at {self.executable}. Correct 'executable'"
        else:
            found = shutil.which("dbt", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}")
            problem = "There is no dbt beside this Python or on PATH. Install it or set 'executable'"
        if not found:
            advice = "Loading a DAG needs no dbt once `dagwright dbt prepare` has stored the project's graph"
            raise ArgumentError(f"{problem}. {advice}.", "executable" if self.executable else "project_dir")
        return str(Path(found).absolute())


def names_freshness(word: str) -> bool:
    return "source_status:" in word


def dbt_setting(environ: Mapping[str, str], name: str) -> str | None:
    """One of dbt's own variables, which have had two names since dbt 1.11."""
    return environ.get(f"DBT_ENGINE_{name}") or environ.get(f"DBT_{name}")


def read_project_file(folder: Path) -> dict[str, Any]:
    file = folder / "dbt_project.yml"
    if not file.is_file():
        raise ArgumentError(f"{folder} is not a dbt project: it has no dbt_project.yml.", "project_dir")
    try:
        config = yaml.load(file.read_bytes(), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise ArgumentError(f"{file} is not valid YAML: {error}", "project_dir") from None
    if not isinstance(config, dict):
        raise ArgumentError(f"{file} must be a mapping with the project's name.", "project_dir")
    return config


def source_folders(config: Mapping[str, Any], setting: str) -> list[str]:
    folders = config.get(setting) or [SOURCE_FOLDERS[setting]]
    return [with_variables(folder) for folder in (folders if isinstance(folders, list) else [folders])]


def with_variables(value: object, environ: Mapping[str, str] = os.environ) -> str:
    """Fill `env_var()` in, as dbt does in its settings. Text that needs more than that stands for itself."""
    text = str(value)
    if "{" not in text:
        return text
    try:
        template = SandboxedEnvironment(undefined=StrictUndefined).from_string(text)
        return template.render(env_var=lambda name, default="": environ.get(name, default))
    except TemplateError:
        return text
