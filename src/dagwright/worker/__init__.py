"""Serves offloaded jobs. Imports no Airflow."""

from dagwright.worker.jobs import RunningJob, current_job
from dagwright.worker.worker import Worker

__all__ = ["RunningJob", "Worker", "current_job"]
