"""What Airflow does to a DAG after its file is imported.

A failure there is the whole file's import error, which stops every DAG in it. So it is tried beforehand.
"""

from __future__ import annotations

import json
from typing import Any

from airflow import settings

from dagwright.engine.sdk import DAG


def serialize(dag: DAG) -> dict[str, Any]:
    from airflow.serialization.serialized_objects import DagSerialization

    stored = DagSerialization.to_dict(dag)
    json.dumps(stored)
    return stored


def check_executors(dag: DAG) -> None:
    if any(task.executor for task in dag.task_dict.values()):
        from airflow.dag_processing.dagbag import _validate_executor_fields

        _validate_executor_fields(dag)


def has_policies() -> bool:
    hooks = settings.get_policy_plugin_manager().hook
    return bool(hooks.dag_policy.get_hookimpls() or hooks.task_policy.get_hookimpls())


def apply_policies(dag: DAG) -> None:
    """Policies may change the DAG, so give this one that is thrown away."""
    from airflow.exceptions import AirflowClusterPolicySkipDag

    try:
        settings.dag_policy(dag)
        for task in dag.tasks:
            settings.task_policy(task)
    except AirflowClusterPolicySkipDag:
        return
