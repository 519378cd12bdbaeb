"""The process that holds Airflow for `dagwright run`. Its output is Airflow's log; events go out through a pipe."""

import atexit
import gc
import itertools
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from dagwright.common.files import cache_home
from dagwright.language.parse.discovery import project_folder
from dagwright.loader.check import choose_dag, load_paths
from dagwright.loader.context import Purpose
from dagwright.local import dag_test
from dagwright.local.planning import Send
from dagwright.local.run import Failure, Loaded, Request, RunEnded, Shown, TaskChanged
from dagwright.local.runner import Runner
from dagwright.local.selection import named_tasks
from dagwright.local.settings import apply_settings
from dagwright.secrets.logs import masked_values


class RunProcess:
    def __init__(self, request: Request, send: Send, logs: Path) -> None:
        self.request = request
        self.send = send
        self.logs = (logs / f"task-{number}.log" for number in itertools.count())

    def main(self) -> None:
        if problem := dag_test.problem():
            self.send(Failure(problem))
            return
        dag_test.create_database(Path(os.environ["AIRFLOW_HOME"], "airflow.db"), cache_home())
        try:
            self.load_and_run()
        except ValueError as error:
            self.send(Failure(str(error), is_wrong_call=True))

    def load_and_run(self) -> None:
        request = self.request
        if problems := apply_settings(project_folder(request.root)):
            self.send(Loaded(problems, {}))
            self.send(Failure("Nothing was run."))
            return
        collection = load_paths([request.file], Purpose.RUN, request.root, request.dag_id)
        self.send(Loaded(collection.report.problems, collection.report.variables()))
        if (dag := choose_dag(collection, request.dag_id, request.file)) is None:
            self.send(Failure("Nothing was run."))
            return
        runner = Runner(dag, request, self.send, self.around_task)
        shown = [named_tasks(dag, name, "--show") for name in request.shown]
        # Whoever runs one task wants to see what it does.
        shown += [each for name in request.tasks if len(each := named_tasks(dag, name, "--task")) == 1]
        self.send(Shown(set().union(*shown)))
        runner.refuse_jobs_without_worker(runner.chosen)
        try:
            for outcome in runner.outcomes(collection.dags.values()):
                self.send(RunEnded(outcome.state, outcome.tasks))
        except dag_test.AirflowError as error:
            self.send(Failure(str(error)))

    @contextmanager
    def around_task(self, instance: Any) -> Iterator[None]:
        if not gc.isenabled():  # It was off while Airflow started, whose objects all stay.
            gc.freeze()
            gc.enable()
        task, log = dag_test.label(instance), next(self.logs)
        self.send(TaskChanged(task, "running", log))
        try:
            with _output_to(log):
                yield
        finally:
            self.send(TaskChanged(task, dag_test.state_of(instance), log, sorted(masked_values())))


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
        RunProcess(pipe.recv(), pipe.send, Path(sys.argv[2])).main()
        pipe.send(None)
