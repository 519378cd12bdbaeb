"""What the ledger keeps of users' text for showing: masked, cut short and encrypted."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dagwright.offload.job import PREVIEW_CHARACTERS, Job, preview
from dagwright.offload.ledger.records import Details, JobRecord
from dagwright.offload.protocol import Result, Status, Update, encode_json
from dagwright.offload.queues import public_url
from dagwright.secrets.encryption import decrypt, encrypt
from dagwright.secrets.logs import redactor
from dagwright.secrets.redaction import Redactor

KEY_IS_GONE = "(encrypted with a Fernet key that is gone)"
_TAIL_CHARACTERS = 3000
# Text is masked this far beyond the cut, so that the cut leaves no part of a secret.
_MARGIN = 20_000
_CUT = "…"


def new_record(job: Job, url: str) -> JobRecord:
    details = Details(job.preview, secrets=list(job.secrets), queue_url=job.queue_url)
    return JobRecord(
        job.owner,
        job.key,
        job.name,
        public_url(url),
        submitted_at=time.time(),
        deadline=job.deadline,
        details=encrypt_details(details),
        aws_conn_id=job.aws_conn_id,
        uses_store=job.is_stored,
    )


def encrypt_details(details: Details) -> str:
    return encrypt(json.dumps(details.dump()))


def details_of(record: JobRecord) -> Details:
    text = decrypt(record.details)
    return Details(KEY_IS_GONE) if text is None else Details.load(json.loads(text))


@contextmanager
def changing_details(record: JobRecord) -> Iterator[Details]:
    yield (details := details_of(record))
    record.details = encrypt_details(details)


def show_update(record: JobRecord, update: Update, *, is_latest: bool = True) -> None:
    record.reported_at = time.time()
    if is_latest:
        record.obstacle = update.obstacle
    if is_latest and update.progress is not None:
        record.progress = update.progress
    if update.lines or update.note is not None:
        with changing_details(record) as details:
            if is_latest and update.note is not None:
                details.progress_message = _start(update.note, details.secrets)
            if update.lines:
                lines = [details.output, *update.lines] if details.output else update.lines
                details.output = _end("\n".join(lines), details.secrets)


def show_result(record: JobRecord, result: Result) -> Sequence[str]:
    """Returns the request's secrets."""
    record.status, record.answered_at, record.problem = result.status, time.time(), None
    record.state = "succeeded" if result.status == Status.SUCCESS else "failed"
    record.uses_store |= result.stored
    with changing_details(record) as details:
        if result.stored:
            record.problem = "The result passed through store_url, and is too large to show."
        elif result.status == Status.SUCCESS:
            text = encode_json(result.data, allow_nan=True)
            shown = preview(text, _redactor(text[:_MARGIN], details.secrets))
            details.result = f"{shown} {_CUT}" if min(len(text) - 1, len(shown)) >= PREVIEW_CHARACTERS else shown
        details.error = result.message and _start(result.message, details.secrets)
        details.traceback = result.traceback and _end(result.traceback, details.secrets)
    return details.secrets


def _redactor(text: str, secrets: Sequence[str]) -> Redactor:
    return Redactor({*secrets, *redactor().found_in(text)})


def _start(text: str, secrets: Sequence[str]) -> str:
    masked = _redactor(text[:_MARGIN], secrets).text(text[:_MARGIN])
    return masked if len(masked) <= PREVIEW_CHARACTERS else f"{masked[:PREVIEW_CHARACTERS]} {_CUT}"


def _end(text: str, secrets: Sequence[str]) -> str:
    masked = _redactor(text[-_MARGIN:], secrets).text(text[-_MARGIN:])
    if len(masked) <= _TAIL_CHARACTERS:
        return masked
    tail = masked[-_TAIL_CHARACTERS:]
    # Whole lines, or the page could not mask the secrets that only it knows.
    return f"{_CUT}\n" + (tail.partition("\n")[2] or tail.partition(" ")[2])
