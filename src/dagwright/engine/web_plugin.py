"""What a plugin with a page needs. Every Airflow process imports this, whatever its version."""

from __future__ import annotations

from urllib.parse import urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

from dagwright.engine.version import AIRFLOW

__all__ = ["AirflowPlugin", "has_state_stores", "root_path"]


def has_state_stores() -> bool:
    """Partitions and jobs are kept in the asset state store, which came with Airflow 3.3."""
    return AIRFLOW >= (3, 3)


def root_path() -> str:
    """The path of `[api] base_url`, without a final slash."""
    return urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")
