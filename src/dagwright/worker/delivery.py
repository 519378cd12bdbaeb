"""One delivery of a request: whether its job may start, running it, and sending its result."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from enum import Enum, auto
from typing import TypeVar

from dagwright.common.threads import in_thread
from dagwright.offload.background import pauses
from dagwright.offload.protocol import STORE_ATTRIBUTE, Result, Status, is_stored, job_key, job_name, result_message
from dagwright.offload.queues import Incoming, Outgoing, QueueError, Refused, TooLarge, Unavailable
from dagwright.offload.store import Claim, Store
from dagwright.worker.current import log
from dagwright.worker.feed import Feed
from dagwright.worker.jobs import SMALL_BODY, deadline_of
from dagwright.worker.runners import Died, Runner

T = TypeVar("T")

LONGEST_PAUSE = 10
# Deployments and lost machines also cost deliveries, and are not the job's fault.
_SPARE_DELIVERIES = 10
# About five minutes.
_STORE_TRIES = 45


@dataclass(frozen=True)
class Options:
    """`store_of` opens the store that a request names, or the one that this worker has in its place."""

    concurrency: int
    visibility: int
    max_deliveries: int
    store_of: Callable[[str], Store]
    cancels_by_queue: bool


class Reason(Enum):
    """Why a job is stopped."""

    CANCELLED = auto()
    SHUTDOWN = auto()
    CUT_OFF = auto()


class Delivery:
    """`request` has the newest receipt. `lapse` stops an exclusive job unless a heartbeat comes first."""

    def __init__(
        self, request: Incoming, is_exclusive: bool, options: Options, send: Callable[[Outgoing], Awaitable[None]]
    ) -> None:
        self.request, self.is_exclusive = request, is_exclusive
        self.feed = Feed(request, send)
        self.received_at = time.monotonic()
        self.has_begun = False
        self.reason: Reason | None = None
        self.lapse: asyncio.TimerHandle | None = None
        self.ended = asyncio.Event()
        self._options, self._send = options, send
        self._stop: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._claim_error: QueueError | None = None

    def halt(self, reason: Reason, grace: float) -> None:
        if not self._stop.done():
            self.reason = reason
            self._stop.set_result(grace)

    async def lose_claim(self) -> Claim | None:
        """SQS may give an exclusive job to two workers at once, so the store decides. Says what the winner has."""
        request = self.request
        if not self.is_exclusive or self._options.cancels_by_queue or STORE_ATTRIBUTE not in request.attributes:
            return None
        try:
            claim = await patiently(lambda: self._store().claim(job_key(request), request.id))
        except QueueError as error:
            self._claim_error = error
            return None
        return None if claim == "first" or (claim == "same message" and request.deliveries > 1) else claim

    async def run(self, runner: Runner) -> Result | None:
        """None if the request is to be delivered again."""
        if result := self._reason_not_to_start() or await self._fetch_data():
            return result
        request, cause = self.feed.request, None
        if not self.reason:
            self.has_begun = True
            try:
                result = await runner.run(self.feed, self._stop)
            except Died as death:
                cause = str(death)
        if result and (result.status == Status.SUCCESS or not self.reason):
            return result
        if self.reason is Reason.CANCELLED:
            return Result(request.id, Status.CANCELLED, message="The job was stopped, as its task cancelled it.")
        if self.reason:
            notice = "The job was stopped, as its worker lost contact with the queue."
        else:
            most = self._options.max_deliveries
            notice = f"The job's process {cause}. That was delivery {request.deliveries}, and max_deliveries is {most}."
            if request.deliveries >= most:
                return Result(request.id, Status.JOB_RAISED, message=notice, traceback=self.feed.last_words + notice)
        log.warning("Job %s (%s) goes back to the queue. %s", job_name(request), request.id, notice)
        self.feed.write(f"{notice} It goes back to the queue.")
        return None

    async def answer(self, result: Result | None) -> None:
        """Send the last output, and the result if there is one, or else the failure to send it."""
        request, feed, update = self.request, self.feed, await self.feed.end()
        if update and (result is None or len(result.data or "") > SMALL_BODY):
            await feed.send(update)
            update = feed.next_update()
        if result is None:
            return
        try:
            if feed.lost_events and result.status == Status.SUCCESS:
                raise Refused(f"Some of its events were lost. {feed.lost_events}")
            await self._send_or_store(replace(result, update=update))
        except QueueError as error:
            result = feed.failure(Status.JOB_RAISED, f"The job ran, but its result could not be sent. {error}")
            bare = update and update.model_copy(update={"lines": [], "events": []})
            await self._send(result_message(request, replace(result, update=bare)))
        name, seconds = job_name(request), time.monotonic() - self.received_at
        if result.message is not None:
            log.warning("Job %s (%s) failed: %s", name, request.id, result.traceback or result.message)
        log.info("Job %s (%s): %d in %.2f s", name, request.id, result.status, seconds)

    def _reason_not_to_start(self) -> Result | None:
        request = self.request
        if self.reason is Reason.CANCELLED:
            return Result(request.id, Status.CANCELLED, message="The job was not run, as its task cancelled it.")
        if (deadline := deadline_of(request)) and deadline < datetime.now(timezone.utc):
            message = f"The job was not run, as its deadline passed at {deadline}."
            return Result(request.id, Status.CANCELLED, message=message)
        if self._claim_error:
            message = f"The job was not run: it could run twice at once, as it cannot be claimed. {self._claim_error}"
            return Result(request.id, Status.WORKER_FAULT, message=message)
        if request.deliveries > self._options.max_deliveries + _SPARE_DELIVERIES:
            message = (
                f"The job was delivered {request.deliveries - 1} times, and each time its whole worker ended first. "
                "It may use up the memory of the worker's machine or container."
            )
            return Result(request.id, Status.JOB_RAISED, message=message)
        return None

    async def _fetch_data(self) -> Result | None:
        """Fetch the job's data if it is in the store. Return the failure if that cannot be done."""
        request = self.feed.request
        if is_stored(request):
            try:
                body = await patiently(lambda: self._store().get("requests", job_key(request)))
            except QueueError as error:
                return self.feed.failure(Status.WORKER_FAULT, f"The job's data could not be fetched. {error}")
            self.feed.request = replace(request, body=body)
        return None

    async def _send_or_store(self, result: Result) -> None:
        request, message = self.request, result_message(self.request, result)
        try:
            await self._send(message)
        except TooLarge:
            if STORE_ATTRIBUTE not in request.attributes:
                raise
            await patiently(lambda: self._store().put("results", job_key(request), message.body))
            stored = Result(request.id, result.status, update=result.update, stored=True)
            await self._send(result_message(request, stored))

    def _store(self) -> Store:
        return self._options.store_of(self.request.attributes.get(STORE_ATTRIBUTE, ""))


async def patiently(call: Callable[[], T], tries: int = _STORE_TRIES) -> T:
    backoff = pauses(LONGEST_PAUSE)
    for _ in range(tries - 1):
        try:
            return await in_thread(call)
        except Unavailable as error:
            warn_of_delay(error)
            await asyncio.sleep(next(backoff))
    return await in_thread(call)


def warn_of_delay(error: Exception) -> None:
    log.warning("Trying again after: %s", error)
