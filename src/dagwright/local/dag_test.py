"""Runs a DAG inside this process with Airflow's own `dag.test()`, on every supported version of Airflow.

Except in what they log, a project's own calls of `dag.test()` stay as they are: the patches act only during `run_dag`.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import logging
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

from airflow import __version__, settings

from dagwright.common.files import replacing
from dagwright.compat import patches
from dagwright.compat.sdk import DAG
from dagwright.compat.version import AIRFLOW
from dagwright.local.next_tasks import NextTasks
from dagwright.local.selection import arguments_of

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk import get_current_context

    _NoTask = RuntimeError
else:
    from airflow.exceptions import AirflowException as _NoTask
    from airflow.operators.python import get_current_context

staged: dict[str, DAG] = {}
"""`dag.test()` reads the DAGs folder to fill the database. The one file there hands it these."""

_STAGE = "# airflow dag\nfrom dagwright.local.dag_test import staged\n\nglobals().update(staged)\n"
_DATE = "logical_date" if AIRFLOW >= (3, 0) else "execution_date"
# Somebody is watching, so a retry comes at once, and no earlier run is waited for. The one executor is this process.
_LOCAL_ARGUMENTS = {
    "retry_delay": timedelta(0),
    "retry_exponential_backoff": False,
    "depends_on_past": False,
    "wait_for_downstream": False,
    **({"executor": None} if AIRFLOW >= (2, 10) else {}),
}


class AirflowError(Exception):
    """Something failed outside any task."""


@dataclass
class Planned:
    """A run to make. `columns` are its values for which `dag.test()` has no argument."""

    name: str
    logical_date: datetime | None
    conf: dict[str, Any]
    columns: dict[str, Any]


@dataclass
class Kept:
    """A run that an earlier call left in the database."""

    id: int
    name: str
    done: set[str]
    """The tasks whose results stand."""


@dataclass
class Part:
    """The tasks to run, each with those that it waits for."""

    upstream: Mapping[str, set[str]]
    kept: Kept | None
    instead_of_pull: Callable[[str, list[str]], Any]
    """Gets a task's id and those that it pulls from. Anything but None takes the place of what it would get."""


@dataclass
class Outcome:
    state: str
    tasks: dict[str, str]
    errors: dict[str, BaseException]
    instances: list[Any]


@dataclass
class _Active:
    planned: Planned
    part: Part | None
    around_task: Callable[[Any], AbstractContextManager[None]]
    undo: ExitStack
    errors: dict[str, BaseException] = field(default_factory=dict)
    ended: set[str] = field(default_factory=set)
    is_in_task: bool = False


_active: _Active | None = None


def create_database(path: Path, cache: Path) -> None:
    """Migrating takes seconds, so an empty database is kept for each Airflow version."""
    empty = cache / f"airflow-{__version__}.db"
    is_whole = path.with_suffix(".migrated")
    if is_whole.exists():  # `--keep` has kept it.
        return
    if empty.exists():
        shutil.copyfile(empty, path)
    else:
        _migrate(path, empty)
    is_whole.touch()


def _migrate(path: Path, empty: Path) -> None:
    from airflow.utils.db import upgradedb

    upgradedb()
    if AIRFLOW < (3, 1):  # Alembic has put its own logging in place of Airflow's.
        from airflow.logging_config import configure_logging

        configure_logging()
    with contextlib.suppress(OSError, sqlite3.Error):  # Without a cache it is only slower.
        empty.parent.mkdir(parents=True, exist_ok=True)
        with (
            replacing(empty) as draft,
            closing(sqlite3.connect(path)) as source,
            closing(sqlite3.connect(draft)) as copy,
        ):
            source.backup(copy)


@contextmanager
def changed(holder: Any, **values: Any) -> Iterator[None]:
    """Give a DAG or a task, mapped or not, other arguments for a while."""
    with ExitStack() as undo:
        if hasattr(holder, "partial_kwargs"):
            undo.enter_context(mock.patch.dict(holder.partial_kwargs, values))
        else:
            for name, value in values.items():
                undo.callback(object.__setattr__, holder, name, getattr(holder, name))
                object.__setattr__(holder, name, value)
        yield


