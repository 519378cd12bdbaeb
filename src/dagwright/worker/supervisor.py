"""The processes between the worker and its jobs.

The *template* is a copy of the worker from before it had threads or connections, so it is safe to fork. For each job
process it forks a *supervisor*, which forks the job process. When that ends, or the worker says so or dies, the
supervisor ends all that the job started. Only then does it tell the worker, so a job is never delivered again while a
part of it runs.
"""

import gc
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import psutil

from dagwright.worker.forking import drop_connections
from dagwright.worker.job_process import STOP_SIGNAL, become_fresh, exit_after, libc, serve_forked
from dagwright.worker.jobs import JobFunction

FORKED, FRESH = b"f", b"n"

_PR_SET_CHILD_SUBREAPER = 36


def serve_template(orders: socket.socket, jobs: Mapping[str, JobFunction], target: str | None, grace: float) -> None:
    """Each order is a byte with three descriptors: the supervisor's socket, the job process's, and its output."""
    os.setsid()
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    drop_connections(keep=orders.fileno())
    # A collection would write to every object, and so copy the memory that the processes share.
    gc.freeze()
    while True:
        kind, descriptors, _, _ = socket.recv_fds(orders, 1, 3)
        if not kind:
            return
        serve = partial(become_fresh, target) if target and kind == FRESH else partial(serve_forked, jobs)
        with suppress(OSError):  # The worker sees the sockets close.
            if os.fork() == 0:
                orders.close()
                exit_after(partial(_supervise, serve, grace, *descriptors))
        for descriptor in descriptors:
            os.close(descriptor)


def _supervise(serve: Callable[[socket.socket], None], grace: float, control: int, channel: int, output: int) -> None:
    """Write the job process's id to `control`, and at last its exit code. To stop it, send the seconds that it gets."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if sys.platform == "linux":
        # Orphans become our children, so even a daemon can be found.
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (1, 2):
        os.dup2(output, number)
    os.close(output)
    if (pid := os.fork()) == 0:
        os.close(control)
        os.setsid()
        os.set_inheritable(channel, False)
        os.environ.setdefault("PYTHONUNBUFFERED", "1")
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        exit_after(partial(serve, socket.socket(fileno=channel)))
    os.close(channel)
    family = _Family(pid)
    with suppress(OSError):
        os.write(control, b"%d " % pid)
        if family.wait_for_exit_or(control):
            grace = float(os.read(control, 100) or grace)
    family.end(grace)
    with suppress(OSError):
        os.write(control, b"%d" % (family.exit_code or 0))


class _Family:
    """A job process and all that descends from it."""

    def __init__(self, pid: int) -> None:
        self.exit_code: int | None = None
        self._pid = pid
        self._has_children = True

    def wait_for_exit_or(self, descriptor: int) -> bool:
        """Whether the descriptor became readable first."""
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        waiting = select.poll()
        for each in (woken, descriptor):
            waiting.register(each, select.POLLIN)
        while self._reap() is None:
            if descriptor in dict(waiting.poll()):
                return True
            os.read(woken, 4096)
        return False

    def end(self, grace: float) -> None:
        deadline = time.monotonic() + grace
        if self._reap() is None:
            os.kill(self._pid, STOP_SIGNAL)
        while self._reap() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        self._signal(signal.SIGTERM)
        while self._has_children and time.monotonic() < deadline:
            time.sleep(0.01)
            self._reap()
        self._signal(signal.SIGKILL)
        while self._has_children:
            time.sleep(0.01)
            self._reap()
            self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        for process in psutil.Process().children(recursive=True) if self._has_children else ():
            with suppress(psutil.Error):
                process.send_signal(number)
        if sys.platform != "linux":
            with suppress(OSError):
                os.killpg(self._pid, number)

    def _reap(self) -> int | None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._pid:
                    self.exit_code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            self._has_children = False
        return self.exit_code
