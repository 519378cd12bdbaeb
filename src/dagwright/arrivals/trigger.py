"""Waits in the triggerer until the controller's task has something to do."""

from __future__ import annotations

import asyncio
import contextvars
import json
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, ClassVar, TypeVar

from dagwright.arrivals import conditions
from dagwright.arrivals.cursor import Cursor, read_requests
from dagwright.arrivals.dag_runs import DagRuns, get_fs, has_task_group
from dagwright.arrivals.fingerprints import Fingerprints
from dagwright.arrivals.lookout import Lookout, Past
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.report import Report
from dagwright.arrivals.rules import Rules
from dagwright.arrivals.stored import (
    CURSOR_KEY,
    REPORT_KEY,
    REQUESTS_KEY,
    UNPAUSED_KEY,
    controller_id,
    state_asset,
    unversioned,
)
from dagwright.compat.asset_state import AssetState
from dagwright.compat.late_reports import before_resuming
from dagwright.compat.triggers import BaseTrigger, TriggerEvent, unpack
from dagwright.secrets.logs import redact

T = TypeVar("T")

LOOK_TIMEOUT = 300
# The time between the task's own looks, where the triggerer cannot stand in for it.
RETRY_REST = 30
# The task looks for itself at least this often, in case the triggerer sees another world than it does.
_LONGEST_WAIT = 1800
_LONGEST_WAIT_IN_ERROR = 300
# Requests are checked at every other look, within these bounds, and edits a third as often. The triggerer makes such
# calls one by one, so they decide how many arrivals it can hold.
_BETWEEN_CHECKS = 2, 10
_CHECKS_PER_EDIT_CHECK = 3
# Where the task's DAG file differs from the one that Airflow parsed, the schedule looks edited at every check.
_AFTER_FALSE_EDIT = 60
_BETWEEN_REPORTS = 60
_MOST_RUNS_ASKED_AFTER = 50
# The longer a DAG has been paused, the less often a task asks whether it still is, within these bounds.
_BETWEEN_PAUSE_CHECKS = 3, 60


class ArrivalTrigger(BaseTrigger):
    """Writes nothing but the report, so it can be killed, or run twice, at any time."""

    def __init__(self, orders: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.orders = orders

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"orders": self.orders}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        vigil = _Vigil(unversioned(json.loads(unpack(self.orders)), "trigger"), self.log)
        event = await vigil.keep()
        await before_resuming()
        yield TriggerEvent(event)


