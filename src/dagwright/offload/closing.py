"""Closes the jobs whose tasks have moved on: cancels those that have not answered, and deletes their files."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dagwright.common.threads import in_thread
from dagwright.offload.background import spawn
from dagwright.offload.ledger.records import STOPPED, JobRecord
from dagwright.offload.protocol import Obstacle
from dagwright.offload.queues import QueueError, Refused, check_url, public_url
from dagwright.offload.settings import Settings
from dagwright.offload.store import Kind

if TYPE_CHECKING:
    from dagwright.offload.deployment import Connections
    from dagwright.offload.ledger.access import Ledger

log = logging.getLogger(__name__)

# A queue that cannot be reached this long after a job's deadline is taken to be gone.
_GIVE_UP_SECONDS = 86400


class Closer:
    """A job stays live until all is done. So after a crash or an outage, any triggerer tries again."""

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        write: Callable[[str, Any], Awaitable[Any]],
        connections: Connections,
        on_delay: Callable[[Collection[str], Exception], None],
    ) -> None:
        self._settings, self._ledger, self._write = settings, ledger, write
        self._connections, self._on_delay = connections, on_delay
        self._closing: set[str] = set()

    def close(self, keys: Collection[str]) -> None:
        if new := set(keys) - self._closing:
            self._closing |= new
            spawn(self._stop_and_close(new)).add_done_callback(lambda _: self._closing.difference_update(new))

    async def discard_answered(self, keys: Collection[str]) -> None:
        """For jobs that have answered too late. A cancellation stays, since a request may be in its queue twice."""
        if keys:
            later = partial(self.discard, keys, "cancelled")
            asyncio.get_running_loop().call_later(self._settings.history_secs, lambda: spawn(later()))
            await self.discard(keys, "requests", "results")

    async def discard(self, keys: Collection[str], *kinds: Kind) -> None:
        try:
            if keys and (store := await self._connections.store()):
                await in_thread(partial(store.remove, keys, *kinds))
        except QueueError as error:
            log.warning("Files of ended jobs stay in the store until it is swept: %s", error)

    async def _stop_and_close(self, keys: Collection[str]) -> None:
        by_queue: dict[str | None, list[JobRecord]] = {}
        for record in filter(None, await asyncio.gather(*(self._write("stop_jobs", key) for key in keys))):
            by_queue.setdefault(self._url_of(record) if record.state in STOPPED else None, []).append(record)
        await asyncio.gather(*(self._cancel_and_close(url, records) for url, records in by_queue.items()))

    async def _cancel_and_close(self, url: str | None, records: Sequence[JobRecord]) -> None:
        keys, is_cancelled, refusal = {record.key for record in records}, False, None
        try:
            is_cancelled = url is not None and await self._cancel(url, keys)
        except QueueError as error:
            gives_up_at = max(record.deadline for record in records) + _GIVE_UP_SECONDS
            if not isinstance(error, Refused) and time.time() < gives_up_at:
                self._on_delay(keys, error)
                return
            refusal = error
        await self.discard([record.key for record in records if record.uses_store], "requests", "results")
        endings = []
        for record in records:
            was_heard = record.delivery is not None
            problem = describe_cancellation(record.name, is_cancelled, was_heard, refusal, record.obstacle)
            is_heeded = is_cancelled and was_heard and record.obstacle != "no store"
            endings.append((record.key, problem if url else None, is_heeded))
        await asyncio.gather(*(self._write("close_jobs", ending) for ending in endings))

    async def _cancel(self, url: str, keys: Collection[str]) -> bool:
        by_queue = check_url(url).carries_cancellations
        if carrier := await (self._connections.queue(url, None) if by_queue else self._connections.store()):
            await in_thread(partial(carrier.cancel, keys))
        return carrier is not None

    def _url_of(self, record: JobRecord) -> str:
        """The ledger has no password that is in the settings."""
        default = self._settings.request_queue_url or ""
        return default if public_url(default) == record.queue_url else self._ledger.own_queue_url(record)


def describe_cancellation(
    name: str, is_cancelled: bool, was_heard_from: bool, error: Exception | None, obstacle: Obstacle | None
) -> str:
    """Only Dagwright's workers send updates, and only they heed a cancellation."""
    if error:
        return f"Job {name} could not be cancelled, so the job goes on. {error}"
    if not is_cancelled:
        return f"Job {name} cannot be cancelled, so the job goes on. On SQS, that needs [dagwright] store_url."
    if obstacle == "no store":
        return f"Job {name} cannot be cancelled, so the job goes on. Its worker cannot read [dagwright] store_url."
    if obstacle == "thread":
        return f"Job {name} was told to stop. It runs as a thread, so the job goes on until its current call returns."
    if was_heard_from:
        return f"Job {name} was cancelled."
    return (
        f"Job {name} was cancelled: a Dagwright worker stops it or never starts it. "
        "If its worker is one of Ergo's, the job goes on."
    )
