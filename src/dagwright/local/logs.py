"""A task's log, without Airflow's own chatter."""

from __future__ import annotations

from pathlib import Path


def read_log(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8", errors="replace").splitlines()
