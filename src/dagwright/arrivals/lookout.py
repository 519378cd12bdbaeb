"""Looks at the outside world: what is due, what is given up, and why the rest waits. It changes nothing."""

from __future__ import annotations

import json
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from dagwright.arrivals.conditions import Condition, call
from dagwright.arrivals.cursor import EMPTY_PROBATION, PROBATION, Cursor, Launch, Probation
from dagwright.arrivals.findings import Due, Findings, Waiting
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.rota import Rota, Share
from dagwright.arrivals.rules import Rules
from dagwright.arrivals.sightings import Sighting, Survey, Watch
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.storage import Connect

log = logging.getLogger(__name__)

BATCH = 100
_ROTAS = {"open": Rota(1000, 1000), "replays": Rota(1000, 1000), "changes": Rota(100, 500)}
_LOOKED_BEHIND = 1000
# An old partition that waits for one of these causes does not wait for its turn as well.
_KEPT_FOR = ("unsettled", "error", "held")
_MOST_KEPT = 500
# Slow conditions share this many seconds a look, and take turns. The newest partitions are asked every time.
_ASKING_TIME = 2.0
_ALWAYS_ASKED = 3
# How old, and how long, a list of objects may be for the task to take the trigger's word for it.
_FRESH = 10.0
_MOST_FILES_HANDED_OVER = 200
# Characters. The memory goes into a trigger's arguments, for which MySQL has 64 KB. What is left out is found again.
_LARGEST_MEMORY = 40_000


class Past(NamedTuple):
    """By the instant that a partition begins: the id of its run that has not ended, and the files that it ran with."""

    cursor: Cursor
    active_run: Callable[[int], str | None] = lambda _: None
    fingerprint: Callable[[int], str | None] = lambda _: None


@dataclass
class _Notes:
    """What a look leaves for the next. Partitions are given by the instant that they begin."""

    # By rota: where the next turn of old partitions begins, and of the newest that a slow condition is asked about.
    turns: dict[str, int] = field(default_factory=dict)
    asking_turns: dict[str, int] = field(default_factory=dict)
    # These are looked at again out of turn. For the first kind, the condition is asked too.
    ask_first: list[int] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)


