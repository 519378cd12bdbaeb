"""Moves messages from the result queue into the mailbox: stored first, deleted second."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from dagwright.common.threads import in_thread
from dagwright.offload.background import pauses, receive, spawn
from dagwright.offload.mailbox.client import Mailbox
from dagwright.offload.mailbox.pages import ResultEntry
from dagwright.offload.protocol import KEY_ATTRIBUTE, MalformedResult, Status, read_result
from dagwright.offload.queues import IDENTIFIER, LONG_POLL_SECONDS, MAX_BATCH, Incoming, Queue, QueueError, Refused

log = logging.getLogger(__name__)

_HIDE_SECONDS = 20
# After a batch with room to spare, a pause lets the next one fill.
_FILL_SECONDS = 0.5
_UNSTORED_BATCHES = 10
_LAST_DELETE_SECONDS = 2
# After a crash, results come a second time. They should not lie in the queue until the next job.
_LINGER_SECONDS = 120


class Receiver:
    """Receives while any job is waiting and a little longer, whichever triggerer's results those turn out to be."""

    def __init__(
        self, queue: Callable[[], Awaitable[Queue]], mailbox: Mailbox, *, receivers: int, longest_pause: float
    ) -> None:
        self._queue = queue
        self._mailbox = mailbox
        self._receiver_count = receivers
        self._longest_pause = longest_pause
        self._listeners: set[Callable[[Exception], None]] = set()
        self._receivers: list[asyncio.Task[None]] = []
        self._storing: set[asyncio.Task[None]] = set()
        self._room = asyncio.Semaphore(_UNSTORED_BATCHES)
        self._tried = asyncio.Event()
        self._refusal: Refused | None = None
        self._lingers_until = 0.0

    @contextlib.asynccontextmanager
    async def running(self, on_delay: Callable[[Exception], None]) -> AsyncIterator[None]:
        self._listeners.add(on_delay)
        self._receivers = [receiver for receiver in self._receivers if not receiver.done()]
        if not self._receivers or self._refusal:
            self._tried.clear()
        self._receivers += [spawn(self._receive()) for _ in range(self._receiver_count - len(self._receivers))]
        try:
            yield
        finally:
            self._listeners.remove(on_delay)
            self._lingers_until = time.monotonic() + _LINGER_SECONDS
        # Under `dag.test()` the event loop ends with the last job, which would leave its message undeleted.
        if self._storing and not self._listeners:
            await asyncio.wait(self._storing, timeout=_LAST_DELETE_SECONDS)

    async def check(self) -> None:
        """Raise `Refused` if results cannot be received, so that no job is sent in vain."""
        await self._tried.wait()
        if self._refusal:
            raise Refused(f"Its result could not be received. {self._refusal}")

    async def _receive(self) -> None:
        backoff = pauses(self._longest_pause)
        wait = 0
        while self._listeners or time.monotonic() < self._lingers_until:
            try:
                queue = await self._queue()
                messages = await receive(queue, MAX_BATCH, wait=wait, hide=_HIDE_SECONDS)
            except Exception as error:
                self._refusal = error if isinstance(error, Refused) else None
                self._tried.set()
                for listener in self._listeners:
                    listener(error)
                wait = 0
                await asyncio.sleep(next(backoff))
                continue
            self._refusal, backoff, wait = None, pauses(self._longest_pause), LONG_POLL_SECONDS
            self._tried.set()
            if messages:
                await self._room.acquire()
                storing = spawn(self._store(queue, messages))
                self._storing.add(storing)
                storing.add_done_callback(self._storing.discard)
                if len(messages) < MAX_BATCH:
                    await asyncio.sleep(min(_FILL_SECONDS, self._longest_pause))

    async def _store(self, queue: Queue, messages: list[Incoming]) -> None:
        try:
            await self._mailbox.record([result_entry(message) for message in messages])
            await in_thread(lambda: queue.delete(messages))
        except QueueError as error:
            log.warning("Stored results could not be deleted, and will come again: %s", error)
        finally:
            self._room.release()


def result_entry(message: Incoming) -> ResultEntry:
    entry = ResultEntry(at=time.time(), id=message.id, body=message.body)
    try:
        result = read_result(message.body)
    except MalformedResult as error:
        log.warning("Message %s on the result queue is malformed, and is set aside. %s", message.id, error)
        entry.problem = str(error)
        return entry
    entry.status = result.status
    if result.status != Status.UNFINISHED:
        key = message.attributes.get(KEY_ATTRIBUTE, "")
        entry.answers = [result.job_id, key] if IDENTIFIER.fullmatch(key) else [result.job_id]
    return entry
