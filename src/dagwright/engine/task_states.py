"""The states of the other tasks in a run, for a task or a trigger."""

from __future__ import annotations

from typing import Any

from dagwright.engine.version import AIRFLOW


def task_states(dag_id: str, run_id: str, *task_ids: str, map_index: int | None = -1) -> dict[str, str | None]:
    """States by task id, of these tasks or of all. Of an expanded task, only the instance `map_index` is there."""
    states = _instances(dag_id, run_id, task_ids, -1)
    if map_index is not None and map_index >= 0:
        mapped = _instances(dag_id, run_id, task_ids, map_index)
        states |= {name.removesuffix(f"_{map_index}"): state for name, state in mapped.items()}
    return states


def all_instances_succeeded(dag_id: str, run_id: str, task_id: str) -> bool:
    return set(_instances(dag_id, run_id, (task_id,), None).values()) - {"removed"} == {"success"}


def earlier_running_run(instance: Any) -> Any:
    """None on Airflow 2, whose backfills keep to the DAG's limit, and on 3.0, which cannot tell."""
    return instance.get_previous_dagrun(state="running") if AIRFLOW >= (3, 1) else None


def _instances(dag_id: str, run_id: str, task_ids: tuple[str, ...], map_index: int | None) -> dict[str, str | None]:
    """Airflow names an instance `<task_id>_<index>`, which may be another task's id. So ask for one index or task."""
    if AIRFLOW >= (3, 0):
        from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

        found: dict[str, Any] = RuntimeTaskInstance.get_task_states(
            dag_id=dag_id, run_ids=[run_id], task_ids=list(task_ids) or None, map_index=map_index
        )
        return dict(found.get(run_id, {}))
    from airflow.models.taskinstance import TaskInstance
    from airflow.utils.session import create_session

    with create_session() as session:
        query = session.query(TaskInstance.task_id, TaskInstance.map_index, TaskInstance.state)
        return {
            name if index < 0 else f"{name}_{index}": state
            for name, index, state in query.filter_by(dag_id=dag_id, run_id=run_id)
            if map_index in (None, index) and (name in task_ids or not task_ids)
        }
