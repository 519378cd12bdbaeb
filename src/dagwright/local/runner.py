"""Carries out a request on a loaded DAG, for `dagwright run` and `dagwright.testing`."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import Any
from unittest import mock

from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.compat import patches
from dagwright.compat.sdk import DAG
from dagwright.local import dag_test, selection, task_api
from dagwright.local.dag_test import Kept, Outcome, Part, Planned
from dagwright.local.planning import Send, plan
from dagwright.local.run import Note, Request, RunStarted
from dagwright.local.selection import arguments_of, dbt_plan, listed, named_tasks

_CALLBACK = re.compile(r"on_\w+_callback|email")
_DAG_CALLBACKS = ("on_success_callback", "on_failure_callback")


class LeftOutError(Exception):
    """A task needs the result of one that does not run."""


class Runner:
    """Its methods raise ValueError for a request that does not fit the DAG."""

    def __init__(
        self, dag: DAG, request: Request, send: Send, around_task: Callable[[Any], AbstractContextManager[None]]
    ) -> None:
        self.dag = dag
        self.request = request
        self.send = send
        self.around_task = around_task
        self.chosen = selection.with_files_task(dag, self.choose())
        self.missing: set[str] = set()
        """The tasks that the present run leaves out, and whose results are not kept either."""

    def choose(self) -> set[str]:
        request, option = self.request, self.request.option
        alone, first, last = (
            {task for name in names for task in named_tasks(self.dag, name, option(key))}
            for key, names in (("task", request.tasks), ("from", request.first), ("to", request.last))
        )
        if alone and (first or last):
            raise ValueError(f"{option('task')} runs tasks alone, without {option('from')} or {option('to')}.")
        if not (chosen := alone or selection.between(self.dag, first, last)) and first:
            raise ValueError(f"No chain of dependencies leads from {listed(first)} to {listed(last)}.")
        return selection.with_dbt_helpers(self.dag, chosen)

    @property
    def is_partial(self) -> bool:
        return len(self.chosen) < len(self.dag.task_dict)

    def refuse_jobs_without_worker(self, task_ids: Iterable[str]) -> None:
        for task in () if self.request.can_offload else map(self.dag.get_task, sorted(task_ids)):
            # By name, because an older Airflow cannot import the class.
            classes = [each.__name__ for each in selection.operator_class(task).__mro__]
            remote = getattr(selection.dbt_plan(task), "remote", None)
            is_offloaded = "OffloadOperator" in classes and not arguments_of(task).get("queue_url")
            if is_offloaded or (remote and not remote.queue_url):
                advice = "--worker MODULE:NAME" if self.request.is_command else "worker=..., or stub it in `results`"
                raise ValueError(f"The task {task.task_id!r} offloads a job. Name its worker: {advice}.")

    def outcomes(self, others: Iterable[DAG] = ()) -> Generator[Outcome, None, None]:
        """Run up to the first failure. `others` are DAGs that Airflow must know, such as a schedule's companions."""
        if self.is_partial and patches.LOCAL_PULLS.problem:
            raise ValueError(patches.LOCAL_PULLS.problem)
        with ExitStack() as undo:
            self._silence_callbacks(undo)
            self._build_only_chosen(undo)
            undo.enter_context(dag_test.stage([*self._placeholder_dags(), *others, self.dag]))
            for number, (planned, kept) in enumerate(self.runs()):
                part = self._part(kept)
                if not number:
                    task_api.start()
                    if patches.LOCAL_API.problem:
                        self.send(Note(patches.LOCAL_API.problem))
                left_out = len(self.dag.task_dict) - len(self.chosen)
                self.send(RunStarted(self.dag.dag_id, planned.name, sorted(self.chosen), left_out, kept is not None))
                outcome = dag_test.run_dag(self.dag, planned, part, self.around_task)
                if set(outcome.tasks.values()) == {"left_out"}:  # Airflow calls such a run a success.
                    cause = f"{planned.name} is outside the start_date and end_date of {listed(outcome.tasks)}"
                    raise ValueError(f"Nothing was run: {cause}. Give another {self.request.option('date')}.")
                yield outcome
                if outcome.state != "success":
                    return

    def runs(self) -> Iterator[tuple[Planned, Kept | None]]:
        """Each with the kept run that it goes on with."""
        request, dag_id = self.request, self.dag.dag_id
        goes_on = request.keep and self.is_partial
        finds_runs = isinstance(self.dag.timetable, ArrivalTimetable) and not self.dag.timetable.config.after
        names_runs = request.date or request.partition or finds_runs
        if goes_on and not names_runs and (latest := dag_test.find_kept(dag_id, None)):
            yield Planned(latest.name, None, request.conf, {}), latest
            return
        for planned in plan(self.dag, request, self.send):
            yield planned, dag_test.find_kept(dag_id, planned) if goes_on else None

    def _part(self, kept: Kept | None) -> Part | None:
        if not self.is_partial:
            return None
        self.missing = self.dag.task_dict.keys() - self.chosen - (kept.done if kept else set())
        for task_id in sorted(self.chosen):
            if needed := self.missing.intersection(each.task_id for each in self.needs(self.dag.get_task(task_id))):
                raise ValueError(self._lack(task_id, needed))
        return Part(selection.upstream_within(self.dag, self.chosen), kept, self.instead_of_pull)

    def needs(self, task: Any) -> list[Any]:
        return [*selection.producers(task), *selection.pulled_by_jinja(task)]

    def instead_of_pull(self, task_id: str, pulled: list[str]) -> Any:
        needed = self.missing.intersection(pulled)
        if own := dbt_plan(self.dag.get_task(task_id)):  # A dbt project's tasks can do without each other's reports.
            needed = {each for each in needed if dbt_plan(self.dag.get_task(each)) is not own}
        if needed:
            raise LeftOutError(self._lack(task_id, needed))

    def _lack(self, task_id: str, needed: set[str]) -> str:
        first = min(needed)
        if not self.request.is_command:
            advice = f"Give it as results={{{first!r}: ...}}."
        elif self.request.keep:
            advice = f"The kept run has none. Run that first: --keep --to {first}."
        else:
            advice = f"Include it (--to {task_id}), or add --keep to a call that runs it and to this one."
        verb = "is" if len(needed) == 1 else "are"
        return f"{task_id!r} needs the result of {listed(needed)}, which {verb} left out. {advice}"

    def _silence_callbacks(self, undo: ExitStack) -> None:
        """A DAG's own callbacks are about a whole run, so a part calls none."""
        if self.is_partial or not self.request.callbacks:
            undo.enter_context(dag_test.changed(self.dag, **dict.fromkeys(_DAG_CALLBACKS)))
        for task in () if self.request.callbacks else self.dag.tasks:
            given = {name: value for name, value in arguments_of(task).items() if value and _CALLBACK.fullmatch(name)}
            nothing: dict[str, Any] = {name: [] if isinstance(value, list) else None for name, value in given.items()}
            undo.enter_context(dag_test.changed(task, **nothing))
            if project := dbt_plan(task):
                undo.enter_context(mock.patch.dict(project.warning_callbacks, clear=True))

    def _build_only_chosen(self, undo: ExitStack) -> None:
        """A shared dbt process that finds all its nodes green builds them again, and those left out look green."""
        for project in {dbt_plan(task) for task in self.dag.tasks} - {None} if self.is_partial else ():
            chosen = {node: builder for node, builder in project.builders.items() if node in self.chosen}
            undo.enter_context(mock.patch.dict(project.builders, chosen, clear=True))

    def _placeholder_dags(self) -> Iterator[DAG]:
        """Empty DAGs for tasks to trigger, as this Airflow holds no others."""
        for task in map(self.dag.get_task, sorted(self.chosen)):
            arguments = arguments_of(task)
            triggered = arguments.get("trigger_dag_id")
            other = triggered or arguments.get("external_dag_id")
            if isinstance(other, str) and other != self.dag.dag_id:
                is_waiting = not triggered or arguments.get("wait_for_completion")
                what = f"{task.task_id!r} {'waits for' if is_waiting else 'triggers'} the DAG {other!r}"
                self.send(Note(f"{what}, which is not run here. `dagwright dev` runs both."))
                if not is_waiting and "{" not in other:
                    yield DAG(other, schedule=None)
