"""The shared dbt process's side of the reports: sending them, and remembering through a retry what is built."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from dagwright.dbt.reports import FORMAT, PROGRESS_KEY, Progress, Report, report_key, stamped
from dagwright.dbt.results import NodeResult
from dagwright.engine.trigger_calls import mask_secrets

# The built tasks are stored in pages, so that a save costs no more at the end of a large build than at its start.
_PAGE = 200


class Outbox:
    def __init__(self, context: Any) -> None:
        self._instance = context["ti"]
        self._store = context["task_state_store"]
        # A retry changes neither number. A clear changes one or both, depending on how and when it comes.
        clears = context["dag_run"].clear_number
        self._progress = Progress(f"{self._instance.max_tries}.{clears}", clears, self._instance.try_number)
        self._built: list[str] = []
        while len(self._built) % _PAGE == 0 and (page := self._read_page(len(self._built) // _PAGE)):
            self._built += page
        self.built_earlier = frozenset(self._built)
        self._publish_progress()

    @property
    def has_built(self) -> bool:
        return bool(self._built)

    def send(self, outcomes: dict[str, list[NodeResult]]) -> None:
        """Send each of these tasks its report."""
        if not outcomes:
            return
        passed = {task_id for task_id, results in outcomes.items() if all(result.passed for result in results)}
        self._remember(sorted(passed - self.built_earlier))
        for task_id, results in outcomes.items():
            report_id = f"{self._progress.build}:{'passed' if task_id in passed else 'failed'}"
            report = Report(report_id, self._progress.clears, [_masked(result) for result in results])
            self._instance.xcom_push(key=report_key(task_id), value=stamped(asdict(report)))
        self._progress.note(list(outcomes))
        self._publish_progress()

    def send_error(self, error: Exception) -> None:
        self._progress.error = mask_secrets(str(error))
        self._publish_progress()

    def _publish_progress(self) -> None:
        self._instance.xcom_push(key=PROGRESS_KEY, value=stamped(asdict(self._progress)))

    def _read_page(self, number: int) -> list[str]:
        page = self._store.get(f"dbt_built.{number}") or {}
        return page["tasks"] if (page.get("format"), page.get("build")) == (FORMAT, self._progress.build) else []

    def _remember(self, task_ids: list[str]) -> None:
        if not task_ids:
            return
        open_page = len(self._built) // _PAGE
        self._built += task_ids
        for start in range(open_page * _PAGE, len(self._built), _PAGE):
            page = {"build": self._progress.build, "tasks": self._built[start : start + _PAGE]}
            self._store.set(f"dbt_built.{start // _PAGE}", stamped(page))


def _masked(result: NodeResult) -> NodeResult:
    """Airflow masks no XCom, and the task that logs this one has not seen the secrets that went into it."""
    return replace(
        result,
        message=mask_secrets(result.message),
        lines=[[level, mask_secrets(text)] for level, text in result.lines],
        compiled_sql=mask_secrets(result.compiled_sql),
    )
