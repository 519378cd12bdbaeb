"""DAGs, their runs and their assets' state in the metadata database, for commands and pages. Not for tasks."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from airflow.configuration import conf
from airflow.models.asset import AssetModel
from airflow.models.asset_state_store import AssetStateStoreModel
from airflow.models.dag import DagModel
from airflow.models.dag_version import DagVersion
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.state import AssetScope, get_state_backend
from airflow.state.metastore import MetastoreBackend
from airflow.utils.session import create_session
from sqlalchemy import func, make_url, select
from sqlalchemy.orm import Session, aliased

# By DAG id, with the DAG's hash. A serialized DAG can hold megabytes, and a page asks every few seconds.
_timetables: dict[str, tuple[str, dict[str, Any]]] = {}


class StoredDag(NamedTuple):
    dag_id: str
    is_paused: bool
    timetable: dict[str, Any]


class StoredRun(NamedTuple):
    dag_id: str
    run_id: str
    logical_date: datetime
    state: str


class StoredDags:
    """Each method makes the same few queries for any number of DAGs."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def with_timetable(self, timetable_class: type, dag_ids: Collection[str] | None) -> list[StoredDag]:
        """The current DAGs that have such a timetable, with what it serialized. None stands for all DAGs."""
        versions = aliased(DagVersion)
        latest = select(func.max(versions.version_number)).where(versions.dag_id == DagModel.dag_id)
        query = (
            select(DagModel.dag_id, DagModel.is_paused, SerializedDagModel.id, SerializedDagModel.dag_hash)
            .join(DagVersion, DagVersion.dag_id == DagModel.dag_id)
            .join(SerializedDagModel, SerializedDagModel.dag_version_id == DagVersion.id)
            .where(
                DagModel.timetable_type == f"{timetable_class.__module__}.{timetable_class.__qualname__}",
                ~DagModel.is_stale,
                DagVersion.version_number == latest.scalar_subquery(),
            )
        )
        wanted = None if dag_ids is None else set(dag_ids)
        rows = sorted(row for row in self._session.execute(query) if wanted is None or row.dag_id in wanted)
        if unread := [row.id for row in rows if row.dag_hash != _timetables.get(row.dag_id, [None])[0]]:
            for each in self._session.scalars(select(SerializedDagModel).where(SerializedDagModel.id.in_(unread))):
                if each.data:
                    _timetables[each.dag_id] = each.dag_hash, each.data["dag"]["timetable"]["__var"]
        return [StoredDag(*row[:2], _timetables[row.dag_id][1]) for row in rows if row.dag_id in _timetables]

    def scheduled(self, dag_ids: Collection[str]) -> set[str]:
        """Those that are neither paused nor gone."""
        query = select(DagModel.dag_id).where(DagModel.dag_id.in_(dag_ids), ~DagModel.is_paused, ~DagModel.is_stale)
        return set(self._session.scalars(query))

    def runs(self, dag_ids: Collection[str], earliest: datetime, before: datetime) -> list[StoredRun]:
        """The runs with a logical date in this span, in its order."""
        query = select(DagRun.dag_id, DagRun.run_id, DagRun.logical_date, DagRun.state).where(
            DagRun.dag_id.in_(dag_ids), DagRun.logical_date >= earliest, DagRun.logical_date < before
        )
        return [StoredRun._make(row) for row in self._session.execute(query.order_by(DagRun.logical_date))]

    def active_assets(self, names: Collection[str], *, lock: bool = False) -> dict[str, int]:
        """Their ids by name. With `lock`, others who lock them wait until this transaction ends."""
        query = select(AssetModel.name, AssetModel.id).where(AssetModel.name.in_(names), AssetModel.active.has())
        rows = self._session.execute(query.with_for_update(of=AssetModel, key_share=True) if lock else query)
        return {row.name: row.id for row in rows}

    def asset_states(self, assets: Mapping[str, int], keys: Collection[str]) -> dict[str, dict[str, Any]]:
        """What `AssetState` has stored under these keys, by the asset's name."""
        backend, store = get_state_backend(), AssetStateStoreModel
        texts: dict[tuple[int, str], str | None]
        if type(backend) is MetastoreBackend:
            query = select(store.asset_id, store.key, store.value)
            rows = self._session.execute(query.where(store.asset_id.in_(assets.values()), store.key.in_(keys)))
            texts = {(asset_id, key): value for asset_id, key, value in rows}
        else:
            texts = {
                (asset_id, key): backend.get(AssetScope(asset_id=asset_id), key, session=self._session)
                for asset_id in assets.values()
                for key in keys
            }
        return {
            name: {key: json.loads(text) for key in keys if (text := texts.get((asset_id, key)))}
            for name, asset_id in assets.items()
        }

    def set_asset_state(self, asset_id: int, key: str, value: Any) -> None:
        get_state_backend().set(AssetScope(asset_id=asset_id), key, json.dumps(value), session=self._session)


@contextmanager
def stored_dags() -> Iterator[StoredDags]:
    """One transaction."""
    with create_session(scoped=False) as session:
        yield StoredDags(session)


def database_name() -> str:
    """Its URL without the password, and without the options, which can hold one too."""
    url = make_url(conf.get_mandatory_value("database", "sql_alchemy_conn"))
    return url.set(query={}).render_as_string(hide_password=True)
