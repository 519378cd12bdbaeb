"""What a plugin with a page needs. Every Airflow process imports this, whatever its version."""

from __future__ import annotations

from urllib.parse import urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

__all__ = ["AirflowPlugin", "root_path"]


def root_path() -> str:
    """The path of `[api] base_url`, without a final slash."""
    return urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")
