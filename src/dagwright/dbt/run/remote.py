"""Has a worker carry out a request. `job.py` is the worker's side."""

import time
from collections.abc import Generator
from typing import Any, Protocol

from dagwright.dbt.run.results import DbtError
from dagwright.dbt.run.runner import Log, Runner, RunRequest, Update
from dagwright.dbt.run.wire import NewsReader, job_name, request_data
from dagwright.offload.protocol import Result, Status
from dagwright.offload.queues import QueueError
from dagwright.offload.settings import SettingError

_POLL_SECONDS = 0.25
# Long enough for a triggerer, which passes the worker's news on, to be restarted.
SILENCE_SECONDS = 90
# How long dbt may run is for the task to say, with its `execution_timeout`.
_JOB_SECONDS = 7 * 86400


class Job(Protocol):
    @property
    def result(self) -> Result | None:
        """None until the job has ended and all its events have been returned."""

    def poll(self) -> list[Any]: ...

    def cancel(self) -> str: ...


class Send(Protocol):
    def __call__(self, name: str, data: Any, /, *, timeout: float) -> Job: ...


class RemoteRunner(Runner):
    def __init__(self, send: Send, log: Log, worker: str, queue_seconds: float) -> None:
        self._send, self._log, self._worker, self._queue_seconds = send, log, worker, queue_seconds
        self._job: Job | None = None
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True
        if self._job:
            self._job.cancel()

    def run(self, request: RunRequest) -> Generator[Update, None, None]:
        try:
            job = self._send(job_name(self._worker), request_data(request), timeout=_JOB_SECONDS)
        except (QueueError, SettingError) as error:
            raise DbtError(f"The request could not be sent to the worker. {error}") from None
        self._job = job
        self._log("info", f"Waiting for a worker with the dbt project {self._worker!r}.")
        try:
            yield from self._follow(job, request)
        except BaseException:
            # Also after a failure: that may answer a second delivery, while the first one still builds.
            cancellation = job.cancel()
            if job.result is None:
                self._log("info", cancellation)
            raise

    def _follow(self, job: Job, request: RunRequest) -> Generator[Update, None, None]:
        reader, ending, has_begun = NewsReader(), None, False
        heard_at = time.monotonic()
        while job.result is None:
            if self._stopped:
                raise DbtError("dbt was stopped, because its task was.")
            if events := job.poll():
                for news in reader.read(events):
                    for level, text in news.lines:
                        self._log(level, text)
                    yield from news.updates or ([Update()] if request.action == "nodes" else [])
                    ending = news.ending or ending
                has_begun, heard_at = True, time.monotonic()
            elif job.result is None:
                self._check_silence(time.monotonic() - heard_at, has_begun)
                time.sleep(_POLL_SECONDS)
        if ending:
            # It is the last news, so all is known, even if the worker died before it could answer.
            ending.repeat()
        elif job.result.status == Status.UNKNOWN_JOB:
            raise DbtError(
                f"The worker that took the request has no dbt project {self._worker!r}. Register it with "
                f"worker.dbt({self._worker!r}, project_dir=...) on every worker of this queue. {job.result.message}"
            )
        else:
            _, is_foreseen, cause = (job.result.message or "").rpartition(f"{DbtError.__name__}: ")
            if job.result.traceback and not is_foreseen:
                self._log("error", job.result.traceback)
            raise DbtError(f"The worker did not finish dbt's work. {cause}")

    def _check_silence(self, seconds: float, has_begun: bool) -> None:
        if has_begun and seconds > SILENCE_SECONDS:
            raise DbtError(
                f"The worker has been silent for {SILENCE_SECONDS} s. It has died or is cut off, or no triggerer runs."
            )
        if not has_begun and seconds > self._queue_seconds:
            raise DbtError(
                f"No worker has begun the dbt project {self._worker!r} in {self._queue_seconds:.0f} s. Start one on "
                "this queue, see that a triggerer runs, or raise 'queue_timeout'."
            )
