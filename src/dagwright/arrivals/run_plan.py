"""What an arrival DAG would run now, for running it without a scheduler. Nothing is stored, and nobody is alerted."""

import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.dag_runs import get_fs
from dagwright.arrivals.partitions import Moment, Partition, parse_partition_date
from dagwright.arrivals.periods import Periods
from dagwright.arrivals.report import Findings, PollReport
from dagwright.arrivals.scanner import History, Scanner, sources_of
from dagwright.arrivals.sources.condition import Condition
from dagwright.arrivals.sources.dags import no_run_owed
from dagwright.arrivals.sources.patterns import Pattern
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import Cursor, spans_of


@dataclass(frozen=True)
class PlannedRun:
    """It has a fingerprint if its data is there."""

    partition: Partition
    conf: dict[str, Any]
    fingerprint: str | None = None

    @property
    def logical_date(self) -> datetime:
        return datetime.fromtimestamp(self.partition.begins, timezone.utc)


@dataclass
class RunPlan:
    """`notes` say what is passed as missed, what is waited for, and why."""

    runs: list[PlannedRun] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def plan_runs(
    config: ArrivalConfig,
    condition: Condition | None,
    folder: str,
    date: Moment | str | None = None,
    upstreams: Mapping[str, Periods] | None = None,
) -> RunPlan:
    """Every partition that is due, in order. With a date, those that it names, whether their data is there or not.

    Other DAGs' runs are unknown here, so with `after` nothing is due. `upstreams` lets the notes name their partitions.
    Waits for files that have only just been written. Raises ValueError for a date that cannot be run.
    """
    written, config = config, replace(config, rerun=False, late_after=None, due_at=None, after=())
    if written.after and date is None:
        first = config.grid.holding(config.begins)
        needs = _needs(written, first, upstreams or {})
        advice = f"Only a scheduler knows those runs. To run a partition without them, give --date {first}"
        return RunPlan(notes=[f"The first partition, {first}, would wait for {needs}", advice])
    if date is not None:
        moment = parse_partition_date(date)
        begins, ends = config.grid.span(moment, moment)
        if begins > time.time():
            raise ValueError(f"{config.grid.holding(begins)} has not begun, and Airflow runs nothing ahead of time.")
        config = replace(config, begins=begins, ends=ends, strict=False, give_up_after=None)
    cursor = Cursor.restore(None, config)
    scanner = Scanner(config, sources_of(config, folder, get_fs, condition), thorough=True)
    plan = RunPlan()
    findings = _collect(scanner, cursor, plan)
    plan.errors = findings.errors
    if date is None:
        plan.notes += PollReport.of(replace(findings, errors=[]), config, cursor, time.time(), None).lines
    elif not plan.errors:
        for waiting in findings.waiting:
            # A condition that is not met yet keeps no file from the run.
            files = scanner.reader([waiting.partition], time.time())(waiting.partition).files
            plan.runs.append(PlannedRun(waiting.partition, {"files": files}))
            plan.notes.append(f"Running {waiting.partition} as asked, although {waiting.reason}")
    plan.runs.sort(key=lambda run: run.partition.begins)
    if written.after and plan.runs:
        for partition in dict.fromkeys((plan.runs[0].partition, plan.runs[-1].partition)):
            needs = _needs(written, partition, upstreams or {})
            plan.notes.append(f"On a scheduler, {partition} would wait for {needs}")
    return plan


def _needs(config: ArrivalConfig, partition: Partition, upstreams: Mapping[str, Periods]) -> str:
    def runs_of(dag_id: str) -> str:
        if not (periods := upstreams.get(dag_id)):
            since = datetime.fromtimestamp(config.needs_from(partition), partition.timezone)
            return f"{dag_id} from {since.isoformat(' ', 'minutes')} until {partition.end.isoformat(' ', 'minutes')}"
        if not periods.can_release(partition):
            return f"{dag_id} for ever, as {no_run_owed(dag_id, periods, partition)}"
        low, high = periods.needed_by(config, partition)
        first, last = periods.holding(low), periods.holding(high - 1)
        if first == last:
            return f"{dag_id} {first}"
        return f"{dag_id} {first} to {last} ({sum(1 for _ in periods.within(Spans.of([(low, high)]))):,} runs)"

    paths = [Pattern(path).as_written(partition) for path in config.paths]
    return " and ".join([*map(runs_of, config.after), *paths])


def _collect(scanner: Scanner, cursor: Cursor, plan: RunPlan) -> Findings:
    # A file that keeps growing is not waited for without end.
    deadline = time.time() + 2 * scanner.config.settle
    while True:
        findings = scanner.poll(History(cursor), limit=sys.maxsize)
        plan.runs += [PlannedRun(due.partition, {"files": due.files}, due.launch.fingerprint) for due in findings.due]
        plan.notes += [f"Passing {each.partition} as missed: {each.reason}" for each in findings.missed]
        cursor.record_started([due.launch for due in findings.due])
        cursor.record_missed(spans_of(*(each.partition for each in findings.missed)))
        if findings.has_work:
            continue
        if findings.settles_at > deadline:
            return findings
        time.sleep(max(findings.settles_at - time.time(), 0))
