"""Waits for one task's job in the triggerer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from dagwright.compat.asset_state import AssetState, AssetStateError
from dagwright.compat.late_reports import before_resuming
from dagwright.compat.triggers import BaseTrigger, QuietEvent, TaskSuccessEvent, TriggerEvent, find_unstorable
from dagwright.offload.background import pauses
from dagwright.offload.deployment import current_exchange, current_xcoms
from dagwright.offload.exchange import Job
from dagwright.offload.fast_path import resolve_arguments, take_context
from dagwright.offload.mailbox.pages import ASSET_NAME, JournalError
from dagwright.offload.protocol import Status, read_result
from dagwright.offload.queues import Refused
from dagwright.offload.settings import SettingError
from dagwright.offload.trigger_messages import (
    JobOrder,
    JobOutcome,
    decode_message,
    encode_message,
    is_in_mailbox,
    make_job,
)
from dagwright.secrets.encryption import is_encrypted
from dagwright.secrets.logs import redact

_LONGEST_PAUSE = 10


class OffloadTrigger(BaseTrigger):
    """Ends the task itself only on a plain success. All else goes to a worker, with its callbacks and its log."""

    def __init__(self, order: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._order = order
        self._context: dict[str, Any] | None = {}

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"order": self._order}

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        self._context = take_context(self, context)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        event = await self._run_job()
        if not isinstance(event, TaskSuccessEvent):
            await before_resuming()
        yield event

    async def _run_job(self) -> TriggerEvent:
        store, text = AssetState(ASSET_NAME), self._order
        if is_in_mailbox(text):
            text = await self._retrying(partial(store.aget, text))
        try:
            order = decode_message(JobOrder, text)
        except JournalError as error:
            return QuietEvent(payload=JobOutcome("refused", text=str(error)).to_text())
        if (job := await self._job(order)) is None:
            return QuietEvent(payload=JobOutcome("needs worker").to_text())
        # A worker that has no Fernet key could not read an encrypted outcome.
        encrypted = order.job is None or is_encrypted(text)
        # A plan may be large, and this coroutine long-lived.
        ends_task, pushes_result = order.ends_task, order.pushes_result
        del order, text
        outcome = replace(await self._exchange(job), secrets=job.secrets)
        if ends_task and outcome.outcome == "answered" and await self._succeed(outcome, pushes_result):
            return TaskSuccessEvent()
        payload, large = encode_message(outcome, job.owner.key, encrypted=encrypted)
        if large is not None:
            await self._retrying(partial(store.aset, payload, large))
        return QuietEvent(payload=payload)

    async def _retrying(self, call: Callable[[], Awaitable[Any]]) -> Any:
        backoff = pauses(_LONGEST_PAUSE)
        while True:
            try:
                return await call()
            except AssetStateError as error:
                self.log.warning("Trying again after: %s", str(error))
                await asyncio.sleep(next(backoff))

    async def _job(self, order: JobOrder) -> Job | None:
        if order.job is not None:
            return order.job
        instance: Any = self.task_instance
        context, self._context = self._context, {}
        if context is None:
            return None
        xcoms = current_xcoms()
        try:
            if instance.try_number > 1:
                await xcoms.delete_result(instance)
            arguments = await resolve_arguments(
                order.plan or {}, context, instance.map_index, partial(xcoms.pull, instance)
            )
            return make_job(instance, self.timeout_after.timestamp(), **arguments)  # type: ignore[attr-defined]
        except Exception as error:
            self.log.info("A worker will start this task, as the triggerer could not: %s", redact(repr(error)))
            return None

    async def _exchange(self, job: Job) -> JobOutcome:
        try:
            return JobOutcome("answered", job.name, await current_exchange().run(job, self.log))
        except (Refused, SettingError, JournalError) as error:
            return JobOutcome("refused", job.name, str(error))
        except asyncio.TimeoutError:
            return JobOutcome("expired", job.name)

    async def _succeed(self, outcome: JobOutcome, pushes_result: bool) -> bool:
        result = read_result(outcome.text)
        if result.status != Status.SUCCESS or (pushes_result and find_unstorable(result.data)):
            return False
        # Before Airflow 3.4 an XCom belongs to no try, so a stale trigger could overwrite a later one's.
        if current_exchange().mailbox.stalled_lately():
            return False
        instance: Any = self.task_instance
        try:
            if pushes_result and result.data is not None:
                await current_xcoms().set_result(instance, result.data)
            elif instance.try_number > 1:
                await current_xcoms().delete_result(instance)
        except Exception as error:
            self.log.info("A worker will end this task, as the triggerer could not: %s", type(error).__name__)
            return False
        self.log.info("Job %s succeeded", outcome.name)
        return True
