"""An operator's skips and replays. They are left for the controller, which stays the cursor's only writer."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import Literal

from dagwright.arrivals.cursor import Cursor, Request, read_requests, write_requests
from dagwright.arrivals.lookout import MOST_OPEN
from dagwright.arrivals.names import CURSOR_KEY, REQUESTS_KEY, controller_id, state_asset
from dagwright.arrivals.partitions import Moment
from dagwright.arrivals.rules import Rules
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.status import read_cursor
from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.engine.stored_dags import stored_dags


class ActionError(ValueError):
    """The action cannot be taken, and nothing was changed."""


@dataclass(frozen=True)
class Outcome:
    """The keys of the partitions that the action applies to, and what keeps it from taking effect for now."""

    partitions: list[str]
    held_by: str | None


def request(
    action: Literal["skip", "replay"], dag_id: str, first: Moment, last: Moment, dry_run: bool = False
) -> Outcome:
    with stored_dags() as database:
        found = database.with_timetable(ArrivalTimetable, [dag_id])
        if not found:
            raise ActionError(no_such_dag(dag_id))
        rules = Rules.from_json(found[0].timetable)
        state = database.asset_state(state_asset(dag_id), lock=True)
        if state is None:
            raise ActionError(f"Airflow has not loaded the DAG {controller_id(dag_id)} yet. Try again in a moment.")
        low, high = _span(rules, first, last)
        cursor = read_cursor(state, rules)
        asked = Spans.of([(low, high)])
        affected = (asked - cursor.closed) | (asked & cursor.owed) if action == "skip" else asked & cursor.closed
        partitions = (each.key for span in affected for each in rules.grid.between(*span))
        keys = list(islice(partitions, MOST_OPEN + 1))
        if len(keys) > MOST_OPEN:
            raise ActionError(f"That is more than {MOST_OPEN:,} partitions. Give a shorter range.")
        if keys and not dry_run:
            applied = Cursor.load(state.get(CURSOR_KEY), rules).applied
            pending = [each for each in read_requests(state.get(REQUESTS_KEY)) if each.number > applied]
            state.set(REQUESTS_KEY, write_requests([*pending, Request(cursor.applied + 1, action, low, high)]))
        is_off = {dag_id: found[0].is_paused, controller_id(dag_id): not database.is_scheduled(controller_id(dag_id))}
        return Outcome(keys, next((f"the DAG {name} is paused" for name, off in is_off.items() if off), None))


def no_such_dag(dag_id: str) -> str:
    with stored_dags() as database:
        known = [dag.dag_id for dag in database.with_timetable(ArrivalTimetable, None)]
    close = get_close_matches(dag_id, known, n=1)
    return f"Airflow has no arrival DAG {dag_id!r}." + (f" Did you mean {close[0]!r}?" if close else "")


def _span(rules: Rules, first: Moment, last: Moment) -> tuple[int, int]:
    grid = rules.grid
    if grid.instants(last)[1] <= grid.instants(first)[0]:
        raise ActionError(f"The range ends ({last}) before it begins ({first}).")
    # Only what begins in the range: a skip from Saturday on must not take Friday's partition with it.
    low, high = grid.ceil(grid.instants(first)[0]), grid.ceil(grid.instants(last)[1])
    if low == high:
        raise ActionError(f"No partition begins then. That time belongs to {grid.holding(low - 1)}.")
    if high <= rules.begins:
        raise ActionError(f"The first partition is {grid.holding(rules.begins)}.")
    if rules.ends is not None and low >= rules.ends:
        raise ActionError(f"The last partition is {grid.holding(rules.ends - 1)}.")
    return max(low, rules.begins), min(high, rules.ends or high)
