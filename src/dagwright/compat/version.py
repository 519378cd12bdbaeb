"""Which Airflow this is."""

from airflow import __version__

AIRFLOW = tuple(int(part) for part in __version__.split(".")[:2])
HAS_STATE_STORES = AIRFLOW >= (3, 3)
"""Partitions and jobs are kept in an asset's state, and dbt's progress in a task's."""


def needs(what: str, version: tuple[int, int]) -> str | None:
    """A sentence for the user, if this Airflow is too old."""
    if version <= AIRFLOW:
        return None
    return f"{what} needs Airflow {version[0]}.{version[1]} or later; this is {__version__}."


def require(what: str, version: tuple[int, int]) -> None:
    """For Python users, whose import would otherwise fail on some module of Airflow's."""
    if obstacle := needs(what, version):
        raise ImportError(obstacle)
