"""A private folder and an environment in which dbt is started, once or several times."""

from __future__ import annotations

import contextlib
import json
import logging
import math
import os
import re
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from dagwright.dbt.cache import cache_folder, digest, keep, open_lock, scratch_folder, try_to_take
from dagwright.dbt.graph.fingerprint import variables_in
from dagwright.dbt.profiles import profiles_document
from dagwright.dbt.project import Project, with_variables
from dagwright.dbt.run import launcher
from dagwright.dbt.run.process import DbtProcess, Event
from dagwright.dbt.run.results import DbtError
from dagwright.secrets.policy import is_guessable, is_secret_name

log = logging.getLogger(__name__)

_SAVED_PARSE = "partial_parse.msgpack"
SECRET_PREFIX = "DBT_ENV_SECRET"
# What dbt writes in place of each such variable's value, wherever it occurs in a line: in ids and JSON's keys too.
SCRUBBED = "*****"
# The event that carries a node's result is logged at the debug level. dbt 1 and 2 share no word for "no log file".
_LOGGING = ("--log-format=json", "--log-level=debug", "--log-level-file=error", "--no-quiet")
_WITHOUT_TARGET = ("debug", "deps")
# The second form is what installers write where the path is long.
_INTERPRETER = re.compile(
    rb"#!(?:/bin/sh\n'''exec' ['\"]?|/usr/bin/env )?((?:/[^\n'\"]*/)?python[\d.]*)['\"]?"
    rb'( -[A-Za-z]+)?(?:\s*\n| "\$0")'
)


