"""The durable record of jobs and results that all triggerers share.

The store offers only get, set and delete, and each call is slow. So the journal is a row of numbered pages. Each page
has one writer, who appends many entries with one call, and everyone follows the pages that are still open.

    head       the format, the first page still kept, and an epoch that changes if the store is wiped
    claim/N    the last writer that tried for page N
    taken/N    when page N was taken; pages are taken in order, so the first gap is the end
    page/N     the entries
    body/ID    a result too large for a page
"""

from __future__ import annotations

import json
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol

from pydantic import BaseModel, Field, TypeAdapter

FORMAT = 1
ASSET_NAME = "dagwright_offload"
PAGE_PREFIX = "page/"
BODY_PREFIX = "body/"
PREVIEW_CHARACTERS = 1000

HISTORY_SECONDS = 24 * 3600
# A writer leaves its page after this long, so that a dead writer's page is not followed for ever.
LEASE_SECONDS = 3600
CLOCK_SKEW_SECONDS = 300
# Airflow warns of values above 64 KiB.
_PAGE_BYTES = 48_000
_CACHED_PAGES = 8
_PAGES_PER_TIDY = 10
# Claims outlive their pages, so that a writer with a slightly old head cannot take a number again.
_CLAIMS_KEPT = 100


class JournalError(RuntimeError):
    """The store holds something other than what this version wrote."""


class Store(Protocol):
    async def aget(self, key: str) -> Any: ...
    async def aset(self, key: str, value: Any) -> None: ...
    async def adelete(self, key: str) -> None: ...


class Owner(NamedTuple):
    """One try of a task instance."""

    instance_id: str
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int

    @property
    def key(self) -> str:
        # Airflow keeps the id when it retries a task that failed outside a worker.
        return f"{self.instance_id}.{self.try_number}"


class JobEntry(BaseModel):
    """A request was sent as `message_id`, or was delayed or refused by `problem`."""

    TEXT: ClassVar[str] = "request"
    kind: Literal["job"] = "job"
    at: float
    owner: Owner
    name: str
    queue_url: str
    request: str
    deadline: float
    message_id: str | None = None
    problem: str | None = None
    refused: bool = False


class ResultEntry(BaseModel):
    """A message from the result queue. `answers` holds the message id and key of the job that it ends, if any."""

    TEXT: ClassVar[str] = "body"
    kind: Literal["result"] = "result"
    at: float
    id: str
    answers: list[str] = []
    status: int | None = None
    problem: str | None = None
    body: str
    whole: bool = True


Entry = JobEntry | ResultEntry
_TaggedEntry = Annotated[Entry, Field(discriminator="kind")]
_ENTRIES = TypeAdapter(list[_TaggedEntry])


def read_entries(page: dict[str, Any], start: int = 0) -> list[Entry]:
    _check_format(page)
    return _ENTRIES.validate_python(page["entries"][start:])


class Place(NamedTuple):
    page: int
    position: int


@dataclass
class _Page:
    closes_at: float
    keep_until: float
    is_open: bool = True
    seen: int = 0
    bodies: list[str] = field(default_factory=list)


@dataclass
class _Draft:
    number: int
    entries: list[dict[str, Any]] = field(default_factory=list)
    size: int = 0


