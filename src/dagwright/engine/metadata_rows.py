"""Reads from Airflow's metadata database, for the API server and the command line. Tasks and triggers cannot."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any
from uuid import UUID

from airflow.models.asset import AssetModel
from airflow.models.asset_state_store import AssetStateStoreModel
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import select

_IDS_PER_QUERY = 500


def asset_state_values(asset_name: str, prefix: str) -> Iterator[Any]:
    """The values of the asset's keys that begin with `prefix`, in no order."""
    query = (
        select(AssetStateStoreModel.value)
        .join(AssetModel, AssetModel.id == AssetStateStoreModel.asset_id)
        .where(AssetModel.name == asset_name, AssetStateStoreModel.key.startswith(prefix, autoescape=True))
    )
    with create_session(scoped=False) as session:
        for text in session.scalars(query.execution_options(yield_per=50)):
            yield json.loads(text)


def deferred_tries(instance_ids: Collection[str]) -> set[tuple[str, int]]:
    """The id and try number of those of these task instances that wait for a trigger."""
    ids = [UUID(each) for each in instance_ids]
    found: set[tuple[str, int]] = set()
    with create_session(scoped=False) as session:
        for start in range(0, len(ids), _IDS_PER_QUERY):
            query = select(TaskInstance.id, TaskInstance.try_number).where(
                TaskInstance.id.in_(ids[start : start + _IDS_PER_QUERY]), TaskInstance.state == "deferred"
            )
            found.update((str(instance_id), try_number) for instance_id, try_number in session.execute(query))
    return found
