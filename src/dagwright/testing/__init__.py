"""Testing YAML DAGs in pytest. Each call uses a temporary Airflow database of its own, and needs no set-up."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date as Date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagwright.language.parse.discovery import find_root
from dagwright.language.problems import Problem
from dagwright.local.run import Request
from dagwright.testing.sandbox import LoadError, sandbox

if TYPE_CHECKING:
    from dagwright.compat.sdk import DAG
    from dagwright.worker import Worker

__all__ = ["LoadError", "Run", "RunFailed", "as_job", "load", "render", "run"]

_SOURCE = "_dagwright_source"


@dataclass
class Run:
    """How a run ended. In `states` and `errors`, an instance of a mapped task is named like `load[0]`."""

    state: str
    states: dict[str, str]
    results: dict[str, Any]
    """What each task that succeeded has returned; for a mapped task, a list."""
    errors: dict[str, BaseException]


class RunFailed(AssertionError):
    """A run ended as failed. Its cause is the first failed task's exception."""

    def __init__(self, dag_id: str, run: Run) -> None:
        failed = [name for name, state in run.states.items() if state == "failed"]
        causes = (f"{name}: {run.errors[name]!r}" if name in run.errors else name for name in failed)
        super().__init__("\n  ".join([f"The run of {dag_id!r} failed.", *causes]))
        self.run = run


@dataclass
class _Source:
    """What `load` knew of a DAG."""

    root: Path
    env: str | None = None
    companions: list[DAG] = field(default_factory=list)


def load(path: str | os.PathLike[str], env: str | None = None) -> dict[str, DAG]:
    """The DAGs of a file or folder, by id. Raises `LoadError` for the errors that `dagwright check` would report.

    :param env: The environment, as `--env` takes it.
    """
    __tracebackhide__ = True
    place = Path(os.path.abspath(path))  # noqa: PTH100 (a link is not followed)
    root = find_root(place / "dags" if (place / "dags").is_dir() else place if place.is_dir() else place.parent)
    with sandbox(root, env):
        from dagwright.loader.check import check_after, load_paths
        from dagwright.loader.context import Purpose

        # Checking reads no Variables, and loading for a run reads no template files.
        collection = load_paths([place], Purpose.CHECK)
        check_after(collection, {each for each in collection.roots if not each.is_relative_to(place)}, None)
        if not collection.report.errors:
            collection = load_paths([place], Purpose.RUN)
        if collection.report.errors:
            raise LoadError(collection.report.errors)
    if not (collection.owners or collection.left_out):
        raise LoadError([Problem(str(place), 1, 1, "error", "There is no DAG here.")])
    dags = {dag_id: dag for dag_id, dag in collection.dags.items() if dag_id not in collection.companions}
    for dag in dags.values():
        setattr(dag, _SOURCE, _Source(root, env))
    for dag_id in collection.companions:
        if owner := dags.get(dag_id.rpartition("__")[0]):
            getattr(owner, _SOURCE).companions.append(collection.dags[dag_id])
    return dags


def render(
    dag: DAG,
    task_id: str,
    *,
    date: Date | str | None = None,
    conf: Mapping[str, Any] | None = None,
    partition: str | None = None,
    results: Mapping[str, Any] | None = None,
    map_index: int = 0,
) -> dict[str, Any]:
    """A task's template fields, as it would get them in a run. No task is executed, and no callback is called.

    :param results: What other tasks have returned, by id. A result that is not given shows as `<result of ID>`.
    :param map_index: Which instance of a mapped task.
    """
    __tracebackhide__ = True
    source, request = _request(dag, date, conf, partition)
    with sandbox(source.root, source.env):
        from dagwright.testing.runs import Rendering

        return Rendering(dag, request, results or {}, task_id).fields(source.companions, map_index)


def run(
    dag: DAG,
    *,
    date: Date | str | None = None,
    conf: Mapping[str, Any] | None = None,
    partition: str | None = None,
    results: Mapping[str, Any] | None = None,
    task: str | Iterable[str] = (),
    from_task: str | Iterable[str] = (),
    to_task: str | Iterable[str] = (),
    callbacks: bool = True,
    worker: Worker | None = None,
    check: bool = True,
) -> Run:
    """Run a DAG once, in this process. The arguments are those of `dagwright run`, and:

    :param results: Stubs, by a task's or a group's id. Such a task is not executed, and returns the value. An
        exception is raised instead, and a function is called with the task's context.
    :param worker: Serves the offloaded jobs.
    :param check: Whether a failed run raises `RunFailed`.
    """
    __tracebackhide__ = True
    source, request = _request(dag, date, conf, partition)
    request.tasks, request.first, request.last = (
        [each] if isinstance(each, str) else list(each) for each in (task, from_task, to_task)
    )
    request.callbacks = callbacks
    with sandbox(source.root, source.env):
        from dagwright.testing.runs import StubbedRun, results_of

        request.can_offload = worker is not None
        outcome = StubbedRun(dag, request, results or {}).outcome(source.companions, worker)
        ended = Run(outcome.state, outcome.tasks, results_of(outcome), outcome.errors)
    if check and ended.state != "success":
        raise RunFailed(dag.dag_id, ended) from next(iter(ended.errors.values()), None)
    return ended


@contextmanager
def as_job(name: str = "test", *, deliveries: int = 1) -> Iterator[list[tuple[float, str]]]:
    """Lets a test call a job's function that uses `current_job()`. Yields the progress that it reports."""
    from dagwright.worker.current import Reporter, RunningJob, running

    progress: list[tuple[float, str]] = []
    reporter = Reporter(lambda fraction, note: progress.append((fraction, note)), None)
    with running(RunningJob(name, uuid.uuid4().hex, None, deliveries), reporter, owns_process=True):
        yield progress


def _request(
    dag: DAG, date: Date | str | None, conf: Mapping[str, Any] | None, partition: str | None
) -> tuple[_Source, Request]:
    if not hasattr(dag, "task_dict"):
        raise TypeError(f"Give one DAG, such as load(path)['orders'], and not a {type(dag).__name__}.")
    file = Path(dag.fileloc).absolute()
    source: _Source = getattr(dag, _SOURCE, None) or _Source(find_root(file.parent))
    text = date.isoformat() if isinstance(date, Date) else date
    return source, Request(file, source.root, dag.dag_id, text, partition, dict(conf or {}), is_command=False)
