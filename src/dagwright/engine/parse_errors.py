"""What the DAG processor recorded in the metadata database about files that it could not load."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from airflow.models.dag import DagModel, DagTag
from airflow.models.errors import ParseImportError
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.session import create_session
from sqlalchemy import or_, select


class BundleFile(NamedTuple):
    bundle: str
    name: str


def import_errors(endings: Collection[str]) -> dict[BundleFile, str]:
    """The errors of the files whose names have one of these endings."""
    error = ParseImportError
    query = select(error.bundle_name, error.filename, error.stacktrace).where(
        or_(*(error.filename.iendswith(ending, autoescape=True) for ending in endings))
    )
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


def docs_of_tagged(tag: str) -> dict[str, str]:
    """The `doc_md` of each current DAG with this tag."""
    query = select(DagModel.dag_id).join(DagTag).where(DagTag.name == tag, ~DagModel.is_stale)
    with create_session(scoped=False) as session:
        stored = [SerializedDagModel.get(dag_id, session=session) for dag_id in session.scalars(query).all()]
        return {each.dag_id: each.data["dag"].get("doc_md") or "" for each in stored if each and each.data}
