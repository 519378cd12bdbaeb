"""The DAGs that `after` joins, as of one moment: what holds each one's dependants back, and what a correction reruns.

A partition that a correction has yet to reach holds its dependants back already. That is why the last DAG of a diamond
runs once, however unequal its sides are.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.outcomes import Outcomes
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.periods import Periods
from dagwright.arrivals.report import CYCLE, PollReport
from dagwright.arrivals.sources.dags import Hold, Upstream, Upstreams
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import Cursor


@dataclass(frozen=True)
class Stage:
    """One DAG. Only an arrival has the last three, and its cursor is as it will be once all requests are applied."""

    periods: Periods
    outcomes: Outcomes
    is_paused: bool = False
    config: ArrivalConfig | None = None
    cursor: Cursor | None = None
    report: PollReport | None = None


def find_cycle(after: Mapping[str, Sequence[str]], dag_id: str) -> list[str]:
    """The shortest way from a DAG through its upstreams back to itself, or an empty list."""
    ways, reached = [[dag_id]], set()
    for way in ways:
        for upstream in after.get(way[-1], ()):
            if upstream == dag_id:
                return [*way, dag_id]
            if upstream not in reached:
                reached.add(upstream)
                ways.append([*way, upstream])
    return []


def cycle_problem(cycle: Sequence[str]) -> str:
    return CYCLE + " after ".join(cycle)


class Pipeline:
    """`problems` says why a DAG that some `after` names has no stage. All spans are time, whatever the DAG."""

    def __init__(self, after: Mapping[str, Sequence[str]], problems: Mapping[str, str]) -> None:
        self.stages: dict[str, Stage] = {}
        self._named = after
        self._problems = dict(problems)
        self._cycles = {dag_id: cycle for dag_id in after if (cycle := find_cycle(after, dag_id))}
        self._after = {dag_id: () if dag_id in self._cycles else ids for dag_id, ids in after.items()}
        self._order = list(TopologicalSorter(self._after).static_order())
        self._dependants: dict[str, list[str]] = {}
        for dag_id, upstreams in self._after.items():
            for upstream in upstreams:
                self._dependants.setdefault(upstream, []).append(dag_id)
        self._seen_as: dict[str, Upstream] = {}

    def update(self, stages: Mapping[str, Stage | str]) -> list[str]:
        """Takes each DAG's stage or problem. Returns these DAGs and all that come after them, upstreams first."""
        for dag_id, stage in stages.items():
            self.stages.pop(dag_id, None)
            self._problems.pop(dag_id, None)
            if isinstance(stage, Stage):
                self.stages[dag_id] = stage
            else:
                self._problems[dag_id] = stage
        affected = self._with_descendants(stages)
        for dag_id in affected:
            self._seen_as.pop(dag_id, None)
        return affected

    def dependants_of(self, dag_id: str) -> list[str]:
        return self._dependants.get(dag_id, [])

    def joined_to(self, dag_ids: Iterable[str]) -> set[str]:
        reached, pending = set(), list(dag_ids)
        while pending:
            if (dag_id := pending.pop()) not in reached:
                reached.add(dag_id)
                pending += [*self._named.get(dag_id, ()), *self.dependants_of(dag_id)]
        return reached

    def is_arrival(self, dag_id: str) -> bool:
        return dag_id in self._named

    def periods(self, dag_id: str) -> Periods | None:
        return self.stages[dag_id].periods if dag_id in self.stages else None

    def holds(self, dag_id: str) -> dict[Hold, Spans]:
        """The time for which it holds its dependants back, by cause."""
        return self._as_upstream(dag_id).holds

    def excusable(self, dag_id: str) -> Spans:
        """The partitions that have had a run, and hold their dependants back until somebody acts."""
        holds = self.holds(dag_id)
        return holds["failed"] | holds["unknown"] | holds["outdated"]

    def upstreams_of(self, dag_id: str) -> Upstreams:
        named = self._named[dag_id]
        if cycle := self._cycles.get(dag_id):
            return Upstreams({}, dict.fromkeys(named, cycle_problem(cycle)))
        problems = {each: self._problems[each] for each in named if each in self._problems}
        return Upstreams({each: self._as_upstream(each) for each in named if each in self.stages}, problems)

    def needs(self, dag_id: str, partition: Partition) -> dict[str, Spans]:
        """The time that a partition waits for, by upstream."""
        if not (config := self.stages[dag_id].config):
            return {}
        return {
            each: Spans.of([periods.needed_by(config, partition)] if (periods := self.periods(each)) else [])
            for each in config.after
        }

    def followers(self, dag_id: str, spans: Spans) -> dict[str, Spans]:
        """The partitions that wait for some of this time, by DAG."""
        periods, found = self.stages[dag_id].periods, {}
        for each in self.dependants_of(dag_id):
            if (stage := self.stages.get(each)) and stage.config:
                found[each] = periods.dependants(stage.config, spans, stage.periods.whole)
        return {each: partitions for each, partitions in found.items() if partitions}

    def reruns(self, dag_id: str, spans: Spans) -> dict[str, Spans]:
        """What runs again, at any depth and upstreams first, once the DAG has succeeded anew for this time."""
        found = {dag_id: spans}
        for upstream in self._with_descendants([dag_id]):
            for each, partitions in self.followers(upstream, found[upstream]).items() if upstream in found else ():
                stage = self.stages[each]
                if stage.config and stage.config.rerun and stage.cursor and (ran := partitions & stage.cursor.started):
                    found[each] = found.get(each, Spans()) | ran
        return {each: found[each] for each in self._order if each in found and each != dag_id}

    def _with_descendants(self, dag_ids: Iterable[str]) -> list[str]:
        reached = set(dag_ids)
        for dag_id in self._order:
            if dag_id in reached:
                reached.update(self.dependants_of(dag_id))
        return [dag_id for dag_id in self._order if dag_id in reached]

    def _as_upstream(self, dag_id: str) -> Upstream:
        # Not by recursion, which a long chain would exhaust.
        pending = [dag_id]
        while dag_id not in self._seen_as:
            upstreams = self._after.get(pending[-1], ())
            if unknown := [each for each in upstreams if each in self.stages and each not in self._seen_as]:
                pending += unknown
            elif (last := pending.pop()) not in self._seen_as:
                stage = self.stages[last]
                absent_as_of = stage.report.absent_as_of if stage.report else 0
                holds, outcomes = self._holds(last, stage), stage.outcomes
                self._seen_as[last] = Upstream(
                    stage.periods, holds, stage.is_paused, absent_as_of, outcomes.revision, outcomes.successes
                )
        return self._seen_as[dag_id]

    def _holds(self, dag_id: str, stage: Stage) -> dict[Hold, Spans]:
        outcomes, cursor, rest = stage.outcomes, stage.cursor, stage.periods.whole
        holds: dict[Hold, Spans] = dict.fromkeys(("outdated", "again", "unknown"), Spans())

        def take(hold: Hold | None, spans: Spans) -> None:
            nonlocal rest
            if hold:
                holds[hold] = holds.get(hold, Spans()) | (spans & rest)
            rest -= spans

        take("running", outcomes.active)
        if cursor is None:
            take(None, outcomes.succeeded)
            take("failed", outcomes.failed)
            take("missed", Spans.of([(stage.periods.begins, outcomes.last_scheduled)]))
            take("waiting", rest)
            return holds
        made, coming, withdrawn = self._corrections(dag_id, stage, cursor)
        owed = cursor.owed | made
        take("waiting", ~cursor.closed)
        take("outdated", owed & (withdrawn | (stage.report.stalled if stage.report else Spans())))
        take("again", owed | (coming - withdrawn))
        take(None, outcomes.skipped(cursor))
        take("failed", outcomes.failed - cursor.missed)
        take("outdated", withdrawn)
        take(None, outcomes.succeeded)
        take("missed", cursor.missed)
        take("unknown", rest)
        return holds

    def _corrections(self, dag_id: str, stage: Stage, cursor: Cursor) -> tuple[Spans, Spans, Spans]:
        made = coming = withdrawn = Spans()
        if stage.config and stage.config.rerun:
            for each in filter(self.stages.__contains__, self._after[dag_id]):
                found = self._seen_as[each].corrections(stage.config, cursor.started, cursor.seen.get(each))
                made, coming, withdrawn = made | found[0], coming | found[1], withdrawn | found[2]
        return made, coming, withdrawn
