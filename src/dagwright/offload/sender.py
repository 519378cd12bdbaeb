"""Sends one queue's messages in batches, and tries again through outages."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from dagwright.common.threads import in_thread, within
from dagwright.offload.background import pauses, spawn
from dagwright.offload.queues import SQS_LIMITS, Limits, Outgoing, Queue, Refused, Unavailable


@dataclass
class _Waiting:
    message: Outgoing
    due: float
    outcome: asyncio.Future[str]
    on_delay: Callable[[Exception], None]


class Sender:
    """Messages leave once `size` of them wait, their bytes fill a batch, or the oldest has waited `linger` seconds."""

    def __init__(
        self,
        queue: Callable[[], Awaitable[Queue]],
        *,
        size: int,
        linger: float,
        senders: int,
        longest_pause: float,
        limits: Limits = SQS_LIMITS,
    ) -> None:
        self._limits = limits
        self._queue = queue
        self._size = size
        self._linger = linger
        self._longest_pause = longest_pause
        self._senders = asyncio.Semaphore(senders)
        self._waiting: deque[_Waiting] = deque()
        self._waiting_bytes = 0
        self._added = asyncio.Event()
        self._dispatcher: asyncio.Task[None] | None = None

    async def send(
        self, message: Outgoing, on_delay: Callable[[Exception], None], patience: float = float("inf")
    ) -> str:
        """Return the message's id or raise `Refused`. Cancelling withdraws a message that has not left.

        `patience` shortens the wait for a batch to fill. `on_delay` hears of each failed try.
        """
        message.check(self._limits)
        due = time.monotonic() + min(self._linger, patience)
        waiting = _Waiting(message, due, asyncio.get_running_loop().create_future(), on_delay)
        self._waiting.append(waiting)
        self._waiting_bytes += message.size
        # An urgent message takes along those that are ahead of it.
        for ahead in islice(reversed(self._waiting), 1, None):
            if ahead.due <= due:
                break
            ahead.due = due
        is_full = len(self._waiting) >= self._size or self._waiting_bytes >= self._limits.bytes
        if is_full or self._waiting[0].due == due:
            self._added.set()
        if self._dispatcher is None or self._dispatcher.done():
            self._dispatcher = spawn(self._dispatch())
        return await waiting.outcome

    async def _dispatch(self) -> None:
        while self._waiting:
            self._added.clear()
            if len(self._waiting) >= self._size:
                for waiting in islice(self._waiting, self._size):
                    waiting.due = 0
            if (wait := self._waiting[0].due - time.monotonic()) > 0 and self._waiting_bytes < self._limits.bytes:
                with contextlib.suppress(asyncio.TimeoutError):
                    await within(self._added.wait(), wait)
                continue
            await self._senders.acquire()
            spawn(self._deliver(self._next_batch())).add_done_callback(lambda _: self._senders.release())

    def _next_batch(self) -> list[_Waiting]:
        batch: list[_Waiting] = []
        room, most = self._limits.bytes, min(self._size, self._limits.batch)
        while self._waiting and len(batch) < most and self._waiting[0].message.size <= room:
            waiting = self._waiting.popleft()
            self._waiting_bytes -= waiting.message.size
            if not waiting.outcome.done():
                room -= waiting.message.size
                batch.append(waiting)
        return batch

    async def _deliver(self, batch: list[_Waiting]) -> None:
        backoff = pauses(self._longest_pause)
        while batch := [waiting for waiting in batch if not waiting.outcome.done()]:
            outcomes = await self._attempt([waiting.message for waiting in batch])
            for waiting, outcome in zip(batch, outcomes, strict=True):
                if waiting.outcome.done():
                    continue
                if isinstance(outcome, str):
                    waiting.outcome.set_result(outcome)
                elif isinstance(outcome, Unavailable):
                    waiting.on_delay(outcome)
                else:
                    waiting.outcome.set_exception(outcome)
            if any(isinstance(outcome, Unavailable) for outcome in outcomes):
                await asyncio.sleep(next(backoff))

    async def _attempt(self, messages: Sequence[Outgoing]) -> Sequence[str | Exception]:
        try:
            queue = await self._queue()
            return await in_thread(lambda: queue.send(messages))
        except Refused as refusal:
            if len(messages) == 1:
                return [refusal]
            # SQS refuses a whole batch for some faults of a single message.
            return [(await self._attempt([message]))[0] for message in messages]
        except Exception as error:
            return [error] * len(messages)
