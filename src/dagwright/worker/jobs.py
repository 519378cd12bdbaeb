"""Turns a request into a call of a registered function, and what that did into a result."""

import asyncio
import concurrent.futures
import functools
import inspect
import json
import os
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime, timezone
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call

from dagwright.offload.protocol import (
    DEADLINE_ATTRIBUTE,
    Json,
    Result,
    Status,
    encode_json,
    job_key,
    job_name,
    marked_secrets,
)
from dagwright.offload.queues import Incoming
from dagwright.secrets.policy import environment_secrets, secrets_in
from dagwright.secrets.redaction import Redactor
from dagwright.worker.current import JobCancelled, Reporter, RunningJob, running

STORE_KEY_VARIABLE = "AIRFLOW__DAGWRIGHT__STORE_KEY"
# A longer request is searched for secrets where its job runs, as that would stall the worker's heartbeats.
SMALL_BODY = 100_000

_MESSAGE_CHARACTERS = 4_000
_TRACEBACK_CHARACTERS = 16_000
_SHORTEST_SECRET_LINE = 8
_WAKE_SECONDS = 0.5


class JobFunction:
    def __init__(self, function: Callable[..., Any], exclusive: bool = False) -> None:
        @functools.wraps(function, updated=())
        def collect(*args: Any, **kwargs: Any) -> Callable[[], Any]:
            return functools.partial(function, *args, **kwargs)

        self.exclusive = exclusive
        # Validated apart from the call, so that a ValidationError from inside the job is not blamed on the request.
        self._collect = validate_call(config=ConfigDict(arbitrary_types_allowed=True, defer_build=True))(collect)

    def bind(self, data: Any) -> Callable[[], Any]:
        return self._collect(**data) if isinstance(data, dict) else self._collect(data)


class Caller:
    """Calls jobs in this process. Async ones share an event loop, so their clients last from one job to the next."""

    def __init__(self, jobs: Mapping[str, JobFunction], *, owns_process: bool) -> None:
        self._jobs = jobs
        self._owns_process = owns_process
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()

    def answer(self, request: Incoming, reporter: Reporter) -> Result:
        """Block until the job is done. The result's data is `Json`."""
        job = RunningJob(job_name(request), job_key(request), deadline_of(request), request.deliveries)
        if job.name not in self._jobs:
            message = f"The worker has no job {job.name!r}, only {', '.join(self._jobs)}."
            return failure(request, Status.UNKNOWN_JOB, message)
        try:
            data = json.loads(request.body)
        except (ValueError, RecursionError) as error:
            return failure(request, Status.UNREADABLE, f"The job's data is not JSON: {error}")
        try:
            call = self._jobs[job.name].bind(data)
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()]
            return failure(request, Status.BAD_REQUEST, f"The data does not fit the job. {'; '.join(problems)}")
        except Exception as error:
            return _raised(request, Status.WORKER_FAULT, error)
        with running(job, reporter, owns_process=self._owns_process):
            try:
                value = call()
                return self._wait_for(request, value) if inspect.isawaitable(value) else _success(request, value)
            except BaseException as error:
                return _raised(request, Status.JOB_RAISED, error)

    def close(self) -> None:
        loop, self._loop = self._loop, None
        if loop:
            loop.call_soon_threadsafe(loop.stop)

    def _wait_for(self, request: Incoming, value: Awaitable[Any]) -> Result:
        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_run_loop, args=[self._loop], daemon=True).start()
        own: list[asyncio.Task[Any] | None] = []

        async def run() -> Result:
            own.append(asyncio.current_task())
            return await _awaited(request, value)

        def cancel() -> None:
            for task in filter(None, asyncio.all_tasks() if self._owns_process else own):
                task.cancel()

        outcome = asyncio.run_coroutine_threadsafe(run(), self._loop)
        try:
            # A thread gets `JobCancelled` only between two calls.
            while not concurrent.futures.wait([outcome], _WAKE_SECONDS).done:
                pass
        except JobCancelled:
            # One turn later, when the job's task has begun.
            self._loop.call_soon_threadsafe(self._loop.call_soon, cancel)
        result = outcome.result()
        return _success(request, result.data) if result.status == Status.SUCCESS else result


def secrets_of(request: Incoming) -> set[str]:
    """The job may know secrets that Airflow does not, and what it says goes into logs on both sides."""
    secrets = marked_secrets(request) | secrets_in(request.body) | environment_secrets()
    secrets.update(key.strip() for key in os.environ.get(STORE_KEY_VARIABLE, "").split(","))
    # Output is masked as it comes, which may be a line at a time.
    lines = {line.strip() for secret in secrets if "\n" in secret or "\r" in secret for line in secret.splitlines()}
    return secrets | {line for line in lines if len(line) >= _SHORTEST_SECRET_LINE}


def failure(request: Incoming, status: Status, message: str, details: str | None = None) -> Result:
    masked = Redactor(secrets_of(request)).text
    shown = _shortened(masked(details), _TRACEBACK_CHARACTERS) if details else None
    return Result(request.id, status, message=masked(message)[:_MESSAGE_CHARACTERS], traceback=shown)


def deadline_of(request: Incoming) -> datetime | None:
    try:
        return datetime.fromisoformat(request.attributes[DEADLINE_ATTRIBUTE]).astimezone(timezone.utc)
    except (KeyError, ValueError, OverflowError):
        return None


def _success(request: Incoming, value: Any) -> Result:
    # Writing a result can run more of the job's code, such as a generator.
    try:
        return Result(request.id, Status.SUCCESS, Json(encode_json(value)))
    except ValueError as error:
        return failure(request, Status.JOB_RAISED, f"The job ran, but its result is not JSON: {error}")


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    try:
        loop.run_forever()
    finally:
        loop.close()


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
