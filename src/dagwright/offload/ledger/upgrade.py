"""Turns the mailbox, which is format 1 of the asset's state, into the ledger.

Its pages list entries: one for each step in sending a job, and one for each result. A result of over 1,000 characters
is whole only in a row of its own.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from dagwright.offload.job import Owner
from dagwright.offload.ledger import records as rows
from dagwright.offload.ledger.details import KEY_IS_GONE, encrypt_details, show_result
from dagwright.offload.ledger.records import Details, JobRecord
from dagwright.offload.ledger.transaction import Reply, Transaction, unfinished
from dagwright.offload.protocol import Result, read_result
from dagwright.secrets.encryption import decrypt

MAILBOX_HEAD = "head"
# A full mailbox takes long to convert, and the database hears nothing meanwhile.
_IDLE_SECONDS = 900


def upgrade(ledger: Transaction) -> None:
    tables = ledger.tables
    tables.limit_idling(_IDLE_SECONDS)
    pages = tables.read(tables.keys("page/"))
    entries = sorted((each for page in pages.values() for each in page["entries"] if each), key=lambda each: each["at"])
    jobs = {record.key: record for record in _jobs(entries)}
    by_name = {name: record for record in jobs.values() for name in (record.key, *record.message_ids)}
    wanted = unfinished(tables, jobs)
    awaited: list[Reply] = []
    for entry in (each for each in entries if each["kind"] == "result"):
        names = entry.get("answers", [])
        record = next((by_name[name] for name in names if name in by_name), None)
        shown = decrypt(entry["body"]) or KEY_IS_GONE
        whole = entry["body"] if entry.get("whole", True) else tables.get(" ".join([f"body/{entry['id']}", *names]))
        body = whole and decrypt(whole)
        if names and body and (record is None or record.key in wanted):
            awaited.append(Reply.read(entry["id"], body, record.key if record else names[-1] if names[1:] else None))
        elif record and record.answered_at is None and entry["at"] <= record.deadline:
            _answer(record, body or shown, entry)
        elif not record and (names or entry.get("problem")):
            ledger.list_stray(entry["id"], entry["at"], entry.get("problem"), shown)

    for record in jobs.values():
        # A job that is still in flight, though its task has moved on, is stopped like any other.
        if record.key in wanted or record.state in rows.IN_FLIGHT:
            ledger.save(record)
            for message_id in record.message_ids:
                tables.put(rows.SENT + message_id, record.key)
        else:
            ledger.close(record)
    ledger.take(awaited)
    results = [key for key in tables.keys(rows.BODY) if not key.startswith("body/job")]
    tables.delete([MAILBOX_HEAD, *pages, *results, *tables.keys("claim/"), *tables.keys("taken/")])


def _jobs(entries: list[dict[str, Any]]) -> Iterator[JobRecord]:
    steps: dict[Owner, list[dict[str, Any]]] = {}
    for entry in entries:
        if entry["kind"] == "job":
            steps.setdefault(Owner(*entry["owner"]), []).append(entry)
    for owner, (first, *later) in steps.items():
        last = later[-1] if later else first
        message_ids = [each["message_id"] for each in (first, *later) if each.get("message_id")]
        yield JobRecord(
            owner,
            owner.key,
            last["name"],
            last["queue_url"],
            submitted_at=first["at"],
            deadline=last["deadline"],
            details=encrypt_details(Details(decrypt(last["request"]) or KEY_IS_GONE)),
            state="refused" if last.get("refused") else "waiting" if message_ids else "sending",
            message_ids=message_ids,
            problem=last.get("problem"),
        )


def _answer(record: JobRecord, start: str, entry: dict[str, Any]) -> None:
    """Only the start of its result may be left, and a result's status comes last."""
    result = Result(entry["id"], entry["status"])
    with suppress(ValueError, TypeError, RecursionError):
        document = {"metadata": {}, **from_json(start, allow_partial="trailing-strings")}
        document["metadata"]["status"] = entry["status"]
        result = replace(read_result(json.dumps(document)), status=entry["status"])
    show_result(record, result)
    record.answered_at = entry["at"]
