import os

from dagwright.worker import Worker

worker = Worker()


@worker.job("score")
def score(day, note, api_key):
    if day == os.environ["BAD_DAY"]:
        raise ValueError(f"{note} at postgresql://app:url-password@db/shop")
    return {"rows": 1204, "note": note, "echo": f"used {os.environ['WAREHOUSE_PASSWORD']}", "token": "result-token"}
