"""A dbt project on a worker: it checks each request, runs dbt, and sends what happens to the task."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dagwright.dbt.cache import digest, open_lock, try_to_take
from dagwright.dbt.project import Project, read_project_file
from dagwright.dbt.run.local import LocalRunner
from dagwright.dbt.run.permissions import Permissions
from dagwright.dbt.run.results import DbtError
from dagwright.dbt.run.runner import Log, RunRequest, Update
from dagwright.dbt.run.wire import KEEP_ALIVE_SECONDS, Ending, News
from dagwright.language.extension import ArgumentError
from dagwright.secrets.policy import environment_secrets, is_guessable, secrets_in
from dagwright.secrets.redaction import Redactor

Emit = Callable[[Any], object]

_NEWS_SECONDS = 0.5


class DbtJob:
    def __init__(self, project: Project, env: Mapping[str, str], permissions: Permissions) -> None:
        self._project, self._permissions = project, permissions
        self._env = {name: str(value) for name, value in env.items()}
        # So that a mistake shows when the worker starts.
        read_project_file(project.folder)
        project.find_executable()

    def run(self, request: RunRequest, emit: Emit, deliveries: int) -> None:
        if deliveries > 1:
            # Nobody knows how far the first one came, and to build an incremental model again can double its rows.
            raise DbtError("The worker that was running dbt has died, or was stopped or cut off.")
        # A copy has read no file yet, and the project may have been updated in place.
        project = replace(self._project)
        environ = (project.dotenv or {}) | os.environ | self._env
        _, target = project.read_target(project.profiles_file(environ), environ) or ("", {})
        secrets = environment_secrets() | secrets_in([environ, target, request.env]) | {*request.secrets}
        with closing(_Outbox(emit, {each for each in secrets if not is_guessable(each)})) as outbox:
            try:
                self._permissions.check(request, project, environ)
                request.env |= self._env
                with (
                    _turn(request.owner, outbox.log),
                    closing(LocalRunner(project, outbox.log).run(request)) as updates,
                ):
                    for update in updates:
                        if update != Update():
                            outbox.add(update)
            except DbtError as error:
                outbox.end(error)
            except ArgumentError as error:
                outbox.end(DbtError(f"On the worker: {error}"))
            else:
                outbox.end(None)


@contextmanager
def _turn(owner: str, log: Log) -> Iterator[None]:
    """A cancelled job takes some seconds to end, and its task may have been cleared and started again by then."""
    with open_lock(digest("task", owner)) as lock:
        if not try_to_take(lock):
            log("info", "Waiting for the dbt of this task's earlier try to end.")
            while not try_to_take(lock):
                time.sleep(0.1)
        yield
        # There is one for each task instance, so only those of failed jobs are left for `tidy`.
        Path(lock.name).unlink(missing_ok=True)


class _Outbox:
    """Sends from a thread of its own, so that the task hears from the worker however long dbt is silent.

    It takes out the worker's secrets, which Airflow does not know.
    """

    def __init__(self, emit: Emit, secrets: set[str]) -> None:
        self._emit, self._redactor = emit, Redactor(secrets)
        self._news, self._lock, self._closed = News(), threading.Lock(), threading.Event()
        pool = ThreadPoolExecutor(1)
        self._sending = pool.submit(self._keep_sending)
        pool.shutdown(wait=False)

    def log(self, level: str, text: str) -> None:
        line = level, self._redactor.text(text)
        with self._lock:
            self._news.lines.append(line)

    def add(self, update: Update) -> None:
        update.results = [result.redacted(self._redactor) for result in update.results]
        update.files = {name: self._redactor.known(text) for name, text in update.files.items()}
        with self._lock:
            self._news.updates.append(update)

    def end(self, error: DbtError | None) -> None:
        self.close()
        # If some news could not be sent, the task must not hear of a good end.
        self._sending.result()
        self._news.ending = Ending.by(error, self._redactor.text(str(error))) if error else Ending()
        self._send()

    def close(self) -> None:
        self._closed.set()

    def _keep_sending(self) -> None:
        sent_at = float("-inf")
        while not self._closed.is_set():
            if self._news.lines or self._news.updates or time.monotonic() > sent_at + KEEP_ALIVE_SECONDS:
                self._send()
                sent_at = time.monotonic()
            self._closed.wait(_NEWS_SECONDS)

    def _send(self) -> None:
        with self._lock:
            news, self._news = self._news, News()
        for event in news.events():
            self._emit(event)
