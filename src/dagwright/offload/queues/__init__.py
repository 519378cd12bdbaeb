"""The interface of a queue, SQS's limits, which every back end enforces, and opening a queue by its URL."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from dagwright.registry import QUEUE_BACKENDS, QueueBackend, queue_backend

MAX_BYTES = 1024 * 1024
MAX_BATCH = 10
LONG_POLL_SECONDS = 20
FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
IDENTIFIER = re.compile(r"[!-~]{1,128}")


class QueueError(Exception):
    """A queue did not do as asked."""


class Refused(QueueError):
    """Asking again would get the same answer."""


class Unavailable(QueueError):
    """Throttling or an outage: worth another try."""


@dataclass(frozen=True)
class Outgoing:
    body: str
    group: str
    deduplication_id: str
    attributes: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def size(self) -> int:
        """Bytes as SQS counts them: the body, and each attribute's name, type and value."""
        parts = [self.body, *(f"{name}String{value}" for name, value in self.attributes.items())]
        return sum(len(part.encode(errors="surrogatepass")) for part in parts)

    def check(self) -> None:
        """Raise `Refused` if no queue would take this message."""
        if not self.body:
            raise Refused("The message is empty.")
        if self.size > MAX_BYTES:
            raise Refused(f"The message is too large: {self.size:,} bytes, and a queue takes {MAX_BYTES:,} at most.")
        if found := FORBIDDEN_CHARACTER.search(self.body):
            raise Refused(
                f"The message holds U+{ord(found[0]):04X} at position {found.start()}, a character that SQS forbids."
            )
        check_identifier(self.group, "group")


@dataclass(frozen=True)
class Incoming:
    id: str
    receipt: str
    body: str
    group: str | None
    attributes: Mapping[str, str]
    deliveries: int


class Queue(ABC):
    """Calls block, may come from any thread, take at most `MAX_BATCH` items and raise `QueueError`."""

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


def check_identifier(value: object, what: str) -> None:
    if not isinstance(value, str) or not IDENTIFIER.fullmatch(value):
        raise Refused(f"The {what} must be 1 to 128 ASCII characters without spaces, not {value!r:.200}.")


def is_embedded(url: str) -> bool:
    return url.startswith("sqlite:")


def check_url(url: object) -> QueueBackend:
    if isinstance(url, str) and (backend := queue_backend(url)):
        return backend
    examples = " or ".join(each.example for each in QUEUE_BACKENDS.values())
    raise Refused(f"{url!r:.200} is not a queue URL. Write {examples}.")


def open_queue(url: str, **options: Any) -> Queue:
    """`options` go to the back end's constructor."""
    backend = check_url(url)
    if backend.needs and find_spec(backend.needs) is None:
        raise Refused(f"{url} needs {backend.needs}: pip install 'dagwright[{backend.extra}]'")
    queue: Queue = backend.target(url, **options)
    return queue
