"""Offloading on one machine: embedded queues in an Airflow home, and a worker beside a run."""

from __future__ import annotations

import configparser
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from dagwright.offload.settings import SECTIONS, variable_name

_QUEUES = {"request_queue_url": "requests", "result_queue_url": "results"}
_STOP_SECONDS = 5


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


@contextmanager
def running_worker(
    target: str, environ: Mapping[str, str], output: IO[Any] | None = None, cwd: Path | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Serve `MODULE:NAME` on the queues in `environ` until the block ends. The worker also ends if this process dies.

    A worker that cannot start exits at once, so watch the process's `poll()`.
    """
    command = [sys.executable, "-m", "dagwright.worker", "--stop-with-input", "--", target]
    process = subprocess.Popen(
        command, env=environ, cwd=cwd, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
    )
    try:
        yield process
    finally:
        try:
            process.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
