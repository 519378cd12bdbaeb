"""Ends families of processes and removes their folder, also when their owner dies without a chance to clean up.

A family is a process that began a session (its leader) and all that descends from it.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

GRACE_SECONDS = 4
"""The time that each signal gets. Airflow follows a task's SIGTERM with SIGKILL after five seconds."""
ONLY_WAIT = 0
"""The null signal, for a family that has been asked to stop already."""

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
# A shell waits for the pipe to close, as it starts in a millisecond. Python starts only if there is work to do.
_WAIT_FOR_OWNER = """trap '' TERM; last='[[]]'; while read -r line; do last=$line; done; exec "$@" "$last" """


class Reaper:
    """A process that outlives this one, to call `end_families` and remove `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT_FOR_OWNER, "dagwright-reaper", sys.executable, __file__, folder or ""],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def watch(self, leaders: Collection[int], signals: Sequence[int] = _SIGNALS) -> None:
        """Give the arguments for `end_families`, in place of the earlier ones. Safe in a signal handler."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # The owner can still clean up by itself.
            self._process.stdin.write(f"{json.dumps([list(leaders), signals])}\n".encode())

    def reap(self) -> None:
        """Clean up now, and wait for it."""
        self._process.communicate()

    def dismiss(self) -> None:
        """End the reaper and leave all else as it is."""
        self._process.kill()
        self._process.communicate()


def end_families(leaders: Collection[int], signals: Sequence[int] = _SIGNALS) -> None:
    """Send each signal in turn to whatever still runs.

    SIGINT goes only to the leaders, so that they can stop their children in their own way. As for `kill`, a negative
    id stands for the leader's whole process group.
    """
    sessions = {abs(leader) for leader in leaders}
    for number in signals:
        signalled = set()
        for process in _members(sessions):
            with contextlib.suppress(OSError):
                if number != signal.SIGINT or process.pid in leaders or -os.getpgid(process.pid) in leaders:
                    os.kill(process.pid, number)
                    signalled.add(process)
        deadline = time.monotonic() + GRACE_SECONDS
        while signalled and signalled & _members(sessions) and time.monotonic() < deadline:
            time.sleep(0.05)


def _members(sessions: set[int]) -> set[psutil.Process]:
    """Adds to `sessions` those that the members' children began, so that they are still known as orphans."""
    import psutil  # Not at the top, where every dbt task would pay for it.

    members = set()
    for process in psutil.process_iter() if sessions else ():
        with contextlib.suppress(OSError, psutil.Error):
            session = os.getsid(process.pid)
            is_member = session in sessions or os.getsid(process.ppid()) in sessions
            if is_member and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                sessions.add(session)
                members.add(process)
    return members


if __name__ == "__main__":
    _, folder, arguments = sys.argv
    end_families(*json.loads(arguments))
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
