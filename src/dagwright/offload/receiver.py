"""Moves messages from the result queue into the ledger: stored first, deleted second."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

from dagwright.common.threads import in_thread
from dagwright.offload.background import pauses, receive, spawn
from dagwright.offload.queues import LONG_POLL_SECONDS, SQS_LIMITS, Incoming, Queue, QueueError, Refused

log = logging.getLogger(__name__)

HIDE_SECONDS = 20
# After a batch with room to spare, a pause lets the next one fill.
_FILL_SECONDS = 0.3
_LAST_DELETE_SECONDS = 2
# After a crash, results come a second time. They should not lie in the queue until the next job.
_LINGER_SECONDS = 120


class Receiver:
    """Receives while any job is live and a little longer, whichever triggerer's results those turn out to be."""

    def __init__(
        self,
        queue: Callable[[], Awaitable[Queue]],
        store: Callable[[list[Incoming]], Awaitable[None]],
        on_delay: Callable[[Exception], None],
        *,
        receivers: int,
        longest_pause: float,
    ) -> None:
        self._queue, self._store, self._on_delay = queue, store, on_delay
        self._receiver_count = receivers
        self._longest_pause = longest_pause
        self._receivers: list[asyncio.Task[None]] = []
        self._storing: set[asyncio.Task[None]] = set()
        # What cannot be stored soon is left in the queue, for another triggerer.
        self._room = asyncio.Semaphore(receivers + 2)
        self._tried = asyncio.Event()
        self._refusal: Refused | None = None
        self._lingers_until = 0.0

    def keep_running(self) -> None:
        self._lingers_until = time.monotonic() + _LINGER_SECONDS
        self._receivers = [receiver for receiver in self._receivers if not receiver.done()]
        if not self._receivers:
            self._tried.clear()
        self._receivers += [spawn(self._receive()) for _ in range(self._receiver_count - len(self._receivers))]

    async def check(self) -> None:
        """Raise `Refused` if results cannot be received, so that no job is sent in vain."""
        self.keep_running()
        if self._refusal:
            self._tried.clear()
        await self._tried.wait()
        if self._refusal:
            raise Refused(f"Its result could not be received. {self._refusal}")

    async def finish(self) -> None:
        """Under `dag.test()` the event loop ends with the job, which would leave its message undeleted."""
        if self._storing:
            await asyncio.wait(self._storing, timeout=_LAST_DELETE_SECONDS)

    async def _receive(self) -> None:
        backoff = pauses(self._longest_pause)
        wait, are_small = 0, False
        while time.monotonic() < self._lingers_until:
            await self._room.acquire()
            try:
                queue = await self._queue()
                limit = queue.limits.batch if are_small else SQS_LIMITS.batch
                messages = await receive(queue, limit, wait=wait, hide=HIDE_SECONDS)
            except Exception as error:
                self._room.release()
                self._refusal = error if isinstance(error, Refused) else None
                self._tried.set()
                self._on_delay(error)
                wait = 0
                await asyncio.sleep(next(backoff))
                continue
            self._refusal, backoff, wait = None, pauses(self._longest_pause), LONG_POLL_SECONDS
            self._tried.set()
            storing = spawn(self._move(queue, messages))
            self._storing.add(storing)
            storing.add_done_callback(self._storing.discard)
            size = sum(len(message.body) for message in messages)
            are_small = len(messages) == limit and size < queue.limits.bytes
            if 0 < len(messages) < limit and size < queue.limits.bytes / 2:
                await asyncio.sleep(min(_FILL_SECONDS, self._longest_pause))

    async def _move(self, queue: Queue, messages: list[Incoming]) -> None:
        try:
            if messages:
                stored = asyncio.ensure_future(self._store(messages))
                # A slow database would otherwise be given the same results again and again.
                while not (await asyncio.wait([stored], timeout=HIDE_SECONDS / 2))[0]:
                    with contextlib.suppress(QueueError):
                        await in_thread(lambda: queue.hide(messages, HIDE_SECONDS))
                await stored
                await in_thread(lambda: queue.delete(messages))
        except Exception as error:
            log.warning("Results stay in their queue, and will come again: %s", error)
        finally:
            self._room.release()
