"""Airflow's asset state store by asset name, from tasks and triggers, also under `dag.test()`."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk.api.client import ServerResponseError
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.context import AssetStateStoreAccessor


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
    """

    def __init__(self, asset_name: str) -> None:
        self._asset_name = asset_name
        self._store = AssetStateStoreAccessor(name=asset_name)

    def get(self, key: str) -> Any:
        with self._explained("read", key):
            return self._store.get(key)

    def set(self, key: str, value: Any) -> None:
        with self._explained("write", key):
            self._store.set(key, value)

    def delete(self, key: str) -> None:
        with self._explained("delete", key):
            self._store.delete(key)

    async def aget(self, key: str) -> Any:
        with self._explained("read", key):
            return await self._call("get", key)

    async def aset(self, key: str, value: Any) -> None:
        with self._explained("write", key):
            await self._call("set", key, value)

    async def adelete(self, key: str) -> None:
        with self._explained("delete", key):
            await self._call("delete", key)

    async def _call(self, name: str, *arguments: Any) -> Any:
        if runs_inline():
            return getattr(self._store, name)(*arguments)
        if hasattr(self._store, f"a{name}"):  # From Airflow 3.3.2.
            return await getattr(self._store, f"a{name}")(*arguments)
        return await asyncio.to_thread(getattr(self._store, name), *arguments)

    @contextmanager
    def _explained(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except (AirflowRuntimeError, ServerResponseError) as error:
            raise AssetStateError(f"Could not {action} {key!r} of asset {self._asset_name!r}: {error}") from error
