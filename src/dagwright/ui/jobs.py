"""The offloaded jobs that a reader may see."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta

from dagwright.offload.history import IN_FLIGHT, OffloadedJob, StrayResult, list_jobs, list_stray_results
from dagwright.secrets.redaction import Redactor
from dagwright.ui.view import Reader, narrowed

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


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
    texts = {"error": None, "traceback": None, "progress_message": None, "output": ""}
    shown = ShownJob(replace(clean, **texts), error=job.problem and redactor.text(job.problem))  # type: ignore[arg-type]
    if job.status is None:
        return shown
    if not with_result:
        return replace(shown, is_withheld=True)
    if job.state == "succeeded":
        return replace(shown, result=job.result and redactor.document(job.result))
    error = f"{redactor.text(job.error or 'The worker gave no reason.')} (status {job.status})"
    return replace(shown, error=error, traceback=job.traceback and redactor.text(job.traceback))
