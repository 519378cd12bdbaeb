"""Turns findings into runs, so that a crash between any two steps neither loses nor repeats one."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from dagwright.arrivals.partitions import LatePartition
from dagwright.arrivals.report import Due, Findings, Waiting, for_log, grown_line
from dagwright.arrivals.scanner import BATCH, History, Scanner
from dagwright.arrivals.sources.condition import call
from dagwright.arrivals.state import (
    CURSOR_KEY,
    LISTED_KEY,
    REQUESTS_KEY,
    Cursor,
    Fingerprints,
    Launch,
    ListedFiles,
    read_requests,
    spans_of,
)

if TYPE_CHECKING:
    from dagwright.arrivals.dag_runs import DagRuns
    from dagwright.compat.asset_state import AssetState

log = logging.getLogger(__name__)


class ConfRefused(ValueError):
    """A run's conf does not fit its DAG's params."""


class Dispatcher:
    def __init__(
        self, scanner: Scanner, store: AssetState, runs: DagRuns, on_late: Callable[[LatePartition], object] | None
    ) -> None:
        self._scanner = scanner
        self._store = store
        self._runs = runs
        self._on_late = on_late
        self._stored = store.get(CURSOR_KEY)
        self.cursor = Cursor.restore(self._stored, scanner.config)
        self._fingerprints = Fingerprints(store, scanner.config, self.cursor)
        self.paused = False
        # Whether the findings hold work that could not be done, so that polling again at once is of no use.
        self.stuck = False
        # The runs that repeats wait for, by the instant that their partition begins.
        self.active: dict[int, str] = {}
        # What holds nothing back, but somebody must hear of.
        self.alarms: list[str] = []

    def catch_up(self) -> Findings:
        """Do all that can be done now, and return the last poll's findings."""
        self._recover()
        while True:
            self.cursor.apply(read_requests(self._store.get(REQUESTS_KEY)), self._scanner.config.grid)
            self.save()
            self.active = {}
            findings = self._scanner.poll(History(self.cursor, self._active_run, self._fingerprints.of))
            self.paused = self._runs.is_paused()
            if findings.has_work and not self.paused:
                self._act(findings)
            self.stuck = findings.has_work and (self.stuck or self.paused)
            if self.stuck or not findings.has_work:
                return findings

    def save(self) -> None:
        if (data := self.cursor.dump()) != self._stored:
            self._store.set(CURSOR_KEY, data)
            self._stored = data

    def _recover(self) -> None:
        self._record_started([each for each in self.cursor.launching if self._runs.exists(each.run_id)])
        self.cursor.launching = []
        self.cursor.fit(self._scanner.config)

    def _record_started(self, launches: list[Launch]) -> None:
        self._fingerprints.record({each.begins: each.fingerprint for each in launches})
        self.cursor.record_started(launches)

    def _active_run(self, begins: int) -> str | None:
        if run_id := self._runs.active_in_second(begins):
            self.active[begins] = run_id
        return run_id

    def _act(self, findings: Findings) -> None:
        for waiting in findings.newly_overdue:
            self._report_late(waiting, missed=False)
        self.cursor.overdue |= spans_of(*(each.partition for each in findings.newly_overdue))
        for waiting in findings.missed:
            self._report_late(waiting, missed=True)
        self.cursor.record_missed(spans_of(*(each.partition for each in findings.missed)))
        for partition in findings.changed:
            log.info("The files of %s have changed since its run", partition)
        for partition in self._scanner.config.grid.newest(findings.corrected, BATCH):
            log.info("An upstream of %s has succeeded since its run", partition)
        # One write holds these two and the launches below, so each correction is either run with or owed.
        self.cursor.owe(spans_of(*findings.changed) | findings.corrected)
        self.cursor.seen |= findings.seen
        self._fingerprints.record(findings.baseline)
        for partition in findings.grown:
            self.alarms.append(grown_line(partition))
            self.cursor.set_growth_check(partition.begins, None)
        self.cursor.grown |= spans_of(*findings.grown)
        self._launch_all(findings)

    def _launch_all(self, findings: Findings) -> None:
        self.cursor.launching = [each.launch for each in findings.due]
        for due in findings.due:
            self.cursor.set_growth_check(due.partition.begins, due.growth_check, self._scanner.clock())
        self.save()
        started: list[Launch] = []
        for due in findings.due:
            try:
                if not self._launch(due):
                    break
            except Exception as error:
                log.exception("Could not start a run for %s", due.partition)
                reason = f"could not start the run {due.launch.run_id}: {type(error).__name__}: {error}"
                findings.errors.append(reason)
                findings.waiting.insert(0, Waiting(due.partition, "error", reason))
                self.stuck = True
                break
            started.append(due.launch)
        self._record_started(started)
        # A call that failed may still have made its run.
        self.cursor.launching = self.cursor.launching[len(started) :][:1] if self.stuck else []
        self.save()

    def _launch(self, due: Due) -> bool:
        """False if the partition needs another try, which later ones must not overtake."""
        launch = due.launch
        conf = self.cursor.confs.get(launch.repeat, {})
        try:
            is_made = self._runs.create(
                launch.run_id, launch.logical_date, launch.run_after, conf | {"files": due.files}
            )
        except ConfRefused as error:
            if not conf:
                raise
            # The DAG's params were edited after the request. Trying again would hold back all later partitions.
            self.alarms.append(f"The replay of {due.partition} is dropped, as Airflow refuses its conf: {error}")
            self.cursor.cancel_repeats(self.cursor.again[launch.repeat])
            return False
        if is_made:
            log.info("Started %s", launch.run_id)
            return True
        if launch.repeat or self._runs.exists(launch.run_id) or self._is_served(due):
            log.info("%s already has a run", due.partition)
            return True
        # Somebody tried this date by hand or in a backfill, most likely before its data was there.
        log.info("%s has only a run that failed or lacked this data, so it runs again", due.partition)
        self.cursor.owe(spans_of(due.partition))
        return False

    def _is_served(self, due: Due) -> bool:
        """Whether somebody else's run of this date can stand for ours."""
        launch = due.launch
        began = self._runs.began(launch.begins)
        if any(source.has_changed_since(due.partition, began) for source in self._scanner.sources):
            return False
        listed = ListedFiles.load_if_any(self._store.get(f"{LISTED_KEY}/{launch.begins}"))
        if listed and listed.fingerprint != launch.fingerprint:
            return False
        return not self._runs.has_failed(launch.logical_date)

    def _report_late(self, waiting: Waiting, missed: bool) -> None:
        reason = for_log(waiting.reason, self._runs.dag_id, self._scanner.config)
        log.warning("%s is %s: %s", waiting.partition, "given up" if missed else "overdue", reason)
        if self._on_late is None:
            return
        late = LatePartition(**vars(waiting.partition), dag_id=self._runs.dag_id, reason=waiting.reason, missed=missed)
        try:
            call(self._on_late, late)
        except Exception as error:
            # A broken alert must not hold back the data.
            log.exception("on_late failed for %s", waiting.partition)
            self.alarms.append(f"on_late raised {type(error).__name__} for {waiting.partition}: {error}")
