"""A dbt project as a task group or as a whole DAG."""

from __future__ import annotations

import inspect
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from dagwright.common.garbage import without_collection
from dagwright.compat.sdk import DAG, TaskGroup, conf
from dagwright.compat.tasks import is_mapped_group, object_storage_path
from dagwright.compat.version import HAS_STATE_STORES
from dagwright.dbt import settings
from dagwright.dbt.event_time import EventTime, check_event_time
from dagwright.dbt.graph.model import DbtNode, Graph
from dagwright.dbt.graph_store import GraphRequest, PrebuiltManifest, prepare_commands
from dagwright.dbt.plan import DbtPlan, Remote
from dagwright.dbt.project import Project, Selection
from dagwright.dbt.tasks.group_cycles import break_group_cycles
from dagwright.dbt.tasks.layout import Layout, as_function, by_resource_type
from dagwright.dbt.tasks.stages import assign_processes
from dagwright.language.extension import ArgumentError, ArgumentsOf, TaskTemplate
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import suggest
from dagwright.language.values.reading import Slot
from dagwright.language.values.scalar_shapes import Location


class _Program(Location):
    """As in a shell, a name without a slash is looked for on PATH and not beside the file."""

    def read(self, node: Node, slot: Slot) -> Any:
        return node.text if node.text and "/" not in node.text else super().read(node, slot)


Executable = Annotated[str | Path, _Program(as_text=True)]
OperatorArguments = Annotated[Mapping[str, Any], ArgumentsOf("dagwright.dbt.DbtNodeOperator")]
_NO_GRAPH = Graph("", {}, {}, [])


