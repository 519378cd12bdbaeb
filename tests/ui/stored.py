"""Writes state into a cluster's database in bulk, through the classes that own its format."""

import json
import time
import uuid
from unittest import mock

from sqlalchemy.orm import Session

from dagwright.compat.ledger_tables import Tables
from dagwright.offload.job import Job, Owner, preview
from dagwright.offload.ledger.details import new_record, show_result, show_update
from dagwright.offload.ledger.records import ASSET_NAME, HEAD, Head
from dagwright.offload.ledger.transaction import Transaction
from dagwright.offload.protocol import Result
from dagwright.secrets.redaction import Redactor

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


def job_entries(
    name, task, request, *, age, data=None, error=None, took=None, instance_id=None, timeout=86400, update=None
):
    """`task` is a DAG, run and task id and a map index. A job that `took` a time has an answer."""

    def write(ledger):
        sent, body = time.time() - age, json.dumps(request)
        owner = Owner(instance_id or str(uuid.uuid4()), *task, 1)
        job = new_record(Job(owner, name, body, preview(body, Redactor()), sent + timeout), QUEUE)
        job.submitted_at, job.state = sent, "running" if update else "waiting"
        if update:
            show_update(job, update)
        if took is None:
            return ledger.save(job)
        details = error if isinstance(error, dict) else {"message": error}
        show_result(job, Result("message", 500 if error else 200, data, **details))
        job.answered_at = sent + took
        return ledger.close(job)

    yield write


def stray_entry(message_id, problem, body):
    return lambda ledger: ledger.list_stray(message_id, time.time(), problem, body)


def record(cluster, entries):
    # This process does not have the cluster's Fernet key.
    with mock.patch("dagwright.secrets.encryption._fernet", return_value=None), Session(cluster._database) as session:
        tables = Tables(session, ASSET_NAME)
        tables.lock(HEAD, Head().dump())
        for write in entries:
            write(Transaction(tables))
        tables.flush()
        session.commit()
