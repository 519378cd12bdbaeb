"""The workers' jobs. They keep a journal in a file, so that the judge need not take Dagwright's word."""

import json
import os
import signal
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import boto3
import warehouse

from dagwright.worker import Worker, current_job

HOME = Path(os.environ["SOAK_HOME"])

worker = Worker(concurrency=6, visibility=15)


def note(what, **details):
    entry = {"what": what, "key": current_job().key, "pid": os.getpid(), "at": time.time(), **details}
    with (HOME / "journal").open("a") as journal:
        journal.write(json.dumps(entry) + "\n")
    return {"key": entry["key"], **details}


def crash():
    note("crashed")
    os.kill(os.getpid(), signal.SIGKILL)


def wait_if_held(dag, partition):
    """The first job to find its partition's hold keeps it, in all its deliveries."""
    own = HOME / "holds" / current_job().key
    with suppress(FileNotFoundError):
        own.with_name(f"{dag}_{partition}").rename(own)
    if own.exists():
        note("held", dag=dag, partition=partition)
        try:
            while own.exists():
                time.sleep(0.2)
        finally:
            note("left")


def earlier_result(cursor):
    cursor.execute("select result from results where key = %s", [current_job().key])
    return (cursor.fetchone() or [None])[0]


def once(dag, partition, work, delivery=None):
    """Delivery is at least once, so a job goes by its key, as the manual advises."""
    with warehouse.transaction() as cursor:
        if result := earlier_result(cursor):
            return result
    wait_if_held(dag, partition)
    if delivery and delivery["flaw"] == "poison":
        crash()
    with warehouse.transaction() as cursor:
        cursor.execute("select pg_advisory_xact_lock(1, hashtext(%s))", [current_job().key])
        if not (result := earlier_result(cursor)):
            result = note("made", dag=dag, partition=partition, **work(cursor))
            cursor.execute("insert into results values (%s, %s)", [result["key"], json.dumps(result)])
    return result


@worker.job
def score(partition: str, file: str):
    bucket, _, name = file.removeprefix("s3://").partition("/")
    delivery = json.load(boto3.Session().client("s3").get_object(Bucket=bucket, Key=name)["Body"])
    return once("orders", partition, lambda _: {"value": delivery["value"]}, delivery)


@worker.job
def count(partition: str, file: str, number: int):
    delivery = json.loads(Path(file).read_text())
    if delivery["flaw"] == "shaky" and number == 1 and current_job().deliveries == 1:
        crash()
    time.sleep(number if number < 4 else 0)
    return note("made", dag="clicks", partition=partition, number=number, value=delivery["value"])


@worker.job
def store(partition: str, file: str):
    delivery = json.loads(Path(file).read_text())

    def work(cursor):
        warehouse.put(cursor, "clicks", partition, delivery["value"])
        return {"value": delivery["value"]}

    return once("clicks", partition, work, delivery)


def add_up(dag, partition, query, parameters):
    def work(cursor):
        cursor.execute(query, parameters)
        inputs = [value for (value,) in cursor]
        warehouse.put(cursor, dag, partition, sum(inputs))
        return {"value": sum(inputs), "inputs": len(inputs)}

    return once(dag, partition, work)


@worker.job
def daily(partition: str):
    query = (
        "select value from sales where partition = %s "
        "union all select value from facts where dag = 'clicks' and left(partition, 8) = %s"
    )
    return add_up("daily", partition, query, [partition, partition[:8]])


@worker.job
def rolling(partition: str):
    before = f"{datetime.strptime(partition[:8], '%Y%m%d') - timedelta(1):%Y%m%dT000000}"
    query = "select value from facts where dag = 'daily' and partition in (%s, %s)"
    return add_up("rolling", partition, query, [before, partition])
