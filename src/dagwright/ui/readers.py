"""Whose eyes a report is for."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol


class Reader(Protocol):
    """Each `with_` method keeps those of the DAGs whose runs, task instances or results the reader may see."""

    @property
    def dag_ids(self) -> Collection[str] | None:
        """None stands for all."""

    def with_runs(self, dag_ids: Collection[str]) -> set[str]: ...
    def with_tasks(self, dag_ids: Collection[str]) -> set[str]: ...
    def with_results(self, dag_ids: Collection[str]) -> set[str]: ...
    def reads_import_errors(self) -> bool: ...
    def reads_everything(self) -> bool: ...


class DatabaseOwner:
    """The user of a command, who has the database itself."""

    dag_ids = None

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
