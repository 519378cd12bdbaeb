"""Users' skips and replays. They are left for the controller, which stays the cursor's only writer."""

import json
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from dagwright.arrivals.catalogue import pipeline_of
from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Moment
from dagwright.arrivals.pipeline import Pipeline
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import (
    CURSOR_KEY,
    FIRST_KEY,
    REQUESTS_KEY,
    Cursor,
    PartitionRequest,
    RequestQueue,
    as_requested,
    controller_id,
    read_requests,
    state_asset,
)
from dagwright.arrivals.timetable import ArrivalTimetable
from dagwright.compat.database import stored_dags
from dagwright.compat.run_tables import run_tables
from dagwright.compat.triggers import find_unstorable
from dagwright.secrets.database import report_redactor

Action = Literal["skip", "replay"]

_MOST_AT_ONCE = 100_000
# It is kept in the cursor until the last of its runs is made.
_LARGEST_CONF = 64 * 1024
# MySQL keeps an entry of the audit log in 64 KB, and JSON may need twelve bytes for a character.
_LONGEST_AUDITED_CONF = 4000


class ActionError(ValueError):
    """The action cannot be taken, and nothing was changed."""


@dataclass(frozen=True)
class ActionResult:
    """The keys of the partitions that the action applies to, and what keeps it from taking effect for now.

    `downstream` has, by DAG, the keys that run again after a replay, or that a skip no longer holds back.
    """

    partitions: list[str]
    held_by: str | None
    downstream: dict[str, list[str]]


def request(
    action: Action,
    dag_id: str,
    first: Moment,
    last: Moment,
    dry_run: bool = False,
    *,
    conf: dict[str, Any] | None = None,
    user: str = "",
) -> ActionResult:
    """What it changes is put in Airflow's audit log, under the name of `user`."""
    if conf:
        _check_conf(action, dag_id, conf)
    pipeline, shown_conf = pipeline_of(dag_id), _for_audit(conf) if conf and not dry_run else {}
    with stored_dags() as database:
        found = database.with_timetable(ArrivalTimetable, [dag_id])
        if not found:
            raise ActionError(f"Airflow has no arrival DAG {dag_id!r}.")
        asset, controller = state_asset(dag_id), controller_id(dag_id)
        if not (assets := database.active_assets([asset], lock=not dry_run)):
            raise ActionError(f"Airflow has not loaded the DAG {controller} yet. Try again in a moment.")
        state = database.asset_states(assets, [CURSOR_KEY, FIRST_KEY, REQUESTS_KEY])[asset]
        config, cursor = as_requested(ArrivalConfig.load(found[0].timetable), state)
        low, high = _span(config, first, last)
        spans, excused = Spans.of([(low, high)]), Spans()
        if action == "replay":
            spans &= cursor.closed
        else:
            # Where nothing waits for a failed partition, skipping it would only hide the failure.
            excused = spans & pipeline.excusable(dag_id) if pipeline and pipeline.dependants_of(dag_id) else excused
            spans &= ~cursor.closed | cursor.owed | cursor.grown | cursor.missed | excused
        keys = [each.key for each in islice(config.grid.within(spans), _MOST_AT_ONCE + 1)]
        if len(keys) > _MOST_AT_ONCE:
            raise ActionError(f"That is more than {_MOST_AT_ONCE:,} partitions. Give a shorter range.")
        if keys and not dry_run:
            applied = Cursor.restore(state.get(CURSOR_KEY), config).applied
            pending = [each for each in read_requests(state.get(REQUESTS_KEY)) if each.number > applied]
            pending.append(PartitionRequest(cursor.applied + 1, action, low, high, conf or None, excused))
            database.set_asset_state(assets[asset], REQUESTS_KEY, RequestQueue(pending).dump())
            details = {"first": keys[0], "last": keys[-1], "partitions": len(keys)}
            database.audit(f"dagwright_{action}", dag_id, user, details | shown_conf)
        is_off = {dag_id: found[0].is_paused, controller: not database.scheduled([controller])}
    held_by = next((f"the DAG {name} is paused" for name, off in is_off.items() if off), None)
    return ActionResult(keys, held_by, _downstream(pipeline, action, dag_id, spans) if pipeline else {})


def _check_conf(action: Action, dag_id: str, conf: dict[str, Any]) -> None:
    if action == "skip":
        raise ActionError("A skip makes no run, so it takes no conf.")
    if "files" in conf:
        raise ActionError("The conf cannot have 'files'. Each run gets the files of its own partition.")
    if problem := find_unstorable(conf):
        raise ActionError(f"The conf holds {problem}.")
    if len(json.dumps(conf)) > _LARGEST_CONF:
        raise ActionError(f"The conf is larger than {_LARGEST_CONF // 1024} KiB.")
    with run_tables() as tables:
        try:
            tables.check_conf(dag_id, conf)
        except ValueError as error:
            raise ActionError(f"The conf does not fit the params of {dag_id}: {str(error).splitlines()[0]}") from None


def _for_audit(conf: dict[str, Any]) -> dict[str, Any]:
    masked = report_redactor().data(conf)
    return {
        "conf": masked if len(text := str(masked)) <= _LONGEST_AUDITED_CONF else f"{text[:_LONGEST_AUDITED_CONF]} …"
    }


def _downstream(pipeline: Pipeline, action: Action, dag_id: str, spans: Spans) -> dict[str, list[str]]:
    found = pipeline.reruns(dag_id, spans) if action == "replay" else pipeline.followers(dag_id, spans)
    keys = {}
    for each, affected in found.items():
        stage = pipeline.stages[each]
        if stage.config and stage.cursor:
            is_held = ~stage.cursor.closed | stage.cursor.owed
            partitions = stage.config.grid.within(affected if action == "replay" else affected & is_held)
            keys[each] = [partition.key for partition in islice(partitions, _MOST_AT_ONCE)]
    return {each: found for each, found in keys.items() if found}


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