@dataclass
class Workspace:
    project: Project
    variables: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, Any] = field(default_factory=dict)
    # Settings that take the place of profiles.yml.
    warehouse: dict[str, Any] | None = field(default=None, repr=False)
    # The secrets in `variables`, which every user of the machine could read on a command line.
    secrets: Collection[str] = field(default=(), repr=False)
    # dbt's own variables without their prefix, such as STATE. They win over `env`.
    settings: Mapping[str, str] = field(default_factory=dict)
    # What each process finds in its target folder, by name.
    target_files: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: Path = field(init=False)
    profiles: Path = field(init=False)
    environ: dict[str, str] = field(init=False, repr=False)
    # Of the latest process.
    exit_code: int | None = field(default=None, init=False)
    target: Path = field(init=False)

    def __enter__(self) -> Workspace:
        self._executable = self.project.find_executable()
        self._process: DbtProcess | None = None
        self._stopped = False
        # dbt 2 warns of the flag for colours, which `--warn-error` would make an error.
        self.environ = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", **os.environ, "DBT_USE_COLORS": "false"}
        self.environ |= {name: "" if value is None else str(value) for name, value in self.env.items()}
        for name, value in self.settings.items():
            self.environ[f"DBT_ENGINE_{name}" if f"DBT_ENGINE_{name}" in self.dbt_environ else f"DBT_{name}"] = value
        self.profiles = self.project.profiles_file(self.dbt_environ)
        with contextlib.ExitStack() as stack:
            self.folder, self._folder_lock = stack.enter_context(scratch_folder())
            stack.callback(self._close_process)
            if self.warehouse is not None:
                self._write_profile(self.warehouse)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def dbt_environ(self) -> dict[str, str]:
        return (self.project.dotenv or {}) | self.environ

    def scrubbed(self, text: str) -> str:
        """`text` as dbt logs it."""
        for name, value in self.dbt_environ.items():
            if name.startswith(SECRET_PREFIX) and value.strip():
                text = text.replace(value, SCRUBBED)
        return text

    def stop(self) -> None:
        """Make `run` end with an error. Safe in a signal handler."""
        self._stopped = True
        if self._process:
            self._process.interrupt()

    def run(
        self,
        arguments: Sequence[str],
        *,
        project_dir: Path | None = None,
        connects: bool = True,
        deadline: float = math.inf,
    ) -> Iterator[list[Event]]:
        """Start dbt with a target folder of its own, and yield its events."""
        project_dir = project_dir or self.project.folder
        self.target = Path(tempfile.mkdtemp(dir=self.folder))
        for name, text in self.target_files.items():
            (self.target / name).write_text(text, "utf-8")
        options = self._options()
        saved_parse = cache_folder("parses") / digest(project_dir, self._executable, options, self._profile_values())
        launch, environ = self._launch(), self.environ
        if self.secrets and launch:
            environ = environ | {launcher.HIDDEN_OPTION: options.pop()}
        command = [*launch, self._executable, *arguments, *options, *_LOGGING, f"--project-dir={project_dir}"]
        command += [f"--profiles-dir={self.profiles.parent}", f"--log-path={self.target}"]
        command += [] if arguments[0] in _WITHOUT_TARGET else [f"--target-path={self.target}"]
        with self._turn(connects) as locks:
            earlier_parse = None
            with contextlib.suppress(FileNotFoundError):
                earlier_parse = saved_parse.read_bytes()
                (self.target / _SAVED_PARSE).write_bytes(earlier_parse)
            # Relative paths in a profile start at the real project, also when dbt is given a mirror.
            self._process = process = DbtProcess(
                command, cwd=self.project.folder, env=environ, scratch=self.folder, locks=locks
            )
            try:
                for events in process.events(deadline):
                    self._check_stopped()
                    yield events
            finally:
                self._close_process()
        self.exit_code = process.exit_code
        new_parse = self.target / _SAVED_PARSE
        if self.exit_code in (0, 1) and new_parse.exists() and (content := new_parse.read_bytes()) != earlier_parse:
            keep(saved_parse, content)

    def _launch(self) -> list[str]:
        """The words before dbt's path: its own Python and our launcher, if it is a Python script."""
        with Path(self._executable).open("rb") as script:
            python = _INTERPRETER.match(script.read(1000))
        if python:
            return [*(os.fsdecode(word).strip() for word in python.groups() if word), launcher.__file__]
        # A word such as "ETH" under the name `token` is more likely no secret.
        if not all(map(is_guessable, self.secrets)):
            raise DbtError(
                f"'vars' hold a secret, and {self._executable} would show it on its command line. "
                "Pass it in 'env', and read it with env_var()."
            )
        return []

    def _options(self) -> list[str]:
        values = {
            "profile": self.project.profile,
            "target": self.project.target,
            "vars": json.dumps(self.variables, default=str, ensure_ascii=False) if self.variables else None,
        }
        return [f"--{name}={value}" for name, value in values.items() if value]

    def _profile_values(self) -> list[str | None]:
        """dbt parses afresh for each warehouse, so each has its own saved parse."""
        names = variables_in(self.profiles.read_bytes()) if self.profiles.is_file() else {}
        return [str(self.project.profiles_dir), *(self.environ.get(n) for n in names if not is_secret_name(n))]

    def _write_profile(self, warehouse: dict[str, Any]) -> None:
        profile = self.project.profile or with_variables(self.project.config.get("profile") or "default", self.environ)
        target = self.project.target or "default"
        text, environ = profiles_document(profile, target, warehouse)
        self.project = replace(self.project, profile=profile, target=target)
        self.profiles = self.folder / "profiles.yml"
        self.profiles.write_text(text, encoding="utf-8")
        self.environ |= environ

    @contextlib.contextmanager
    def _turn(self, connects: bool) -> Iterator[list[int]]:
        """Wait until no other dbt uses the same DuckDB file. Yield the locks that are to last as long as dbt."""
        lock = lock_for(self.project, self.profiles, self.dbt_environ) if connects else None
        with lock or contextlib.nullcontext():
            if lock and not try_to_take(lock):
                log.info("Waiting for another dbt process to close the DuckDB file.")
                while not try_to_take(lock):
                    self._check_stopped()
                    time.sleep(0.1)
            self._check_stopped()
            yield [self._folder_lock, *([lock.fileno()] if lock else [])]

    def _check_stopped(self) -> None:
        if self._stopped:
            raise DbtError("dbt was stopped, because its task was.")

    def _close_process(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()


def complaint(events: Sequence[Event]) -> str:
    """What dbt said about its own failure."""
    errors = [event.message for event in events if event.level == "error" and event.name != "MainStackTrace"]
    return "\n".join(errors or [event.message for event in events if event.name == "Output"][-20:]).strip()


def lock_for(project: Project, profiles: Path, environ: Mapping[str, str]) -> IO[bytes] | None:
    """Open the lock of the DuckDB file that dbt is about to use, if it is about to use one."""
    _, target = project.read_target(profiles, environ) or ("", {})
    if target.get("type") != "duckdb":
        return None
    path = with_variables(target.get("path", ":memory:"), environ)
    if path.startswith((":memory:", "md:", "motherduck:")):
        return None
    return open_lock(digest(os.path.realpath(project.folder / path)))
