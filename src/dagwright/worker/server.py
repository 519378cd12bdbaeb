"""Receives requests, keeps them hidden while their jobs run, sends each result, and only then deletes the request."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from dagwright.common.threads import in_thread
from dagwright.offload.background import pauses, receive, spawn
from dagwright.offload.protocol import Status, job_name, result_message
from dagwright.offload.queues import LONG_POLL_SECONDS, MAX_BATCH, Incoming, Queue, QueueError, Refused
from dagwright.offload.sender import Sender
from dagwright.worker.jobs import JobFunction, answer, failure, log

_LONGEST_PAUSE = 10
_LINGER_SECONDS = 0.02


class Server:
    """Jobs run in other threads, so that none of them can stall the heartbeats."""

    def __init__(
        self, jobs: Mapping[str, JobFunction], requests: Queue, results: Queue, *, concurrency: int, visibility: int
    ) -> None:
        async def result_queue() -> Queue:
            return results

        self._jobs = jobs
        self._requests = requests
        self._concurrency = concurrency
        self._visibility = visibility
        self._results = Sender(
            result_queue,
            size=min(concurrency, MAX_BATCH),
            linger=_LINGER_SECONDS,
            senders=4,
            longest_pause=_LONGEST_PAUSE,
        )
        self._running: dict[asyncio.Task[None], Incoming] = {}
        self._stopping = asyncio.Event()
        self._abandoning = asyncio.Event()
        self._fault: BaseException | None = None
        self._job_loop = asyncio.new_event_loop()

    def stop(self) -> None:
        """Take no more jobs and finish those that run. Called again, hand them back to the queue instead."""
        if self._stopping.is_set():
            self._abandoning.set()
        elif self._running:
            log.info("Stopping after %d running jobs. Signal again to hand them back.", len(self._running))
        self._stopping.set()

    async def serve(self) -> None:
        """Return once stopped. Raise `Refused` if a queue cannot be used."""
        threading.Thread(target=self._run_job_loop, daemon=True).start()
        taking, beating = spawn(self._take_requests()), spawn(self._beat())
        taking.add_done_callback(self._note_fault)
        await self._stopping.wait()
        taking.cancel()
        abandoned = spawn(self._abandoning.wait())
        while self._running and not abandoned.done():
            await asyncio.wait([abandoned, *self._running], return_when=asyncio.FIRST_COMPLETED)
        unfinished = list(self._running.values())
        for task in (abandoned, beating, *self._running):
            task.cancel()
        await self._in_batches(partial(self._requests.hide, seconds=0), unfinished)
        self._job_loop.call_soon_threadsafe(self._job_loop.stop)
        if self._fault:
            raise self._fault

    def _run_job_loop(self) -> None:
        with contextlib.closing(self._job_loop):
            self._job_loop.run_forever()

    async def _take_requests(self) -> None:
        backoff = pauses(_LONGEST_PAUSE)
        reached = False
        while True:
            while len(self._running) >= self._concurrency:
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            room = min(self._concurrency - len(self._running), MAX_BATCH)
            try:
                wait = LONG_POLL_SECONDS if reached else 0
                requests = await receive(self._requests, room, wait=wait, hide=self._visibility)
            except QueueError as error:
                # A queue that worked before is more likely to come back than one that never did.
                if isinstance(error, Refused) and not reached:
                    raise
                _warn(error)
                await asyncio.sleep(next(backoff))
                continue
            backoff, reached = pauses(_LONGEST_PAUSE), True
            for request in requests:
                self._begin(request)

    def _begin(self, request: Incoming) -> None:
        # A job whose heartbeats failed is delivered again, perhaps to this worker. Only the new receipt is valid.
        task = next((task for task, running in self._running.items() if running.id == request.id), None)
        if task is None:
            task = spawn(self._serve_one(request))
            task.add_done_callback(self._running.pop)
            task.add_done_callback(self._note_fault)
        self._running[task] = request

    async def _serve_one(self, request: Incoming) -> None:
        started = time.monotonic()
        status, message = await in_thread(partial(answer, request, self._jobs, self._job_loop))
        try:
            await self._results.send(message, _warn)
        except Refused as refusal:
            status = Status.JOB_RAISED
            result = failure(request, status, f"The job ran, but its result could not be sent. {refusal}")
            await self._results.send(result_message(request, result), _warn)
        log.info("Job %s (%s): %d in %.2f s", job_name(request), request.id, status, time.monotonic() - started)
        latest = [running for running in self._running.values() if running.id == request.id]
        await self._in_batches(self._requests.delete, latest)

    async def _beat(self) -> None:
        hide = partial(self._requests.hide, seconds=self._visibility)
        while True:
            await asyncio.sleep(self._visibility / 3)
            # Not awaited: a call that hangs must not delay the next beat.
            spawn(self._in_batches(hide, list(self._running.values())))

    async def _in_batches(self, call: Callable[[Sequence[Incoming]], None], requests: list[Incoming]) -> None:
        for start in range(0, len(requests), MAX_BATCH):
            try:
                await in_thread(partial(call, requests[start : start + MAX_BATCH]))
            except QueueError as error:
                log.warning("A request may be delivered again: %s", error)

    def _note_fault(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception():
            self._fault = self._fault or task.exception()
            self._stopping.set()


def _warn(error: Exception) -> None:
    log.warning("Trying again after: %s", error)
