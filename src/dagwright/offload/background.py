"""What the triggerer's and the worker's event loops share: background tasks, backoff, and a cancellable long poll."""

import asyncio
import contextlib
import contextvars
import logging
import random
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from dagwright.common.threads import start_thread
from dagwright.offload.queues import Incoming, Queue, QueueError, Unavailable

T = TypeVar("T")

log = logging.getLogger(__name__)

# An event loop holds only weak references to its tasks.
_background: set[asyncio.Task[Any]] = set()


def pauses(longest: float) -> Iterator[float]:
    """Seconds to wait between tries: doubling, and jittered so that clients do not return all at once."""
    pause = 0.2
    while True:
        pause = min(pause, longest)
        yield pause * random.uniform(0.5, 1)
        pause *= 2


def retrying(call: Callable[[], T], seconds: float = 300) -> T:
    """For a running task, which holds a worker slot: waits out an outage of a queue or the store for this long."""
    end, backoff = time.monotonic() + seconds, pauses(10)
    while True:
        try:
            return call()
        except Unavailable as error:
            if time.monotonic() >= end:
                raise
            log.warning("Trying again after: %s", error)
            time.sleep(next(backoff))


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start shared work. It gets an empty context, or a triggerer would take it for the caller's task."""
    task = contextvars.Context().run(asyncio.get_running_loop().create_task, work)
    _background.add(task)
    task.add_done_callback(_background.discard)
    return task


async def receive(queue: Queue, limit: int, *, wait: int, hide: int) -> list[Incoming]:
    """A long poll cannot be interrupted, so one that is cancelled hands back whatever it still gets."""

    def hand_back(poll: Future[list[Incoming]]) -> None:
        with contextlib.suppress(QueueError):
            if messages := poll.result():
                queue.release(messages)

    poll = start_thread(lambda: queue.receive(limit, wait=wait, hide=hide))
    try:
        return await asyncio.wrap_future(poll)
    except asyncio.CancelledError:
        poll.add_done_callback(hand_back)
        raise
