"""The effective DAGs of one side of a comparison, in each environment, as data that can leave their process."""

import functools
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.compat import run_kinds
from dagwright.compat.sdk import DAG
from dagwright.compat.version import AIRFLOW
from dagwright.language.outline import read_outline
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.for_each import Budget
from dagwright.language.parse.policies import POLICY_NAMES
from dagwright.language.problems import Problem, ProblemReport, SourceFile
from dagwright.language.values.signatures import operator_signature, signature_of
from dagwright.loader.check import check_after, load_each_environment, load_paths
from dagwright.loader.collection import DagCollection
from dagwright.loader.context import Purpose
from dagwright.loader.secrets import written_secrets
from dagwright.local.selection import dbt_plan, operator_class
from dagwright.review.plain import Plain

Values = dict[str, Any]

# These show in the tasks, or under another name.
_NOT_COMPARED = frozenset(
    {"dag_id", "default_args", "plan", "params", "schedule", "schedule_interval", "task_group", "timetable"}
    | {"kwargs_to_upstream"}
)
_SHOWN_IN_DBT_TASKS = frozenset(
    {"build_args", "default_args", "dependencies", "env", "full_refresh", "node_args", "node_converters", "only_in"}
    | {"on_warning_callback", "task_group_name", "task_id", "threads", "vars"}
)
_OF_GROUPS = ("doc_md", "group_display_name", "tooltip", "ui_color", "ui_fgcolor")
# No constructor takes these.
_ROLES = ("is_setup", "is_teardown", "on_failure_fail_dagrun")
_SIMPLE = (str, int, bool, float)


@dataclass(eq=False)
class TaskState:
    """`values` holds only what differs from the class's `defaults`."""

    values: Values
    defaults: Values
    upstream: set[str]
    is_dbt: bool = False


@dataclass(eq=False)
class DagState:
    dag_id: str
    files: list[SourceFile]
    """Its own first. They have their paths in the working tree."""
    values: Values
    tasks: dict[str, TaskState]
    groups: dict[str, Values]
    inherited: set[str]
    """The keys of its `default_args`."""
    start: datetime | None
    end: datetime | None
    catches_up: bool
    arrival: ArrivalConfig | None
    emits: set[str]
    awaits: set[str]
    dbt_nodes: set[str]
    secrets: set[str] = field(repr=False)
    """Those that are written in its files."""
    loaded: tuple[DAG, Definition] | None = None
    """Only in the process that built it."""

    @property
    def file(self) -> Path:
        return self.files[0].path


