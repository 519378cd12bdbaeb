"""Parts of building and running tasks whose homes or forms differ between Airflow's versions."""

from __future__ import annotations

from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk.exceptions import AirflowRescheduleException, AirflowSkipException

from dagwright.engine.sdk import Context

__all__ = ["AirflowRescheduleException", "AirflowSkipException", "EmptyOperator"]


def has_task_state_store() -> bool:
    """Whether a task can keep values from one try to the next."""
    return "task_state_store" in Context.__annotations__


def is_mapped_group(group: Any) -> bool:
    return next(group.iter_mapped_task_groups(), None) is not None


def acts_before_execute(task: Any, stock: type) -> bool:
    """Whether a task runs code of its own before, or instead of, the `execute` of the class `stock`."""
    overridden = any(getattr(type(task), name) is not getattr(stock, name) for name in ("execute", "pre_execute"))
    return overridden or task._pre_execute_hook is not None


def object_storage_path(url: str, conn_id: str | None) -> Any:
    from airflow.sdk import ObjectStoragePath

    return ObjectStoragePath(url, conn_id=conn_id)


def link_tasks(parent: Any, child: Any) -> None:
    """`parent >> child` for two tasks of one DAG, without the checks that take most of its time."""
    parent.downstream_task_ids.add(child.task_id)
    child.upstream_task_ids.add(parent.task_id)
