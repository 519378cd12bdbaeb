"""The states of the other tasks in a run, for a task or a trigger."""

from __future__ import annotations

from typing import Any

from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

FINISHED = frozenset({"success", "failed", "skipped", "upstream_failed", "removed"})


def task_states(dag_id: str, run_id: str, task_id: str | None = None) -> dict[str, str | None]:
    """States by task id, of one task or of all. An instance of a mapped task has `_<index>` after its id."""
    found: dict[str, Any] = RuntimeTaskInstance.get_task_states(
        dag_id=dag_id, run_ids=[run_id], task_ids=[task_id] if task_id else None
    )
    return dict(found.get(run_id, {}))
