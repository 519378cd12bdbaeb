"""Decides which dbt processes a project's tasks get, and where its hooks run."""

from collections import defaultdict
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from dagwright.compat.dags import link_tasks
from dagwright.compat.tasks import acts_before_execute
from dagwright.dbt.graph.model import ONCE
from dagwright.dbt.operators import DbtDoneOperator, DbtEndHooksOperator, DbtNodeOperator, DbtStartHooksOperator
from dagwright.dbt.tasks.layout import Layout
from dagwright.language.extension import ArgumentError

# Under these rules, a task whose parents all succeed is sure to run.
_PLAIN_RULES = ("all_success", "all_done", "none_failed", "none_failed_min_one_success", "none_skipped")


def assign_processes(layout: Layout, build_args: Mapping[str, Any]) -> None:
    plan = layout.plan
    shared = {each for each in plan.work if layout.shares and _can_share(layout.tasks[each], layout.dbt_arguments)}
    stages = _stages(layout, shared) if shared else []
    # Hooks that one process can run in the right place need no tasks.
    is_one_process = len(stages) + len(plan.work) - len(shared) <= 1
    kinds = set() if is_one_process else {hook.kind for hook in plan.graph.hooks} & ONCE
    plan.hooks -= kinds
    arguments = {"plan": plan, **layout.dbt_arguments, **build_args}
    roots = layout.roots()
    if "start" in kinds:
        start = layout.add_extra(DbtStartHooksOperator, "on_run_start", **arguments)
        for root in roots:
            link_tasks(start, root)
    for number, stage in enumerate(stages, 1):
        _add_builder(layout, "dbt_build" if number == 1 else f"dbt_build_{number}", stage, arguments)
    if "end" in kinds:
        leaves = layout.leaves()
        end = layout.add_extra(DbtEndHooksOperator, "on_run_end", **arguments | {"trigger_rule": "all_done"})
        # Airflow judges a run by its last tasks, and `end` succeeds after a failure too. Under `all_success`, an early
        # skip would hide a later failure.
        done = layout.add_extra(DbtDoneOperator, "done", **arguments | {"trigger_rule": "none_failed"})
        plan.end_tasks = end.task_id, done.task_id
        link_tasks(end, done)
        for leaf in leaves:
            link_tasks(leaf, end)
            link_tasks(leaf, done)


def _can_share(task: Any, dbt_arguments: Mapping[str, Any]) -> bool:
    """Whether building the node ahead of its task is the same as building it in its task."""
    return (
        all(getattr(task, name) == value for name, value in dbt_arguments.items())
        and task.trigger_rule in _PLAIN_RULES
        and not (task.depends_on_past or task.wait_for_downstream)
        and not acts_before_execute(task, DbtNodeOperator)
    )


def _stages(layout: Layout, shared: set[str]) -> list[list[str]]:
    """A new stage begins after each task that dbt cannot wait for. Within a stage, parents come first."""
    parents = {task_id: task.upstream_task_ids & layout.tasks.keys() for task_id, task in layout.tasks.items()}
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise ArgumentError(f"The converters made a cycle: {' -> '.join(error.args[1])}.", "node_converters") from None
    depth: dict[str, int] = {}
    stages = defaultdict(list)
    for task_id in order:
        is_shared = task_id in shared
        depth[task_id] = max((depth[each] + (is_shared and each not in shared) for each in parents[task_id]), default=0)
        if is_shared:
            stages[depth[task_id]].append(task_id)
    return [stages[each] for each in sorted(stages)]


def _add_builder(layout: Layout, name: str, stage: list[str], arguments: Mapping[str, Any]) -> None:
    # Imported here because only `build` execution needs Airflow 3.3.
    from dagwright.dbt.shared_build.builder import DbtBuildOperator

    before = {parent for task_id in stage for parent in layout.tasks[task_id].upstream_task_ids}.difference(stage)
    # Nothing can go on without this task, so it is not to queue behind those that wait for it.
    defaults: dict[str, Any] = {"priority_weight": 1000 + sum(layout.tasks[each].priority_weight for each in stage)}
    if len(before) > 1:
        # One failed gate must not hold back the nodes behind the others.
        defaults["trigger_rule"] = "all_done"
    builder = layout.add_extra(DbtBuildOperator, name, **defaults | dict(arguments))
    for parent in before:
        link_tasks(layout.dag.task_dict[parent], builder)
    layout.plan.builders |= dict.fromkeys(stage, builder.task_id)
