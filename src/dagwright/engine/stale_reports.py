"""Keeps the scheduler from failing a task that resumes soon after it deferred ("state mismatch").

A task is marked deferred before its worker process ends, and the executor's report of that end can be seconds late:
the supervisor may sleep a whole heartbeat interval between the process's last output and its exit. The report names
only the try, which the resumed run shares. The scheduler ignores it while the task is scheduled again, but once the
task is queued or running it takes the report for the death of the second run.

No wait in a trigger rules that out, so this plugin drops such reports before the scheduler reads them. It concerns
only tasks that resume in a method whose name begins with `RESUME_PREFIX`.
"""

from __future__ import annotations

import logging
import sys
from typing import Any

from dagwright.engine.service_hooks import AirflowPlugin, before_executor_events, hookimpl

RESUME_PREFIX = "dagwright_"

log = logging.getLogger(__name__)


def _drop_stale_reports(executor: Any, session: Any) -> None:
    from airflow.models.taskinstance import TaskInstance
    from airflow.models.taskinstancekey import TaskInstanceKey
    from sqlalchemy import select

    ended = [
        key
        for key, (state, _) in executor.event_buffer.items()
        if isinstance(key, TaskInstanceKey) and state == "success"
    ]
    if (condition := TaskInstance.filter_for_tis(ended)) is None:
        return
    # A run that ends its task clears next_method, so a success beside one is the report of the run that deferred.
    columns = [getattr(TaskInstance, name) for name in TaskInstanceKey._fields]
    resuming = select(*columns).where(
        condition,
        TaskInstance.state.in_(["queued", "running"]),
        TaskInstance.next_method.startswith(RESUME_PREFIX, autoescape=True),
    )
    for key in {TaskInstanceKey(*row) for row in session.execute(resuming)}.intersection(ended):
        del executor.event_buffer[key]
        log.info("Dropped the late report of the run that deferred %s", key)


@hookimpl
def on_starting(component: object) -> None:
    before_executor_events(_drop_stale_reports)


class StaleReportsPlugin(AirflowPlugin):
    name = "dagwright_stale_reports"
    listeners = [sys.modules[__name__]]  # noqa: RUF012
