"""Many tasks that differ only in their ids. Airflow's constructor takes ten times as long as a copy of its result.

A task's attributes are private to Airflow, so the first two tasks are constructed. Unless a copy of the first would
have equalled the second, all the others are constructed too.
"""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dagwright.compat.dags import link_tasks
from dagwright.compat.version import AIRFLOW

if TYPE_CHECKING or AIRFLOW >= (3, 1):
    from airflow.sdk.definitions._internal.setup_teardown import SetupTeardownContext
else:
    from airflow.utils.setup_teardown import SetupTeardownContext

_LONGEST_ID = 250


class AlikeTasks:
    """`construct` takes an id, and makes a task in `group` whose constructor does nothing else with that id."""

    def __init__(self, construct: Callable[[str], Any], group: Any) -> None:
        self._construct, self._group = construct, group
        # The attributes of the first two tasks, before anyone could change them.
        self._samples: list[dict[str, Any]] = []
        # Those that a task does not share with the others. None if copies would be wrong.
        self._own: list[str] | None = None

    def make(self, name: str) -> Any:
        task_id = self._group.child_id(name)
        # The constructor also refuses a long id, and joins an open `with` block of setups and teardowns.
        if self._own is None or len(task_id) > _LONGEST_ID or SetupTeardownContext.active:
            task = self._construct(name)
            if len(self._samples) < 2:
                self._learn(task, name)
            return task
        task = object.__new__(self._class)
        vars(task).update(sample := self._samples[0], **self._own_attributes(name, task_id), task_group=None)
        self._group.add(task)
        vars(task)["task_group"] = sample["task_group"]
        task.dag.add_task(task)
        # The arguments hold these tasks' outputs.
        for parent in task.upstream_task_ids:
            link_tasks(task.dag.task_dict[parent], task)
        return task

    def _learn(self, task: Any, name: str) -> None:
        found = vars(task)
        self._samples.append({key: _copy(key, value) for key, value in found.items()})
        if len(self._samples) == 1:
            self._class, self._first = type(task), dict(found)
        elif found.keys() == self._first.keys():
            self._own = [key for key, value in found.items() if value is not self._first[key]]
            self._samples[0] = self._first | {key: self._samples[0][key] for key in self._own}
            if self._samples[0] | self._own_attributes(name, task.task_id) != found:
                self._own = None

    def _own_attributes(self, name: str, task_id: str) -> dict[str, Any]:
        own = {key: _copy(key, self._samples[0][key]) for key in self._own or ()}
        for value in own.values():
            # Airflow keeps the constructor's arguments.
            if type(value) is dict and "task_id" in value:
                value["task_id"] = name
        return own | {"task_id": task_id}


def _copy(key: str, value: Any) -> Any:
    if type(value) in (list, set, dict):
        return value.copy()
    return copy.deepcopy(value) if key in ("params", "resources") else value
