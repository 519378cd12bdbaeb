"""The states of the other tasks in a run, for a task or a trigger."""

from __future__ import annotations

from typing import Any

from dagwright.engine.version import AIRFLOW

FINISHED = frozenset({"success", "failed", "skipped", "upstream_failed", "removed"})


def task_states(dag_id: str, run_id: str, task_id: str | None = None) -> dict[str, str | None]:
    """States by task id, of one task or of all. An instance of a mapped task has `_<index>` after its id."""
    if AIRFLOW < (3, 0):
        return _from_database(dag_id, run_id, task_id)
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

    found: dict[str, Any] = RuntimeTaskInstance.get_task_states(
        dag_id=dag_id, run_ids=[run_id], task_ids=[task_id] if task_id else None
    )
    return dict(found.get(run_id, {}))


def _from_database(dag_id: str, run_id: str, task_id: str | None) -> dict[str, str | None]:
    from airflow.models.taskinstance import TaskInstance
    from airflow.utils.session import create_session

    with create_session() as session:
        query = session.query(TaskInstance.task_id, TaskInstance.map_index, TaskInstance.state)
        rows = query.filter_by(dag_id=dag_id, run_id=run_id, **({"task_id": task_id} if task_id else {}))
        return {name if index < 0 else f"{name}_{index}": state for name, index, state in rows}