@dataclass
class Snapshot:
    """Under None are the DAGs that are the same in every environment."""

    dags: dict[str | None, dict[str, DagState]] = field(default_factory=lambda: {None: {}})
    broken: dict[str | None, set[str]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    never_due: list[Problem] = field(default_factory=list)
    """The errors in `after`. Such a DAG loads, and waits for ever."""
    roots: set[Path] = field(default_factory=set)
    """The DAGs folders, where this side's files really lie."""

    @property
    def environments(self) -> list[str]:
        return [name for name in self.dags if name is not None]

    def within(self, environment: str | None) -> dict[str, DagState]:
        return self.dags[None] | self.dags.get(environment, {})

    def has_failed(self, dag: DagState, environment: str | None) -> bool:
        """Whether an error explains why this side lacks the other's DAG. A file that cannot be read names no ids."""
        if any(dag.dag_id in self.broken.get(each, ()) for each in (None, environment)):
            return True
        wrong = {Path(each.file) for each in self.problems}
        policies = (each for each in wrong if each.name in POLICY_NAMES)
        is_known = any(dag.dag_id in each for each in self.dags.values())
        has_wrong_file = any(file.path in wrong for file in dag.files) and not is_known
        return has_wrong_file or any(each.parent in dag.file.parents for each in policies)


class Reader:
    """Loads as `check` does, so that policies hold and no database is asked."""

    def __init__(self, folder: Path, root: Path | None, prefix: str = "") -> None:
        self.paths = [folder] if folder.exists() else []
        self.root = root
        self.plain = Plain(prefix)
        # A revision's errors are not shown, and half of a check's time goes into finding the last of them.
        self.purpose = Purpose.COMPARE if prefix else Purpose.CHECK
        self.snapshot = Snapshot()
        self._defaults = functools.cache(self._defaults_of)
        self._files: dict[Path, SourceFile] = {}

    def read(self, env: str | None) -> Snapshot:
        """In one environment, or in each that makes a difference."""
        if env:
            found = {env or None: load_paths(self.paths, self.purpose, self.root, env=env)}
        else:
            found = load_each_environment(self.paths, self.purpose, self.root)
        for name, collection in found.items():
            self._take(name, collection)
            if name or collection.report.errors:  # Without a name, those that need one are passed over.
                self.snapshot.broken[name] = collection.owners.keys() - collection.dags.keys()
        errors = dict.fromkeys(each for collection in found.values() for each in collection.report.errors)
        self.snapshot.problems = [replace(e, file=self.plain(e.file), message=self.plain(e.message)) for e in errors]
        for name, collection in found.items() if self.purpose is Purpose.CHECK else ():
            if name is not None or len(found) == 1:
                check_after(collection, set(), name)
                self.snapshot.never_due += [each for each in collection.report.errors if each not in errors]
        return self.snapshot

    def read_also(self, names: Iterable[str]) -> Snapshot:
        """Environments that only the other side names. A DAG with `only_in` and no overlays exists in those too."""
        for name in [each for each in names if each not in self.snapshot.dags] if self.snapshot.environments else ():
            self._take(name, load_paths(self.paths, self.purpose, self.root, env=name))
        return self.snapshot

    def _take(self, name: str | None, collection: DagCollection) -> None:
        self.snapshot.roots |= collection.roots
        for dag_id, definition in collection.definitions.items():
            holder = self.snapshot.dags.setdefault(name if definition.environment.is_used else None, {})
            if dag_id in collection.dags and dag_id not in holder:
                holder[dag_id] = self._dag(collection.dags[dag_id], replace(definition, budget=Budget()))
        if collection.left_out:
            self.snapshot.dags.setdefault(name, {})

    def _dag(self, dag: Any, definition: Definition) -> DagState:
        dag.resolve_template_files()
        values = self._values(DAG, lambda name: getattr(dag, name, None))
        values |= {"params": self.plain(dag.params), "timezone": self.plain(dag.timezone)}
        values["tags"] = sorted(values.get("tags", ()))
        for name, implied in (
            ("dag_display_name", dag.dag_id),
            ("template_searchpath", values.get("template_searchpath")),
        ):
            if values.get(name) == implied and not definition.template.get(name):
                values.pop(name, None)
        arrival = dag.timetable.config if isinstance(dag.timetable, ArrivalTimetable) else None
        values["schedule"] = self._schedule(dag, definition)
        state = DagState(
            dag.dag_id,
            [self._file(each) for each in definition.files],
            values,
            {task.task_id: self._task(task, values["params"]) for task in dag.tasks},
            {name: self._group(group) for name, group in dag.task_group_dict.items()},
            set(dag.default_args),
            run_kinds.first_date(dag),
            dag.end_date,
            bool(dag.catchup) and dag.timetable.can_be_scheduled,
            arrival,
            {label for task in dag.tasks for outlet in task.outlets for label in run_kinds.labels_of(outlet)},
            set(run_kinds.unwatched_assets(dag)),
            {n.unique_id for task in dag.tasks if (plan := dbt_plan(task)) for n in plan.work.get(task.task_id, ())},
            written_secrets(definition),
            None if self.plain.prefix else (dag, definition),
        )
        if state.dbt_nodes or any(word in file.text for file in definition.files for word in ("dbt:", "variables_as")):
            self._add_written(state, definition)
        return state

    def _schedule(self, dag: Any, definition: Definition) -> Any:
        if isinstance(dag.timetable, ArrivalTimetable):  # Its keys end up in several places, or in none that is kept.
            written = replace(definition, budget=Budget()).body().get("schedule")
            keys, config = self.plain(written.data()["value"] if written else {}), dag.timetable.config
            meant: Values = {"after": sorted(config.after)}
            for name in ("give_up_after", "late_after", "poll", *(() if config.lookback_months else ["lookback"])):
                if (seconds := getattr(config, name)) is not None:
                    meant[name] = self.plain(timedelta(seconds=seconds))
            return {"type": "arrival"} | {key: meant.get(key, value) for key, value in keys.items()}
        if AIRFLOW >= (3, 0):
            return self.plain(dag.schedule)
        if not run_kinds.awaited_labels(dag):
            return self.plain(dag.schedule_interval)
        datasets = getattr(dag.timetable, "dataset_condition", None) or dag.dataset_triggers
        return self.plain({"datasets": datasets, "timetable": dag.schedule_interval})

    def _task(self, task: Any, dag_params: Values) -> TaskState:
        kind = operator_class(task)
        if hasattr(task, "partial_kwargs"):
            values = self._values(kind, task.partial_kwargs.get)
            values["expand"] = self.plain(getattr(task, "op_kwargs_expand_input", task.expand_input).value)
            values |= {"python_callable": self.plain(task.python_callable)} if hasattr(task, "python_callable") else {}
        else:
            # An argument is mostly kept under its own name. Airflow also notes what the constructor was given.
            values = self._values(kind, (vars(task).get("_BaseOperator__init_kwargs", {}) | vars(task)).get)
        for name in ("start_date", "end_date"):
            if getattr(task, name) == getattr(task.dag, name):
                values.pop(name, None)
        if task.params and (own := _beyond(self.plain(task.params), dag_params)):
            values["params"] = own
        values |= {name: True for name in _ROLES if getattr(task, name, False)}
        group, is_dbt = task.task_group.group_id, dbt_plan(task) is not None
        if group and not (is_dbt or task.task_id.startswith(f"{group}.")):  # Its id does not tell.
            values["task_group_name"] = group
        values["operator"] = getattr(kind, "custom_operator_name", None) or f"{kind.__module__}.{kind.__name__}"
        return TaskState(values, self._defaults(kind), set(task.upstream_task_ids), is_dbt)

    def _group(self, group: Any) -> Values:
        given = {name: getattr(group, name, None) for name in _OF_GROUPS}
        given["expand"] = getattr(getattr(group, "_expand_input", None), "value", None)
        return {name: self.plain(value) for name, value in given.items() if value}

    def _add_written(self, state: DagState, definition: Definition) -> None:
        """What no operator keeps: a dbt project's settings, and the Variables that only a deployment can read."""
        for member in read_outline(replace(definition, budget=Budget()), ProblemReport()).tasks:
            task = state.tasks.get(member.full_name)
            holder = task.values if task else state.groups.get(member.full_name, {})
            is_dbt = "dbt" in member.node.value and not {"operator", "decorator"} & member.node.value.keys()
            for key, node in member.node.value.items():
                if key == "variables_as_arguments" or (is_dbt and key not in _SHOWN_IN_DBT_TASKS):
                    holder.setdefault(key, self.plain(node.data()))

    def _values(self, kind: type, get: Any) -> Values:
        values = {}
        for name, default in self._defaults(kind).items():
            if (value := get(name)) is None or (type(value) in _SIMPLE and value == default):
                continue
            value = self.plain(value)
            if value != default and not (default is None and value in ([], {})):
                values[name] = value
        return values

    def _defaults_of(self, kind: type) -> Values:
        parameters = (signature_of(DAG) if kind is DAG else operator_signature(kind)).parameters
        defaults = {name: each.default for name, each in parameters.items() if name not in _NOT_COMPARED}
        # A DAG's own come from Airflow's settings, so each of its values is kept.
        is_known = {name: kind is not DAG and each is not inspect.Parameter.empty for name, each in defaults.items()}
        return {name: self.plain(each) if is_known[name] else None for name, each in defaults.items()}

    def _file(self, file: SourceFile) -> SourceFile:
        kept = self._files.setdefault(file.path, SourceFile(Path(self.plain(str(file.path))), file.text))
        kept.variables |= file.variables
        return kept


def _beyond(own: Mapping[str, Any], inherited: Mapping[str, Any]) -> Values:
    return {name: value for name, value in own.items() if name not in inherited or inherited[name] != value}
