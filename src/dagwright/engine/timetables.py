"""What a timetable of our own is made of, and its say in the context of its DAG's tasks."""

from __future__ import annotations

from functools import cache, wraps
from typing import Any

from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

__all__ = ["DagRunInfo", "DataInterval", "TimeRestriction", "Timetable", "let_timetables_amend_contexts"]


@cache
def let_timetables_amend_contexts() -> None:
    """Have each task's context passed to its timetable's `amend_context`, if the timetable has such a method.

    Airflow takes `ds` from the logical date in UTC, and has no hook between making a context and rendering with it.
    Tasks, their callbacks and their triggers all get their context from this one method.
    """
    # Imported late, because the plugin brings this module into processes that never run a task.
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

    make_context = RuntimeTaskInstance.get_template_context

    @wraps(make_context)
    def get_template_context(self: RuntimeTaskInstance) -> Any:
        context = make_context(self)
        if amend := getattr(self.task.dag.timetable, "amend_context", None):
            amend(context)
        return context

    RuntimeTaskInstance.get_template_context = get_template_context  # type: ignore[method-assign]
