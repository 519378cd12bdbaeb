"""`+arrival.files`: a run's files as a task's output, since Airflow can map over nothing else."""

from typing import Any

from dagwright.arrivals.dag_runs import AirflowFailException
from dagwright.compat.sdk import DAG, BaseOperator, Context

TASK_ID = "arrival.files"


class ArrivalFiles(BaseOperator):
    def execute(self, context: Context) -> list[str]:
        # Tasks that are mapped over an empty list are skipped, and the run would be green on nothing.
        if not (files := (context["dag_run"].conf or {}).get("files")):
            raise AirflowFailException("No file matches this partition's path.")
        if not isinstance(files, list):
            raise AirflowFailException("The run's conf must have a list as its 'files'.")
        return files


def files_task(dag: DAG) -> Any:
    """The DAG's one such task, which is made when it is first asked for."""
    if isinstance(task := dag.task_dict.get(TASK_ID), ArrivalFiles):
        return task
    return ArrivalFiles(task_id=TASK_ID, dag=dag, task_group=dag.task_group, do_xcom_push=True)
