"""The DAG that shows a loader's errors in Airflow's UI.

Raising them would be the loader file's import error, and that stops all its DAGs.
"""

import os
import re
from datetime import datetime, timezone
from itertools import accumulate
from pathlib import Path
from typing import Any

from dagwright.compat.sdk import DAG, BaseOperator
from dagwright.language.problems import Problem

TAG = "dagwright-problems"
NESTED_PROBLEMS = "problems"
"""The importer keeps the errors of `orders.yml` under `orders.yml/problems`, if it also has good DAGs."""
_MOST_LISTED = 200
# MySQL keeps an import error in 64 KB.
_MOST_BYTES = 50_000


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


def problem_dag(dag_id: str, errors: list[Problem]) -> DAG:
    listing = list_problems(errors)
    # Indented, it is a code block that no text inside can close.
    block = "\n".join(f"    {line}" for line in listing.splitlines())
    count = f"{len(errors)} error{'s' if len(errors) > 1 else ''}"
    dag = DAG(
        dag_id,
        description=f"{count} in YAML files. {errors[0]}"[:1000],
        doc_md=f"The DAGs with these errors are not loaded. This DAG goes away when they are fixed.\n\n{block}\n",
        schedule="@once",
        start_date=datetime(2020, 1, 1, tzinfo=timezone.utc),
        is_paused_upon_creation=False,
        tags=[TAG],
    )
    ReportProblems(task_id="report", listing=listing, retries=0, dag=dag)
    return dag
