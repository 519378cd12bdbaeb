from airflow.executors.local_executor import LocalExecutor


class ForgetfulExecutor(LocalExecutor):
    """Airflow 3.4's LocalExecutor knows that a resumed task runs. `BaseExecutor` forgets it at the late report."""

    def has_task(self, task_instance):
        return task_instance.dag_id != "late_report" and super().has_task(task_instance)
