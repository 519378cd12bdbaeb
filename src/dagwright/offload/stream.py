"""Lets a running task send a job, read its events while it runs, and cancel it.

The task records the job in the ledger and sends it. Triggerers put its messages there, numbered, and the task reads
them in order. They cancel the job if the task's try ends first.
"""

import logging
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dagwright.compat.asset_state import AssetState, AssetStateError, runs_inline
from dagwright.offload.background import retrying
from dagwright.offload.closing import describe_cancellation
from dagwright.offload.deployment import connect_queue, open_store, read_settings, sendable
from dagwright.offload.job import Job
from dagwright.offload.job_log import JobLog
from dagwright.offload.ledger import records as rows
from dagwright.offload.ledger.details import new_record
from dagwright.offload.protocol import Result, Status, Update, read_result
from dagwright.offload.queues import SQS_LIMITS, QueueError, Refused, Unavailable, check_url, public_url
from dagwright.offload.receiver import HIDE_SECONDS
from dagwright.offload.trigger_messages import decrypted, make_job

if TYPE_CHECKING:
    from dagwright.offload.ledger.access import Ledger

log = logging.getLogger(__name__)


def can_cancel(queue_url: str | None = None) -> bool:
    settings = read_settings()
    return check_url(settings.request_url(queue_url)).carries_cancellations or bool(settings.store_url)


def send_job(
    context: Any,
    name: str,
    data: Any,
    *,
    queue_url: str | None = None,
    aws_conn_id: str | None = None,
    timeout: float = 86400,
    secrets: Iterable[str] = (),
) -> "JobStream":
    """Raises `SettingError` or `QueueError`. `secrets` are masked, besides those that Dagwright finds in the data."""
    stream_id = uuid.uuid4().hex[:12]
    # A group of its own, or on a FIFO queue one long job would hold up all others of its name.
    routing = {"queue_url": queue_url, "aws_conn_id": aws_conn_id, "stream_id": stream_id, "group": stream_id}
    stream = JobStream(make_job(context["ti"], time.time() + timeout, job=name, data=data, known=secrets, **routing))
    stream.send()
    return stream


class JobStream:
    """`result` is set once `poll` has returned all of the job's events. Its message and traceback are masked."""

    def __init__(self, job: Job) -> None:
        self.result: Result | None = None
        self._job = job
        self._settings = read_settings()
        self._url = self._settings.request_url(job.queue_url)
        self._conn_id = job.aws_conn_id or self._settings.aws_conn_id
        # Opened now, since a signal's handler may cancel, and must not ask Airflow for a connection.
        self._queue, self._store = connect_queue(self._url, self._conn_id), open_store()
        self._state = AssetState(rows.ASSET_NAME)
        self._log = JobLog(log, job)
        self._ledger = _inline_ledger()
        self._position = 0
        self._last: Update | None = None
        self._cancellation: str | None = None

    @property
    def key(self) -> str:
        return self._job.key

    def send(self) -> None:
        job = self._job = sendable(self._job)
        record = replace(new_record(job, self._url), state="waiting")
        try:
            self._state.set(rows.JOB + job.key, record.dump())
        except AssetStateError as error:
            raise Refused(f"A triggerer with [dagwright] result_queue_url must be running. {error}") from None

        def send() -> str:
            (outcome,) = self._queue.send([job.message(self._store.url if self._store else None)])
            if isinstance(outcome, QueueError):
                raise outcome
            return outcome

        try:
            message_id = retrying(send, min(300, job.deadline - time.time()))
        except Refused as refusal:
            refused = replace(record, state="refused", problem=self._log.masked(str(refusal)))
            self._state.set(rows.JOB + job.key, refused.dump())
            raise
        self._log.info(f"Sent job {job.name} to {public_url(self._url)} as message {message_id}, with key {job.key}")

    def poll(self) -> list[Any]:
        """The next events, without gaps or repeats, of the first delivery that was heard from. It does not wait.

        At the job's deadline it cancels the job and raises `TimeoutError`.
        """
        events: list[Any] = []
        if self._ledger and self.result is None:
            self._receive(self._ledger)
        while self.result is None and (found := self._next()):
            update = found.update
            if update and (self._last or update).delivery == update.delivery and update.sequence == self._position - 1:
                self._last = update
                self._log.update(update)
                events += update.events
            if found.status != Status.UNFINISHED:
                self.result = self._final(found)
        if self.result is None and not events and time.time() > self._job.deadline:
            raise TimeoutError(f"No result of job {self._job.name} came in time. {self.cancel()}")
        return events

    def cancel(self) -> str:
        """Say what becomes of the job, or nothing if it has succeeded. This talks only to the queue or the store."""
        # A failure may be the answer to a second delivery, while the first one still runs.
        if (self.result and self.result.status == Status.SUCCESS) or self._cancellation:
            return self._cancellation or ""
        carrier = self._queue if check_url(self._url).carries_cancellations else self._store
        try:
            if carrier:
                carrier.cancel([self.key])
        except QueueError as error:
            return describe_cancellation(self._job.name, False, False, error, None)
        obstacle = self._last.obstacle if self._last else None
        self._cancellation = describe_cancellation(
            self._job.name, bool(carrier), self._last is not None, None, obstacle
        )
        return self._cancellation

    def _next(self) -> Result | None:
        row = f"{rows.EVENT}{self.key}/{self._position}"
        try:
            if (stored := self._state.get(row)) is None:
                return None
        except AssetStateError as error:
            self._log.delayed(error)
            return None
        found = read_result(decrypted(stored))
        self._position += 1
        with suppress(AssetStateError):  # A triggerer deletes what is left.
            self._state.delete(row)
        return found

    def _final(self, result: Result) -> Result:
        if result.stored and (store := self._store):
            result = read_result(retrying(lambda: store.get("results", self.key)))
        message, traceback = (text and self._log.masked(text) for text in (result.message, result.traceback))
        return replace(result, message=message, traceback=traceback)

    def _receive(self, ledger: "Ledger") -> None:
        conn_id = self._settings.aws_conn_id or self._job.aws_conn_id
        results = connect_queue(self._settings.required("result_queue_url"), conn_id)
        try:
            if messages := results.receive(SQS_LIMITS.batch, wait=0, hide=HIDE_SECONDS):
                with ledger.changing() as transaction:
                    transaction.receive(messages)
                results.delete(messages)
        except Unavailable as error:
            self._log.delayed(error)


def _inline_ledger() -> "Ledger | None":
    """`dag.test()` has no triggerer, but it has the database, so the task does that part too."""
    if not runs_inline():
        return None
    from dagwright.offload.ledger.access import Ledger

    with (ledger := Ledger()).changing():  # The first change makes the asset.
        return ledger
