"""What some partitions wait for in other DAGs, and what follows them."""

from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import islice

from dagwright.arrivals.catalogue import pipeline_of
from dagwright.arrivals.partitions import Moment
from dagwright.arrivals.pipeline import Pipeline
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.status import (
    PartitionStatus,
    State,
    count_partitions,
    read_histories,
    read_partitions,
    stored_arrivals,
)
from dagwright.compat.run_history import runs_within

_MOST_SHOWN = 62
_OF_HOLDS: dict[str, State] = {"running": "running", "failed": "failed", "missed": "missed"}


@dataclass(frozen=True)
class Related:
    """Another DAG's partitions, or the periods of its time schedule. `after` is that DAG's own."""

    dag_id: str
    partitions: list[PartitionStatus]
    is_arrival: bool = True
    note: str = ""
    after: tuple[str, ...] = ()


@dataclass(frozen=True)
class Surroundings:
    """Of a range of partitions. `paths` are those of the `first`."""

    first: PartitionStatus
    last_key: str
    span: Spans
    counts: dict[State, int]
    paths: list[str]
    upstream: list[Related]
    downstream: list[Related]


def read_surroundings(dag_id: str, one_end: Moment, other_end: Moment) -> Surroundings | None:
    """None if the DAG has no partition there."""
    if not (found := stored_arrivals([dag_id])):
        return None
    arrival, grid = found[0], found[0].config.grid
    ends = [*grid.span(one_end, one_end), *grid.span(other_end, other_end)]
    span = Spans.of([(min(ends), max(ends))]) & arrival.expected
    if not span:
        return None
    first, last = grid.holding(span.edges[0]), grid.holding(span.edges[-1] - 1)
    upstream, downstream = [], []
    if pipeline := pipeline_of(dag_id):
        needs = [pipeline.needs(dag_id, each) for each in (first, last)]
        edges = {each: needs[0][each].edges + needs[1][each].edges for each in needs[0]}
        upstream = [
            _related(pipeline, each, Spans.of([(min(at), max(at))] if at else [])) for each, at in edges.items()
        ]
        downstream = [_related(pipeline, *each) for each in pipeline.followers(dag_id, span).items()]
    history = read_histories(found)[dag_id] if first != last else {}
    return Surroundings(
        first=read_partitions([dag_id], first=first.start, limit=1)[dag_id][0],
        last_key=last.key,
        span=span,
        counts={state: count_partitions(grid, spans & span) for state, spans in history.items()},
        paths=arrival.paths_of(first),
        upstream=upstream,
        downstream=downstream,
    )


def _related(pipeline: Pipeline, dag_id: str, spans: Spans) -> Related:
    if not (periods := pipeline.periods(dag_id)):
        return Related(dag_id, [], note="cannot be waited for")
    listed = list(islice(periods.within(spans), _MOST_SHOWN + 1))
    if not listed:
        return Related(dag_id, [], note="has no partition in this time")
    shown, is_arrival = listed[:_MOST_SHOWN], pipeline.is_arrival(dag_id)
    if is_arrival:
        last = datetime.fromtimestamp(shown[-1].begins, timezone.utc)
        known = read_partitions([dag_id], first=shown[0].start, last=last, limit=_MOST_SHOWN).get(dag_id, [])
        partitions = known + [
            PartitionStatus(each.key, each.start, each.end, "waiting", "it has not begun")
            for each in shown[len(known) :]
        ]
    else:
        holds, runs = pipeline.holds(dag_id), runs_within([([dag_id], shown[0].begins, shown[-1].begins + 1)])
        partitions = []
        for each in shown:
            hold = next((hold for hold, held in holds.items() if each.begins in held), None)
            state, run = _OF_HOLDS.get(hold, "waiting") if hold else "done", runs.get(dag_id, {}).get(each.begins)
            partitions.append(PartitionStatus(each.key, each.start, each.end, state, None, run.run_id if run else None))
    done = sum(each.state in ("done", "skipped") for each in partitions)
    note = f"{done} of {'the first ' if len(listed) > len(shown) else ''}{len(shown)} done" if len(shown) > 1 else ""
    config = pipeline.stages[dag_id].config
    return Related(dag_id, partitions, is_arrival, note, config.after if config else ())
