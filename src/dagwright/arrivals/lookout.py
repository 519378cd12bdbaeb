"""One look at the outside world: what is due, what is given up, and why the rest waits. It changes nothing."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from dagwright.arrivals.conditions import Condition, call
from dagwright.arrivals.cursor import WATCHED, Cursor, Launch
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.rules import Rules
from dagwright.arrivals.sightings import Survey, Watch
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.storage import Connect

log = logging.getLogger(__name__)

BATCH = 100
MOST_OPEN = 100_000
# Slow conditions share this many seconds a look, and take turns. The newest partitions are asked every time.
_ASKING_TIME = 2.0
_ALWAYS_ASKED = 3
# How old, and how long, a list of objects may be for the task to take the trigger's word for it.
_FRESH = 10.0
_MOST_FILES_HANDED_OVER = 200

# Gives the id of a run of the partition that has not ended, if there is one.
ActiveRun = Callable[[Partition], str | None]


class Due(NamedTuple):
    partition: Partition
    launch: Launch
    files: list[str]


class Waiting(NamedTuple):
    """Only an `absent` partition is known not to be there, so no other is ever given up."""

    partition: Partition
    cause: Literal["absent", "no folder", "unsettled", "error", "not asked", "held"]
    reason: str


@dataclass
class Findings:
    due: list[Due] = field(default_factory=list)
    missed: list[Waiting] = field(default_factory=list)
    newly_overdue: list[Waiting] = field(default_factory=list)
    waiting: list[Waiting] = field(default_factory=list)
    changed: list[Partition] = field(default_factory=list)
    # Fingerprints of partitions that ran before they were watched.
    baseline: dict[int, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    # When the first file that is settling will count.
    settles_at: float = math.inf

    @property
    def resolved(self) -> list[Partition]:
        return [each.partition for each in self.due] + [each.partition for each in self.missed]

    @property
    def has_work(self) -> bool:
        return bool(self.due or self.missed or self.newly_overdue or self.changed or self.baseline)


class Lookout:
    """Looks again and again. `memory` carries what it has learnt between the task and the trigger."""

    def __init__(
        self,
        rules: Rules,
        folder: str,
        connect: Connect,
        condition: Condition | None,
        memory: dict[str, Any] | None = None,
        clock: Callable[[], float] = time.time,
        asking_time: float = _ASKING_TIME,
    ) -> None:
        memory = memory or {}
        self.rules = rules
        self._condition = condition
        self._clock = clock
        self._asking_time = asking_time
        self._watch = Watch(rules, folder, connect, memory.get("seen", ()), clock)
        self._turn: int = memory.get("turn", 0)
        self._ask_first: set[int] = set(memory.get("ask_first", ()))
        self._handed_over: list[Any] | None = memory.get("due")
        self._first_due: Due | None = None
        self._began = 0.0

    def memory(self) -> dict[str, Any]:
        memory = {"seen": self._watch.memory(), "turn": self._turn, "ask_first": sorted(self._ask_first)}
        due = self._first_due
        # A task takes seconds to connect to a store. Local files and conditions it checks again for itself.
        is_remote = not self._condition and all(pattern.scheme for pattern in self._watch.patterns)
        if due and is_remote and len(due.files) <= _MOST_FILES_HANDED_OVER:
            memory["due"] = [self._began, due.partition.begins, due.launch.fingerprint, due.files]
        return memory

    def look(self, cursor: Cursor, active_run: ActiveRun, limit: int = BATCH) -> Findings:
        """Stops early once `limit` partitions are due or missed."""
        self._began = self._clock()
        expected = self.rules.expected(self._began)
        line = expected - cursor.closed
        if due := self._take_over(line, cursor):
            return Findings(due=[due])
        self._watch.begin_look()
        findings = Findings()
        replays = expected & cursor.closed & cursor.owed
        unordered = list(islice(self._partitions(replays if self.rules.strict else replays | line), MOST_OPEN + 1))
        if len(unordered) > MOST_OPEN:
            return Findings(errors=[f"more than {MOST_OPEN:,} partitions are open: move `start`, or skip the old ones"])
        if self.rules.strict:
            self._look_in_order(self._partitions(line), cursor, active_run, findings, limit)
        self._look_at_each(unordered, cursor, active_run, findings, limit)
        if self.rules.rerun:
            self._look_for_changes((expected & cursor.started) - cursor.owed, cursor, findings)
        findings.waiting.sort(key=lambda each: each.partition.begins)
        failing = [each for each in findings.waiting if each.cause == "error"][:BATCH]
        self._ask_first = {each.begins for each in findings.resolved}
        self._ask_first |= {each.partition.begins for each in (*findings.newly_overdue, *failing)}
        self._first_due = next(iter(findings.due), None)
        return findings

    def _take_over(self, line: Spans, cursor: Cursor) -> Due | None:
        """What the trigger has just found due, if it still has its turn."""
        handed_over, self._handed_over = self._handed_over, None
        if not handed_over:
            return None
        seen_at, begins, fingerprint, files = handed_over
        if abs(self._began - seen_at) > _FRESH or begins not in line or begins in cursor.owed:
            return None
        if self.rules.strict and begins != line.edges[0]:
            return None
        partition = self.rules.grid.holding(begins)
        return Due(partition, Launch.of(partition, 0, fingerprint), files)

    def _look_in_order(
        self, line: Iterator[Partition], cursor: Cursor, active_run: ActiveRun, findings: Findings, limit: int
    ) -> None:
        # Most looks end at the first partition, which has a narrow listing to itself.
        for size in (1, BATCH - 1):
            partitions = list(islice(line, size))
            survey = self._watch.survey(partitions)
            for index, partition in enumerate(partitions):
                if self._has_enough(findings, limit):
                    return
                verdict = self._judge(partition, survey, cursor, active_run, lambda _: True)
                if not self._file(verdict, cursor, findings):
                    self._look_behind(chain(partitions[index + 1 :], line), cursor, findings)
                    return

    def _look_behind(self, line: Iterator[Partition], cursor: Cursor, findings: Findings) -> None:
        """Those in line are late only if their own files are missing, and may settle along with the first."""
        is_settling = findings.settles_at < math.inf
        if not is_settling and self.rules.late_after is None:
            return
        partitions = [each for each in islice(line, WATCHED) if is_settling or self._is_newly_overdue(each, cursor)]
        survey = self._watch.survey(partitions)
        for partition in partitions:
            sighting = self._watch.settled(partition, survey.sight(partition))
            if sighting.state in ("absent", "no folder") and self._is_newly_overdue(partition, cursor):
                findings.newly_overdue.append(Waiting(partition, "absent", sighting.reason))

    def _look_at_each(
        self, partitions: Sequence[Partition], cursor: Cursor, active_run: ActiveRun, findings: Findings, limit: int
    ) -> None:
        survey = self._watch.survey(partitions)
        always = self._ask_first | {each.begins for each in partitions[-_ALWAYS_ASKED:]}
        turn, self._turn = self._turn, 0
        deadline = self._clock() + self._asking_time

        def may_ask(partition: Partition) -> bool:
            if partition.begins in always:
                return True
            if partition.begins >= turn and self._clock() > deadline:
                self._turn = self._turn or partition.begins
            return partition.begins >= turn and not self._turn

        for partition in partitions:
            if self._has_enough(findings, limit):
                return
            self._file(self._judge(partition, survey, cursor, active_run, may_ask), cursor, findings)

    def _has_enough(self, findings: Findings, limit: int) -> bool:
        """A slow condition must not keep what is already due waiting for a full batch."""
        if findings.due and self._condition and self._clock() > self._began + self._asking_time:
            return True
        return len(findings.due) + len(findings.missed) >= limit

    def _judge(
        self,
        partition: Partition,
        survey: Survey,
        cursor: Cursor,
        active_run: ActiveRun,
        may_ask: Callable[[Partition], bool],
    ) -> Due | Waiting:
        sighting = self._watch.settled(partition, survey.sight(partition))
        if sighting.state != "there":
            return Waiting(partition, sighting.state, sighting.reason)
        if self._condition:
            unmet = f"the condition {self.rules.condition} is not met"
            if not may_ask(partition):
                return Waiting(partition, "not asked", unmet)
            try:
                if not call(self._condition, partition):
                    return Waiting(partition, "absent", unmet)
            # A condition's `sys.exit()` would otherwise end the triggerer.
            except (Exception, SystemExit) as error:
                if partition.begins not in self._ask_first:
                    log.exception("The condition %s failed for %s", self.rules.condition, partition)
                reason = f"the condition {self.rules.condition} raised {type(error).__name__}: {error}"
                return Waiting(partition, "error", reason)
        repeat = cursor.repeat_of(partition)
        if repeat and (run_id := active_run(partition)):
            return Waiting(partition, "held", f"its earlier run {run_id} has not ended")
        return Due(partition, Launch.of(partition, repeat, sighting.fingerprint), sighting.files)

    def _file(self, verdict: Due | Waiting, cursor: Cursor, findings: Findings) -> bool:
        """Add a verdict to the findings, and tell whether the partition is now out of the way."""
        if isinstance(verdict, Due):
            findings.due.append(verdict)
            return True
        partition = verdict.partition
        if partition.begins not in cursor.closed:
            if verdict.cause == "absent" and self._is_past(partition, self.rules.give_up_after):
                findings.missed.append(verdict)
                return True
            if verdict.cause not in ("not asked", "held") and self._is_newly_overdue(partition, cursor):
                self._note_overdue(verdict, findings)
        findings.waiting.append(verdict)
        self._note(verdict.cause, verdict.reason, partition, findings)
        return False

    def _note_overdue(self, verdict: Waiting, findings: Findings) -> None:
        # Files that have just come get their time to settle. Those that never rest are late like any other.
        if verdict.cause != "unsettled" or self._watch.is_restless(verdict.partition):
            findings.newly_overdue.append(verdict)

    def _note(self, cause: str, reason: str, partition: Partition, findings: Findings) -> None:
        if cause == "error" and len(findings.errors) < BATCH and reason not in findings.errors:
            findings.errors.append(reason)
        elif cause == "unsettled":
            findings.settles_at = min(findings.settles_at, self._watch.settles_at(partition))

    def _look_for_changes(self, started: Spans, cursor: Cursor, findings: Findings) -> None:
        partitions = self.rules.grid.newest(started, WATCHED)
        survey = self._watch.survey(partitions)
        for partition in partitions:
            sighting = survey.sight(partition)
            known = cursor.fingerprints.get(partition.begins)
            if sighting.state == "there" and known is None:
                findings.baseline[partition.begins] = sighting.fingerprint
            elif sighting.fingerprint != known:
                sighting = self._watch.settled(partition, sighting)
                self._note(sighting.state, sighting.reason, partition, findings)
                if sighting.state == "there":
                    findings.changed.append(partition)

    def _is_newly_overdue(self, partition: Partition, cursor: Cursor) -> bool:
        return self._is_past(partition, self.rules.late_after) and partition.begins not in cursor.overdue

    def _is_past(self, partition: Partition, grace: float | None) -> bool:
        return grace is not None and self._began >= partition.ends + grace

    def _partitions(self, spans: Spans) -> Iterator[Partition]:
        return (partition for low, high in spans for partition in self.rules.grid.between(low, high))
