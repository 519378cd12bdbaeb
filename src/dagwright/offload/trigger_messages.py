"""What a task hands to its trigger, and gets back. Both wait in Airflow's database, so both name their format.

Each is one JSON text, because Airflow's own encoding gives some keys in users' data a meaning. It is compressed
if it is long, encrypted if it holds a request or result, and left in the mailbox if it is still too long.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from dagwright.common.records import Record
from dagwright.compat.triggers import MAX_PACKED_CHARACTERS, pack, unpack
from dagwright.offload.exchange import Job
from dagwright.offload.mailbox import pages
from dagwright.offload.mailbox.pages import BODY_PREFIX, JournalError, Owner
from dagwright.offload.protocol import encode_data, request_message
from dagwright.offload.queues import Refused
from dagwright.secrets.encryption import decrypt, encrypt
from dagwright.secrets.logs import redactor
from dagwright.secrets.policy import secrets_in
from dagwright.secrets.redaction import Redactor

JOB_ARGUMENTS = ("job", "data", "queue_url", "aws_conn_id", "group")

Message = TypeVar("Message", bound="_Message")


class _Message(Record):
    FORMAT = 2

    def to_text(self) -> str:
        return json.dumps(self.dump(), separators=(",", ":"))


@dataclass(frozen=True)
class JobOrder(_Message):
    """Either a worker made the `job`, or the trigger makes it from the `plan` of the task's arguments."""

    ends_task: bool
    pushes_result: bool
    job: Job | None = None
    plan: dict[str, Any] | None = None


@dataclass(frozen=True)
class JobOutcome(_Message):
    """`text` is the result's body, or why the job was not sent or cannot go on. `secrets` are the request's."""

    outcome: Literal["answered", "refused", "expired", "needs worker"]
    name: str = ""
    text: str = ""
    secrets: Sequence[str] = ()


def encode_message(message: _Message, job_key: str, *, encrypted: bool = True) -> tuple[str, str | None]:
    """The text for Airflow to keep. If that is only a key of the mailbox, also the value to store there first."""
    text = encrypt(pack(message.to_text())) if encrypted else pack(message.to_text())
    if len(text) <= MAX_PACKED_CHARACTERS:
        return text, None
    return f"{BODY_PREFIX}{type(message).__name__.lower()} {job_key}", text


def is_in_mailbox(text: str) -> bool:
    return text.startswith(BODY_PREFIX)


def decode_message(kind: type[Message], text: str | None) -> Message:
    """Raises `JournalError` if the text is gone or cannot be decrypted."""
    if text is None:
        raise JournalError(f"Its request or result was deleted from the state of asset {pages.ASSET_NAME}.")
    if (plain := decrypt(text)) is None:
        raise JournalError(
            "Its request or result is encrypted with a Fernet key that is not known here. "
            "Airflow's workers and triggerers need the same [core] fernet_key."
        )
    return kind.load(json.loads(unpack(plain)))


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
    secrets = sorted(secrets_in(body) | redactor().found_in(body))
    request_message(job, body, key=owner.key, deadline=deadline, group=routing["group"], secrets=secrets).check()
    return Job(owner, job, body, pages.preview(body, Redactor(secrets)), deadline, **routing, secrets=secrets)


def preview(body: str) -> str:
    """Masked as far as this process knows."""
    return pages.preview(body, redactor())
