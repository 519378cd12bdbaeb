"""Every change to the ledger. One row's lock puts the transactions of all triggerers in order.

So the first result wins, and is stored or pushed to its task exactly once. A method takes a batch, and returns one
value for each of its items.
"""

import json
import logging
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from dagwright.common.records import FormatError
from dagwright.compat.ledger_tables import Tables, Task
from dagwright.compat.triggers import HAS_XCOM_BACKEND
from dagwright.offload.job import RESUME_METHOD, Job, is_stream, preview, try_key, try_of
from dagwright.offload.ledger import records as rows
from dagwright.offload.ledger.details import changing_details, new_record, show_result, show_update
from dagwright.offload.ledger.records import IN_FLIGHT, STOPPED, JobRecord, Route, State, StrayRecord
from dagwright.offload.protocol import MalformedResult, Result, Status, Update, read_result
from dagwright.offload.queues import IDENTIFIER, KEY_ATTRIBUTE, Incoming
from dagwright.offload.trigger_messages import JobOutcome, encode_message, is_plain_success
from dagwright.secrets.encryption import decrypt, encrypt, is_encrypted
from dagwright.secrets.logs import redactor

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    """A message from the result queue. It has either a `result` or a `problem`."""

    message_id: str
    body: str
    key: str | None = None
    result: Result | None = None
    problem: str | None = None

    @classmethod
    def read(cls, message_id: str, body: str, key: str | None) -> "Reply":
        try:
            return cls(message_id, body, key if key and IDENTIFIER.fullmatch(key) else None, read_result(body))
        except MalformedResult as error:
            return cls(message_id, body, problem=str(error))

    @property
    def names(self) -> list[str]:
        return [name for name in (self.key, self.result and self.result.job_id) if name]


def load_job(stored: Any) -> JobRecord | None:
    """A row that somebody has edited counts as missing, and harms no other."""
    try:
        return JobRecord.load_if_any(stored)
    except (FormatError, ValidationError):
        return None


def unfinished(tables: Tables, job_keys: Collection[str]) -> set[str]:
    """The keys of those jobs whose tasks may still take a result."""
    tries = {try_key(*each) for each in tables.unfinished_tries(key.partition(".")[0] for key in job_keys)}
    return {key for key in job_keys if try_of(key) in tries}


