"""What became of a DAG's tasks on a cluster."""

import json

from dagwright.compat.version import AIRFLOW

# The API gives one XCom for each request, which is too slow for hundreds of tasks.
_RESULTS = (
    "select t.task_id, t.region_index, x.value from xcom_v2 x join task_instance t on t.id = x.task_instance_id "
    "where t.working_set and t.dag_id = :dag and t.run_id like :run and x.key = 'return_value' order by 2"
    if AIRFLOW >= (3, 4)
    else "select task_id, map_index, value from xcom x "
    "where dag_id = :dag and run_id like :run and x.key = 'return_value' order by 2"
)


def results_of(cluster, dag_id, run_id="%", *, are_text=False):
    """By task id, which is `id[index]` for a mapped task. MySQL's driver gives JSON as text."""
    return {
        task if index < 0 else f"{task}[{index}]": json.loads(value) if are_text else value
        for task, index, value in cluster.sql(_RESULTS, dag=dag_id, run=run_id)
    }


def tasks_on_workers(cluster, dag_id):
    return {each["task_id"] for each in cluster.task_instances(dag_id) if each["pid"] is not None}
