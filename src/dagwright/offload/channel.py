"""Connects triggers with the exchange, which is in the triggerer's main process because that has the database.

The two share a socket from the triggerer's start on. Each message is a JSON list that begins with the number of a call:
a trigger asks for a job to be run or its task to be ended, or withdraws; the exchange sends the ending. Before that it
sends the lines for the task's log, if it cannot write them itself.
"""

import asyncio
import contextvars
import itertools
import json
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

from dagwright.common.records import FormatError, Record
from dagwright.common.threads import in_thread
from dagwright.offload.background import spawn
from dagwright.offload.exchange import Answer, Exchange
from dagwright.offload.job import Job
from dagwright.offload.ledger.records import Route
from dagwright.offload.queues import Refused
from dagwright.offload.settings import SettingError

log = logging.getLogger(__name__)

_VARIABLE = "_DAGWRIGHT_EXCHANGE_FD"


@dataclass(frozen=True)
class _Call(Record):
    job: Job
    route: Route | None
    trigger_id: int | None


def open_channel() -> socket.socket:
    """The exchange's end. The process that is started next for the triggers inherits the other, by fork or by spawn."""
    ours, theirs = socket.socketpair()
    theirs.set_inheritable(True)
    os.environ[_VARIABLE] = str(theirs.detach())
    return ours


async def serve(channel: socket.socket, exchange: Exchange, log_of: Callable[[int], Any] | None = None) -> None:
    """`log_of` gives the task log of a trigger's id."""
    reader, writer = await asyncio.open_connection(sock=channel)
    calls: dict[int, asyncio.Task[None]] = {}

    async def run(number: int, call: _Call) -> Answer | None:
        task_log = log_of(call.trigger_id) if log_of and call.trigger_id else _RemoteLog(writer, number)
        return await exchange.run(call.job, call.route, task_log)

    async def answer(number: int, fields: Any) -> None:
        try:
            found = await (exchange.end_task(fields) if isinstance(fields, str) else run(number, _Call.load(fields)))
            _send(writer, number, "ended", found and astuple(found))
        except asyncio.TimeoutError:
            _send(writer, number, "expired", None)
        except Exception as error:
            if not isinstance(error, Refused | SettingError | FormatError):
                log.exception("Dagwright could not offload a job")
            _send(writer, number, "refused", str(error))
        finally:
            calls.pop(number, None)

    async for number, fields in _messages(reader, writer):
        if fields is not None:
            calls[number] = spawn(answer(number, fields))
        elif call := calls.pop(number, None):
            call.cancel()


class _RemoteLog:
    def __init__(self, writer: asyncio.StreamWriter, number: int) -> None:
        self._writer, self._number = writer, number

    def log(self, level: int, _: str, text: str) -> None:
        _send(self._writer, self._number, level, text)


class RemoteExchange:
    """Stands in for the `Exchange` in the triggers' process."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._calls: dict[int, tuple[asyncio.Future[Answer | None], Any, contextvars.Context]] = {}
        self._connecting = spawn(self._connect())

    async def run(self, job: Job, route: Route | None, task_log: Any, trigger_id: int | None = None) -> Answer | None:
        return await self._call(_Call(job, route, trigger_id).dump(), task_log)

    async def end_task(self, key: str) -> Answer | None:
        return await self._call(key, log)

    async def _call(self, fields: Any, task_log: Any) -> Answer | None:
        writer, number = await asyncio.shield(self._connecting), next(self._numbers)
        ending: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._calls[number] = ending, task_log, contextvars.copy_context()
        try:
            _send(writer, number, fields)
            return await ending
        except asyncio.CancelledError:
            _send(writer, number, None)
            raise
        finally:
            del self._calls[number]

    async def _connect(self) -> asyncio.StreamWriter:
        if _VARIABLE not in os.environ:
            raise Refused("This triggerer has not started Dagwright's plugin. Its own log may say why.")
        channel = socket.socket(fileno=int(os.environ.pop(_VARIABLE)))
        channel.set_inheritable(False)
        reader, writer = await asyncio.open_connection(sock=channel)
        spawn(self._listen(reader, writer))
        return writer

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for number, kind, content in _messages(reader, writer):
            if number not in self._calls or self._calls[number][0].done():
                continue
            ending, task_log, context = self._calls[number]
            if kind == "ended":
                ending.set_result(content and Answer(*content))
            elif kind in ("expired", "refused"):
                ending.set_exception(Refused(content) if kind == "refused" else asyncio.TimeoutError())
            else:
                # A write may block, and this loop must go on reading what Airflow sends it.
                await in_thread(partial(context.run, task_log.log, kind, "%s", content))


def _send(writer: asyncio.StreamWriter, *message: Any) -> None:
    content = json.dumps(message).encode()
    writer.write(len(content).to_bytes(4, "big") + content)


async def _messages(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> AsyncIterator[Any]:
    try:
        while True:
            yield json.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(4), "big")))
    except (asyncio.IncompleteReadError, ConnectionError):
        return
    finally:
        writer.close()
