"""The interface of a queue, each back end's limits, and opening a queue by its URL."""

import pkgutil
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from dagwright.registry import QUEUE_BACKENDS, QueueBackend, queue_backend

MAX_BYTES = 1024 * 1024
MAX_BATCH = 10
LONG_POLL_SECONDS = 20
LONGEST_HIDE_SECONDS = 12 * 3600
DEDUPLICATION_SECONDS = 300
# The job's key, which is a request's deduplication id, and what a cancellation names.
KEY_ATTRIBUTE = "dagwright.key"
# Longer than SQS keeps a message.
CANCELLATION_SECONDS = 15 * 86400
FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
IDENTIFIER = re.compile(r"[!-~]{1,128}")


class QueueError(Exception):
    """A queue did not do as asked."""


class Refused(QueueError):
    """Asking again would get the same answer."""


class TooLarge(Refused):
    """The message could pass through `store_url` instead."""


class Unavailable(QueueError):
    """Throttling or an outage: worth another try."""


@dataclass(frozen=True)
class Outgoing:
    """A FIFO queue drops any repeat of a `deduplication_id`. So does every queue but SQS's, if it `is_request`."""

    body: str
    group: str
    deduplication_id: str
    attributes: Mapping[str, str] = field(default_factory=dict)
    is_request: bool = field(default=False, compare=False)

    @cached_property
    def size(self) -> int:
        """Bytes as SQS counts them: the body, and each attribute's name, type and value."""
        parts = [self.body, *(f"{name}String{value}" for name, value in self.attributes.items())]
        return sum(len(part.encode(errors="surrogatepass")) for part in parts)

    def check(self, limits: "Limits | None" = None) -> None:
        """Raise `Refused` if a queue would not take this message. The default limits are the strictest."""
        if refusal := (limits or SQS_LIMITS).refusal(self):
            raise refusal


@dataclass(frozen=True)
class Limits:
    """What a back end takes: `bytes` in a message and in a batch, and `batch` messages in one call."""

    name: str
    bytes: int
    batch: int
    forbidden: re.Pattern[str]

    def refusal(self, message: Outgoing) -> Refused | None:
        if not message.body:
            return Refused("The message is empty.")
        if message.size > self.bytes:
            return TooLarge(
                f"The message is too large: {message.size:,} bytes, and the queue takes {self.bytes:,} at most. "
                "Set [dagwright] store_url to pass larger ones."
            )
        if found := self.forbidden.search(message.body):
            return Refused(
                f"The message holds U+{ord(found[0]):04X} at position {found.start()}, "
                f"a character that {self.name} forbids."
            )
        try:
            check_identifier(message.group, "group")
        except Refused as refusal:
            return refusal
        return None


# The embedded queue stands in for SQS, so it has these too.
SQS_LIMITS = Limits("SQS", MAX_BYTES, MAX_BATCH, FORBIDDEN_CHARACTER)
# Redis would take more, but it keeps every message in memory, and serves nobody else while it copies one.
REDIS_LIMITS = Limits("Redis", MAX_BYTES, 100, re.compile("[\ud800-\udfff]"))


@dataclass(frozen=True)
class Incoming:
    id: str
    receipt: str
    body: str
    group: str | None
    attributes: Mapping[str, str]
    deliveries: int


class Queue(ABC):
    """Calls block, may come from any thread, take at most `limits.batch` messages and raise `QueueError`."""

    limits = SQS_LIMITS
    releases_uncounted = False

    @abstractmethod
    def send(self, messages: Sequence[Outgoing]) -> list[str | QueueError]:
        """Return, for each message, its id or why it was not taken."""

    @abstractmethod
    def receive(self, limit: int, *, wait: int, hide: int) -> list[Incoming]:
        """Wait up to `wait` seconds for messages. They come again unless deleted within `hide` seconds."""

    @abstractmethod
    def delete(self, messages: Sequence[Incoming]) -> None:
        """Remove messages for good. One that has since gone to another receiver may stay."""

    @abstractmethod
    def hide(self, messages: Sequence[Incoming], seconds: int) -> None:
        """Keep received messages from others for this long from now. Zero hands them back."""

    def release(self, messages: Sequence[Incoming]) -> None:
        """Hand back messages that were not used. If `releases_uncounted`, that delivery does not count."""
        self.hide(messages, 0)

    def cancel(self, keys: Collection[str]) -> None:
        """If the back end `carries_cancellations`: delete these jobs' requests, or tell the workers that have them."""
        raise Refused("This queue cannot carry a cancellation. Set [dagwright] store_url.")

    def cancelled(self, keys: Collection[str]) -> set[str]:
        """Those of the keys that were cancelled."""
        return set()


def check_identifier(value: object, what: str) -> None:
    if not isinstance(value, str) or not IDENTIFIER.fullmatch(value):
        raise Refused(f"The {what} must be 1 to 128 ASCII characters without spaces, not {value!r:.200}.")


def is_embedded(url: str) -> bool:
    return url.startswith("sqlite:")


def public_url(url: str) -> str:
    """The URL without its password, also if it is malformed. Show and store only this."""
    url = re.sub(r"(?i)(password=)[^&#]*", r"\1***", url)
    if is_embedded(url) or "@" not in url:
        return url
    before, _, after = url.rpartition("@")
    start = re.match(r"\s*\w+:/+([\w.-]*:)?", before)
    return f"{start[0] if start else ''}***@{after}"


def limits_of(url: str) -> Limits:
    limits: Limits = pkgutil.resolve_name(check_url(url).limits)
    return limits


def check_url(url: object) -> QueueBackend:
    if isinstance(url, str) and (backend := queue_backend(url)):
        return backend
    examples = " or ".join(each.example for each in QUEUE_BACKENDS.values())
    shown = public_url(url) if isinstance(url, str) else url
    hint = " In a password, write / as %2F, ? as %3F, # as %23 and a space as %20." if shown != url else ""
    raise Refused(f"{shown!r:.200} is not a queue URL. Write {examples}.{hint}")


def open_queue(url: str, **options: Any) -> Queue:
    """`options` go to the back end's constructor."""
    backend = check_url(url)
    if backend.needs and find_spec(backend.needs) is None:
        raise Refused(f"{public_url(url)} needs {backend.needs}: pip install 'dagwright[{backend.extra}]'")
    queue: Queue = backend.target(url, **options)
    return queue