class _Vigil:
    # Only a task can ask whether a DAG is paused, so one task asks for all that wait for it in this triggerer.
    _paused: ClassVar[set[_Vigil]] = set()
    _pause_checked_at = 0.0

    def __init__(self, orders: dict[str, Any], log: Any) -> None:
        self._orders = orders
        self._log = log
        self._rules = Rules.from_json(orders["rules"])
        self._store = AssetState(state_asset(orders["target"]))
        self._active: dict[int, str] = dict(orders["active"])
        self._memory = orders["memory"]
        self._began = time.time()
        self._event = dict(orders["carried"])

    async def keep(self) -> dict[str, Any]:
        """Return the event for the task."""
        cursor = Cursor.load(await self._store.aget(CURSOR_KEY), self._rules)
        rest = self._orders["rest"]
        waits = [asyncio.ensure_future(self._wait_for_news(cursor))]
        if self._orders["paused_since"]:
            waits.append(asyncio.ensure_future(self._wait_for_pause_check()))
        elif rest is None:
            waits.append(asyncio.ensure_future(self._wait_for_work(cursor)))
        if rest is None:
            has_errors = self._orders["trouble"][0]
            rest = max(_LONGEST_WAIT_IN_ERROR if has_errors else _LONGEST_WAIT, self._rules.poll)
        try:
            done, _ = await asyncio.wait(waits, timeout=max(rest, 0), return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        cause = done.pop().result() if done else "it is time for a look of its own"
        self._log.info("Waking the task: %s", cause)
        return {**self._event, "memory": self._memory}

    async def _wait_for_pause_check(self) -> str:
        shortest, longest = _BETWEEN_PAUSE_CHECKS
        self._paused.add(self)
        try:
            while True:
                await asyncio.sleep(shortest)
                now = time.time()
                rest = min(max((now - self._orders["paused_since"]) / 10, shortest), longest)
                if now >= max(self._began, _Vigil._pause_checked_at) + rest:
                    _Vigil._pause_checked_at = now
                    self._event["also_paused"] = sorted(each._orders["target"] for each in self._paused - {self})
                    return "it is time to ask whether the DAG is still paused"
        finally:
            self._paused.remove(self)

    async def _wait_for_news(self, cursor: Cursor) -> str:
        shortest, longest = _BETWEEN_CHECKS
        edits_from = self._began + (_AFTER_FALSE_EDIT if self._orders["false_edit"] else 0)
        controller = controller_id(self._orders["target"])
        is_current = partial(has_task_group, controller, self._orders["run_id"], self._orders["carried"]["edition"])
        while True:
            for _ in range(_CHECKS_PER_EDIT_CHECK):
                await asyncio.sleep(min(max(2 * self._rules.poll, shortest), longest))
                if news := await _in_own_thread(lambda: self._news(cursor)):
                    return news
            if time.time() > edits_from and not await _in_own_thread(is_current):
                self._event["edited"] = True
                return "the schedule was edited"

    def _news(self, cursor: Cursor) -> str | None:
        target = self._orders["target"]
        if any(request.number > cursor.applied for request in read_requests(self._store.get(REQUESTS_KEY))):
            return "partitions are to be skipped or replayed"
        if self._orders["paused_since"] and self._store.get(UNPAUSED_KEY):
            return "the DAG was unpaused"
        run_ids = list(self._active.values())[:_MOST_RUNS_ASKED_AFTER]
        return "an earlier run has ended" if DagRuns(target).count_active(run_ids) < len(run_ids) else None

    async def _wait_for_work(self, cursor: Cursor) -> str:
        condition = self._ask if self._orders["condition"] else None
        lookout = Lookout(self._rules, self._orders["folder"], get_fs, condition, self._memory)
        report = Report.load(await self._store.aget(REPORT_KEY))
        past = Past(cursor, self._active.get, Fingerprints(self._store, self._rules, cursor).of)
        next_look = self._orders["first_look"]
        while True:
            await asyncio.sleep(next_look - time.time())
            now = time.time()
            look = _in_own_thread(lambda: lookout.look(past, limit=1))
            try:
                findings = await asyncio.wait_for(look, LOOK_TIMEOUT)
            except asyncio.TimeoutError:
                return "a look got no answer"
            self._memory = lookout.memory()
            if findings.has_work:
                return "there is work"
            if findings.trouble == self._orders["trouble"]:
                report = await self._publish(Report.of(findings, self._rules, cursor, now, report), report)
            # The task decides what is an error. If it goes on seeing things otherwise, it takes over at a slower pace.
            elif not self._orders["disagreed"] or now > self._began + RETRY_REST:
                self._event["disagrees"] = True
                return "; ".join(findings.errors) or "a store or a condition answers differently now"
            next_look = min(now + self._rules.poll, findings.settles_at)

    def _ask(self, partition: Partition) -> object:
        return conditions.load(self._orders["condition"])(partition)

    async def _publish(self, report: Report, before: Report | None) -> Report | None:
        if before and report == before and report.looked_at < before.looked_at + _BETWEEN_REPORTS:
            return before
        for line in report.lines:
            if not before or line not in before.lines:
                self._log.info("%s", line)
        await self._store.aset(REPORT_KEY, redact(report.to_json()))
        return report


async def _in_own_thread(function: Callable[[], T]) -> T:
    """A call that hangs must neither use up the pool that all triggers share, nor keep the triggerer from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)
