"""DAGs that come `after` each other: what would keep a partition waiting for ever."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dagwright.compat.sdk import DAG
from dagwright.language.problems import suggest

if TYPE_CHECKING:
    from dagwright.arrivals.config import ArrivalConfig
    from dagwright.arrivals.periods import Periods

_MAKES_DAGS = re.compile(r"\bDAG\(|Dag\(|@(?:\w+\.)*(?:dag|asset)\b|\.dag\(")


class Finding(NamedTuple):
    """`key` is the arrival's key that is at fault. `others` are the DAGs that have a part in it."""

    key: str
    upstream: str
    others: Collection[str]
    message: str
    is_error: bool = True


def after_of(dag: DAG) -> tuple[str, ...]:
    return getattr(getattr(dag.timetable, "config", None), "after", ())


def periods_of(dag: Any) -> Periods | None:
    """None unless it has an arrival or a time schedule."""
    # These need Airflow 3.3, as `after` does.
    from dagwright.arrivals.partitions import zone_name
    from dagwright.arrivals.periods import Periods
    from dagwright.arrivals.timetable import ArrivalTimetable
    from dagwright.compat.timetables import serialized_timetable

    if isinstance(dag.timetable, ArrivalTimetable):
        return Periods.of_arrival(dag.timetable.config)
    starts = [each.start_date.timestamp() for each in (dag, *dag.tasks) if each.start_date]
    ends = [task.end_date for task in dag.tasks]
    end = max(ends) if ends and all(ends) else dag.end_date
    dates = min(starts, default=None), end and end.timestamp()
    return Periods.of_timetable(serialized_timetable(dag), zone_name(dag.timezone), *dates)


def upstream_periods(dag: DAG, dags: Mapping[str, DAG]) -> dict[str, Periods]:
    return {each: periods for each in after_of(dag) if each in dags and (periods := periods_of(dags[each]))}


class AfterChains:
    """`defined` has the ids of all YAML DAGs, also of those with errors. It and the files are read only if needed."""

    def __init__(self, dags: Mapping[str, DAG], defined: Iterable[str], python_files: Iterable[Path]) -> None:
        self._dags = dags
        self._defined = cache(lambda: set(defined))
        texts = (file.read_text(errors="replace") for file in python_files if file.is_file())
        self._python = cache(lambda: [text for text in texts if _MAKES_DAGS.search(text)])
        self._after = {dag_id: after for dag_id, dag in dags.items() if (after := after_of(dag))}

    def findings(self) -> Iterator[tuple[str, Finding]]:
        if not self._after:
            return
        from dagwright.arrivals.pipeline import cycle_problem, find_cycle

        for dag_id, upstreams in self._after.items():
            if cycle := find_cycle(self._after, dag_id):
                message = f"'after' forms a cycle, as {cycle_problem(cycle)}. Remove one of these links."
                yield dag_id, Finding("after", cycle[1], cycle, message)
            config = self._dags[dag_id].timetable.config  # type: ignore[union-attr]
            for upstream in upstreams:
                found = self._never_due(config, upstream) if upstream in self._dags else self._unknown(upstream)
                yield from ((dag_id, each) for each in found)

    def _unknown(self, upstream: str) -> Iterator[Finding]:
        python = self._python()
        # Python is not run for this. A file that makes DAGs and has the id in it is taken at its word.
        named = re.compile(rf"""(["']){re.escape(upstream)}\1|\bdef {re.escape(upstream)}\(""")
        if upstream in self._defined() or any(map(named.search, python)):
            return
        hint = suggest(upstream, sorted(self._defined()), "If it is in another folder, check both together.")
        doubt = ", unless Python code makes that id" if python else ""
        message = f"There is no DAG {upstream!r} to come after{doubt}.{hint}"
        yield Finding("after", upstream, (), message, is_error=not python)

    def _never_due(self, config: ArrivalConfig, upstream: str) -> Iterator[Finding]:
        from dagwright.arrivals.sources.dags import no_run_owed
        from dagwright.arrivals.spans import NEVER

        def finding(key: str, message: str, is_error: bool = True) -> Finding:
            return Finding(key, upstream, [upstream], message, is_error)

        if not (periods := periods_of(self._dags[upstream])):
            cause = f"{upstream!r} has neither an arrival nor a time schedule, so its runs stand for no time"
            yield finding("after", f"No partition can ever be due: {cause}.")
            return
        grid = config.grid
        if not periods.can_release(first := grid.holding(config.begins)):
            cause = no_run_owed(upstream, periods, first)
            yield finding("start", f"The partition {first} can never be due: {cause}. Move this DAG's `start`.")
        elif periods.ends < (config.ends or NEVER):
            last = grid.holding(periods.ends - 1)
            beyond = grid.holding(last.ends) if periods.can_release(last) else last
            if beyond.begins < (config.ends or NEVER):
                cause = no_run_owed(upstream, periods, beyond)
                message = f"The partition {beyond} and later ones can never be due: {cause}. End this DAG by then too."
                # Without an end of its own, the DAG just falls idle with its upstream.
                yield finding("end", message, is_error=config.ends is not None)
