"""Builds a task by its kind, as the registry describes it."""

from collections.abc import Mapping
from typing import Any, cast

from dagwright.compat.sdk import TaskGroup
from dagwright.language.components import names_a_file
from dagwright.language.extension import TaskTemplate
from dagwright.language.outline import kind_of
from dagwright.language.parse.for_each import Budget, Substitution, refuse_leftovers
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError
from dagwright.language.values.imports import import_own
from dagwright.loader import groups, operators
from dagwright.loader.context import Built, DagContext, GroupContext, Task
from dagwright.loader.overrides import signature_for
from dagwright.loader.validation import refuse_unset_defaults
from dagwright.registry import TASK_KINDS


def build_task(task: Task) -> Built:
    key = kind_of(task.node, task.named_by)
    kind, value = TASK_KINDS[key], task.node.value[key]
    task.node, task.takes_outputs = task.node.without(key), kind.takes_outputs
    if kind.is_built_in:
        return cast(Built, kind.target(task, value))
    if twice := task.node.get(kind.parameter):
        raise SourceError(twice.key_at, f"{kind.parameter!r} is already given on line {value.key_at.line}.")
    found = import_own(kind.path, value)
    task.node = task.node.holding({kind.parameter: value, **task.node.value})
    if issubclass(found, TaskGroup):
        return groups.build_from_class(task, found)
    claimed = task.parent.default_args.claim(signature_for(found))
    refuse_unset_defaults({key: entry for key, entry in claimed.items() if key not in task.node.value})
    return operators.build_from_class(task, found)


class Template(TaskTemplate):
    """A task definition that a kind builds as often as it needs, such as a dbt node converter."""

    def __init__(self, node: Node, parent: GroupContext, context: DagContext) -> None:
        kind_of(node, node)
        for key in ("dependencies", "task_group_name", "for_each", "only_in"):
            if key in node.value:
                raise SourceError(
                    node.value[key].key_at, f"{key!r} cannot be used here: the task replaces a node's own."
                )
        if names_a_file(node):
            raise SourceError(node.value["component"].at, "A component in YAML cannot be used here. Name a function.")
        self.node = node
        self.parent = parent
        self.context = context

    def build(self, *, dag: Any, task_group: Any, task_id: str, names: Mapping[str, Any]) -> Any:
        refuse_leftovers(self.node, (), later=names)
        values = {name: Node.of(value, self.node) for name, value in names.items()}
        node = Substitution(values, Budget()).apply(self.node)
        self.context.judge_again(None, node)
        name = label.name("task_id") if (label := node.get("task_id")) else task_id
        parent = GroupContext(task_group, self.parent.default_args, self.parent.items)
        return build_task(Task(name, self.node, node, parent, self.context)).node
