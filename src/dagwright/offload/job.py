"""A job as its task asks for it, and the request that goes on the queue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic_core import from_json

from dagwright.offload.protocol import SECRETS_ATTRIBUTE, decode_json, encode_json, request_message, stored_request
from dagwright.offload.queues import Outgoing
from dagwright.secrets.redaction import Redactor

PREVIEW_CHARACTERS = 1000
_CHARACTERS_READ = 20 * PREVIEW_CHARACTERS
# Tasks that wait for a job resume in this method. Its prefix gives them the protection of `compat.late_reports`.
RESUME_METHOD = "dagwright_take_result"


class Owner(NamedTuple):
    """One try of a task instance."""

    instance_id: str
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int

    @property
    def key(self) -> str:
        return try_key(self.instance_id, self.try_number)


@dataclass(frozen=True)
class Job:
    """`preview` is the start of the body, with its `secrets` masked. `deadline` is a Unix time.

    `stream_id` tells apart the jobs that one running task sends and follows by itself. If `is_stored`, the body is in
    the store, and `secret_places` says where its secrets are.
    """

    owner: Owner
    name: str
    body: str
    preview: str
    deadline: float
    queue_url: str | None = None
    aws_conn_id: str | None = None
    group: str | None = None
    secrets: Sequence[str] = ()
    stream_id: str | None = None
    is_stored: bool = False
    secret_places: str | None = None

    @property
    def key(self) -> str:
        return f"{self.owner.key}.{self.stream_id}" if self.stream_id else self.owner.key

    def message(self, store_url: str | None) -> Outgoing:
        message = request_message(
            self.name,
            self.body,
            key=self.key,
            deadline=self.deadline,
            group=self.group,
            secrets=self.secrets,
            updates=True,
            store_url=store_url,
        )
        if self.secret_places:
            message = replace(message, attributes={**message.attributes, SECRETS_ATTRIBUTE: self.secret_places})
        return stored_request(message) if self.is_stored else message


def try_key(instance_id: str, try_number: int) -> str:
    # Airflow keeps the id when it retries a task that failed outside a worker.
    return f"{instance_id}.{try_number}"


def try_of(job_key: str) -> str:
    return ".".join(job_key.split(".")[:2])


def is_stream(job_key: str) -> bool:
    return job_key != try_of(job_key)


def preview(body: str, redactor: Redactor) -> str:
    """The start of a request or result, for showing, with secrets masked."""
    start = body[:_CHARACTERS_READ]
    try:
        data = decode_json(body) if start == body else from_json(start, allow_partial="trailing-strings")
        masked = encode_json(redactor.data(data), allow_nan=True)
    except (ValueError, RecursionError):
        masked = redactor.text(start)
    return masked[:PREVIEW_CHARACTERS]
