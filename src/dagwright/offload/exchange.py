"""Sees jobs through from request to result. Each triggerer has one exchange, in its main process."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from dagwright.common.threads import in_thread, within
from dagwright.offload.background import pauses, spawn
from dagwright.offload.closing import Closer
from dagwright.offload.job import PREVIEW_CHARACTERS, Job
from dagwright.offload.job_log import JobLog
from dagwright.offload.ledger.records import JobRecord, Route
from dagwright.offload.ledger.writer import Writer
from dagwright.offload.queues import Incoming, Refused, limits_of, public_url
from dagwright.offload.receiver import HIDE_SECONDS, Receiver
from dagwright.offload.sender import Sender
from dagwright.offload.settings import Settings

if TYPE_CHECKING:
    from dagwright.offload.deployment import Connections
    from dagwright.offload.ledger.access import Ledger, News, Survey

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 1
_SHORTEST_PAUSE = 0.05
_TASK_CHECK_SECONDS = 2
# A triggerer that dies with an update in its hands delays that update for this long.
_OVERTAKEN_SECONDS = HIDE_SECONDS + 5
_CANCEL_SECONDS = 5
_END_TRIES = 12
_STORE_SWEEP_SECONDS = 86400


@dataclass(frozen=True)
class Answer:
    """A result's body, or None if it was pushed. The task still waited at `checked_at`, a monotonic time."""

    body: str | None
    checked_at: float


@dataclass(eq=False)
class _Waiter:
    job: Job
    url: str
    route: Route | None
    log: JobLog
    ending: asyncio.Future[Answer | None]
    is_recorded: bool = False
    message_id: str | None = None
    answered_at: float | None = None


