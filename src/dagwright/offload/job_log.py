"""What a task's log says of its job."""

import contextvars
import logging
import time
from typing import Any

from dagwright.offload.job import Job
from dagwright.offload.ledger.records import STOPPED, State
from dagwright.offload.protocol import Update
from dagwright.secrets.redaction import Redactor

_WARN_SECONDS = 60


class JobLog:
    """Masks the secrets of the job's request, of which the log's own process may know nothing."""

    def __init__(self, log: Any, job: Job | None = None) -> None:
        self._log = log
        self._name = job.name if job else ""
        self.masked = Redactor(job.secrets if job else ()).text
        # Airflow finds a line's task in the context.
        self._context = contextvars.copy_context()
        self._quiet_until = 0.0
        self._is_uncancelled = False
        self._progress: float | None = None

    def info(self, text: str) -> None:
        self._context.run(self._log.log, logging.INFO, "%s", text)

    def warning(self, text: str) -> None:
        self._context.run(self._log.log, logging.WARNING, "%s", self.masked(text))

    def update(self, update: Update) -> None:
        if update.delivery > 1 and not update.sequence:
            self.warning(f"Job {self._name} has started again: this is delivery {update.delivery} of its request")
        # A secret may span lines.
        for line in self.masked("\n".join(update.lines)).split("\n") if update.lines else ():
            self.info(line)
        if update.progress is not None or update.note is not None:
            self._progress = self._progress if update.progress is None else update.progress
            parts = ["" if self._progress is None else f"{self._progress:.0%}", self.masked(update.note or "")]
            self.info(f"Progress: {' '.join(filter(None, parts))}")

    def delayed(self, cause: object) -> None:
        """Tells of shared trouble at most once a minute."""
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _WARN_SECONDS
            self.warning(f"Trying again after: {cause}")

    def not_cancelled_yet(self, error: Exception) -> None:
        if not self._is_uncancelled:
            self._is_uncancelled = True
            self.warning(f"Job {self._name} could not be cancelled yet, so the job goes on until it can be: {error}")

    def ended(self, state: State | None, problem: str | None) -> None:
        if state == "succeeded":
            self.info(f"Job {self._name} succeeded")
        elif state in STOPPED and problem:
            self.warning(problem)
