"""Asking dbt for a project's manifest and for what a selection selects. No warehouse is contacted."""

from __future__ import annotations

import contextlib
import json
import logging
import math
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from dagwright.dbt.graph.fingerprint import variables_in
from dagwright.dbt.graph.manifest import everything
from dagwright.dbt.graph.model import PLACE
from dagwright.dbt.profiles import PLACEHOLDER
from dagwright.dbt.project import BY_STATE
from dagwright.dbt.run.process import Event
from dagwright.dbt.run.results import DbtError
from dagwright.dbt.run.workspace import SCRUBBED, SECRET_PREFIX, Workspace, complaint
from dagwright.dbt.settings import as_mapping
from dagwright.language.extension import ArgumentError
from dagwright.secrets.policy import environment_secrets, is_guessable, secrets_in
from dagwright.secrets.redaction import Redactor

if TYPE_CHECKING:
    from dagwright.dbt.graph_store import GraphRequest

log = logging.getLogger(__name__)

_LIST = ("ls", "--output=json", "--output-keys=unique_id", "--write-json")
_REQUIRED_VAR = re.compile(r"Required var '([^']+)'")
_SOME_DAY = datetime(2000, 1, 1, tzinfo=timezone.utc)
_SOME_RUN = {
    "ds": "2000-01-01",
    "ds_nodash": "20000101",
    "ts": _SOME_DAY.isoformat(),
    "ts_nodash": "20000101T000000",
    "run_id": "parse",
    "macros": SimpleNamespace(datetime=datetime, timedelta=timedelta, ds_add=lambda day, _: day),
    **dict.fromkeys(("logical_date", "data_interval_start", "data_interval_end"), _SOME_DAY),
}


def list_nodes(
    workspace: Workspace, deadline: float = math.inf, *, must_match: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """Return the manifest and the selected ids, for a workspace that has not been entered.

    With `must_match`, a selector that finds nothing in the whole project is taken for a mistake.
    """
    with workspace:
        events = _list(workspace, deadline)
        manifest = json.loads((workspace.target / "manifest.json").read_bytes())
    if any(event.message.startswith("{") and SCRUBBED in event.message for event in events):
        # A secret is a part of some id. Listing needs the secrets to exist, not to be right.
        stand_ins = {name: f"{PLACEHOLDER}-secret" for name in workspace.dbt_environ if name.startswith(SECRET_PREFIX)}
        with replace(workspace) as workspace:
            workspace.environ |= stand_ins
            events = _list(workspace, deadline)
    for event in events:
        if event.name == "NoNodesForSelectionCriteria" and not BY_STATE.search(str(event.data.get("spec_raw"))):
            if must_match:
                raise DbtError(f"{event.message}. Try it with `dbt ls`.")
            log.warning("%s: %s", workspace.project.folder, event.message)
    listed = [json.loads(event.message) for event in events if event.message.startswith('{"unique_id"')]
    if SCRUBBED in str(listed):
        raise DbtError(f"dbt hides a part of a node's name, which is also the value of a {SECRET_PREFIX} variable.")
    # `dbt ls` also lists what `dbt build` passes over. dbt 2's manifest does not tell an empty file.
    is_dbt_1 = str(manifest["metadata"].get("dbt_version")).startswith("1.")
    passed_over = manifest["nodes"].keys() - everything(manifest) if is_dbt_1 else ()
    return manifest, [each["unique_id"] for each in listed if each["unique_id"] not in passed_over]


def _list(workspace: Workspace, deadline: float) -> list[Event]:
    batches = workspace.run([*_LIST, *workspace.project.selection.arguments()], connects=False, deadline=deadline)
    events = [event for batch in batches for event in batch]
    if workspace.exit_code != 0 or not (workspace.target / "manifest.json").exists():
        raise DbtError(complaint(events) or f"It exited with code {workspace.exit_code}.")
    return events


def list_before_any_run(
    request: GraphRequest, required_env: Mapping[str, bool], deadline: float
) -> tuple[dict[str, Any], list[str]]:
    """`list_nodes` where templates have no run to be rendered for."""
    project = replace(request.project, selection=request.project.widest_selection)
    names = _SOME_RUN | {"params": request.params}
    known_env, variables = _known("env", request.env, names), _known("vars", request.variables, names)
    warehouse = request.warehouse(project, _rendered(request.profile_args, names, fill=True))
    environ = (project.dotenv or {}) | os.environ | known_env
    # Parsing needs the variables that have no default to exist, not to be right.
    wanted = [name for name, required in required_env.items() if required and _may_hold(request.env, name)]
    profiles = project.profiles_file(environ)
    if warehouse is None and profiles.is_file():
        wanted += [name for name, required in variables_in(profiles.read_bytes()).items() if required]
    env = {name: environ.get(name, PLACEHOLDER) for name in wanted} | known_env
    secrets = {
        each for each in environment_secrets() | secrets_in([variables, env, warehouse]) if not is_guessable(each)
    }
    in_vars = secrets_in(variables) | Redactor(secrets).found_in(str(variables))
    while True:
        try:
            manifest, selected = list_nodes(Workspace(project, variables, env, warehouse, in_vars), deadline)
            return _without_made_up_places(manifest), selected
        except DbtError as error:
            # The same holds for vars, but only dbt knows which of them have no default.
            missing = [name for name in _REQUIRED_VAR.findall(str(error)) if _may_hold(request.variables, name)]
            if not missing or missing[0] in variables:
                said = Redactor(secrets).text(str(error))
                advice = "Correct that, and try it with `dbt ls` in the project's folder."
                raise ArgumentError(f"dbt could not parse {project.folder}:\n{said}\n{advice}", "project_dir") from None
            variables[missing[0]] = PLACEHOLDER


def _may_hold(given: object, name: str) -> bool:
    return name in given if isinstance(given, Mapping) else True


def _known(key: str, given: Any, names: Mapping[str, Any]) -> dict[str, Any]:
    """What can be told of `vars` or `env`, which may be one template or output as a whole."""
    if isinstance(given, Mapping):
        return _rendered(given, names)
    try:
        return as_mapping(key, given, _rendered({key: given}, names).get(key, {}))
    except ArgumentError:
        return {}


def _without_made_up_places(manifest: dict[str, Any]) -> dict[str, Any]:
    """A converter must not be told of a table that does not exist."""
    for section in ("nodes", "sources", "functions"):
        for entry in manifest.get(section, {}).values():
            for name in PLACE:
                if PLACEHOLDER in str(entry.get(name)):
                    del entry[name]
    return manifest


def _rendered(values: Mapping[str, Any], names: Mapping[str, Any], *, fill: bool = False) -> dict[str, Any]:
    """Leave out the values that need more than `names`, so that the project's default holds. Or `fill` them."""
    jinja = SandboxedEnvironment(undefined=StrictUndefined)

    def rendered(value: Any) -> Any:
        if isinstance(value, Mapping):
            return _rendered(value, names, fill=True) if fill else {key: rendered(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [rendered(each) for each in value]
        if hasattr(value, "resolve") and not isinstance(value, os.PathLike):
            raise LookupError("another task's output")
        return jinja.from_string(value).render(names) if isinstance(value, str) else value

    known = dict.fromkeys(values, PLACEHOLDER) if fill else {}
    for name, value in values.items():
        # A template is the user's code, and may raise anything when it is given a made-up run.
        with contextlib.suppress(Exception):
            known[name] = rendered(value)
    return known
