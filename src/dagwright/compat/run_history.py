"""Reads of many DAGs' runs at once, for the calendar. None of them reads a long history of successes."""

from collections.abc import Collection, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple

from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from sqlalchemy import or_, select
from sqlalchemy.orm import aliased

_WINDOWS_PER_QUERY = 200
_COLUMNS = DagRun.dag_id, DagRun.run_id, DagRun.state, DagRun.end_date, DagRun.logical_date


class LastRun(NamedTuple):
    """The last of a DAG's runs whose logical date is in one second."""

    run_id: str
    state: str
    ended: datetime | None


LastRuns = dict[str, dict[int, LastRun]]
"""By DAG id and second."""


def runs_within(windows: Sequence[tuple[Collection[str], int, int]]) -> LastRuns:
    """A window is some DAG ids, its first second, and the one after its last."""
    found: LastRuns = {}
    date = DagRun.logical_date
    with create_session(scoped=False) as session:
        for start in range(0, len(windows), _WINDOWS_PER_QUERY):
            chosen = (
                DagRun.dag_id.in_(dag_ids) & (date >= _moment(low)) & (date < _moment(high))
                for dag_ids, low, high in windows[start : start + _WINDOWS_PER_QUERY]
            )
            for row in session.execute(select(*_COLUMNS).where(or_(*chosen)).order_by(date)):
                _add(found, row)
    return found


def unsuccessful_runs(dag_ids: Collection[str]) -> LastRuns:
    later = aliased(DagRun)
    following = select(later.logical_date).where(
        later.dag_id == DagRun.dag_id, later.logical_date > DagRun.logical_date
    )
    query = select(*_COLUMNS, following.order_by(later.logical_date).limit(1).label("following")).where(
        DagRun.dag_id.in_(dag_ids), DagRun.state.in_(("queued", "running", "failed")), DagRun.logical_date.is_not(None)
    )
    found: LastRuns = {}
    with create_session(scoped=False) as session:
        for row in session.execute(query):
            if row.following is None or _second(row.following) != _second(row.logical_date):
                _add(found, row)
    return found


def _add(found: LastRuns, row: Any) -> None:
    found.setdefault(row.dag_id, {})[_second(row.logical_date)] = LastRun(row.run_id, row.state, row.end_date)


def _moment(second: int) -> datetime:
    return datetime.fromtimestamp(second, timezone.utc)


def _second(moment: datetime) -> int:
    return int(moment.timestamp() // 1)
