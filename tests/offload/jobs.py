"""The worker of the tests that run Airflow. Jobs meet the tests in the folder JOBS_FOLDER."""

import asyncio
import json
import os
from pathlib import Path
from typing import Any

from dagwright.worker import Worker, current_job

worker = Worker(concurrency=40, visibility=5)


def note(name):
    """Record this delivery, and return the keys of all so far."""
    file = Path(os.environ["JOBS_FOLDER"], f"{name}.runs")
    with file.open("a") as runs:
        runs.write(f"{current_job().key}\n")
    return file.read_text().split()


@worker.job
def echo(value: Any = None):
    return value


@worker.job
def parse(text: str, api_key: str = ""):
    return json.loads(text)


@worker.job
def crash():
    raise KeyError("no such order")


@worker.job
def second_time_lucky(name: str):
    keys = note(name)
    if len(set(keys)) < 2:
        raise OSError("not yet")
    return keys


@worker.job
async def gated(name: str, gate: str):
    """Ends once the file `gate`, or one named after its key, exists."""
    note(name)
    while not any(Path(os.environ["JOBS_FOLDER"], file).exists() for file in (gate, current_job().key)):
        await asyncio.sleep(0.1)
    Path(os.environ["JOBS_FOLDER"], f"{name}.ended").touch()
    return {"name": name, "key": current_job().key}
