"""Receives requests, keeps them hidden while their jobs run, sends each result, and only then deletes the request."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

from dagwright.common.threads import in_thread, within
from dagwright.offload.background import pauses, receive, spawn
from dagwright.offload.protocol import STORE_ATTRIBUTE, job_key, job_name
from dagwright.offload.queues import LONG_POLL_SECONDS, Incoming, Outgoing, Queue, QueueError, Refused
from dagwright.offload.sender import Sender
from dagwright.worker.current import log
from dagwright.worker.delivery import LONGEST_PAUSE, Delivery, Options, Reason, patiently, warn_of_delay
from dagwright.worker.jobs import JobFunction
from dagwright.worker.runners import Runner

GRACE_SECONDS = 3
# Such a job usually has work elsewhere to call off, as dbt has its queries.
_EXCLUSIVE_GRACE_SECONDS = 5
_TICK_SECONDS = 1
_LINGER_SECONDS = 0.01
# A worker whose jobs are quick takes as many ahead as it has just ended in this time.
_AHEAD_SECONDS = 0.1
_WARN_SECONDS = 60
# A store that does not answer holds up a job's start for no longer than this.
_CANCELLATION_CHECK_SECONDS = 10


class Server:
    """Nothing here blocks or runs a job's code, so no job can stall the heartbeats."""

    def __init__(
        self, functions: Mapping[str, JobFunction], runner: Runner, requests: Queue, results: Queue, options: Options
    ) -> None:
        async def result_queue() -> Queue:
            return results

        self._functions = functions
        self._runner = runner
        self._requests = requests
        self._options = options
        self._results = Sender(
            result_queue,
            size=results.limits.batch,
            linger=_LINGER_SECONDS,
            senders=2,
            longest_pause=LONGEST_PAUSE,
            limits=results.limits,
        )
        self._jobs: dict[str, Delivery] = {}
        # Of those: the ones without an outcome yet; of these, the ones with a place, and those in line for one.
        self._unfinished: set[Delivery] = set()
        self._running: set[Delivery] = set()
        self._in_line: deque[Delivery] = deque()
        self._started: dict[str, Delivery] = {}
        self._ended_at: deque[float] = deque(maxlen=requests.limits.batch if requests.releases_uncounted else 0)
        self._answered: list[Delivery] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._changed = asyncio.Event()
        self._has_answered = asyncio.Event()
        self._stopping = asyncio.Event()
        self._is_abandoning = False
        self._fault: BaseException | None = None
        self._quiet_until = 0.0

    def stop(self) -> None:
        """Take no more jobs and finish those that run. Called again, hand them back to the queue instead."""
        if self._stopping.is_set():
            self._is_abandoning = True
            self._changed.set()
        elif self._running:
            log.info("Stopping after %d running jobs. Signal again to hand them back.", len(self._running))
        self._stopping.set()

    async def serve(self) -> None:
        """Return once stopped. Raise `Refused` if a queue cannot be used."""
        taking = self._spawn(self._take_requests())
        for work in (self._beat, self._send_updates, self._watch_for_cancellations, self._delete_answered):
            self._spawn(work())
        await self._stopping.wait()
        taking.cancel()
        while self._jobs and not self._is_abandoning:
            self._changed.clear()
            await self._changed.wait()
        for job in self._running:
            job.halt(Reason.SHUTDOWN, GRACE_SECONDS)
        for task in self._tasks:
            task.cancel()
        # First the jobs end, then others may have them.
        await self._runner.close()
        unanswered = [job for job in self._jobs.values() if job not in self._answered]
        await self._in_batches(self._requests.delete, self._answered)
        await self._in_batches(partial(self._requests.hide, seconds=0), unanswered)
        if self._fault:
            raise self._fault

    async def _take_requests(self) -> None:
        await self._runner.open()
        backoff = pauses(LONGEST_PAUSE)
        reached = False
        while True:
            while not (room := self._room()):
                self._changed.clear()
                await self._changed.wait()
            try:
                wait = LONG_POLL_SECONDS if reached and not self._ended_at else 0
                requests = await receive(self._requests, room, wait=wait, hide=self._options.visibility)
            except QueueError as error:
                # A queue that worked before is more likely to come back than one that never did.
                if isinstance(error, Refused) and not reached:
                    raise
                warn_of_delay(error)
                await asyncio.sleep(next(backoff))
                continue
            backoff, reached = pauses(LONGEST_PAUSE), True
            if new := [job for request in requests if (job := self._admit(request))]:
                self._spawn(self._begin(new))
            else:
                # The jobs that come after a lull may be slow ones.
                self._ended_at.clear()

    def _room(self) -> int:
        """How many requests to ask for."""
        while self._ended_at and self._ended_at[0] < time.monotonic() - _AHEAD_SECONDS:
            self._ended_at.popleft()
        places, ahead = self._options.concurrency, len(self._ended_at)
        # A job's place is free while its result is on the way, but results must not pile up in an outage.
        room = min(places + ahead - len(self._unfinished), 4 * (places + ahead) - len(self._jobs))
        return min(room, self._requests.limits.batch) if room > ahead // 2 else 0

    def _admit(self, request: Incoming) -> Delivery | None:
        # A job whose heartbeats failed is delivered again, perhaps to this worker. Only the new receipt is valid.
        if job := self._jobs.get(request.id):
            job.request = request
            return None
        function = self._functions.get(job_name(request))
        job = Delivery(request, bool(function and function.exclusive), self._options, self._send)
        self._jobs[request.id] = job
        self._unfinished.add(job)
        self._note_hidden(job, job.received_at)
        return job

    async def _begin(self, jobs: Sequence[Delivery]) -> None:
        await self._halt_cancelled(jobs, tries=3)
        self._in_line += jobs
        self._advance()
        if self._in_line:
            # If slow jobs have taken the places, another worker may be quicker.
            await asyncio.sleep(2 * _AHEAD_SECONDS)
            late = [job for job in jobs if job in self._unfinished and job not in self._running]
            for job in late:
                self._in_line.remove(job)
                self._forget(job)
            await self._in_batches(self._requests.release, late)

    def _advance(self) -> None:
        while self._in_line and len(self._running) < self._options.concurrency:
            self._running.add(job := self._in_line.popleft())
            self._spawn(self._serve(job))

    async def _serve(self, job: Delivery) -> None:
        key = job_key(job.request)
        if winner := await job.lose_claim():
            log.warning("Job %s (%s) was not run, as it is a duplicate.", job_name(job.request), job.request.id)
            self._forget(job)
            # The winner's own message must stay, in case its worker dies.
            await self._in_batches(self._requests.delete, [job] if winner == "other message" else [])
            return
        try:
            # A send that was repeated leaves two messages for one job.
            while (first := self._started.setdefault(key, job)) is not job:
                await first.ended.wait()
            result = await job.run(self._runner)
            self._free(job)
            await job.answer(result)
        except Exception:
            await self._hand_back(job)
            raise
        if result:
            self._answered.append(job)
            self._has_answered.set()
        else:
            await self._hand_back(job)

    async def _hand_back(self, job: Delivery) -> None:
        self._forget(job)
        await self._in_batches(partial(self._requests.hide, seconds=0), [job])

    async def _send(self, message: Outgoing) -> None:
        await self._results.send(message, warn_of_delay)

    async def _delete_answered(self) -> None:
        while True:
            await self._has_answered.wait()
            self._has_answered.clear()
            answered = self._answered[:]
            await self._in_batches(self._requests.delete, answered)
            del self._answered[: len(answered)]
            for job in answered:
                self._forget(job)

    async def _beat(self) -> None:
        async def hide(jobs: Sequence[Delivery]) -> None:
            asked = time.monotonic()
            if await self._in_batches(partial(self._requests.hide, seconds=self._options.visibility), jobs):
                for job in self._unfinished.intersection(jobs):
                    self._note_hidden(job, asked)

        while True:
            await asyncio.sleep(self._options.visibility / 3)
            jobs, size = list(self._jobs.values()), self._requests.limits.batch
            for start in range(0, len(jobs), size):
                # Not awaited: a call that hangs must not delay the next beat.
                self._spawn(hide(jobs[start : start + size]))

    def _note_hidden(self, job: Delivery, since: float) -> None:
        """An exclusive job outlasts one missed heartbeat, and has ended before another worker can get its request."""
        if job.is_exclusive:
            if job.lapse:
                job.lapse.cancel()
            visibility = self._options.visibility
            left, grace = since + 0.8 * visibility - time.monotonic(), min(_EXCLUSIVE_GRACE_SECONDS, visibility / 8)
            job.lapse = asyncio.get_running_loop().call_later(left, job.halt, Reason.CUT_OFF, grace)

    async def _send_updates(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            # The result of a quick job brings all that it has to say.
            settled = time.monotonic() - _TICK_SECONDS / 4
            for job in self._running:
                if job.has_begun and job.feed.is_due and job.received_at < settled:
                    self._spawn(job.feed.flush())

    async def _watch_for_cancellations(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self._halt_cancelled([job for job in self._running if not job.reason], tries=1)

    async def _halt_cancelled(self, jobs: Sequence[Delivery], tries: int) -> None:
        by_store: dict[str | None, list[Delivery]] = {}
        for job in jobs:
            if self._options.cancels_by_queue:
                by_store.setdefault(None, []).append(job)
            elif url := job.request.attributes.get(STORE_ATTRIBUTE):
                by_store.setdefault(url, []).append(job)
        for url, group in by_store.items():
            try:
                asking = patiently(partial(self._cancelled, url, [job_key(job.request) for job in group]), tries)
                keys = await within(asking, _CANCELLATION_CHECK_SECONDS)
            except Exception as error:
                self._warn_of_no_cancellations(group, error)
                continue
            for job in group:
                if job_key(job.request) in keys:
                    job.halt(Reason.CANCELLED, _EXCLUSIVE_GRACE_SECONDS if job.is_exclusive else GRACE_SECONDS)

    def _warn_of_no_cancellations(self, jobs: Sequence[Delivery], error: Exception) -> None:
        warning = f"The worker cannot read cancellations, so a cancelled job goes on. {str(error) or 'It timed out.'}"
        if time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _WARN_SECONDS
            log.warning("%s", warning)
        for job in jobs if isinstance(error, Refused) else ():
            if job.has_begun and job.feed.obstacle != "no store":
                job.feed.obstacle = "no store"
                job.feed.write(warning)

    def _cancelled(self, store_url: str | None, keys: Sequence[str]) -> set[str]:
        return (self._options.store_of(store_url) if store_url else self._requests).cancelled(keys)

    async def _in_batches(self, call: Callable[[Sequence[Incoming]], None], jobs: Sequence[Delivery]) -> bool:
        size, is_done = self._requests.limits.batch, True
        for start in range(0, len(jobs), size):
            try:
                await in_thread(partial(call, [job.request for job in jobs[start : start + size]]))
            except Exception as error:
                log.warning("A request may be delivered again: %s", error)
                is_done = False
        return is_done

    def _free(self, job: Delivery) -> None:
        if job.lapse:
            job.lapse.cancel()
        self._unfinished.discard(job)
        if self._started.get(job_key(job.request)) is job:
            del self._started[job_key(job.request)]
            job.ended.set()
        if job in self._running:
            self._running.remove(job)
            self._ended_at.append(time.monotonic())
            self._advance()
        self._changed.set()

    def _forget(self, job: Delivery) -> None:
        self._free(job)
        del self._jobs[job.request.id]

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = spawn(work)
        self._tasks.add(task)
        task.add_done_callback(self._note_end)
        return task

    def _note_end(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self._fault = self._fault or task.exception()
            self._stopping.set()
