"""Offloading on one machine: embedded queues in an Airflow home."""

from __future__ import annotations

import configparser
import os
from collections.abc import Mapping
from pathlib import Path

from dagwright.offload.settings import SECTIONS, variable_name

_QUEUES = {"request_queue_url": "requests", "result_queue_url": "results"}


def queue_environment(home: Path, environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variables to add for Airflow and its workers: embedded queues in `home`, unless any queue is configured."""
    config = configparser.ConfigParser(interpolation=None, strict=False)
    config.read(environ.get("AIRFLOW_CONFIG") or home / "airflow.cfg", encoding="utf-8")
    configured: dict[str, str] = {}
    for section in reversed(SECTIONS):
        for key in _QUEUES:
            if url := environ.get(variable_name(key, section)) or config.get(section, key, fallback=""):
                configured[variable_name(key)] = url
    file = home.absolute() / "queues.db"
    return configured or {variable_name(key): f"sqlite:///{file}#{name}" for key, name in _QUEUES.items()}
