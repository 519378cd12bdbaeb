"""Lets all of a triggerer's jobs share transactions: one serves everyone who is waiting for it."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from dagwright.common.records import FormatError
from dagwright.common.threads import in_thread
from dagwright.offload.background import pauses, spawn

if TYPE_CHECKING:
    from dagwright.offload.ledger.access import Ledger

# Airflow's own processes wait while a transaction runs on SQLite.
_LARGEST_BATCH = 128


@dataclass
class _Change:
    method: str
    item: Any
    done: asyncio.Future[Any]
    has_failed: bool = False


class Writer:
    def __init__(
        self, ledger: Ledger, longest_pause: float, on_change: Callable[[], None], on_delay: Callable[[Exception], None]
    ) -> None:
        self._ledger, self._longest_pause = ledger, longest_pause
        self._on_change, self._on_delay = on_change, on_delay
        self._changes: deque[_Change] = deque()
        self._writing: asyncio.Task[None] | None = None

    def write(self, method: str, item: Any) -> asyncio.Future[Any]:
        """Pass an item to a method of `Transaction`, until that succeeds, even if nobody waits for it."""
        change = _Change(method, item, asyncio.get_running_loop().create_future())
        self._changes.append(change)
        if self._writing is None or self._writing.done():
            self._writing = spawn(self._write())
        return change.done

    async def _write(self) -> None:
        backoff, size = pauses(self._longest_pause), _LARGEST_BATCH
        while self._changes:
            batch = [self._changes.popleft() for _ in range(min(size, len(self._changes)))]
            try:
                answers = await in_thread(partial(self._commit, batch))
            except FormatError as error:
                answers = [(change, error) for change in batch]
            except Exception as error:
                # One change may be at fault. So they go one by one, and those that have failed go last.
                for change in batch:
                    change.has_failed = True
                self._changes += batch
                size = 1
                self._on_delay(error)
                await asyncio.sleep(next(backoff))
                continue
            backoff, size = pauses(self._longest_pause), min(2 * size, _LARGEST_BATCH)
            for change, answer in answers:
                if not change.done.done():
                    (change.done.set_exception if isinstance(answer, FormatError) else change.done.set_result)(answer)
            self._on_change()

    def _commit(self, batch: Sequence[_Change]) -> list[tuple[_Change, Any]]:
        # Jobs are opened first: any other change would miss a job that is opened in the same batch.
        by_method: dict[str, list[_Change]] = {"open_jobs": []}
        for change in batch:
            by_method.setdefault(change.method, []).append(change)
        # If the database refuses a result as an XCom, its trigger gets it, and then a worker, which explains.
        with self._ledger.changing(pushes=not any(change.has_failed for change in batch)) as ledger:
            return [
                answer
                for method, changes in by_method.items()
                if changes
                for answer in zip(changes, getattr(ledger, method)([change.item for change in changes]), strict=True)
            ]
