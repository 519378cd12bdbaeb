"""Offloaded jobs, in flight and recent, read from Airflow's metadata database."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import chain
from typing import Literal

from dagwright.compat.database import asset_rows
from dagwright.offload.mailbox.pages import ASSET_NAME, PAGE_PREFIX, Entry, JobEntry, ResultEntry, job_key, read_entries
from dagwright.offload.protocol import Status
from dagwright.offload.trigger_messages import preview
from dagwright.secrets.encryption import decrypt

State = Literal["sending", "waiting", "succeeded", "failed", "refused", "timed out", "abandoned"]
IN_FLIGHT: tuple[State, ...] = ("sending", "waiting")
_WITHHELD = "No task took the result, and it is not shown, as it may repeat a secret of the request."


@dataclass(frozen=True)
class OffloadedJob:
    """`request` and `result` are users' text, masked and cut short. `abandoned` means that the task moved on."""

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

    @property
    def age(self) -> timedelta:
        return datetime.now(timezone.utc) - self.submitted_at


@dataclass(frozen=True)
class StrayResult:
    """A message from the result queue that answers no known job. It belongs to no DAG, so show it to admins only."""

    message_id: str
    received_at: datetime
    problem: str
    body: str


def list_jobs(dag_ids: Collection[str] | None) -> list[OffloadedJob]:
    """The jobs of these DAGs, or of all for None: those in flight first, then the newest."""
    visible = None if dag_ids is None else set(dag_ids)
    jobs: dict[str, list[JobEntry]] = {}
    answers: dict[str, ResultEntry] = {}
    shown: dict[str, str] = {}
    for entry in sorted(_entries(), key=lambda entry: entry.at):
        if isinstance(entry, ResultEntry):
            if entry.shown_for:
                shown[entry.shown_for] = entry.body
            for name in entry.answers:
                answers.setdefault(name, entry)
        elif visible is None or entry.owner.dag_id in visible:
            jobs.setdefault(entry.owner.key, []).append(entry)
    with asset_rows(ASSET_NAME) as rows:
        unfinished = {job_key(each.instance_id, each.number) for each in rows.unfinished_tries()}
    listed = [
        _describe(entries, _first_result(entries, answers), key in unfinished, shown.get(key))
        for key, entries in jobs.items()
    ]
    return sorted(listed, key=lambda job: (job.state in IN_FLIGHT, job.submitted_at), reverse=True)


def list_stray_results(limit: int = 1000) -> list[StrayResult]:
    """Malformed results and those for unknown jobs, newest first."""
    entries = list(_entries())
    known = {name for entry in entries if isinstance(entry, JobEntry) for name in (entry.message_id, entry.owner.key)}
    strays = {
        entry.id: StrayResult(
            entry.id, _moment(entry.at), entry.problem or "It answers no known job.", preview(entry.body)
        )
        for entry in entries
        if isinstance(entry, ResultEntry) and (entry.problem or (entry.answers and known.isdisjoint(entry.answers)))
    }
    return sorted(strays.values(), key=lambda stray: stray.received_at, reverse=True)[:limit]


def _entries() -> Iterator[Entry]:
    with asset_rows(ASSET_NAME) as rows:
        for entry in chain.from_iterable(map(read_entries, rows.values(PAGE_PREFIX))):
            if entry is not None:
                text = decrypt(getattr(entry, entry.TEXT))
                setattr(entry, entry.TEXT, "(encrypted with a Fernet key that is gone)" if text is None else text)
                yield entry


def _first_result(entries: list[JobEntry], answers: dict[str, ResultEntry]) -> ResultEntry | None:
    names = [entries[0].owner.key, *(entry.message_id for entry in entries)]
    return min((answers[name] for name in names if name in answers), key=lambda result: result.at, default=None)


def _describe(entries: list[JobEntry], result: ResultEntry | None, is_awaited: bool, shown: str | None) -> OffloadedJob:
    last, owner = entries[-1], entries[-1].owner
    state: State
    if result is not None and result.at <= last.deadline:
        state = "succeeded" if result.status == Status.SUCCESS else "failed"
    elif last.refused:
        state = "refused"
    elif _moment(last.deadline) < datetime.now(timezone.utc):
        state = "timed out"
    elif not is_awaited:
        state = "abandoned"
    else:
        state = "waiting" if any(entry.message_id for entry in entries) else "sending"
    if result and not any(entry.has_secrets for entry in entries):
        shown = result.body
    is_withheld = result is not None and shown is None and not is_awaited
    return OffloadedJob(
        dag_id=owner.dag_id,
        run_id=owner.run_id,
        task_id=owner.task_id,
        map_index=owner.map_index,
        try_number=owner.try_number,
        name=last.name,
        key=owner.key,
        queue_url=last.queue_url,
        state=state,
        submitted_at=_moment(entries[0].at),
        answered_at=_moment(result.at) if result else None,
        deadline=_moment(last.deadline),
        request=last.request,
        result=None if shown is None else preview(shown),
        problem=_WITHHELD if is_withheld else last.problem,
    )


def _moment(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, timezone.utc)
