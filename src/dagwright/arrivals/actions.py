"""Users' skips and replays. They are left for the controller, which stays the cursor's only writer."""

from dataclasses import dataclass
from itertools import islice
from typing import Literal

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Moment
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import (
    CURSOR_KEY,
    FIRST_KEY,
    REQUESTS_KEY,
    Cursor,
    PartitionRequest,
    RequestQueue,
    controller_id,
    read_requests,
    since_first,
    state_asset,
)
from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.compat.database import stored_dags
from dagwright.language.problems import suggest

_MOST_AT_ONCE = 100_000


class ActionError(ValueError):
    """The action cannot be taken, and nothing was changed."""


@dataclass(frozen=True)
class ActionResult:
    """The keys of the partitions that the action applies to, and what keeps it from taking effect for now."""

    partitions: list[str]
    held_by: str | None


def request(
    action: Literal["skip", "replay"], dag_id: str, first: Moment, last: Moment, dry_run: bool = False
) -> ActionResult:
    with stored_dags() as database:
        found = database.with_timetable(ArrivalTimetable, [dag_id])
        if not found:
            raise no_such_dag(dag_id)
        asset, controller = state_asset(dag_id), controller_id(dag_id)
        if not (assets := database.active_assets([asset], lock=True)):
            raise ActionError(f"Airflow has not loaded the DAG {controller} yet. Try again in a moment.")
        state = database.asset_states(assets, [CURSOR_KEY, FIRST_KEY, REQUESTS_KEY])[asset]
        config = since_first(ArrivalConfig.load(found[0].timetable), state.get(FIRST_KEY))
        cursor = Cursor.restore(state.get(CURSOR_KEY), config)
        pending = [each for each in read_requests(state.get(REQUESTS_KEY)) if each.number > cursor.applied]
        cursor.apply(pending, config.grid)
        low, high = _span(config, first, last)
        concerned = ~cursor.closed | cursor.owed | cursor.grown if action == "skip" else cursor.closed
        partitions = config.grid.within(Spans.of([(low, high)]) & concerned)
        keys = [each.key for each in islice(partitions, _MOST_AT_ONCE + 1)]
        if len(keys) > _MOST_AT_ONCE:
            raise ActionError(f"That is more than {_MOST_AT_ONCE:,} partitions. Give a shorter range.")
        if keys and not dry_run:
            pending.append(PartitionRequest(cursor.applied + 1, action, low, high))
            database.set_asset_state(assets[asset], REQUESTS_KEY, RequestQueue(pending).dump())
        is_off = {dag_id: found[0].is_paused, controller: not database.scheduled([controller])}
        return ActionResult(keys, next((f"the DAG {name} is paused" for name, off in is_off.items() if off), None))


def no_such_dag(dag_id: str) -> ActionError:
    with stored_dags() as database:
        known = [dag.dag_id for dag in database.with_timetable(ArrivalTimetable, None)]
    return ActionError(f"Airflow has no arrival DAG {dag_id!r}.{suggest(dag_id, known)}")


def _span(config: ArrivalConfig, first: Moment, last: Moment) -> tuple[int, int]:
    grid = config.grid
    if grid.instants(last)[1] <= grid.instants(first)[0]:
        raise ActionError(f"The range ends ({last}) before it begins ({first}).")
    # Only what begins in the range: a skip from Saturday on must not take Friday's partition with it.
    low, high = grid.ceil(grid.instants(first)[0]), grid.ceil(grid.instants(last)[1])
    if low == high:
        raise ActionError(f"No partition begins then. That time belongs to {grid.holding(low - 1)}.")
    if high <= config.begins:
        raise ActionError(f"The first partition is {grid.holding(config.begins)}.")
    if config.ends is not None and low >= config.ends:
        raise ActionError(f"The last partition is {grid.holding(config.ends - 1)}.")
    return max(low, config.begins), min(high, config.ends or high)
