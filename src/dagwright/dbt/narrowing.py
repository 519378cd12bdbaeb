"""A run that builds a part of the graph, because of `only` or a `state:` selector.

The tasks of the other nodes are skipped, and that must skip nothing behind them. So the group's tasks have the trigger
rule `none_failed`, and each passes on by itself a skip that has another cause.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from dagwright.compat.tasks import AirflowSkipException, is_mapped_group, task_states
from dagwright.dbt.run.results import DbtError

if TYPE_CHECKING:
    from dagwright.dbt.graph.model import DbtNode
    from dagwright.dbt.plan import DbtPlan
    from dagwright.dbt.run.runner import Choice

CHOICE_KEY = "dbt_choice"
States = Mapping[str, str | None]


class Narrowing:
    def __init__(self, plan: DbtPlan, dag: Any, choice: Choice | None = None) -> None:
        self._plan, self._dag = plan, dag
        self._selected = None if choice is None or choice.selected is None else frozenset(choice.selected)
        self._due = None if choice is None or choice.due is None else frozenset(choice.due)
        self.freshness = choice.freshness if choice else None

    @classmethod
    def of_run(cls, plan: DbtPlan, context: Any, *, otherwise: Literal["all", "none"] | None = None) -> Narrowing:
        """Skip the calling task if the whole group is skipped.

        A task that also starts after a failure says which nodes count as selected if no choice was made.
        """
        if not plan.chooser:
            return cls(plan, context["dag"])
        from dagwright.dbt.run.runner import Choice

        instance = context["ti"]
        # A converter's task may be mapped although the dbt task is not.
        index = instance.map_index if is_mapped_group(context["dag"].get_task(plan.chooser).task_group) else -1
        if stored := instance.xcom_pull(task_ids=plan.chooser, key=CHOICE_KEY, map_indexes=index):
            return cls(plan, context["dag"], Choice.load(stored))
        if _states(context, plan.chooser).get(plan.chooser) == "skipped":
            raise AirflowSkipException(f"{plan.chooser} was skipped.")
        if otherwise:
            return cls(plan, context["dag"], Choice(None if otherwise == "all" else []))
        raise DbtError(f"{plan.chooser} has not said which nodes this run selects. Clear it, and its downstream tasks.")

    def nodes(self, task_id: str) -> list[DbtNode]:
        """Those of a task's nodes that this run selects."""
        nodes = self._plan.work.get(task_id) or self._plan.converted[task_id]
        return nodes if self._selected is None else [node for node in nodes if node.unique_id in self._selected]

    def selected(self) -> set[str]:
        return {node.unique_id for task_id in self._plan.work for node in self.nodes(task_id)}

    def due(self) -> list[str]:
        """The nodes that dbt owes: a later run must not take them for built unless they pass."""
        owned = (node.unique_id for nodes in self._plan.work.values() for node in nodes)
        return [each for each in owned if self._due is None or each in self._due]

    def leaves_out(self, task_id: str) -> bool:
        return (task_id in self._plan.work or task_id in self._plan.converted) and not self.nodes(task_id)

    def parents(self, task_id: str) -> set[str]:
        """The nearest earlier tasks that are not left out."""
        seen: set[str] = set()
        unseen = [task_id]
        while unseen:
            new = self._dag.get_task(unseen.pop()).upstream_task_ids - seen
            seen |= new
            unseen += filter(self.leaves_out, new)
        return {each for each in seen if not self.leaves_out(each)}

    def cut_off(self, states: States) -> set[str]:
        """The tasks that were skipped for another cause, and those to which that passes on."""
        found = {each for each, state in states.items() if state == "skipped" and not self.leaves_out(each)}
        unseen = [each for each in found if each in self._dag.task_dict]
        while unseen:
            children = (self._dag.get_task(unseen.pop()).downstream_task_ids & self._plan.judge_skips) - found
            unseen += (new := [each for each in children if states.get(each) != "success"])
            found.update(new)
        return found

    def needless(self, states: States, after: str) -> list[str]:
        """The tasks that can be skipped as soon as `after` ends, since nothing waits for anything through them."""
        over = {after, *(each for each, state in states.items() if state == "success")}
        found, unseen = [], [after]
        while unseen:
            for child in self._dag.get_task(unseen.pop()).downstream_task_ids - over:
                is_idle = child in states and states[child] in (None, "skipped") and self.leaves_out(child)
                if is_idle and self._dag.get_task(child).upstream_task_ids <= over:
                    over.add(child)
                    found.append(child)
                    unseen.append(child)
        return found

    def pass_on_a_skip(self, context: Any) -> None:
        task = context["task"]
        if task.task_id not in self._plan.judge_skips:
            return
        if "skipped" in _states(context, *self.parents(task.task_id)).values():
            raise AirflowSkipException("A task before this one was skipped.")


def skip_if_left_out(plan: DbtPlan, context: Any) -> None:
    """Runs before each task that stands for a node."""
    narrowing = Narrowing.of_run(plan, context)
    if narrowing.leaves_out(context["ti"].task_id):
        raise AirflowSkipException("This run does not select the node.")
    narrowing.pass_on_a_skip(context)


def _states(context: Any, *task_ids: str) -> dict[str, str | None]:
    instance = context["ti"]
    # A group's last task may have more parents than a URL can name.
    asked = task_ids if len(task_ids) <= 20 else ()
    found = task_states(instance.dag_id, instance.run_id, *asked, map_index=instance.map_index) if task_ids else {}
    return {task_id: found.get(task_id) for task_id in task_ids}
