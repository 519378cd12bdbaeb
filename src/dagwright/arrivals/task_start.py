"""What a worker does before it starts a task of an arrival DAG."""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.dag_runs import AirflowFailException, DagRuns
from dagwright.arrivals.run_plan import plan_runs
from dagwright.arrivals.sources.condition import Condition
from dagwright.arrivals.state import LISTED_KEY, ListedFiles, is_repeat, state_asset
from dagwright.compat.asset_state import AssetState, AssetStateError

log = logging.getLogger(__name__)


def refuse_replaced_run(context: dict[str, Any]) -> None:
    """Current files would not make a replaced run safe: the outputs of its finished tasks are old too."""
    run = context["dag_run"]
    if run.logical_date is None:
        return
    last = DagRuns(run.dag_id).last_in_second(int(run.logical_date.timestamp()))
    if last and last.run_id != run.run_id and is_repeat(last.run_id):
        raise AirflowFailException(
            f"The run {last.run_id} has replaced this one, which could put old data back. "
            "Clear that run instead, or replay the partition."
        )


def supply_files(config: ArrivalConfig, condition: Condition | None, context: dict[str, Any]) -> None:
    """Give a run that was triggered or backfilled its partition's files, the same to each task."""
    run = context["dag_run"]
    if "files" in (run.conf or {}) or not (config.paths or condition):
        return
    store = AssetState(state_asset(run.dag_id))
    key = f"{LISTED_KEY}/{int((run.logical_date or run.run_after).timestamp())}"
    listed = before = ListedFiles.load_if_any(store.get(key))
    started = str(run.start_date)
    if not listed or listed.started != started:
        plan = plan_runs(replace(config, after=()), condition, context["dag"].folder, context["data_interval_start"])
        if plan.errors:
            raise RuntimeError("; ".join(plan.errors))
        for note in plan.notes:
            log.warning("%s", note)
        found = plan.runs[0]
        listed = ListedFiles(run.run_id, started, found.conf["files"], found.fingerprint)
        # Before it was cleared, the run may have moved its files away.
        if not listed.files and before and before.run_id == run.run_id and before.files:
            listed = replace(before, started=started)
        # Under `dag.test()`, Airflow may not know the asset.
        with suppress(AssetStateError):
            store.set(key, listed.dump())
    # An empty list would let a task that loops over the files succeed on nothing.
    if listed.files:
        run.conf = {**(run.conf or {}), "files": listed.files}
