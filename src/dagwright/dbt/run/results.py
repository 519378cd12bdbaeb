"""What dbt reported about nodes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dagwright.secrets.redaction import Redactor

_FAILURES = frozenset({"error", "fail", "runtime error", "partial success", "cancelled"})
_PASSES = frozenset({"success", "pass", "warn", "no-op", "reused"})
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """dbt's words go into XComs and rendered fields, and PostgreSQL takes neither NUL nor a lone surrogate."""
    return _UNSTORABLE.sub("\ufffd", text)


class DbtError(RuntimeError):
    """dbt, or something that it ran, failed."""


class NodesFailed(DbtError):
    """dbt has reported on all of a task's nodes, and some have not passed."""


class FailureWithoutTask(DbtError):
    """dbt ran to its end, and what failed is no task's node: a hook, for instance."""

    def __init__(self, message: str, unique_ids: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.unique_ids = unique_ids


@dataclass(frozen=True)
class Table:
    """As OpenLineage names a dataset, such as `postgres://db:5432` and `shop.public.orders`."""

    namespace: str
    name: str


@dataclass
class NodeResult:
    unique_id: str
    status: str
    message: str = ""
    seconds: float = 0.0
    # Rows written by a model, or found by a test.
    rows: int | None = None
    # Pairs of dbt's log level and text.
    lines: list[list[str]] = field(default_factory=list)
    compiled_sql: str = ""
    # The node's own table, and those of its parents.
    table: Table | None = None
    reads: list[Table] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return self.status in _FAILURES

    @property
    def passed(self) -> bool:
        return self.status in _PASSES

    def redacted(self, secrets: Redactor) -> "NodeResult":
        return replace(
            self,
            message=secrets.text(self.message),
            lines=[[level, secrets.text(text)] for level, text in self.lines],
            compiled_sql=secrets.known(self.compiled_sql),
        )

    def summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("unique_id", "status", "rows", "seconds")}

    def __str__(self) -> str:
        rows = "" if self.rows is None else f", {self.rows} row{'' if self.rows == 1 else 's'}"
        return f"{self.unique_id}: {self.status} in {self.seconds:.2f} s{rows}. {self.message}".rstrip()


@dataclass
class Freshness:
    """What a run's `source_status:` selector was decided by."""

    # dbt's sources.json.
    sources: dict[str, Any]
    # The next run may compare with it only once these nodes have passed, or it would never build them.
    awaited: list[str]


def was_blocked(results: Sequence[NodeResult]) -> bool:
    """Whether dbt skipped a task's work because something before that task failed."""
    return any(result.status == "skipped" for result in results) and not any(result.failed for result in results)