class Transaction:
    """Without `pushes`, results only wait for their triggers to fetch them."""

    def __init__(self, tables: Tables, *, pushes: bool = True) -> None:
        self.tables = tables
        self._pushes = pushes

    def open_jobs(self, jobs: Sequence[tuple[Job, str, Route | None]]) -> list[JobRecord | None]:
        """Record each job and its queue's URL, unless that was done before. None if its task has moved on."""
        keys = [job.key for job, _, _ in jobs]
        wanted = unfinished(self.tables, keys)
        self.tables.read(prefix + key for key in keys for prefix in (rows.JOB, rows.EARLY))
        opened = [self._open(*each) if each[0].key in wanted else None for each in jobs]
        retried = [each.owner.instance_id for each in opened if each and each.owner.try_number > 1]
        self.tables.forget_ends(retried, RESUME_METHOD)
        # A job with an early result may be closed by now, and must not be sent.
        answered = self._claim(wanted)
        return [replace(each, state="waiting") if each and each.key in answered else each for each in opened]

    def _open(self, job: Job, url: str, route: Route | None) -> JobRecord:
        if (record := self._job(job.key)) is None:
            record = new_record(job, url)
            if job.owner.try_number > 1:
                self.tables.forget_result(_task(record))
        else:
            # What the mailbox recorded lacks these.
            with changing_details(record) as details:
                details.secrets, details.queue_url = list(job.secrets), job.queue_url
        record.route, record.aws_conn_id, record.is_pushed = route, job.aws_conn_id, False
        record.state = "sending" if record.state == "refused" else record.state
        self.save(record)
        return record

    def note_sent(self, sent: Sequence[tuple[str, str]]) -> list[None]:
        """Each is a job's key and the id of a message as which it was sent."""
        self.tables.read(row for key, message_id in sent for row in (rows.JOB + key, rows.EARLY + message_id))
        for key, message_id in sent:
            if (record := self._job(key)) and message_id not in record.message_ids:
                record.message_ids.append(message_id)
                if record.state == "sending":
                    record.state, record.problem = "waiting", None
                self.save(record)
                self.tables.put(rows.SENT + message_id, key)
        self._claim(message_id for _, message_id in sent)
        return [None] * len(sent)

    def note_unsent(self, problems: Sequence[tuple[str, str, State]]) -> list[None]:
        """Each is a job's key, why it has not been sent, and whether it is `refused` or still `sending`."""
        for key, problem, state in problems:
            if (record := self._job(key)) and record.state == "sending":
                record.problem, record.state = problem, state
                self.save(record)
        return [None] * len(problems)

    def receive(self, messages: Sequence[Incoming]) -> list[str | None]:
        """For a result that nobody waits for, returns the key of the job whose files the store may still hold."""
        return self.take([Reply.read(each.id, each.body, each.attributes.get(KEY_ATTRIBUTE)) for each in messages])

    def take(self, replies: Sequence[Reply]) -> list[str | None]:
        names = {name for reply in replies for name in reply.names}
        found = self.tables.read(prefix + name for name in names for prefix in (rows.JOB, rows.SENT, rows.DONE))
        self.tables.read(rows.JOB + key for row, key in found.items() if row.startswith(rows.SENT))
        answered: list[tuple[str, Reply, Sequence[str]]] = []
        unwanted = [self._take(reply, answered) for reply in replies]
        self._deliver(answered)
        return unwanted

    def _take(self, reply: Reply, answered: list[tuple[str, Reply, Sequence[str]]]) -> str | None:
        if (result := reply.result) is None:
            log.warning("Message %s on the result queue is malformed. %s", reply.message_id, reply.problem)
            self._set_aside(reply)
            return None
        is_final = result.status != Status.UNFINISHED
        record = self._job(reply.key) or self._job(self.tables.get(rows.SENT + result.job_id))
        if record is None or record.state in STOPPED:
            done = next(iter(self.tables.read(rows.DONE + name for name in reply.names).values()), None)
            if is_final and not (record or done):
                self._set_aside(reply)
            was_stopped = record or (done and done["state"] in STOPPED)
            return reply.key if is_final and (was_stopped or (done and result.stored)) else None
        # A worker refuses a job whose deadline has passed. Its task is about to time out, and should say so.
        if result.status == Status.CANCELLED and time.time() >= record.deadline:
            return None
        if is_final and record.answered_at is None:
            self._follow_last(record, result.update, reply.body)
            answered.append((record.key, reply, show_result(record, result)))
        elif not is_final and result.update and (record.answered_at is None or record.misses(result.update)):
            self._follow(record, result.update, reply.body)
        else:
            return None
        self.save(record)
        return None

    def _follow(self, record: JobRecord, update: Update, body: str) -> bool:
        is_latest = not record.misses(update)
        if not record.admit(update):
            return False
        if record.state in IN_FLIGHT:
            record.state, record.problem = "running", None
        show_update(record, update, is_latest=is_latest)
        if is_stream(record.key):
            self.tables.put(f"{rows.EVENT}{record.key}/{update.sequence}", encrypt(body))
        else:
            self._keep_for_log(record, update)
        return True

    def _follow_last(self, record: JobRecord, update: Update | None, body: str) -> None:
        if update and self._follow(record, update, body):
            return
        # The result of another delivery says nothing of how many updates this one has.
        record.ahead = []
        if is_stream(record.key):
            self.tables.put(f"{rows.EVENT}{record.key}/{record.next_sequence}", encrypt(body))
        elif update and update.delivery != record.delivery:
            self._keep_for_log(record, update)

    def _keep_for_log(self, record: JobRecord, update: Update) -> None:
        if update.lines or update.note is not None or update.progress is not None or not update.sequence:
            text = update.model_dump_json(exclude={"events"})
            self.tables.put(f"{rows.UPDATE}{record.key}/{update.delivery}/{update.sequence}", encrypt(text))

    def _deliver(self, answered: Sequence[tuple[str, Reply, Sequence[str]]]) -> None:
        records = {key: record for key, _, _ in answered if not is_stream(key) and (record := self._job(key))}
        # A task does not end before its job's output is complete.
        locked = self._lock_tasks([each for each in records.values() if each.route and not each.ahead])
        for key, reply, secrets in answered:
            if (record := records.get(key)) is None or reply.result is None:
                continue
            instance, route = locked.get(key), record.route
            ends_task = route and route.ends_task and is_plain_success(reply.result, route.pushes_result)
            # A custom backend is users' code, which may take long. The trigger calls it.
            if instance and route and ends_task and not HAS_XCOM_BACKEND:
                self._succeed(record, instance, reply.result.data if route.pushes_result else None)
                continue
            outcome = JobOutcome("answered", record.name, reply.body, secrets)
            payload, large = encode_message(outcome, rows.RESULT + key, encrypted=not route or route.encrypted)
            # It is kept until the task has ended, which may have to begin its try again.
            self.tables.put(rows.RESULT + key, large or (payload if is_encrypted(payload) else encrypt(payload)))
            if instance and not ends_task:
                self.tables.resume(instance, payload)
                record.is_pushed = True
                self.save(record)

    def end_tasks(self, keys: Sequence[str]) -> list[bool]:
        """Mark successful the tasks whose triggers have stored their results. False if one cannot be locked now."""
        self.tables.read(rows.JOB + key for key in keys)
        records = {key: record for key in keys if (record := self._job(key)) and record.state == "succeeded"}
        locked = self._lock_tasks(records.values())
        for key in records.keys() & locked.keys():
            self._succeed(records[key], locked[key], None)
        return [key in locked for key in keys]

    def _lock_tasks(self, records: Collection[JobRecord]) -> dict[str, Any]:
        """By their jobs' keys, those that still wait and that nobody else has locked."""
        self.tables.read(rows.TALLY + record.owner.dag_id for record in records)
        instance_ids = [record.owner.instance_id for record in records if self._pushes]
        return {try_key(*name): each for name, each in self.tables.lock_deferred(instance_ids, RESUME_METHOD).items()}

    def _succeed(self, record: JobRecord, instance: Any, result: Any) -> None:
        self.tables.succeed(instance, result)
        record.is_pushed = True
        # Its files in the store must be deleted before it is closed.
        (self.save if record.uses_store else self.close)(record)

    def _set_aside(self, reply: Reply) -> None:
        early = rows.EARLY + reply.names[0] if reply.names else None
        if early and self.tables.get(early):
            return
        stray = self.list_stray(reply.message_id, time.time(), reply.problem, preview(reply.body, redactor()))
        if early:
            self.tables.put(early, {"stray": stray, "reply": encrypt(json.dumps([reply.message_id, reply.body]))})

    def list_stray(self, message_id: str, at: float, problem: str | None, shown: str) -> str:
        key = f"{rows.STRAY}{rows.stamp(at)}/{message_id}"
        self.tables.put(key, StrayRecord(message_id, at, problem or "It answers no known job.", encrypt(shown)).dump())
        return key

    def _claim(self, names: Iterable[str]) -> set[str | None]:
        """Take the results that came before these names of jobs were known. Return the names that had one."""
        replies = []
        for row, early in self.tables.read(rows.EARLY + name for name in names).items():
            self.tables.delete([row, early["stray"]])
            if text := decrypt(early["reply"]):
                message_id, body = json.loads(text)
                replies.append(Reply.read(message_id, body, row.removeprefix(rows.EARLY)))
        self.take(replies)
        return {reply.key for reply in replies}

    def forget_updates(self, row_keys: Sequence[Sequence[str]]) -> list[None]:
        self.tables.delete(key for keys in row_keys for key in keys)
        return [None] * len(row_keys)

    def stop_jobs(self, keys: Sequence[str]) -> list[JobRecord | None]:
        """No result counts for these from now on. Those that are `STOPPED` must be cancelled, and all closed.

        None for a job that is gone, or whose result came at the last moment and is still needed by its task.
        """
        self.tables.read(rows.JOB + key for key in keys)
        stopped = [self._job(key) for key in keys]
        needed = unfinished(self.tables, [each.key for each in stopped if each and each.answered_at])
        for key, record in zip(keys, stopped, strict=True):
            if record is None:
                self.tables.delete([rows.JOB + key])
            elif record.state in IN_FLIGHT:
                record.state = "timed out" if time.time() >= record.deadline else "abandoned"
                self.save(record)
        return [None if key in needed else record for key, record in zip(keys, stopped, strict=True)]

    def close_jobs(self, endings: Sequence[tuple[str, str | None, bool]]) -> list[None]:
        """Each is a job's key, what became of the job if it was stopped, and whether that surely cancelled it."""
        self.tables.read(rows.JOB + key for key, _, _ in endings)
        for key, problem, is_cancelled in endings:
            if record := self._job(key):
                record.problem = problem or record.problem
                record.state = "cancelled" if is_cancelled and record.state == "abandoned" else record.state
                self.close(record)
        return [None] * len(endings)

    def close(self, record: JobRecord) -> None:
        with changing_details(record) as details:
            details.secrets, details.queue_url = [], None
        self.tables.delete([rows.JOB + record.key, rows.RESULT + record.key, rows.ORDER + record.key])
        self.tables.delete(rows.SENT + message_id for message_id in record.message_ids)
        self.tables.put(record.past_key, record.dump(), _task(record))
        ending = {"state": record.state, "problem": record.problem, "is_pushed": record.is_pushed}
        for name in (record.key, *record.message_ids):
            self.tables.put(rows.DONE + name, ending)
        tally = self.tables.get(key := rows.TALLY + record.owner.dag_id) or {}
        self.tables.put(key, tally | {record.state: tally.get(record.state, 0) + 1})

    def save(self, record: JobRecord) -> None:
        self.tables.put(rows.JOB + record.key, record.dump(), _task(record))

    def _job(self, key: str | None) -> JobRecord | None:
        return load_job(self.tables.get(rows.JOB + key)) if key else None


def _task(record: JobRecord) -> Task:
    return Task(*record.owner[1:5])
