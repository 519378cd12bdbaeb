"""What an arrival DAG would run now, for running it without a scheduler. Nothing is stored, and nobody is alerted."""

from __future__ import annotations

import sys
import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from dagwright.arrivals.arrival import Arrival
from dagwright.arrivals.cursor import Cursor, Launch, spans_of
from dagwright.arrivals.dag_runs import get_fs
from dagwright.arrivals.findings import Findings
from dagwright.arrivals.lookout import Lookout, Past
from dagwright.arrivals.partitions import Moment, Partition, parse_moment
from dagwright.arrivals.report import Report
from dagwright.arrivals.rules import Rules
from dagwright.compat.sdk import DAG


@dataclass(frozen=True)
class PlannedRun:
    """For `dag.test(logical_date=..., run_after=..., run_conf=...)`. It has a fingerprint if its data is there."""

    partition: Partition
    conf: dict[str, Any]
    fingerprint: str | None = None

    @property
    def logical_date(self) -> datetime:
        return Launch.of(self.partition, 0, "").logical_date

    @property
    def run_after(self) -> datetime:
        return self.logical_date

    @property
    def data_interval(self) -> tuple[datetime, datetime]:
        return self.partition.start, self.partition.end


@dataclass
class Plan:
    """`notes` say what is passed as missed, what is waited for, and why."""

    runs: list[PlannedRun] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def arrival_of(dag: DAG) -> Arrival | None:
    arrival = getattr(dag.timetable, "arrival", None)
    return arrival if isinstance(arrival, Arrival) else None


def plan_runs(arrival: Arrival, dag: DAG, date: Moment | str | None = None) -> Plan:
    """Every partition that is due, in order. With a date, those that it names, whether their data is there or not.

    Waits for files that have only just been written. Raises ValueError for a date that cannot be run.
    """
    rules: Rules = replace(dag.timetable.rules, rerun=False, late_after=None, due_at=None)  # type: ignore[union-attr]
    if date is not None:
        moment = parse_moment(date)
        begins, ends = rules.grid.span(moment, moment)
        if begins > time.time():
            raise ValueError(f"{rules.grid.holding(begins)} has not begun, and Airflow runs nothing ahead of its date.")
        rules = replace(rules, begins=begins, ends=ends, strict=False, give_up_after=None)
    cursor = Cursor.load(None, rules)
    lookout = Lookout(rules, dag.folder, get_fs, arrival.condition, thorough=True)
    plan = Plan()
    findings = _collect(lookout, cursor, plan)
    plan.errors = findings.errors
    if date is None:
        plan.notes += Report.of(replace(findings, errors=[]), rules, cursor, time.time(), None).lines
    elif not plan.errors:
        for waiting in findings.waiting:
            # A condition that is not met yet keeps no file from the run.
            files = lookout.watch.survey([waiting.partition]).sight(waiting.partition).files
            plan.runs.append(PlannedRun(waiting.partition, {"files": files}))
            plan.notes.append(f"Running {waiting.partition} as asked, although {waiting.reason}")
    plan.runs.sort(key=lambda run: run.partition.begins)
    return plan


def _collect(lookout: Lookout, cursor: Cursor, plan: Plan) -> Findings:
    # A file that keeps growing is not waited for without end.
    deadline = time.time() + 2 * lookout.rules.settle
    while True:
        findings = lookout.look(Past(cursor), limit=sys.maxsize)
        plan.runs += [PlannedRun(due.partition, {"files": due.files}, due.launch.fingerprint) for due in findings.due]
        plan.notes += [f"Passing {each.partition} as missed: {each.reason}" for each in findings.missed]
        cursor.record_started([due.launch for due in findings.due])
        cursor.record_missed(spans_of(*(each.partition for each in findings.missed)))
        if findings.has_work:
            continue
        if findings.settles_at > deadline:
            return findings
        time.sleep(max(findings.settles_at - time.time(), 0))
