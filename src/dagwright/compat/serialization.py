"""What Airflow does to a DAG after its file is imported.

A failure there is the whole file's import error, which stops every DAG in it. So it is tried beforehand.
"""

import copy
import json
import warnings
from collections.abc import Set
from typing import TYPE_CHECKING, Any

from airflow import settings

from dagwright.compat.sdk import DAG
from dagwright.compat.version import AIRFLOW


def serializer() -> Any:
    if TYPE_CHECKING or AIRFLOW >= (3, 2):
        from airflow.serialization.serialized_objects import DagSerialization
    else:
        from airflow.serialization.serialized_objects import SerializedDAG as DagSerialization

    return DagSerialization


def serialize(dag: DAG, without: Set[str] = frozenset()) -> dict[str, Any]:
    """The tasks `without` are only named, by their groups and their neighbours."""
    if without:
        dag = copy.copy(dag)
        dag.task_dict = {task_id: task for task_id, task in dag.task_dict.items() if task_id not in without}
    stored: dict[str, Any] = serializer().to_dict(dag)
    json.dumps(stored)
    return stored


def check_cycle(dag: DAG) -> list[str]:
    """Raises for a cycle of tasks. Returns Airflow's warnings, from 3.4 on, of task groups that form one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if TYPE_CHECKING or AIRFLOW >= (3, 1):
            dag.check_cycle()
        else:
            from airflow.utils import dag_cycle_tester

            dag_cycle_tester.check_cycle(dag)
    return [str(each.message) for each in caught if each.category.__name__ == "TaskGroupCycleDeprecationWarning"]


def check_executors(dag: DAG) -> None:
    """Airflow 2 does this in `validate`."""
    if AIRFLOW >= (3, 0) and any(task.executor for task in dag.task_dict.values()):
        if TYPE_CHECKING or AIRFLOW >= (3, 2):
            from airflow.dag_processing.dagbag import _validate_executor_fields
        elif AIRFLOW >= (3, 1):
            from airflow.models.dagbag import _validate_executor_fields
        else:
            from airflow.models.dag import DAG as SchedulersDag

            _validate_executor_fields = SchedulersDag.validate_executor_field

        _validate_executor_fields(dag)


def has_policies() -> bool:
    if TYPE_CHECKING or AIRFLOW >= (3, 2):
        hooks = settings.get_policy_plugin_manager().hook
    else:
        hooks = settings.POLICY_PLUGIN_MANAGER.hook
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
