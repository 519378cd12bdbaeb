"""What the journal keeps in Airflow's asset state store.

The store offers triggers only get, set and delete, and each call is slow. So the journal is a row of numbered pages.
Each page has one writer, who appends many entries with one call, and everyone follows the pages that are still open.

    head            where readers begin
    claim/N         the last writer that tried for page N
    taken/N         when page N was taken; pages are taken in order, so the first gap is the end
    page/N          the entries; one that has been deleted leaves a null, so that the others keep their places
    body/ID NAMES   a result that is too large or too secret for a page, and the names of the job that it answers;
                    also a trigger's message that is too large for Airflow's own columns, and its job's key
"""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter
from pydantic_core import from_json

from dagwright.offload.protocol import decode_json, encode_json
from dagwright.secrets.redaction import Redactor

FORMAT = 1
ASSET_NAME = "dagwright_offload"
HEAD = "head"
CLAIM_PREFIX = "claim/"
TAKEN_PREFIX = "taken/"
PAGE_PREFIX = "page/"
BODY_PREFIX = "body/"
PREVIEW_CHARACTERS = 1000
_CHARACTERS_READ = 20 * PREVIEW_CHARACTERS
# Tasks that wait for a job resume in this method. Its prefix gives them the protection of `compat.late_reports`.
RESUME_METHOD = "dagwright_take_result"

# A writer leaves its page after this long, so that a dead writer's page is not followed for ever.
LEASE_SECONDS = 600
CLOCK_SKEW_SECONDS = 300


class JournalError(RuntimeError):
    """The store holds something other than what this version wrote."""


class Head(BaseModel):
    """Readers need the pages from `first` on, and the earlier ones in `kept`. A wiped store gets a new `epoch`."""

    format: int = FORMAT
    epoch: str
    first: int = 0
    kept: list[int] = []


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
        return job_key(self.instance_id, self.try_number)


class _Entry(BaseModel):
    """`TEXT` names the field with users' text. From `settled_at` on no task needs the entry, and it is history."""

    TEXT: ClassVar[str]
    at: float
    settled_at: float | None = None


class JobEntry(_Entry):
    """A request was sent as `message_id`, or was delayed or refused by `problem`."""

    TEXT = "request"
    kind: Literal["job"] = "job"
    owner: Owner
    name: str
    queue_url: str
    request: str
    deadline: float
    message_id: str | None = None
    problem: str | None = None
    refused: bool = False
    has_secrets: bool = False


class ResultEntry(_Entry):
    """A message from the result queue. `answers` holds the message id and key of the job that it ends, if any.

    Whoever receives a result does not know its request's secrets. The job's trigger does, and adds a copy without them
    that is `shown_for` the job's key.
    """

    TEXT = "body"
    kind: Literal["result"] = "result"
    id: str
    answers: list[str] = []
    status: int | None = None
    problem: str | None = None
    body: str
    whole: bool = True
    shown_for: str | None = None

    @property
    def body_key(self) -> str:
        return BODY_PREFIX + " ".join([self.id, *self.answers])


Entry = JobEntry | ResultEntry
_TaggedEntry = Annotated[Entry, Field(discriminator="kind")]
_ENTRIES = TypeAdapter(list[_TaggedEntry | None])


def job_key(instance_id: str, try_number: int) -> str:
    # Airflow keeps the id when it retries a task that failed outside a worker.
    return f"{instance_id}.{try_number}"


def preview(body: str, redactor: Redactor) -> str:
    """The start of a request or result, for showing, with secrets masked."""
    start = body[:_CHARACTERS_READ]
    try:
        data = decode_json(body) if start == body else from_json(start, allow_partial="trailing-strings")
        masked = encode_json(redactor.data(data), allow_nan=True)
    except (ValueError, RecursionError):
        masked = redactor.text(start)
    return masked[:PREVIEW_CHARACTERS]


def answers_in(body_key: str) -> list[str]:
    return body_key.split(" ")[1:]


def is_abandoned(taken_at: float, now: float) -> bool:
    """Whether a page's lease has ended, by any machine's clock."""
    return now > taken_at + LEASE_SECONDS + CLOCK_SKEW_SECONDS


def read_head(stored: Any) -> Head:
    _check_format(stored)
    return Head.model_validate(stored)


def read_entries(page: dict[str, Any], start: int = 0) -> list[Entry | None]:
    _check_format(page)
    return _ENTRIES.validate_python(page["entries"][start:])


def _check_format(document: Any) -> None:
    found = document.get("format") if isinstance(document, dict) else None
    if found != FORMAT:
        raise JournalError(f"The state of asset {ASSET_NAME} has format {found}; this Dagwright reads format {FORMAT}.")
