"""Notes the end of each run for the recorder, and starts the recorder with a triggerer.

Every Airflow process imports this, whatever its version.
"""

import logging
import os
import sys
import threading
import time
from datetime import datetime, timezone
from functools import cache
from typing import Any

from airflow.listeners import hookimpl

from dagwright.arrivals.state import ENDED_KEY, RUN_ID_PREFIX, SHARED_ASSET, state_asset
from dagwright.common.threads import start_thread
from dagwright.compat.version import HAS_STATE_STORES

_BETWEEN_PASSES = 1.0
_AFTER_AN_ERROR = 5.0
_LONGEST_WAIT_FOR_FORK = 10.0

log = logging.getLogger(__name__)


# These come first, as a listener that raises keeps the later ones from being called.
@hookimpl(tryfirst=True)
def on_dag_run_success(dag_run: Any, msg: str) -> None:
    _note_end(dag_run)


@hookimpl(tryfirst=True)
def on_dag_run_failed(dag_run: Any, msg: str) -> None:
    _note_end(dag_run)


def _note_end(dag_run: Any) -> None:
    """In the run's own transaction, so that neither a crash nor deleting the run can lose its outcome."""
    if not HAS_STATE_STORES or dag_run.logical_date is None:
        return
    try:
        from dagwright.arrivals.outcomes import Run
        from dagwright.compat.run_tables import RunRow, leave_note

        note = Run.of(RunRow.of(dag_run)).dump()
        is_followed = leave_note(dag_run, SHARED_ASSET, ENDED_KEY, note, if_exists=state_asset(dag_run.dag_id))
        if is_followed and dag_run.run_id.startswith(RUN_ID_PREFIX):
            _move_run_after(dag_run)
    except Exception:
        log.exception("Dagwright could not note the end of a run of %s", dag_run.dag_id)


def _move_run_after(dag_run: Any) -> None:
    """Airflow's overview counts failures by this date. Any other run has its partition's, which orders the queue."""
    # Airflow also goes by it to tell whether failures are consecutive, and would pause the DAG for scattered ones.
    if dag_run.state == "failed" and not getattr(dag_run.dag, "max_consecutive_failed_dag_runs", 0):
        dag_run.run_after = datetime.now(timezone.utc)
    elif dag_run.run_after > dag_run.logical_date:
        dag_run.run_after = dag_run.logical_date


@hookimpl(tryfirst=True)
def on_starting(component: object) -> None:
    if HAS_STATE_STORES and "triggerer" in sys.argv:
        try:
            _start_recorder()
        except Exception:
            log.exception("Dagwright could not start to record the outcomes of runs")


@cache
def _start_recorder() -> None:
    from dagwright.arrivals.recorder import Recorder

    def keep_recording() -> None:
        # The triggerer forks as it starts, and no other thread should hold a lock then.
        has_forked.wait(_LONGEST_WAIT_FOR_FORK)
        while True:
            time.sleep(_BETWEEN_PASSES)
            try:
                recorder.step()
            except Exception:
                log.exception("Dagwright could not record the outcomes of runs")
                time.sleep(_AFTER_AN_ERROR)

    recorder, has_forked = Recorder(), threading.Event()
    os.register_at_fork(after_in_parent=has_forked.set)
    start_thread(keep_recording)