class Journal:
    """One process's view. Calls must not overlap, except for `body`. Any may fail, and may then be repeated."""

    def __init__(
        self,
        store: Store,
        clock: Callable[[], float] = time.time,
        preview: Callable[[str], str] = str,
        seal: Callable[[str], str] = str,
        unseal: Callable[[str], str | None] = str,
    ) -> None:
        """`preview` makes the text whose start stays on the page when a result is too large for it.

        Only requests and results are sealed, so that a lost key costs those and not the journal.
        """
        self._seal, self._unseal = seal, unseal
        self._store = store
        self._preview = preview
        self._clock = clock
        self._reset(None)

    def _reset(self, epoch: str | None) -> None:
        self._epoch = epoch
        self._next = 0
        self._pages: dict[int, _Page] = {}
        self._draft: _Draft | None = None
        self._cache: OrderedDict[int, dict[str, Any]] = OrderedDict()
        self._sent: dict[str, list[tuple[int, str]]] = {}
        self._answers: dict[str, Place] = {}
        self._last_deadline = 0.0

    def message_ids(self, key: str) -> list[str]:
        """The ids under which a job has been sent."""
        return [message_id for _, message_id in self._sent.get(key, ())]

    def answer(self, names: Sequence[str]) -> Place | None:
        """Where the first result for one of these message ids or job keys is."""
        return next((self._answers[name] for name in names if name in self._answers), None)

    async def body(self, place: Place) -> str:
        page = self._cache.get(place.page)
        if page is None or len(page["entries"]) <= place.position:
            page = await self._store.aget(f"{PAGE_PREFIX}{place.page}")
        body = None
        if page is not None:
            entry = ResultEntry.model_validate(page["entries"][place.position])
            body = entry.body if entry.whole else await self._store.aget(BODY_PREFIX + entry.id)
        if not isinstance(body, str):
            raise JournalError(f"The job's result was deleted from the state of asset {ASSET_NAME}.")
        if (text := self._unseal(body)) is None:
            raise JournalError("The job's result is encrypted with a Fernet key that Airflow no longer has.")
        return text

    async def catch_up(self) -> None:
        """Learn of everything that was appended before this call."""
        await self._read_head()
        while (taken_at := await self._store.aget(f"taken/{self._next}")) is not None:
            self._pages.setdefault(self._next, _new_page(taken_at))
            self._next += 1
        for number, page in self._pages.items():
            if page.is_open and not (self._draft and self._draft.number == number):
                expired = self._clock() > page.closes_at + CLOCK_SKEW_SECONDS
                if (stored := await self._store.aget(f"{PAGE_PREFIX}{number}")) is not None:
                    self._learn(number, stored)
                page.is_open &= not expired

    async def append(self, entries: Sequence[Entry]) -> None:
        """Store the entries. Call `catch_up` first if this process has been idle."""
        pending = [await self._fitted(entry) for entry in entries]
        deadlines = [entry.deadline for entry in entries if isinstance(entry, JobEntry)]
        self._last_deadline = max([self._last_deadline, *deadlines])
        while pending:
            # The page is given up if the write fails, for nobody can tell whether that took effect.
            draft, self._draft = self._draft, None
            if draft is None or self._clock() >= self._pages[draft.number].closes_at:
                draft = await self._take_page()
            page = self._pages[draft.number]
            count = 0
            while count < len(pending) and draft.size < _PAGE_BYTES:
                draft.entries.append(pending[count])
                draft.size += len(json.dumps(pending[count]))
                count += 1
            stored = {
                "format": FORMAT,
                "keep_until": max(page.keep_until, self._last_deadline + CLOCK_SKEW_SECONDS),
                "full": draft.size >= _PAGE_BYTES,
                "entries": list(draft.entries),
            }
            await self._store.aset(f"{PAGE_PREFIX}{draft.number}", stored)
            self._learn(draft.number, stored)
            self._draft = None if stored["full"] else draft
            # Readers may miss a write that ends after the lease, so that one is repeated on a new page.
            if self._clock() < page.closes_at:
                del pending[:count]

    async def tidy(self) -> bool:
        """Delete some of the pages that nothing needs any more. Return whether there may be more."""
        await self.catch_up()
        for number in sorted(self._pages)[:_PAGES_PER_TIDY]:
            page = self._pages[number]
            if page.keep_until > self._clock():
                return False
            # A result that was delivered twice shares its body with a later page.
            shared = {body for later, other in self._pages.items() if later > number for body in other.bodies}
            keys = [*(BODY_PREFIX + body for body in page.bodies if body not in shared), f"{PAGE_PREFIX}{number}"]
            if number >= _CLAIMS_KEPT:
                keys += [f"claim/{number - _CLAIMS_KEPT}", f"taken/{number - _CLAIMS_KEPT}"]
            for key in keys:
                await self._store.adelete(key)
            await self._store.aset("head", {"format": FORMAT, "epoch": self._epoch, "first": number + 1})
            self._forget_before(number + 1)
        return bool(self._pages)

    async def _read_head(self) -> None:
        head = await self._store.aget("head")
        if head is None:
            head = {"format": FORMAT, "epoch": uuid.uuid4().hex, "first": 0}
            await self._store.aset("head", head)
        _check_format(head)
        if head["epoch"] != self._epoch:
            self._reset(head["epoch"])
        self._forget_before(head["first"])

    async def _take_page(self) -> _Draft:
        # Lamport's splitter: with plain reads and writes, at most one of the contenders for a number wins it.
        token = uuid.uuid4().hex
        while True:
            number, taken_at = self._next, await self._store.aget(f"taken/{self._next}")
            won = False
            if taken_at is None:
                await self._store.aset(f"claim/{number}", token)
                taken_at = await self._store.aget(f"taken/{number}")
            if taken_at is None:
                taken_at = self._clock()
                await self._store.aset(f"taken/{number}", taken_at)
                won = await self._store.aget(f"claim/{number}") == token
            self._pages[number] = _new_page(taken_at)
            self._next += 1
            if won:
                return _Draft(number)

    async def _fitted(self, entry: Entry) -> dict[str, Any]:
        if isinstance(entry, ResultEntry) and len(entry.body) > PREVIEW_CHARACTERS:
            await self._store.aset(BODY_PREFIX + entry.id, self._seal(entry.body))
            entry = entry.model_copy(update={"body": self._preview(entry.body)[:PREVIEW_CHARACTERS], "whole": False})
        sealed = {entry.TEXT: self._seal(getattr(entry, entry.TEXT))}
        return {"kind": entry.kind, **entry.model_dump(mode="json", exclude_defaults=True), **sealed}

    def _learn(self, number: int, stored: dict[str, Any]) -> None:
        page = self._pages[number]
        for position, entry in enumerate(read_entries(stored, page.seen), page.seen):
            if isinstance(entry, ResultEntry):
                for name in entry.answers:
                    self._answers.setdefault(name, Place(number, position))
                if not entry.whole:
                    page.bodies.append(entry.id)
            elif entry.message_id is not None:
                self._sent.setdefault(entry.owner.key, []).append((number, entry.message_id))
                self._last_deadline = max(self._last_deadline, entry.deadline)
        page.seen, page.keep_until, page.is_open = len(stored["entries"]), stored["keep_until"], not stored["full"]
        self._cache[number] = stored
        self._cache.move_to_end(number)
        if len(self._cache) > _CACHED_PAGES:
            self._cache.popitem(last=False)

    def _forget_before(self, first: int) -> None:
        self._next = max(self._next, first)
        if min(self._pages, default=first) < first:
            self._pages = {number: page for number, page in self._pages.items() if number >= first}
            self._sent = {key: sends for key, sends in self._sent.items() if max(sends)[0] >= first}
            self._answers = {name: place for name, place in self._answers.items() if place.page >= first}
            if self._draft and self._draft.number < first:
                self._draft = None


def _new_page(taken_at: float) -> _Page:
    return _Page(closes_at=taken_at + LEASE_SECONDS, keep_until=taken_at + LEASE_SECONDS + HISTORY_SECONDS)


def _check_format(document: Any) -> None:
    found = document.get("format") if isinstance(document, dict) else None
    if found != FORMAT:
        raise JournalError(f"The state of asset {ASSET_NAME} has format {found}; this Dagwright reads format {FORMAT}.")
