"""Keeps the scheduler from failing a task that resumes soon after it deferred ("state mismatch").

A task is marked deferred before its worker process ends, and the executor's report of that end can be seconds late:
the supervisor may sleep a whole heartbeat interval between the process's last output and its exit. The report names
only the try, which the resumed run shares. Once the task is queued again (from Airflow 3.4 on, once it is running), the
scheduler takes the report for the death of the second run. Only 3.4's LocalExecutor is safe: it counts its runs.

No wait in a trigger rules that out, so this plugin drops such reports before the scheduler reads them. It concerns
only tasks that resume in a method whose name begins with `RESUME_PREFIX`.
"""

import asyncio
import logging
import sys
from collections.abc import Callable
from typing import Any

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

from dagwright.compat.patches import LATE_REPORTS

RESUME_PREFIX = "dagwright_"
_UNGUARDED_SECONDS = 10

log = logging.getLogger(__name__)
_is_unguarded = False


def may_resume_at_once() -> bool:
    return not _is_unguarded


async def before_resuming() -> None:
    """For a trigger that is about to resume its task. Without the patch, a wait makes the failure rare."""
    if _is_unguarded:
        await asyncio.sleep(_UNGUARDED_SECONDS)


def _without_late_reports(process: Callable[..., int], self: Any, executor: Any, session: Any, **others: Any) -> int:
    try:
        for key in _late_reports(executor, session):
            del executor.event_buffer[key]
            log.info("Dropped the late report of the run that deferred %s", key)
    except Exception:  # It would stop the scheduler.
        log.exception("Dagwright could not look for late reports")
    return process(self, executor=executor, session=session, **others)


def _late_reports(executor: Any, session: Any) -> list[Any]:
    from airflow.models.taskinstance import TaskInstance
    from airflow.models.taskinstancekey import TaskInstanceKey
    from sqlalchemy import select

    if not (ended := [key for key, (state, _) in executor.event_buffer.items() if state == "success"]):
        return []
    # A run that ends its task clears next_method, so a success beside one is the report of the run that deferred.
    columns = [getattr(TaskInstance, name) for name in TaskInstanceKey._fields]
    query = select(TaskInstance.id, *columns).where(
        TaskInstance.state.in_(["queued", "running"]),
        TaskInstance.next_method.startswith(RESUME_PREFIX, autoescape=True),
    )
    resuming = {name for row in session.execute(query) for name in (str(row[0]), tuple(row[1:]))}
    # From Airflow 3.4 on, some executors name a try by its id.
    return [
        key for key in ended if (key if isinstance(key, TaskInstanceKey) else str(getattr(key, "id", ""))) in resuming
    ]


@hookimpl
def on_starting(component: object) -> None:
    global _is_unguarded
    if "scheduler" in sys.argv:
        LATE_REPORTS.wrap(_without_late_reports)
    elif "triggerer" in sys.argv:
        _is_unguarded = bool(LATE_REPORTS.problem)


class LateReportsPlugin(AirflowPlugin):
    name = "dagwright_late_reports"
    listeners = [sys.modules[__name__]]  # noqa: RUF012 (Airflow declares it as a list)