@contextmanager
def stage(dags: Iterable[DAG]) -> Iterator[None]:
    with mock.patch.dict(staged, {dag.dag_id: dag for dag in dags}), ExitStack() as undo:
        for task in (task for dag in staged.values() for task in dag.tasks):
            undo.enter_context(changed(task, **_LOCAL_ARGUMENTS))
        folder = Path(settings.DAGS_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "staged.py").write_text(_STAGE, encoding="utf-8")
        for dag in staged.values():  # Airflow takes the staged file for theirs, and writes a run's conf into params.
            undo.enter_context(changed(dag, fileloc=dag.fileloc))
            for params in (each.params for each in (dag, *dag.tasks) if hasattr(each.params, "get_param")):
                for param in map(params.get_param, params):
                    undo.enter_context(changed(param, value=param.value))
        if AIRFLOW < (3, 1):
            _record_staged()
        yield


def _record_staged() -> None:
    """Before 3.1, `dag.test()` leaves the database without the DAGs and their assets."""
    if not TYPE_CHECKING:
        from airflow.models.dagbag import DagBag

        bag = DagBag(include_examples=False)
        if AIRFLOW < (3, 0):
            # Without the users' table, SQLAlchemy cannot delete the kept run that a new one replaces.
            import airflow.providers.fab.auth_manager.models  # noqa: F401

            bag.sync_to_db()
            return
        from airflow.dag_processing.bundles.manager import DagBundlesManager

        DagBundlesManager().sync_bundles_to_db()
        bag.sync_to_db("dags-folder", None)


def label(instance: Any) -> str:
    return f"{instance.task_id}[{instance.map_index}]" if instance.map_index >= 0 else str(instance.task_id)


def state_of(holder: Any) -> str:
    return str(getattr(holder.state, "value", holder.state) or "not run")


def find_kept(dag_id: str, planned: Planned | None) -> Kept | None:
    """The run with the planned one's date or key; without a plan, the latest."""
    from airflow.models.dagrun import DagRun
    from airflow.utils.session import create_session
    from sqlalchemy import select

    wanted: dict[str, Any] = {"dag_id": dag_id}
    if planned and planned.logical_date:
        wanted[_DATE] = planned.logical_date
    elif planned:
        column = "partition_key" if "partition_key" in planned.columns else "run_after"
        wanted[column] = planned.columns[column]
    with create_session() as session:
        run: Any = session.scalar(select(DagRun).filter_by(**wanted).order_by(DagRun.id.desc()).limit(1))
        if run is None:
            return None
        instances = _instances(run, session)
        # A task that was left out is marked as a success, and has never ended.
        undone = {each.task_id for each in instances if state_of(each) not in ("success", "skipped", "removed")}
        undone |= {each.task_id for each in instances if state_of(each) == "success" and not each.end_date}
        moment = getattr(run, _DATE) or run.run_after
        name = getattr(run, "partition_key", None) or f"{moment:%Y-%m-%d %H:%M} UTC"
        return Kept(run.id, name, {each.task_id for each in instances if state_of(each) != "removed"} - undone)


def problem() -> str | None:
    """Why this Airflow cannot run a DAG for us."""
    return patches.LOCAL_TASKS.problem or patches.LOCAL_RUNS.problem


