"""Ergo's wire protocol. What Dagwright adds travels in message attributes, which Ergo's workers ignore."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from enum import IntEnum
from typing import Any

from pydantic_core import to_jsonable_python

from dagwright.offload.queues import FORBIDDEN_CHARACTER, IDENTIFIER, Incoming, Outgoing, check_identifier
from dagwright.secrets.redaction import spellings

VERSION = "1"
VERSION_ATTRIBUTE = "dagwright.version"
JOB_ATTRIBUTE = "dagwright.job"
KEY_ATTRIBUTE = "dagwright.key"
DEADLINE_ATTRIBUTE = "dagwright.deadline"
SECRETS_ATTRIBUTE = "dagwright.secrets"
_MOST_SECRETS = 200
MAX_DEPTH = 100
_MAX_DIGITS = 4300


class Status(IntEnum):
    UNFINISHED = 0
    SUCCESS = 200
    BAD_REQUEST = 400
    UNKNOWN_JOB = 404
    UNREADABLE = 422
    JOB_RAISED = 500
    WORKER_FAULT = 502
    CANCELLED = 503


class MalformedResult(ValueError):
    """A message on the result queue that names no job."""


@dataclass(frozen=True)
class Result:
    """`job_id` is the request's message id."""

    job_id: str
    status: int
    data: Any = None
    message: str | None = None
    traceback: str | None = None


def encode_json(value: Any, *, allow_nan: bool = False) -> str:
    """JSON that SQS accepts. Dates, decimals, models and the like take their pydantic form. Raises ValueError."""
    try:
        text = json.dumps(value, default=_plain, allow_nan=allow_nan, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from error
    return FORBIDDEN_CHARACTER.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def decode_json(text: str) -> Any:
    """Raises ValueError. An integer too long for Python to read becomes infinite, as a float of its size does."""
    try:
        return json.loads(text, parse_int=lambda digits: int(digits) if len(digits) <= _MAX_DIGITS else float(digits))
    except RecursionError as error:
        raise ValueError(str(error)) from None


def encode_data(data: Any) -> str:
    return data if isinstance(data, str) else encode_json({} if data is None else data)


def request_message(
    name: str, body: str, *, key: str, deadline: float, group: str | None = None, secrets: Sequence[str] = ()
) -> Outgoing:
    check_identifier(name, "job's name")
    attributes = {
        VERSION_ATTRIBUTE: VERSION,
        JOB_ATTRIBUTE: name,
        KEY_ATTRIBUTE: key,
        DEADLINE_ATTRIBUTE: datetime.fromtimestamp(deadline, timezone.utc).isoformat(),
    }
    forms = {form for secret in secrets[:_MOST_SECRETS] for form in (*spellings(secret), encode_json(secret)[1:-1])}
    if places := sorted(f"{start}-{start + len(form)}" for form in forms if (start := body.find(form)) >= 0):
        attributes[SECRETS_ATTRIBUTE] = ",".join(places)
    return Outgoing(body, group or name, key, attributes)


def marked_secrets(request: Incoming) -> set[str]:
    """What Airflow knew to be secret in a request's body."""
    places = re.findall(r"([0-9]{1,9})-([0-9]{1,9})", request.attributes.get(SECRETS_ATTRIBUTE, ""))
    found = {request.body[int(start) : int(end)] for start, end in places}
    for form in list(found):
        with suppress(ValueError):
            found.add(json.loads(f'"{form}"'))
    return found


def job_name(request: Incoming) -> str:
    return request.attributes.get(JOB_ATTRIBUTE) or request.group or ""


def result_message(request: Incoming, result: Result) -> Outgoing:
    """Raises ValueError for data that is not JSON."""
    name = job_name(request)[:128]
    error = None if result.message is None else {"message": result.message, "traceback": result.traceback}
    metadata = {"status": result.status, "error": error}
    body = encode_json({"taskId": name, "jobId": result.job_id, "data": result.data, "metadata": metadata})
    key = request.attributes.get(KEY_ATTRIBUTE, "")
    attributes = {KEY_ATTRIBUTE: key} if IDENTIFIER.fullmatch(key) else {}
    return Outgoing(body, name if IDENTIFIER.fullmatch(name) else "unnamed", request.id, attributes)


def read_result(body: str) -> Result:
    """A result that names its job but is otherwise unusable reads as that job's failure."""
    try:
        document = decode_json(body)
    except ValueError as error:
        raise MalformedResult(f"It is not JSON: {error}") from None
    job_id = document.get("jobId") if isinstance(document, dict) else None
    if not isinstance(job_id, str) or not IDENTIFIER.fullmatch(job_id):
        raise MalformedResult("It has no jobId.")
    if _is_too_deep(document):
        return Result(job_id, Status.WORKER_FAULT, message=f"The result is nested more than {MAX_DEPTH} levels deep.")
    metadata = document.get("metadata")
    if not isinstance(metadata, dict) or type(metadata.get("status")) is not int or abs(metadata["status"]) >= 2**31:
        return Result(job_id, Status.WORKER_FAULT, message="The result has no status code in metadata.status.")
    given = metadata.get("error")
    details = given if isinstance(given, dict) else {"message": given}
    message, traceback = _text(details.get("message")), _text(details.get("traceback"))
    return Result(job_id, metadata["status"], document.get("data"), message, traceback)


def _plain(value: Any) -> Any:
    # Airflow hands over a mapped task's results as a lazy sequence.
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def _is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        children = (child for each in level for child in (each.values() if isinstance(each, dict) else each))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True
