"""Hands one task's job to the exchange, and writes the job's output into the task's log until it ends."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dagwright.common.records import FormatError
from dagwright.common.threads import in_thread
from dagwright.compat.asset_state import AssetState, AssetStateError, runs_inline
from dagwright.compat.late_reports import before_resuming
from dagwright.compat.triggers import (
    HAS_XCOM_BACKEND,
    BaseTrigger,
    QuietEvent,
    TaskSuccessEvent,
    TriggerEvent,
)
from dagwright.offload.background import pauses
from dagwright.offload.deployment import sendable, trigger_services
from dagwright.offload.exchange import Answer
from dagwright.offload.fast_path import resolve_arguments, take_context
from dagwright.offload.job import Job, try_key
from dagwright.offload.ledger.records import ASSET_NAME, DONE, JOB, RESULT, Route
from dagwright.offload.protocol import read_result
from dagwright.offload.queues import Refused
from dagwright.offload.settings import SettingError
from dagwright.offload.trigger_messages import (
    JobOrder,
    JobOutcome,
    decode_message,
    encode_message,
    is_in_ledger,
    is_plain_success,
    make_job,
)
from dagwright.secrets.encryption import is_encrypted
from dagwright.secrets.logs import redact

_LONGEST_PAUSE = 10
# How long a trigger that Airflow takes away waits to hear what became of its job.
_PARTING_SECONDS = 8
_STALE_SECONDS = 10


class OffloadTrigger(BaseTrigger):
    """Usually the exchange ends or resumes the task. This trigger does so only with what could not be pushed."""

    def __init__(self, order: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._order = order
        self._context: dict[str, Any] | None = {}

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"order": self._order}

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        self._context = take_context(self, context)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        try:
            event = await self._run_job()
        except (Refused, SettingError) as error:
            event = await _resuming(JobOutcome("refused", text=str(error)).to_text())
        yield event

    async def _run_job(self) -> TriggerEvent:
        state, text = AssetState(ASSET_NAME), self._order
        if is_in_ledger(text):
            text = await self._retrying(partial(state.aget, text))
        order = decode_message(JobOrder, text)
        if (job := order.job or await self._planned_job(order.plan or {})) is None:
            return await _resuming(JobOutcome("needs worker").to_text())
        # A worker that has no Fernet key could not read an encrypted outcome.
        route = Route(order.ends_task, order.pushes_result, encrypted=order.job is None or is_encrypted(text))
        # A plan may be large, and this coroutine long-lived.
        del order, text
        try:
            body, checked_at = await self._exchange(job, route)
            if route.ends_task and await self._succeed(job, body, checked_at, route.pushes_result):
                # On Airflow 3.3 the event has the DAG's file parsed for a callback, and in a git bundle without end.
                if await trigger_services().end_task(job.key):
                    raise asyncio.CancelledError
                return TaskSuccessEvent()
            outcome = JobOutcome("answered", job.name, body, job.secrets)
        except (Refused, SettingError, FormatError) as error:
            outcome = JobOutcome("refused", job.name, str(error), job.secrets)
        except asyncio.TimeoutError:
            outcome = JobOutcome("expired", job.name)
        payload, large = encode_message(outcome, RESULT + job.key, encrypted=route.encrypted)
        if large is not None:
            await self._retrying(partial(state.aset, payload, large))
        return await _resuming(payload)

    async def _retrying(self, call: Callable[[], Awaitable[Any]]) -> Any:
        backoff = pauses(_LONGEST_PAUSE)
        while True:
            try:
                return await call()
            except AssetStateError as error:
                await self.log.awarning("Trying again after: %s", str(error))
                await asyncio.sleep(next(backoff))

    async def _planned_job(self, plan: dict[str, Any]) -> Job | None:
        instance: Any = self.task_instance
        context, self._context = self._context, {}
        if context is None:
            return None
        pull = partial(trigger_services().xcoms.pull, instance)
        try:
            # Otherwise the ledger deletes an earlier try's result, where that cannot overtake this try's.
            if HAS_XCOM_BACKEND:
                await self._forget_earlier_result()
            arguments = await resolve_arguments(plan, context, instance.map_index, pull)
            deadline = self.timeout_after.timestamp()  # type: ignore[attr-defined]
            return await in_thread(lambda: sendable(make_job(instance, deadline, **arguments)))
        except Exception as error:
            await self.log.ainfo("A worker will start this task, as the triggerer could not: %s", redact(repr(error)))
        with suppress(Exception):
            await self._forget_earlier_result()
        return None

    async def _forget_earlier_result(self) -> None:
        """Once the ledger knows this try's job, that has been done, and any result is this try's own."""
        instance: Any = self.task_instance
        state, key = AssetState(ASSET_NAME), try_key(str(instance.id), instance.try_number)
        if instance.try_number > 1 and not (await state.aget(JOB + key) or await state.aget(DONE + key)):
            await self._forget_result()

    async def _forget_result(self) -> None:
        instance: Any = self.task_instance
        if instance.try_number > 1:
            await trigger_services().xcoms.delete_result(instance)

    async def _exchange(self, job: Job, route: Route) -> tuple[str, float]:
        """The result's body and its `Answer.checked_at`. If the task needs none, this ends the trigger."""
        call = asyncio.ensure_future(trigger_services().run(job, route, self))
        try:
            answer = await asyncio.shield(call)
        except asyncio.CancelledError as cancellation:
            # Airflow gives a reason, except when it shuts down. If it was quicker than the news of a push, it would
            # log this as a user's doing.
            answer = await _last_answer(call) if cancellation.args else None
            if answer is None or answer.body is not None:
                raise
        finally:
            call.cancel()
        if answer is None:
            if not runs_inline():
                # Airflow 3.3 leaves a cleared task its trigger for a while, and would start this one again and again.
                await asyncio.Event().wait()
            raise Refused("Its task no longer waits for it.")
        if answer.body is None:
            # Not an event: on SQLite this trigger's id may be another task's by now.
            raise asyncio.CancelledError
        return answer.body, answer.checked_at

    async def _succeed(self, job: Job, body: str, checked_at: float, pushes_result: bool) -> bool:
        result = read_result(body)
        # Before Airflow 3.4 an XCom belongs to no try, so a process that was frozen could overwrite a later one's.
        if not is_plain_success(result, pushes_result) or time.monotonic() > checked_at + _STALE_SECONDS:
            return False
        try:
            if pushes_result and result.data is not None:
                await trigger_services().xcoms.set_result(self.task_instance, result.data)
            else:
                await self._forget_result()
        except Exception as error:
            await self.log.ainfo("A worker will end this task, as the triggerer could not: %s", type(error).__name__)
            return False
        await self.log.ainfo("Job %s succeeded", job.name)
        return True


async def _resuming(payload: str) -> TriggerEvent:
    await before_resuming()
    return QuietEvent(payload=payload)


async def _last_answer(call: asyncio.Future[Answer | None]) -> Answer | None:
    """Meanwhile the exchange logs the job's last output, and what became of it."""
    end = time.monotonic() + _PARTING_SECONDS
    while not call.done() and (left := end - time.monotonic()) > 0:
        # Airflow 3.3 cancels the trigger again every second.
        with suppress(asyncio.CancelledError):
            await asyncio.wait([call], timeout=left)
    return call.result() if call.done() and not (call.cancelled() or call.exception()) else None
