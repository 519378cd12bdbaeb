import os
import time

from dagwright.worker import Worker, current_job

worker = Worker()


@worker.job("score")
def score(day, note, api_key):
    if day == os.environ["BAD_DAY"]:
        fail(f"{note} at postgresql://app:url-password@db/shop", 60)
    return {"rows": 1204, "note": note, "echo": f"used {os.environ['WAREHOUSE_PASSWORD']}", "token": "result-token"}


def fail(message, depth):
    """Two functions take turns, as Python would shorten the traceback of one."""
    return pass_on(message, depth - 1) if depth else innermost(message)


def pass_on(message, depth):
    return fail(message, depth)


def innermost(message):
    raise ValueError(message)


@worker.job("train")
def train(note, api_key):
    for epoch in range(100):
        print(f"epoch {epoch}")
    print(f"{note} with {api_key} and {os.environ['WAREHOUSE_PASSWORD']}")
    current_job().progress(0.42, f"fitting {api_key}")
    time.sleep(3600)
