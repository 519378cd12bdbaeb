"""What `dagwright run` asks of the process that holds Airflow, and what that process tells it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagwright.source.problems import Problem


@dataclass
class Request:
    file: Path
    root: Path
    dag_id: str | None
    date: str | None
    conf: dict[str, Any]
    shown: list[str]
    """Patterns for the tasks whose logs are wanted."""
    partition: str | None = None
    can_offload: bool = False
    """Whether anybody could answer an offloaded job."""


@dataclass
class Read:
    """A file was read, with these environment variables expanded in it."""

    problems: list[Problem]
    variables: dict[str, str]


@dataclass
class Note:
    text: str


@dataclass
class Failure:
    """Something failed outside any task."""

    text: str
    is_wrong_call: bool = False


@dataclass
class RunStarted:
    dag_id: str
    date: str
    task_ids: list[str]


@dataclass
class TaskChanged:
    task: str
    state: str
    log: Path
    secrets: list[str] = field(default_factory=list, repr=False)
    """What Airflow would mask in the log on a scheduler. Here it does not filter what a task prints."""


@dataclass
class RunEnded:
    state: str
    tasks: dict[str, str]


Event = Read | Note | Failure | RunStarted | TaskChanged | RunEnded
