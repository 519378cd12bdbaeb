"""Every patch of Airflow.

A task is marked deferred before its worker process ends, and the executor's report of that end can be seconds late:
the supervisor may sleep a whole heartbeat interval between the process's last output and its exit. The report names
only the try, which the resumed run shares. The scheduler ignores it while the task is scheduled again, but once the
task is queued or running it takes the report for the death of the second run.

No wait in a trigger rules that out, so this plugin drops such reports before the scheduler reads them. It concerns
only tasks that resume in a method whose name begins with `RESUME_PREFIX`.
"""

from __future__ import annotations

import functools
import logging
import sys
from collections.abc import Callable
from typing import Any

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

from dagwright.compat.version import AIRFLOW

__all__ = ["AirflowPlugin", "hookimpl"]

_SCHEDULER = "airflow.jobs.scheduler_job_runner", "SchedulerJobRunner"
_TRIGGERER = "airflow.jobs.triggerer_job_runner", "TriggererJobRunner"
_TRIGGER_SUPERVISOR = "airflow.jobs.triggerer_job_runner", "TriggerRunnerSupervisor"


def before_executor_events(hook: Callable[[Any, Any], None]) -> None:
    """The hook gets the executor and the session."""
    _precede(_SCHEDULER, "_process_executor_events", lambda _, executor, session: hook(executor, session))


def before_asset_upkeep(hook: Callable[[], None]) -> None:
    """The hook runs every `[scheduler] parsing_cleanup_interval`, outside any transaction."""
    _precede(_SCHEDULER, "_update_asset_orphanage", lambda _: hook())


def before_triggers_run(hook: Callable[[], bool]) -> None:
    """What the hook imports is there for all triggers. If it returns true, the API that they call is started too.

    Airflow would start that at their first call, and serve no trigger for seconds.
    """

    def start_api(supervisor: Any) -> None:
        supervisor.client.get("health/ping")

    def prepare(_: Any) -> None:
        if hook():
            _precede(_TRIGGER_SUPERVISOR, "run", start_api)

    _precede(_TRIGGERER, "_execute", prepare)


def _precede(home: tuple[str, str], name: str, hook: Callable[..., None]) -> None:
    # Only that service has the module loaded, and no other process should pay for importing it.
    service = getattr(sys.modules.get(home[0]), home[1], None)
    method = getattr(service, name, None)
    # None of our tasks defers on an older Airflow, whose services differ.
    if AIRFLOW < (3, 3) or method is None or hasattr(method, "has_dagwright_hook"):
        return

    @functools.wraps(method)
    def preceded(*args: Any, **kwargs: Any) -> Any:
        try:
            hook(*args, **kwargs)
        except Exception:  # It would stop the service.
            logging.getLogger(__name__).exception("Dagwright's step before %s failed", name)
        return method(*args, **kwargs)

    vars(preceded)["has_dagwright_hook"] = True
    setattr(service, name, preceded)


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