class Exchange:
    def __init__(self, settings: Settings, ledger: Ledger, connections: Connections) -> None:
        self.settings = settings
        self._ledger, self._connections = ledger, connections
        self._changed = asyncio.Event()
        self._write = Writer(ledger, settings.poke_interval_result_collect_secs, self._changed.set, self._warn).write
        self._senders: dict[tuple[str, str | None], Sender] = {}
        self._receivers: dict[str | None, Receiver] = {}
        self._waiters: set[_Waiter] = set()
        # The connection of each live job, whichever triggerer has it.
        self._conn_ids: dict[str, str | None] = {}
        self._closer = Closer(settings, ledger, self._write, connections, self._not_cancelled_yet)
        self._own_log = JobLog(log)
        self._watching = spawn(self._watch())

    async def run(self, job: Job, route: Route | None, task_log: Any) -> Answer | None:
        """Send the job, unless the ledger knows that it was sent, and log its output until it ends.

        The result is pushed along the `route`, if there is one and it can be. None means that the task has moved on.
        Raises `Refused`, `SettingError`, `FormatError`, or `asyncio.TimeoutError` at the deadline.
        """
        url = self.settings.request_url(job.queue_url)
        waiter = _Waiter(job, url, route, JobLog(task_log, job), asyncio.get_running_loop().create_future())
        self._waiters.add(waiter)
        try:
            return await asyncio.wait_for(self._run(waiter), job.deadline - time.time())
        except asyncio.TimeoutError:
            # The task's log should say what became of the job.
            self._closer.close([job.key])
            waiter.is_recorded = True
            await asyncio.wait([waiter.ending], timeout=_CANCEL_SECONDS)
            # The ledger says who was first, the result or the deadline.
            if waiter.ending.done() and (answer := waiter.ending.result()):
                return answer
            raise
        finally:
            self._waiters.remove(waiter)

    async def end_task(self, key: str) -> Answer | None:
        """Mark successful the task whose trigger has stored this job's result. None if that could not be done."""
        backoff = pauses(_SURVEY_SECONDS)
        for _ in range(_END_TRIES):
            if await self._write("end_tasks", key):
                return Answer(None, time.monotonic())
            await asyncio.sleep(next(backoff))
        return None

    async def finish(self) -> None:
        for receiver in self._receivers.values():
            await receiver.finish()

    async def _run(self, waiter: _Waiter) -> Answer | None:
        job = waiter.job
        record: JobRecord | None = await self._write("open_jobs", (job, waiter.url, waiter.route))
        if record is None:
            await self._closer.discard([job.key] if job.is_stored else [], "requests")
            return None
        waiter.is_recorded, self._conn_ids[job.key] = True, job.aws_conn_id
        if record.state != "sending":
            waiter.message_id = next(iter(record.message_ids), None)
            waiter.log.info(f"Reattached to job {job.name}, with key {job.key}")
            self._changed.set()
            return await asyncio.shield(waiter.ending)
        sending: asyncio.Future[Any] = asyncio.ensure_future(self._send(waiter))
        try:
            # The task may move on while its queue is down, and the request is then withdrawn.
            await asyncio.wait([sending, waiter.ending], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                sending.result()
        finally:
            sending.cancel()
        return await asyncio.shield(waiter.ending)

    async def _send(self, waiter: _Waiter) -> None:
        job, delayed = waiter.job, False

        def note(error: Exception, state: str) -> Awaitable[None]:
            return self._write("note_unsent", (job.key, waiter.log.masked(str(error))[:PREVIEW_CHARACTERS], state))

        def on_delay(error: Exception) -> None:
            nonlocal delayed
            waiter.log.delayed(error)
            if not delayed:
                delayed = True
                note(error, "sending")

        try:
            await self._receiver(job.aws_conn_id).check()
            store = await self._connections.store()
            sender = self._sender(waiter.url, job.aws_conn_id or self.settings.aws_conn_id)
            # However long batches may wait to fill, most of the job's time is left to the job.
            patience = (job.deadline - time.time()) / 4
            waiter.message_id = await sender.send(job.message(store.url if store else None), on_delay, patience)
        except Refused as refusal:
            await note(refusal, "refused")
            raise
        self._write("note_sent", (job.key, waiter.message_id))
        place = f"{public_url(waiter.url)} as message {waiter.message_id}"
        waiter.log.info(f"Sent job {job.name} to {place}, with key {job.key}")

    async def _store_results(self, messages: list[Incoming]) -> None:
        unwanted = await asyncio.gather(*(self._write("receive", message) for message in messages))
        await self._closer.discard_answered([key for key in unwanted if key])

    async def _watch(self) -> None:
        checks_at = 0.0
        while True:
            self._changed.clear()
            if checks_tasks := time.monotonic() >= checks_at:
                checks_at = time.monotonic() + _TASK_CHECK_SECONDS
            began = time.monotonic()
            try:
                await self._survey(checks_tasks)
            except Exception as error:
                self._warn(error)
            # In a burst something changes all the time, and surveys should take a small part of it.
            await asyncio.sleep(min(max(_SHORTEST_PAUSE, 3 * (time.monotonic() - began)), _SURVEY_SECONDS / 2))
            with contextlib.suppress(asyncio.TimeoutError):
                pause = min(_SURVEY_SECONDS, self.settings.poke_interval_result_collect_secs)
                await within(self._changed.wait(), pause)

    async def _survey(self, checks_tasks: bool) -> None:
        waiters = [waiter for waiter in self._waiters if waiter.is_recorded and not waiter.ending.done()]
        awaited = {waiter.job.key for waiter in waiters}
        survey = await in_thread(partial(self._ledger.survey, awaited, checks_tasks=checks_tasks))
        self._closer.close(survey.ended)
        told = (self._tell(each, survey.news[each.job.key], survey) for each in waiters if each.job.key in survey.news)
        if logged := [row for rows in told for row in rows]:
            await self._write("forget_updates", logged)
        if unknown := survey.live - self._conn_ids.keys():
            records = await in_thread(partial(self._ledger.records, unknown))
            self._conn_ids |= {record.key: record.aws_conn_id for record in records}
        self._conn_ids = {key: conn_id for key, conn_id in self._conn_ids.items() if key in survey.live}
        for conn_id in set(self._conn_ids.values()):
            self._receiver(conn_id).keep_running()

    def _tell(self, waiter: _Waiter, news: News, survey: Survey) -> Collection[str]:
        """Returns the rows of the updates that were logged."""
        if waiter not in self._waiters:
            return ()
        if news.result is not None:
            waiter.answered_at = waiter.answered_at or survey.at
        is_complete = news.is_complete or survey.at > (waiter.answered_at or survey.at) + _OVERTAKEN_SECONDS
        updates = news.updates | (news.overtaking if is_complete else {})
        for update in updates.values():
            waiter.log.update(update)
        if news.is_lost and time.time() < waiter.job.deadline:
            self._write("open_jobs", (waiter.job, waiter.url, waiter.route))
            if waiter.message_id:
                self._write("note_sent", (waiter.job.key, waiter.message_id))
        elif news.is_gone:
            waiter.log.ended(news.state, news.problem)
            waiter.ending.set_result(Answer(None, survey.at) if news.is_pushed else None)
        elif isinstance(news.result, Refused):
            waiter.ending.set_exception(news.result)
        elif news.result is not None and is_complete:
            waiter.ending.set_result(Answer(news.result, survey.at))
        return updates

    async def keep_tidy(self, interval: float) -> None:
        """For a triggerer. The first cleanup also upgrades what an earlier release has left."""
        sweeps_at = 0.0
        while True:
            try:
                await in_thread(partial(self._ledger.clean_up, self.settings.history_secs))
                self._changed.set()
                if time.monotonic() >= sweeps_at and (store := await self._connections.store()):
                    sweeps_at = time.monotonic() + _STORE_SWEEP_SECONDS
                    survey = await in_thread(partial(self._ledger.survey, (), checks_tasks=False))
                    await in_thread(partial(store.sweep, survey.live))
            except Exception as error:
                log.warning("Dagwright could not clean up after offloaded jobs: %s", self._ledger.explain(error))
            await asyncio.sleep(interval)

    def _not_cancelled_yet(self, keys: Collection[str], error: Exception) -> None:
        self._own_log.delayed(error)
        for waiter in self._waiters:
            if waiter.job.key in keys:
                waiter.log.not_cancelled_yet(error)

    def _warn(self, error: Exception) -> None:
        reason = f"The ledger of offloaded jobs is out of reach: {self._ledger.explain(error)}"
        for each in (self._own_log, *(waiter.log for waiter in self._waiters)):
            each.delayed(reason)

    def _sender(self, url: str, conn_id: str | None) -> Sender:
        if (url, conn_id) not in self._senders:
            self._senders[url, conn_id] = Sender(
                partial(self._connections.queue, url, conn_id),
                size=self.settings.max_task_requests,
                linger=self.settings.queue_wait_threshold_secs,
                senders=self.settings.max_runs_dag_task_queuer,
                longest_pause=self.settings.poke_interval_task_collect_secs,
                limits=limits_of(url),
            )
        return self._senders[url, conn_id]

    def _receiver(self, of_job: str | None) -> Receiver:
        conn_id = self.settings.aws_conn_id or of_job

        def on_delay(error: Exception) -> None:
            self._own_log.delayed(error)
            for waiter in self._waiters:
                if (self.settings.aws_conn_id or waiter.job.aws_conn_id) == conn_id:
                    waiter.log.delayed(error)

        if conn_id not in self._receivers:
            self._receivers[conn_id] = Receiver(
                partial(self._connections.queue, self.settings.required("result_queue_url"), conn_id),
                self._store_results,
                on_delay,
                receivers=self.settings.max_runs_dag_job_collector,
                longest_pause=self.settings.poke_interval_result_collect_secs,
            )
        return self._receivers[conn_id]
