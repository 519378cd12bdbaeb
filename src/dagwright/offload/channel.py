"""Connects triggers with the exchange. They have their tasks' logs, and only its process has the database.

The two share a socket from the triggerer's start on. Each message is a JSON list that begins with the number of a call:
a trigger asks for a job to be run, or withdraws; the exchange sends lines for the log, and then the ending.
"""

import asyncio
import contextvars
import itertools
import json
import logging
import os
import socket
from collections.abc import AsyncIterator
from dataclasses import astuple, dataclass
from typing import Any

from dagwright.common.records import FormatError, Record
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


def open_channel() -> socket.socket:
    """The exchange's end. The process that is started next for the triggers inherits the other, by fork or by spawn."""
    ours, theirs = socket.socketpair()
    theirs.set_inheritable(True)
    os.environ[_VARIABLE] = str(theirs.detach())
    return ours


async def serve(channel: socket.socket, exchange: Exchange) -> None:
    reader, writer = await asyncio.open_connection(sock=channel)
    calls: dict[int, asyncio.Task[None]] = {}

    async def answer(number: int, fields: Any) -> None:
        try:
            call = _Call.load(fields)
            found = await exchange.run(call.job, call.route, _RemoteLog(writer, number))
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

    def info(self, _: str, text: str) -> None:
        _send(self._writer, self._number, "info", text)

    def warning(self, _: str, text: str) -> None:
        _send(self._writer, self._number, "warning", text)


class RemoteExchange:
    """Stands in for the `Exchange` in the triggers' process."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._calls: dict[int, tuple[asyncio.Future[Answer | None], Any, contextvars.Context]] = {}
        self._connecting = spawn(self._connect())

    async def run(self, job: Job, route: Route | None, task_log: Any) -> Answer | None:
        writer, number = await asyncio.shield(self._connecting), next(self._numbers)
        ending: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._calls[number] = ending, task_log, contextvars.copy_context()
        try:
            _send(writer, number, _Call(job, route).dump())
            return await ending
        except asyncio.CancelledError:
            _send(writer, number, None)
            raise
        finally:
            del self._calls[number]

    async def finish(self) -> None:
        """The exchange outlives every trigger."""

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
                context.run(getattr(task_log, kind), "%s", content)
                # A job may print thousands of lines at once, and other triggers share this loop.
                await asyncio.sleep(0)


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
