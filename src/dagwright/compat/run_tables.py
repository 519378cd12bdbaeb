"""Airflow's tables as the arrivals' recorder uses them. What it asks every second is answered from an index."""

import json
import math
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime, timezone
from typing import Any, NamedTuple

from airflow.models.asset import AssetModel
from airflow.models.asset_state_store import AssetStateStoreModel as Row
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.state import get_state_backend
from airflow.state.metastore import MetastoreBackend
from airflow.utils.session import create_session
from sqlalchemy import delete, func, insert, or_, select, update
from sqlalchemy.exc import IntegrityError, SQLAlchemyError
from sqlalchemy.orm import object_session

from dagwright.compat.database import StoredDags, current_dags
from dagwright.compat.idle_limit import idle_limit_undone, limit_idling

DatabaseError = SQLAlchemyError

_ACTIVE = ("queued", "running")
_LOCK_KEY = "lock"
_PER_QUERY = 200
# A serialized DAG can hold megabytes.
_DAGS_PER_QUERY = 50
# The first look at a long history computes for a while between two statements.
_IDLE_SECONDS = 300


class DagEdition(NamedTuple):
    is_paused: bool
    hash: str


class StoredSchedule(NamedTuple):
    timetable: dict[str, Any]
    zone: str | int
    start: float | None
    end: float | None


class RunRow(NamedTuple):
    dag_id: str
    logical_date: datetime
    state: str
    end_date: datetime | None
    run_type: str

    @classmethod
    def of(cls, run: Any) -> "RunRow":
        return cls(*(getattr(run, name) for name in cls._fields))


class RunTables(StoredDags):
    def editions(self, *, timetable_type: str = "", dag_ids: Collection[str] = ()) -> dict[str, DagEdition]:
        """Of the current DAGs that have this timetable or one of these ids."""
        is_wanted = DagModel.timetable_type == timetable_type if timetable_type else DagModel.dag_id.in_(dag_ids)
        query = current_dags().where(is_wanted)
        return {row.dag_id: DagEdition(row.is_paused, row.dag_hash) for row in self._session.execute(query)}

    def schedules(self, dag_ids: Sequence[str]) -> dict[str, StoredSchedule]:
        found: dict[str, StoredSchedule] = {}
        for start in range(0, len(dag_ids), _DAGS_PER_QUERY):
            latest = current_dags().where(DagModel.dag_id.in_(dag_ids[start : start + _DAGS_PER_QUERY]))
            chosen = SerializedDagModel.id.in_([row.id for row in self._session.execute(latest)])
            stored = self._session.scalars(select(SerializedDagModel).where(chosen))
            found |= {each.dag_id: _schedule(each.data["dag"]) for each in stored if each.data}
        return found

    def check_conf(self, dag_id: str, conf: dict[str, Any]) -> None:
        """Raises ValueError if Airflow would refuse a run with it."""
        if stored := SerializedDagModel.get(dag_id, session=self._session):
            stored.dag.params.deep_merge(conf).validate()

    def active_digests(self, dag_ids: Collection[str]) -> dict[str, str]:
        """They differ whenever the set of a DAG's queued and running runs does."""
        query = select(DagRun.dag_id, func.count(), func.sum(DagRun.id)).group_by(DagRun.dag_id)
        rows = self._session.execute(query.where(DagRun.dag_id.in_(dag_ids), DagRun.state.in_(_ACTIVE)))
        return {dag_id: f"{count} {total}" for dag_id, count, total in rows}

    def active_runs(self, dag_id: str) -> list[RunRow]:
        return self._runs(dag_id, DagRun.state.in_(_ACTIVE))

    def runs_updated_since(self, dag_id: str, instant: float, low: int | None, high: int | None) -> list[RunRow]:
        """Of those whose logical date is from `low` until `high`. No index finds them, so it reads all of those."""
        is_updated = [DagRun.updated_at >= _moment(instant)] if instant > 0 else []
        return self._runs(dag_id, *is_updated, *_dated(low, high))

    def second_after_runs(self, dag_id: str, low: int | None, count: int) -> int | None:
        """The logical date that lies so many runs after `low`, if there are that many."""
        date = DagRun.logical_date
        query = select(date).where(DagRun.dag_id == dag_id, date.is_not(None), *_dated(low, None))
        found = self._session.scalar(query.order_by(date).offset(count).limit(1))
        return math.ceil(found.timestamp()) if found else None

    def runs_in_seconds(self, dag_id: str, seconds: Collection[int]) -> list[RunRow]:
        """It may give more."""
        spans = [(min(seconds), max(seconds))] if len(seconds) > _PER_QUERY else [(each, each) for each in seconds]
        date = DagRun.logical_date
        within = [(date >= _moment(first)) & (date < _moment(last + 1)) for first, last in spans]
        return self._runs(dag_id, or_(*within)) if within else []

    def queue_by_logical_date(self, dag_id: str, run_id_prefix: str) -> None:
        """The scheduler starts queued runs in the order of `run_after`."""
        is_moved = DagRun.run_id.startswith(run_id_prefix, autoescape=True) & (DagRun.run_after > DagRun.logical_date)
        change = update(DagRun).where(DagRun.dag_id == dag_id, DagRun.state == "queued", is_moved)
        # Even an update of nothing takes SQLite's one lock.
        if self._session.scalar(select(DagRun.id).where(change.whereclause).limit(1)):  # type: ignore[arg-type]
            self._session.connection().execute(change.values(run_after=DagRun.logical_date))

    def asset_states(self, assets: Mapping[str, int], keys: Collection[str]) -> dict[str, dict[str, Any]]:
        """A custom backend's failure is a `DatabaseError` too: it says nothing of the DAG whose state was asked for."""
        try:
            return super().asset_states(assets, keys)
        except DatabaseError:
            raise
        except Exception as error:
            raise DatabaseError(f"The state store could not be read: {error}") from error

    def stamps(self, assets: Mapping[str, int], keys: Collection[str]) -> dict[tuple[str, str], str]:
        """By asset and key. One differs whenever the stored value does, and costs less to read."""
        if not assets:
            return {}
        if type(get_state_backend()) is not MetastoreBackend:
            states = self.asset_states(assets, keys)
            return {(name, key): json.dumps(value) for name in states for key, value in states[name].items()}
        names = {asset_id: name for name, asset_id in assets.items()}
        query = select(Row.asset_id, Row.key, Row.updated_at).where(Row.asset_id.in_(names), Row.key.in_(keys))
        return {(names[asset_id], key): str(at) for asset_id, key, at in self._session.execute(query)}

    def lock(self, asset_id: int) -> None:
        """Call it before any write. Others wait for the commit. The asset's row would hold up `leave_note` on MySQL."""
        limit_idling(self._session, _IDLE_SECONDS)
        row = select(Row.key).where(Row.asset_id == asset_id, Row.key == _LOCK_KEY)
        if self._session.scalar(row.with_for_update()) is None:
            try:
                self._session.connection().execute(insert(Row).values(asset_id=asset_id, key=_LOCK_KEY, value="true"))
            except IntegrityError:
                self._session.rollback()
                # Another triggerer has just made the row, unless the asset is gone.
                if self._session.scalar(row) is None:
                    raise
                self.lock(asset_id)

    def notes(self, asset_id: int, prefix: str) -> dict[str, Any]:
        """What `leave_note` has left, oldest first."""
        query = select(Row.key, Row.value).where(Row.asset_id == asset_id, Row.key.startswith(f"{prefix}/"))
        return {key: json.loads(text) for key, text in self._session.execute(query.order_by(Row.updated_at))}

    def delete_notes(self, asset_id: int, keys: Collection[str]) -> None:
        listed = list(keys)
        for start in range(0, len(listed), _PER_QUERY):
            chosen = Row.key.in_(listed[start : start + _PER_QUERY])
            self._session.connection().execute(delete(Row).where(Row.asset_id == asset_id, chosen))

    def _runs(self, dag_id: str, *conditions: Any) -> list[RunRow]:
        query = select(*(getattr(DagRun, name) for name in RunRow._fields))
        query = query.where(DagRun.dag_id == dag_id, DagRun.logical_date.is_not(None), *conditions)
        return [RunRow._make(row) for row in self._session.execute(query)]


