"""How a request and its updates travel between a task and a worker. Both are compressed, as manifests are large."""

import base64
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dagwright.common.records import Record
from dagwright.dbt.run.results import DbtError, FailureWithoutTask
from dagwright.dbt.run.runner import RunRequest, Update
from dagwright.language.extension import ArgumentError

# A worker sends something at least this often, so that silence means that it is gone.
KEEP_ALIVE_SECONDS = 5
# One event of a job holds up to 200 kB.
_PIECE = 150_000
_BULKY = ("graph", "nodes", "sql", "state")
_MOST_BYTES = 1 << 30


def job_name(project: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,100}", project, re.ASCII):
        message = f"The name of a worker's dbt project has only letters, digits, '_', '-' and '.', unlike {project!r}."
        raise ArgumentError(message, "worker")
    return f"dbt.{project}"


@dataclass
class Ending:
    error: str | None = None
    # Of a `FailureWithoutTask`.
    unique_ids: list[str] | None = None

    @classmethod
    def by(cls, error: DbtError, text: str) -> "Ending":
        return cls(text, list(error.unique_ids) if isinstance(error, FailureWithoutTask) else None)

    def repeat(self) -> None:
        """Raise here what was raised on the worker."""
        if self.error is not None:
            raise DbtError(self.error) if self.unique_ids is None else FailureWithoutTask(self.error, self.unique_ids)


@dataclass
class News(Record):
    """All that has happened on the worker since its last news."""

    # Pairs of dbt's log level and text.
    lines: list[tuple[str, str]] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    ending: Ending | None = None

    def events(self) -> Iterator[dict[str, Any]]:
        text = _pack(self.dump())
        for start in range(0, len(text), _PIECE):
            yield {"piece": text[start : start + _PIECE], "is_last": start + _PIECE >= len(text)}


class NewsReader:
    def __init__(self) -> None:
        self._pieces: list[str] = []

    def read(self, events: list[dict[str, Any]]) -> Iterator[News]:
        for event in events:
            self._pieces.append(event["piece"])
            if event["is_last"]:
                text, self._pieces = "".join(self._pieces), []
                yield News.load(_unpack(text))


def request_data(request: RunRequest) -> dict[str, Any]:
    """The job's arguments. What may hold a secret stays readable, so that it is masked wherever a job is shown."""
    fields = request.dump()
    bulk = {name: fields.pop(name) for name in _BULKY}
    return {"request": fields, "bulk": _pack(bulk)}


def read_request(request: dict[str, Any], bulk: str) -> RunRequest:
    return RunRequest.load(request | _unpack(bulk))


def _pack(data: Any) -> str:
    return base64.b64encode(zlib.compress(json.dumps(data, separators=(",", ":")).encode())).decode()


def _unpack(text: str) -> Any:
    reader = zlib.decompressobj()
    document = reader.decompress(base64.b64decode(text), _MOST_BYTES)
    if not reader.eof:
        raise DbtError(f"A message between the task and its worker is cut short, or above {_MOST_BYTES:,} bytes.")
    return json.loads(document)
