"""One triggerer's view of the durable record of jobs and results that all of them share. It never deletes."""

import json
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from dagwright.offload.mailbox.pages import (
    ASSET_NAME,
    CLAIM_PREFIX,
    FORMAT,
    HEAD,
    LEASE_SECONDS,
    PAGE_PREFIX,
    PREVIEW_CHARACTERS,
    TAKEN_PREFIX,
    Entry,
    Head,
    JournalError,
    ResultEntry,
    is_abandoned,
    read_entries,
    read_head,
)

# Airflow warns of values above 64 KiB.
_PAGE_BYTES = 48_000
_CACHED_PAGES = 8
_MASK = "***"


class Store(Protocol):
    async def aget(self, key: str) -> Any: ...
    async def aset(self, key: str, value: Any) -> None: ...


class Position(NamedTuple):
    page: int
    position: int


@dataclass
class _Page:
    taken_at: float
    is_open: bool = True
    seen: int = 0


@dataclass
class _Draft:
    number: int
    entries: list[dict[str, Any]] = field(default_factory=list)
    size: int = 0


class Journal:
    """Calls must not overlap, except for `body`. Any may fail, and may then be repeated."""

    def __init__(
        self,
        store: Store,
        clock: Callable[[], float] = time.time,
        preview: Callable[[str], str] = str,
        encrypt: Callable[[str], str] = str,
        decrypt: Callable[[str], str | None] = str,
    ) -> None:
        """`preview` masks a result. Only users' text is encrypted, so a lost key costs that and not the journal."""
        self._encrypt, self._decrypt = encrypt, decrypt
        self._store = store
        self._preview = preview
        self._clock = clock
        self._reset(Head(epoch=""))

    def _reset(self, head: Head) -> None:
        self._head = head
        self._next = 0
        self._pages: dict[int, _Page] = {}
        self._draft: _Draft | None = None
        self._cache: OrderedDict[int, dict[str, Any]] = OrderedDict()
        self._sent: dict[str, list[tuple[int, str]]] = {}
        self._answers: dict[str, tuple[float, Position]] = {}

    def message_ids(self, key: str) -> list[str]:
        """The ids under which a job has been sent."""
        return [message_id for _, message_id in self._sent.get(key, ())]

    def answer(self, names: Sequence[str]) -> Position | None:
        """Where the first result for one of these message ids or job keys is."""
        found = [self._answers[name] for name in names if name in self._answers]
        return min(found)[1] if found else None

    async def body(self, place: Position) -> str:
        page = self._cache.get(place.page)
        if page is None or len(page["entries"]) <= place.position:
            page = await self._store.aget(f"{PAGE_PREFIX}{place.page}")
        body = None
        if page is not None and (stored := page["entries"][place.position]):
            entry = ResultEntry.model_validate(stored)
            body = entry.body if entry.whole else await self._store.aget(entry.body_key)
        if not isinstance(body, str):
            raise JournalError(f"The job's result was deleted from the state of asset {ASSET_NAME}.")
        if (text := self._decrypt(body)) is None:
            raise JournalError("The job's result is encrypted with a Fernet key that Airflow no longer has.")
        return text

    async def catch_up(self) -> None:
        """Learn of everything that was appended before this call, and that a task may still need."""
        await self._read_head()
        while (taken_at := await self._store.aget(f"{TAKEN_PREFIX}{self._next}")) is not None:
            self._pages.setdefault(self._next, _Page(taken_at))
            self._next += 1
        for number, page in sorted(self._pages.items()):
            if page.is_open and not (self._draft and self._draft.number == number):
                is_last_read = is_abandoned(page.taken_at, self._clock())
                if (stored := await self._store.aget(f"{PAGE_PREFIX}{number}")) is not None:
                    self._learn(number, stored)
                page.is_open &= not is_last_read

    async def append(self, entries: Sequence[Entry]) -> None:
        """Store the entries. Call `catch_up` first if this process has been idle."""
        pending = [await self._fitted(entry) for entry in entries]
        while pending:
            # The page is given up if the write fails, for nobody can tell whether that took effect.
            draft, self._draft = self._draft, None
            if draft is None or not self._has_lease(draft):
                draft = await self._take_page()
            count = 0
            while count < len(pending) and draft.size < _PAGE_BYTES:
                draft.entries.append(pending[count])
                draft.size += len(json.dumps(pending[count]))
                count += 1
            stored = {"format": FORMAT, "full": draft.size >= _PAGE_BYTES, "entries": list(draft.entries)}
            await self._store.aset(f"{PAGE_PREFIX}{draft.number}", stored)
            # Readers may miss a write that ends after the lease, so that one is repeated on a new page.
            if self._has_lease(draft):
                self._learn(draft.number, stored)
                self._draft = None if stored["full"] else draft
                del pending[:count]

    def _has_lease(self, draft: _Draft) -> bool:
        return self._clock() < self._pages[draft.number].taken_at + LEASE_SECONDS

    async def _read_head(self) -> None:
        if (stored := await self._store.aget(HEAD)) is None:
            stored = Head(epoch=uuid.uuid4().hex).model_dump()
            await self._store.aset(HEAD, stored)
        head = read_head(stored)
        if head.epoch != self._head.epoch:
            self._reset(head)
        elif head == self._head:
            return
        self._head, self._next = head, max(self._next, head.first)
        # Nobody writes to a page before `first`, so one read of it is enough.
        kept = {number: self._pages.get(number) or _Page(taken_at=float("-inf")) for number in head.kept}
        self._pages = kept | {number: page for number, page in self._pages.items() if number >= head.first}
        self._sent = {key: sends for key, sends in self._sent.items() if any(n in self._pages for n, _ in sends)}
        self._answers = {name: first for name, first in self._answers.items() if first[1].page in self._pages}
        if self._draft and self._draft.number < head.first:
            self._draft = None

    async def _take_page(self) -> _Draft:
        # Lamport's splitter: with plain reads and writes, at most one of the contenders for a number wins it.
        token = uuid.uuid4().hex
        while True:
            number, won = self._next, False
            claim, taken = f"{CLAIM_PREFIX}{number}", f"{TAKEN_PREFIX}{number}"
            if (taken_at := await self._store.aget(taken)) is None:
                await self._store.aset(claim, token)
                taken_at = await self._store.aget(taken)
            if taken_at is None:
                taken_at = self._clock()
                await self._store.aset(taken, taken_at)
                won = await self._store.aget(claim) == token
            page = self._pages[number] = _Page(taken_at)
            self._next += 1
            if won:
                # The number may have seemed free only because the head has passed it, and its marks were deleted.
                await self._read_head()
                if self._pages.get(number) is page and number >= self._head.first:
                    return _Draft(number)

    async def _fitted(self, entry: Entry) -> dict[str, Any]:
        if isinstance(entry, ResultEntry):
            shown = self._preview(entry.body)[:PREVIEW_CHARACTERS]
            if len(entry.body) > PREVIEW_CHARACTERS or _MASK in shown:
                if entry.answers:
                    await self._store.aset(entry.body_key, self._encrypt(entry.body))
                entry = entry.model_copy(update={"body": shown, "whole": False})
        encrypted = {entry.TEXT: self._encrypt(getattr(entry, entry.TEXT))}
        return {"kind": entry.kind, **entry.model_dump(mode="json", exclude_defaults=True), **encrypted}

    def _learn(self, number: int, stored: dict[str, Any]) -> None:
        page = self._pages[number]
        for position, entry in enumerate(read_entries(stored, page.seen), page.seen):
            if entry is None or entry.settled_at is not None:
                continue
            if isinstance(entry, ResultEntry):
                # Several triggerers write pages side by side, so a later result may be on an earlier page.
                answer = (entry.at, Position(number, position))
                for name in entry.answers:
                    self._answers[name] = min(answer, self._answers.get(name, answer))
            elif entry.message_id is not None:
                self._sent.setdefault(entry.owner.key, []).append((number, entry.message_id))
        page.seen, page.is_open = len(stored["entries"]), not stored["full"]
        self._cache[number] = stored
        self._cache.move_to_end(number)
        if len(self._cache) > _CACHED_PAGES:
            self._cache.popitem(last=False)
