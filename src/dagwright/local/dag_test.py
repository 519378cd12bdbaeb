"""Runs a DAG inside this process with Airflow's own `dag.test()`, on every supported version of Airflow."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow import __version__, settings

from dagwright.common.files import replacing
from dagwright.compat import patches
from dagwright.compat.sdk import DAG
from dagwright.compat.version import AIRFLOW

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk import get_current_context

    _NoTask = RuntimeError
else:
    from airflow.exceptions import AirflowException as _NoTask
    from airflow.operators.python import get_current_context

staged: dict[str, DAG] = {}
"""`dag.test()` reads the DAGs folder to fill the database. The one file there hands it these."""

_STAGE = "# airflow dag\nfrom dagwright.local.dag_test import staged\n\nglobals().update(staged)\n"


@dataclass
class Outcome:
    state: str
    tasks: dict[str, str]


def create_database(path: Path, cache: Path) -> None:
    """Migrating takes seconds, so an empty database is kept for each Airflow version."""
    empty = cache / f"airflow-{__version__}.db"
    if empty.exists():
        shutil.copyfile(empty, path)
        return
    from airflow.utils.db import upgradedb

    upgradedb()
    if AIRFLOW < (3, 1):  # Alembic has put its own logging in place of Airflow's.
        from airflow.logging_config import configure_logging

        configure_logging()
    with contextlib.suppress(OSError, sqlite3.Error):  # Without a cache it is only slower.
        cache.mkdir(parents=True, exist_ok=True)
        with (
            replacing(empty) as draft,
            closing(sqlite3.connect(path)) as source,
            closing(sqlite3.connect(draft)) as copy,
        ):
            source.backup(copy)


def stage(dags: Iterable[DAG]) -> None:
    for dag in dags:
        staged[dag.dag_id] = dag
        for task in dag.tasks:
            # Somebody is watching, so a retry comes at once; and there is one executor, this process.
            changes = {"retry_delay": timedelta(0), "retry_exponential_backoff": False, "executor": None}
            if AIRFLOW < (2, 10):
                del changes["executor"]
            for name, value in changes.items():
                if hasattr(task, "partial_kwargs"):
                    task.partial_kwargs[name] = value
                else:
                    setattr(task, name, value)
    folder = Path(settings.DAGS_FOLDER)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "staged.py").write_text(_STAGE, encoding="utf-8")
    if AIRFLOW < (3, 1):
        _record_staged()


def _record_staged() -> None:
    """Before 3.1, `dag.test()` leaves the database without the DAGs and their assets."""
    if not TYPE_CHECKING:
        from airflow.models.dagbag import DagBag

        bag = DagBag(include_examples=False)
        if AIRFLOW < (3, 0):
            bag.sync_to_db()
            return
        from airflow.dag_processing.bundles.manager import DagBundlesManager

        DagBundlesManager().sync_bundles_to_db()
        bag.sync_to_db("dags-folder", None)


def warm_up() -> None:
    """Start the API that tasks talk to, or its seconds would be counted as the first task's."""
    if AIRFLOW < (3, 0):
        return
    from airflow.sdk.execution_time import supervisor

    if AIRFLOW < (3, 3):  # The API does not start without a secret.
        os.environ.setdefault("AIRFLOW__API_AUTH__JWT_SECRET", secrets.token_hex())
    if patches.LOCAL_API.wrap(_one_api):
        supervisor.InProcessTestSupervisor._api_client().get("health/ping")


@functools.cache
def _one_api(start: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    server = start(*args, **kwargs)
    server.transport.app = functools.partial(_with_wsgi_path, server.transport.app)
    return server


def _with_wsgi_path(app: Any, environ: dict[str, Any], start_response: Any) -> Any:
    """WSGI wants a path's bytes as Latin-1. An id that is not ASCII breaks unless exactly one party sees to that."""
    path = environ["PATH_INFO"]
    if AIRFLOW < (3, 4):  # Neither httpx nor Airflow does.
        path = path.encode().decode("latin-1")
    else:  # Airflow does, and so do later releases of httpx2.
        with contextlib.suppress(UnicodeError):
            path = path.encode("latin-1").decode()
    return app(environ | {"PATH_INFO": path}, start_response)


def label(instance: Any) -> str:
    return f"{instance.task_id}[{instance.map_index}]" if instance.map_index >= 0 else str(instance.task_id)


def state_of(holder: Any) -> str:
    return str(getattr(holder.state, "value", holder.state) or "not run")


def watch_tasks(around_task: Callable[[Any], AbstractContextManager[None]]) -> bool:
    """Enter `around_task` with the task instance for each try. Return whether this Airflow allows it."""

    def watched(run_task: Callable[..., Any], *, ti: Any, **others: Any) -> Any:
        if AIRFLOW < (2, 10):
            _count_try(ti, others["session"])
        with around_task(ti):
            return run_task(ti=ti, **others)

    return patches.LOCAL_TASKS.wrap(watched)


def run_dag(dag: DAG, **arguments: Any) -> Outcome:
    if AIRFLOW < (3, 0):
        arguments["execution_date"] = arguments.pop("logical_date")
    if AIRFLOW < (3, 1):
        _keep_logs_single()
    if AIRFLOW == (3, 0):
        _send_structlog_to_logging()
    run = dag.test(**arguments)
    instances = run.get_task_instances()
    left_out = dict.fromkeys(dag.task_dict.keys() - {each.task_id for each in instances}, "left_out")
    return Outcome(state_of(run), {label(each): state_of(each) for each in instances} | left_out)


def amend_run(instance: Any, columns: dict[str, Any]) -> None:
    """Give the instance's DAG run the values for which `dag.test()` has no argument."""
    for name, value in columns.items():
        setattr(instance.dag_run, name, value)
    session = settings.Session()  # type: ignore[misc]
    session.merge(instance.dag_run)
    session.commit()


def _keep_logs_single() -> None:
    """Unless tasks' logger has a stream handler, `dag.test()` adds one, which prints every line a second time."""
    silent = logging.StreamHandler()
    silent.setLevel(logging.CRITICAL + 1)
    logging.getLogger("airflow.task").addHandler(silent)


def _send_structlog_to_logging() -> None:
    """Airflow 3.0 leaves it unconfigured here, so it would print debug lines and every frame's variables."""
    import structlog

    def as_call(_: Any, __: str, event: Any) -> Any:
        return (str(event.get("event")),), {"exc_info": event.get("exc_info")}

    structlog.configure(
        processors=[structlog.stdlib.PositionalArgumentsFormatter(), as_call],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )


def _count_try(instance: Any, session: Any) -> None:
    """Airflow 2.9 counts tries in a step that `dag.test()` leaves out, and so would retry for ever."""
    instance._try_number += 1
    instance.state = "running"
    session.merge(instance)
    session.commit()


def kill_current_task() -> None:
    with contextlib.suppress(_NoTask):
        task: Any = get_current_context()["task"]
        task.on_kill()
