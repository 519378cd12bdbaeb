"""Airflow's tables of DAGs, import errors, asset state and the audit log. For commands and servers, not tasks."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from airflow.configuration import conf
from airflow.models.asset import AssetModel
from airflow.models.asset_state_store import AssetStateStoreModel as Row
from airflow.models.dag import DagModel, DagTag
from airflow.models.dag_version import DagVersion
from airflow.models.dagcode import DagCode
from airflow.models.errors import ParseImportError
from airflow.models.log import Log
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


def current_dags() -> Any:
    """A query for the DAGs that are not stale, each with the id and hash of its latest serialized form."""
    versions = aliased(DagVersion)
    latest = select(func.max(versions.version_number)).where(versions.dag_id == DagModel.dag_id)
    return (
        select(DagModel.dag_id, DagModel.is_paused, SerializedDagModel.id, SerializedDagModel.dag_hash)
        .join(DagVersion, DagVersion.dag_id == DagModel.dag_id)
        .join(SerializedDagModel, SerializedDagModel.dag_version_id == DagVersion.id)
        .where(~DagModel.is_stale, DagVersion.version_number == latest.scalar_subquery())
    )


class StoredDags:
    """Each method makes the same few queries for any number of DAGs."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def with_timetable(self, timetable_class: type, dag_ids: Collection[str] | None) -> list[StoredDag]:
        """The current DAGs that have such a timetable, with what it serialized. None stands for all DAGs."""
        type_name = f"{timetable_class.__module__}.{timetable_class.__qualname__}"
        query = current_dags().where(DagModel.timetable_type == type_name)
        if dag_ids is not None:
            # No id has such a character, and a database may refuse it.
            query = query.where(DagModel.dag_id.in_([each for each in dag_ids if each.isprintable()]))
        rows = sorted(self._session.execute(query))
        if unread := [row.id for row in rows if row.dag_hash != _timetables.get(row.dag_id, [None])[0]]:
            for each in self._session.scalars(select(SerializedDagModel).where(SerializedDagModel.id.in_(unread))):
                if each.data:
                    _timetables[each.dag_id] = each.dag_hash, each.data["dag"]["timetable"]["__var"]
        known = (row for row in rows if row.dag_id in _timetables)
        return [StoredDag(row.dag_id, row.is_paused, _timetables[row.dag_id][1]) for row in known]

    def scheduled(self, dag_ids: Collection[str]) -> set[str]:
        """Those that are neither paused nor gone."""
        query = select(DagModel.dag_id).where(DagModel.dag_id.in_(dag_ids), ~DagModel.is_paused, ~DagModel.is_stale)
        return set(self._session.scalars(query))

    def active_assets(self, names: Collection[str], *, lock: bool = False) -> dict[str, int]:
        """Their ids by name. With `lock`, others who lock them wait until this transaction ends."""
        query = select(AssetModel.name, AssetModel.id).where(AssetModel.name.in_(names), AssetModel.active.has())
        rows = self._session.execute(query.with_for_update(of=AssetModel, key_share=True) if lock else query)
        return {row.name: row.id for row in rows}

    def asset_states(self, assets: Mapping[str, int], keys: Collection[str]) -> dict[str, dict[str, Any]]:
        """What `AssetState` has stored under these keys, by the asset's name."""
        backend = get_state_backend()
        texts: dict[tuple[int, str], str | None]
        if type(backend) is MetastoreBackend:
            query = select(Row.asset_id, Row.key, Row.value)
            rows = self._session.execute(query.where(Row.asset_id.in_(assets.values()), Row.key.in_(keys)))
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

    def audit(self, event: str, dag_id: str, user: str, details: Mapping[str, Any]) -> None:
        """Add to Airflow's audit log. The entry stands or falls with this transaction."""
        self._session.add(Log(event, owner=user, owner_display_name=user, extra=json.dumps(details), dag_id=dag_id))


@contextmanager
def stored_dags() -> Iterator[StoredDags]:
    """One transaction."""
    with create_session(scoped=False) as session:
        yield StoredDags(session)


def database_name() -> str:
    """Its URL without the password, and without the options, which can hold one too."""
    url = make_url(conf.get_mandatory_value("database", "sql_alchemy_conn"))
    return url.set(query={}).render_as_string(hide_password=True)


class BundleFile(NamedTuple):
    bundle: str
    name: str


def import_errors() -> dict[BundleFile, str]:
    query = select(ParseImportError.bundle_name, ParseImportError.filename, ParseImportError.stacktrace)
    with create_session(scoped=False) as session:
        return {BundleFile(bundle or "", name or ""): text or "" for bundle, name, text in session.execute(query)}


def dags_by_file() -> dict[BundleFile, set[str]]:
    """Stale DAGs count, as they do when Airflow decides who sees an import error."""
    files: dict[BundleFile, set[str]] = {}
    query = select(DagModel.bundle_name, DagModel.relative_fileloc, DagModel.dag_id)
    with create_session(scoped=False) as session:
        for bundle, name, dag_id in session.execute(query):
            files.setdefault(BundleFile(bundle, name or ""), set()).add(dag_id)
    return files


def known_dags() -> set[str]:
    """Stale ones too."""
    with create_session(scoped=False) as session:
        return set(session.scalars(select(DagModel.dag_id)))


def loaded_dags() -> set[str]:
    with create_session(scoped=False) as session:
        return set(session.scalars(select(DagModel.dag_id).where(~DagModel.is_stale)))


def last_source(dag_id: str) -> str:
    """The text of the DAG's file, when it last loaded."""
    query = select(DagCode.source_code).where(DagCode.dag_id == dag_id).order_by(DagCode.last_updated.desc())
    with create_session(scoped=False) as session:
        return session.scalar(query.limit(1)) or ""


def docs_of_tagged(tag: str) -> dict[str, str]:
    """The `doc_md` of each current DAG with this tag."""
    query = select(DagModel.dag_id).join(DagTag).where(DagTag.name == tag, ~DagModel.is_stale)
    with create_session(scoped=False) as session:
        stored = [SerializedDagModel.get(dag_id, session=session) for dag_id in session.scalars(query).all()]
        return {each.dag_id: each.data["dag"].get("doc_md") or "" for each in stored if each and each.data}
