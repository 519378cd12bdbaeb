"""Airflow's own tables with no Airflow running: the tests play the scheduler and the people who clear tasks."""

import itertools
import json
import time
import uuid
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timezone

import sqlalchemy
from airflow.models import import_all_models
from airflow.models.asset_state_store import AssetStateStoreModel as Row
from airflow.models.base import Base
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.models.trigger import Trigger
from sqlalchemy import insert, select, text, update
from sqlalchemy.orm import Session

from dagwright.compat.version import AIRFLOW
from dagwright.offload.job import RESUME_METHOD, Job, Owner
from dagwright.offload.ledger.access import Ledger
from dagwright.offload.ledger.records import JOB, PAST, JobRecord, Route
from dagwright.offload.protocol import Result, result_message
from dagwright.offload.queues import Incoming

QUEUE = "sqlite:///queues.db#jobs"
FAST = Route(ends_task=True, pushes_result=True, encrypted=True)
ON_WORKER = replace(FAST, ends_task=False)
_XCOMS = (
    "select value from xcom_v2 where task_instance_id in (select id from task_instance where task_id = :task)"
    if AIRFLOW >= (3, 4)
    else "select value from xcom where task_id = :task"
)


class Database:
    """While it `is_down`, no transaction begins."""

    def __init__(self, url, monkeypatch):
        options = {"isolation_level": "READ COMMITTED"} if url.startswith("mysql") else {}
        self.engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg2:"), **options)
        self.is_down, self.ledger = False, Ledger()
        self._numbers, self._runs = itertools.count(), set()
        monkeypatch.setattr("dagwright.compat.ledger_tables.create_session", self.session)

    def __enter__(self):
        import_all_models()
        if self.engine.dialect.name == "sqlite":
            sqlalchemy.event.listen(self.engine, "connect", lambda each, _: each.execute("pragma synchronous = off"))
            self.sql("pragma journal_mode = wal")
        with self.engine.begin() as connection:
            if self.engine.dialect.name == "mysql":  # Airflow gives its ids this collation when it is set up for MySQL.
                connection.execute(text("alter database character set utf8mb3 collate utf8mb3_bin"))
            Base.metadata.create_all(connection)
        return self

    def __exit__(self, *_):
        self.engine.dispose()

    @contextmanager
    def session(self, scoped=False):
        if self.is_down:
            raise ConnectionError("the database is down")
        with Session(self.engine, autoflush=False, expire_on_commit=False) as session:
            yield session
            session.commit()

    def sql(self, statement, **parameters):
        with self.engine.begin() as connection:
            result = connection.execute(text(statement) if isinstance(statement, str) else statement, parameters)
            return result.all() if result.returns_rows and not result.is_insert else result

    def defer(self, body="{}", dag_id="dag", try_number=1, **fields):
        """The job of a new task that waits for it."""
        owner = Owner(str(uuid.uuid4()), dag_id, "run", f"task{next(self._numbers)}", -1, try_number)
        now = datetime.now(timezone.utc)
        if dag_id not in self._runs:
            self._runs.add(dag_id)
            run = {"run_type": "manual", "state": "running", "run_after": now, "log_template_id": None}
            self.sql(insert(DagRun.__table__).values(dag_id=dag_id, run_id="run", **run))
        trigger = self.sql(insert(Trigger.__table__).values(classpath="", kwargs="{}", created_date=now))
        names = {"id": uuid.UUID(owner.instance_id), "dag_id": dag_id, "run_id": "run", "task_id": owner.task_id}
        facts = {"state": "deferred", "try_number": try_number, "next_method": RESUME_METHOD, "pool": "default_pool"}
        self.sql(insert(TaskInstance.__table__).values(trigger_id=trigger.inserted_primary_key[0], **names, **facts))
        return replace(Job(owner, "score", body, body[:10], time.time() + 120), **fields)

    def start_job(self, message_id=None, route=FAST, **fields):
        """Without a `message_id`, its sending is not recorded."""
        job = self.defer(**fields)
        with self.ledger.changing() as ledger:
            ledger.open_jobs([(job, QUEUE, route)])
            ledger.note_sent([(job.key, message_id)] if message_id else [])
        return job

    def answer(self, job, data=None, status=200, **fields):
        """As a Dagwright worker would. Returns the job's key if its files are no longer needed."""
        request = Incoming("message", "", "{}", job.name, {"dagwright.key": job.key}, 1)
        message = result_message(request, Result("message", status, data, **fields))
        return self.receive(message.body, message.attributes)

    def receive(self, body, attributes=None):
        with self.ledger.changing() as ledger:
            return ledger.receive([Incoming(uuid.uuid4().hex, "", body, None, attributes or {}, 1)])[0]

    def change_task(self, job, **columns):
        table = TaskInstance.__table__
        self.sql(update(table).where(table.c.task_id == job.owner.task_id).values(**columns))

    def task(self, job):
        table = TaskInstance.__table__
        return self.sql(select(table).where(table.c.task_id == job.owner.task_id))[0]

    def xcoms(self, job):
        found = [value for (value,) in self.sql(_XCOMS, task=job.owner.task_id)]
        return found if self.engine.dialect.name == "postgresql" else [json.loads(str(each)) for each in found]

    def rows(self):
        return {key: json.loads(value) for key, value in self.sql(select(Row.key, Row.value))}

    def kinds(self):
        return {key.partition("/")[0] for key in self.rows()}

    def record(self, job):
        query = select(Row.value).where((Row.key == JOB + job.key) | Row.key.like(f"{PAST}%/{job.key} %"))
        return next((JobRecord.load(json.loads(value)) for (value,) in self.sql(query)), None)
