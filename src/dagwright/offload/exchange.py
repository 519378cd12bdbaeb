"""Sends a job and waits for its result. All the jobs of a triggerer share one exchange."""

from __future__ import annotations

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from dagwright.offload.background import pauses
from dagwright.offload.mailbox.client import Mailbox
from dagwright.offload.mailbox.journal import Journal, Position
from dagwright.offload.mailbox.pages import PREVIEW_CHARACTERS, JobEntry, JournalError, Owner, ResultEntry, preview
from dagwright.offload.protocol import request_message
from dagwright.offload.queues import Queue, Refused, check_url, is_embedded
from dagwright.offload.receiver import Receiver
from dagwright.offload.sender import Sender
from dagwright.offload.settings import SettingError, Settings, variable_name
from dagwright.secrets.redaction import Redactor

_WARN_SECONDS = 60


@dataclass(frozen=True)
class Job:
    """`preview` is the start of the body, with its `secrets` masked. `deadline` is a Unix time."""

    owner: Owner
    name: str
    body: str
    preview: str
    deadline: float
    queue_url: str | None = None
    aws_conn_id: str | None = None
    group: str | None = None
    secrets: Sequence[str] = ()


class Exchange:
    def __init__(
        self, settings: Settings, journal: Journal, open_queue: Callable[[str, str | None], Awaitable[Queue]]
    ) -> None:
        """`open_queue` takes a URL and a connection id. It is called for every use of a queue."""
        self.settings = settings
        self._open_queue = open_queue
        self.mailbox = Mailbox(journal, settings.poke_interval_result_collect_secs)
        self._senders: dict[tuple[str, str | None], Sender] = {}
        self._receivers: dict[str | None, Receiver] = {}

    async def run(self, job: Job, log: Any) -> str:
        """Return the result's body. Send the job first, unless the journal knows that it was sent.

        Raises `Refused`, `SettingError`, `JournalError`, or `asyncio.TimeoutError` at the deadline.
        """
        return await asyncio.wait_for(self._run(job, log), job.deadline - time.time())

    async def _run(self, job: Job, log: Any) -> str:
        warn = _TaskWarnings(log)
        receiver = self._receiver(self.settings.aws_conn_id or job.aws_conn_id)
        async with receiver.running(warn):
            await self.mailbox.refresh(warn)
            journal, key = self.mailbox.journal, job.owner.key
            if message_ids := journal.message_ids(key):
                log.info("Reattached to job %s, sent as message %s", job.name, message_ids[0])
            elif journal.answer([key]):
                log.info("Reattached to job %s, which was answered before its sending was recorded", job.name)
                await self._record(job, warn)
            else:
                message_ids = [await self._send(job, receiver, warn, log)]
            place = await self.mailbox.result([*message_ids, key])
        body = await self._body(place, warn)
        if job.secrets:
            shown = ResultEntry(at=time.time(), id=key, body=preview(body, Redactor(job.secrets)), shown_for=key)
            await self.mailbox.record([shown], warn)
        return body

    async def _body(self, place: Position, warn: _TaskWarnings) -> str:
        backoff = pauses(self.settings.poke_interval_result_collect_secs)
        while True:
            try:
                return await self.mailbox.journal.body(place)
            except JournalError:
                raise
            except Exception as error:
                warn(error)
                await asyncio.sleep(next(backoff))

    async def _send(self, job: Job, receiver: Receiver, warn: _TaskWarnings, log: Any) -> str:
        url = self._request_url(job)
        message = request_message(
            job.name, job.body, key=job.owner.key, deadline=job.deadline, group=job.group, secrets=job.secrets
        )
        record = partial(self._record, job, warn)
        delayed = False

        def problem(error: Exception) -> str:
            return Redactor(job.secrets).text(str(error))[:PREVIEW_CHARACTERS]

        def on_delay(error: Exception) -> None:
            nonlocal delayed
            warn(error)
            if not delayed:
                delayed = True
                record(problem=problem(error))

        try:
            await receiver.check()
            sender = self._sender(url, job.aws_conn_id or self.settings.aws_conn_id)
            # However long batches may wait to fill, most of the job's time is left to the job.
            message_id = await sender.send(message, on_delay, patience=(job.deadline - time.time()) / 4)
        except Refused as refusal:
            await record(problem=problem(refusal), refused=True)
            raise
        await record(message_id=message_id)
        log.info("Sent job %s to %s as message %s, with key %s", job.name, url, message_id, job.owner.key)
        return message_id

    def _record(self, job: Job, warn: _TaskWarnings, **facts: Any) -> asyncio.Future[None]:
        entry = JobEntry(
            at=time.time(),
            owner=job.owner,
            name=job.name,
            queue_url=self._request_url(job),
            request=job.preview,
            deadline=job.deadline,
            has_secrets=bool(job.secrets),
            **facts,
        )
        return self.mailbox.record([entry], warn)

    def _request_url(self, job: Job) -> str:
        url = job.queue_url or self._required("request_queue_url")
        check_url(url)
        results = self._required("result_queue_url")
        if url == results:
            raise SettingError(f"Requests and results need separate queues, but both are {url}.")
        if is_embedded(results) and not is_embedded(url):
            raise SettingError(
                f"The workers of {url} cannot answer on the embedded queue. Set [dagwright] result_queue_url to theirs."
            )
        return url

    def _required(self, key: str) -> str:
        if not (value := getattr(self.settings, key)):
            raise SettingError(f"No queue is configured. Set [dagwright] {key}, or {variable_name(key)}.")
        return str(value)

    def _sender(self, url: str, conn_id: str | None) -> Sender:
        if (url, conn_id) not in self._senders:
            self._senders[url, conn_id] = Sender(
                partial(self._open_queue, url, conn_id),
                size=self.settings.max_task_requests,
                linger=self.settings.queue_wait_threshold_secs,
                senders=self.settings.max_runs_dag_task_queuer,
                longest_pause=self.settings.poke_interval_task_collect_secs,
            )
        return self._senders[url, conn_id]

    def _receiver(self, conn_id: str | None) -> Receiver:
        if conn_id not in self._receivers:
            self._receivers[conn_id] = Receiver(
                partial(self._open_queue, self._required("result_queue_url"), conn_id),
                self.mailbox,
                receivers=self.settings.max_runs_dag_job_collector,
                longest_pause=self.settings.poke_interval_result_collect_secs,
            )
        return self._receivers[conn_id]


class _TaskWarnings:
    """Tells one task's log of shared trouble, at most once a minute."""

    def __init__(self, log: Any) -> None:
        self._log = log
        # The triggerer finds a line's task in the context.
        self._context = contextvars.copy_context()
        self._quiet_until = 0.0

    def __call__(self, error: Exception) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _WARN_SECONDS
            self._context.run(self._log.warning, "Trying again after: %s", str(error))
