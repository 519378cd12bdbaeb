"""Reads of what tasks have done: their states and their XComs. For the API server."""

import json
import logging
from collections.abc import Collection
from datetime import datetime
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session
from sqlalchemy import func, or_, select

from dagwright.compat.database import current_dags

log = logging.getLogger(__name__)

_DAGS_PER_QUERY = 50
_XCOMS_HELD = 10_000

# By field and DAG id, with the DAG's hash. A serialized DAG can hold megabytes, and a page asks every few seconds.
_tasks: dict[tuple[str, str], tuple[str, dict[str, list[str]]]] = {}


def tasks_by_field(field: str) -> dict[str, dict[str, list[str]]]:
    """For each current DAG, the ids of the tasks that have this template field, by its value."""
    with create_session(scoped=False) as session:
        rows = session.execute(current_dags()).all()
        unread = [row.id for row in rows if row.dag_hash != _tasks.get((field, row.dag_id), [None])[0]]
        for start in range(0, len(unread), _DAGS_PER_QUERY):
            chosen = SerializedDagModel.id.in_(unread[start : start + _DAGS_PER_QUERY])
            for each in session.scalars(select(SerializedDagModel).where(chosen)):
                _tasks[field, each.dag_id] = each.dag_hash, _grouped(each.data, field)
    return {row.dag_id: found[1] for row in rows if (found := _tasks.get((field, row.dag_id))) and found[1]}


def _grouped(data: dict[str, Any] | None, field: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for task in (each["__var"] for each in data["dag"]["tasks"]) if data else ():
        if field in task.get("template_fields", ()):
            groups.setdefault(task.get(field) or "", []).append(task["task_id"])
    return groups


class Tasks(NamedTuple):
    """Tasks by id. An earlier run may have had more: those of `operators` whose ids begin with `prefix`."""

    ids: Collection[str]
    prefix: str
    operators: Collection[str]

    def condition(self) -> Any:
        former = TaskInstance.operator.in_(self.operators) & TaskInstance.task_id.startswith(
            self.prefix, autoescape=True
        )
        return or_(TaskInstance.task_id.in_(self.ids), former)


class TaskTally(NamedTuple):
    """The tasks of one run that are in one state."""

    state: str | None
    number: int
    started: datetime | None
    ended: datetime | None


class RunTally(NamedTuple):
    run_id: str
    has_ended: bool
    tasks: list[TaskTally]


def last_runs(dag_id: str, tasks: Tasks, limit: int) -> list[RunTally]:
    """These tasks in the runs that started last, oldest first."""
    instance, own = TaskInstance, DagRun.dag_id == dag_id
    started = select(DagRun.run_id, DagRun.state).where(own, DagRun.start_date.is_not(None))
    columns = instance.run_id, instance.state, func.count(), func.min(instance.start_date), func.max(instance.end_date)
    query = select(*columns).where(instance.dag_id == dag_id, tasks.condition())
    with create_session(scoped=False) as session:
        newest = session.execute(started.order_by(DagRun.start_date.desc()).limit(limit)).all()
        runs = {row.run_id: RunTally(row.run_id, row.state in ("success", "failed"), []) for row in reversed(newest)}
        for run_id, *tally in session.execute(query.where(instance.run_id.in_(runs)).group_by(*columns[:2])):
            runs[run_id].tasks.append(TaskTally._make(tally))
    return [run for run in runs.values() if run.tasks]


class TaskKey(NamedTuple):
    task_id: str
    map_index: int


def task_states(dag_id: str, run_id: str, tasks: Tasks) -> dict[TaskKey, str | None]:
    query = select(TaskInstance.task_id, TaskInstance.map_index, TaskInstance.state).where(tasks.condition())
    with create_session(scoped=False) as session:
        rows = session.execute(query.where(TaskInstance.dag_id == dag_id, TaskInstance.run_id == run_id))
        return {TaskKey(task_id, map_index): state for task_id, map_index, state in rows}


def xcoms(dag_id: str, run_id: str, key: str, task_ids: Collection[str]) -> dict[TaskKey, Any]:
    """One that its backend cannot give is None."""
    query: Any = XComModel.get_many(run_id=run_id, dag_ids=dag_id, key=key, task_ids=task_ids)
    xcom = query.column_descriptions[0]["entity"]
    query = query.with_only_columns(xcom.task_id, xcom.map_index, xcom.value, xcom.timestamp).order_by(None)
    with create_session(scoped=False) as session:
        rows = session.execute(query).all()
    return {TaskKey(row.task_id, row.map_index): _resolved(row.value, row.timestamp) for row in rows}


def newest_xcoms(dag_ids: Collection[str], key: str) -> dict[tuple[str, str], tuple[str, datetime]]:
    """By DAG and task id, the run in which the task last pushed this key, and when."""
    found = XComModel.key == key, XComModel.dag_id.in_(dag_ids)
    at = func.max(XComModel.timestamp).label("at")
    newest = select(XComModel.dag_id, XComModel.task_id, at).where(*found).group_by(XComModel.dag_id, XComModel.task_id)
    query = select(XComModel.dag_id, XComModel.task_id, XComModel.run_id, XComModel.timestamp).where(*found)
    with create_session(scoped=False) as session:
        times = [row.at for row in session.execute(newest)]
        rows = session.execute(query.where(XComModel.timestamp.in_(times)).order_by(XComModel.timestamp))
        return {(dag_id, task_id): (run_id, at) for dag_id, task_id, run_id, at in rows}


def _resolved(value: Any, pushed_at: datetime) -> Any:
    """A custom XCom backend leaves only a reference in the table."""
    if isinstance(value, dict):
        return value
    try:
        return _fetched(json.dumps(value), pushed_at)
    except Exception as error:  # Such as a bucket whose objects expire.
        log.warning("Could not read an XCom from its backend: %s", type(error).__name__)
        return None


@lru_cache(maxsize=_XCOMS_HELD)
def _fetched(reference: str, pushed_at: datetime) -> Any:
    """A page asks every few seconds for one XCom of each model. A retry may reuse the reference, but not the time."""
    from airflow.sdk.execution_time.xcom import XCom

    return XCom.deserialize_value(SimpleNamespace(value=json.loads(reference)))
