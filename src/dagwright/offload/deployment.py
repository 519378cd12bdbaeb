"""Reads Airflow's settings and AWS connections, and makes this triggerer's `Exchange` from them."""

import asyncio
import time
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from typing import Any

from dagwright.compat.asset_state import AssetState
from dagwright.compat.sdk import conf
from dagwright.compat.triggers import XComs, call_airflow, has_connection
from dagwright.offload.exchange import Exchange
from dagwright.offload.mailbox.journal import Journal
from dagwright.offload.mailbox.pages import ASSET_NAME
from dagwright.offload.queues import Queue, QueueError, Refused, is_embedded, open_queue
from dagwright.offload.settings import Settings
from dagwright.offload.trigger_messages import preview
from dagwright.secrets.encryption import decrypt, encrypt

_DEFAULT_CONNECTION = "aws_default"
# Clients are made anew this often, so that a changed connection takes effect.
_CLIENT_SECONDS = 60

_opened: dict[tuple[str, str | None], tuple[Queue, float]] = {}


def read_settings(*keys: str) -> Settings:
    def lookup(section: str, key: str) -> str | None:
        return conf.get(section, key, fallback=None, suppress_warnings=True)

    return Settings.read(lookup, *keys)


def current_exchange() -> Exchange:
    return _exchange(asyncio.get_running_loop())


def current_xcoms() -> XComs:
    return _xcoms(asyncio.get_running_loop())


# A triggerer has one event loop. `dag.test()` makes one for each trigger, but can keep the journal.
@lru_cache(maxsize=1)
def _exchange(loop: asyncio.AbstractEventLoop) -> Exchange:
    return Exchange(read_settings(), _journal(), _open)


@lru_cache(maxsize=1)
def _xcoms(loop: asyncio.AbstractEventLoop) -> XComs:
    return XComs()


@cache
def _journal() -> Journal:
    return Journal(AssetState(ASSET_NAME), preview=preview, encrypt=encrypt, decrypt=decrypt)


async def _open(url: str, conn_id: str | None) -> Queue:
    if is_embedded(url):
        return open_queue(url)
    queue, opened_at = _opened.get((url, conn_id), (None, 0.0))
    if queue is None or time.monotonic() > opened_at + _CLIENT_SECONDS:
        try:
            queue = await call_airflow(partial(_open_sqs, url, conn_id))
        except QueueError:
            # A connection or credentials seem missing when their source is merely down.
            if queue is None:
                raise
        _opened[url, conn_id] = queue, time.monotonic()
    return queue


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
