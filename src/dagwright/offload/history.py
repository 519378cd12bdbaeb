"""Offloaded jobs, in flight and recent, read from the ledger in Airflow's metadata database."""

import sys
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import get_args

from dagwright.compat.ledger_tables import Search, Tables
from dagwright.offload.ledger import records as rows
from dagwright.offload.ledger.access import Ledger
from dagwright.offload.ledger.details import KEY_IS_GONE, details_of
from dagwright.offload.ledger.records import ENDED, IN_FLIGHT, JobRecord, State, StrayRecord
from dagwright.offload.ledger.transaction import load_job, unfinished
from dagwright.secrets.encryption import decrypt

__all__ = [
    "IN_FLIGHT",
    "FoundJobs",
    "OffloadedJob",
    "State",
    "StrayResult",
    "dags_with_jobs",
    "find_jobs",
    "list_jobs",
    "list_stray_results",
]

_WHY: dict[State, str] = {
    "timed out": "No result came before the deadline.",
    "cancelled": "The task stopped waiting before a result came.",
    "abandoned": "The task stopped waiting before a result came.",
}


@dataclass(frozen=True)
class OffloadedJob:
    """Users' text is masked with the request's secrets, and cut short.

    `result` is the job's data as JSON, `traceback` the end of one, and `output` the job's last lines. A job whose task
    moved on is `cancelled` if a worker that heeds a cancellation was sent one, and otherwise `abandoned`.
    """

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    name: str
    key: str
    queue_url: str
    state: State
    submitted_at: datetime
    answered_at: datetime | None
    deadline: datetime
    request: str
    result: str | None
    problem: str | None
    status: int | None = None
    error: str | None = None
    traceback: str | None = None
    progress: float | None = None
    progress_message: str | None = None
    output: str = ""
    reported_at: datetime | None = None

    @property
    def age(self) -> timedelta:
        return datetime.now(timezone.utc) - self.submitted_at


@dataclass(frozen=True)
class FoundJobs:
    """`counts` has every state, whichever was asked for."""

    counts: dict[State, int]
    jobs: list[OffloadedJob]


@dataclass(frozen=True)
class StrayResult:
    """A message from the result queue that answers no known job. It belongs to no DAG, so show it to admins only."""

    message_id: str
    received_at: datetime
    problem: str
    body: str


def dags_with_jobs() -> set[str]:
    with Ledger().reading() as tables:
        return {*_tallies(tables), *tables.dag_ids(rows.JOB)}


def find_jobs(
    dag_ids: Collection[str] | None,
    *,
    state: State | None = None,
    words: Sequence[str] = (),
    task: tuple[str, str, int] | None = None,
    start: int = 0,
    limit: int = 25,
) -> FoundJobs:
    """One page of the jobs of these DAGs, or of all for None: those in flight first, then the newest.

    `task` is a run's id, a task's id and a map index. Each of the `words` must be in a job's ids, name or key.
    Only the jobs in flight and those of the page are read, and only the page's are decrypted.
    """
    counts: Counter[State] = Counter()
    # No id has such a character, and a database may refuse it.
    if not "".join([*words, *(task or ())[:2]]).isprintable():
        dag_ids, words, task = (), (), None
    with Ledger().reading() as tables:
        live = _live_jobs(tables, dag_ids, words, task)
        counts.update(record.state for record in live)
        tallies = _tallies(tables)
        chosen = [dag_id for dag_id in tallies if dag_ids is None or dag_id in dag_ids]
        past: list[str] = []
        for each in ENDED:
            if not (count := sum(tallies[dag_id].get(each, 0) for dag_id in chosen)):
                continue
            prefix = rows.past_prefix(each)
            key_start = len(prefix) + rows.STAMP_LENGTH + 1
            search = Search(None if len(chosen) == len(tallies) else chosen, task, words, key_start)
            counts[each] += tables.count(prefix, search) if task or words else count
            if state in (None, each):
                past += tables.keys(prefix, search, last=min(start + limit, count))
        places: list[tuple[bool, str, JobRecord | str]] = [(False, key.split("/")[2], key) for key in past]
        live = [job for job in live if state in (None, job.state)]
        places += [(job.state in IN_FLIGHT, rows.stamp(job.submitted_at), job) for job in live]
        page = [each[2] for each in sorted(places, key=lambda each: each[:2], reverse=True)[start : start + limit]]
        stored = tables.read(each for each in page if isinstance(each, str))
    records = [load_job(stored.get(each)) if isinstance(each, str) else each for each in page]
    return FoundJobs({each: counts[each] for each in get_args(State)}, [_describe(each) for each in records if each])


def list_jobs(dag_ids: Collection[str] | None) -> list[OffloadedJob]:
    return find_jobs(dag_ids, limit=sys.maxsize).jobs


def list_stray_results(limit: int = 1000) -> list[StrayResult]:
    """Malformed results and those for unknown jobs, newest first."""
    with Ledger().reading() as tables:
        strays = [StrayRecord.load(each) for each in tables.read(tables.keys(rows.STRAY, last=limit)).values()]
    shown = (
        StrayResult(each.message_id, _moment(each.received_at), each.problem, decrypt(each.body) or KEY_IS_GONE)
        for each in strays
    )
    return list({each.message_id: each for each in shown}.values())


def _tallies(tables: Tables) -> dict[str, dict[str, int]]:
    return {key.removeprefix(rows.TALLY): tally for key, tally in tables.read(tables.keys(rows.TALLY)).items()}


def _live_jobs(
    tables: Tables, dag_ids: Collection[str] | None, words: Sequence[str], task: tuple[str, str, int] | None
) -> list[JobRecord]:
    def is_asked_for(job: JobRecord) -> bool:
        text = " ".join([*job.owner[1:4], job.name, job.key]).casefold()
        is_visible = dag_ids is None or job.owner.dag_id in dag_ids
        return is_visible and task in (None, job.owner[2:5]) and all(word.casefold() in text for word in words)

    jobs = [job for row in tables.read(tables.keys(rows.JOB)).values() if (job := load_job(row)) and is_asked_for(job)]
    # While no triggerer runs, nobody else notices these.
    wanted = unfinished(tables, [job.key for job in jobs if job.state in IN_FLIGHT])
    for job in (job for job in jobs if job.state in IN_FLIGHT):
        if _moment(job.deadline) < datetime.now(timezone.utc):
            job.state = "timed out"
        elif job.key not in wanted:
            job.state = "abandoned"
    return jobs


def _describe(record: JobRecord) -> OffloadedJob:
    details = details_of(record)
    return OffloadedJob(
        *record.owner[1:],
        name=record.name,
        key=record.key,
        queue_url=record.queue_url,
        state=record.state,
        submitted_at=_moment(record.submitted_at),
        answered_at=_moment(record.answered_at) if record.answered_at else None,
        deadline=_moment(record.deadline),
        request=details.request,
        result=details.result,
        problem=" ".join(filter(None, [_WHY.get(record.state), record.problem])) or None,
        status=record.status,
        error=details.error,
        traceback=details.traceback,
        progress=record.progress,
        progress_message=details.progress_message,
        output=details.output,
        reported_at=_moment(record.reported_at) if record.reported_at else None,
    )


def _moment(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, timezone.utc)
