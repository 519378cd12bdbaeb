"""Receives requests, keeps them hidden while their jobs run, sends each result, and only then deletes the request."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from enum import Enum, auto
from functools import partial
from typing import Any, TypeVar

from dagwright.common.threads import in_thread, within
from dagwright.offload.background import pauses, receive, spawn
from dagwright.offload.protocol import STORE_ATTRIBUTE, Result, Status, is_stored, job_key, job_name, result_message
from dagwright.offload.queues import (
    LONG_POLL_SECONDS,
    Incoming,
    Outgoing,
    Queue,
    QueueError,
    Refused,
    TooLarge,
    Unavailable,
)
from dagwright.offload.sender import Sender
from dagwright.offload.store import Store
from dagwright.worker.current import log
from dagwright.worker.feed import Feed
from dagwright.worker.jobs import SMALL_BODY, JobFunction, deadline_of
from dagwright.worker.runners import Died, Runner

T = TypeVar("T")

GRACE_SECONDS = 3
# Such a job usually has work elsewhere to call off, as dbt has its queries.
_EXCLUSIVE_GRACE_SECONDS = 5
# Deployments and lost machines also cost deliveries, and are not the job's fault.
_SPARE_DELIVERIES = 10
_TICK_SECONDS = 1
_LINGER_SECONDS = 0.01
# A worker whose jobs are quick takes as many ahead as it has just ended in this time.
_AHEAD_SECONDS = 0.1
_LONGEST_PAUSE = 10
# About five minutes.
_STORE_TRIES = 45
_WARN_SECONDS = 60
# A store that does not answer holds up a job's start for no longer than this.
_CANCELLATION_CHECK_SECONDS = 10


@dataclass(frozen=True)
class Options:
    """`store_of` opens the store that a request names, or the one that this worker has in its place."""

    concurrency: int
    visibility: int
    max_deliveries: int
    store_of: Callable[[str], Store]
    cancels_by_queue: bool


class _Reason(Enum):
    CANCELLED = auto()
    SHUTDOWN = auto()
    CUT_OFF = auto()


@dataclass(eq=False)
class _Job:
    """`request` has the newest receipt. `feed` is there once the job runs."""

    request: Incoming
    is_exclusive: bool
    stop: asyncio.Future[float]
    started: float = field(default_factory=time.monotonic)
    reason: _Reason | None = None
    feed: Feed | None = None
    lapse: asyncio.TimerHandle | None = None
    is_warned: bool = False
    claim_error: QueueError | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def halt(self, reason: _Reason, grace: float) -> None:
        if not self.stop.done():
            self.reason = reason
            self.stop.set_result(grace)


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
            longest_pause=_LONGEST_PAUSE,
            limits=results.limits,
        )
        self._jobs: dict[str, _Job] = {}
        # Of those: the ones without an outcome yet; of these, the ones with a place, and those in line for one.
        self._unfinished: set[_Job] = set()
        self._running: set[_Job] = set()
        self._in_line: deque[_Job] = deque()
        self._started: dict[str, _Job] = {}
        self._ended_at: deque[float] = deque(maxlen=requests.limits.batch if requests.releases_uncounted else 0)
        self._answered: list[_Job] = []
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
            job.halt(_Reason.SHUTDOWN, GRACE_SECONDS)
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
        backoff = pauses(_LONGEST_PAUSE)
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
                _warn(error)
                await asyncio.sleep(next(backoff))
                continue
            backoff, reached = pauses(_LONGEST_PAUSE), True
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

    def _admit(self, request: Incoming) -> _Job | None:
        # A job whose heartbeats failed is delivered again, perhaps to this worker. Only the new receipt is valid.
        if job := self._jobs.get(request.id):
            job.request = request
            return None
        function = self._functions.get(job_name(request))
        job = _Job(request, bool(function and function.exclusive), asyncio.get_running_loop().create_future())
        self._jobs[request.id] = job
        self._unfinished.add(job)
        self._note_hidden(job, job.started)
        return job

    async def _begin(self, jobs: Sequence[_Job]) -> None:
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

    async def _serve(self, job: _Job) -> None:
        request, feed = job.request, Feed(job.request, self._send)
        try:
            if await self._drops_as_duplicate(job):
                return
            result = await self._outcome(job, feed)
            self._free(job)
            if result:
                result = await self._answer(job, feed, result)
            elif update := await feed.end():
                await feed.send(update)
        except Exception:
            self._forget(job)
            await self._in_batches(partial(self._requests.hide, seconds=0), [job])
            raise
        if result is None:
            self._forget(job)
            await self._in_batches(partial(self._requests.hide, seconds=0), [job])
            return
        if result.message is not None:
            log.warning("Job %s (%s) failed: %s", job_name(request), request.id, result.traceback or result.message)
        log.info(
            "Job %s (%s): %d in %.2f s", job_name(request), request.id, result.status, time.monotonic() - job.started
        )
        self._answered.append(job)
        self._has_answered.set()

    async def _drops_as_duplicate(self, job: _Job) -> bool:
        """SQS may give an exclusive job to two workers at once. The store decides, and only one of them answers."""
        request = job.request
        if not job.is_exclusive or self._options.cancels_by_queue or STORE_ATTRIBUTE not in request.attributes:
            return False
        try:
            claim = await _patiently(lambda: self._store(request).claim(job_key(request), request.id), _STORE_TRIES)
        except QueueError as error:
            job.claim_error = error
            return False
        if claim == "first" or (claim == "same message" and request.deliveries > 1):
            return False
        log.warning("Job %s (%s) was not run, as it is a duplicate.", job_name(request), request.id)
        self._forget(job)
        # The first one's own message must stay, in case its worker dies.
        await self._in_batches(self._requests.delete, [job] if claim == "other message" else [])
        return True

    async def _outcome(self, job: _Job, feed: Feed) -> Result | None:
        """None if the request is to be delivered again."""
        # A send that was repeated leaves two messages for one job.
        while (first := self._started.setdefault(job_key(job.request), job)) is not job:
            await first.ended.wait()
        if result := self._reason_not_to_start(job) or await self._fetch_data(feed):
            return result
        request, cause = feed.request, None
        if not job.reason:
            job.feed = feed
            try:
                result = await self._runner.run(feed, job.stop)
            except Died as death:
                cause = str(death)
        if result and (result.status == Status.SUCCESS or not job.reason):
            return result
        if job.reason is _Reason.CANCELLED:
            return Result(request.id, Status.CANCELLED, message="The job was stopped, as its task cancelled it.")
        if job.reason:
            notice = "The job was stopped, as its worker lost contact with the queue."
        else:
            most = self._options.max_deliveries
            notice = f"The job's process {cause}. That was delivery {request.deliveries}, and max_deliveries is {most}."
            if request.deliveries >= most:
                return Result(request.id, Status.JOB_RAISED, message=notice, traceback=feed.last_words + notice)
        log.warning("Job %s (%s) goes back to the queue. %s", job_name(request), request.id, notice)
        feed.write(f"{notice} It goes back to the queue.")
        return None

    def _reason_not_to_start(self, job: _Job) -> Result | None:
        request = job.request
        if job.reason is _Reason.CANCELLED:
            return Result(request.id, Status.CANCELLED, message="The job was not run, as its task cancelled it.")
        if (deadline := deadline_of(request)) and deadline < datetime.now(timezone.utc):
            message = f"The job was not run, as its deadline passed at {deadline}."
            return Result(request.id, Status.CANCELLED, message=message)
        if job.claim_error:
            message = f"The job was not run: it could run twice at once, as it cannot be claimed. {job.claim_error}"
            return Result(request.id, Status.WORKER_FAULT, message=message)
        if request.deliveries > self._options.max_deliveries + _SPARE_DELIVERIES:
            message = (
                f"The job was delivered {request.deliveries - 1} times, and each time its whole worker ended first. "
                "It may use up the memory of the worker's machine or container."
            )
            return Result(request.id, Status.JOB_RAISED, message=message)
        return None

    async def _fetch_data(self, feed: Feed) -> Result | None:
        """Fetch the job's data if it is in the store. Return the failure if that cannot be done."""
        request = feed.request
        if is_stored(request):
            try:
                body = await _patiently(lambda: self._store(request).get("requests", job_key(request)), _STORE_TRIES)
            except QueueError as error:
                return feed.failure(Status.WORKER_FAULT, f"The job's data could not be fetched. {error}")
            feed.request = replace(request, body=body)
        return None

    async def _answer(self, job: _Job, feed: Feed, result: Result) -> Result:
        """Send the result, or else the failure to send it. Return which it was."""
        request, update = job.request, await feed.end()
        if update and len(result.data or "") > SMALL_BODY:
            await feed.send(update)
            update = feed.next_update()
        try:
            if feed.lost_events and result.status == Status.SUCCESS:
                raise Refused(f"Some of its events were lost. {feed.lost_events}")
            await self._send_or_store(request, replace(result, update=update))
        except QueueError as error:
            result = feed.failure(Status.JOB_RAISED, f"The job ran, but its result could not be sent. {error}")
            bare = update and update.model_copy(update={"lines": [], "events": []})
            await self._send(result_message(request, replace(result, update=bare)))
        return result

    async def _send_or_store(self, request: Incoming, result: Result) -> None:
        message = result_message(request, result)
        try:
            await self._send(message)
        except TooLarge:
            if STORE_ATTRIBUTE not in request.attributes:
                raise
            await _patiently(lambda: self._store(request).put("results", job_key(request), message.body), _STORE_TRIES)
            await self._send(
                result_message(request, Result(request.id, result.status, update=result.update, stored=True))
            )

    async def _send(self, message: Outgoing) -> None:
        await self._results.send(message, _warn)

    def _store(self, request: Incoming) -> Store:
        return self._options.store_of(request.attributes.get(STORE_ATTRIBUTE, ""))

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
        async def hide(jobs: Sequence[_Job]) -> None:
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

    def _note_hidden(self, job: _Job, since: float) -> None:
        """An exclusive job outlasts one missed heartbeat, and has ended before another worker can get its request."""
        if job.is_exclusive:
            if job.lapse:
                job.lapse.cancel()
            visibility = self._options.visibility
            left, grace = since + 0.8 * visibility - time.monotonic(), min(_EXCLUSIVE_GRACE_SECONDS, visibility / 8)
            job.lapse = asyncio.get_running_loop().call_later(left, job.halt, _Reason.CUT_OFF, grace)

    async def _send_updates(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            # The result of a quick job brings all that it has to say.
            settled = time.monotonic() - _TICK_SECONDS / 4
            for job in self._running:
                if job.feed and job.feed.is_due and job.started < settled:
                    self._spawn(job.feed.flush())

    async def _watch_for_cancellations(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self._halt_cancelled([job for job in self._running if not job.reason], tries=1)

    async def _halt_cancelled(self, jobs: Sequence[_Job], tries: int) -> None:
        by_store: dict[str | None, list[_Job]] = {}
        for job in jobs:
            if self._options.cancels_by_queue:
                by_store.setdefault(None, []).append(job)
            elif url := job.request.attributes.get(STORE_ATTRIBUTE):
                by_store.setdefault(url, []).append(job)
        for url, group in by_store.items():
            try:
                asking = _patiently(partial(self._cancelled, url, [job_key(job.request) for job in group]), tries)
                keys = await within(asking, _CANCELLATION_CHECK_SECONDS)
            except Exception as error:
                self._warn_of_no_cancellations(group, error)
                continue
            for job in group:
                if job_key(job.request) in keys:
                    job.halt(_Reason.CANCELLED, _EXCLUSIVE_GRACE_SECONDS if job.is_exclusive else GRACE_SECONDS)

    def _warn_of_no_cancellations(self, jobs: Sequence[_Job], error: Exception) -> None:
        warning = f"The worker cannot read cancellations, so a cancelled job goes on. {str(error) or 'It timed out.'}"
        if time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _WARN_SECONDS
            log.warning("%s", warning)
        for job in jobs if isinstance(error, Refused) else ():
            if job.feed and not job.is_warned:
                job.is_warned, job.feed.obstacle = True, "no store"
                job.feed.write(warning)

    def _cancelled(self, store_url: str | None, keys: Sequence[str]) -> set[str]:
        return (self._options.store_of(store_url) if store_url else self._requests).cancelled(keys)

    async def _in_batches(self, call: Callable[[Sequence[Incoming]], None], jobs: Sequence[_Job]) -> bool:
        size, is_done = self._requests.limits.batch, True
        for start in range(0, len(jobs), size):
            try:
                await in_thread(partial(call, [job.request for job in jobs[start : start + size]]))
            except Exception as error:
                log.warning("A request may be delivered again: %s", error)
                is_done = False
        return is_done

    def _free(self, job: _Job) -> None:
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

    def _forget(self, job: _Job) -> None:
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


async def _patiently(call: Callable[[], T], tries: int) -> T:
    backoff = pauses(_LONGEST_PAUSE)
    for _ in range(tries - 1):
        try:
            return await in_thread(call)
        except Unavailable as error:
            _warn(error)
            await asyncio.sleep(next(backoff))
    return await in_thread(call)


def _warn(error: Exception) -> None:
    log.warning("Trying again after: %s", error)
