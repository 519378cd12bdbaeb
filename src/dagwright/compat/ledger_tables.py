"""What offloading's ledger needs of Airflow's tables: one asset's state as rows, and ending deferred tasks.

For a triggerer's main process, the API server, commands and `dag.test()`. Triggers and tasks have no database.
"""

import json
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, NamedTuple, TypeVar

from airflow.models.asset import AssetActive, AssetAliasModel, AssetModel
from airflow.models.asset_state_store import AssetStateStoreModel as Row
from airflow.models.taskinstance import TaskInstance
from airflow.models.trigger import TRIGGER_FAIL_REPR, handle_event_submit
from airflow.models.xcom import XCOM_RETURN_KEY, XComModel
from airflow.triggers.base import TriggerEvent
from airflow.utils.session import create_session
from airflow.utils.state import TaskInstanceState
from sqlalchemy import and_, delete, func, insert, or_, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, lazyload

from dagwright.compat.idle_limit import idle_limit_undone, limit_idling
from dagwright.compat.version import AIRFLOW

T = TypeVar("T")

_KEYS_PER_QUERY = 500
# A worker that cannot find the DAG has a resuming task rescheduled. It then begins again, as the same try.
_UNFINISHED = ("deferred", "scheduled", "queued", "running", "up_for_reschedule")
_IDLE_SECONDS = 30


class Task(NamedTuple):
    dag_id: str
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None


@dataclass(frozen=True)
class Search:
    """Each word must be in the task's ids, or in the key from its character `key_start` on."""

    dag_ids: Collection[str] | None = None
    task: tuple[str, str, int] | None = None
    words: Sequence[str] = ()
    key_start: int = 0


