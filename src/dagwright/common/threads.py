"""Blocking calls from asyncio."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def in_thread(call: Callable[[], T]) -> T:
    return await asyncio.wrap_future(start_thread(call))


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
