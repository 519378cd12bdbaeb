"""The process that holds Airflow for `dagwright run`. Its output is Airflow's log; events go out through a pipe."""

from __future__ import annotations

import itertools
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, TextIO

from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.build.projects import choose_dag, load_paths
from dagwright.build.site import Purpose
from dagwright.engine import embedded
from dagwright.engine.sdk import DAG
from dagwright.local import events
from dagwright.local.home import cache_folder
from dagwright.local.seeding import apply_settings
from dagwright.source.roots import project_folder
from dagwright.spec.dates import parse_moment


class WrongCall(Exception):
    pass


class Runner:
    def __init__(self, request: events.Request, pipe: TextIO) -> None:
        self.request = request
        self.pipe = pipe
        self.home = Path(os.environ["AIRFLOW_HOME"])
        self.log_numbers = itertools.count()

    def tell(self, event: events.Event) -> None:
        print(event.model_dump_json(), file=self.pipe, flush=True)

    def main(self) -> None:
        embedded.create_database(self.home / "airflow.db", cache_folder())
        request = self.request
        if problems := apply_settings(project_folder(request.root)):
            self.tell(events.Problems(problems=problems))
            self.tell(events.Failure(text="Nothing was run."))
            return
        library = load_paths([request.file], Purpose.RUN, request.root, request.dag_id)
        if problems := library.report.problems:
            self.tell(events.Problems(problems=problems))
        try:
            dag = choose_dag(library, request.dag_id, request.file)
            if dag is None:
                self.tell(events.Failure(text="Nothing was run."))
                return
            self.refuse_unanswerable_jobs(dag)
            embedded.stage(each for each in library.dags.values() if each.dag_id.startswith(dag.dag_id))
            runs = self.plan(dag)
        except (WrongCall, ValueError) as error:
            self.tell(events.Failure(text=str(error), is_wrong_call=True))
            return
        embedded.warm_up()
        for name, arguments in runs:
            if not self.run(dag, name, arguments):
                break

    def refuse_unanswerable_jobs(self, dag: DAG) -> None:
        if self.request.can_offload:
            return
        for task in dag.tasks:
            arguments = getattr(task, "partial_kwargs", None) or vars(task)
            if task.task_type == "OffloadOperator" and not arguments.get("queue_url"):
                raise WrongCall(f"The task {task.task_id!r} offloads a job. Name its worker: --worker MODULE:NAME.")

    def plan(self, dag: DAG) -> Iterable[tuple[str, dict[str, Any]]]:
        date, conf = self.request.date, self.request.conf
        if isinstance(dag.timetable, ArrivalTimetable):
            from dagwright.arrivals.local import arrival_of, plan_runs  # Needs Airflow 3.3.

            if (arrival := arrival_of(dag)) is not None:
                return self.partitions(plan_runs(arrival, dag, date))
        # In UTC, as `ds` is.
        moment = parse_moment(date, timezone.utc) if date else datetime.now(timezone.utc).replace(microsecond=0)
        if dag.start_date and moment < dag.start_date:
            raise WrongCall(f"The DAG starts at {dag.start_date.isoformat()}. Give a --date from then on.")
        if dag.end_date and moment > dag.end_date:
            raise WrongCall(f"The DAG ends at {dag.end_date.isoformat()}. Give a --date up to then.")
        return [(date or f"{moment:%Y-%m-%d %H:%M} UTC", {"logical_date": moment, "run_conf": conf})]

    def partitions(self, plan: Any) -> Iterator[tuple[str, dict[str, Any]]]:
        for run in plan.runs:
            conf = run.conf | self.request.conf
            yield run.partition.key, {"logical_date": run.logical_date, "run_after": run.run_after, "run_conf": conf}
        for note in plan.notes:
            self.tell(events.Note(text=note))
        for error in plan.errors:
            self.tell(events.Failure(text=error))

    def run(self, dag: DAG, name: str, arguments: dict[str, Any]) -> bool:
        self.tell(events.RunStarted(dag_id=dag.dag_id, date=name, task_ids=dag.task_ids))
        try:
            outcome = embedded.run_dag(dag, self.watching, **arguments)
        except Exception as error:
            self.tell(events.Failure(text=f"Airflow could not run the DAG: {type(error).__name__}: {error}"))
            return False
        self.tell(events.RunEnded(state=outcome.state, tasks=outcome.tasks))
        return outcome.state == "success"

    @contextmanager
    def watching(self, instance: Any) -> Iterator[None]:
        log = self.home / f"task-{next(self.log_numbers)}.log"
        task, try_number = embedded.label(instance), instance.try_number
        self.tell(events.TaskChanged(task=task, state="running", try_number=try_number, log=log))
        try:
            with _output_to(log):
                yield
        finally:
            self.tell(events.TaskChanged(task=task, state=embedded.state_of(instance), try_number=try_number, log=log))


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
    try:
        embedded.kill_current_task()
    finally:
        os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, _stop)
    with os.fdopen(int(sys.argv[1]), "w", encoding="utf-8") as events_pipe:
        os.set_inheritable(events_pipe.fileno(), False)
        runner = Runner(events.Request.model_validate_json(sys.stdin.buffer.read()), events_pipe)
        runner.main()
        runner.tell(events.Finished())
