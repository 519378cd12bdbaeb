"""An asset's state and the tasks that may need it, from the metadata database, which tasks and triggers cannot use."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any, NamedTuple

from airflow.models.asset import AssetModel
from airflow.models.asset_state_store import AssetStateStoreModel as Row
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

_KEYS_PER_QUERY = 500
# A worker that cannot find the DAG has a resuming task rescheduled. It then begins again, as the same try.
_UNFINISHED = ("deferred", "scheduled", "queued", "running", "up_for_reschedule")


class Try(NamedTuple):
    instance_id: str
    number: int
    resumes_in: str | None
    started_at: float


class AssetRows:
    """One transaction."""

    def __init__(self, session: Session, asset_name: str) -> None:
        self._session = session
        self._of_asset = Row.asset_id.in_(select(AssetModel.id).where(AssetModel.name == asset_name))
        self._read: dict[str, str] = {}

    def stamps(self) -> dict[str, float]:
        rows = self._session.execute(select(Row.key, Row.updated_at).where(self._of_asset))
        return {key: at.timestamp() for key, at in rows}

    def values(self, prefix: str) -> Iterator[Any]:
        """Those of the keys that begin so, in no order and a few at a time."""
        query = select(Row.value).where(self._of_asset, Row.key.startswith(prefix, autoescape=True))
        return map(json.loads, self._session.scalars(query.execution_options(yield_per=50)))

    def read(self, keys: Iterable[str]) -> dict[str, Any]:
        texts = {
            key: text
            for chosen in self._batches(keys)
            for key, text in self._session.execute(select(Row.key, Row.value).where(chosen))
        }
        self._read |= texts
        return {key: json.loads(text) for key, text in texts.items()}

    def replace(self, key: str, value: Any, stamp: float) -> bool:
        at = datetime.fromtimestamp(stamp, timezone.utc)
        change = delete(Row) if value is None else update(Row).values(value=json.dumps(value), updated_at=at)
        unchanged = change.where(self._of_asset, Row.key == key, Row.value == self._read[key])
        return bool(self._session.connection().execute(unchanged).rowcount)

    def delete(self, keys: Iterable[str]) -> None:
        for chosen in self._batches(keys):
            self._session.connection().execute(delete(Row).where(chosen))

    def unfinished_tries(self) -> list[Try]:
        """Those of all DAGs."""
        columns = TaskInstance.id, TaskInstance.try_number, TaskInstance.next_method, TaskInstance.start_date
        rows = self._session.execute(select(*columns).where(TaskInstance.state.in_(_UNFINISHED)))
        return [Try(str(each), number, method, at.timestamp() if at else 0) for each, number, method, at in rows]

    def _batches(self, keys: Iterable[str]) -> Iterator[Any]:
        listed = list(keys)
        for start in range(0, len(listed), _KEYS_PER_QUERY):
            yield self._of_asset & Row.key.in_(listed[start : start + _KEYS_PER_QUERY])


@contextmanager
def asset_rows(asset_name: str) -> Iterator[AssetRows]:
    with create_session(scoped=False) as session:
        yield AssetRows(session, asset_name)
