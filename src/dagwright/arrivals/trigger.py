"""Waits in the triggerer until the controller's task may have something to do. It decides nothing."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.dag_runs import DagRuns, get_fs, has_task_group
from dagwright.arrivals.messages import DagNews, News, WaitOrder, Wakeup
from dagwright.arrivals.report import PollReport, for_log
from dagwright.arrivals.scanner import History, Scanner, sources_of
from dagwright.arrivals.sources.condition import load
from dagwright.arrivals.state import (
    CURSOR_KEY,
    NEWS_KEY,
    REPORT_KEY,
    REQUESTS_KEY,
    SHARED_ASSET,
    UNPAUSED_KEY,
    Cursor,
    Fingerprints,
    controller_id,
    read_requests,
    state_asset,
)
from dagwright.common.threads import in_thread, within
from dagwright.compat.asset_state import AssetState
from dagwright.compat.late_reports import before_resuming
from dagwright.compat.triggers import BaseTrigger, TriggerEvent, unpack
from dagwright.secrets.logs import redact

POLL_TIMEOUT = 300
# The time between the task's own polls, where the triggerer cannot stand in for it. An error, a folder or a DAG file
# that only one of the two has may last, so none of them wakes the task more often.
BETWEEN_TASK_POLLS = 30
# The triggerer makes calls to Airflow one by one, so they decide how many arrivals it can hold. All triggers share one
# read of the news, twice a poll within these bounds. Each asks for more if its part has changed, and else rarely.
_BETWEEN_NEWS = 0.5, 2.5
_BETWEEN_CHECKS = 10
_BETWEEN_CHECKS_WITH_NEWS = 300
_BETWEEN_REPORTS = 120
_MOST_RUNS_ASKED_AFTER = 50
# The longer a DAG has been paused, the less often a task asks whether it still is, within these bounds.
_BETWEEN_PAUSE_CHECKS = 3, 60


def read_state(dag_id: str, key: str) -> Any:
    return AssetState(state_asset(dag_id)).get(key)


class _NewsFeed:
    def __init__(self) -> None:
        self._read_at = 0.0
        self._read: asyncio.Future[News | None] | None = None

    async def next_for(self, dag_id: str, pause: float) -> DagNews | None:
        """Waits until the last read is that old, so that all who ask wake together."""
        asked_at = time.monotonic()
        await asyncio.sleep(self._read_at + pause - asked_at)
        if self._read is None or self._read_at < asked_at:
            self._read_at, self._read = time.monotonic(), asyncio.ensure_future(self._fetch())
        news = await asyncio.shield(self._read)
        return news.dags.get(dag_id) if news else None

    async def _fetch(self) -> News | None:
        return News.load_if_any(await AssetState(SHARED_ASSET).aget(NEWS_KEY))


_feed = _NewsFeed()


class ArrivalTrigger(BaseTrigger):
    """Writes nothing but the report, so it can be killed, or run twice, at any time.

    Airflow stores this class's path and its argument's name, so changing either breaks deferred tasks.
    """

    def __init__(self, orders: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.orders = orders

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"orders": self.orders}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        wakeup = await Poller(WaitOrder.load(json.loads(unpack(self.orders))), self.log).wait()
        await before_resuming()
        yield TriggerEvent(wakeup.dump())


class Poller:
    """Each `_wait_for` method returns a reason to wake the task, and the first one wins."""

    # Only a task can ask whether a DAG is paused, so one task asks for all that wait for it in this triggerer.
    _paused: ClassVar[set[Poller]] = set()
    _pause_checked_at = 0.0

    def __init__(self, order: WaitOrder, log: Any) -> None:
        self._order = order
        self._log = log
        self._config = ArrivalConfig.load(order.config)
        self._store = AssetState(state_asset(order.dag_id))
        self._began = time.time()
        self._wakeup = order.wakeup
        self._news: DagNews | None = None
        self._upstreams_changed = asyncio.Event()

    async def wait(self) -> Wakeup:
        order = self._order
        cursor = Cursor.restore(await self._store.aget(CURSOR_KEY), self._config)
        causes = [self._wait_for_news(cursor), self._wait_for_edit()]
        if order.paused_since:
            causes.append(self._wait_for_pause_check(order.paused_since))
        if order.first_poll_at is not None:
            causes.append(self._wait_for_work(cursor, order.first_poll_at))
        waits = [asyncio.ensure_future(each) for each in causes]
        try:
            done, _ = await asyncio.wait(waits, timeout=max(order.wake_after, 0), return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        self._log.info("Waking the task: %s", done.pop().result() if done else "it is time for a poll of its own")
        return self._wakeup

    async def _wait_for_pause_check(self, paused_since: float) -> str:
        shortest, longest = _BETWEEN_PAUSE_CHECKS
        self._paused.add(self)
        try:
            while True:
                await asyncio.sleep(shortest)
                now = time.time()
                pause = min(max((now - paused_since) / 10, shortest), longest)
                if now >= max(self._began, Poller._pause_checked_at) + pause:
                    Poller._pause_checked_at = now
                    others = sorted(each._order.dag_id for each in self._paused - {self})
                    self._wakeup = replace(self._wakeup, also_paused=others)
                    return "it is time to ask whether the DAG is still paused"
        finally:
            self._paused.remove(self)

    async def _wait_for_edit(self) -> str:
        order = self._order
        is_current = partial(has_task_group, controller_id(order.dag_id), order.run_id, order.wakeup.edition)
        checked = None
        while True:
            await asyncio.sleep(BETWEEN_TASK_POLLS)
            edition = self._news and self._news.edition
            if (not edition or edition != checked) and not await in_thread(is_current):
                return "the schedule was edited"
            checked = edition

    async def _wait_for_news(self, cursor: Cursor) -> str:
        shortest, longest = _BETWEEN_NEWS
        pause, checked_at = min(max(self._config.poll / 2, shortest), longest), time.time()
        while True:
            before, news = self._news, await _feed.next_for(self._order.dag_id, pause)
            self._news = news
            rest = _BETWEEN_CHECKS_WITH_NEWS if news and not self._order.paused_since else _BETWEEN_CHECKS
            is_time = time.time() >= checked_at + rest
            if self._config.after and (is_time or (news and news.upstreams) != (before and before.upstreams)):
                self._upstreams_changed.set()
            if is_time or (news and news.own) != (before and before.own):
                checked_at = time.time()
                if cause := await in_thread(lambda: self._check(cursor)):
                    return cause

    def _check(self, cursor: Cursor) -> str | None:
        if any(request.number > cursor.applied for request in read_requests(self._store.get(REQUESTS_KEY))):
            return "partitions are to be skipped or replayed"
        if self._order.paused_since and self._store.get(UNPAUSED_KEY):
            return "the DAG was unpaused"
        run_ids = list(self._order.active_runs.values())[:_MOST_RUNS_ASKED_AFTER]
        return "an earlier run has ended" if DagRuns(self._order.dag_id).count_active(run_ids) < len(run_ids) else None

    async def _wait_for_work(self, cursor: Cursor, poll_at: float) -> str:
        order, config, address = self._order, self._config, self._order.condition
        condition = (lambda partition: load(address)(partition)) if address else None
        sources = sources_of(config, order.folder, get_fs, condition, order.dag_id, read_state)
        scanner = Scanner(config, sources, order.wakeup.scan)
        history = History(cursor, order.active_runs.get, Fingerprints(self._store, config, cursor).of)
        report = PollReport.load_if_any(await self._store.aget(REPORT_KEY))
        while True:
            with suppress(asyncio.TimeoutError):
                await within(self._upstreams_changed.wait(), poll_at - time.time())
            if self._upstreams_changed.is_set():
                self._upstreams_changed.clear()
                scanner.forget()
            now = time.time()
            try:
                findings = await within(in_thread(partial(scanner.poll, history, limit=1)), POLL_TIMEOUT)
            except asyncio.TimeoutError:
                return "a poll got no answer"
            self._wakeup = replace(self._wakeup, scan=scanner.state())
            if findings.has_work:
                return "there is work"
            if findings.health == order.health:
                report = await self._publish(PollReport.of(findings, config, cursor, now, report), report)
            # An error or a recovery counts only if the task sees it too.
            elif now >= self._began + BETWEEN_TASK_POLLS:
                return "; ".join(findings.errors) or "a store or a condition answers differently now"
            poll_at = min(now + config.poll, findings.settles_at)

    async def _publish(self, report: PollReport, before: PollReport | None) -> PollReport | None:
        is_alike = before and report == before and bool(report.absent_as_of) == bool(before.absent_as_of)
        if before and is_alike and report.looked_at < before.looked_at + _BETWEEN_REPORTS:
            return before
        for line in report.lines:
            if not before or line not in before.lines:
                self._log.info("%s", for_log(line, self._order.dag_id, self._config))
        await self._store.aset(REPORT_KEY, redact(report.dump()))
        return report
