"""How each partition's latest run ended, kept apart from the runs, which people delete. Only the recorder writes it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from dagwright.arrivals.partitions import shared_grid
from dagwright.arrivals.periods import Periods
from dagwright.arrivals.spans import Spans, union
from dagwright.arrivals.state import OUTCOMES_KEY, ArrivalRecord, Cursor

if TYPE_CHECKING:
    from dagwright.compat.run_tables import RunRow

State = Literal["active", "success", "failed"]

_SECONDS_PER_PAGE = 10 * 86400
# A dependant that is this far behind, and has not said so yet, may rerun more than it must.
_SUCCESSES_KEPT_APART = 100


@dataclass(frozen=True)
class Run(ArrivalRecord):
    """A DAG run. Its logical date is `second` and `repeat` microseconds. `ended` is zero while it is active."""

    dag_id: str
    second: int
    repeat: int
    state: State
    ended: float
    is_scheduled: bool

    @classmethod
    def of(cls, row: RunRow) -> Run:
        state: State = "success" if row.state == "success" else "failed" if row.state == "failed" else "active"
        ended = row.end_date.timestamp() if row.end_date and state != "active" else 0
        second, repeat = int(row.logical_date.replace(microsecond=0).timestamp()), row.logical_date.microsecond
        return cls(row.dag_id, second, repeat, state, ended, row.run_type in ("scheduled", "backfill"))


class Outcome(NamedTuple):
    """That of the runs whose logical date is in one second."""

    state: State
    # Of the run that counts.
    repeat: int
    # When the last success ended. Marking a run failed and then a success again leaves that as it was.
    succeeded: float | None
    # When any of the runs last ended.
    ended: float


def outcome_of(runs: Iterable[Run], before: Outcome | None) -> Outcome | None:
    """The last run counts. Deleting it changes nothing, unless it had not ended."""
    runs = sorted(runs, key=lambda run: run.repeat)
    last = runs[-1] if runs else None
    if before and not (last and (last.repeat >= before.repeat or last.state == "active" or last.ended > before.ended)):
        return before._replace(state="failed") if before.state == "active" else before
    if not last:
        return None
    succeeded = last.ended if last.state == "success" else before.succeeded if before else None
    return Outcome(last.state, last.repeat, succeeded, max(before.ended if before else 0, *(run.ended for run in runs)))


@dataclass
class OutcomePage(ArrivalRecord):
    by_second: dict[int, Outcome] = field(default_factory=dict)


def page_key(second: int) -> str:
    return f"{OUTCOMES_KEY}/{second // _SECONDS_PER_PAGE}"


class Success(NamedTuple):
    """The time for which runs have newly succeeded, for the first time or again. Revisions ascend."""

    revision: int
    ended: float
    spans: Spans


@dataclass
class Outcomes(ArrivalRecord):
    """The sum of a DAG's pages, as stretches of time."""

    cron: str
    zone: str | int
    succeeded: Spans = field(default_factory=Spans)
    failed: Spans = field(default_factory=Spans)
    active: Spans = field(default_factory=Spans)
    # The seconds that hold the logical dates of the active runs.
    active_seconds: Spans = field(default_factory=Spans)
    # The latest logical date of a scheduled run. The scheduler does not go back before it.
    last_scheduled: int = 0
    revision: int = 0
    successes: list[Success] = field(default_factory=list)
    # The revision that each dependant has seen. It is kept while that DAG is away, as after an import error.
    seen_by: dict[str, int] = field(default_factory=dict)
    # The part of each of the cursor's `excuses` whose run has been cleared or marked since.
    lapsed: dict[int, Spans] = field(default_factory=dict)
    recorded_at: float = 0
    # Whatever happened to a run before this time is on record.
    compared_at: float = 0

    def skipped(self, cursor: Cursor) -> Spans:
        """A skip excuses the outcome that its partition had then, and no later one."""
        excused = (spans - self.lapsed.get(number, Spans()) for number, spans in cursor.excuses.items())
        return cursor.skipped | union(excused)

    def end_skips(self, cursor: Cursor, changed: Spans) -> None:
        self.lapsed = {
            number: lapsed
            for number, spans in cursor.excuses.items()
            if (lapsed := spans & (changed | self.lapsed.get(number, Spans())))
        }

    def fit(self, periods: Periods) -> None:
        """After an edit of an arrival's time zone, its history moves as its cursor does."""
        if self.cron and periods.cron and self.zone != periods.zone:
            old, new = shared_grid(self.cron, self.zone), shared_grid(periods.cron, periods.zone)
            move = partial(old.same_wall_time, other=new)
            self.succeeded, self.failed = self.succeeded.moved(move, move), self.failed.moved(move, move)
            self.lapsed = {number: spans.moved(move, move) for number, spans in self.lapsed.items()}
        self.cron, self.zone = periods.cron, periods.zone

    def record(self, changes: Mapping[tuple[int, int], tuple[Outcome | None, Outcome]], now: float) -> None:
        """Takes the outcome before and after, by the time that it stands for."""

        def spans_in(state: State) -> Spans:
            return Spans.of(span for span, (_, after) in changes.items() if after.state == state)

        active, failed = spans_in("active"), spans_in("failed")
        whole = Spans.of(changes)
        self.succeeded = (self.succeeded | whole) - active - failed
        self.failed = (self.failed - whole) | failed
        seconds = Spans.of((low, low + 1) for low, _ in changes)
        started = Spans.of((low, low + 1) for (low, _), (_, after) in changes.items() if after.state == "active")
        self.active_seconds = (self.active_seconds - seconds) | started
        # An edit of the schedule may have changed the time that a run stood for when it began.
        self.active = (self.active - whole) | active if self.active_seconds else Spans()
        self.recorded_at = now
        new = Spans.of(span for span, (old, after) in changes.items() if after.succeeded != (old and old.succeeded))
        # The history that is found at first sight is no correction.
        if new and self.compared_at:
            # By the clock, so that revisions still ascend if the record is discarded.
            self.revision = max(self.revision + 1, int(now * 1000))
            ended = max(after.succeeded or 0 for _, after in changes.values())
            self.successes = [*self.successes, Success(self.revision, min(ended, now), new)]

    def compact(self) -> None:
        """Drop the old successes that all dependants have seen, and join those that the same ones have yet to see."""
        marks = sorted(self.seen_by.values())
        recent = self.successes[-_SUCCESSES_KEPT_APART:] if marks else []
        joined: dict[int, Success] = {}
        for each in self.successes[: len(self.successes) - len(recent)]:
            if behind := sum(mark < each.revision for mark in marks):
                joined[behind] = each._replace(spans=each.spans | joined.get(behind, each).spans)
        self.successes = [*joined.values(), *recent]
