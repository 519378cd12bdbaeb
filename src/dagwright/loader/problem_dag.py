"""The DAG that shows a loader's errors in Airflow's UI.

Raising them would be the loader file's import error, and that stops all its DAGs.
"""

import hashlib
import os
import re
import time
from contextlib import suppress
from datetime import datetime, timezone
from itertools import accumulate
from pathlib import Path
from typing import Any

import pendulum
from airflow.timetables.events import EventsTimetable

from dagwright.common.files import write_atomically
from dagwright.compat.sdk import DAG, BaseOperator, conf, get_parsing_context
from dagwright.language.problems import Problem

TAG = "dagwright-problems"
NESTED_PROBLEMS = "problems"
"""The importer keeps the errors of `orders.yml` under `orders.yml/problems`, if it also has good DAGs."""
_MOST_LISTED = 200
# MySQL keeps an import error in 64 KB.
_MOST_BYTES = 50_000
_DAY = 86400
# An address or a time in a message would make each parse's errors new ones.
_NUMBER = re.compile(r"\w*\d\w*")


class ProblemsFound(Exception):
    pass


def list_problems(problems: list[Problem]) -> str:
    described = [problem.describe() for problem in problems[:_MOST_LISTED]]
    sizes = accumulate(len(each.encode(errors="replace")) + 1 for each in described)
    listed = described[: sum(size <= _MOST_BYTES for size in sizes)]
    more = [f"... and {len(problems) - len(listed)} more."] if len(problems) > len(listed) else []
    return "\n".join([*listed, *more])


class ReportProblems(BaseOperator):
    def __init__(self, *, listing: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.listing = listing

    def execute(self, context: Any) -> None:
        raise ProblemsFound(f"\n{self.listing}")


def problem_dag_id(loader: str | None, dags_folder: Path) -> str:
    """One for each loader file, the same on every machine."""
    if loader is None:
        return "dagwright_problems"
    path = Path(loader)
    name = os.path.relpath(path, dags_folder) if dags_folder in path.parents else path.name
    return "dagwright_problems__" + re.sub(r"[^\w-]", ".", name.removesuffix(".py"))[-200:]


def unchanged_since(call: str, errors: list[Problem]) -> float:
    """When this call of a loader began to find these errors. Each parse is a new process, so a file remembers it."""
    note = Path(conf.get("logging", "base_log_folder") or "").expanduser() / "dagwright_problems" / _digest(call)
    found = _digest([(each.file, each.source_line, _NUMBER.sub("", each.message)) for each in errors]).encode()
    with suppress(OSError):
        # A worker may find other errors than the DAG processor, and the two would start runs without end.
        if not get_parsing_context().dag_id and found != (note.read_bytes() if note.exists() else None):
            note.unlink(missing_ok=True)
            if errors:
                note.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(note, found)
        return note.stat().st_mtime
    return time.time() // _DAY * _DAY


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def problem_dag(dag_id: str, errors: list[Problem], since: float = 0) -> DAG:
    """It runs, and fails, once for each time in `since`."""
    listing = list_problems(errors)
    # Indented, it is a code block that no text inside can close.
    block = "\n".join(f"    {line}" for line in listing.splitlines())
    count = f"{len(errors)} error{'s' if len(errors) > 1 else ''}"
    dag = DAG(
        dag_id,
        description=f"{count} in YAML files. {errors[0]}"[:1000],
        doc_md=f"The DAGs with these errors are not loaded. This DAG goes away when they are fixed.\n\n{block}\n",
        schedule=EventsTimetable([pendulum.from_timestamp(since)], description="When the errors change"),
        catchup=True,
        start_date=datetime(2020, 1, 1, tzinfo=timezone.utc),
        is_paused_upon_creation=False,
        tags=[TAG],
    )
    ReportProblems(task_id="report", listing=listing, retries=0, dag=dag)
    return dag
