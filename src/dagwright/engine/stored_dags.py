"""DAGs, their runs and their assets' state in the metadata database, for commands and pages. Not for tasks."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from airflow.models.asset import AssetModel
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.state import AssetScope, get_state_backend
from airflow.utils.session import create_session
from sqlalchemy import select
from sqlalchemy.orm import Session


class StoredDag(NamedTuple):
    dag_id: str
    is_paused: bool
    timetable: dict[str, Any]


class StoredRun(NamedTuple):
    run_id: str
    logical_date: datetime
    state: str


class StoredState:
    """What `AssetState` reads and writes, from the database's side."""

    def __init__(self, session: Session, asset_id: int) -> None:
        self._session = session
        self._scope = AssetScope(asset_id=asset_id)

    def get(self, key: str) -> Any:
        text = get_state_backend().get(self._scope, key, session=self._session)
        return None if text is None else json.loads(text)

    def set(self, key: str, value: Any) -> None:
        get_state_backend().set(self._scope, key, json.dumps(value), session=self._session)


class StoredDags:
    def __init__(self, session: Session) -> None:
        self._session = session

    def with_timetable(self, timetable_class: type, dag_ids: Collection[str] | None) -> list[StoredDag]:
        """The current DAGs that have such a timetable, with what it serialized. None stands for all DAGs."""
        query = select(DagModel.dag_id, DagModel.is_paused).where(
            DagModel.timetable_type == f"{timetable_class.__module__}.{timetable_class.__qualname__}",
            ~DagModel.is_stale,
        )
        dags = []
        for dag_id, is_paused in self._session.execute(query.order_by(DagModel.dag_id)).all():
            if dag_ids is None or dag_id in dag_ids:
                serialized = SerializedDagModel.get(dag_id, session=self._session)
                if serialized and serialized.data:
                    dags.append(StoredDag(dag_id, is_paused, serialized.data["dag"]["timetable"]["__var"]))
        return dags

    def is_scheduled(self, dag_id: str) -> bool:
        query = select(DagModel.dag_id).where(DagModel.dag_id == dag_id, ~DagModel.is_paused, ~DagModel.is_stale)
        return self._session.scalar(query) is not None

    def runs(self, dag_id: str, earliest: datetime, before: datetime) -> list[StoredRun]:
        """The runs with a logical date in this span, in its order."""
        query = select(DagRun.run_id, DagRun.logical_date, DagRun.state).where(
            DagRun.dag_id == dag_id, DagRun.logical_date >= earliest, DagRun.logical_date < before
        )
        return [StoredRun._make(row) for row in self._session.execute(query.order_by(DagRun.logical_date))]

    def asset_state(self, asset_name: str, *, lock: bool = False) -> StoredState | None:
        """None unless the asset is active. With `lock`, others who lock it wait until this transaction ends."""
        query = select(AssetModel.id).where(AssetModel.name == asset_name, AssetModel.active.has())
        asset_id = self._session.scalar(query.with_for_update(of=AssetModel, key_share=True) if lock else query)
        return None if asset_id is None else StoredState(self._session, asset_id)


@contextmanager
def stored_dags() -> Iterator[StoredDags]:
    """One transaction."""
    with create_session(scoped=False) as session:
        yield StoredDags(session)
