"""Runs each job in a process of its own, which later jobs use again. This is the worker's side of them."""

import asyncio
import marshal
import os
import resource
import signal
import socket
import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from dagwright.offload.background import spawn
from dagwright.offload.protocol import Json, Result, job_name
from dagwright.secrets.policy import environment_secrets
from dagwright.secrets.redaction import Redactor
from dagwright.worker.current import log
from dagwright.worker.feed import Feed
from dagwright.worker.forking import RUNNING_THREAD, has_room_for, obstacle_after_fork, obstacle_before_fork
from dagwright.worker.job_process import LENGTH, exit_after, flush_output, frame
from dagwright.worker.jobs import SMALL_BODY, JobFunction
from dagwright.worker.runners import Died, Runner, Threads
from dagwright.worker.supervisor import FORKED, FRESH, serve_template

_PIPE_BYTES = 64 * 1024
_LONGEST_LINE_BYTES = 1024 * 1024
# If two workers in one program each inherited the other's socket, neither's template would see that program die.
_forking = threading.Lock()


class Processes(Runner):
    """Make it before the worker starts threads or opens queues.

    :param target: The worker as `MODULE:NAME`, if importing that is all it takes to make the jobs work.
    :param grace: The seconds that a job gets to end if the worker dies.
    :param always: Never to run jobs as threads, which is otherwise done if processes would break them.
    """

    def __init__(
        self, jobs: Mapping[str, JobFunction], target: str | None, concurrency: int, grace: float, *, always: bool
    ) -> None:
        self._jobs, self._target, self._concurrency, self._always = jobs, target, concurrency, always
        self._kind = FORKED
        self._threads: Threads | None = None
        self._idle: list[_Process] = []
        self._all: set[_Process] = set()
        obstacle = obstacle_before_fork()
        flush_output()
        with _forking, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # About threads, which `open` deals with.
            self._orders, theirs = socket.socketpair()
            if (pid := os.fork()) == 0:
                self._orders.close()
                exit_after(partial(serve_template, theirs, jobs, target, grace))
            theirs.close()
        self._template = pid
        self._obstacle = obstacle_after_fork() or obstacle
        _allow_descriptors(3 * concurrency)

    async def open(self) -> None:
        if not self._obstacle:
            return
        if self._target and (self._always or has_room_for(self._concurrency)) and await self._can_import_again():
            log.info("Each job process imports %s anew, as it has %s.", self._target, self._obstacle)
            return
        if self._always or any(job.exclusive for job in self._jobs.values()):
            log.warning(
                "This program has %s, which its %s cannot use, as they run in forks.%s",
                self._obstacle,
                "jobs" if self._always else "exclusive jobs",
                " They hang if they need a lock that the thread held." if self._obstacle == RUNNING_THREAD else "",
            )
        if not self._always:
            log.warning(
                "Jobs run as threads, since this program has %s, which a job process would lack. So a job that "
                "crashes ends the worker. To give each job a process, start threads and connections inside the jobs%s.",
                self._obstacle,
                ", or lower the concurrency" if self._target and not has_room_for(self._concurrency) else "",
            )
            self._threads = Threads(self._jobs)
            await self._threads.open()

    async def _can_import_again(self) -> bool:
        self._kind = FRESH
        process = await self._start()
        try:
            await process.read()
        except Died:
            self._kind = FORKED
            return False
        self._idle.append(process)
        return True

    async def run(self, feed: Feed, stop: asyncio.Future[float]) -> Result:
        function = self._jobs.get(job_name(feed.request))
        if self._threads and not (function and function.exclusive):
            return await self._threads.run(feed, stop)
        # The one used last: jobs that come one by one then share what they cache, and load it once.
        while self._idle and self._idle[-1].ended.done():
            self._idle.pop()
        process = self._idle.pop() if self._idle else await self._start()
        result = await process.run(feed, stop)
        if not stop.done():
            self._idle.append(process)
        return result

    async def close(self) -> None:
        if self._threads:
            await self._threads.close()
        for process in self._all:
            process.dismiss()
        await asyncio.gather(*(process.ended for process in self._all))
        if self._orders.fileno() >= 0:
            self._orders.close()
            with suppress(OSError):
                os.kill(self._template, signal.SIGKILL)
                os.waitpid(self._template, 0)

    async def _start(self) -> "_Process":
        (control, supervisors), (channel, jobs), (output, written) = socket.socketpair(), socket.socketpair(), os.pipe()
        try:
            socket.send_fds(self._orders, [self._kind], [supervisors.fileno(), jobs.fileno(), written])
        except OSError as error:
            raise RuntimeError("The process that starts job processes is gone. Start the worker again.") from error
        finally:
            supervisors.close()
            jobs.close()
            os.close(written)
        process = _Process(control, channel, _Output(output), *await asyncio.open_connection(sock=channel))
        self._all.add(process)
        process.ended.add_done_callback(lambda _: self._all.discard(process))
        return process