@contextmanager
def run_tables() -> Iterator[RunTables]:
    """One transaction."""
    with create_session(scoped=False) as session, idle_limit_undone(session):
        yield RunTables(session)


def leave_note(run: DagRun, asset_name: str, prefix: str, value: Any, *, if_exists: str) -> bool:
    """Store a value with an asset in the transaction that changes the run, provided that another asset exists too."""
    if (session := object_session(run)) is None:
        return False
    connection = session.connection()
    query = select(AssetModel.name, AssetModel.id).where(AssetModel.name.in_([asset_name, if_exists]))
    assets = {name: asset_id for name, asset_id in connection.execute(query.where(AssetModel.active.has()))}  # noqa: C416
    if len(assets) < 2:
        return False
    # A failure must not spoil the scheduler's transaction. On SQLite it cannot, and a savepoint could commit early.
    with nullcontext() if connection.dialect.name == "sqlite" else connection.begin_nested():
        key = f"{prefix}/{uuid.uuid4().hex}"
        connection.execute(insert(Row).values(asset_id=assets[asset_name], key=key, value=json.dumps(value)))
    return True


def _dated(low: int | None, high: int | None) -> Iterator[Any]:
    if low is not None:
        yield DagRun.logical_date >= _moment(low)
    if high is not None:
        yield DagRun.logical_date < _moment(high)


def _schedule(dag: dict[str, Any]) -> StoredSchedule:
    # Airflow goes by the tasks' dates too, which they take from the DAG or its `default_args`.
    tasks = [task["__var"] for task in dag["tasks"]]
    starts = [each["start_date"] for each in (dag, *tasks) if each.get("start_date")]
    ends: list[Any] = [task.get("end_date") or dag.get("end_date") for task in tasks]
    end = max(ends) if ends and all(ends) else dag.get("end_date")
    return StoredSchedule(dag["timetable"], dag["timezone"], min(starts, default=None), end)


def _moment(instant: float) -> datetime:
    return datetime.fromtimestamp(instant, timezone.utc)
