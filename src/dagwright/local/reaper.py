"""Ends whole families of processes. As a program, it does so for a command that has gone, however it went.

Each line of its input names the processes that now run. At the input's end it ends them, and removes the folders that
its arguments name.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
import time
from collections.abc import Collection

import psutil

_GRACE_SECONDS = 3


def end_families(leaders: Collection[int]) -> None:
    """Each leader began a session. It is interrupted first, so that it can stop what it started in its own way."""
    sessions = set(leaders)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        asked = {each for each in _members(sessions) if number != signal.SIGINT or each.pid in leaders}
        for process in asked:
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)
        deadline = time.monotonic() + _GRACE_SECONDS
        while asked and asked & _members(sessions) and time.monotonic() < deadline:
            time.sleep(0.05)


def _members(sessions: set[int]) -> set[psutil.Process]:
    """Adds to `sessions` those that the members' children began, so that they are still known as orphans."""
    members = set()
    for process in psutil.process_iter() if sessions else ():
        with contextlib.suppress(OSError, psutil.Error):
            session = os.getsid(process.pid)
            if (session in sessions or os.getsid(process.ppid()) in sessions) and _is_running(process):
                sessions.add(session)
                members.add(process)
    return members


def _is_running(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    last_line = "".join(sys.stdin.readlines()[-1:])
    end_families([int(word) for word in last_line.split()])
    for folder in sys.argv[1:]:
        shutil.rmtree(folder, ignore_errors=True)
