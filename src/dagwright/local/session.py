"""One `dagwright run`: a temporary Airflow home, the process that holds Airflow, and perhaps a worker."""

from __future__ import annotations

import contextlib
import signal
import tempfile
from collections.abc import Generator
from dataclasses import replace
from multiprocessing import Pipe
from pathlib import Path

from dagwright.local import events
from dagwright.local.home import NO_IMPORT_LIMIT, project_environment, with_import_path
from dagwright.local.logs import LOG_FORMAT, read_log
from dagwright.local.processes import Children
from dagwright.offload.local import queue_environment


def run_events(request: events.Request, worker: str | None) -> Generator[events.Event, None, None]:
    """Close the iterator to stop whatever still runs."""
    home = Path(tempfile.mkdtemp(prefix="dagwright-run-"))
    ours, theirs = Pipe()
    with ours, Children(home, is_temporary=True) as children:
        environment = project_environment(home, request.root) | {"AIRFLOW__LOGGING__LOG_FORMAT": LOG_FORMAT}
        queues = queue_environment(home, environment)
        environment |= queues | NO_IMPORT_LIMIT
        if worker:
            children.start_worker(worker, with_import_path(environment, request.root))
        with theirs:
            number = theirs.fileno()
            children.start("airflow", "dagwright.local.runner", str(number), env=environment, pass_fds=[number])
        event = None
        with contextlib.suppress(EOFError, ConnectionError):
            ours.send(replace(request, can_offload=bool(worker) or not any(str(home) in q for q in queues.values())))
            # A process that a task forked could hold the pipe open after Airflow has gone.
            while not children.has_ended("airflow") or ours.poll():
                if children.has_ended("worker"):
                    is_wrong_call = children.processes["worker"].returncode == 2
                    yield events.Failure(f"The worker stopped:\n{children.last_words('worker')}", is_wrong_call)
                    return
                if ours.poll(0.2):
                    if (event := ours.recv()) is None:
                        return
                    yield event
        yield _crash(children, event)


def _crash(children: Children, last: events.Event | None) -> events.Failure:
    code = children.processes["airflow"].wait()
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    if isinstance(last, events.TaskChanged) and last.state == "running":
        return events.Failure(f"The process ended in the task {last.task!r} ({cause}):\n{read_log(last.log)}")
    return events.Failure(f"Airflow stopped unexpectedly ({cause}):\n{children.last_words('airflow')}")
