"""After each task, `dag.test()` looks at every task of the run, so a chain would cost the square of its length.

Here Airflow is first asked only about the tasks that follow those that have just run. Whenever none of them may
start, it looks at all as before, and only then can the run end.
"""

from typing import Any

from dagwright.compat import patches
from dagwright.compat.version import AIRFLOW
from dagwright.local.selection import is_repeated


class NextTasks:
    """Stands in for the two methods of a DAG run that `dag.test()` calls in its loop."""

    def __init__(self, run: Any, ended: set[str]) -> None:
        self._run = run
        self._ended = ended
        self._ready: list[Any] = []

    @staticmethod
    def fits() -> bool:
        """No signature tells how a later Airflow's loop uses the two methods."""
        return AIRFLOW <= (3, 4) and not any(each.problem for each in patches.LOCAL_NEXT_TASKS)

    def update_state(self, *, session: Any) -> Any:
        self._ready = self._followers(session)
        self._ended.clear()
        return (self._ready, None) if self._ready else type(self._run).update_state(self._run, session=session)

    def get_task_instances(self, *args: Any, **kwargs: Any) -> Any:
        return self._ready or type(self._run).get_task_instances(self._run, *args, **kwargs)

    def _followers(self, session: Any) -> list[Any]:
        from airflow.ti_deps.dep_context import DepContext
        from airflow.utils.state import State

        run, tasks = self._run, self._run.dag.task_dict
        following = (tasks[each] for task_id in self._ended for each in tasks[task_id].downstream_task_ids)
        # A mapped task must first be expanded.
        wanted = {task.task_id for task in following if not is_repeated(task)}
        if not wanted:
            return []
        near = wanted.union(*(tasks[each].upstream_task_ids for each in wanted))
        instances = run.fetch_task_instances(dag_id=run.dag_id, run_id=run.run_id, task_ids=list(near), session=session)
        for each in instances:
            each.task = tasks[each.task_id]
        context = DepContext(finished_tis=[each for each in instances if each.state in State.finished])
        waiting = (each for each in instances if each.task_id in wanted and each.state is None)
        return [each for each in waiting if each.are_dependencies_met(dep_context=context, session=session)]
