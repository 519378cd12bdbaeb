"""Starting another DAG's runs from a task, many at a time, and asking after them."""

import math
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from airflow.sdk import AssetAlias
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.exceptions import AirflowFailException, AirflowRuntimeError, AirflowTaskTimeout, ErrorType
from airflow.sdk.execution_time import comms, task_runner
from airflow.sdk.execution_time.timeout import timeout
from airflow.sdk.io import get_fs

from dagwright.arrivals.dispatcher import ConfRefused

__all__ = ["AirflowFailException", "AirflowTaskTimeout", "AssetAlias", "ParamsDict", "get_fs", "timeout"]

_ACTIVE = ["queued", "running"]


class DagRunError(RuntimeError):
    """Airflow refused to make a run."""


class DagRuns:
    """For tasks only, apart from `count_active`, which a trigger's thread can call too."""

    def __init__(self, dag_id: str) -> None:
        self.dag_id = dag_id

    def is_paused(self) -> bool:
        return bool(_send(comms.GetDag(dag_id=self.dag_id)).is_paused)

    def create(self, run_id: str, logical_date: datetime, run_after: datetime, conf: dict[str, Any]) -> bool:
        """False if a run with this id or this logical date exists. The interval is inferred from `run_after`."""
        request = comms.TriggerDagRun(
            dag_id=self.dag_id, run_id=run_id, logical_date=logical_date, run_after=run_after, conf=conf
        )
        try:
            answer = _send(request)
        except AirflowRuntimeError as error:
            answer = error.error
        if not isinstance(answer, comms.ErrorResponse):
            return True
        if answer.error == ErrorType.DAGRUN_ALREADY_EXISTS:
            return False
        raise (ConfRefused if "value_error" in str(answer.detail) else DagRunError)(str(answer.detail))

    def exists(self, run_id: str) -> bool:
        return self._count(run_ids=[run_id]) > 0

    def has_failed(self, logical_date: datetime) -> bool:
        return self._count(logical_dates=[logical_date], states=["failed"]) > 0

    def began(self, instant: int) -> float:
        """When the last run whose logical date is in this second started. Infinite if it has yet to."""
        run = self.last_in_second(instant)
        return float(run.start_date.timestamp()) if run and run.start_date else math.inf

    def count_active(self, run_ids: Sequence[str]) -> int:
        return self._count(run_ids=list(run_ids), states=_ACTIVE) if run_ids else 0

    def active_in_second(self, instant: int) -> str | None:
        """The id of the last run whose logical date is in this second, unless that run has ended."""
        run = self.last_in_second(instant)
        return str(run.run_id) if run and run.state in _ACTIVE else None

    def last_in_second(self, instant: int) -> Any:
        """The last run whose logical date is in this second, or None."""
        after = datetime.fromtimestamp(instant + 1, timezone.utc)
        run = _send(comms.GetPreviousDagRun(dag_id=self.dag_id, logical_date=after)).dag_run
        return run if run and run.logical_date.timestamp() >= instant else None

    def _count(self, **filters: Any) -> int:
        return int(_send(comms.GetDRCount(dag_id=self.dag_id, **filters)).count)


def has_task_group(dag_id: str, run_id: str, group_id: str) -> bool:
    """Whether the DAG has this group in its latest version. It is all that a trigger can learn about an edit."""
    try:
        _send(comms.GetTICount(dag_id=dag_id, run_ids=[run_id], task_group_id=group_id))
    except AirflowRuntimeError as error:
        if (error.error.detail or {}).get("status_code") == 404:
            return False
        raise
    return True


def _send(request: Any) -> Any:
    return task_runner.SUPERVISOR_COMMS.send(request)
