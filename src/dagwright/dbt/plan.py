"""What all the tasks of one dbt task group share."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, get_args

from dagwright.compat.sdk import XComArg
from dagwright.compat.version import needs
from dagwright.dbt.event_time import EventTime
from dagwright.dbt.flags import read_command, read_flags
from dagwright.dbt.graph.model import DbtNode, Graph, HookKind
from dagwright.dbt.graph_store import PrebuiltManifest
from dagwright.dbt.project import Project, dbt_setting, read_project_file
from dagwright.dbt.settings import as_only, as_truth, is_known_later
from dagwright.language.extension import ArgumentError

WarningCallback = Callable[[Any], Any]


@dataclass(frozen=True)
class Remote:
    """The name under which a worker has registered the project, and how to reach it."""

    worker: str
    queue_url: str | None = field(repr=False)
    aws_conn_id: str | None
    queue_timeout: timedelta

    @classmethod
    def checked(cls, worker: str, queue_url: str | None, aws_conn_id: str | None, timeout: timedelta | None) -> Remote:
        from dagwright.dbt.run.wire import job_name
        from dagwright.offload.queues import Refused, check_url

        if obstacle := needs("dbt on a worker", (3, 3)):
            raise ArgumentError(obstacle, "worker")
        job_name(worker)
        try:
            if queue_url is not None:
                check_url(queue_url)
        except Refused as refusal:
            raise ArgumentError(str(refusal), "queue_url") from None
        if timeout is not None and not (isinstance(timeout, timedelta) and timeout > timedelta()):
            raise ArgumentError("'queue_timeout' must be a duration above 0.", "queue_timeout")
        return cls(worker, queue_url, aws_conn_id, timeout or timedelta(hours=1))


@dataclass(eq=False)
class DbtPlan:
    project: Project
    graph: Graph
    group_id: str = ""
    remote: Remote | None = None
    # A digest of the project that the graph was made from, where that is known.
    code: str | None = None
    manifest: PrebuiltManifest | None = None
    assets: str = "nodes"
    state_conn_id: str | None = None
    artifacts_conn_id: str | None = None

    # These hold templates and other tasks' outputs. Airflow stores none of them, as they are no template fields.
    profile_args: Mapping[str, Any] | None = field(default=None, repr=False)
    event_time: EventTime = "auto"
    flags: Any = field(default=None, repr=False)
    command: Any = field(default=None, repr=False)
    only: Any = None
    state: Any = None
    defer: Any = False
    artifacts: Any = None

    # The resource types that the DAG leaves out on purpose.
    ignored_types: frozenset[str] = frozenset()
    # The hooks that a task's dbt process runs. The others have tasks of their own.
    hooks: frozenset[HookKind] = frozenset(get_args(HookKind))
    # The tasks that run the on-run-end hooks, if there are any.
    end_tasks: tuple[str, ...] = ()
    # By task id: the nodes that the task stands for, and the task whose dbt process builds them.
    work: dict[str, list[DbtNode]] = field(default_factory=dict)
    builders: dict[str, str] = field(default_factory=dict)
    # By unique id: the task that runs a node, or what a converter made for it.
    made_for: dict[str, Any] = field(default_factory=dict, repr=False)
    # By the unique id of a test that is a part of another node's task.
    warning_callbacks: dict[str, WarningCallback] = field(default_factory=dict)

    # The task that decides what a run selects, where runs can differ in that.
    chooser: str | None = None
    # By task id: the nodes for which a converter made or returned the task.
    converted: dict[str, list[DbtNode]] = field(default_factory=dict)
    # The tasks that Airflow starts after a skip, and that decide for themselves whether to pass it on.
    judge_skips: set[str] = field(default_factory=set)

    def __deepcopy__(self, memo: dict[int, Any]) -> DbtPlan:
        return self

    def check(self, env: Any) -> None:
        """Refuse what is wrong with the templated keys as far as they are written out. A task checks the rest."""
        for key in ("state", "artifacts"):
            if (location := getattr(self, key)) is not None and not is_known_later(location):
                from dagwright.dbt.storage import check_location

                check_location(key, str(location))
        if isinstance(self.flags, list | tuple):
            read_flags(["-x" if is_known_later(each) else each for each in self.flags], of_command=bool(self.command))
        elif not is_known_later(self.flags):
            read_flags(self.flags, of_command=bool(self.command))
        if not is_known_later(self.only):
            as_only(self.only)
        if not is_known_later(self.defer):
            as_truth(self.defer, "defer")
        if self.command is not None:
            self._check_command()
        may_have_state = self.state is not None or self.remote or is_known_later(env)
        if self.project.selection.names_state and not (
            may_have_state or dbt_setting(os.environ | (env or {}), "STATE")
        ):
            raise ArgumentError("This selector compares with an earlier run. Name its artifacts in 'state'.", "select")

    def _check_command(self) -> None:
        if isinstance(self.command, list | tuple):
            read_command(["later" if is_known_later(each) else each for each in self.command])
        elif not is_known_later(self.command):
            read_command(self.command)
        if self.project.selection and self.project.selects_by_freshness:
            raise ArgumentError("A 'command' cannot select by 'source_status:'. Use 'execution: single'.", "command")
        if not self.remote:
            read_project_file(self.project.folder)

    def has_hooks(self, *kinds: HookKind) -> bool:
        return any(hook.kind in kinds for hook in self.graph.hooks)

    @property
    def is_narrowed(self) -> bool:
        """Whether a run may build less than the whole graph."""
        return self.only is not None or self.selects_by_state

    @cached_property
    def selects_by_state(self) -> bool:
        selection = self.project.selection
        # Without the project's files, nobody can tell what its selectors read.
        is_unknown = self.state is not None and not selection.select and not self.project.has_files
        return is_unknown or selection != self.project.widest_selection

    @cached_property
    def outputs(self) -> list[Any]:
        """The templated values that hold another task's output."""
        values = (self.profile_args, self.event_time, self.flags, self.command, self.only, self.state, self.defer)
        return [value for value in (*values, self.artifacts) if any(XComArg.iter_xcom_references(value))]
