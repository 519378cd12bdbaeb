"""A job process: runs one job after another, as the worker sends them down a socket."""

import atexit
import ctypes
import faulthandler
import json
import logging
import marshal
import os
import pkgutil
import signal
import struct
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from socket import socket
from typing import Any, NoReturn

from dagwright.offload.protocol import UPDATES_ATTRIBUTE
from dagwright.offload.queues import Incoming
from dagwright.worker.current import LOG_FORMAT, JobCancelled, Reporter
from dagwright.worker.forking import reopen_files
from dagwright.worker.jobs import SMALL_BODY, Caller, JobFunction, secrets_of

# Not SIGTERM, which systemd sends to all of a service's processes when it means "finish your jobs".
STOP_SIGNAL = signal.SIGUSR2
LENGTH = struct.Struct("!Q")

libc = ctypes.CDLL(None)
_forking = threading.local()


def frame(*fields: Any) -> bytes:
    content = marshal.dumps(fields)
    return LENGTH.pack(len(content)) + content


def exit_after(work: Callable[[], object]) -> NoReturn:
    """A forked process must never return into its parent's code, nor run its parent's exit handlers."""
    try:
        work()
    except BaseException:
        traceback.print_exc()
        flush_output()
        os._exit(1)
    os._exit(0)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
    libc.fflush(None)


def serve_forked(jobs: Mapping[str, JobFunction], channel: socket) -> None:
    atexit._clear()
    reopen_files()
    # Python seeds its own generator anew after a fork. NumPy's would give every process the same numbers.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    _JobProcess(jobs, channel).serve()


def become_fresh(target: str, channel: socket) -> NoReturn:
    """Replace this process with a new Python, which imports the worker `MODULE:NAME` for itself."""
    channel.set_inheritable(True)
    start = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {__name__} as job; job.serve_fresh()"
    arguments = [json.dumps(list(map(str, sys.path))), target, str(channel.fileno())]
    os.execv(sys.executable, [sys.executable, "-c", start, *arguments])


def serve_fresh() -> None:
    target, channel = sys.argv[2], socket(fileno=int(sys.argv[3]))
    channel.set_inheritable(False)
    exit_after(lambda: _JobProcess(pkgutil.resolve_name(target).jobs, channel).serve())


class _JobProcess:
    def __init__(self, jobs: Mapping[str, JobFunction], channel: socket) -> None:
        self._caller = Caller(jobs, owns_process=True)
        self._channel = channel
        self._pid = os.getpid()
        self._sending = threading.Lock()
        self._is_stopped = False

    def serve(self) -> None:
        _capture_output()
        os.register_at_fork(before=_hold_signals, after_in_parent=_release_signals, after_in_child=self._after_fork)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, _carry_on)
        with suppress(JobCancelled, ConnectionError), self._channel.makefile("rb") as requests:
            signal.signal(STOP_SIGNAL, self._stop)
            self._send("ready", None)
            while header := requests.read(LENGTH.size):
                request = Incoming(*marshal.loads(requests.read(*LENGTH.unpack(header))))
                if len(request.body) > SMALL_BODY:
                    self._send("secrets", request.id, secrets_of(request))
                    # The job may print them only once the worker knows them.
                    requests.read(1)
                self._answer(request)
                del request  # It may be large, and the next may be long in coming.
                if self._is_stopped:
                    return
        signal.signal(STOP_SIGNAL, _carry_on)
        atexit._run_exitfuncs()
        flush_output()

    def _answer(self, request: Incoming) -> None:
        emit = partial(self._emit, request.id) if UPDATES_ATTRIBUTE in request.attributes else None
        result = self._caller.answer(request, Reporter(partial(self._send, "progress", request.id), emit))
        flush_output()
        if os.getpid() != self._pid:
            # The job forked, and its child came back here too.
            os._exit(int(result.message is not None and result.message not in ("SystemExit", "SystemExit: 0")))
        data = None if result.data is None else str(result.data)
        self._send("result", request.id, int(result.status), data, result.message, result.traceback)

    def _emit(self, request_id: str, text: str) -> None:
        # Progress is short enough to be written in one piece. An event could be mixed up with another process's.
        if os.getpid() != self._pid:
            raise RuntimeError("Only the job's own process can emit events.")
        self._send("event", request_id, text)

    def _send(self, *fields: Any) -> None:
        content = frame(*fields)
        with self._sending:
            self._channel.sendall(content)

    def _stop(self, *_: object) -> None:
        self._is_stopped = True
        raise JobCancelled

    def _after_fork(self) -> None:
        self._sending = threading.Lock()
        # A process pool ends its processes with SIGTERM.
        for number, usual in ((signal.SIGTERM, signal.SIG_DFL), (signal.SIGINT, signal.default_int_handler)):
            if signal.getsignal(number) is _carry_on:
                signal.signal(number, usual)
        _release_signals()


def _hold_signals() -> None:
    """A new child forgets a signal that our handler got, and a pool would wait for ever for that child to end."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT))


def _release_signals() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _carry_on(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the programs that a job starts."""


def _capture_output() -> None:
    """The worker reads descriptors 1 and 2. Send everything there, and without delay."""
    sys.stdout, sys.stderr = (
        open(number, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
        for number in (1, 2)
    )
    # Under a handler in Python, such as Airflow's, a segfault would repeat for ever.
    faulthandler.disable()
    if callable(signal.getsignal(signal.SIGSEGV)):
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
    faulthandler.enable(2)
    root = logging.getLogger()
    if not root.handlers and root.level == logging.WARNING:
        root.setLevel(logging.INFO)
    if not any(map(_writes_to_output, root.handlers)):
        root.addHandler(handler := logging.StreamHandler())
        handler.setFormatter(logging.Formatter(LOG_FORMAT))


def _writes_to_output(handler: logging.Handler) -> bool:
    with suppress(AttributeError, OSError, ValueError):
        return isinstance(handler, logging.StreamHandler) and handler.stream.fileno() in (1, 2)
    return False