class Lookout:
    """Looks again and again. `memory` carries what it has learnt between the task and the trigger.

    A `thorough` one takes no turns: each look covers all partitions, however long that takes.
    """

    def __init__(
        self,
        rules: Rules,
        folder: str,
        connect: Connect,
        condition: Condition | None,
        memory: dict[str, Any] | None = None,
        clock: Callable[[], float] = time.time,
        thorough: bool = False,
    ) -> None:
        memory = memory or {}
        self.rules = rules
        self.condition = condition
        self.clock = clock
        self.thorough = thorough
        self.watch = Watch(rules, folder, connect, memory.get("seen", ()), clock)
        self._notes = _Notes(**memory.get("notes", {}))
        self._turns_to_hand_over = self._notes.turns
        self._handed_over: list[Any] | None = memory.get("due")
        self._first_due: Due | None = None

    def memory(self) -> dict[str, Any]:
        notes = asdict(self._notes) | {"turns": self._turns_to_hand_over}
        memory: dict[str, Any] = {"seen": self.watch.memory(), "notes": notes}
        due = self._first_due
        # A task takes seconds to connect to a store. Local files and conditions it checks again for itself.
        is_remote = not self.condition and all(pattern.scheme for pattern in self.watch.patterns)
        if due and is_remote and len(due.files) <= _MOST_FILES_HANDED_OVER:
            memory["due"] = [self.watch.began, due.partition.begins, due.launch.fingerprint, due.files, due.probation]
        while len(json.dumps(memory)) > _LARGEST_MEMORY:
            if memory.pop("due", None):
                continue
            for each in (memory["seen"], notes["ask_first"], notes["kept"]):
                del each[len(each) // 2 :]
        return memory

    def look(self, past: Past, limit: int = BATCH) -> Findings:
        """Stops early once `limit` partitions are due or missed."""
        if due := self._take_over(past.cursor):
            return Findings(due=[due])
        self.watch.begin_look()
        before = self._notes
        findings, self._notes = _Look(self, past, before, limit).run()
        # Whoever takes over must come upon the same work.
        self._turns_to_hand_over = before.turns if findings.has_work else self._notes.turns
        self._first_due = next(iter(findings.due), None)
        if findings.has_work or findings.settles_at < math.inf:
            # So nothing is ever started or given up on the word of an earlier listing.
            self.watch.storage.forget_folders()
        return findings

    def _take_over(self, cursor: Cursor) -> Due | None:
        """What the trigger has just found due, if it still has its turn."""
        handed_over, self._handed_over = self._handed_over, None
        if not handed_over:
            return None
        seen_at, begins, fingerprint, files, probation = handed_over
        now = self.clock()
        line = self.rules.expected(now) - cursor.closed
        if abs(now - seen_at) > _FRESH or begins not in line or begins in cursor.owed:
            return None
        if self.rules.strict and begins != line.edges[0]:
            return None
        partition = self.rules.grid.holding(begins)
        return Due(partition, Launch.of(partition, 0, fingerprint), files, probation and Probation(*probation))


class _Look:
    def __init__(self, lookout: Lookout, past: Past, before: _Notes, limit: int) -> None:
        self._lookout = lookout
        self._rules = lookout.rules
        self._watch = lookout.watch
        self._began = lookout.watch.began
        self._asking_time = math.inf if lookout.thorough else _ASKING_TIME
        self._past = past
        self._cursor = past.cursor
        self._limit = limit
        self._before = before
        self._ask_first = set(before.ask_first)
        self._notes = _Notes(dict(before.turns))
        self._findings = Findings()
        # The oldest partition whose repeat cannot start yet, but soon will. Under `strict`, later repeats wait for it.
        self._first_repeat: Partition | None = None

    def run(self) -> tuple[Findings, _Notes]:
        findings, notes, cursor = self._findings, self._notes, self._cursor
        expected = self._rules.expected(self._began)
        line = expected - cursor.closed
        if self._rules.rerun:
            self._look_for_changes((expected & cursor.closed) - cursor.owed)
        self._look_in_any_order("replays", expected & cursor.owed & cursor.closed)
        if self._rules.strict:
            self._look_in_order(self._rules.grid.within(line))
        else:
            self._look_in_any_order("open", line)
        if findings.changed:
            # Their reruns are due at the next look, which follows at once, and must not be overtaken.
            first = min(each.begins for each in findings.changed)
            findings.due = [each for each in findings.due if each.partition.begins < first]
        self._look_for_growth()
        # The scheduler may start a run as soon as it is made.
        findings.due.sort(key=lambda each: each.partition.begins)
        findings.waiting.sort(key=lambda each: each.partition.begins)
        failing = [each for each in findings.waiting if each.cause == "error"][:BATCH]
        notes.ask_first = [each.begins for each in (*findings.resolved, *findings.changed)]
        notes.ask_first += [each.partition.begins for each in (*findings.newly_overdue, *failing)]
        del notes.kept[_MOST_KEPT:]
        return findings, notes

    def _look_in_order(self, line: Iterator[Partition]) -> None:
        # Most looks end at the first partition, which has a narrow listing to itself.
        for size in (1, max(self._limit, BATCH) - 1):
            partitions = list(islice(line, size))
            survey = self._watch.survey(partitions)
            for index, partition in enumerate(partitions):
                if self._has_enough():
                    return
                if not self._file(self._judge(partition, survey, may_ask=True)):
                    self._look_behind(chain(partitions[index + 1 :], line))
                    return

    def _look_behind(self, line: Iterator[Partition]) -> None:
        """Those in line are late only if their own files are missing, and may settle along with the first."""
        is_settling = self._findings.settles_at < math.inf
        if not is_settling and self._rules.late_after is None and self._rules.due_at is None:
            return
        partitions = [each for each in islice(line, _LOOKED_BEHIND) if is_settling or self._is_newly_overdue(each)]
        survey = self._watch.survey(partitions)
        for partition in partitions:
            sighting = self._watch.settled(partition, survey.sight(partition))
            if sighting.state in ("absent", "no folder") and self._is_newly_overdue(partition):
                self._findings.newly_overdue.append(Waiting(partition, "absent", sighting.reason))

    def _look_in_any_order(self, rota: str, wanted: Spans) -> None:
        # The oldest is kept, so that the report can say how far back the waiting goes.
        share = self._share(rota, wanted, *wanted.edges[:1])
        waiting = self._findings.waiting
        self._look_at_each(share.kept)
        listed, due = len(waiting), len(self._findings.due)
        self._notes.turns[rota] = self._look_at_each(share.turn) or share.turn_ends
        # A report that changed with every turn would be logged and stored at every look.
        waiting[listed:] = [each for each in waiting[listed:] if each.cause in _KEPT_FOR]
        self._findings.has_more_waiting |= share.has_more
        if len(self._findings.due) > due and share.newest and self._notes.turns[rota] < share.newest[0].begins:
            # The next look follows at once, and goes on with the older ones.
            self._notes.asking_turns[rota] = self._before.asking_turns.get(rota, 0)
            return
        turn = self._before.asking_turns.get(rota, 0)
        self._notes.asking_turns[rota] = self._look_at_each(share.newest, turn, share.newest[-_ALWAYS_ASKED:])

    def _look_at_each(self, partitions: Sequence[Partition], turn: int = 0, always: Sequence[Partition] = ()) -> int:
        """Asks the condition from `turn` on, while time lasts. Returns where to go on, or 0 if it got through."""
        survey = self._watch.survey(partitions)
        always_asked = self._ask_first | {each.begins for each in always}
        deadline = self._lookout.clock() + self._asking_time
        next_turn = 0
        for partition in partitions:
            if self._has_enough():
                return next_turn or partition.begins
            has_turn = partition.begins >= turn
            may_ask = partition.begins in always_asked or (has_turn and self._lookout.clock() <= deadline)
            verdict = self._judge(partition, survey, may_ask)
            if has_turn and isinstance(verdict, Waiting) and verdict.cause == "not asked":
                next_turn = next_turn or partition.begins
            self._file(verdict)
        return next_turn

    def _look_for_changes(self, closed: Spans) -> None:
        share, cursor = self._share("changes", closed), self._cursor
        self._notes.turns["changes"] = share.turn_ends
        for group in (share.kept, share.turn, share.newest):
            partitions = [each for each in group if cursor.has_started(each.begins)]
            survey = self._watch.survey(partitions)
            for partition in partitions:
                sighting = survey.sight(partition)
                known = self._past.fingerprint(partition.begins)
                if sighting.state == "there" and known is None:
                    self._findings.baseline[partition.begins] = sighting.fingerprint
                elif sighting.fingerprint != known:
                    sighting = self._watch.settled(partition, sighting)
                    self._note(sighting.state, sighting.reason, partition)
                    if sighting.state == "there":
                        self._findings.changed.append(partition)

    def _look_for_growth(self) -> None:
        """A writer that stalled for longer than `settle` gives itself away by going on."""
        cursor = self._cursor
        partitions = [
            self._rules.grid.holding(begins)
            for begins, probation in sorted(cursor.on_probation.items())
            if probation.until > self._began and cursor.has_started(begins)
        ]
        survey = self._watch.survey(partitions)
        self._findings.grown = [
            each for each in partitions if survey.sight(each).size > cursor.on_probation[each.begins].size
        ]

    def _share(self, rota: str, wanted: Spans, *also_kept: int) -> Share:
        if self._lookout.thorough:
            return Share([], [], list(self._rules.grid.within(wanted)), 0, has_more=False)
        keep = [*self._before.ask_first, *self._before.kept, *also_kept]
        return _ROTAS[rota].share(self._rules, wanted, self._before.turns.get(rota, 0), keep)

    def _has_enough(self) -> bool:
        """A slow condition must not keep what is already due waiting for a full batch."""
        findings = self._findings
        if findings.due and self._lookout.condition and self._lookout.clock() > self._began + self._asking_time:
            return True
        return len(findings.due) + len(findings.missed) >= self._limit

    def _judge(self, partition: Partition, survey: Survey, may_ask: bool) -> Due | Waiting:
        sighting = self._watch.settled(partition, survey.sight(partition))
        if sighting.state != "there":
            return Waiting(partition, sighting.state, sighting.reason)
        if condition := self._lookout.condition:
            name = self._rules.condition
            try:
                if not (may_ask and call(condition, partition)):
                    return Waiting(partition, "absent" if may_ask else "not asked", f"the condition {name} is not met")
            # A condition's `sys.exit()` would otherwise end the triggerer.
            except (Exception, SystemExit) as error:
                if partition.begins not in self._ask_first:
                    log.exception("The condition %s failed for %s", name, partition)
                return Waiting(partition, "error", f"the condition {name} raised {type(error).__name__}: {error}")
        first = self._first_repeat
        if first and first.begins < partition.begins and partition.begins in self._cursor.closed:
            return Waiting(partition, "held", f"{first} comes first")
        repeat = self._cursor.repeat_of(partition)
        if repeat and (run_id := self._past.active_run(partition.begins)):
            return Waiting(partition, "held", f"its earlier run {run_id} has not ended")
        return Due(
            partition, Launch.of(partition, repeat, sighting.fingerprint), sighting.files, self._probation(sighting)
        )

    def _probation(self, sighting: Sighting) -> Probation | None:
        length = PROBATION if sighting.size else EMPTY_PROBATION
        is_doubtful = self._watch.must_settle(sighting) and sighting.changed > self._began - length
        return Probation(sighting.size, int(self._began + length)) if is_doubtful and not self._rules.rerun else None

    def _file(self, verdict: Due | Waiting) -> bool:
        """Add a verdict to the findings, and tell whether the partition is now out of the way."""
        findings, partition = self._findings, verdict.partition
        if isinstance(verdict, Due):
            findings.due.append(verdict)
            return True
        if partition.begins not in self._cursor.closed:
            if verdict.cause == "absent" and self._is_given_up(partition):
                findings.missed.append(verdict)
                return True
            # Files that have just come get their time to settle. Those that never rest are late like any other.
            is_excused = verdict.cause in ("not asked", "held") or (
                verdict.cause == "unsettled" and not self._watch.is_restless(partition)
            )
            if not is_excused and self._is_newly_overdue(partition):
                findings.newly_overdue.append(verdict)
        findings.waiting.append(verdict)
        self._note(verdict.cause, verdict.reason, partition)
        return False

    def _note(self, cause: str, reason: str, partition: Partition) -> None:
        findings = self._findings
        if cause in _KEPT_FOR:
            self._notes.kept.append(partition.begins)
        if cause == "error" and len(findings.errors) < BATCH and reason not in findings.errors:
            findings.errors.append(reason)
        elif cause == "unsettled":
            findings.settles_at = min(findings.settles_at, self._watch.settles_at(partition))
        is_soon = cause == "held" or (cause == "unsettled" and not self._watch.is_restless(partition))
        if is_soon and self._rules.strict and partition.begins in self._cursor.closed:
            self._first_repeat = min(self._first_repeat or partition, partition, key=lambda each: each.begins)

    def _is_newly_overdue(self, partition: Partition) -> bool:
        return self._began >= self._rules.late_from(partition) and partition.begins not in self._cursor.overdue

    def _is_given_up(self, partition: Partition) -> bool:
        grace = self._rules.give_up_after
        return grace is not None and self._began >= partition.ends + grace
