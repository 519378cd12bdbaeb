"""What a timetable of our own is made of, and its say in the context of its DAG's tasks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
from types import SimpleNamespace
from typing import Any

from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

__all__ = [
    "DagRunInfo",
    "DataInterval",
    "TimeRestriction",
    "Timetable",
    "let_repeats_share_a_past",
    "let_timetables_amend_contexts",
]


@cache
def let_timetables_amend_contexts() -> None:
    """Have each task's context passed to its timetable's `amend_context`, if the timetable has such a method.

    Airflow takes `ds` from the logical date in UTC, and has no hook between making a context and rendering with it.
    Tasks, their callbacks and their triggers all get their context from this one method.

    On a worker, the context then goes to the timetable's `prepare_task`, where an exception is the task's failure.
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

    render = RuntimeTaskInstance.render_templates

    @wraps(render)
    def render_templates(self: RuntimeTaskInstance, context: Any = None, *args: Any, **kwargs: Any) -> Any:
        if context and (prepare := getattr(self.task.dag.timetable, "prepare_task", None)):
            prepare(context)
        return render(self, context, *args, **kwargs)

    RuntimeTaskInstance.get_template_context = get_template_context  # type: ignore[method-assign]
    RuntimeTaskInstance.render_templates = render_templates  # type: ignore[method-assign]


@cache
def let_repeats_share_a_past(is_repeat: Callable[[str], bool]) -> None:
    """For `depends_on_past`, have a run with such an id follow the last run before the second of its logical date.

    Otherwise it would wait for the run that it repeats, which has often failed.
    """
    from airflow.models.dagrun import DagRun

    find = DagRun.get_previous_dagrun

    @wraps(find)
    def get_previous_dagrun(dag_run: Any, *args: Any, **kwargs: Any) -> Any:
        if dag_run and dag_run.logical_date and is_repeat(dag_run.run_id):
            dag_run = SimpleNamespace(dag_id=dag_run.dag_id, logical_date=dag_run.logical_date.replace(microsecond=0))
        return find(dag_run, *args, **kwargs)

    # Airflow calls it on the class, and on a run with that run as the argument.
    DagRun.get_previous_dagrun = staticmethod(get_previous_dagrun)  # type: ignore[method-assign]
