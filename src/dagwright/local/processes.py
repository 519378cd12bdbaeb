"""Child processes that leave nothing behind."""

from __future__ import annotations

import contextlib
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

_GRACE_SECONDS = 5
_LOG_TAIL = 4000


class Children:
    """Each runs in a session of its own, so that Ctrl-C reaches only us and we stop them in order."""

    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Children:
        return self

    def __exit__(self, *_: object) -> None:
        family: list[Any] = []
        for process in self.processes.values():
            with contextlib.suppress(psutil.NoSuchProcess):
                family += psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        try:
            for process in self.processes.values():
                process.terminate()
            deadline = time.monotonic() + _GRACE_SECONDS
            for process in self.processes.values():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(max(0, deadline - time.monotonic()))
        finally:
            for member in (*self.processes.values(), *family):
                with contextlib.suppress(psutil.Error):
                    member.kill()
            for process in self.processes.values():
                process.wait()

    def start(self, name: str, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        options.setdefault("stdin", subprocess.DEVNULL)
        with self.log(name).open("wb") as output:
            self.processes[name] = subprocess.Popen(
                command, stdout=output, stderr=output, start_new_session=True, **options
            )
        return self.processes[name]

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def last_words(self, name: str) -> str:
        return self.log(name).read_text(encoding="utf-8", errors="replace")[-_LOG_TAIL:].strip()


def python_module(name: str, *arguments: str) -> list[str]:
    """As `python -m`, which would let files in the working directory shadow Airflow's own imports."""
    start = f"import runpy, sys; del sys.path[0]; runpy.run_module({name!r}, run_name='__main__', alter_sys=True)"
    return [sys.executable, "-c", start, *arguments]


def stop_on_termination() -> None:
    """Make SIGTERM and a closed terminal unwind as Ctrl-C does."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
