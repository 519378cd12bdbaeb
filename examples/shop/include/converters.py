from airflow.sdk import task
from include import warehouse


def print_exposure(dag, task_group, node, task_id):
    """An exposure becomes a task that prints the table behind it."""
    table = node.depends_on[0].rpartition(".")[2]
    return task(warehouse.show, task_id=task_id, dag=dag, task_group=task_group)(table).operator