def run_dag(
    dag: DAG, planned: Planned, part: Part | None, around_task: Callable[[Any], AbstractContextManager[None]]
) -> Outcome:
    """Enter `around_task` with the task instance for each try."""
    global _active
    patches.LOCAL_TASKS.wrap(_watched_task)
    patches.LOCAL_RUNS.wrap(_opened_run)
    if part:
        patches.LOCAL_PULLS.wrap(_watched_pull)
    _mend_logging()
    # `dag.test()` clears and replaces whatever has this date, so a kept or a dateless run gets one that nothing has.
    date = (None if part and part.kept else planned.logical_date) or datetime.now(timezone.utc)
    with ExitStack() as undo:
        _active = active = _Active(planned, part, around_task, undo)
        try:
            run = dag.test(**{_DATE: date}, run_conf=planned.conf)  # type: ignore[arg-type]
        except Exception as error:
            raise AirflowError(f"Airflow could not run the DAG: {type(error).__name__}: {error}") from error
        finally:
            _active = None
    chosen = set(part.upstream if part else dag.task_dict)
    instances = [each for each in run.get_task_instances() if each.task_id in chosen and state_of(each) != "removed"]
    left_out = dict.fromkeys(chosen - {each.task_id for each in instances}, "left_out")
    tasks = {label(each): state_of(each) for each in instances} | left_out
    return Outcome(state_of(run), tasks, active.errors, instances)


