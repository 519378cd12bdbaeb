"""Child processes that leave nothing behind, even if this process is killed."""

from __future__ import annotations

import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dagwright.common.reaper import Reaper, end_families

_LOG_TAIL = 4000
_OWN_USAGE = re.compile(r"^(Usage: |Try ')python -m dagwright.*\n", re.MULTILINE)
"""Help for a command that the user did not type."""


class Children:
    """Each runs in a session of its own, so that Ctrl-C reaches only us. A temporary folder of logs goes with them."""

    def __init__(self, logs: Path, is_temporary: bool = False) -> None:
        self.logs = logs
        self.is_temporary = is_temporary
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Children:
        self._reaper = Reaper(self.logs if self.is_temporary else None)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop(*self.processes)
        finally:
            self._reaper.reap()

    def start(
        self, name: str, module: str, *arguments: str, env: Mapping[str, str], collects: bool = True, **options: Any
    ) -> subprocess.Popen[bytes]:
        """Without `collects`, the module must turn the garbage collector on. It takes a third of Airflow's start."""
        command = _python_module(module, arguments, collects)
        with self._log(name).open("wb") as output:
            options |= {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "start_new_session": True}
            self.processes[name] = subprocess.Popen(command, env=env, **options)
        self._tell_reaper()
        return self.processes[name]

    def start_worker(self, target: str, env: Mapping[str, str], cwd: Path | None = None) -> None:
        self.start("worker", "dagwright.worker", "--", target, env=env, cwd=cwd)

    def stop(self, *names: str) -> None:
        stopping = {name: self.processes[name] for name in names if name in self.processes}
        end_families([process.pid for process in stopping.values()])
        for name in stopping:
            self.processes.pop(name).wait()
        self._tell_reaper()

    def has_ended(self, name: str) -> bool:
        return name in self.processes and self.processes[name].poll() is not None

    def log_tail(self, name: str) -> str:
        tail = self._log(name).read_text(encoding="utf-8", errors="replace")[-_LOG_TAIL:]
        return _OWN_USAGE.sub("", tail).strip()

    def _log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def _tell_reaper(self) -> None:
        self._reaper.watch([process.pid for process in self.processes.values()])


def _python_module(name: str, arguments: Sequence[str], collects: bool) -> list[str]:
    """As `python -m`, which would let files in the working directory shadow Airflow's own imports."""
    start = f"import runpy, sys; del sys.path[0]; runpy.run_module({name!r}, run_name='__main__', alter_sys=True)"
    return [sys.executable, "-c", start if collects else f"import gc; gc.disable(); {start}", *arguments]


def stop_on_termination() -> None:
    """Make SIGTERM and a closed terminal unwind as Ctrl-C does."""
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if is_under_nohup else [signal.SIGHUP])):
        signal.signal(number, signal.default_int_handler)
