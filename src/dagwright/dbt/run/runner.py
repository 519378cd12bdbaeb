"""How a task has dbt run, on its own machine or on a worker: a request goes in, and updates come out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, PlainValidator

from dagwright.common.records import Record
from dagwright.dbt.event_time import Window
from dagwright.dbt.graph.model import Graph, HookKind
from dagwright.dbt.project import Selection
from dagwright.dbt.run.results import Freshness, NodeResult

# Takes dbt's log level and a line of text.
Log = Callable[[str, str], None]
# `choose`: say which nodes this run selects. `nodes`: run those nodes. `hooks`: run only those hooks.
Action = Literal["choose", "nodes", "hooks", "command"]

_GraphAsData = Annotated[
    Graph, PlainSerializer(lambda graph: graph.for_running().as_data()), PlainValidator(Graph.from_data)
]


@dataclass
class RunRequest(Record):
    """All that dbt needs, but for where the project and the profile are. Templates have been rendered."""

    action: Action
    graph: _GraphAsData = field(repr=False)
    selection: Selection = field(default_factory=Selection)
    # The resource types that the DAG leaves out on purpose.
    ignored_types: list[str] = field(default_factory=list)
    # A digest of the project that the graph was made from, where that is known.
    code: str | None = None
    # Otherwise, from a prebuilt manifest: a digest of each file's SQL.
    sql: dict[str, str] | None = field(default=None, repr=False)
    # The task instance that asks, whatever its try.
    owner: str = ""

    nodes: list[str] = field(default_factory=list)
    hooks: list[HookKind] = field(default_factory=list)
    # Whether dbt may be given the user's own selection, where that comes to the same nodes.
    as_selected: bool = False
    tests_last: bool = False
    only: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)

    profile: str | None = None
    target: str | None = None
    variables: dict[str, Any] = field(default_factory=dict, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    # The secrets in `variables`.
    secrets: list[str] = field(default_factory=list, repr=False)
    flags: list[str] = field(default_factory=list, repr=False)
    full_refresh: bool = False
    threads: int | None = None
    window: Window | None = None
    # Whether the window gives way to dbt's own environment variables.
    window_is_default: bool = False

    # The texts of an earlier run's files, by name. Empty if there was no such run, and None without `state`.
    state: dict[str, str] | None = field(default=None, repr=False)
    defer: bool = False
    wants_files: bool = False


@dataclass
class Choice(Record):
    """What one run builds of its DAG's graph. None stands for all nodes."""

    selected: list[str] | None = None
    # The nodes that are out of date until they have been built, whether or not `only` has left them in.
    due: list[str] | None = None
    freshness: Freshness | None = None


@dataclass
class Update:
    results: list[NodeResult] = field(default_factory=list)
    # The texts of the artifacts of a dbt process that has ended, by name.
    files: dict[str, str] = field(default_factory=dict)
    choice: Choice | None = None


class Runner(ABC):
    @abstractmethod
    def run(self, request: RunRequest) -> Generator[Update, None, None]:
        """Yield one result for each of the request's nodes, as they come. Raise DbtError for any other failure.

        While dbt works on nodes, an update comes every few seconds, if only an empty one. dbt is stopped if the
        generator is closed before its end.
        """

    @abstractmethod
    def stop(self) -> None:
        """Stop dbt, and make `run` end with an error. Safe in a signal handler."""