class _DbtTasks:
    """Fills a task group or a DAG with one task for each selected dbt node.

    :param project_dir: The folder that holds dbt_project.yml.
    :param select: As dbt's `--select`. By default, the whole project.
    :param exclude: As dbt's `--exclude`.
    :param selector: The name of a selector in selectors.yml.
    :param indirect_selection: As dbt's `--indirect-selection`: which tests come with the selected nodes.
    :param only: Selectors that narrow one run. Templated. Other nodes' tasks are skipped. Empty means all.
    :param state: The folder or URL of an earlier run's artifacts, for `state:` selectors and `defer`. Templated.
    :param state_conn_id: The connection to the object storage that holds `state`.
    :param defer: Whether references to nodes that are not built here lead to the tables of `state`. Templated.
    :param artifacts: A folder or URL that keeps manifest.json, run_results.json and generated docs. Templated.
    :param artifacts_conn_id: The connection to the object storage that holds `artifacts`.
    :param flags: Further flags for dbt, such as `--fail-fast`. Templated.
    :param command: Makes one task that runs this dbt command, such as `[docs, generate]`. Templated.
    :param worker: The name under which a Dagwright worker has registered the project. dbt then runs there.
    :param queue_url: The worker's request queue. By default `[dagwright] request_queue_url`.
    :param aws_conn_id: The AWS connection for that queue.
    :param queue_timeout: How long a task waits for a worker to begin. One hour by default.
    :param profiles_dir: The folder that holds profiles.yml. By default the project's own, then dbt's usual places.
    :param profile: The profile to use instead of the one that dbt_project.yml names.
    :param target: The profile's target. With `conn_id`, the name that `target.name` has.
    :param conn_id: An Airflow connection to make the profile from.
    :param profile_args: Merged into the target that `conn_id` makes, or the whole target. Templated, and never stored
        or shown by Airflow.
    :param manifest: A manifest.json that was built elsewhere: a file, or a URL in object storage.
    :param manifest_conn_id: The connection to the object storage that holds `manifest`.
    :param executable: The path of dbt, or its name on PATH. By default beside this Python, then on PATH.
    :param vars: Passed to dbt as `--vars`. Templated, or a task's output.
    :param env: Added to dbt's environment. Templated, or a task's output, and never stored or shown by Airflow.
    :param full_refresh: Whether to rebuild incremental models and seeds. Templated.
    :param threads: How many nodes dbt works on at once. Templated.
    :param event_time: The time that microbatch models build. `auto`: the run's own, unless the run is on time. False:
        as dbt decides. Or `start` and `end`, templated.
    :param execution: `build`: one dbt process does the work, and each task reports its node's outcome. `per_node`: a
        process for each task. `single`: one task for everything. By default `build`, wherever it can be used.
    :param tests: Where tests run: in their node's task, in tasks after each node, in tasks after all nodes, or not.
    :param sources: Which selected sources get a task: none, those with freshness or tests, or all. By default none,
        or all if sources have a converter.
    :param hooks: Whether on-run-start and on-run-end hooks run once, or in every dbt process.
    :param assets: Which assets a built node announces: its own, those named after its table too, or none.
    :param group_by_folder: Whether each folder of the project becomes a task group.
    :param node_args: Operator arguments by resource type. A node's `meta.dagwright` overrides them.
    :param build_args: Operator arguments for the tasks that run the shared dbt processes and the hooks.
    :param node_converters: By resource type: what makes the tasks for those nodes, or null for no tasks.
    """

    @without_collection()
    def __init__(
        self,
        *args: Any,
        project_dir: str | Path,
        select: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        selector: str | None = None,
        indirect_selection: Literal["eager", "cautious", "buildable", "empty"] | None = None,
        only: str | Sequence[str] | None = None,
        state: str | Path | None = None,
        state_conn_id: str | None = None,
        defer: bool | str = False,
        artifacts: str | Path | None = None,
        artifacts_conn_id: str | None = None,
        flags: str | Sequence[str] | None = None,
        command: str | Sequence[str] | None = None,
        worker: str | None = None,
        queue_url: str | None = None,
        aws_conn_id: str | None = None,
        queue_timeout: timedelta | None = None,
        profiles_dir: str | Path | None = None,
        profile: str | None = None,
        target: str | None = None,
        conn_id: str | None = None,
        profile_args: Mapping[str, Any] | None = None,
        manifest: str | Path | None = None,
        manifest_conn_id: str | None = None,
        executable: Executable | None = None,
        vars: Mapping[str, Any] | None = None,
        env: Mapping[str, Any] | None = None,
        full_refresh: bool | str = False,
        threads: int | str | None = None,
        event_time: EventTime = "auto",
        execution: Literal["build", "per_node", "single"] | None = None,
        tests: Literal["inline", "after_each", "after_all", "none"] = "inline",
        sources: Literal["none", "checked", "all"] | None = None,
        hooks: Literal["once", "every_process"] = "once",
        assets: Literal["nodes", "warehouse", "none"] = "nodes",
        group_by_folder: bool = False,
        node_args: Mapping[str, OperatorArguments] | None = None,
        build_args: OperatorArguments | None = None,
        node_converters: Mapping[str, Callable[..., Any] | TaskTemplate | None] | None = None,
        **kwargs: Any,
    ) -> None:
        values, defaults = locals(), inspect.unwrap(_DbtTasks.__init__).__kwdefaults__
        settings.check_combinations({key: values[key] for key in defaults if values[key] not in (defaults[key], {})})
        settings.check_choices(
            execution=execution,
            tests=tests,
            sources=sources,
            hooks=hooks,
            assets=assets,
            indirect_selection=indirect_selection,
        )
        check_event_time(event_time)
        dbt_arguments = settings.dbt_arguments(vars, env, full_refresh, threads)
        words = settings.as_words("select", select), settings.as_words("exclude", exclude)
        plan = DbtPlan(
            Project(
                folder=Path(project_dir).absolute(),
                selection=Selection(*words, selector, indirect_selection),
                profiles_dir=Path(profiles_dir).absolute() if profiles_dir else None,
                profile=profile,
                target=target,
                conn_id=conn_id,
                executable=str(executable) if executable else None,
            ),
            _NO_GRAPH,
            remote=None if worker is None else Remote.checked(worker, queue_url, aws_conn_id, queue_timeout),
            assets=assets,
            state_conn_id=state_conn_id,
            artifacts_conn_id=artifacts_conn_id,
            profile_args=profile_args,
            event_time=event_time,
            flags=flags,
            command=command,
            only=only,
            state=state,
            defer=defer,
            artifacts=artifacts,
        )
        plan.check(env)
        super().__init__(*args, **kwargs)
        dag, group = self._home()
        plan.group_id = group.group_id or ""
        if command is None:
            _load_graph(plan, dag, vars, env, _prebuilt(manifest, manifest_conn_id))
        else:
            prepare_commands(plan.project)
        if hooks == "every_process":
            plan.graph = replace(plan.graph, hooks=[hook.in_every_process() for hook in plan.graph.hooks])
        converters = by_resource_type("node_converters", node_converters, plan.graph)
        # Two runs would build the same tables at once. Airflow does not say whether its default was asked for.
        is_asked_for = dag is self and "max_active_runs" in kwargs
        if not is_asked_for and dag.max_active_runs == conf.getint("core", "max_active_runs_per_dag"):
            dag.max_active_runs = 1
        layout = Layout(
            plan=plan,
            dag=dag,
            group=group,
            dbt_arguments=dbt_arguments,
            shares=_shares_processes(execution, group),
            tests=tests,
            sources=sources or ("all" if converters.get("source") else "none"),
            group_by_folder=group_by_folder,
            node_args=by_resource_type("node_args", node_args, plan.graph),
            converters={kind: as_function(kind, converter) for kind, converter in converters.items()},
        )
        _make_tasks(layout, execution, build_args or {})
        # For the loader, which tries whether Airflow can store the DAG.
        self.repeated_task_ids = [task_id for alike in layout.alike.values() for task_id in alike[1:]]
        self._plan = plan

    @property
    def dbt_nodes(self) -> dict[str, DbtNode]:
        """The nodes that have a task, by unique id."""
        return {unique_id: self._plan.graph.nodes[unique_id] for unique_id in self._plan.made_for}

    def task_for(self, unique_id: str) -> Any:
        """The task that runs a node, such as `model.shop.orders`, or what a converter has made for it."""
        if unique_id in self._plan.made_for:
            return self._plan.made_for[unique_id]
        if unique_id in self._plan.graph.nodes:
            raise LookupError(
                f"{unique_id} has no task. It is ephemeral, or see 'tests', 'sources' and the converters."
            )
        named = [each for each in self._plan.made_for if self._plan.graph.nodes[each].name == unique_id]
        hint = f" Did you mean {named[0]!r}?" if named else suggest(unique_id, self._plan.made_for)
        raise LookupError(f"This selection has no node with the unique id {unique_id!r}.{hint}")

    def _home(self) -> tuple[Any, Any]:
        raise NotImplementedError


