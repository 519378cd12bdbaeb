"""The kinds of task, and the table through which features add theirs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from dagwright.compat.sdk import TaskGroup
from dagwright.language.extension import TaskTemplate
from dagwright.language.outline import kind_of
from dagwright.language.parse.for_each import Budget, Substitution, refuse_leftovers
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError
from dagwright.language.values.imports import import_object
from dagwright.loader import functions, groups, operators
from dagwright.loader.context import Built, DagContext, GroupContext, Task


@dataclass(frozen=True)
class Kind:
    description: str
    build: Callable[[Task, Node], Built]
    takes_outputs: bool = False


@dataclass(frozen=True)
class PluggedIn:
    """An operator or task group class. The kind key's value is its argument `parameter`."""

    path: str
    parameter: str

    def __call__(self, task: Task, value: Node) -> Built:
        if twice := task.node.get(self.parameter):
            raise SourceError(twice.key_at, f"{self.parameter!r} is already given on line {value.key_at.line}.")
        found = import_object(value.holding(self.path))
        task.node = task.node.holding({self.parameter: value, **task.node.value})
        return (
            groups.build_from_class(task, found)
            if issubclass(found, TaskGroup)
            else operators.build_from_class(task, found)
        )


KINDS = {
    "operator": Kind("The import path of an Airflow operator.", operators.build_operator),
    "decorator": Kind("The import path of a TaskFlow decorator.", functions.build_decorated, takes_outputs=True),
    "component": Kind(
        "The import path of a function that makes the tasks of a group.", functions.build_component, takes_outputs=True
    ),
    "dbt": Kind("The folder of a dbt project.", PluggedIn("dagwright.dbt.DbtTaskGroup", "project_dir")),
    "offload": Kind(
        "The name of a job for an outside worker.",
        PluggedIn("dagwright.offload.OffloadOperator", "job"),
        takes_outputs=True,
    ),
}


def build_task(task: Task) -> Built:
    key = kind_of(task.node, task.named_by)
    value, task.node = task.node.value[key], task.node.without(key)
    task.takes_outputs = KINDS[key].takes_outputs
    return KINDS[key].build(task, value)


class Template(TaskTemplate):
    """A task definition that a kind builds as often as it needs, such as a dbt node converter."""

    def __init__(self, node: Node, place: GroupContext, site: DagContext) -> None:
        kind_of(node, node)
        for key in ("dependencies", "task_group_name", "for_each"):
            if key in node.value:
                raise SourceError(
                    node.value[key].key_at, f"{key!r} cannot be used here: the task takes a node's place."
                )
        self.node = node
        self.place = place
        self.site = site

    def build(self, *, dag: Any, task_group: Any, task_id: str, names: Mapping[str, Any]) -> Any:
        refuse_leftovers(self.node, (), later=names)
        values = {name: Node.of(value, self.node) for name, value in names.items()}
        node = Substitution(values, Budget()).apply(self.node)
        name = label.name("task_id") if (label := node.get("task_id")) else task_id
        place = GroupContext(task_group, self.place.default_args, self.place.items)
        return build_task(Task(name, self.node, node, place, self.site)).node
