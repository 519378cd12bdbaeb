"""The process that holds Airflow for `dagwright run`. Its output is Airflow's log; events go out through a pipe."""

import atexit
import fnmatch
import itertools
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.common.files import cache_home
from dagwright.compat import patches, run_kinds
from dagwright.compat.sdk import DAG
from dagwright.language.parse.discovery import project_folder
from dagwright.language.problems import misspelling_of, suggest
from dagwright.language.values.dates import parse_moment
from dagwright.loader.asset_chains import Chains
from dagwright.loader.check import choose_dag, load_partitioned, load_paths
from dagwright.loader.context import Purpose
from dagwright.local import dag_test
from dagwright.local.run import Event, Failure, Loaded, Note, Request, RunEnded, RunStarted, TaskChanged
from dagwright.local.settings import apply_settings
from dagwright.secrets.logs import masked_values


class Runner:
    def __init__(self, request: Request, send: Callable[[Event], None]) -> None:
        self.request = request
        self.send = send
        self.home = Path(os.environ["AIRFLOW_HOME"])
        self.log_numbers = itertools.count()
        self.run_columns: dict[str, Any] = {}
        """Written to the DAG run as its first task starts."""

    def main(self) -> None:
        if not dag_test.watch_tasks(self.around_task):
            self.send(Failure(str(patches.LOCAL_TASKS.problem)))
            return
        dag_test.create_database(self.home / "airflow.db", cache_home())
        try:
            if (dag := self.load()) is None:
                self.send(Failure("Nothing was run."))
                return
            self.refuse_unknown_tasks(dag)
            self.refuse_jobs_without_worker(dag)
            runs = self.plan(dag)
        except ValueError as error:
            self.send(Failure(str(error), is_wrong_call=True))
            return
        dag_test.warm_up()
        if patches.LOCAL_API.problem:
            self.send(Note(patches.LOCAL_API.problem))
        for name, arguments in runs:
            if not self.run(dag, name, arguments):
                break

    def load(self) -> DAG | None:
        request = self.request
        if problems := apply_settings(project_folder(request.root)):
            self.send(Loaded(problems, {}))
            return None
        collection = load_paths([request.file], Purpose.RUN, request.root, request.dag_id)
        self.send(Loaded(collection.report.problems, collection.report.variables()))
        if (dag := choose_dag(collection, request.dag_id, request.file)) is not None:
            dag_test.stage([*self.placeholder_dags(dag), *collection.dags.values()])
        return dag

    def placeholder_dags(self, dag: DAG) -> Iterator[DAG]:
        """Empty DAGs for tasks to trigger, as this Airflow holds no others."""
        for task in dag.tasks:
            arguments = _arguments(task)
            triggered = arguments.get("trigger_dag_id")
            other = triggered or arguments.get("external_dag_id")
            if isinstance(other, str) and other != dag.dag_id:
                is_waiting = not triggered or arguments.get("wait_for_completion")
                what = f"{task.task_id!r} {'waits for' if is_waiting else 'triggers'} the DAG {other!r}"
                self.send(Note(f"{what}, which is not run here. `dagwright dev` runs both."))
                if not is_waiting and "{" not in other:
                    yield DAG(other, schedule=None)

    def refuse_unknown_tasks(self, dag: DAG) -> None:
        for pattern in self.request.shown:
            if not fnmatch.filter(dag.task_ids, pattern):
                choices = [*dag.task_ids, *(f"{group}.*" for group in dag.task_group_dict)]
                raise ValueError(f"--show {pattern!r} names no task.{suggest(pattern, choices)}")

    def refuse_jobs_without_worker(self, dag: DAG) -> None:
        for task in () if self.request.can_offload else dag.tasks:
            # By name, because an older Airflow cannot import the class.
            classes = [each.__name__ for each in getattr(task, "operator_class", type(task)).__mro__]
            if "OffloadOperator" in classes and not _arguments(task).get("queue_url"):
                raise ValueError(f"The task {task.task_id!r} offloads a job. Name its worker: --worker MODULE:NAME.")

    def plan(self, dag: DAG) -> Iterable[tuple[str, dict[str, Any]]]:
        date, conf = self.request.date, self.request.conf
        if self.request.partition is not None and (date or not run_kinds.is_partitioned(dag)):
            raise ValueError("--partition takes the place of --date, and is for a DAG on a partitioned timetable.")
        for key in conf:
            if meant := misspelling_of(key, {name for holder in (dag, *dag.tasks) for name in holder.params or ()}):
                self.send(Note(f"--conf has {key!r}, which is no param. Did you mean {meant!r}?"))
        if isinstance(dag.timetable, ArrivalTimetable):
            from dagwright.arrivals.run_plan import plan_runs  # Needs Airflow 3.3.

            return self.partitions(plan_runs(dag.timetable.config, dag.timetable.condition, dag.folder, date))
        # In UTC, as `ds` is.
        moment = parse_moment(date, timezone.utc) if date else datetime.now(timezone.utc).replace(microsecond=0)
        name = date or f"{moment:%Y-%m-%d %H:%M} UTC"
        if run_kinds.all_runs_lack_dates(dag):
            arguments = {"logical_date": None, "run_after": moment, "run_conf": conf}
            if run_kinds.is_partitioned(dag):
                keys = self.partition_keys(dag, moment)
                return [(key, arguments | {"columns": run_kinds.partition_columns(dag, key)}) for key in keys]
            self.send(Note("As on a scheduler, a run that assets start has no logical date, and so no `ds`."))
            return [(name, arguments)]
        if dag.start_date and moment < dag.start_date:
            raise ValueError(f"The DAG starts at {dag.start_date.isoformat()}. Give a --date from then on.")
        if dag.end_date and moment > dag.end_date:
            raise ValueError(f"The DAG ends at {dag.end_date.isoformat()}. Give a --date up to then.")
        columns = run_kinds.scheduled_interval(dag, moment) if date else {}
        return [(name, {"logical_date": moment, "run_conf": conf, "columns": columns})]

    def partition_keys(self, dag: DAG, moment: datetime) -> list[str]:
        if self.request.partition is not None:
            return [self.request.partition]
        roots = [self.request.root] if run_kinds.waits_for_assets(dag) else []
        # Without an offset of its own, a date is meant on the clock of whatever cuts the partitions.
        is_local = self.request.date is not None and parse_moment(self.request.date, timezone.max) != moment
        chains = Chains(load_partitioned(roots).dags.values())
        if keys := chains.keys(dag, moment.replace(tzinfo=None) if is_local else moment):
            return keys
        raise ValueError("No YAML DAG here sends this DAG keys, so their form is unknown. Give one: --partition KEY.")

    def partitions(self, plan: Any) -> Iterator[tuple[str, dict[str, Any]]]:
        for run in plan.runs:
            conf = run.conf | self.request.conf
            yield run.partition.key, {"logical_date": run.logical_date, "run_after": run.logical_date, "run_conf": conf}
        for note in plan.notes:
            self.send(Note(note))
        for error in plan.errors:
            self.send(Failure(error))

    def run(self, dag: DAG, name: str, arguments: dict[str, Any]) -> bool:
        self.send(RunStarted(dag.dag_id, name, dag.task_ids))
        self.run_columns = arguments.pop("columns", {})
        try:
            outcome = dag_test.run_dag(dag, **arguments)
        except Exception as error:
            self.send(Failure(f"Airflow could not run the DAG: {type(error).__name__}: {error}"))
            return False
        self.send(RunEnded(outcome.state, outcome.tasks))
        return outcome.state == "success"

    @contextmanager
    def around_task(self, instance: Any) -> Iterator[None]:
        if self.run_columns:
            dag_test.amend_run(instance, self.run_columns)
            self.run_columns = {}
        log = self.home / f"task-{next(self.log_numbers)}.log"
        task = dag_test.label(instance)
        self.send(TaskChanged(task, "running", log))
        try:
            with _output_to(log):
                yield
        finally:
            self.send(TaskChanged(task, dag_test.state_of(instance), log, sorted(masked_values())))


def _arguments(task: Any) -> dict[str, Any]:
    return dict(getattr(task, "partial_kwargs", None) or vars(task))


@contextmanager
def _output_to(path: Path) -> Iterator[None]:
    """At the level of file descriptors, so that child processes and every log handler follow."""
    saved = {number: os.dup(number) for number in (1, 2)}
    with path.open("ab") as log:
        for number in saved:
            os.dup2(log.fileno(), number)
    try:
        yield
    finally:
        for number, original in saved.items():
            os.dup2(original, number)
            os.close(original)


def _stop(*_: object) -> None:
    """Raises nothing: Airflow would take an exception for the task's failure, call its callbacks and go on."""
    try:
        dag_test.kill_current_task()
    finally:
        atexit._run_exitfuncs()  # They remove the task's temporary folders.
        os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, _stop)  # Airflow takes SIGTERM over for each task, and carries on after it.
    with Connection(int(sys.argv[1])) as pipe:
        os.set_inheritable(pipe.fileno(), False)
        Runner(pipe.recv(), pipe.send).main()
        pipe.send(None)
