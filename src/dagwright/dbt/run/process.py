"""One dbt process: its JSON log events, and its end."""

from __future__ import annotations

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagwright.common.reaper import GRACE_SECONDS, ONLY_WAIT, Reaper
from dagwright.dbt.run.results import storable

# Each batch of results costs calls to Airflow, but every task waits for the first.
_POLL_SECONDS = 0.5
_FIRST_POLL_SECONDS = 0.05
# What a shell starts in the background ignores SIGINT, and so would dbt, which could then not cancel its queries. No
# shell can undo that, and `preexec_fn` is not safe beside threads. Python itself ignores the other two.
_HEED_SIGNALS = """import os, signal, sys
for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])"""


@dataclass(frozen=True)
class Event:
    name: str
    level: str
    message: str
    data: dict[str, Any] = field(default_factory=dict)

    @property
    def node_info(self) -> dict[str, Any]:
        return self.data.get("node_info") or {}

    @classmethod
    def from_line(cls, line: bytes) -> Event:
        try:
            record = json.loads(line)
            info = record["info"]
            return cls(info["name"], info["level"], storable(info["msg"]), record.get("data") or {})
        except (ValueError, KeyError, TypeError):
            # Tracebacks, usage errors and whatever Python models print.
            return cls("Output", "info", storable(line.decode(errors="replace").rstrip()))


class DbtProcess:
    """Output goes to a file in the temporary folder `scratch`, so that dbt never waits for its reader."""

    def __init__(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], scratch: Path, locks: Sequence[int]
    ) -> None:
        self._output = scratch / "output"
        self._was_interrupted = False
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
            command = [sys.executable, "-IS", "-c", _HEED_SIGNALS, *command]
        with self._output.open("wb") as sink:
            self._process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                pass_fds=locks,
                start_new_session=True,
            )
        self._reaper = Reaper(scratch)
        self._reaper.watch([-self._process.pid], (signal.SIGINT, signal.SIGKILL))

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode

    def events(self, deadline: float = math.inf) -> Iterator[list[Event]]:
        """Yield what dbt has logged since the last poll, until it exits. Raise TimeoutError at the deadline."""
        unfinished_line, pause = b"", _FIRST_POLL_SECONDS
        with self._output.open("rb") as output:
            while self.exit_code is None:
                if time.monotonic() > deadline:
                    raise TimeoutError
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(pause)
                ending = b"" if self.exit_code is None else b"\n"
                *lines, unfinished_line = (unfinished_line + output.read() + ending).split(b"\n")
                events = [Event.from_line(line) for line in lines if line.strip()]
                if any(event.name == "NodeFinished" for event in events):
                    pause = _POLL_SECONDS
                yield events

    def interrupt(self) -> None:
        """Have dbt cancel its queries and stop. Only once, as a second SIGINT cuts that short. Safe in a handler."""
        if self.exit_code is None and not self._was_interrupted:
            self._was_interrupted = True
            self._signal(signal.SIGINT)
            self._reaper.watch([self._process.pid], (ONLY_WAIT, signal.SIGKILL))

    def close(self) -> None:
        """Leave nothing running."""
        if self._process.poll() is None:
            self.interrupt()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_SECONDS)
        self._signal(signal.SIGKILL)
        self._process.wait()
        self._reaper.dismiss()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
