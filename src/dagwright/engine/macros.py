"""What templates know as `macros`."""

from typing import TYPE_CHECKING

from dagwright.engine.version import AIRFLOW

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk.execution_time import macros
else:
    from airflow import macros

__all__ = ["macros"]
