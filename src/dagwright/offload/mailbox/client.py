"""Lets all of a triggerer's jobs share the journal: one call to the store serves everyone who is waiting for it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dagwright.offload.background import pauses, spawn
from dagwright.offload.mailbox.journal import Journal, Position
from dagwright.offload.mailbox.pages import Entry, JournalError

log = logging.getLogger(__name__)

_STALL_SECONDS = 10


@dataclass
class _Request:
    """Entries to append. With none, a request to catch up."""

    entries: Sequence[Entry]
    done: asyncio.Future[None]
    on_delay: Callable[[Exception], None] | None


class Mailbox:
    def __init__(self, journal: Journal, longest_pause: float) -> None:
        self.journal = journal
        self._longest_pause = longest_pause
        self._requests: list[_Request] = []
        self._watches: dict[asyncio.Future[Position], Sequence[str]] = {}
        self._wake = asyncio.Event()
        self._poller: asyncio.Task[None] | None = None
        self._poll_pauses = pauses(longest_pause)
        self._poll_at = 0.0
        self._turned_at = 0.0
        self._stalled_at = float("-inf")

    def stalled_lately(self) -> bool:
        """Whether this process has just been frozen or cut off, and so may hold jobs whose tasks have moved on."""
        return time.monotonic() < self._stalled_at + _STALL_SECONDS

    def refresh(self, on_delay: Callable[[Exception], None]) -> asyncio.Future[None]:
        """Done once the journal knows all that any triggerer had recorded at the time of the call."""
        return self.record([], on_delay)

    def record(
        self, entries: Sequence[Entry], on_delay: Callable[[Exception], None] | None = None
    ) -> asyncio.Future[None]:
        """Done once the entries are stored. They are stored even if nobody waits for that."""
        request = _Request(entries, asyncio.get_running_loop().create_future(), on_delay)
        self._requests.append(request)
        self._wake_poller()
        return request.done

    async def result(self, names: Sequence[str]) -> Position:
        """Wait for the first result that answers one of these message ids or job keys."""
        if place := self.journal.answer(names):
            return place
        watch: asyncio.Future[Position] = asyncio.get_running_loop().create_future()
        self._watches[watch] = names
        # Quick jobs are common, so poll often at first.
        self._poll_pauses = pauses(self._longest_pause)
        self._poll_at = min(self._poll_at, time.monotonic() + next(self._poll_pauses))
        self._wake_poller()
        try:
            return await watch
        finally:
            del self._watches[watch]

    def _wake_poller(self) -> None:
        self._wake.set()
        if self._poller is None or self._poller.done():
            self._poller = spawn(self._poll())

    async def _poll(self) -> None:
        backoff = pauses(self._longest_pause)
        self._turned_at = time.monotonic()
        while self._requests or self._watches:
            self._wake.clear()
            try:
                await self._turn()
            except Exception as error:
                self._report(error)
                await asyncio.sleep(next(backoff))
                continue
            backoff = pauses(self._longest_pause)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._wake.wait(), self._poll_at - time.monotonic())

    async def _turn(self) -> None:
        requests = list(self._requests)
        if time.monotonic() >= self._poll_at or not all(request.entries for request in requests):
            await self.journal.catch_up()
            self._poll_at = time.monotonic() + next(self._poll_pauses)
        await self.journal.append([entry for request in requests for entry in request.entries])
        del self._requests[: len(requests)]
        for request in requests:
            if not request.done.done():
                request.done.set_result(None)
        self._wake_watchers()

    def _wake_watchers(self) -> None:
        previous, self._turned_at = self._turned_at, time.monotonic()
        if self._watches and self._turned_at - previous > self._longest_pause + _STALL_SECONDS:
            self._stalled_at = self._turned_at
        for watch, names in self._watches.items():
            if not watch.done() and (place := self.journal.answer(names)):
                watch.set_result(place)

    def _report(self, error: Exception) -> None:
        log.warning("The offloading mailbox is out of reach; trying again: %s", error)
        for request in self._requests:
            if request.on_delay is None or request.done.done():
                continue
            if isinstance(error, JournalError) and not request.entries:
                request.done.set_exception(error)
            else:
                request.on_delay(error)
        self._requests = [request for request in self._requests if request.entries or not request.done.done()]
