"""What a running task needs of Airflow that differs by version: exceptions, macros, and other tasks' states."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from dagwright.compat.version import AIRFLOW

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.providers.standard.operators.empty import EmptyOperator
else:
    from airflow.operators.empty import EmptyOperator

if TYPE_CHECKING or AIRFLOW >= (3, 2):
    from airflow.sdk.exceptions import AirflowRescheduleException, AirflowSkipException, DuplicateTaskIdFound
else:
    from airflow.exceptions import AirflowRescheduleException, AirflowSkipException, DuplicateTaskIdFound

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk.execution_time import macros
else:
    from airflow import macros

__all__ = ["AirflowRescheduleException", "AirflowSkipException", "DuplicateTaskIdFound", "EmptyOperator", "macros"]


def is_mapped_group(group: Any) -> bool:
    return next(group.iter_mapped_task_groups(), None) is not None


def acts_before_execute(task: Any, stock: type) -> bool:
    """Whether a task runs code of its own before, or instead of, the `execute` of the class `stock`."""
    overridden = any(getattr(type(task), name) is not getattr(stock, name) for name in ("execute", "pre_execute"))
    return overridden or task._pre_execute_hook is not None


def run_before_execute(task: Any, first: Callable[[Any], None]) -> None:
    """Put a function before the `pre_execute` that a task was made with."""
    is_mapped = hasattr(task, "partial_kwargs")
    own = task.partial_kwargs.get("pre_execute") if is_mapped else task._pre_execute_hook

    def both(context: Any) -> None:
        first(context)
        if own:
            own(context)

    if is_mapped:
        task.partial_kwargs = task.partial_kwargs | {"pre_execute": both}
    else:
        task._pre_execute_hook = both


def end_and_skip(task_ids: list[str]) -> None:
    """End the running task with a success, and skip these tasks. Before Airflow 3.2, do nothing."""
    if task_ids and AIRFLOW >= (3, 2):
        from airflow.sdk.exceptions import DownstreamTasksSkipped

        raise DownstreamTasksSkipped(tasks=task_ids)


def object_storage_path(url: str, conn_id: str | None) -> Any:
    if TYPE_CHECKING or AIRFLOW >= (3, 0):
        from airflow.sdk import ObjectStoragePath
    else:
        from airflow.io.path import ObjectStoragePath

    return ObjectStoragePath(url, conn_id=conn_id)


def add_outlets(task: Any, context: Any, assets: list[Any]) -> None:
    """For a running task: have its success announce assets that its DAG does not declare."""
    if assets and AIRFLOW >= (3, 0):
        from airflow.sdk import AssetAlias

        # Airflow 3 passes over an asset that no DAG declares, unless it comes through an alias.
        alias = AssetAlias(quote(f"{task.dag_id}.{task.task_id}").replace(".", "__")[:1500])
        for asset in assets:
            context["outlet_events"][alias].add(asset)
        assets = [alias]
    task.outlets = [*task.outlets, *assets]


def task_states(dag_id: str, run_id: str, *task_ids: str, map_index: int | None = -1) -> dict[str, str | None]:
    """States by task id, of these tasks or of all. Of an expanded task, only the instance `map_index` is there."""
    states = _instances(dag_id, run_id, task_ids, -1)
    if map_index is not None and map_index >= 0:
        mapped = _instances(dag_id, run_id, task_ids, map_index)
        states |= {name.removesuffix(f"_{map_index}"): state for name, state in mapped.items()}
    return states


def all_instances_succeeded(dag_id: str, run_id: str, task_id: str) -> bool:
    return set(_instances(dag_id, run_id, (task_id,), None).values()) - {"removed"} == {"success"}


def set_xcom(instance: Any, task_id: str, key: str, value: Any) -> None:
    """Of another task in the same run, through the configured backend. For Airflow 3."""
    from airflow.sdk.execution_time.xcom import XCom

    XCom.set(key, value, dag_id=instance.dag_id, task_id=task_id, run_id=instance.run_id)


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
