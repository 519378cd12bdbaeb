"""Asking dbt for a project's manifest and for what a selection selects."""

from __future__ import annotations

import contextlib
import json
import logging
import os
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace
from typing import Any

from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from dagwright.dbt.fingerprint import variables_in
from dagwright.dbt.nodes import PLACE
from dagwright.dbt.profiles import PLACEHOLDER
from dagwright.dbt.project import Project
from dagwright.dbt.workspace import Workspace, complaint
from dagwright.spec.extension import ArgumentError

log = logging.getLogger(__name__)

_LIST = ("ls", "--output=json", "--output-keys=unique_id", "--write-json")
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


def ask_dbt(
    project: Project,
    variables: Mapping[str, Any],
    env: Mapping[str, Any],
    *,
    warehouse: dict[str, Any] | None,
    required_env: Mapping[str, bool],
    timeout: float | None,
) -> tuple[dict[str, Any], list[str]]:
    """Return the manifest and the selected ids. No warehouse is contacted."""
    known_env = _before_any_run(env)
    # Parsing needs the variables that have no default to exist, not to be right.
    wanted = [name for name in env if required_env.get(name)]
    profiles = project.profiles_file(os.environ | known_env)
    if warehouse is None and profiles.is_file():
        wanted += [name for name, required in variables_in(profiles.read_bytes()).items() if required]
    fillers = {name: PLACEHOLDER for name in wanted if name not in os.environ}

    with Workspace(project, _before_any_run(variables), fillers | known_env, warehouse) as workspace:
        try:
            batches = workspace.run([*_LIST, *project.selection.arguments()], connects=False, timeout=timeout)
            events = [event for batch in batches for event in batch]
        except TimeoutError:
            raise ArgumentError(
                f"dbt did not finish parsing {project.folder} in {timeout:g} s, and Airflow cannot wait longer for a "
                "DAG file. Run `dagwright dbt prepare` on the DAG folder before you deploy, or raise "
                "[core] dagbag_import_timeout.",
                "project_dir",
            ) from None
        manifest = workspace.target / "manifest.json"
        if workspace.exit_code != 0 or not manifest.exists():
            said = complaint(events) or f"It exited with code {workspace.exit_code}."
            advice = "Correct that, and try it with `dbt ls` in the project's folder."
            raise ArgumentError(f"dbt could not parse {project.folder}:\n{said}\n{advice}", "project_dir")
        for event in events:
            if event.name == "NoNodesForSelectionCriteria":
                log.warning("%s: %s", project.folder, event.message)
        listed = [json.loads(event.message) for event in events if event.message.startswith('{"unique_id"')]
        return _without_made_up_places(json.loads(manifest.read_bytes())), [each["unique_id"] for each in listed]


def _without_made_up_places(manifest: dict[str, Any]) -> dict[str, Any]:
    """A converter must not be told of a table that does not exist."""
    for section in ("nodes", "sources", "functions"):
        for entry in manifest.get(section, {}).values():
            for name in PLACE:
                if PLACEHOLDER in str(entry.get(name)):
                    del entry[name]
    return manifest


def _before_any_run(values: Mapping[str, Any]) -> dict[str, Any]:
    """Fill templates in with some date. Leave out those that need more, so that the project's default holds."""
    jinja = SandboxedEnvironment(undefined=StrictUndefined)

    def filled(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: filled(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [filled(each) for each in value]
        if hasattr(value, "resolve") and not isinstance(value, os.PathLike):
            raise LookupError("another task's output")
        return jinja.from_string(value).render(_SOME_RUN) if isinstance(value, str) else value

    known = {}
    for name, value in values.items():
        # A template is the user's code, and may raise anything when it is given a made-up run.
        with contextlib.suppress(Exception):
            known[name] = filled(value)
    return known
