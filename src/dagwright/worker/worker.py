"""The jobs that a process offers."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable
from typing import Any, TypeVar, overload

from dagwright.offload.queues import Refused, check_identifier, open_queue
from dagwright.worker.jobs import JobFunction, log
from dagwright.worker.server import Server

Function = TypeVar("Function", bound=Callable[..., Any])

_LONGEST_VISIBILITY = 12 * 3600


class Worker:
    """Register functions with `job`, then `run` it or name it to `dagwright worker`.

    :param concurrency: How many jobs run at once.
    :param visibility: For how many seconds each heartbeat hides a request. After a crash, its job waits that long.
    """

    def __init__(self, *, concurrency: int = 10, visibility: int = 30) -> None:
        self.concurrency = concurrency
        self.visibility = visibility
        self._jobs: dict[str, JobFunction] = {}
        self._stop: Callable[[], object] | None = None
        self._stop_wanted = False

    @overload
    def job(self, name: Function, /) -> Function: ...
    @overload
    def job(self, name: str | None = None) -> Callable[[Function], Function]: ...
    def job(self, name: Any = None) -> Any:
        """Register a plain or async function under a name, by default its own."""

        def register(function: Function) -> Function:
            chosen = function.__name__ if name is None or callable(name) else name
            try:
                check_identifier(chosen, "job's name")
            except Refused as refusal:
                raise ValueError(str(refusal)) from None
            if chosen in self._jobs:
                raise ValueError(f"The worker already has a job {chosen!r}.")
            self._jobs[chosen] = JobFunction(function)
            return function

        return register(name) if callable(name) else register

    def run(self, request_queue: str, result_queue: str) -> None:
        """Serve until `stop` or, in the main thread, SIGTERM or SIGINT. Raises `Refused` for an unusable queue."""
        if not self._jobs:
            raise ValueError("The worker has no jobs. Register some with @worker.job.")
        if request_queue == result_queue:
            raise ValueError("Requests and results need separate queues.")
        if self.concurrency < 1 or not 1 <= self.visibility <= _LONGEST_VISIBILITY:
            raise ValueError(f"Concurrency must be at least 1, and visibility 1 to {_LONGEST_VISIBILITY} seconds.")
        try:
            asyncio.run(self._serve(request_queue, result_queue))
        finally:
            self._stop, self._stop_wanted = None, False

    def stop(self) -> None:
        """From any thread: finish the running jobs, then end `run`. Called again, hand those jobs back instead."""
        self._stop_wanted = True
        if stop := self._stop:
            # The run may have ended, and closed its loop, just now.
            with contextlib.suppress(RuntimeError):
                stop()

    async def _serve(self, request_queue: str, result_queue: str) -> None:
        queues = open_queue(request_queue), open_queue(result_queue)
        server = Server(self._jobs, *queues, concurrency=self.concurrency, visibility=self.visibility)
        loop = asyncio.get_running_loop()
        self._stop = lambda: loop.call_soon_threadsafe(server.stop)
        if self._stop_wanted:
            return
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(number, server.stop)
        log.info("Serving %s from %s", ", ".join(self._jobs), request_queue)
        await server.serve()
