"""A `Queue` in an SQLite file, for one machine."""

import json
import sqlite3
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from dagwright.offload.queues import (
    CANCELLATION_SECONDS,
    DEDUPLICATION_SECONDS,
    KEY_ATTRIBUTE,
    Incoming,
    Outgoing,
    Queue,
    QueueError,
    Refused,
    Unavailable,
)

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"DWRQ", "big")
_POLL_SECONDS = 0.05
_SCHEMA = (
    """create table message (
        position integer primary key, queue text not null, id text not null, grp text not null,
        attributes text not null, visible_at real not null default 0, deliveries integer not null default 0,
        receipt text unique, body text not null)""",
    "create index message_order on message (queue, position)",
    "create index message_hidden on message (queue, visible_at, grp)",
    """create table recent (
        queue text, deduplication_id text, id text not null, sent_at real not null,
        primary key (queue, deduplication_id))""",
    "create index recent_age on recent (sent_at)",
    f"pragma application_id = {_APPLICATION_ID}",
    f"pragma user_version = {FORMAT}",
)
# Made by the first cancellation. Version 0.1.0 ignores it, so its workers can go on using the same file.
_CANCELLED = "create table if not exists cancelled (queue text, key text, at real not null, primary key (queue, key))"
_DELIVERABLE = """
    select position, id, body, grp, attributes, deliveries from message indexed by message_order
    where queue = :queue and visible_at <= :now
        and not (:fifo and grp in (select grp from message where queue = :queue and visible_at > :now))
    order by position limit :limit"""
_WITHDRAW = f"""
    delete from message where queue = ? and visible_at <= ?
        and json_extract(attributes, '$."{KEY_ATTRIBUTE}"') in (select value from json_each(?))"""


class EmbeddedQueue(Queue):
    """`sqlite:///FILE#NAME`. File and queue are made on first use. A name that ends in `.fifo` acts as on SQS."""

    releases_uncounted = True

    def __init__(self, url: str) -> None:
        file, _, self._name = url.removeprefix("sqlite:///").rpartition("#")
        self._path = Path(file).absolute()
        self._fifo = self._name.endswith(".fifo")

    def send(self, messages: Sequence[Outgoing]) -> list[str | QueueError]:
        with self._transaction() as database:
            database.execute("delete from recent where sent_at < ?", [time.time() - DEDUPLICATION_SECONDS])
            return [self._insert(database, message) for message in messages]

    def receive(self, limit: int, *, wait: int, hide: int) -> list[Incoming]:
        end = time.monotonic() + wait
        while not (messages := self._take(limit, hide)) and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
        return messages

    def delete(self, messages: Sequence[Incoming]) -> None:
        with self._transaction() as database:
            database.executemany("delete from message where receipt = ?", [[each.receipt] for each in messages])

    def hide(self, messages: Sequence[Incoming], seconds: int) -> None:
        with self._transaction() as database:
            rows = [(time.time() + seconds, each.receipt) for each in messages]
            database.executemany("update message set visible_at = ? where receipt = ?", rows)

    def release(self, messages: Sequence[Incoming]) -> None:
        with self._transaction() as database:
            database.executemany(
                "update message set visible_at = 0, deliveries = deliveries - 1, receipt = null where receipt = ?",
                [[each.receipt] for each in messages],
            )

    def cancel(self, keys: Collection[str]) -> None:
        with self._transaction() as database:
            database.execute(_CANCELLED)
            database.execute("delete from cancelled where at < ?", [time.time() - CANCELLATION_SECONDS])
            rows = [(self._name, key, time.time()) for key in keys]
            database.executemany("insert or replace into cancelled values (?, ?, ?)", rows)
            database.execute(_WITHDRAW, [self._name, time.time(), json.dumps(list(keys))])

    def cancelled(self, keys: Collection[str]) -> set[str]:
        with self._transaction() as database:
            if not database.execute("select 1 from sqlite_master where name = 'cancelled'").fetchone():
                return set()
            query = "select 1 from cancelled where queue = ? and key = ?"
            return {key for key in keys if database.execute(query, [self._name, key]).fetchone()}

    def _insert(self, database: sqlite3.Connection, message: Outgoing) -> str | QueueError:
        if refusal := self.limits.refusal(message):
            return refusal
        message_id = str(uuid.uuid4())
        if self._fifo or message.is_request:
            key = [self._name, message.deduplication_id]
            earlier = database.execute("select id from recent where queue = ? and deduplication_id = ?", key).fetchone()
            if earlier:
                return str(earlier[0])
            database.execute("insert into recent values (?, ?, ?, ?)", [*key, message_id, time.time()])
        database.execute(
            "insert into message (queue, id, grp, attributes, body) values (?, ?, ?, ?, ?)",
            [self._name, message_id, message.group, json.dumps(dict(message.attributes)), message.body],
        )
        return message_id

    def _take(self, limit: int, hide: int) -> list[Incoming]:
        messages = []
        with self._transaction() as database:
            now = time.time()
            rows = database.execute(_DELIVERABLE, {"queue": self._name, "now": now, "fifo": self._fifo, "limit": limit})
            for position, message_id, body, group, attributes, deliveries in rows.fetchall():
                message = Incoming(message_id, uuid.uuid4().hex, body, group, json.loads(attributes), deliveries + 1)
                database.execute(
                    "update message set visible_at = ?, deliveries = ?, receipt = ? where position = ?",
                    [now + hide, message.deliveries, message.receipt, position],
                )
                messages.append(message)
        return messages

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        if not self._path.parent.is_dir():
            raise Refused(
                f"The queue's folder {self._path.parent} does not exist. "
                "An absolute path has four slashes: sqlite:////var/queues.db#NAME."
            )
        try:
            with closing(sqlite3.connect(self._path, timeout=10, isolation_level=None)) as database:
                # A deleted message leaves neither its text nor its room in the file.
                database.execute("pragma secure_delete = on")
                if not self._path.stat().st_size:
                    database.execute("pragma auto_vacuum = full")
                database.execute("begin immediate")
                self._prepare(database)
                yield database
                database.execute("commit")
        except sqlite3.Error as error:
            passing = any(word in str(error) for word in ("locked", "full", "I/O"))
            raise (Unavailable if passing else Refused)(f"{self._path}: {error}") from error

    def _prepare(self, database: sqlite3.Connection) -> None:
        application, version = database.execute("select * from pragma_application_id, pragma_user_version").fetchone()
        if application == _APPLICATION_ID:
            if version != FORMAT:
                raise Refused(f"{self._path} has queue format {version}; this Dagwright reads format {FORMAT}.")
        elif database.execute("select 1 from sqlite_master").fetchone():
            raise Refused(f"{self._path} is another program's database. Give the queue a file of its own.")
        else:
            for statement in _SCHEMA:
                database.execute(statement)
