"""Makes a task for each node, or has a converter do so, and keeps dbt's order between them."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import quote

from dagwright.compat.dags import inside, link_tasks
from dagwright.compat.sdk import Asset, TaskGroup
from dagwright.compat.task_copies import AlikeTasks
from dagwright.compat.tasks import DuplicateTaskIdFound, EmptyOperator
from dagwright.dbt.graph.manifest import airflow_name
from dagwright.dbt.graph.model import DESCRIPTIONS, RELATIONS, TESTS, DbtNode, DbtResourceType, Graph
from dagwright.dbt.graph.ordering import nearest
from dagwright.dbt.operators import DbtNodeOperator
from dagwright.dbt.plan import DbtPlan
from dagwright.dbt.settings import merged
from dagwright.language.extension import ArgumentError, TaskTemplate
from dagwright.language.problems import SourceError, closest


@dataclass
class _Piece:
    """The tasks that stand for one node: those that wait for its parents, and those that its children wait for."""

    first: list[Any]
    last: list[Any]
    # Whether their success shows that all before them have succeeded.
    is_strict: bool


@dataclass
class Layout:
    plan: DbtPlan
    dag: Any
    group: Any
    # `vars`, `env`, `full_refresh` and `threads`.
    dbt_arguments: dict[str, Any]
    # Whether one dbt process may serve many tasks.
    shares: bool
    tests: str
    sources: str
    group_by_folder: bool
    node_args: Mapping[str, Mapping[str, Any]]
    converters: Mapping[str, Callable[..., Any]]
    # Every task that was made, by id.
    tasks: dict[str, Any] = field(default_factory=dict)
    # By resource type: the tasks that were made from the same arguments, and that no converter has seen.
    alike: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._pieces: dict[str, _Piece] = {}
        self._stock_tasks: dict[str, str] = {}
        self._makers: dict[tuple[str, int], AlikeTasks] = {}
        self._folders: dict[tuple[str, ...], Any] = {(): self.group}
        self._task_names = {node.task_name for node in self.plan.graph.nodes.values()}
        self._stock_arguments = {"dag": self.dag, **self.dbt_arguments}
        if self.shares and "weight_rule" not in self.dag.default_args | self.group.default_args:
            # Airflow's own rule walks all descendants of every task whenever it creates a run.
            self._stock_arguments["weight_rule"] = "absolute"

    def make_tasks(self) -> None:
        nodes = self.plan.graph.nodes.values()
        for node in nodes:
            if node.resource_type not in TESTS and self._has_task(node):
                self._add(node)
        tests = [] if self.tests == "none" else [node for node in nodes if node.resource_type in TESTS]
        for test in tests:
            if not self._joins_its_parent(test):
                self._add(test)
        self._keep_order()
        if self.tests == "after_all":
            self._hold_back([self._pieces[test.unique_id] for test in tests if test.unique_id in self._pieces])

    def make_single_task(self, build_args: Mapping[str, Any]) -> None:
        from dagwright.dbt.one_task import DbtSingleOperator

        nodes = [
            node
            for node in self.plan.graph.nodes.values()
            if (self.tests != "none" if node.resource_type in TESTS else self._has_task(node))
        ]
        for node in nodes:
            self._check_needs_no_process(node)
        if nodes:
            assets = {node.unique_id: asset for node in nodes if (asset := self._asset(node))}
            arguments = {"plan": self.plan, **self.dbt_arguments, **build_args}
            task = self.add_extra(
                DbtSingleOperator, "dbt_build", assets=assets, tests_last=self.tests == "after_all", **arguments
            )
            self.plan.work[task.task_id] = nodes
            self.plan.made_for = {node.unique_id: task for node in nodes}

    def _check_needs_no_process(self, node: DbtNode) -> None:
        written = node.meta.get("dagwright")
        own = [f"meta.dagwright.{name}" for name in self.dbt_arguments if isinstance(written, dict) and name in written]
        if _needs_full_refresh(node) and self.plan.event_time is not False:
            own.append("full_refresh, which rules out an event time")
        if own:
            advice = "Give it another dbt task, or use 'build' execution."
            raise ArgumentError(f"{node.unique_id} needs a dbt process of its own for {own[0]}. {advice}", "execution")

    def free_name(self, name: str) -> str:
        """A name that no node has."""
        while name in self._task_names:
            name += "_"
        return name

    def add_extra(self, operator_class: type, name: str, **arguments: Any) -> Any:
        task = operator_class(task_id=self.free_name(name), dag=self.dag, task_group=self.group, **arguments)
        self.tasks[task.task_id] = task
        return task

    def roots(self) -> list[Any]:
        return [task for task in self.tasks.values() if self.tasks.keys().isdisjoint(task.upstream_task_ids)]

    def leaves(self) -> list[Any]:
        return [task for task in self.tasks.values() if self.tasks.keys().isdisjoint(task.downstream_task_ids)]

    def ignored_types(self) -> frozenset[str]:
        """The resource types for which this layout would make no task."""
        tests = TESTS if self.tests == "none" else ()
        return DESCRIPTIONS.difference(self.converters).union(tests, ["source"] if self.sources == "none" else ())

    def _has_task(self, node: DbtNode) -> bool:
        if node.resource_type == "source":
            return self.sources == "all" or (self.sources == "checked" and (node.has_freshness or node.has_test))
        if node.resource_type in DESCRIPTIONS:
            return node.resource_type in self.converters
        return not node.is_ephemeral

    def _joins_its_parent(self, test: DbtNode) -> bool:
        if self.tests != "inline" or len(test.depends_on) != 1 or test.resource_type in self.converters:
            return False
        host = self._stock_tasks.get(test.depends_on[0])
        # A test with settings of its own needs a task to apply them to.
        if host is None or test.meta.get("dagwright"):
            return False
        self.plan.work[host].append(test)
        self.plan.made_for[test.unique_id] = self.tasks[host]
        if callback := self.node_args.get(test.resource_type, {}).get("on_warning_callback"):
            self.plan.warning_callbacks[test.unique_id] = callback
        return True

    def _add(self, node: DbtNode) -> None:
        group = self._folder(node) if self.group_by_folder else self.group
        if node.resource_type not in self.converters:
            task = self._stock(node, group)
            self.tasks[task.task_id] = self.plan.made_for[node.unique_id] = task
            if not node.meta.get("dagwright"):
                self.alike.setdefault(node.resource_type, []).append(task.task_id)
            self._pieces[node.unique_id] = _Piece([task], [task], task.trigger_rule == "all_success")
        elif made := self._convert(node, group):
            self.tasks |= made
            for task_id in made.keys() - self.plan.work.keys():
                self.plan.converted.setdefault(task_id, []).append(node)
            self._pieces[node.unique_id] = _Piece(
                [task for task in made.values() if made.keys().isdisjoint(task.upstream_task_ids)],
                [task for task in made.values() if made.keys().isdisjoint(task.downstream_task_ids)],
                all(task.trigger_rule == "all_success" for task in made.values()),
            )

    def _convert(self, node: DbtNode, group: Any) -> dict[str, Any]:
        """Return all the tasks that the converter made or returned, so that none of them escapes the order."""
        kind, before = node.resource_type.value, len(self.dag.task_dict)
        with inside(self.dag), group:
            try:
                result = self._call_converter(node, group)
            except (ArgumentError, SourceError):
                raise
            except Exception as error:
                message = f"The converter failed on {node.unique_id} with {type(error).__name__}: {error}"
                raise ArgumentError(message, "node_converters", kind) from error
            if result is not None and not hasattr(result, "roots"):
                message = f"A converter returns an operator, a task group or None. For {node.unique_id}: {result!r}."
                raise ArgumentError(message, "node_converters", kind)
            returned = [] if result is None else list(result if isinstance(result, TaskGroup) else result.roots)
        new = itertools.islice(reversed(self.dag.task_dict.values()), len(self.dag.task_dict) - before)
        made = {task.task_id: task for task in (*new, *returned)}
        if made:
            self.plan.made_for[node.unique_id] = next(iter(made.values())) if result is None else result
        return made

    def _call_converter(self, node: DbtNode, group: Any) -> Any:
        project = self.plan.project
        is_own = node.package_name == self.plan.graph.project_name
        base = project.folder if is_own else project.packages_folder / node.package_name
        shown = replace(
            node, attributes=node.attributes | {"path_base": base, "file_path": base / node.original_file_path}
        )
        offered = {"dag": self.dag, "task_group": group, "task_id": node.task_name, "asset": self._asset(node)}
        convert = partial(self.converters[node.resource_type], **offered, default=partial(self._stock, node, None))
        try:
            return convert(node=shown)
        except DuplicateTaskIdFound:
            if node.name == node.task_name:
                raise
            # Converters written for Cosmos make their ids from the name, which is `<source>_<table>` there.
            return convert(node=replace(shown, name=node.task_name))

    def _stock(self, node: DbtNode, group: Any, /, operator_class: type = DbtNodeOperator, **overrides: Any) -> Any:
        """Without a `group`, the task goes into the one whose `with` block is open."""
        if not issubclass(operator_class, DbtNodeOperator):
            raise TypeError(f"operator_class must be a subclass of DbtNodeOperator, not {operator_class.__name__}.")
        if node.unique_id in self._stock_tasks:
            raise TypeError("default() was called twice, which would build the node twice.")
        if group is None or node.meta.get("dagwright") or _needs_full_refresh(node):
            task = self._construct(node, group, operator_class, overrides, node.task_name)
        else:
            if (key := (node.resource_type, id(group))) not in self._makers:
                self._makers[key] = AlikeTasks(partial(self._construct, node, group, DbtNodeOperator, {}), group)
            task = self._makers[key].make(node.task_name)
        if asset := self._asset(node):
            task.outlets = [*task.outlets, asset]
        self.plan.work[task.task_id] = [node]
        self._stock_tasks[node.unique_id] = task.task_id
        return task

    def _construct(self, node: DbtNode, group: Any, operator_class: type, overrides: dict[str, Any], id_: str) -> Any:
        arguments = {"task_id": id_, "task_group": group, **self._stock_arguments}
        for layer in (self.node_args.get(node.resource_type), self._meta_arguments(node, operator_class), overrides):
            for name, value in (layer or {}).items():
                arguments[name] = merged(arguments[name], value) if name in ("vars", "env") else value
        if node.resource_type == "source" and (callback := self.node_args.get("test", {}).get("on_warning_callback")):
            # To those who are told of warnings, a freshness check is a test.
            arguments.setdefault("on_warning_callback", callback)
        if _needs_full_refresh(node):
            # It gets a process of its own and no event time, or it would keep nothing but this run's batches.
            arguments["full_refresh"] = True
        return operator_class(plan=self.plan, **arguments)

    def _meta_arguments(self, node: DbtNode, operator_class: type) -> dict[str, Any] | None:
        written = node.meta.get("dagwright")
        if not written:
            return None
        # Imported here because few projects need it, and it is slow to import.
        from dagwright.language.values.arguments import read_arguments

        try:
            if not isinstance(written, dict):
                raise ArgumentError("It must be a mapping of operator arguments.")
            return read_arguments(operator_class, written, self.plan.project.folder)
        except ArgumentError as error:
            where = f"meta.dagwright of {node.unique_id} ({node.original_file_path})"
            raise ArgumentError(f"{where}: {error}", "project_dir") from None

    def _asset(self, node: DbtNode) -> Asset | None:
        if node.resource_type not in RELATIONS or self.plan.assets == "none":
            return None
        project = self.plan.graph.project_name
        path = [node.name] if node.package_name == project else [node.package_name, node.name]
        # Airflow keeps schemes that begin with "x-" for its users, and loads no provider to check them.
        return Asset(f"x-dbt://{project}/{'/'.join(map(quote, path))}")

    def _folder(self, node: DbtNode) -> Any:
        graph = self.plan.graph
        parent = graph.nodes.get(node.depends_on[0]) if node.resource_type in TESTS and node.depends_on else None
        placed = parent if parent and len(node.depends_on) == 1 else node
        package = () if placed.package_name == graph.project_name else (placed.package_name,)
        folders = (*package, *PurePosixPath(placed.original_file_path).parts[1:-1])
        path = tuple(self.free_name(airflow_name(folder)) for folder in folders)
        for depth in range(1, len(path) + 1):
            if path[:depth] not in self._folders:
                outer = self._folders[path[: depth - 1]]
                self._folders[path[:depth]] = TaskGroup(group_id=path[depth - 1], dag=self.dag, parent_group=outer)
        return self._folders[path]

    def _keep_order(self) -> None:
        graph, pieces = self.plan.graph, self._pieces
        late = TESTS if self.tests == "after_all" else ()
        in_order = {
            each: piece.is_strict for each, piece in pieces.items() if graph.nodes[each].resource_type not in late
        }
        for unique_id, earlier in nearest(graph.waits_for, in_order):
            _link((task for each in earlier for task in pieces[each].last), pieces[unique_id].first)
        if not late:
            for unique_id, piece in pieces.items():
                node = graph.nodes[unique_id]
                if node.resource_type == "unit_test" and node.depends_on and node.depends_on[0] in pieces:
                    _link(piece.last, pieces[node.depends_on[0]].first)

    def _hold_back(self, tests: list[_Piece]) -> None:
        last_of_tests = {task.task_id for piece in tests for task in piece.last}
        built = [task for task in self.leaves() if task.task_id not in last_of_tests]
        if built and tests:
            # Under `all_success`, an early skip would hide a later failure.
            join = self.add_extra(EmptyOperator, "built", trigger_rule="none_failed_min_one_success")
            _link(built, [join])
            _link([join], [task for piece in tests for task in piece.first])


def _needs_full_refresh(node: DbtNode) -> bool:
    return node.is_microbatch and bool(node.config.get("full_refresh"))


def _link(earlier: Iterable[Any], later: list[Any]) -> None:
    for parent in earlier:
        for child in later:
            # A converter may return one task for several nodes.
            if parent is not child:
                link_tasks(parent, child)


T = TypeVar("T")

_OFFERED = ("dag", "task_group", "node", "task_id", "default", "asset")


def by_resource_type(setting: str, given: Mapping[Any, T] | None, graph: Graph) -> dict[str, T]:
    """Keys may be text or members of any enum. One that is not dbt's today is refused only if it looks mistyped."""
    known = {kind.value for kind in DbtResourceType}
    found = {}
    for key, value in (given or {}).items():
        name = str(getattr(key, "value", key))
        close = None if name in known else closest(name, [*known, "data_test"], cutoff=0.75)
        if close and all(node.resource_type != name for node in graph.nodes.values()):
            meant = close.removeprefix("data_")
            raise ArgumentError(f"dbt has no resource type {name!r}. Did you mean {meant!r}?", setting, name)
        found[name] = value
    return found


