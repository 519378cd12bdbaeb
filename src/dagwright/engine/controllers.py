"""What a task that waits for ever needs: ways to fail, a time limit and file systems."""

from airflow.sdk.exceptions import AirflowFailException, AirflowTaskTimeout
from airflow.sdk.execution_time.timeout import timeout
from airflow.sdk.io import get_fs

__all__ = ["AirflowFailException", "AirflowTaskTimeout", "get_fs", "timeout"]
