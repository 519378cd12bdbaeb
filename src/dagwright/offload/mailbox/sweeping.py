"""Deletes from the journal what no task needs any more.

A thread in each triggerer's main process does this. Unlike a trigger it has the database, so it can see the tasks'
states, list the keys and compare before it writes. What a waiting task may need stays, however old it is.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Protocol

from dagwright.offload.mailbox.pages import (
    BODY_PREFIX,
    CLAIM_PREFIX,
    CLOCK_SKEW_SECONDS,
    HEAD,
    PAGE_PREFIX,
    TAKEN_PREFIX,
    Entry,
    JobEntry,
    answers_in,
    is_abandoned,
    read_entries,
    read_head,
)

# About 100 MB.
MAX_HISTORY_PAGES = 2000


class Rows(Protocol):
    def stamps(self) -> dict[str, float]:
        """Each key, and when it was written."""

    def read(self, keys: Iterable[str]) -> dict[str, Any]:
        """The values of those that exist."""

    def replace(self, key: str, value: Any, stamp: float) -> bool:
        """Write, or for None delete, unless the value has changed since it was read."""

    def delete(self, keys: Iterable[str]) -> None: ...


class _Needs:
    """What the unfinished tasks may still ask of the journal."""

    def __init__(self, entries: Iterable[Entry | None], waiting: Mapping[str, float]) -> None:
        sent = {each.message_id: each.owner.key for each in entries if isinstance(each, JobEntry) and each.message_id}
        self._sent = sent
        self._wanted = {*waiting, *(message_id for message_id, key in sent.items() if key in waiting)}
        self._unsent_since = min((waiting[key] for key in waiting.keys() - sent.values()), default=float("inf"))

    def entry(self, entry: Entry) -> bool:
        return entry.owner.key in self._wanted if isinstance(entry, JobEntry) else self.result(entry.answers, entry.at)

    def result(self, answers: Sequence[str], at: float) -> bool:
        if not self._wanted.isdisjoint(answers):
            return True
        # A result can come before its job is recorded, so an unknown one may be for any task that was waiting by then.
        return bool(answers) and answers[0] not in self._sent and self._unsent_since <= at + CLOCK_SKEW_SECONDS


def sweep(rows: Rows, waiting: Callable[[], Mapping[str, float]], now: float, history_seconds: float) -> None:
    """Delete whole results at once, and entries `history_seconds` after their tasks have moved on.

    `waiting` gives the job key of each unfinished try, and since when it waits for a job: infinity if it does not now.
    """
    stamps = rows.stamps()
    if HEAD not in stamps:
        return
    head = read_head(rows.read([HEAD])[HEAD])
    numbers = _numbered(stamps, PAGE_PREFIX)
    followed = {*head.kept, *(number for number in numbers if number >= head.first)}
    surplus = set(sorted(numbers.keys() - followed)[:-MAX_HISTORY_PAGES])
    due = {number for number, key in numbers.items() if stamps[key] <= now - history_seconds}
    stored = rows.read(f"{PAGE_PREFIX}{number}" for number in followed | surplus | due)
    pages = {number: stored[key] for number, key in _numbered(stored, PAGE_PREFIX).items()}
    entries = {number: read_entries(page) for number, page in pages.items()}
    # Asked last, so that every task that has written what was read is either listed or has moved on.
    needs = _Needs(chain.from_iterable(entries.values()), waiting())

    first, taken = head.first, rows.read(key for key in stamps if key.startswith(TAKEN_PREFIX))
    while (at := taken.get(f"{TAKEN_PREFIX}{first}")) and (is_abandoned(at, now) or pages.get(first, {}).get("full")):
        first += 1
    swept = {
        number: [
            _swept(entry, written, needs, now, 0 if number in surplus else history_seconds)
            for entry, written in zip(entries[number], page["entries"], strict=True)
        ]
        for number, page in pages.items()
    }
    kept = sorted(n for n in swept if n < first and any(each and "settled_at" not in each for each in swept[n]))
    moved = head.model_copy(update={"first": first, "kept": kept})
    if moved != head and not rows.replace(HEAD, moved.model_dump(), now):
        return  # Another triggerer was quicker.

    for number, left in sorted(swept.items()):
        key = f"{PAGE_PREFIX}{number}"
        if number < first and not any(left):
            rows.replace(key, None, now)
        elif left != pages[number]["entries"]:
            # With this stamp the page is due when its first entry is.
            stamp = min((each.get("settled_at", now) for each in left if each), default=now)
            rows.replace(key, {**pages[number], "entries": left}, stamp)
    bodies = (key for key in stamps if key.startswith(BODY_PREFIX))
    rows.delete(key for key in bodies if not needs.result(answers_in(key), stamps[key]))
    # Those that this sweep has passed stay until the next, for readers who have just seen the old head.
    marks = chain(_numbered(stamps, CLAIM_PREFIX).items(), _numbered(stamps, TAKEN_PREFIX).items())
    rows.delete(key for number, key in marks if number < head.first)


def _swept(entry: Entry | None, written: Any, needs: _Needs, now: float, history_seconds: float) -> Any:
    if entry is None or (entry.settled_at is None and needs.entry(entry)):
        return written
    settled_at = entry.settled_at or now
    return {**written, "settled_at": settled_at} if now < settled_at + history_seconds else None


def _numbered(keys: Iterable[str], prefix: str) -> dict[int, str]:
    return {int(end): key for key in keys if key.startswith(prefix) and (end := key[len(prefix) :]).isdecimal()}
