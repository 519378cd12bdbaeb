"""Opening queues, and using their blocking calls from asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import random
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from dagwright.offload.queues import Incoming, Queue, QueueError, Refused, check_url, is_embedded
from dagwright.offload.queues.sqlite import EmbeddedQueue

if TYPE_CHECKING:
    from dagwright.offload.queues.sqs import Connect

T = TypeVar("T")

# An event loop holds only weak references to its tasks.
_background: set[asyncio.Task[Any]] = set()


def open_queue(url: str, connect: Connect | None = None) -> Queue:
    check_url(url)
    if is_embedded(url):
        return EmbeddedQueue(url)
    if find_spec("boto3") is None:
        raise Refused(f"{url} needs boto3: pip install 'dagwright[sqs]'")
    from dagwright.offload.queues.sqs import SqsQueue

    return SqsQueue(url, connect)


def pauses(longest: float) -> Iterator[float]:
    """Seconds to wait between tries: doubling, and jittered so that clients do not return all at once."""
    pause = 0.2
    while True:
        pause = min(pause, longest)
        yield pause * random.uniform(0.5, 1)
        pause *= 2


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start shared work. It gets an empty context, or a triggerer would log it as the caller's task."""
    task = contextvars.Context().run(asyncio.get_running_loop().create_task, work)
    _background.add(task)
    task.add_done_callback(_background.discard)
    return task


async def in_thread(call: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_start_thread(call))


async def receive(queue: Queue, limit: int, *, wait: int, hide: int) -> list[Incoming]:
    """A long poll cannot be interrupted, so one that is cancelled hands back whatever it still gets."""

    def hand_back(poll: Future[list[Incoming]]) -> None:
        with contextlib.suppress(QueueError):
            if messages := poll.result():
                queue.hide(messages, 0)

    poll = _start_thread(lambda: queue.receive(limit, wait=wait, hide=hide))
    try:
        return await asyncio.wrap_future(poll)
    except asyncio.CancelledError:
        poll.add_done_callback(hand_back)
        raise


def _start_thread(call: Callable[[], T]) -> Future[T]:
    # Not an executor: a long poll would take one of its few threads, and hold up the process's exit.
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