class DbtTaskGroup(_DbtTasks, TaskGroup):
    """A task group with one task for each selected dbt node. It also takes the arguments of `TaskGroup`."""

    template_fields = (
        *("vars", "env", "full_refresh", "threads", "profile_args", "event_time"),
        *("only", "state", "defer", "artifacts", "flags", "command"),
    )

    def _home(self) -> tuple[Any, Any]:
        return self.dag, self


class DbtDag(_DbtTasks, DAG):
    """A DAG with one task for each selected dbt node. It takes the arguments of `DbtTaskGroup` and of `DAG`."""

    def _home(self) -> tuple[Any, Any]:
        # Airflow takes the caller of DAG's constructor for the DAG's file, and that caller is this module.
        self.fileloc = sys._getframe(3).f_code.co_filename
        return self, self.task_group


def _load_graph(plan: DbtPlan, dag: Any, variables: Any, env: Any, manifest: PrebuiltManifest | None) -> None:
    request = GraphRequest(
        plan.project,
        {} if variables is None else variables,
        {} if env is None else env,
        manifest=manifest,
        profile_args=plan.profile_args or {},
        params=_defaults(dag),
        warehouse=_warehouse_for_parsing,
        timeout=_time_to_parse(),
        is_remote=plan.remote is not None,
    )
    plan.graph = request.load()
    plan.code = request.code
    # Without a digest of the project, a worker compares its own with the manifest.
    plan.manifest = manifest if plan.remote and not plan.code else None


def _make_tasks(layout: Layout, execution: str | None, build_args: Mapping[str, Any]) -> None:
    plan = layout.plan
    plan.ignored_types = layout.ignored_types()
    if plan.command is not None:
        from dagwright.dbt.one_task import DbtCommandOperator

        layout.add_extra(DbtCommandOperator, "dbt_command", **{"plan": plan, **layout.dbt_arguments, **build_args})
    elif execution == "single":
        layout.make_single_task(build_args)
    else:
        layout.make_tasks()
        if layout.tasks:
            assign_processes(layout, build_args)
        if layout.group_by_folder:
            break_group_cycles(layout.group, layout.tasks)
    if not layout.tasks:
        raise _nothing_selected(plan.project, plan.graph)


def _prebuilt(manifest: str | Path | None, conn_id: str | None) -> PrebuiltManifest | None:
    if not manifest:
        return None
    return PrebuiltManifest(object_storage_path(str(manifest), conn_id) if "://" in str(manifest) else Path(manifest))


def _defaults(dag: Any) -> dict[str, Any]:
    params = {name: dag.params.get_param(name) for name in dag.params}
    return {name: param.value for name, param in params.items() if param.has_value}


def _warehouse_for_parsing(project: Project, profile_args: Mapping[str, Any]) -> dict[str, Any] | None:
    from dagwright.dbt.connections import warehouse_for_parsing

    return warehouse_for_parsing(project, profile_args)


def _time_to_parse() -> float | None:
    """Give up while there is still time to say why: Airflow's own timeout names no cause."""
    allowed = conf.getfloat("core", "dagbag_import_timeout")
    if allowed <= 0:
        return None
    # Airflow's timer knows how much the file has used already.
    left = min(allowed, signal.getitimer(signal.ITIMER_REAL)[0] or allowed)
    return float(max(left - 5, left / 2))


def _shares_processes(execution: str | None, group: Any) -> bool:
    obstacle = None
    if not HAS_STATE_STORES:
        obstacle = "needs Airflow 3.3"
    elif is_mapped_group(group):
        obstacle = "does not work inside a mapped task group"
    if obstacle and execution == "build":
        raise ArgumentError(f"'build' execution {obstacle}. Use 'per_node'.", "execution")
    return not obstacle and execution in (None, "build")


def _nothing_selected(project: Project, graph: Graph) -> ArgumentError:
    selection = project.selection
    key = "select" if selection.select else "selector" if selection.selector else "exclude"
    what = f"`{' '.join(selection.arguments())}`" if selection else "dbt"
    if graph.nodes:
        kinds = ", ".join(
            sorted({"ephemeral model" if n.is_ephemeral else n.resource_type for n in graph.nodes.values()})
        )
        message = (
            f"{what} selects only nodes that get no task here ({kinds}). See 'tests', 'sources' and the converters."
        )
    else:
        message = f"{what} selects nothing in {project.folder}. Try it with `dbt ls`."
    return ArgumentError(message, key if selection else "project_dir")
