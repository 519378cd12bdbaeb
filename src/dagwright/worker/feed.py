"""Turns what a running job says into numbered updates: masked, and bounded in rate and size."""

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any

from dagwright.offload.protocol import UPDATES_ATTRIBUTE, Obstacle, Result, Status, Update, decode_json, result_message
from dagwright.offload.queues import Incoming, Outgoing, Refused
from dagwright.secrets.redaction import Redactor
from dagwright.worker.current import MAX_EVENT_BYTES
from dagwright.worker.jobs import secrets_of

# With its events, an update fits the 256 KiB that older SQS queues take.
UPDATE_BYTES = 48_000
BACKLOG_BYTES = 5 * UPDATE_BYTES
JOB_BYTES = 10_000_000
LINE_CHARACTERS = 4_000
_TAIL_BYTES = UPDATE_BYTES // 2
# Airflow adds this much to each line of a log.
_BYTES_PER_LINE = 50
_NOTE_CHARACTERS = 200
_LAST_WORDS_CHARACTERS = 8_000
_UNPRINTABLE = re.compile("\x1b\\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_KEY_BEGIN = "-----BEGIN PRIVATE KEY-----"
_KEY_MARK = re.compile(r"-----(BEGIN [A-Z ]*PRIVATE KEY-----|END)")
_LONGEST_KEY = 16_000


class Lines:
    """The lines that wait to be sent. Of more than can be sent, the first and the last are kept."""

    def __init__(self) -> None:
        self.backlog: deque[tuple[str, int]] = deque()
        self._backlog_bytes = 0
        self._tail: deque[tuple[str, int]] = deque()
        self._tail_bytes = 0
        self._left_out = 0
        self._room = JOB_BYTES

    def add(self, line: str) -> None:
        if len(line) > LINE_CHARACTERS:
            line = f"{line[:LINE_CHARACTERS]} [...]"
        size = len(line.encode()) + _BYTES_PER_LINE
        if not self._tail and self._room > 0 and self._backlog_bytes + size <= BACKLOG_BYTES:
            self._admit(line, size)
            return
        self._tail.append((line, size))
        self._tail_bytes += size
        while self._tail_bytes > _TAIL_BYTES:
            self._tail_bytes -= self._tail.popleft()[1]
            self._left_out += 1

    def take(self) -> list[str]:
        """One update's worth."""
        lines, room = [], UPDATE_BYTES
        while self.backlog and self.backlog[0][1] <= room:
            line, size = self.backlog.popleft()
            lines.append(line)
            room -= size
            self._backlog_bytes -= size
        if self._room > 0:
            self.admit_tail()
        return lines

    def admit_tail(self) -> None:
        if self._left_out:
            self._admit(f"[{self._left_out:,} lines are left out here. The worker's own output has them.]", 150)
        for line, size in self._tail:
            self._admit(line, size)
        self._tail.clear()
        self._tail_bytes = self._left_out = 0

    def _admit(self, line: str, size: int) -> None:
        self.backlog.append((line, size))
        self._backlog_bytes += size
        if 0 < self._room <= size:
            self.backlog.append((f"[The job's output is over {JOB_BYTES:,} bytes. Only its end will follow.]", 0))
        self._room -= size


class Feed:
    """One delivery's output, progress and events. `send` keeps trying through an outage, or raises `Refused`."""

    def __init__(self, request: Incoming, send: Callable[[Outgoing], Awaitable[object]]) -> None:
        self.request = request
        self.is_wanted = UPDATES_ATTRIBUTE in request.attributes
        self.last_words = ""
        self.lost_events: Refused | None = None
        self.obstacle: Obstacle | None = None
        self._send = send
        self._sequence = 0
        self._lines: Lines | None = None
        self._progress: tuple[float, str] | None = None
        self._events: list[Any] = []
        self._event_bytes = 0
        self._sending = asyncio.Lock()
        self._in_key = 0

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(secrets_of(self.request))

    @property
    def is_due(self) -> bool:
        """The first update goes even if it is empty: it tells Airflow that the job runs, and can be stopped."""
        return self.is_wanted and not self._sending.locked() and (self._has_news or not self._sequence)

    def write(self, text: str) -> str:
        """Take whole lines of output, and return them masked."""
        text = _UNPRINTABLE.sub("", text)
        # A private key that nobody named is known only by its first line.
        begun = _KEY_BEGIN if self._in_key > 0 else ""
        marks = _KEY_MARK.findall(text)
        self._in_key = _LONGEST_KEY * (marks[-1] != "END") if marks else self._in_key - len(text)
        text = self.redactor.text(begun + text).removeprefix(begun).removesuffix("\n") + "\n"
        self.last_words = (self.last_words + text)[-_LAST_WORDS_CHARACTERS:]
        if self.is_wanted:
            self._lines = self._lines or Lines()
            for line in text.splitlines():
                self._lines.add(line)
        return text

    def failure(self, status: Status, message: str) -> Result:
        return Result(self.request.id, status, message=self.redactor.text(message)[:LINE_CHARACTERS])

    def progress(self, fraction: float, note: str) -> None:
        self._progress = (fraction, note) if self.is_wanted else None

    async def event(self, text: str) -> None:
        """Waits while the queue is behind, which in turn holds up the job."""
        size = len(text.encode()) + 1
        while self._events and self._event_bytes + size > MAX_EVENT_BYTES:
            await self.flush()
        self._events.append(decode_json(text))
        self._event_bytes += size

    async def flush(self) -> None:
        async with self._sending:
            if self._has_news or not self._sequence:
                await self.send(self.next_update())

    async def end(self) -> Update | None:
        """Send all but the last update, and return that. A job that was quick and silent has none."""
        if self._lines:
            self._lines.admit_tail()
        if not self._sequence and not self._has_news:
            return None
        async with self._sending:
            update = self.next_update()
            while self._has_news:
                await self.send(update)
                update = self.next_update()
            return update

    def next_update(self) -> Update:
        fraction, note = self._progress or (None, None)
        update = Update(
            delivery=self.request.deliveries,
            sequence=self._sequence,
            lines=self._lines.take() if self._lines else [],
            progress=fraction,
            note=note and self.redactor.text(note)[:_NOTE_CHARACTERS],
            events=self._events,
            obstacle=self.obstacle,
        )
        self._sequence += 1
        self._progress, self._events, self._event_bytes = None, [], 0
        return update

    async def send(self, update: Update) -> None:
        try:
            await self._send(self._message(update))
        except Refused as refusal:
            if update.events:
                self.lost_events = refusal
            # Its number must not be missing.
            notice = {"lines": [f"[Some output could not be sent. {refusal}]"], "events": []}
            await self._send(self._message(update.model_copy(update=notice)))

    @property
    def _has_news(self) -> bool:
        return bool(self._progress or self._events or (self._lines and self._lines.backlog))

    def _message(self, update: Update) -> Outgoing:
        return result_message(self.request, Result(self.request.id, Status.UNFINISHED, update=update))
