"""What a job's own code sees: `current_job()`, and the exception that stops it."""

import contextvars
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dagwright.offload.protocol import MAX_DEPTH, decode_json, encode_json, is_too_deep

log = logging.getLogger("dagwright.worker")

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
MAX_EVENT_BYTES = 200_000
# Masking comes later, and must see a secret whole.
_NOTE_CHARACTERS = 2_000


class JobCancelled(BaseException):
    """Raised in a job that must stop. As with `KeyboardInterrupt`, `except Exception` lets it pass."""


@dataclass
class Reporter:
    """How a job reaches its worker. `emit` takes JSON, and is None if the request asked for no updates."""

    progress: Callable[[float, str], object]
    emit: Callable[[str], object] | None
    latest: tuple[float, str] | None = None
    has_warned: bool = False


@dataclass(frozen=True)
class RunningJob:
    """`key` is the same for every delivery of a job, and new for each try of its task."""

    name: str
    key: str
    deadline: datetime | None
    deliveries: int

    def progress(self, fraction: float, note: str = "") -> None:
        """Show how far the job is, from 0 to 1, in its task's log and on the page. Call it as often as you like."""
        if (reporter := _reporters.get(self)) is None:
            return
        if not 0 <= (shown := round(float(fraction), 3)) <= 1:
            # A wrong estimate is no reason to lose the job's work.
            if not reporter.has_warned:
                reporter.has_warned = True
                log.warning("progress() takes a fraction from 0 to 1, not %s.", fraction)
            shown = 1.0 if shown > 1 else 0.0
        if (latest := (shown, str(note)[:_NOTE_CHARACTERS])) != reporter.latest:
            reporter.latest = latest
            reporter.progress(*latest)

    def emit(self, event: Any) -> None:
        """Send JSON to the task that follows this job. Events keep their order, and none is masked or left out."""
        reporter = _reporters.get(self)
        if reporter is None or reporter.emit is None:
            raise RuntimeError("Nobody reads this job's events: it has ended, or its request asked for no updates.")
        text = encode_json(event)
        if (size := len(text.encode())) > MAX_EVENT_BYTES:
            raise ValueError(f"The event is too large: {size:,} bytes, and {MAX_EVENT_BYTES:,} is the most.")
        if is_too_deep([[[[decode_json(text)]]]]):
            raise ValueError(f"The event is nested more than {MAX_DEPTH - 3} levels deep.")
        reporter.emit(text)


_current: contextvars.ContextVar[RunningJob] = contextvars.ContextVar("job")
# Not in the job itself, which may be pickled for a process pool.
_reporters: dict[RunningJob, Reporter] = {}
# Where a job has a process to itself, the threads that it starts are part of it too.
_of_this_process: list[RunningJob] = []


def current_job() -> RunningJob:
    """The job that the calling code is part of."""
    if job := _current.get(None) or next(iter(_of_this_process), None):
        return job
    raise RuntimeError("current_job() works only inside a job.")


@contextmanager
def running(job: RunningJob, reporter: Reporter, *, owns_process: bool) -> Iterator[None]:
    token = _current.set(job)
    _reporters[job] = reporter
    _of_this_process[:] = [job] if owns_process else []
    try:
        yield
    finally:
        _of_this_process.clear()
        _reporters.pop(job, None)
        _current.reset(token)
