"""One `dagwright run`: a temporary Airflow home, the process that holds Airflow, and perhaps a worker."""

from __future__ import annotations

import os
import select
import subprocess
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

from dagwright.local import events
from dagwright.local.home import project_environment, with_import_path
from dagwright.local.logs import LOG_FORMAT
from dagwright.local.processes import Children, python_module
from dagwright.offload.local import queue_environment, running_worker


def run_events(request: events.Request, home: Path, worker: str | None) -> Generator[events.Event, None, None]:
    """Close the iterator to stop whatever still runs."""
    environment = project_environment(home, request.root) | {"AIRFLOW__LOGGING__LOG_FORMAT": LOG_FORMAT}
    queues = queue_environment(home, environment)
    environment |= queues
    request.can_offload = worker is not None or not any(str(home) in url for url in queues.values())
    children = Children(home)
    with ExitStack() as stack:
        serving = None
        if worker:
            output = stack.enter_context(children.log("worker").open("ab"))
            serving = stack.enter_context(running_worker(worker, with_import_path(environment, request.root), output))
        reading, writing = os.pipe()
        pipe = stack.enter_context(os.fdopen(reading, "rb", buffering=0))
        command = python_module("dagwright.local.runner", str(writing))
        stack.enter_context(children)
        airflow = children.start("airflow", command, env=environment, pass_fds=[writing], stdin=subprocess.PIPE)
        os.close(writing)
        assert airflow.stdin is not None
        with airflow.stdin:
            airflow.stdin.write(request.model_dump_json().encode())
        while True:
            if serving is not None and serving.poll() is not None:
                yield events.Failure(text=f"The worker stopped:\n{children.last_words('worker')}")
                return
            has_ended = airflow.poll() is not None
            is_readable = bool(select.select([pipe], [], [], 0.2)[0])
            if not is_readable and not has_ended:
                continue
            if not is_readable or not (line := pipe.readline()):
                yield events.Failure(text=f"Airflow stopped unexpectedly:\n{children.last_words('airflow')}")
                return
            if isinstance(event := events.EVENT.validate_json(line), events.Finished):
                return
            yield event
