"""Turns a request into a call of a registered function, and what that did into a result."""

import asyncio
import contextvars
import functools
import inspect
import json
import logging
import traceback
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call

from dagwright.offload.protocol import (
    DEADLINE_ATTRIBUTE,
    KEY_ATTRIBUTE,
    Result,
    Status,
    job_name,
    marked_secrets,
    result_message,
)
from dagwright.offload.queues import Incoming, Outgoing
from dagwright.secrets.policy import environment_secrets, secrets_in
from dagwright.secrets.redaction import Redactor

log = logging.getLogger("dagwright.worker")

_MESSAGE_CHARACTERS = 4_000
_TRACEBACK_CHARACTERS = 16_000


@dataclass(frozen=True)
class RunningJob:
    """`key` is the same for every delivery of a job, and new for each try of its task."""

    name: str
    key: str
    deadline: datetime | None
    deliveries: int


_current: contextvars.ContextVar[RunningJob] = contextvars.ContextVar("job")


def current_job() -> RunningJob:
    """The job that the calling code is part of."""
    try:
        return _current.get()
    except LookupError:
        raise RuntimeError("current_job() works only inside a job.") from None


class JobFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        @functools.wraps(function, updated=())
        def collect(*args: Any, **kwargs: Any) -> Callable[[], Any]:
            return functools.partial(function, *args, **kwargs)

        # Validated apart from the call, so that a ValidationError from inside the job is not blamed on the request.
        self._collect = validate_call(config=ConfigDict(arbitrary_types_allowed=True, defer_build=True))(collect)

    def bind(self, data: Any) -> Callable[[], Any]:
        return self._collect(**data) if isinstance(data, dict) else self._collect(data)


def answer(request: Incoming, jobs: Mapping[str, JobFunction], loop: asyncio.AbstractEventLoop) -> tuple[int, Outgoing]:
    """The result's status and message. Blocks until the job is done. Async jobs run on `loop`."""
    result = _run(request, jobs, loop)
    try:
        return result.status, result_message(request, result)
    except ValueError as error:
        result = failure(request, Status.JOB_RAISED, f"The job ran, but its result is not JSON: {error}")
    except BaseException as error:  # Writing a result can run more of the job's code, such as a generator.
        result = _raised(request, Status.JOB_RAISED, error)
    return result.status, result_message(request, result)


def _run(request: Incoming, jobs: Mapping[str, JobFunction], loop: asyncio.AbstractEventLoop) -> Result:
    job = RunningJob(
        job_name(request), request.attributes.get(KEY_ATTRIBUTE, request.id), _deadline(request), request.deliveries
    )
    if job.name not in jobs:
        return failure(request, Status.UNKNOWN_JOB, f"The worker has no job {job.name!r}, only {', '.join(jobs)}.")
    if job.deadline and job.deadline < datetime.now(timezone.utc):
        return failure(request, Status.CANCELLED, f"The job was not run, as its deadline passed at {job.deadline}.")
    try:
        data = json.loads(request.body)
    except (ValueError, RecursionError) as error:
        return failure(request, Status.UNREADABLE, f"The job's data is not JSON: {error}")
    try:
        call = jobs[job.name].bind(data)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()]
        return failure(request, Status.BAD_REQUEST, f"The data does not fit the job. {'; '.join(problems)}")
    except Exception as error:
        return _raised(request, Status.WORKER_FAULT, error)
    _current.set(job)
    try:
        value = call()
        if inspect.isawaitable(value):
            return asyncio.run_coroutine_threadsafe(_awaited(request, value), loop).result()
    except BaseException as error:
        return _raised(request, Status.JOB_RAISED, error)
    return Result(request.id, Status.SUCCESS, value)


def failure(request: Incoming, status: Status, message: str, details: str | None = None) -> Result:
    # The job may know secrets that Airflow does not, and its error goes into logs on both sides.
    masked = Redactor(marked_secrets(request) | secrets_in(request.body) | environment_secrets()).text
    message, details = masked(message), details and masked(details)
    log.warning("Job %s (%s) failed: %s", job_name(request), request.id, details or message)
    return Result(
        request.id,
        status,
        message=message[:_MESSAGE_CHARACTERS],
        traceback=_shortened(details, _TRACEBACK_CHARACTERS) if details else None,
    )


async def _awaited(request: Incoming, value: Awaitable[Any]) -> Result:
    # Caught here, because a SystemExit that left the task would stop the loop of all async jobs.
    try:
        return Result(request.id, Status.SUCCESS, await value)
    except BaseException as error:
        return _raised(request, Status.JOB_RAISED, error)


def _raised(request: Incoming, status: Status, error: BaseException) -> Result:
    message = "".join(traceback.format_exception_only(error)).strip()
    return failure(request, status, message, "".join(traceback.format_exception(error)))


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}\n[...]\n{text[-length // 2 :]}"


def _deadline(request: Incoming) -> datetime | None:
    try:
        return datetime.fromisoformat(request.attributes[DEADLINE_ATTRIBUTE]).astimezone(timezone.utc)
    except (KeyError, ValueError, OverflowError):
        return None
