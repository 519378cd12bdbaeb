"""Running a part of a DAG: which tasks belong to it, their order without the others, and what they need of those."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from graphlib import TopologicalSorter
from typing import Any

import jinja2

from dagwright.common.text import first_few
from dagwright.compat.sdk import DAG, XComArg
from dagwright.compat.tasks import is_mapped_group
from dagwright.language.problems import suggest
from dagwright.loader.templates import has_branches, pulled_tasks
from dagwright.secrets.policy import scalars

FILES_TASK = "arrival.files"


def named_tasks(dag: DAG, name: str, option: str) -> set[str]:
    """By a task's or a group's id, by the end of one, or by a pattern. Raises ValueError."""
    groups = dag.task_group_dict
    ids = [*dag.task_dict, *groups]
    found = [name] if name in dag.task_dict or name in groups else [each for each in ids if each.endswith(f".{name}")]
    if len(found) > 1:
        raise ValueError(f"{option} {name!r} is ambiguous. Write {' or '.join(map(repr, sorted(found)[:5]))}.")
    found = found or [each for each in ids if fnmatchcase(each, name)]
    tasks = {task.task_id for each in found for task in (groups[each] if each in groups else [dag.task_dict[each]])}
    if not tasks:
        known = f"In this environment the DAG has {listed(dag.task_dict, 10)}."
        raise ValueError(f"{option} {name!r} names no task.{_in_single_task(dag, name) or suggest(name, ids, known)}")
    return tasks


def _in_single_task(dag: DAG, name: str) -> str:
    for task in dag.tasks:
        nodes = plan.work.get(task.task_id, ()) if (plan := dbt_plan(task)) else ()
        if any(name.rpartition(".")[2] == node.name for node in nodes):
            return f" That dbt node is a part of the task {task.task_id!r}, which `only` can narrow."
    return ""


def between(dag: DAG, first: Collection[str], last: Collection[str]) -> set[str]:
    """The tasks from `first` on and up to `last`, with those. An empty one sets no bound."""
    chosen = set(dag.task_dict)
    for ends, edges in ((first, "downstream_task_ids"), (last, "upstream_task_ids")):
        reached, pending = set(ends), list(ends)
        while pending:
            pending += (new := getattr(dag.task_dict[pending.pop()], edges) - reached)
            reached |= new
        chosen &= reached or chosen
    return chosen


def dbt_plan(task: Any) -> Any:
    """What the tasks of one dbt project share. Asked by its shape, so that other DAGs do not pay for the import."""
    plan = getattr(task, "plan", None)
    return plan if hasattr(plan, "builders") else None


def with_dbt_helpers(dag: DAG, chosen: set[str]) -> set[str]:
    """A dbt node comes with the task that builds it, and with the project's hooks, as under `dbt build --select`."""
    chosen = set(chosen)
    for builder in list(chosen):  # One that is chosen without any of its nodes stands for all.
        builders = plan.builders if (plan := dbt_plan(dag.task_dict[builder])) and builder not in plan.work else {}
        if chosen.isdisjoint(built := {node for node, each in builders.items() if each == builder}):
            chosen |= built
    nodes = [(plan, each) for each in chosen if (plan := dbt_plan(dag.task_dict[each])) and each in plan.work]
    helpers = {plan.builders[each] for plan, each in nodes if each in plan.builders}
    for plan in {id(plan): plan for plan, _ in nodes}.values():
        own = {task.task_id for task in dag.tasks if dbt_plan(task) is plan}
        helpers |= own.difference(plan.work, plan.builders.values())
    return chosen | helpers


def with_files_task(dag: DAG, chosen: set[str]) -> set[str]:
    """`+arrival.files` is a task that nobody wrote, and only hands on what the run knows."""
    return chosen | {FILES_TASK for each in chosen if FILES_TASK in dag.task_dict[each].upstream_task_ids}


def upstream_within(dag: DAG, chosen: Collection[str]) -> dict[str, set[str]]:
    """What each chosen task waits for. Order holds across a task that is left out."""
    parents = {task.task_id: task.upstream_task_ids for task in dag.tasks}
    nearest: dict[str, set[str]] = {}
    for task_id in TopologicalSorter(parents).static_order():
        nearest[task_id] = found = parents[task_id].intersection(chosen)
        for left_out in parents[task_id].difference(chosen):
            # Airflow would skip whatever follows a branch directly and is not named by it.
            found |= {each for each in nearest[left_out] if not hasattr(operator_class(dag.task_dict[each]), "skip")}
    return {task_id: nearest[task_id] for task_id in chosen}


def operator_class(task: Any) -> type:
    return getattr(task, "operator_class", type(task))


def arguments_of(task: Any) -> dict[str, Any]:
    return dict(getattr(task, "partial_kwargs", None) or vars(task))


def is_repeated(task: Any) -> bool:
    """Whether it is mapped, or in a mapped group."""
    return hasattr(task, "partial_kwargs") or is_mapped_group(task)


def mapped_over(task: Any) -> Iterator[Any]:
    """The tasks whose results say how often this one is repeated."""
    for holder in (task, *task.iter_mapped_task_groups()):
        yield from getattr(holder, "iter_mapped_dependencies", tuple)()


def producers(task: Any) -> list[Any]:
    """The tasks whose results are surely among this one's arguments."""
    arguments = arguments_of(task)
    given = [arguments.get(name) for name in task.template_fields]
    return [*mapped_over(task), *(producer for producer, _ in XComArg.iter_xcom_references(given))]


def pulled_by_jinja(task: Any) -> Iterator[Any]:
    """Those that its arguments' templates surely pull from. Any other pull shows only as the task runs."""
    arguments = arguments_of(task)
    for _, text in scalars([arguments.get(name) for name in task.template_fields]):
        with contextlib.suppress(jinja2.TemplateSyntaxError):
            if "xcom_pull" in text and not has_branches(tree := task.dag.get_template_env().parse(text)):
                yield from (task.dag.task_dict[each] for each in pulled_tasks(tree) if each in task.dag.task_dict)


def listed(names: Iterable[str], most: int = 5) -> str:
    return first_few(list(map(repr, sorted(names))), most)
