"""What templates know as `macros`."""

from airflow.sdk.execution_time import macros

__all__ = ["macros"]
