"""Blocking calls from asyncio, and waiting for them with a time limit."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def in_thread(call: Callable[[], T]) -> T:
    return await asyncio.wrap_future(start_thread(call))


async def within(work: Awaitable[T], seconds: float) -> T:
    """As `asyncio.wait_for`, which before Python 3.12 loses a cancellation that comes just as the work ends."""
    task = asyncio.ensure_future(work)
    try:
        if not (await asyncio.wait([task], timeout=seconds))[0]:
            raise asyncio.TimeoutError
        return task.result()
    finally:
        task.cancel()


def start_thread(call: Callable[[], T]) -> Future[T]:
    """Not an executor: a call that hangs would take one of the few threads that all triggers share, and delay exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future
