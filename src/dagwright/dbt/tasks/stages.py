"""Decides which dbt processes a project's tasks get, and where its hooks run."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from graphlib import CycleError
from typing import Any

from dagwright.compat.dags import link_tasks
from dagwright.compat.sdk import TriggerRule
from dagwright.compat.tasks import acts_before_execute, run_before_execute
from dagwright.dbt.graph.model import ONCE
from dagwright.dbt.graph.ordering import parents_first
from dagwright.dbt.narrowing import skip_if_left_out
from dagwright.dbt.operators import (
    DbtDoneOperator,
    DbtEndHooksOperator,
    DbtNodeOperator,
    DbtSelectOperator,
    DbtStartHooksOperator,
)
from dagwright.dbt.tasks.layout import Layout
from dagwright.language.extension import ArgumentError

# Under these rules, a task whose parents all succeed is sure to run.
_PLAIN_RULES = ("all_success", "all_done", "none_failed", "none_failed_min_one_success", "none_skipped")
# Under these, a task would be skipped because its parents are left out of a run.
_RULES_THAT_SKIP = ("all_success", "none_failed_min_one_success")


def assign_processes(layout: Layout, build_args: Mapping[str, Any]) -> None:
    plan = layout.plan
    shared = {each for each in plan.work if layout.shares and _can_share(layout.tasks[each], layout.dbt_arguments)}
    stages = _stages(layout, shared) if shared else []
    # Hooks that one process can run in the right place need no tasks.
    is_one_process = len(stages) + len(plan.work) - len(shared) <= 1
    kinds = set() if is_one_process else {hook.kind for hook in plan.graph.hooks} & ONCE
    plan.hooks -= kinds
    arguments = {"plan": plan, **layout.dbt_arguments, **build_args}
    if plan.is_narrowed:
        _let_tasks_be_left_out(layout)
    if "start" in kinds:
        _add_first(layout, DbtStartHooksOperator, "on_run_start", arguments)
    if plan.is_narrowed:
        plan.chooser = _add_first(layout, DbtSelectOperator, "dbt_select", arguments).task_id
    for number, stage in enumerate(stages, 1):
        _add_builder(layout, "dbt_build" if number == 1 else f"dbt_build_{number}", stage, arguments)
    if "end" in kinds or plan.is_narrowed:
        _add_last(layout, arguments, has_hooks="end" in kinds)


def _add_first(layout: Layout, operator_class: type, name: str, arguments: Mapping[str, Any]) -> Any:
    roots = layout.roots()
    first = layout.add_extra(operator_class, name, **arguments)
    for root in roots:
        link_tasks(first, root)
    return first


def _add_last(layout: Layout, arguments: dict[str, Any], *, has_hooks: bool) -> None:
    leaves = layout.leaves()
    last = []
    if has_hooks:
        last.append(layout.add_extra(DbtEndHooksOperator, "on_run_end", **arguments | {"trigger_rule": "all_done"}))
    # Airflow judges a run by its last tasks, and the hooks' task succeeds after a failure too. Under `all_success`, an
    # early skip would hide a later failure.
    last.append(done := layout.add_extra(DbtDoneOperator, "done", **arguments | {"trigger_rule": "none_failed"}))
    layout.plan.judge_skips.add(done.task_id)
    if has_hooks:
        layout.plan.end_tasks = last[0].task_id, done.task_id
        link_tasks(last[0], done)
    for leaf in leaves:
        for task in last:
            link_tasks(leaf, task)


def _let_tasks_be_left_out(layout: Layout) -> None:
    plan = layout.plan
    for task_id, task in layout.tasks.items():
        if task.trigger_rule in _RULES_THAT_SKIP:
            task.trigger_rule = TriggerRule.NONE_FAILED
            plan.judge_skips.add(task_id)
        if task_id in plan.work or task_id in plan.converted:
            run_before_execute(task, partial(skip_if_left_out, plan))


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
        order = parents_first(parents)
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
    elif layout.plan.chooser:
        defaults["trigger_rule"] = "none_failed"
    builder = layout.add_extra(DbtBuildOperator, name, **defaults | dict(arguments))
    for parent in before:
        link_tasks(layout.dag.task_dict[parent], builder)
    layout.plan.builders |= dict.fromkeys(stage, builder.task_id)