class Tables:
    """One transaction. Values are JSON, and writes are sent together."""

    def __init__(self, session: Session, asset_name: str) -> None:
        self._session, self._name = session, asset_name
        self._asset_id = self._find_asset()
        self._values: dict[str, Any] = {}
        self._changed: dict[str, Task | None] = {}

    def lock(self, key: str, initial: Any) -> None:
        """Begin by waiting for every other transaction that has locked this row."""
        try:
            self._lock(key, initial)
        except IntegrityError:  # Another has made the asset or the row at the same moment.
            self._session.rollback()
            self._asset_id = self._find_asset()
            self._lock(key, initial)

    def _find_asset(self) -> int | None:
        return self._session.scalar(select(AssetModel.id).filter_by(name=self._name, uri=self._name))

    def limit_idling(self, seconds: int) -> None:
        limit_idling(self._session, seconds)

    def _lock(self, key: str, initial: Any) -> None:
        self.limit_idling(_IDLE_SECONDS)
        self._values.clear()
        # On SQLite only a write takes a lock.
        touch = update(Row).where(Row.asset_id == self._asset_id, Row.key == key).values(updated_at=_now())
        if not self._session.connection().execute(touch).rowcount:
            self._hold_asset()
            self._session.execute(insert(Row).values(asset_id=self._asset_id, key=key, value=json.dumps(initial)))

    def _hold_asset(self) -> None:
        """Airflow deletes the state of an asset that nothing names. An alias names this one, whatever the DAGs do."""
        names = {"name": self._name, "uri": self._name}
        asset = self._session.scalar(select(AssetModel).filter_by(**names)) or AssetModel(**names, group="dagwright")
        alias = self._session.scalar(select(AssetAliasModel).filter_by(name=self._name))
        alias = alias or AssetAliasModel(name=self._name, group="dagwright")
        alias.assets = [asset]
        self._session.add(alias)
        self._session.flush()
        if self._session.scalar(select(AssetActive.name).filter_by(**names)) is None:
            self._session.execute(insert(AssetActive).values(names))
        self._asset_id = asset.id

    def read(self, keys: Iterable[str]) -> dict[str, Any]:
        """The values of those that exist. Each is fetched once, so ask for many before asking for each."""
        wanted = list(keys)
        for batch in _batches({key for key in wanted if key not in self._values}):
            self._values |= dict.fromkeys(batch)
            query = select(Row.key, Row.value).where(Row.asset_id == self._asset_id, Row.key.in_(batch))
            self._values |= {key: json.loads(value) for key, value in self._session.connection().execute(query)}
        return {key: self._values[key] for key in wanted if self._values[key] is not None}

    def get(self, key: str) -> Any:
        return self.read([key]).get(key)

    def put(self, key: str, value: Any, task: Task | None = None) -> None:
        self._values[key], self._changed[key] = value, task

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.put(key, None)

    def flush(self) -> None:
        changed, self._changed, connection = self._changed, {}, self._session.connection()
        for batch in _batches(changed):
            connection.execute(delete(Row).where(Row.asset_id == self._asset_id, Row.key.in_(batch)))
        shared = {"asset_id": self._asset_id, "updated_at": _now()}
        columns = [f"last_updated_by_{name}" for name in Task._fields]
        rows = [
            {**shared, "key": key, "value": json.dumps(value), **dict(zip(columns, task or [None] * 4, strict=True))}
            for key, task in changed.items()
            if (value := self._values[key]) is not None
        ]
        if rows:
            connection.execute(insert(Row), rows)

    def keys(self, prefix: str, search: Search | None = None, *, last: int | None = None) -> list[str]:
        """In no order or, given how many of the `last` ones, from the end."""
        query = select(Row.key).where(self._under(prefix, search))
        if last is not None:
            query = query.order_by(Row.key.desc()).limit(last)
        return list(self._session.connection().scalars(query))

    def dag_ids(self, prefix: str) -> set[str]:
        """Those that such rows were written for."""
        query = select(Row.last_updated_by_dag_id).where(self._under(prefix)).distinct()
        return set(filter(None, self._session.scalars(query)))

    def count(self, prefix: str, search: Search | None = None) -> int:
        return self._session.scalar(select(func.count()).select_from(Row).where(self._under(prefix, search))) or 0

    def written_before(self, prefix: str, unix_time: float, limit: int) -> dict[str, str | None]:
        """Some such keys, each with the DAG that it was written for."""
        is_old = Row.updated_at <= datetime.fromtimestamp(max(0, unix_time), timezone.utc)
        query = select(Row.key, Row.last_updated_by_dag_id).where(self._under(prefix), is_old).limit(limit)
        return {row[0]: row[1] for row in self._session.connection().execute(query)}

    def surplus_time(self, prefix: str, kept: int) -> float:
        """When the newest row beyond the `kept` newest was written, or 0."""
        query = select(Row.updated_at).where(self._under(prefix)).order_by(Row.updated_at.desc()).offset(kept).limit(1)
        return found.timestamp() if (found := self._session.scalar(query)) else 0

    def _under(self, prefix: str, search: Search | None = None) -> Any:
        self.flush()
        # A range uses the index in any collation, as LIKE does not. It ends in a letter, since some ignore the rest.
        stem = prefix.rstrip("/ ")
        tests = [Row.asset_id == self._asset_id, Row.key >= stem, Row.key < stem[:-1] + chr(ord(stem[-1]) + 1)]
        tests.append(Row.key.startswith(prefix))
        ids = [getattr(Row, f"last_updated_by_{name}") for name in Task._fields]
        if search:
            if search.dag_ids is not None:
                tests.append(ids[0].in_(search.dag_ids))
            tests += [column == value for column, value in zip(ids[1:], search.task or (), strict=False)]
            places = [*ids[:3], func.substr(Row.key, search.key_start + 1, type_=Row.key.type)]
            tests += [or_(*(place.icontains(word, autoescape=True) for place in places)) for word in search.words]
        return and_(*tests)

    def unfinished_tries(self, instance_ids: Iterable[str]) -> set[tuple[str, int]]:
        """The id and try number of each that may still take a result. One whose trigger timed out or failed may not."""
        query = select(TaskInstance.id, TaskInstance.try_number).where(
            TaskInstance.state.in_(_UNFINISHED), func.coalesce(TaskInstance.next_method, "") != TRIGGER_FAIL_REPR
        )
        return {
            (str(found), number)
            for batch in _batches(_uuids(instance_ids))
            for found, number in self._session.execute(query.where(TaskInstance.id.in_(batch)))
        }

    def lock_deferred(self, instance_ids: Iterable[str], method: str) -> dict[tuple[str, int], TaskInstance]:
        """By id and try number. It waits for no lock, so that it can never deadlock with a scheduler."""
        query = select(TaskInstance).filter_by(state="deferred", next_method=method).options(lazyload("*"))
        return {
            (str(each.id), each.try_number): each
            for batch in _batches(_uuids(instance_ids))
            for each in self._session.scalars(query.where(TaskInstance.id.in_(batch)).with_for_update(skip_locked=True))
        }

    def resume(self, instance: TaskInstance, payload: str) -> None:
        handle_event_submit(TriggerEvent(payload), task_instance=instance, session=self._session)

    def succeed(self, instance: TaskInstance, result: Any) -> None:
        """As a `TaskSuccessEvent` does, but with the XCom in the same transaction, and no callback to parse for."""
        stored = {"key": XCOM_RETURN_KEY, "value": result, "serialize": False, "session": self._session}
        xcoms: Any = XComModel
        if result is not None and AIRFLOW >= (3, 4):
            xcoms.set_for_attempt(task_instance_id=instance.id, **stored)
        elif result is not None:
            xcoms.set(**{name: getattr(instance, name) for name in Task._fields}, **stored)
        instance.trigger_id, instance.end_date = None, None
        instance.set_state(TaskInstanceState.SUCCESS, session=self._session)

    def forget_ends(self, instance_ids: Iterable[str], method: str) -> None:
        """A try that begins in the triggerer still has the end of the try before it, and would keep that."""
        for instance in self.lock_deferred(instance_ids, method).values():
            instance.end_date, instance.duration = None, None

    def forget_result(self, task: Task) -> None:
        """Before Airflow 3.4 an XCom belongs to no try, and only a worker deletes an earlier try's."""
        if AIRFLOW < (3, 4):
            self._session.execute(delete(XComModel).filter_by(key=XCOM_RETURN_KEY, **task._asdict()))


@contextmanager
def ledger_tables(asset_name: str, *, commit: bool = True) -> Iterator[Tables]:
    with create_session(scoped=False) as session:
        tables = Tables(session, asset_name)
        with idle_limit_undone(session):
            yield tables
            tables.flush()
        if not commit:
            session.rollback()


def _now() -> datetime:
    return datetime.now(timezone.utc)


def _uuids(texts: Iterable[str]) -> Iterator[uuid.UUID]:
    for each in set(texts):
        with suppress(ValueError):
            yield uuid.UUID(each)


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    listed = list(items)
    for start in range(0, len(listed), _KEYS_PER_QUERY):
        yield listed[start : start + _KEYS_PER_QUERY]
