"""Reads Airflow's settings and connections, and opens queues, the store and the exchange with them."""

import asyncio
import re
import time
from collections.abc import Callable
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any, TypeVar

from dagwright.common.threads import in_thread
from dagwright.compat.asset_state import runs_inline
from dagwright.compat.late_reports import may_resume_at_once
from dagwright.compat.sdk import conf
from dagwright.compat.tasks import object_storage_path
from dagwright.compat.triggers import XComs, has_connection
from dagwright.offload.background import retrying
from dagwright.offload.channel import RemoteExchange
from dagwright.offload.exchange import Answer, Exchange
from dagwright.offload.job import Job
from dagwright.offload.ledger.records import Route
from dagwright.offload.queues import Queue, QueueError, Refused, open_queue
from dagwright.offload.settings import Settings
from dagwright.offload.store import Store
from dagwright.offload.trigger_messages import fits_queue, put_in_store

T = TypeVar("T")

_DEFAULT_CONNECTION = "aws_default"
# Clients are made anew this often, so that a changed connection takes effect.
_CLIENT_SECONDS = 60
# Azure's own form of URL has a container in that place.
_NAMES_CONNECTION = re.compile(r"\w+://[^/@]+@(?![^/]*\.core\.windows\.net)")

_opened: dict[tuple[str | None, ...], tuple[Any, float]] = {}


def read_settings(*keys: str) -> Settings:
    def lookup(section: str, key: str) -> str | None:
        return conf.get(section, key, fallback=None, suppress_warnings=True)

    return Settings.read(lookup, *keys)


class Connections:
    """An exchange asks for every use, and may get a `QueueError`.

    Under `dag.test()` only the main thread may ask Airflow for a connection.
    """

    def __init__(self, *, is_inline: bool) -> None:
        self._is_inline = is_inline
        self._has_store = bool(read_settings("store_url").store_url)
        self._opening = asyncio.Lock()

    async def queue(self, url: str, conn_id: str | None) -> Queue:
        return await self._call(partial(connect_queue, url, conn_id))

    async def store(self) -> Store | None:
        if not self._has_store:
            return None
        async with self._opening:
            return await self._call(open_store)

    async def _call(self, call: Callable[[], T]) -> T:
        return call() if self._is_inline else await in_thread(call)


def new_exchange(*, is_inline: bool) -> Exchange:
    """For a process that has the database."""
    from dagwright.offload.ledger.access import Ledger

    return Exchange(read_settings(), Ledger(), Connections(is_inline=is_inline))


class TriggerServices:
    """What the triggers of one event loop share. A triggerer has one, and `dag.test()` one for each trigger."""

    def __init__(self) -> None:
        self._settings = read_settings()
        self.xcoms = XComs()
        self._exchange = new_exchange(is_inline=True) if runs_inline() else RemoteExchange()

    async def run(self, job: Job, route: Route, trigger: Any) -> Answer | None:
        """As `Exchange.run`."""
        self._settings.request_url(job.queue_url)
        if isinstance(self._exchange, RemoteExchange):
            pushing = route if may_resume_at_once() else None
            return await self._exchange.run(job, pushing, trigger.log, trigger.trigger_id)
        try:
            # `dag.test()` resumes the task itself.
            return await self._exchange.run(job, None, trigger.log)
        finally:
            await self._exchange.finish()

    async def end_task(self, key: str) -> bool:
        """Whether the exchange has marked the job's task successful. `dag.test()` wants an event."""
        return isinstance(self._exchange, RemoteExchange) and await self._exchange.end_task(key) is not None


def trigger_services() -> TriggerServices:
    return _services(asyncio.get_running_loop())


@lru_cache(maxsize=1)
def _services(loop: asyncio.AbstractEventLoop) -> TriggerServices:
    return TriggerServices()


def sendable(job: Job) -> Job:
    """The job, with its request in the store if it is too large for the queue. Blocks, and raises `QueueError`."""
    if fits_queue(job, read_settings("request_queue_url", "store_url")) or (store := open_store()) is None:
        return job
    return retrying(partial(put_in_store, job, store))


def open_store() -> Store | None:
    settings = read_settings("store_url", "store_key")
    url, key = settings.store_url, settings.store_key
    return _recent((url, key), partial(_open_store, url, key)) if url else None


def connect_queue(url: str, conn_id: str | None) -> Queue:
    if url.startswith("http"):
        return _recent((url, conn_id), partial(_open_sqs, url, conn_id))
    return _without_connection(url)


_without_connection = lru_cache(maxsize=100)(open_queue)


def _recent(place: tuple[str | None, ...], make: Callable[[], T]) -> T:
    opened: T
    opened, opened_at = _opened.get(place, (None, 0.0))
    if opened is None or time.monotonic() > opened_at + _CLIENT_SECONDS:
        try:
            opened = make()
        except QueueError:
            # A connection or credentials seem missing when their source is merely down.
            if opened is None:
                raise
        _opened[place] = opened, time.monotonic()
    return opened


def _open_store(url: str, key: str | None) -> Store:
    if not _NAMES_CONNECTION.match(url):
        return Store(url, key)
    conn_id = url.partition("://")[2].partition("@")[0]
    if not has_connection(conn_id):
        raise Refused(f"There is no connection {conn_id!r}, which store_url names.")
    try:
        return Store(url, key, object_storage_path(url, None).fs)
    except (ImportError, ValueError) as error:
        raise Refused(f"Airflow cannot open store_url: {error}") from error


def _open_sqs(url: str, conn_id: str | None) -> Queue:
    # Amazon's hook would pass over a misspelt connection and use the machine's own credentials.
    if has_connection(conn_id or _DEFAULT_CONNECTION):
        return open_queue(url, connect=partial(_connect, conn_id or _DEFAULT_CONNECTION))
    if conn_id:
        raise Refused(f"There is no connection {conn_id!r}.")
    return open_queue(url)


def _connect(conn_id: str, region: str | None, config: Any) -> Any:
    if find_spec("airflow.providers.amazon") is None:
        raise Refused(f"Connection {conn_id!r} needs Amazon's provider: pip install apache-airflow-providers-amazon")
    from airflow.providers.amazon.aws.hooks.sqs import SqsHook

    hook = SqsHook(aws_conn_id=conn_id, region_name=region)
    return hook.get_client_type(region_name=hook.region_name, config=hook.config.merge(config))
