"""What a task hands to its trigger, and gets back. Both wait in Airflow's database, so both name their format.

Each is one JSON text, because Airflow's own encoding gives some keys in users' data a meaning.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from dagwright.engine.trigger_calls import mask_secrets
from dagwright.offload.exchange import Job
from dagwright.offload.pages import PREVIEW_CHARACTERS, Owner
from dagwright.offload.protocol import decode_json, encode_data, encode_json, request_message
from dagwright.offload.queues import Refused

FORMAT = 1
JOB_ARGUMENTS = ("job", "data", "queue_url", "aws_conn_id", "group")


@dataclass(frozen=True)
class Order:
    """Either a worker made the `job`, or the trigger makes it from the `plan` of the task's arguments."""

    ends_task: bool
    pushes_result: bool
    job: dict[str, Any] | None = None
    plan: dict[str, Any] | None = None


@dataclass(frozen=True)
class Report:
    """`text` is the result's body, or why the job was not sent or cannot go on."""

    outcome: Literal["answered", "refused", "expired", "needs worker"]
    name: str = ""
    text: str = ""


Document = TypeVar("Document", Order, Report)


def dump(document: Order | Report) -> str:
    return json.dumps({"format": FORMAT, **vars(document)}, separators=(",", ":"))


def load(kind: type[Document], text: str) -> Document:
    fields = json.loads(text)
    if (found := fields.pop("format", None)) != FORMAT:
        raise ValueError(f"This task was deferred in format {found}; this Dagwright reads format {FORMAT}.")
    return kind(**fields)


def make_job(instance: Any, deadline: float, *, job: Any, data: Any, **routing: Any) -> Job:
    """The job of a task instance's current try, from its rendered arguments. Raises `Refused`."""
    map_index = -1 if instance.map_index is None else instance.map_index
    owner = Owner(str(instance.id), instance.dag_id, instance.run_id, instance.task_id, map_index, instance.try_number)
    for name, value in routing.items():
        # An empty template would otherwise send the job to the default queue unnoticed.
        if value is not None and not (isinstance(value, str) and value):
            raise Refused(f"Its {name} is {value!r:.200}.")
    try:
        body = encode_data(data)
    except ValueError as error:
        raise Refused(f"Its data is not JSON: {error}") from None
    request_message(job, body, key=owner.key, deadline=deadline, group=routing["group"]).check()
    return Job(owner, job, body, preview(body), deadline, **routing)


def preview(body: str) -> str:
    """The start of a request or result, for showing, with secrets masked."""
    try:
        masked = encode_json(mask_secrets(decode_json(body)), allow_nan=True)
    except (ValueError, RecursionError):
        masked = mask_secrets(body)
    return masked[:PREVIEW_CHARACTERS]
