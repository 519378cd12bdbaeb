"""What a request may ask of a worker. Whoever can write to the queue gets the registered project, and nothing else."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NoReturn

from dagwright.dbt.flags import check_flags, flag_name, read_command
from dagwright.dbt.graph.fingerprint import Fingerprint, variables_in
from dagwright.dbt.project import Project
from dagwright.dbt.run.results import DbtError
from dagwright.dbt.run.runner import RunRequest

# None of these names a file, or brings code of its own.
_FLAGS = frozenset(
    {
        *("--fail-fast", "-x", "--empty", "--sample", "--store-failures", "--favor-state", "--export-saved-queries"),
        *("--warn-error", "--warn-error-options", "--partial-parse", "--static-parser", "--version-check", "--print"),
        *("--cache-selected-only", "--populate-cache", "--use-fast-test-edges", "--debug", "-d"),
        *("--args", "--static", "--compile", "--empty-catalog", "--select", "-s", "--exclude", "--selector"),
        *("--resource-type", "--exclude-resource-type", "--indirect-selection"),
    }
)
# These steer dbt or its Python, also in a project that happens to read them.
_STEERING = re.compile(
    r"DBT_(ENGINE_.*|TARGET.*|PROFILE.*|PROJECT_DIR|.*STATE.*|LOG_.*|.*RESOURCE_TYPES|INDIRECT_SELECTION|PARTIAL_.*)"
    r"|PYTHON.*|LD_.*|DYLD_.*|PATH|HOME"
)
_JINJA = re.compile(r"\{[{%]")


class Permissions:
    def __init__(
        self,
        own_env: Mapping[str, str],
        commands: Sequence[str | Sequence[str]],
        allowed_env: Sequence[str],
        allowed_flags: Sequence[str],
    ) -> None:
        for name, given in (("commands", commands), ("allowed_env", allowed_env), ("allowed_flags", allowed_flags)):
            if isinstance(given, str):
                raise ValueError(f"'{name}' takes a list: [{given!r}].")
        self._own_env, self._env = own_env, allowed_env
        self._commands = [read_command(each) for each in commands]
        self._flags = _FLAGS | {flag_name(each) for each in allowed_flags}

    def check(self, request: RunRequest, project: Project, environ: Mapping[str, str]) -> None:
        """`environ` is the worker's own."""
        fingerprint = Fingerprint(project, environ)
        if request.code not in (None, fingerprint.code):
            raise DbtError(
                f"The worker's dbt project {project.folder} differs from the one that the DAG was made from. "
                "Deploy the same version to both, after `dbt deps` and `dagwright dbt prepare`."
            )
        if request.profile not in (None, project.profile or project.config.get("profile")):
            _refuse(f"the profile {request.profile!r}", "profile")
        if project.target and request.target not in (None, project.target):
            _refuse(f"the target {request.target!r}", "target")
        self._check_words(request)
        self._check_env(request, project, environ, fingerprint)
        for key, values in (("vars", request.variables), ("env", request.env)):
            if any(map(_JINJA.search, _texts(values))):
                raise DbtError(f"The worker refuses Jinja in the rendered '{key}', because dbt would run it as code.")

    def _check_words(self, request: RunRequest) -> None:
        is_command, rest = request.action == "command", []
        if is_command:
            known = [each for each in self._commands if request.command[: len(each)] == each]
            if not known:
                _refuse(f"the command `{' '.join(request.command[:2])}`", "commands")
            rest = request.command[max(map(len, known)) :]
        words = [*rest, *request.flags]
        check_flags("flags", words, of_command=is_command)
        # A loose word would go to whichever flag or command stands before it.
        if request.flags and not flag_name(request.flags[0]):
            _refuse(f"the flag {request.flags[0]!r}", "allowed_flags")
        for name in filter(None, map(flag_name, words)):
            if name not in self._flags:
                _refuse(f"the flag {name}", "allowed_flags")
        for node in request.graph.nodes.values():
            if node.selector.startswith("-"):
                raise DbtError(f"The worker refuses {node.selector!r} as the selector of a node.")

    def _check_env(
        self, request: RunRequest, project: Project, environ: Mapping[str, str], fingerprint: Fingerprint
    ) -> None:
        profiles = project.profiles_file(environ)
        places = {key: value for key, value in project.config.items() if re.search(r"^profile$|-paths?$", str(key))}
        # With these, a request could send the worker's password to another host, or load other code.
        kept = variables_in(profiles.read_bytes() if profiles.is_file() else b"")
        kept |= variables_in(json.dumps(places, default=str).encode())
        for name in request.env:
            is_free = name in fingerprint.variables and not (
                name in kept or name in environ or _STEERING.fullmatch(name)
            )
            if name in self._own_env or not (is_free or any(fnmatchcase(name, each) for each in self._env)):
                _refuse(f"the variable {name} in 'env'", "env" if name in self._own_env else "allowed_env")


def _refuse(what: str, argument: str) -> NoReturn:
    raise DbtError(f"The worker refuses {what}. See '{argument}' in its worker.dbt(...).")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in (*value, *value.values()) if isinstance(value, Mapping) else value:
            yield from _texts(each)
