"""What a trigger may ask of Airflow besides the asset state store, and which values an XCom can hold."""

import asyncio
import base64
import math
import re
import zlib
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from airflow.sdk.bases.xcom import BaseXCom
from airflow.sdk.exceptions import AirflowNotFoundException, TaskDeferralTimeout
from airflow.sdk.execution_time.xcom import XCom
from airflow.triggers.base import BaseTrigger, TaskSuccessEvent, TriggerEvent

from dagwright.compat.asset_state import runs_inline
from dagwright.compat.sdk import BaseHook
from dagwright.compat.version import AIRFLOW

__all__ = ["BaseTrigger", "TaskDeferralTimeout", "TaskSuccessEvent", "TriggerEvent", "XComs"]

T = TypeVar("T")

HAS_XCOM_BACKEND = XCom is not BaseXCom

# The triggerer serves calls one by one. A long line of ours would hold up every other trigger's events.
_CONCURRENT_CALLS = 4

# MySQL keeps a trigger's arguments in 64 KB, which Airflow's encryption must fit into too. A scheduler that cannot
# write them exits.
MAX_PACKED_CHARACTERS = 40_000
_LONGEST_UNPACKED = 4_000
_PACKED = "zlib:"

# PostgreSQL refuses NUL, and a triggerer serves nobody while it tries again. UTF-8 has no lone surrogates.
_UNSTORABLE_CHARACTER = re.compile("[\x00\ud800-\udfff]")
# Airflow refuses a mapping with the first two, and reads one with the last as an encoded object.
_RESERVED_KEYS = ({"__classname__"}, {"__id__"}, {"__type", "__var"})
# Those of MessagePack, in which a task talks to its supervisor.
_INTEGERS = range(-(2**63), 2**64)


def pack(text: str) -> str:
    """ASCII JSON, compressed if it is long, for a trigger's arguments. Compare with `MAX_PACKED_CHARACTERS`."""
    return text if len(text) <= _LONGEST_UNPACKED else _PACKED + base64.b64encode(zlib.compress(text.encode())).decode()


def unpack(text: str) -> str:
    return zlib.decompress(base64.b64decode(text[len(_PACKED) :])).decode() if text.startswith(_PACKED) else text


class QuietEvent(TriggerEvent):
    """The triggerer writes each event to its task's log, which is no place for users' data."""

    def __repr__(self) -> str:
        return "TriggerEvent<...>"

    __str__ = __repr__


async def call_airflow(call: Callable[[], T]) -> T:
    """Run blocking code that may talk to Airflow."""
    return call() if runs_inline() else await asyncio.to_thread(call)


def has_connection(conn_id: str) -> bool:
    try:
        BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        return False
    return True


def is_in_repeated_group(task: Any) -> bool:
    """Whether it is in a mapped task group or, from Airflow 3.4 on, a loop. Then its id names several XComs."""
    is_in_loop = AIRFLOW >= (3, 4) and import_module("airflow.sdk.definitions._internal.loop").get_enclosing_loop(task)
    return bool(is_in_loop or task.get_closest_mapped_task_group())


class XComs:
    """XCom through the configured backend, which may block. Make one for each event loop."""

    def __init__(self) -> None:
        self._turn = asyncio.Semaphore(_CONCURRENT_CALLS)
        self._pulling = asyncio.Lock()
        self._next_pulls: dict[tuple[str, ...], asyncio.Future[Any]] = {}

    async def pull(self, instance: Any, task_id: str, key: str) -> Any:
        """A value of an unmapped task in the instance's run, or None. Do not change it: callers may share it."""
        # The instances of a mapped task all want the same list. They share a read, but never one that began earlier.
        place = (instance.dag_id, instance.run_id, task_id, key)
        if place not in self._next_pulls:
            self._next_pulls[place] = asyncio.ensure_future(self._read(*place))
        return await asyncio.shield(self._next_pulls[place])

    async def _read(self, dag_id: str, run_id: str, task_id: str, key: str) -> Any:
        async with self._pulling:
            del self._next_pulls[dag_id, run_id, task_id, key]
            return await self._call(XCom.get_one, key=key, dag_id=dag_id, run_id=run_id, task_id=task_id)

    async def set_result(self, instance: Any, value: Any) -> None:
        await self._call(XCom.set, value=value, **_result_key(instance))

    async def delete_result(self, instance: Any) -> None:
        await self._call(XCom.delete, **_result_key(instance))

    async def _call(self, method: Callable[..., T], **arguments: Any) -> T:
        async with self._turn:
            return await call_airflow(lambda: method(**arguments))


def _result_key(instance: Any) -> dict[str, Any]:
    place = {name: getattr(instance, name) for name in ("dag_id", "run_id", "task_id", "map_index")}
    return {"key": XCom.XCOM_RETURN_KEY, **place}


def find_unstorable(data: Any) -> str | None:
    """Describe a part of the data that Airflow would refuse or change, if there is one."""
    pending = [data]
    while pending:
        match value := pending.pop():
            case str() if found := _UNSTORABLE_CHARACTER.search(value):
                return f"the character U+{ord(found[0]):04X}"
            case int() if value not in _INTEGERS:
                return "an integer of over 64 bits"
            case float() if not math.isfinite(value):
                return "NaN or a number out of range"
            case list():
                pending += value
            case dict():
                if reserved := next((keys for keys in _RESERVED_KEYS if keys <= value.keys()), None):
                    return f"an object with {' and '.join(sorted(reserved))}, which Airflow reserves"
                pending += [*value, *value.values()]
    return None
