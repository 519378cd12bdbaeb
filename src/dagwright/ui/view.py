"""Who reads the page, and their filters. These are the page's query string, so every view can be linked to."""

import getpass
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Generic, Protocol, TypeVar

from pydantic import BaseModel, Field

from dagwright.arrivals.status import State as PartitionState
from dagwright.offload.history import State as JobState


class Reader(Protocol):
    """Each `with_` method keeps those of the DAGs whose runs, task instances or results the reader may see."""

    @property
    def name(self) -> str:
        """For the audit log."""

    @property
    def dag_ids(self) -> Collection[str] | None:
        """None stands for all."""

    def with_runs(self, dag_ids: Collection[str]) -> set[str]: ...
    def with_tasks(self, dag_ids: Collection[str]) -> set[str]: ...
    def with_results(self, dag_ids: Collection[str]) -> set[str]: ...
    def edits_runs(self, dag_id: str) -> bool: ...
    def reads_import_errors(self) -> bool: ...
    def reads_everything(self) -> bool: ...


class DatabaseOwner:
    """The user of a command, who has the database itself."""

    dag_ids = None

    @property
    def name(self) -> str:
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # A container may run as a user who has no name.
            return "unknown"

    def edits_runs(self, dag_id: str) -> bool:
        return True

    def with_runs(self, dag_ids: Collection[str]) -> set[str]:
        return set(dag_ids)

    with_tasks = with_results = with_runs

    def reads_everything(self) -> bool:
        return True

    reads_import_errors = reads_everything


def narrowed(reader: Reader, wanted: Collection[str] | None) -> Collection[str] | None:
    """The reader's DAGs among those wanted. None stands for all."""
    if wanted is None or reader.dag_ids is None:
        return reader.dag_ids if wanted is None else wanted
    return set(wanted).intersection(reader.dag_ids)


T = TypeVar("T")


class View(BaseModel):
    """`dag`, `run`, `task` and `index` come with a task's link, and leave only its jobs on the page.

    `at` and `to` are the keys at the two ends of what is chosen in the `open` DAG's calendar.
    """

    q: str = ""
    partition: PartitionState | None = None
    job: JobState | None = None
    open: str | None = None
    until: date | None = Field(None, ge=date(1902, 1, 1))
    at: str | None = None
    to: str | None = None
    dbt: str | None = None
    dbt_run: str | None = None
    node: str | None = None
    dag: str | None = None
    run: str | None = None
    task: str | None = None
    index: int = -1
    arrivals_page: int = 1
    jobs_page: int = 1
    problems_page: int = 1
    dbt_page: int = 1
    nodes_page: int = 1

    def matches(self, *names: str) -> bool:
        """Give it names only: a search in requests or messages would tell of their masked parts."""
        text = " ".join(names).casefold()
        return all(word in text for word in self.q.casefold().split())


@dataclass(frozen=True)
class Page(Generic[T]):
    """`first` and `last` count from 1."""

    items: list[T]
    number: int
    first: int
    last: int
    total: int


def page_of(items: Sequence[T], number: int, size: int) -> Page[T]:
    return page_from(lambda start: items[start : start + size], len(items), number, size)


def page_from(read: Callable[[int], Sequence[T]], total: int, number: int, size: int) -> Page[T]:
    """`read` gives a page's items from an offset. A number beyond the end stands for the last page."""
    number = max(1, min(number, -(-total // size)))
    start = (number - 1) * size
    chosen = list(read(start))
    return Page(chosen, number, start + 1, start + len(chosen), total)