class _Process:
    def __init__(
        self,
        control: socket.socket,
        channel: socket.socket,
        output: "_Output",
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._control, self._channel, self._output = control, channel, output
        self._reader, self._writer = reader, writer
        self._is_busy = False
        self.ended = spawn(self._watch())

    async def run(self, feed: Feed, stop: asyncio.Future[float]) -> Result:
        request = feed.request
        if len(request.body) > SMALL_BODY:
            feed.redactor = Redactor(environment_secrets())
        self._output.attach(feed)
        self._is_busy = True
        stop.add_done_callback(self._stop)
        try:
            self._writer.write(
                frame(request.id, "", request.body, request.group, request.attributes, request.deliveries)
            )
            while True:
                kind, request_id, *fields = await self.read()
                if request_id != request.id:
                    continue
                if kind == "progress":
                    feed.progress(*fields)
                elif kind == "secrets":
                    feed.redactor = Redactor(*fields)
                    self._writer.write(b".")
                elif kind == "event":
                    await feed.event(*fields)
                else:
                    status, data, message, traceback = fields
                    if stop.done():
                        await asyncio.shield(self.ended)
                    return Result(request.id, status, data and Json(data), message, traceback)
        except Exception:
            self.dismiss()
            await asyncio.shield(self.ended)
            raise
        finally:
            stop.remove_done_callback(self._stop)
            self._output.attach(None)
            self._is_busy = False
            if self.ended.done():
                self._writer.close()

    async def read(self) -> Any:
        try:
            header = await self._reader.readexactly(LENGTH.size)
            return marshal.loads(await self._reader.readexactly(*LENGTH.unpack(header)))
        except (EOFError, OSError, TypeError, ValueError):
            self.dismiss()
            raise Died(await asyncio.shield(self.ended)) from None

    def dismiss(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def _stop(self, stop: asyncio.Future[float]) -> None:
        with suppress(OSError):
            self._control.send(str(stop.result()).encode())

    async def _watch(self) -> str:
        """Wait until the process and all that it started have ended, and say how it did."""
        self._control.setblocking(False)
        said = b""
        with self._control, suppress(OSError):
            while part := await asyncio.get_running_loop().sock_recv(self._control, 100):
                said += part
        numbers = [int(word) for word in said.split()]
        with suppress(OSError):
            if len(numbers) == 1:
                os.killpg(numbers[0], signal.SIGKILL)
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RD)
        self._output.close()
        if not self._is_busy:
            self._writer.close()
        if len(numbers) < 2:
            return "was lost, as its parent was killed" if numbers else "could not be started"
        return _cause(numbers[1])


class _Output:
    """Reads what a job process and its children print. It goes to the job's feed, and to the worker's own output."""

    def __init__(self, pipe: int) -> None:
        self._pipe: int | None = pipe
        self._feed: Feed | None = None
        self._unfinished = bytearray()
        os.set_blocking(pipe, False)
        asyncio.get_running_loop().add_reader(pipe, self._read)

    def attach(self, feed: Feed | None) -> None:
        """All that was printed until now belongs to the feed before."""
        if self._feed:
            self._read()
        self._emit(b"")
        self._feed = feed

    def close(self) -> None:
        self._read()
        self._emit(b"")
        self._close_pipe()

    def _read(self) -> None:
        try:
            content = os.read(self._pipe, _PIPE_BYTES) if self._pipe is not None else b""
        except BlockingIOError:
            return
        if not content:
            self._close_pipe()
        # A secret is found only if its line is whole. A progress bar ends its lines with a carriage return.
        elif end := max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1:
            self._emit(content[:end])
            self._unfinished += content[end:]
        elif len(self._unfinished) < _LONGEST_LINE_BYTES:
            self._unfinished += content

    def _emit(self, ending: bytes) -> None:
        if len(self._unfinished) >= _LONGEST_LINE_BYTES:
            # What follows a gap may be the second half of a secret.
            ending = b"\n" + ending.partition(b"\n")[2]
        if text := (self._unfinished + ending).decode(errors="replace"):
            self._unfinished.clear()
            masked = self._feed.write(text) if self._feed else Redactor(environment_secrets()).text(text)
            with suppress(OSError, ValueError):
                print(masked, end="", flush=True)

    def _close_pipe(self) -> None:
        if self._pipe is not None:
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)
            self._pipe = None


def _cause(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with code {exit_code}"
    if -exit_code == signal.SIGKILL:
        return "was killed by SIGKILL, which usually means that memory ran out"
    name = next((each.name for each in signal.Signals if each == -exit_code), f"signal {-exit_code}")
    return f"was killed by {name} ({signal.strsignal(-exit_code)})"


def _allow_descriptors(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        if 0 <= soft < (wanted := count + 256):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
