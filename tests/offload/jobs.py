"""The worker of the tests that run Airflow. Jobs meet the tests in the folder JOBS_FOLDER."""

import asyncio
import json
import os
import time
from pathlib import Path
from typing import Any

from dagwright.worker import Worker, current_job

worker = Worker(concurrency=12, visibility=5)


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
    """Ends once the file `gate` exists."""
    note(name)
    print(f"{name} waits")
    try:
        while not Path(os.environ["JOBS_FOLDER"], gate).exists():
            await asyncio.sleep(0.1)
    except asyncio.CancelledError:
        Path(os.environ["JOBS_FOLDER"], f"{name}.stopped").touch()
        raise
    return {"name": name, "key": current_job().key}


@worker.job
def repeat(text: str, times: int):
    return text * times


@worker.job
def flood(lines: int):
    print("\n".join(f"line {number}" for number in range(lines)))


@worker.job
def talk(steps: int, api_key: str = ""):
    """Takes long enough for its output to come in several updates."""
    for step in range(steps):
        print(f"step {step} with {api_key}")
        current_job().progress(step / steps, "talking")
        current_job().emit({"step": step})
        time.sleep(0.6)
    return steps
