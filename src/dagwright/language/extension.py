"""What a task kind or a schedule type needs in order to plug into the language.

Either is an ordinary class. Its constructor's signature says which keys exist, and its annotations say how
their values are read.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, Span
from dagwright.language.values.imports import describe


class ArgumentError(ValueError):
    """A constructor's complaint about one argument. `keys` lead to it, so that a YAML file's line can be shown."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


@dataclass(frozen=True)
class ArgumentsOf:
    """Marks a mapping, in `Annotated`, as arguments of the operator class at this import path."""

    operator: str


class TaskTemplate(ABC):
    """A task definition whose `${{ }}` names get their values later. A YAML mapping becomes one where annotated."""

    @abstractmethod
    def build(self, *, dag: Any, task_group: Any, task_id: str, names: Mapping[str, Any]) -> Any:
        """Make the operator or task group. `names` holds plain data, such as `{"node": {"name": "orders"}}`."""


class ScheduleType(ABC):
    """A schedule that needs more than a timetable."""

    @abstractmethod
    def timetable(self, timezone: tzinfo) -> Any:
        """Return what the DAG takes as its `schedule`."""

    @abstractmethod
    def companions(self, dag: Any) -> Sequence[Any]:
        """Return the DAGs to publish beside the finished `dag`. Their ids begin with its id and two underscores."""


def locate_error(error: BaseException, title: str, entries: Mapping[Any, Node], at: Span) -> SourceError:
    if isinstance(error, SourceError):
        return error
    if isinstance(error, ArgumentError):
        return SourceError(_follow(error.keys, entries) or at, str(error))
    text = str(error)
    words = [*re.findall(r"\w+", text), *(key for key in entries if "_" in str(key) and key.replace("_", " ") in text)]
    quoted = (each for entry in entries.values() for each in entry.walk() if each.text and repr(each.text) in text)
    named = next((entries[word] for word in words if word in entries), None) or next(quoted, None)
    return SourceError(named.at if named else at, f"{title} failed with {describe(error)}")


def _follow(keys: tuple[str | int, ...], entries: Mapping[Any, Node]) -> Span | None:
    found = None
    for key in keys:
        if key not in entries:
            break
        found = entries[key]
        entries = found.value if type(found.value) is dict else dict(enumerate(found.children()))
    return None if found is None else found.key_at if found.children() else found.at
