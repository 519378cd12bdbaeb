from pathlib import Path

from dagwright.worker import Worker

worker = Worker()


@worker.job
def repeat(word: str, times: int) -> str:
    with Path("served.txt").open("a") as served:
        served.write(f"{word}\n")
    return word * times
