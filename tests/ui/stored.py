"""Writes state into a cluster's database in bulk, through the classes that own its format."""

import asyncio
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from dagwright.offload.mailbox.journal import Journal
from dagwright.offload.mailbox.pages import ASSET_NAME, JobEntry, Owner, ResultEntry

QUEUE = "https://sqs.eu-west-1.amazonaws.com/123456789012/jobs"


class AssetStore:
    def __init__(self, cluster, asset_name):
        self.sql = cluster.sql
        ((self.id,),) = self.sql("select id from asset where name = :name", name=asset_name)

    def set(self, key, value):
        self.sql(
            "insert into asset_state_store (asset_id, key, value, updated_at) values (:id, :key, :value, now()) "
            "on conflict (asset_id, key) do update set value = :value",
            id=self.id,
            key=key,
            value=json.dumps(value),
        )

    def get(self, key):
        rows = self.sql("select value from asset_state_store where asset_id = :id and key = :key", id=self.id, key=key)
        return json.loads(rows[0][0]) if rows else None

    async def aset(self, key, value):
        self.set(key, value)

    async def aget(self, key):
        return self.get(key)


def job_entries(name, task, request, *, age, data=None, error=None, took=None, instance_id=None, timeout=86400):
    """`task` is a DAG, run and task id and a map index. A job that `took` a time has an answer."""
    sent, message_id = time.time() - age, str(uuid.uuid4())
    owner = Owner(instance_id or str(uuid.uuid4()), *task, 1)
    facts = {"owner": owner, "name": name, "queue_url": QUEUE, "request": json.dumps(request)}
    yield JobEntry(at=sent, deadline=sent + timeout, message_id=message_id, **facts)
    if took is not None:
        status = 500 if error else 200
        body = json.dumps({"jobId": message_id, "data": data, "metadata": {"status": status, "error": error}})
        yield ResultEntry(at=sent + took, id=str(uuid.uuid4()), answers=[message_id], status=status, body=body)


def record(cluster, entries):
    async def append():
        journal = Journal(AssetStore(cluster, ASSET_NAME))
        await journal.catch_up()
        await journal.append(list(entries))

    # Playwright keeps an event loop running in the main thread.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, append()).result()
