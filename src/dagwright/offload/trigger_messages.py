"""What a task hands to its trigger, and gets back. Both wait in Airflow's database, so both name their format.

Each is one JSON text, because Airflow's own encoding gives some keys in users' data a meaning. It is compressed
if it is long, encrypted if it holds a request or result, and left in the ledger if it is still too long.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from dagwright.common.records import Record
from dagwright.compat.triggers import MAX_PACKED_CHARACTERS, find_unstorable, pack, unpack
from dagwright.offload.job import Job, Owner, preview
from dagwright.offload.ledger.records import ASSET_NAME, BODY, RESULT
from dagwright.offload.protocol import SECRETS_ATTRIBUTE, Result, Status, encode_data
from dagwright.offload.queues import Refused, TooLarge, limits_of
from dagwright.offload.settings import Settings
from dagwright.offload.store import Store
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


def encode_message(message: _Message, row_key: str, *, encrypted: bool = True) -> tuple[str, str | None]:
    """The text for Airflow to keep. If that is only `row_key`, also the value to store in that row of the ledger."""
    text = encrypt(pack(message.to_text())) if encrypted else pack(message.to_text())
    return (text, None) if len(text) <= MAX_PACKED_CHARACTERS else (row_key, text)


def is_in_ledger(text: str) -> bool:
    return text.startswith((BODY, RESULT))


def decode_message(kind: type[Message], text: str | None) -> Message:
    """Raises `Refused` if the text is gone or cannot be decrypted."""
    if text is None:
        raise Refused(f"Its request or result was deleted from the state of asset {ASSET_NAME}.")
    return kind.load(json.loads(unpack(decrypted(text))))


def decrypted(text: str) -> str:
    if (plain := decrypt(text)) is None:
        raise Refused(
            "Its request or result is encrypted with a Fernet key that is not known here. "
            "Airflow's workers and triggerers need the same [core] fernet_key."
        )
    return plain


def is_plain_success(result: Result, pushes_result: bool) -> bool:
    """Whether an XCom and a change of state are all that this result needs. A worker reads one from the store."""
    return result.status == Status.SUCCESS and not (result.stored or (pushes_result and find_unstorable(result.data)))


def make_job(instance: Any, deadline: float, *, job: Any, data: Any, known: Iterable[str] = (), **routing: Any) -> Job:
    """The job of a task instance's current try, from its rendered arguments. Raises `Refused`.

    `known` are further secrets that the data may hold.
    """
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
    secrets = sorted({*known, *secrets_in(body), *redactor().found_in(body)})
    return Job(owner, job, body, preview(body, Redactor(secrets)), deadline, **routing, secrets=secrets)


def fits_queue(job: Job, settings: Settings) -> bool:
    """False if the request must pass through the store. Raises `Refused` if it cannot be sent either way."""
    url = job.queue_url or settings.request_queue_url
    try:
        job.message(settings.store_url).check(limits_of(url) if url else None)
    except TooLarge:
        if settings.store_url:
            return False
        raise
    return True


def put_in_store(job: Job, store: Store) -> Job:
    """Blocks. What is left of the job is small."""
    places = job.message(None).attributes.get(SECRETS_ATTRIBUTE)
    store.put("requests", job.key, job.body)
    return replace(job, body="{}", is_stored=True, secret_places=places)
