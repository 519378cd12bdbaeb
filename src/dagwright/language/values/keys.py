"""The keys that the language adds to Airflow's own arguments. The checker and the JSON Schema both read them here."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, suggest

EXPAND_KEYS = ("expand", "expand_kwargs")
MAPPING_KEYS = frozenset({*EXPAND_KEYS, "partial"})


@dataclass
class DagKeys:
    """A DAG's keys.

    :param tasks: The tasks, as a list or as a mapping by task id.
    :param task_groups: The task groups, as a list or as a mapping by name.
    :param for_each: Names with lists of values. The DAG is repeated for each combination.
    :param environments: By environment, the keys that differ there. They are merged in at every depth.
    :param values: What ${{ values.name }} stands for. An environment may have its own.
    :param only_in: The environments in which the DAG exists.
    :param timezone: The time zone of the schedule and of dates without an offset, such as Europe/Berlin.
    :param concurrency: An older name for max_active_tasks.
    :param timetable: A timetable object, in place of schedule.
    :param doc_md_file_path: A Markdown file to show as the DAG's documentation.
    :param doc_md_python_callable: A function that returns the DAG's documentation.
    :param doc_md_python_arguments: That function's keyword arguments.
    """

    tasks: Any = None
    task_groups: Any = None
    for_each: dict[str, list[Any]] | None = None
    environments: Any = None
    values: Any = None
    only_in: list[str] | None = None
    timezone: str | None = None
    concurrency: int | None = None
    timetable: Any = None
    doc_md_file_path: Path | None = None
    doc_md_python_callable: Callable[..., str] | None = None
    doc_md_python_arguments: dict[str, Any] | None = None


@dataclass
class MemberKeys:
    """The keys that tasks and groups share.

    :param dependencies: The tasks or groups that must finish first.
    :param for_each: Names with lists of values. This is repeated for each combination when the file is parsed.
    :param only_in: The environments in which this exists. Elsewhere the tasks around it keep their order.
    :param expand: Arguments with a list, or a task's output, each. This is repeated for each combination at run time.
    :param expand_kwargs: A list of argument mappings, or a task's output. This is repeated for each at run time.
    :param partial: The arguments that stay the same under expand.
    """

    dependencies: list[str] | None = None
    for_each: dict[str, list[Any]] | None = None
    only_in: list[str] | None = None
    expand: dict[str, Any] | None = None
    expand_kwargs: list[dict[str, Any]] | str | None = None
    partial: dict[str, Any] | None = None


@dataclass
class GroupKeys:
    """A group's keys.

    :param group_name: The group's name, which prefixes the ids of its tasks.
    :param parent_group_name: The group that holds this one.
    """

    group_name: str | None = None
    parent_group_name: str | None = None


@dataclass
class VariableArgument:
    """An argument that an Airflow Variable sets.

    :param variable: The Variable's key.
    :param attribute: The argument.
    """

    variable: str
    attribute: str


@dataclass
class TaskKeys:
    """A task's keys.

    :param task_id: The task's name.
    :param task_group_name: The group that holds this task.
    :param variables_as_arguments: Arguments to take from Airflow Variables each time the file is parsed.
    """

    task_id: str | None = None
    task_group_name: str | None = None
    variables_as_arguments: list[VariableArgument] | None = None


@dataclass
class ComponentKeys:
    """The keys of a component's file.

    :param inputs: By name, what a use of the component may give it, for ${{ inputs.name }}.
    :param tasks: The tasks, as a list or as a mapping by task id.
    :param task_groups: The task groups, as a list or as a mapping by name.
    :param default_args: Arguments for every task that takes them. Those of a use win over these.
    :param description: What the component does. Airflow shows it as the group's tooltip.
    """

    inputs: Any = None
    tasks: Any = None
    task_groups: Any = None
    default_args: Any = None
    description: str | None = None


@dataclass
class InputKeys:
    """The keys of a component's input.

    :param type: What its value must be. By default anything.
    :param default: Its value where a use gives none. Without this key the input is required.
    :param choices: The only values that it may have.
    :param description: What it means.
    """

    type: str | None = None
    default: Any = None
    choices: list[Any] | None = None
    description: str | None = None


def names_of(keys: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(keys))


def only_keys(node: Node, what: str, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> None:
    for key, entry in node.mapping(what).items():
        if key not in required + optional:
            hint = suggest(key, required + optional, f"Its keys are {', '.join(required + optional)}.")
            raise SourceError(entry.key_at, f"{what} has no key {key!r}.{hint}")
    for key in required:
        if node.get(key) is None:
            raise SourceError(node.key_at, f"{what} needs the key {key!r}.")