def _opened_run(create: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if _active is None:
        return create(*args, **kwargs)
    from airflow.models.dagrun import DagRun

    planned, part, session = _active.planned, _active.part, kwargs["session"]
    if part and part.kept:
        run = session.get(DagRun, part.kept.id)
        run.conf = (run.conf or {}) | planned.conf
        _clear(run, kwargs["dag"], part.upstream, session)
    else:
        run = create(*args, **kwargs)
        for name, value in planned.columns.items():
            setattr(run, name, value)
        if planned.logical_date is None:  # Such a run has every task, whatever the task's own dates.
            _add_new_tasks(run, session)
    if part:
        _leave_out(run, part, session, _active.undo)
    session.merge(run)
    session.commit()
    if NextTasks.fits():
        shortcut = NextTasks(run, _active.ended)
        for name in ("update_state", "get_task_instances"):
            _active.undo.enter_context(mock.patch.object(run, name, getattr(shortcut, name)))
    if part and AIRFLOW == (3, 0):
        _keep_schedulers_copy(run, _active.undo)
    return run


def _keep_schedulers_copy(run: Any, undo: ExitStack) -> None:
    """Airflow 3.0 is about to give the run the whole DAG, in place of the copy that has only the part's edges."""
    dag, update_state = run.dag, run.update_state

    def update_by_copy(*, session: Any) -> Any:
        run.dag = dag
        return update_state(session=session)

    undo.enter_context(mock.patch.object(run, "update_state", update_by_copy))


def _instances(run: Any, session: Any) -> list[Any]:
    return list(run.get_task_instances(session=session))


def _add_new_tasks(run: Any, session: Any) -> None:
    if AIRFLOW < (3, 0):
        run.verify_integrity(session=session)
        return
    from airflow.models.dag_version import DagVersion

    latest: Any = DagVersion.get_latest_version(run.dag_id, session=session)
    run.verify_integrity(session=session, dag_version_id=latest.id)


def _clear(run: Any, dag: Any, task_ids: Collection[str], session: Any) -> None:
    """As Clear in the UI does, which dbt's and offloaded tasks know how to take."""
    from airflow.models.taskinstance import clear_task_instances

    # Airflow 2 counts a clear only of a run that has ended. For such a run, 3.1 to 3.3 would again remove the mapped
    # instances beyond the old list's length, and never bring them back for a longer one.
    run.dag, run.state = dag, "running" if (3, 1) <= AIRFLOW < (3, 4) else "failed"
    _add_new_tasks(run, session)
    chosen = [each for each in _instances(run, session) if each.task_id in task_ids]
    for each in chosen:
        if each.state in ("running", "restarting"):  # An interrupted call left it so, and nothing is there to stop.
            each.state = "failed"
    session.flush()
    options: dict[str, Any] = {"dag": dag} if AIRFLOW < (3, 0) else {}
    options |= {"run_on_latest_version": True} if AIRFLOW >= (3, 1) else {}
    clear_task_instances(chosen, session, **options)
    run.dag, run.state = dag, "running"
    if AIRFLOW < (3, 4):  # Old results would outlive an instance that is now skipped, or that a shorter list removes.
        from airflow.models import xcom
        from sqlalchemy import delete

        table = vars(xcom)["XComModel" if AIRFLOW >= (3, 0) else "BaseXCom"]
        session.execute(delete(table).where(table.dag_run_id == run.id, table.task_id.in_(list(task_ids))))


def _leave_out(run: Any, part: Part, session: Any, undo: ExitStack) -> None:
    """On Airflow 3 `run.dag` is the scheduler's copy, so tasks still see their true neighbours."""
    downstream: dict[str, set[str]] = {}
    for task_id, parents in part.upstream.items():
        for parent in parents:
            downstream.setdefault(parent, set()).add(task_id)
    for task in run.dag.tasks:
        for edges, wanted in ((task.upstream_task_ids, part.upstream), (task.downstream_task_ids, downstream)):
            undo.callback(_refill, edges, set(edges))
            _refill(edges, wanted.get(task.task_id, ()))
    for each in _instances(run, session):
        if each.task_id not in part.upstream and state_of(each) not in ("success", "skipped", "removed"):
            each.state, each.end_date = "success", None


def _refill(edges: set[str], task_ids: Iterable[str]) -> None:
    edges.clear()
    edges.update(task_ids)


def _watched_task(run_task: Callable[..., Any], *, ti: Any, **others: Any) -> Any:
    if (active := _active) is None:
        return run_task(ti=ti, **others)
    if AIRFLOW < (2, 10):
        _count_try(ti, others["session"])
    name, error = label(ti), None
    task = staged[ti.dag_id].get_task(ti.task_id)
    given = {key: value for key, value in arguments_of(task).items() if key in task.template_fields}
    with active.around_task(ti), changed(task, **_with_copies(given, task.dag)):
        active.is_in_task = True
        try:
            result = run_task(ti=ti, **others)
            error = getattr(result, "error", None)
        except Exception as raised:  # As Airflow 2 ends a task that fails.
            error = raised
            raise
        finally:
            active.is_in_task = False
            active.ended.add(ti.task_id)
            active.errors.pop(name, None)
            active.errors |= {name: error} if error else {}
    return result


def _with_copies(value: Any, dag: Any) -> Any:
    """Airflow renders an object, such as a Kubernetes model, in place. On a worker nothing would use it again."""
    if type(value) is dict:
        return {key: _with_copies(each, dag) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_with_copies(each, dag) for each in value)
    if hasattr(type(value), "template_fields") or hasattr(type(value), "openapi_types"):
        with contextlib.suppress(Exception):  # It may hold a lock or a client.
            return copy.deepcopy(value, {id(each): each for each in (dag, *dag.tasks)})
    return value


def _watched_pull(pull: Callable[..., Any], instance: Any, *args: Any, **kwargs: Any) -> Any:
    if _active and _active.part and _active.is_in_task:
        given = inspect.signature(pull).bind(instance, *args, **kwargs).arguments
        ids = given.get("task_ids")
        is_elsewhere = given.get("include_prior_dates") or any(
            given.get(name) not in (None, getattr(instance, name)) for name in ("dag_id", "run_id")
        )
        has_default = type(given.get("default")).__name__ not in ("NoneType", "ArgNotSet")
        if isinstance(ids, Collection) and not (is_elsewhere or has_default):
            instead = _active.part.instead_of_pull(instance.task_id, [ids] if isinstance(ids, str) else list(ids))
            if instead is not None:
                return instead
    return pull(instance, *args, **kwargs)


@functools.cache
def _mend_logging() -> None:
    if AIRFLOW < (3, 1):
        _keep_logs_single()
    if AIRFLOW == (3, 0):
        _send_structlog_to_logging()
    if AIRFLOW == (3, 2):  # It has a forgotten `print` of each task's outlets.
        from airflow.models import taskinstance

        vars(taskinstance)["print"] = lambda *_: None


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
