"""Waits in the triggerer until a shared dbt process has news for a task."""

import asyncio
import time
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

from dagwright.compat.late_reports import before_resuming
from dagwright.compat.tasks import task_states
from dagwright.compat.triggers import BaseTrigger, TriggerEvent, XComs, call_airflow
from dagwright.dbt.shared_build.decisions import ACTIVE, FINISHED
from dagwright.dbt.shared_build.reports import PROGRESS_KEY, BuildProgress, NodeReport, report_key

_POLL_SECONDS = 0.5
_PATIENCE_SECONDS = 600
_CROWDED_AFTER_SECONDS = 5


class _Watch:
    """One build as this triggerer last saw it, shared by all the triggers that wait for it."""

    def __init__(self, dag_id: str, run_id: str, builder: str) -> None:
        self._run = SimpleNamespace(dag_id=dag_id, run_id=run_id)
        self._builder = builder
        self._xcoms = XComs()
        self._turn = asyncio.Lock()
        self._polled_at = float("-inf")
        self._slots_checked_at = time.monotonic()
        self._without_slot: set[str] = set()
        self.has_ended = self.is_crowded = False
        self.progress = BuildProgress()

    async def refresh(self, since: float) -> None:
        async with self._turn:
            if self._polled_at < since:
                started = time.monotonic()
                states = await call_airflow(lambda: task_states(self._run.dag_id, self._run.run_id, self._builder))
                self.progress = (
                    BuildProgress.load_if_any(await self._xcoms.pull(self._run, self._builder, PROGRESS_KEY))
                    or BuildProgress()
                )
                self.has_ended = states.get(self._builder, "removed") in FINISHED
                self.is_crowded = states.get(self._builder) not in ACTIVE and await self._lacks_slots()
                self._polled_at = started

    async def _lacks_slots(self) -> bool:
        """Whether the run stands still while a task of it waits for a slot, which a deferred task may be holding."""
        if time.monotonic() < self._slots_checked_at + _CROWDED_AFTER_SECONDS:
            return self.is_crowded
        states = await call_airflow(lambda: task_states(self._run.dag_id, self._run.run_id))
        before, self._slots_checked_at = self._without_slot, time.monotonic()
        self._without_slot = {task_id for task_id, state in states.items() if state == "scheduled"}
        return bool(before & self._without_slot) and ACTIVE.isdisjoint(states.values())

    async def has_report(self, task_id: str, *, besides: str | None) -> bool:
        report = NodeReport.load_if_any(await self._xcoms.pull(self._run, self._builder, report_key(task_id)))
        return report is not None and report.id != besides


_watches: WeakValueDictionary[tuple[str, str, str], _Watch] = WeakValueDictionary()


class DbtReportTrigger(BaseTrigger):
    """Fires when there is another report than `seen`, `builder` has ended, or slots are short. The task decides."""

    def __init__(self, dag_id: str, run_id: str, builder: str, waiter: str, seen: str | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._arguments = {"dag_id": dag_id, "run_id": run_id, "builder": builder, "waiter": waiter, "seen": seen}
        self._build, self._waiter, self._seen = (dag_id, run_id, builder), waiter, seen

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", self._arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        watch = _watches.setdefault(self._build, _Watch(*self._build))
        answered_at, known = time.monotonic(), BuildProgress()
        while True:
            try:
                await watch.refresh(since=time.monotonic() - _POLL_SECONDS)
                progress = watch.progress
                if (
                    watch.has_ended
                    or watch.is_crowded
                    or (
                        progress.may_have_reached(self._waiter, since=known)
                        and await watch.has_report(self._waiter, besides=self._seen)
                    )
                ):
                    break
            except Exception as error:
                # A hiccup of the database is no reason to fail a node that dbt goes on building.
                if time.monotonic() - answered_at > _PATIENCE_SECONDS:
                    raise
                self.log.warning("Could not poll the dbt build: %r", error)
                await asyncio.sleep(5)
                continue
            answered_at, known = time.monotonic(), progress
            await asyncio.sleep(_POLL_SECONDS)
        await before_resuming()
        yield TriggerEvent({"ended": watch.has_ended, "crowded": watch.is_crowded})