def as_function(kind: str, converter: Callable[..., Any] | TaskTemplate | None) -> Callable[..., Any]:
    """Return a function that takes all of `_OFFERED` by keyword."""
    if converter is None:
        return lambda **_: None
    if isinstance(converter, TaskTemplate):
        return lambda dag, task_group, node, task_id, **_: converter.build(
            dag=dag, task_group=task_group, task_id=task_id, names={"node": node.as_data()}
        )
    if not callable(converter):
        raise ArgumentError(f"A converter is a function or None, not {converter!r}.", "node_converters", kind)

    parameters = inspect.signature(converter).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    if unknown := [each.name for each in named if each.default is each.empty and each.name not in _OFFERED]:
        raise ArgumentError(
            f"The converter for {kind!r} needs {unknown[0]!r}, and converters are given only {', '.join(_OFFERED)}.",
            "node_converters",
            kind,
        )
    by_position = [each.name for each in named if each.kind is each.POSITIONAL_ONLY and each.name in _OFFERED]
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
    by_keyword = {*_OFFERED} if takes_all else {each.name for each in named}.intersection(_OFFERED)
    by_keyword.difference_update(by_position)
    return lambda **offered: converter(
        *(offered[name] for name in by_position), **{name: offered[name] for name in by_keyword}
    )
