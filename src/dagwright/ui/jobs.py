"""The offloaded jobs that a reader may see."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta

from pydantic_core import from_json

from dagwright.offload.history import IN_FLIGHT, OffloadedJob, StrayResult, list_jobs, list_stray_results
from dagwright.offload.mailbox.pages import PREVIEW_CHARACTERS
from dagwright.offload.protocol import Status, read_result
from dagwright.secrets.redaction import Redactor
from dagwright.ui.view import Reader, narrowed

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_EXPLANATIONS = {
    "timed out": "No result came before the deadline.",
    "abandoned": "The task stopped waiting before a result came.",
}


@dataclass(frozen=True)
class ShownJob:
    """All its text is masked. `result` is the job's data, which is the task's XCom."""

    job: OffloadedJob
    result: str | None = None
    error: str | None = None
    traceback: str | None = None
    is_withheld: bool = False

    @property
    def is_in_flight(self) -> bool:
        return self.job.state in IN_FLIGHT

    @property
    def took(self) -> timedelta | None:
        return self.job.answered_at - self.job.submitted_at if self.job.answered_at else None


def read_jobs(reader: Reader, wanted: Collection[str] | None) -> list[OffloadedJob]:
    """Not yet fit to show. Those in flight come first, then the newest."""
    jobs = list_jobs(narrowed(reader, wanted))
    allowed = reader.with_tasks({job.dag_id for job in jobs})
    return [job for job in jobs if job.dag_id in allowed]


def show_jobs(jobs: list[OffloadedJob], reader: Reader, redactor: Redactor) -> list[ShownJob]:
    allowed = reader.with_results({job.dag_id for job in jobs})
    return [_shown(job, job.dag_id in allowed, redactor) for job in jobs]


def read_strays(reader: Reader, redactor: Redactor, limit: int) -> list[StrayResult]:
    strays = list_stray_results(limit) if reader.reads_everything() else []
    return [replace(each, problem=redactor.text(each.problem), body=redactor.document(each.body)) for each in strays]


def short_duration(duration: timedelta) -> str:
    """The two largest units, as in `2h 5m`."""
    seconds = max(0.0, duration.total_seconds())
    if seconds < 10:
        return f"{seconds:.1f}s"
    largest = next(index for index, (_, size) in enumerate(_UNITS) if seconds >= size)
    parts = []
    for unit, size in _UNITS[largest : largest + 2]:
        number, seconds = divmod(seconds, size)
        parts += [f"{number:.0f}{unit}"] if number else []
    return " ".join(parts)


def _shown(job: OffloadedJob, with_result: bool, redactor: Redactor) -> ShownJob:
    clean = replace(
        job, request=redactor.document(job.request), queue_url=redactor.text(job.queue_url), result=None, problem=None
    )
    shown = ShownJob(clean, error=redactor.text(job.problem) if job.problem else _EXPLANATIONS.get(job.state))
    if job.result is None:
        return shown
    if not with_result:
        return replace(shown, is_withheld=True)
    try:
        # Only the start of a large result is kept, and a success's status comes after its data.
        document = from_json(job.result, allow_partial="trailing-strings")
        result = read_result(json.dumps(document))
    except (ValueError, RecursionError):
        return replace(shown, result=redactor.text(job.result))
    cut = " …" if len(job.result) >= PREVIEW_CHARACTERS else ""
    if job.state == "succeeded" or result.status == Status.SUCCESS:
        return replace(shown, result=redactor.document(json.dumps(document.get("data"))) + cut)
    if cut and "metadata" not in document:
        return replace(shown, result=redactor.text(job.result) + cut)
    error = redactor.text(result.message or "The worker gave no reason.")
    traceback = result.traceback and redactor.text(result.traceback) + cut
    return replace(shown, error=f"{error} (status {result.status})", traceback=traceback)
