"""Airflow's asset state store by asset name, from tasks and triggers, also under `dag.test()`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk.api.client import ServerResponseError
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import (
    DeleteAssetStateStoreByName,
    ErrorResponse,
    GetAssetStateStoreByName,
    SetAssetStateStoreByName,
)


class AssetStateError(RuntimeError):
    """The store refused a call or did not answer."""


def runs_inline() -> bool:
    """Whether `dag.test()` runs this task or trigger. Its channel to Airflow is neither async nor thread-safe."""
    return not hasattr(task_runner.SUPERVISOR_COMMS, "asend")


class AssetState:
    """The JSON values kept for one asset. Tasks use the plain methods, triggers those that begin with `a`.

    Some DAG must name the asset, as an inlet for instance: otherwise reads find nothing and writes fail. The store
    has no listing, expiry or compare-and-set, so give each key one writer and delete what you no longer need.
    A key has at most 512 characters. None cannot be stored: it stands for a missing key.

    Airflow's accessor is not used: with `[workers] state_store_backend` it stores only references, which the page
    could not read and whose targets nobody would delete.
    """

    def __init__(self, asset_name: str) -> None:
        self._name = asset_name

    def get(self, key: str) -> Any:
        return self._send("read", GetAssetStateStoreByName(name=self._name, key=key))

    def set(self, key: str, value: Any) -> None:
        self._send("write", SetAssetStateStoreByName(name=self._name, key=key, value=value))

    def delete(self, key: str) -> None:
        self._send("delete", DeleteAssetStateStoreByName(name=self._name, key=key))

    async def aget(self, key: str) -> Any:
        return await self._asend("read", GetAssetStateStoreByName(name=self._name, key=key))

    async def aset(self, key: str, value: Any) -> None:
        await self._asend("write", SetAssetStateStoreByName(name=self._name, key=key, value=value))

    def _send(self, action: str, request: Any) -> Any:
        with self._explained(action, request.key):
            return _value(task_runner.SUPERVISOR_COMMS.send(request))

    async def _asend(self, action: str, request: Any) -> Any:
        if runs_inline():
            return self._send(action, request)
        with self._explained(action, request.key):
            return _value(await task_runner.SUPERVISOR_COMMS.asend(request))

    @contextmanager
    def _explained(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except (AirflowRuntimeError, ServerResponseError) as error:
            raise AssetStateError(f"Could not {action} {key!r} of asset {self._name!r}: {error}") from error


def _value(reply: Any) -> Any:
    if isinstance(reply, ErrorResponse) and reply.error != ErrorType.ASSET_STORE_NOT_FOUND:
        raise AirflowRuntimeError(reply)
    return getattr(reply, "value", None)
