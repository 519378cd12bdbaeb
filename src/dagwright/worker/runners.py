"""What the server needs of a way to run jobs, and the simple one: threads. The default is in `processes`."""

import asyncio
import contextvars
import ctypes
import logging
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from dagwright.common.threads import in_thread
from dagwright.offload.protocol import Result, Status
from dagwright.secrets.redaction import Redactor
from dagwright.worker.current import JobCancelled, Reporter
from dagwright.worker.feed import Feed
from dagwright.worker.jobs import SMALL_BODY, Caller, JobFunction, secrets_of

_BACKLOG_CHARACTERS = 64 * 1024
_LONGEST_LINE = 1024 * 1024


class Died(Exception):
    """A job's process ended without a result. The text goes on from "its process"."""


class Runner(ABC):
    async def open(self) -> None:  # noqa: B027
        """Get ready for the first job."""

    @abstractmethod
    async def run(self, feed: Feed, stop: asyncio.Future[float]) -> Result:
        """Run the feed's request, or raise `Died`. If `stop` gets a result, the job has that many seconds to end."""

    @abstractmethod
    async def close(self) -> None:
        """End the jobs that still run, where that can be done. It may be called again."""


class _Output:
    """Takes what one job's threads say, and gives it to the feed in whole lines, on the worker's event loop."""

    def __init__(self, feed: Feed, soon: Callable[[Callable[[], None]], None]) -> None:
        self._feed, self._soon = feed, soon
        self._lines = self._unfinished = ""
        self._is_closed = False
        self._changed = threading.Condition()

    def write(self, text: str) -> None:
        with self._changed:
            # Masking is slower than printing.
            self._changed.wait_for(lambda: len(self._lines) < _BACKLOG_CHARACTERS or self._is_closed)
            if self._is_closed:
                return
            if end := max(text.rfind("\n"), text.rfind("\r")) + 1:
                if not self._lines:
                    self._soon(self._pass_on)
                self._lines += self._unfinished + text[:end]
                self._unfinished = ""
            if len(self._unfinished) < _LONGEST_LINE:
                self._unfinished += text[end:]

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._lines += self._unfinished
        self._pass_on()

    def _pass_on(self) -> None:
        with self._changed:
            lines, self._lines = self._lines, ""
            self._changed.notify_all()
        if lines:
            self._feed.write(lines)


class _LogCopier(logging.Handler):
    def __init__(self, output: contextvars.ContextVar[_Output]) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
        self._output = output

    def emit(self, record: logging.LogRecord) -> None:
        if output := self._output.get(None):
            try:
                output.write(self.format(record) + "\n")
            except Exception:
                self.handleError(record)


class _StreamCopier:
    """Stands in for `sys.stdout` or `sys.stderr`."""

    def __init__(self, original: Any, output: contextvars.ContextVar[_Output]) -> None:
        self.original, self._output = original, output

    def write(self, text: str) -> Any:
        written = self.original.write(text)
        if output := self._output.get(None):
            output.write(text)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


class Threads(Runner):
    """Runs jobs in the worker's own process, where they share memory, threads and connections."""

    def __init__(self, jobs: Mapping[str, JobFunction]) -> None:
        self._caller = Caller(jobs, owns_process=False)
        self._output: contextvars.ContextVar[_Output] = contextvars.ContextVar("output")
        self._handler = _LogCopier(self._output)
        self._streams: dict[str, _StreamCopier] = {}

    async def open(self) -> None:
        # Any handler on the root logger would silence Python's own last resort, which writes to `sys.stderr`.
        if logging.getLogger().handlers:
            logging.getLogger().addHandler(self._handler)
        for name in ("stdout", "stderr"):
            if stream := getattr(sys, name):
                self._streams[name] = _StreamCopier(stream, self._output)
                setattr(sys, name, self._streams[name])

    async def run(self, feed: Feed, stop: asyncio.Future[float]) -> Result:
        loop, thread, ending = asyncio.get_running_loop(), 0, threading.Lock()

        def soon(call: Callable[..., object], *arguments: object) -> None:
            with suppress(RuntimeError):  # A job that was handed back outlives the loop.
                loop.call_soon_threadsafe(call, *arguments, context=contextvars.Context())

        def emit(text: str) -> None:
            contextvars.Context().run(asyncio.run_coroutine_threadsafe, feed.event(text), loop).result()

        def answer() -> Result:
            nonlocal thread
            if len(feed.request.body) > SMALL_BODY:
                feed.redactor = Redactor(secrets_of(feed.request))
            self._output.set(output)
            reporter = Reporter(partial(soon, feed.progress), emit if feed.is_wanted else None)
            with suppress(JobCancelled):
                try:
                    thread = threading.get_ident()
                    if not stop.done():
                        return self._caller.answer(feed.request, reporter)
                finally:
                    with ending:
                        thread = 0
                        _raise_in(threading.get_ident(), None)
            return Result(feed.request.id, Status.CANCELLED)

        def interrupt(_: object) -> None:
            with ending:
                if thread:
                    _raise_in(thread, JobCancelled)

        output, feed.obstacle = _Output(feed, soon), "thread"
        stop.add_done_callback(interrupt)
        try:
            return await in_thread(answer)
        finally:
            output.close()

    async def close(self) -> None:
        logging.getLogger().removeHandler(self._handler)
        for name, stream in self._streams.items():
            if getattr(sys, name) is stream:
                setattr(sys, name, stream.original)
        self._caller.close()


def _raise_in(thread: int, error: type[BaseException] | None) -> None:
    """The thread gets the error when it next runs Python code. None takes back one that it has not got yet."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error) if error else None)
