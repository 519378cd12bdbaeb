"""What `dagwright run` asks of the process that holds Airflow, and what that process tells it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from dagwright.source.problems import Problem


class Request(BaseModel):
    file: Path
    root: Path
    dag_id: str | None = None
    date: str | None = None
    conf: dict[str, Any] = {}
    can_offload: bool = False
    """Whether anybody could answer an offloaded job."""


class Problems(BaseModel):
    kind: Literal["problems"] = "problems"
    problems: list[Problem]


class Note(BaseModel):
    kind: Literal["note"] = "note"
    text: str


class Failure(BaseModel):
    """Something failed outside any task."""

    kind: Literal["failure"] = "failure"
    text: str
    is_wrong_call: bool = False


class RunStarted(BaseModel):
    kind: Literal["run started"] = "run started"
    dag_id: str
    date: str
    task_ids: list[str]


class TaskChanged(BaseModel):
    kind: Literal["task changed"] = "task changed"
    task: str
    state: str
    try_number: int
    log: Path


class RunEnded(BaseModel):
    kind: Literal["run ended"] = "run ended"
    state: str
    tasks: dict[str, str]


class Finished(BaseModel):
    """The last event. Without it, the process died."""

    kind: Literal["finished"] = "finished"


Event = Problems | Note | Failure | RunStarted | TaskChanged | RunEnded | Finished
EVENT: TypeAdapter[Event] = TypeAdapter(Event)
