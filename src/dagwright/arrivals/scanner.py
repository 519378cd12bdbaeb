"""Polls an arrival's sources: what is due, what is given up, and why the rest waits. It changes nothing."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import NamedTuple

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.report import Due, Findings, Waiting
from dagwright.arrivals.round_robin import RoundRobin, Share
from dagwright.arrivals.settling import FileState, Settling
from dagwright.arrivals.sources import Reader, Source, SourceState, read_together
from dagwright.arrivals.sources.condition import Condition, ConditionSource
from dagwright.arrivals.sources.dags import DagSource, ReadState
from dagwright.arrivals.sources.files import FileSource
from dagwright.arrivals.sources.storage import Connect
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import Cursor, GrowthCheck, Launch

BATCH = 100
_ROUND_ROBINS = {"open": RoundRobin(1000, 1000), "replays": RoundRobin(1000, 1000), "changes": RoundRobin(100, 500)}
# With `after` alone, the source names the partitions that are due, and the rotation only finds deadlines.
_FOR_DEADLINES = RoundRobin(100, 100)
_CHECKED_BEHIND = 1000
# An old partition that waits for one of these causes does not wait for its turn as well.
_KEPT_FOR = ("unsettled", "error", "held")
_MOST_KEPT = 500
_MOST_EXPLAINED = 10
_OLD_DEADLINE = 3600
# Slow sources share this many seconds a poll, in rotation. The newest partitions are asked every time.
_ASKING_TIME = 2.0
_ALWAYS_ASKED = 3
# How old, and how long, a `RecentListing` may be.
_RECENT = 10.0
_MOST_LISTED = 200
# Characters. The state goes into a trigger's arguments, for which MySQL has 64 KB. What is left out is found again.
_LARGEST_STATE = 40_000


def sources_of(
    config: ArrivalConfig,
    folder: str,
    connect: Connect,
    condition: Condition | None,
    dag_id: str = "",
    read_state: ReadState = lambda dag_id, key: None,
) -> list[Source]:
    """The one list of the kinds of source, in the order in which they are asked."""
    sources: list[Source] = [FileSource(config, folder, connect)] if config.paths else []
    sources += [DagSource(config, dag_id, read_state)] if config.after else []
    return [*sources, ConditionSource(condition, config.condition)] if condition else sources


class History(NamedTuple):
    """By the instant that a partition begins: the id of its run that has not ended, and the data that it ran with."""

    cursor: Cursor
    active_run: Callable[[int], str | None] = lambda _: None
    fingerprint: Callable[[int], str | None] = lambda _: None


class RecentListing(NamedTuple):
    """The files of a due partition in a remote store. It spares the next process the seconds that connecting takes."""

    listed_at: float
    begins: int
    fingerprint: str
    files: list[str]
    growth_check: GrowthCheck | None


@dataclass
class ScanState:
    """What a poll leaves for the next, also in another process. Losing it costs only time.

    Partitions are given by the instant that they begin.
    """

    # By round robin: where the next turn of old partitions begins, and of the newest for a slow source.
    turns: dict[str, int] = field(default_factory=dict)
    asking_turns: dict[str, int] = field(default_factory=dict)
    # These are checked again out of turn. For the first kind, slow sources are asked too.
    ask_first: list[int] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)
    files: list[tuple[int, FileState]] = field(default_factory=list)
    listing: RecentListing | None = None


class Scanner:
    """A `thorough` one has no round robin: each poll covers all partitions, however long that takes."""

    def __init__(
        self,
        config: ArrivalConfig,
        sources: Sequence[Source],
        state: ScanState | None = None,
        clock: Callable[[], float] = time.time,
        thorough: bool = False,
    ) -> None:
        self.config = config
        self.sources = sources
        self.clock = clock
        self.thorough = thorough
        self._state = state or ScanState()
        self.settling = Settling(config, dict(self._state.files), clock)
        self._turns_to_hand_over = self._state.turns
        self._inherited_listing = self._state.listing

    def state(self) -> ScanState:
        files = [each for each in sorted(self.settling.files.items()) if each[1].fingerprint][:_MOST_KEPT]
        state = replace(self._state, turns=self._turns_to_hand_over, files=files)
        while len(json.dumps(vars(state))) > _LARGEST_STATE:
            if state.listing:
                state.listing = None
            else:
                state.files = state.files[: len(state.files) // 2]
                state.kept = state.kept[: len(state.kept) // 2]
                state.ask_first = state.ask_first[: len(state.ask_first) // 2]
        return state

    def reader(self, partitions: Sequence[Partition], now: float) -> Reader:
        """Reads the files, whether they have settled or not."""
        return read_together([each for each in self.sources if each.has_files], partitions, now)

    def poll(self, history: History, limit: int = BATCH) -> Findings:
        """Stops early once `limit` partitions are due or missed."""
        if due := self._due_by_listing(history.cursor):
            return Findings(due=[due])
        now, before = self.clock(), self._state
        self.settling.begin_poll(now)
        findings, self._state = _Poll(self, history, before, now, limit).run()
        # Whoever takes over must come upon the same work.
        self._turns_to_hand_over = before.turns if findings.has_work else self._state.turns
        due = next(iter(findings.due), None)
        if due and len(due.files) <= _MOST_LISTED and all(source.is_remote for source in self.sources):
            launch = due.launch
            self._state.listing = RecentListing(now, launch.begins, launch.fingerprint, due.files, due.growth_check)
        if findings.has_work or findings.settles_at < math.inf:
            # So nothing is ever started or given up on the word of a cache.
            self.forget()
        return findings

    def forget(self) -> None:
        self.settling.forget()
        for source in self.sources:
            source.forget()

    def _due_by_listing(self, cursor: Cursor) -> Due | None:
        """The partition that the previous process has just listed, if by this cursor it is due."""
        listing, self._inherited_listing = self._inherited_listing, None
        if not listing:
            return None
        now, begins, self._state.listing = self.clock(), listing.begins, None
        unstarted = self.config.expected(now) - cursor.closed
        if abs(now - listing.listed_at) > _RECENT or begins not in unstarted or begins in cursor.owed:
            return None
        if self.config.strict and begins != unstarted.edges[0]:
            return None
        partition = self.config.grid.holding(begins)
        return Due(partition, Launch.of(partition, 0, listing.fingerprint), listing.files, listing.growth_check)


class _Poll:
    def __init__(self, scanner: Scanner, history: History, before: ScanState, now: float, limit: int) -> None:
        self._scanner = scanner
        self._config = scanner.config
        self._settling = scanner.settling
        self._slow = [each for each in scanner.sources if each.is_slow]
        self._quick = [each for each in scanner.sources if not (each.is_slow or each.has_files)]
        self._began = now
        self._asking_time = math.inf if scanner.thorough else _ASKING_TIME
        self._history = history
        self._cursor = history.cursor
        self._limit = limit
        self._before = before
        self._state = ScanState(dict(before.turns))
        self._findings = Findings()
        # The oldest partition whose repeat cannot start yet, but soon will. Under `strict`, later repeats wait for it.
        self._first_repeat: Partition | None = None

    def run(self) -> tuple[Findings, ScanState]:
        findings, state, cursor = self._findings, self._state, self._cursor
        expected = self._config.expected(self._began)
        if self._config.rerun:
            self._find_corrections(expected)
        if self._config.rerun and self._config.paths:
            self._find_changes((expected & cursor.closed) - cursor.owed)
        self._check_in_any_order("replays", expected & cursor.owed & cursor.closed)
        if self._config.strict:
            self._check_in_order(self._config.grid.within(expected - cursor.closed))
        else:
            self._check_in_any_order("open", expected - cursor.closed)
        if changed := [*(each.begins for each in findings.changed), *findings.corrected.edges[:1]]:
            # Their reruns are due at the next poll, which follows at once, and must not be overtaken.
            first = min(changed)
            findings.due = [each for each in findings.due if each.partition.begins < first]
        self._find_growth()
        # The scheduler may start a run as soon as it is made.
        findings.due.sort(key=lambda each: each.partition.begins)
        findings.waiting.sort(key=lambda each: each.partition.begins)
        failing = [each for each in findings.waiting if each.cause == "error"][:BATCH]
        state.ask_first = [each.begins for each in (*findings.resolved, *findings.changed)]
        state.ask_first += [each.partition.begins for each in (*findings.newly_overdue, *failing)]
        del state.kept[_MOST_KEPT:]
        return findings, state

    def _check_in_order(self, line: Iterator[Partition]) -> None:
        # Most polls end at the first partition, which has a narrow listing to itself.
        for size in (1, max(self._limit, BATCH) - 1):
            partitions = list(islice(line, size))
            read = self._scanner.reader(partitions, self._began)
            for index, partition in enumerate(partitions):
                if self._has_enough():
                    return
                if not self._record(self._judge(partition, read, may_ask=True)):
                    self._check_behind(chain(partitions[index + 1 :], line))
                    return

    def _check_behind(self, line: Iterator[Partition]) -> None:
        """Those in line are late only if their own data is missing, and may settle along with the first."""
        is_settling = self._findings.settles_at < math.inf
        if not is_settling and self._config.late_after is None and self._config.due_at is None:
            return
        partitions = [each for each in islice(line, _CHECKED_BEHIND) if is_settling or self._is_newly_overdue(each)]
        read = self._scanner.reader(partitions, self._began)
        for partition in partitions:
            state = self._read(partition, read)
            if state.status in ("absent", "no folder") and self._is_newly_overdue(partition, state.absent_as_of):
                self._findings.newly_overdue.append(Waiting(partition, "absent", state.reason))

    def _check_in_any_order(self, kind: str, wanted: Spans) -> None:
        # The oldest is kept, so that the report can say how far back the waiting goes.
        released = (islice(self._config.grid.within(each.released(wanted)), BATCH) for each in self._quick)
        share = self._share(kind, wanted, *wanted.edges[:1], *(each.begins for each in chain(*released)))
        waiting = self._findings.waiting
        self._check_each(share.kept)
        listed, due = len(waiting), len(self._findings.due)
        self._state.turns[kind] = self._check_each(share.turn) or share.turn_ends
        # A report that changed with every turn would be logged and stored at every poll.
        waiting[listed:] = [each for each in waiting[listed:] if each.cause in _KEPT_FOR]
        self._findings.has_more_waiting |= share.has_more
        turn = self._before.asking_turns.get(kind, 0)
        # After old partitions were found due, the next poll follows at once, and goes on with the older ones.
        if not (len(self._findings.due) > due and share.newest and self._state.turns[kind] < share.newest[0].begins):
            turn = self._check_each(share.newest, turn, share.newest[-_ALWAYS_ASKED:])
        self._state.asking_turns[kind] = turn

    def _check_each(self, partitions: Sequence[Partition], turn: int = 0, always: Sequence[Partition] = ()) -> int:
        """Asks slow sources from `turn` on, while time lasts. Returns where to go on, or 0 if it got through."""
        read = self._scanner.reader(partitions, self._began)
        always_asked = {*self._before.ask_first, *(each.begins for each in always)}
        deadline = self._scanner.clock() + self._asking_time
        next_turn = 0
        for partition in partitions:
            if self._has_enough():
                return next_turn or partition.begins
            has_turn = partition.begins >= turn
            may_ask = partition.begins in always_asked or (has_turn and self._scanner.clock() <= deadline)
            verdict = self._judge(partition, read, may_ask)
            if has_turn and isinstance(verdict, Waiting) and verdict.cause == "not asked":
                next_turn = next_turn or partition.begins
            self._record(verdict)
        return next_turn

    def _find_corrections(self, expected: Spans) -> None:
        findings, cursor, grid = self._findings, self._cursor, self._config.grid
        for source in self._quick:
            if not (found := source.corrections(cursor.started, cursor.seen)):
                continue
            owed = cursor.owed
            findings.corrected |= (found.made & expected) - owed
            findings.seen |= found.seen
            findings.has_new_upstream |= bool(found.seen.keys() - cursor.seen.keys())
            if self._config.strict and (coming := (found.coming & expected) - found.withdrawn):
                self._first_repeat = grid.holding(coming.edges[0])
            # They are owed nothing yet, but whoever asks `why` should hear that their data is in doubt.
            in_doubt = ((found.coming | (found.withdrawn - cursor.excused)) & expected) - owed
            doubted = grid.newest(in_doubt, _MOST_EXPLAINED)
            read = source.reader(doubted, self._began)
            findings.waiting += [Waiting(each, "held", read(each).reason) for each in doubted]

    def _find_changes(self, closed: Spans) -> None:
        share = self._share("changes", closed)
        self._state.turns["changes"] = share.turn_ends
        for group in (share.kept, share.turn, share.newest):
            partitions = [each for each in group if self._cursor.has_started(each.begins)]
            read = self._scanner.reader(partitions, self._began)
            for partition in partitions:
                state, known = read(partition), self._history.fingerprint(partition.begins)
                if state.status == "ready" and known is None:
                    self._findings.baseline[partition.begins] = state.fingerprint
                elif state.fingerprint != known:
                    state = self._settling.check(partition, state)
                    self._note(state.status, state.reason, partition)
                    if state.status == "ready":
                        self._findings.changed.append(partition)

    def _find_growth(self) -> None:
        checks = [each for each in sorted(self._cursor.on_probation) if each.until > self._began]
        sizes = {each.begins: each.size for each in checks if self._cursor.has_started(each.begins)}
        partitions = [self._config.grid.holding(begins) for begins in sizes]
        read = self._scanner.reader(partitions, self._began)
        self._findings.grown = [each for each in partitions if read(each).size > sizes[each.begins]]

    def _share(self, kind: str, wanted: Spans, *also_kept: int) -> Share:
        if self._scanner.thorough:
            return Share([], [], list(self._config.grid.within(wanted)), 0, has_more=False)
        keep = [*self._before.ask_first, *self._before.kept, *also_kept]
        round_robin = _ROUND_ROBINS[kind] if self._config.paths or self._slow else _FOR_DEADLINES
        return round_robin.share(self._config, wanted, self._before.turns.get(kind, 0), keep)

    def _has_enough(self) -> bool:
        """A slow source must not keep what is already due waiting for a full batch."""
        findings = self._findings
        if findings.due and self._slow and self._scanner.clock() > self._began + self._asking_time:
            return True
        return len(findings.due) + len(findings.missed) >= self._limit

    def _read(self, partition: Partition, read_files: Reader) -> SourceState:
        """What all sources but the slow ones have. The reason names all that is absent."""
        state = self._settling.check(partition, read_files(partition))
        for source in self._quick:
            other = source.reader([partition], self._began)(partition)
            if other.status == "ready":
                state = replace(state, quiet_at=max(state.quiet_at, other.quiet_at))
            elif state.status == "ready":
                state = other
            elif state.status == "absent":
                state = replace(state, reason=f"{state.reason}; {other.reason}")
        return state

    def _judge(self, partition: Partition, read: Reader, may_ask: bool) -> Due | Waiting:
        state = self._read(partition, read)
        if state.status != "ready":
            return Waiting(partition, state.status, state.reason, state.absent_as_of)
        for source in self._slow:
            if not may_ask:
                return Waiting(partition, "not asked", f"{source} is not met")
            if (answer := source.reader([partition], self._began)(partition)).status != "ready":
                return Waiting(partition, answer.status, answer.reason)
        first = self._first_repeat
        if first and first.begins < partition.begins and partition.begins in self._cursor.closed:
            return Waiting(partition, "held", f"{first} comes first")
        repeat = self._cursor.repeat_of(partition)
        if repeat and (run_id := self._history.active_run(partition.begins)):
            return Waiting(partition, "held", f"its earlier run {run_id} has not ended")
        if repeat and self._began < state.quiet_at:
            self._findings.settles_at = min(self._findings.settles_at, state.quiet_at)
            return Waiting(partition, "held", f"no further correction must come for {self._config.quiet:g} s")
        launch = Launch.of(partition, repeat, state.fingerprint)
        return Due(partition, launch, state.files, self._settling.growth_check(partition, state))

    def _record(self, verdict: Due | Waiting) -> bool:
        """Add a verdict to the findings, and tell whether the partition is now out of the way."""
        findings, partition = self._findings, verdict.partition
        if isinstance(verdict, Due):
            findings.due.append(verdict)
            return True
        if partition.begins not in self._cursor.closed:
            grace = self._config.give_up_after
            absent_as_of = min(self._began, verdict.absent_as_of)
            if verdict.cause == "absent" and grace is not None and absent_as_of >= partition.ends + grace:
                findings.missed.append(verdict)
                return True
            is_excused = verdict.cause in ("unread", "not asked") or self._is_due_soon(verdict.cause, partition)
            if not is_excused and self._is_newly_overdue(partition, verdict.absent_as_of):
                findings.newly_overdue.append(verdict)
        findings.waiting.append(verdict)
        self._note(verdict.cause, verdict.reason, partition)
        return False

    def _note(self, cause: str, reason: str, partition: Partition) -> None:
        findings = self._findings
        if cause in _KEPT_FOR:
            self._state.kept.append(partition.begins)
        if cause == "error" and len(findings.errors) < BATCH and reason not in findings.errors:
            findings.errors.append(reason)
        elif cause == "unsettled":
            findings.settles_at = min(findings.settles_at, self._settling.settles_at(partition))
        if self._is_due_soon(cause, partition) and self._config.strict and partition.begins in self._cursor.closed:
            self._first_repeat = min(self._first_repeat or partition, partition, key=lambda each: each.begins)

    def _is_due_soon(self, cause: str, partition: Partition) -> bool:
        """Files that have just come get their time to settle. Those that never rest are late like any other."""
        return cause == "held" or (cause == "unsettled" and not self._settling.is_restless(partition))

    def _is_newly_overdue(self, partition: Partition, absent_as_of: float = math.inf) -> bool:
        late_for = self._began - self._config.late_from(partition)
        # A new chain of DAGs that works through its history must not send an alert for each partition.
        is_catching_up = not absent_as_of and late_for > _OLD_DEADLINE
        return late_for >= 0 and not is_catching_up and partition.begins not in self._cursor.overdue
