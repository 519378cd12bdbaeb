"""What the server needs of a way to run jobs, and the simple one: threads. The default is in `processes`."""

import asyncio
import contextvars
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from dagwright.common.threads import in_thread
from dagwright.offload.protocol import Result
from dagwright.secrets.redaction import Redactor
from dagwright.worker.current import Reporter
from dagwright.worker.feed import Feed
from dagwright.worker.jobs import SMALL_BODY, Caller, JobFunction, secrets_of


class Died(Exception):
    """A job's process ended without a result. The text goes on from "its process"."""


class Runner(ABC):
    can_stop = True

    async def open(self) -> None:  # noqa: B027
        """Get ready for the first job."""

    @abstractmethod
    async def run(self, feed: Feed, stop: asyncio.Future[float]) -> Result:
        """Run the feed's request, or raise `Died`. If `stop` gets a result, the job has that many seconds to end."""

    @abstractmethod
    async def close(self) -> None:
        """End the jobs that still run, where that can be done. It may be called again."""


class _ToFeed(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
        self.write: contextvars.ContextVar[Callable[[str], object]] = contextvars.ContextVar("write")

    def emit(self, record: logging.LogRecord) -> None:
        if write := self.write.get(None):
            try:
                write(self.format(record))
            except Exception:
                self.handleError(record)


class Threads(Runner):
    """Runs jobs in the worker's own process, where they share memory, and nothing can stop one."""

    can_stop = False

    def __init__(self, jobs: Mapping[str, JobFunction]) -> None:
        self._caller = Caller(jobs, owns_process=False)
        self._handler = _ToFeed()

    async def open(self) -> None:
        # Any handler on the root logger would silence Python's own last resort.
        if logging.getLogger().handlers:
            logging.getLogger().addHandler(self._handler)

    async def run(self, feed: Feed, stop: asyncio.Future[float]) -> Result:
        loop = asyncio.get_running_loop()

        def soon(call: Callable[..., object], *arguments: object) -> None:
            with suppress(RuntimeError):  # A job that was handed back outlives the loop.
                loop.call_soon_threadsafe(call, *arguments, context=contextvars.Context())

        def emit(text: str) -> None:
            contextvars.Context().run(asyncio.run_coroutine_threadsafe, feed.event(text), loop).result()

        def answer() -> Result:
            if len(feed.request.body) > SMALL_BODY:
                feed.redactor = Redactor(secrets_of(feed.request))
            self._handler.write.set(partial(soon, feed.write))
            reporter = Reporter(partial(soon, feed.progress), emit if feed.is_wanted else None)
            return self._caller.answer(feed.request, reporter)

        return await in_thread(answer)

    async def close(self) -> None:
        logging.getLogger().removeHandler(self._handler)
        self._caller.close()
