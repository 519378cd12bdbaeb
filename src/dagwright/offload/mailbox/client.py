"""Lets all of a triggerer's jobs share the journal: one call to the store serves everyone who is waiting for it."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dagwright.offload.mailbox.journal import Journal, Position
from dagwright.offload.mailbox.pages import Entry, JournalError
from dagwright.offload.queues.transport import pauses, spawn

log = logging.getLogger(__name__)

_STALL_SECONDS = 10


@dataclass
class _Errand:
    """Entries to append. With none, a wish to catch up."""

    entries: Sequence[Entry]
    done: asyncio.Future[None]
    on_delay: Callable[[Exception], None] | None


class Mailbox:
    def __init__(self, journal: Journal, longest_pause: float) -> None:
        self.journal = journal
        self._longest_pause = longest_pause
        self._errands: list[_Errand] = []
        self._watches: dict[asyncio.Future[Position], Sequence[str]] = {}
        self._wake = asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None
        self._looks = pauses(longest_pause)
        self._look_at = 0.0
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
        errand = _Errand(entries, asyncio.get_running_loop().create_future(), on_delay)
        self._errands.append(errand)
        self._stir()
        return errand.done

    async def result(self, names: Sequence[str]) -> Position:
        """Wait for the first result that answers one of these message ids or job keys."""
        if place := self.journal.answer(names):
            return place
        watch: asyncio.Future[Position] = asyncio.get_running_loop().create_future()
        self._watches[watch] = names
        # Quick jobs are common, so look often at first.
        self._looks = pauses(self._longest_pause)
        self._look_at = min(self._look_at, time.monotonic() + next(self._looks))
        self._stir()
        try:
            return await watch
        finally:
            del self._watches[watch]

    def _stir(self) -> None:
        self._wake.set()
        if self._keeper is None or self._keeper.done():
            self._keeper = spawn(self._keep())

    async def _keep(self) -> None:
        backoff = pauses(self._longest_pause)
        self._turned_at = time.monotonic()
        while self._errands or self._watches:
            self._wake.clear()
            try:
                await self._turn()
            except Exception as error:
                self._report(error)
                await asyncio.sleep(next(backoff))
                continue
            backoff = pauses(self._longest_pause)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._wake.wait(), self._look_at - time.monotonic())

    async def _turn(self) -> None:
        errands = list(self._errands)
        if time.monotonic() >= self._look_at or not all(errand.entries for errand in errands):
            await self.journal.catch_up()
            self._look_at = time.monotonic() + next(self._looks)
        await self.journal.append([entry for errand in errands for entry in errand.entries])
        del self._errands[: len(errands)]
        for errand in errands:
            if not errand.done.done():
                errand.done.set_result(None)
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
        for errand in self._errands:
            if errand.on_delay is None or errand.done.done():
                continue
            if isinstance(error, JournalError) and not errand.entries:
                errand.done.set_exception(error)
            else:
                errand.on_delay(error)
        self._errands = [errand for errand in self._errands if errand.entries or not errand.done.done()]
