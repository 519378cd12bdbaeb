"""One `dagwright run`: a temporary Airflow home, the process that holds Airflow, and perhaps a worker."""

from __future__ import annotations

import os
import select
import subprocess
import sys
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

from dagwright.local import events
from dagwright.local.home import isolated_environment
from dagwright.local.logs import LOG_FORMAT
from dagwright.local.processes import running
from dagwright.offload.local import queue_environment, running_worker
from dagwright.source.roots import import_folders, project_folder

_LOG_TAIL = 4000


def run_events(request: events.Request, home: Path, worker: str | None) -> Generator[events.Event, None, None]:
    """Close the iterator to stop whatever still runs."""
    environment = isolated_environment(home)
    queues = queue_environment(home, environment)
    environment |= queues
    environment["AIRFLOW__CORE__PLUGINS_FOLDER"] = str(project_folder(request.root) / "plugins")
    environment["AIRFLOW__LOGGING__LOG_FORMAT"] = LOG_FORMAT
    paths = [*filter(None, [environment.get("PYTHONPATH")]), *map(str, import_folders(request.root))]
    request.can_offload = worker is not None or not any(str(home) in url for url in queues.values())
    with ExitStack() as stack:
        serving = None
        if worker:
            output = stack.enter_context((home / "worker.log").open("ab"))
            worker_environment = environment | {"PYTHONPATH": os.pathsep.join(paths)}
            serving = stack.enter_context(running_worker(worker, worker_environment, output=output, cwd=Path.cwd()))
        reading, writing = os.pipe()
        pipe = stack.enter_context(os.fdopen(reading, "rb", buffering=0))
        # Not `-m`, which would let files in the working directory shadow Airflow's own imports.
        start = "import runpy, sys; del sys.path[0]; runpy.run_module('dagwright.local.runner', run_name='__main__')"
        command = [sys.executable, "-c", start, str(writing)]
        options = {"env": environment, "pass_fds": [writing], "stdin": subprocess.PIPE}
        airflow = stack.enter_context(running(command, home / "airflow.log", **options))
        os.close(writing)
        assert airflow.stdin is not None
        with airflow.stdin:
            airflow.stdin.write(request.model_dump_json().encode())
        while True:
            if serving is not None and serving.poll() is not None:
                yield events.Failure(text=f"The worker stopped:\n{_tail(home / 'worker.log')}")
                return
            has_ended = airflow.poll() is not None
            is_readable = bool(select.select([pipe], [], [], 0.2)[0])
            if not is_readable and not has_ended:
                continue
            if not is_readable or not (line := pipe.readline()):
                yield events.Failure(text=f"Airflow stopped unexpectedly:\n{_tail(home / 'airflow.log')}")
                return
            if isinstance(event := events.EVENT.validate_json(line), events.Finished):
                return
            yield event


def _tail(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace")[-_LOG_TAIL:].strip()
