"""Ergo's wire protocol. What Dagwright adds travels in message attributes, which Ergo's workers ignore.

A worker uses an addition only if the request's attributes ask for it, so whoever sent a request can read its answers.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from enum import IntEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_jsonable_python

from dagwright.offload.queues import (
    FORBIDDEN_CHARACTER,
    IDENTIFIER,
    KEY_ATTRIBUTE,
    Incoming,
    Outgoing,
    check_identifier,
)
from dagwright.secrets.redaction import spellings

VERSION = "1"
VERSION_ATTRIBUTE = "dagwright.version"
JOB_ATTRIBUTE = "dagwright.job"
DEADLINE_ATTRIBUTE = "dagwright.deadline"
SECRETS_ATTRIBUTE = "dagwright.secrets"
UPDATES_ATTRIBUTE = "dagwright.updates"
STORE_ATTRIBUTE = "dagwright.store"
# A request whose data is in the store goes by a name that no worker has, so one that cannot fetch it answers 404.
STORED_PREFIX = "needs-dagwright-store:"
_MOST_SECRETS = 200
MAX_DEPTH = 100
_MAX_DIGITS = 4300

# Why a cancellation may not stop a job at once.
Obstacle = Literal["thread", "no store"]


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


class Json(str):
    """A result's data that `encode_json` has written already."""


class Update(BaseModel):
    """What a job has done since its last update. It travels in a status 0 result, and the last in the final result.

    Each delivery of a request numbers its updates from 0, without gaps. A queue may repeat or reorder them.
    `lines` are masked and may be thinned out. `events` are for programs, and none is left out.
    """

    model_config = ConfigDict(frozen=True, defer_build=True, strict=True)

    delivery: int = Field(ge=0, lt=2**31)
    sequence: int = Field(ge=0, lt=2**31)
    lines: list[str] = []
    progress: float | None = Field(default=None, ge=0, le=1)
    note: str | None = None
    events: list[Any] = []
    obstacle: Obstacle | None = None


@dataclass(frozen=True)
class Result:
    """`job_id` is the request's message id. If `stored`, the whole result is in the store, under the job's key."""

    job_id: str
    status: int
    data: Any = None
    message: str | None = None
    traceback: str | None = None
    update: Update | None = None
    stored: bool = False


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
    name: str,
    body: str,
    *,
    key: str,
    deadline: float,
    group: str | None = None,
    secrets: Sequence[str] = (),
    updates: bool = False,
    store_url: str | None = None,
) -> Outgoing:
    """`updates` asks for status 0 results. `store_url` says where large results and cancellations may go."""
    check_identifier(name, "job's name")
    attributes = {
        VERSION_ATTRIBUTE: VERSION,
        JOB_ATTRIBUTE: name,
        KEY_ATTRIBUTE: key,
        DEADLINE_ATTRIBUTE: datetime.fromtimestamp(deadline, timezone.utc).isoformat(),
    }
    if updates:
        attributes[UPDATES_ATTRIBUTE] = "1"
    if store_url:
        attributes[STORE_ATTRIBUTE] = store_url
    forms = {form for secret in secrets[:_MOST_SECRETS] for form in (*spellings(secret), encode_json(secret)[1:-1])}
    if places := sorted(f"{start}-{start + len(form)}" for form in forms if (start := body.find(form)) >= 0):
        attributes[SECRETS_ATTRIBUTE] = ",".join(places)
    return Outgoing(body, group or name, key, attributes, is_request=True)


def stored_request(request: Outgoing) -> Outgoing:
    """What to send in place of a request whose body has been put in the store, under its key."""
    name = request.attributes[JOB_ATTRIBUTE]
    alias = STORED_PREFIX + name
    # A group that the user chose keeps its FIFO order. Ergo's workers would take it for a name, so they get no data.
    group, body = (alias[:128], "{}") if request.group == name else (request.group, alias)
    return replace(request, body=body, group=group, attributes={**request.attributes, JOB_ATTRIBUTE: alias})


def is_stored(request: Incoming) -> bool:
    return request.attributes.get(JOB_ATTRIBUTE, "").startswith(STORED_PREFIX)


def marked_secrets(request: Incoming) -> set[str]:
    """What Airflow knew to be secret in a request's body."""
    places = re.findall(r"([0-9]{1,9})-([0-9]{1,9})", request.attributes.get(SECRETS_ATTRIBUTE, ""))
    found = {request.body[int(start) : int(end)] for start, end in places}
    for form in list(found):
        with suppress(ValueError):
            found.add(json.loads(f'"{form}"'))
    return found


def job_name(request: Incoming) -> str:
    return request.attributes.get(JOB_ATTRIBUTE, "").removeprefix(STORED_PREFIX) or request.group or ""


def job_key(request: Incoming) -> str:
    return request.attributes.get(KEY_ATTRIBUTE, request.id)


def result_message(request: Incoming, result: Result) -> Outgoing:
    """Raises ValueError for data that is not JSON."""
    name = job_name(request)[:128]
    error = None if result.message is None else {"message": result.message, "traceback": result.traceback}
    metadata: dict[str, Any] = {"status": result.status, "error": error}
    deduplication_id = request.id
    if update := result.update:
        metadata["update"] = {name: value for name, value in update if value not in (None, [])}
        if result.status == Status.UNFINISHED:
            deduplication_id = f"{request.id[:100]}.{update.delivery}.{update.sequence}"
    if result.stored:
        metadata["stored"] = True
    data = result.data if isinstance(result.data, Json) else encode_json(result.data)
    start = encode_json({"taskId": name, "jobId": result.job_id}).removesuffix("}")
    body = f'{start},"data":{data},"metadata":{encode_json(metadata)}}}'
    key = request.attributes.get(KEY_ATTRIBUTE, "")
    attributes = {KEY_ATTRIBUTE: key} if IDENTIFIER.fullmatch(key) else {}
    return Outgoing(body, name if IDENTIFIER.fullmatch(name) else "unnamed", deduplication_id, attributes)


def read_result(body: str) -> Result:
    """A result that names its job but is otherwise unusable reads as that job's failure."""
    try:
        document = decode_json(body)
    except ValueError as error:
        raise MalformedResult(f"It is not JSON: {error}") from None
    job_id = document.get("jobId") if isinstance(document, dict) else None
    if not isinstance(job_id, str) or not IDENTIFIER.fullmatch(job_id):
        raise MalformedResult("It has no jobId.")
    if is_too_deep(document):
        return Result(job_id, Status.WORKER_FAULT, message=f"The result is nested more than {MAX_DEPTH} levels deep.")
    metadata = document.get("metadata")
    if not isinstance(metadata, dict) or type(metadata.get("status")) is not int or abs(metadata["status"]) >= 2**31:
        return Result(job_id, Status.WORKER_FAULT, message="The result has no status code in metadata.status.")
    given = metadata.get("error")
    details = given if isinstance(given, dict) else {"message": given}
    message, traceback = _text(details.get("message")), _text(details.get("traceback"))
    update, stored = _update(metadata.get("update")), metadata.get("stored") is True
    return Result(job_id, metadata["status"], document.get("data"), message, traceback, update, stored)


def _update(fields: Any) -> Update | None:
    """An update that cannot be read costs only itself."""
    try:
        update = Update.model_validate(fields) if fields else None
    except ValidationError:
        return None
    return update and update.model_copy(update={"lines": [*map(_text, update.lines)], "note": _text(update.note)})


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


def is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        children = (child for each in level for child in (each.values() if isinstance(each, dict) else each))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True
