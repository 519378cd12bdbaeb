"""The offloaded jobs that a reader may see."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from dagwright.offload.history import (
    IN_FLIGHT,
    OffloadedJob,
    State,
    StrayResult,
    dags_with_jobs,
    find_jobs,
    list_stray_results,
)
from dagwright.offload.job import is_stream
from dagwright.secrets.redaction import Redactor
from dagwright.ui.view import Reader


@dataclass(frozen=True)
class ShownJob:
    """All its text is masked. `is_withheld` says that it has a result or output that the reader may not see."""

    job: OffloadedJob
    is_withheld: bool

    @property
    def is_in_flight(self) -> bool:
        return self.job.state in IN_FLIGHT

    @property
    def took(self) -> timedelta | None:
        return self.job.answered_at - self.job.submitted_at if self.job.answered_at else None

    @property
    def error(self) -> str | None:
        job = self.job
        if job.state == "failed" and job.status and not self.is_withheld:
            return f"{job.error or job.problem or 'The worker gave no reason.'} (status {job.status})"
        return job.problem


def read_jobs(
    reader: Reader, redactor: Redactor, wanted: Collection[str] | None, **search: Any
) -> tuple[dict[State, int], list[ShownJob]]:
    """The counts by state, and the jobs, for the arguments of `find_jobs`."""
    known = dags_with_jobs()
    found = find_jobs(reader.with_tasks(known if wanted is None else known.intersection(wanted)), **search)
    allowed = reader.with_results({job.dag_id for job in found.jobs})
    return found.counts, [shown_job(job, job.dag_id in allowed, redactor) for job in found.jobs]


def read_strays(reader: Reader, redactor: Redactor, limit: int) -> list[StrayResult]:
    strays = list_stray_results(limit)
    if strays and not reader.reads_everything():
        return []
    return [replace(each, problem=redactor.text(each.problem), body=redactor.document(each.body)) for each in strays]


def shown_job(job: OffloadedJob, with_results: bool, redactor: Redactor) -> ShownJob:
    def text(value: str | None) -> str | None:
        return redactor.text(value) if value and with_results else None

    if is_stream(job.key) and job.name.startswith("dbt."):
        # Its request holds `env`, which Airflow never shows, and it succeeds once it has passed on a failure too.
        job = replace(job, request="(not shown for dbt)", result=job.result and "(dbt ended. Its task has the outcome)")
    masked = replace(
        job,
        request=redactor.document(job.request),
        queue_url=redactor.text(job.queue_url),
        problem=job.problem and redactor.text(job.problem),
        result=redactor.document(job.result) if job.result and with_results else None,
        error=text(job.error),
        traceback=text(job.traceback),
        progress_message=text(job.progress_message),
        output=text(job.output) or "",
    )
    return ShownJob(masked, not with_results and any((job.result, job.error, job.progress_message, job.output)))
