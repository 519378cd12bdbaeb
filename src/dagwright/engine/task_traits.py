"""Parts of building and running tasks whose homes or forms differ between Airflow's versions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dagwright.engine.version import AIRFLOW

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.providers.standard.operators.empty import EmptyOperator
else:
    from airflow.operators.empty import EmptyOperator

if TYPE_CHECKING or AIRFLOW >= (3, 2):
    from airflow.sdk.exceptions import AirflowRescheduleException, AirflowSkipException, DuplicateTaskIdFound
else:
    from airflow.exceptions import AirflowRescheduleException, AirflowSkipException, DuplicateTaskIdFound

__all__ = ["AirflowRescheduleException", "AirflowSkipException", "DuplicateTaskIdFound", "EmptyOperator"]


def is_mapped_group(group: Any) -> bool:
    return next(group.iter_mapped_task_groups(), None) is not None


def acts_before_execute(task: Any, stock: type) -> bool:
    """Whether a task runs code of its own before, or instead of, the `execute` of the class `stock`."""
    overridden = any(getattr(type(task), name) is not getattr(stock, name) for name in ("execute", "pre_execute"))
    return overridden or task._pre_execute_hook is not None


def object_storage_path(url: str, conn_id: str | None) -> Any:
    if TYPE_CHECKING or AIRFLOW >= (3, 0):
        from airflow.sdk import ObjectStoragePath
    else:
        from airflow.io.path import ObjectStoragePath

    return ObjectStoragePath(url, conn_id=conn_id)
