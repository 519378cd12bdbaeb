"""Serves offloaded jobs. Imports no Airflow."""

from dagwright.worker.current import JobCancelled, RunningJob, current_job
from dagwright.worker.worker import Worker

__all__ = ["JobCancelled", "RunningJob", "Worker", "current_job"]
