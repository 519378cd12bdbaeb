"""Carries out a request with the dbt of this machine."""

import json
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from dagwright.dbt.cache import scratch_folder
from dagwright.dbt.event_time import is_left_to_dbt
from dagwright.dbt.project import Project
from dagwright.dbt.run.artifacts import write_state
from dagwright.dbt.run.choosing import EMPTY_STATE, choose
from dagwright.dbt.run.execution import Execution
from dagwright.dbt.run.graph_check import GraphCheck
from dagwright.dbt.run.results import DbtError
from dagwright.dbt.run.runner import Log, Runner, RunRequest, Update
from dagwright.dbt.run.workspace import Workspace

_ARTIFACTS = ("manifest.json", "run_results.json", "sources.json", "catalog.json", "index.html")


class LocalRunner(Runner):
    """`warehouse` is the target that takes the place of profiles.yml, if any."""

    def __init__(self, project: Project, log: Log, warehouse: dict[str, Any] | None = None) -> None:
        self._project, self._log, self._warehouse = project, log, warehouse
        self._workspace: Workspace | None = None

    def stop(self) -> None:
        if self._workspace:
            self._workspace.stop()

    def run(self, request: RunRequest) -> Generator[Update, None, None]:
        project = replace(
            self._project,
            selection=request.selection,
            profile=request.profile or self._project.profile,
            target=request.target or self._project.target,
        )
        with ExitStack() as stack:
            settings = {}
            if request.state is not None:
                settings = _state_settings(request, stack.enter_context(scratch_folder())[0])
            wide = replace(project, selection=project.widest_selection)
            workspace = Workspace(wide, request.variables, request.env, self._warehouse, request.secrets, settings)
            self._workspace = stack.enter_context(workspace)
            if request.sql is not None:
                GraphCheck(workspace, request.graph, [], request.ignored_types, builds_all=False).check_sql(request.sql)
            if request.action == "choose":
                choice, manifest = choose(workspace, request, self._log)
                # No other dbt process will leave a manifest for the next run to compare with.
                is_idle = request.wants_files and choice.selected == []
                yield Update(choice=choice, files={"manifest.json": json.dumps(manifest)} if is_idle else {})
            else:
                yield from self._execute(workspace, request)

    def _execute(self, workspace: Workspace, request: RunRequest) -> Iterator[Update]:
        ended: list[Update] = []

        def keep(target: Path) -> None:
            if request.wants_files:
                files = (target / name for name in _ARTIFACTS)
                ended.append(Update(files={each.name: each.read_text("utf-8") for each in files if each.exists()}))

        gives_way = request.window_is_default and is_left_to_dbt(workspace.dbt_environ)
        execution = Execution(
            workspace,
            request.graph,
            self._log,
            full_refresh=request.full_refresh,
            threads=request.threads,
            window=None if gives_way else request.window,
            ignored_types=request.ignored_types,
            flags=request.flags,
            keep=keep,
        )
        if request.action == "hooks":
            for kind in request.hooks:
                execution.run_hooks(kind)
            return
        if request.action == "command":
            batches = execution.run_command([*request.command, *request.selection.arguments()])
        else:
            nodes = [request.graph.nodes[each] for each in request.nodes]
            batches = execution.run(nodes, request.hooks, request.as_selected, request.tests_last)
        try:
            for results in batches:
                if results or request.action == "nodes":
                    yield Update(results)
                while ended:
                    yield ended.pop(0)
        except DbtError:
            yield from ended
            raise
        yield from ended


def _state_settings(request: RunRequest, folder: Path) -> dict[str, str]:
    state = write_state(EMPTY_STATE | (request.state or {}), folder)
    settings = {"STATE": str(state.compared)} | ({"DEFER": "true"} if request.defer else {})
    # `dbt clone` takes its tables from there too.
    defers = request.defer or request.command[:1] == ["clone"]
    return settings | {"DEFER_STATE": str(state.deferred_to)} if defers else settings
