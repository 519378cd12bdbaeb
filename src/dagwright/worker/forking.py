"""Whether a fork of this program would work, and how a fork parts with what it must not share. Needs Linux's /proc."""

import fcntl
import gc
import os
import socket
import stat
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# Their pools notice a connection that is closed, and open another.
_RECONNECTING = ("botocore.", "httpcore.", "httpcore2.", "redis.", "urllib3.")
RUNNING_THREAD = "a running thread"
_GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/")


def obstacle_before_fork() -> str | None:
    """What this program has that its forks could neither share nor replace."""
    if sys.platform != "linux":
        return "libraries that only Linux can fork"
    # One that ends just after the fork may still leave a lock held in it.
    if threading.active_count() > 1 + len(_progress_bars()):
        return RUNNING_THREAD
    connections, pipe_ends = set(), Counter[str]()
    for descriptor, mode, flags in _descriptors():
        if _is_connection(descriptor, mode):
            connections.add(descriptor)
            continue
        with suppress(OSError):
            path = str(Path(f"/proc/self/fd/{descriptor}").readlink())
            # One that is inheritable comes from whatever started the program. /dev/shm is made for sharing.
            if os.get_inheritable(descriptor) or path.startswith("/dev/"):
                continue
            if stat.S_ISFIFO(mode):
                pipe_ends[path] += 1
            elif stat.S_ISREG(mode) and flags & os.O_ACCMODE != os.O_RDONLY and not flags & os.O_APPEND:
                return f"{path} open for writing"
    if 1 in pipe_ends.values():
        return "a pipe to another program"
    return "an open connection" if connections and connections - _pooled() else None


def obstacle_after_fork() -> str | None:
    """Threads that Python did not start. Libraries that are ready for a fork, such as OpenBLAS, end theirs for it."""
    # No job needs the thread of pandas' allocator, nor the one that a progress bar leaves.
    bars, count = _progress_bars(), 0
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            count += thread.name not in bars and not (thread / "comm").read_bytes().startswith(b"jemalloc")
    return RUNNING_THREAD if count > 1 else None


def has_room_for(copies: int) -> bool:
    """Whether so many more of this program would leave half the memory to its jobs. A GPU's memory is not known."""
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            if str(link.readlink()).startswith(_GPU_DEVICES):
                return False
    needed: int = (copies + 1) * psutil.Process().memory_info().rss
    return 2 * needed <= _memory_limit()


def drop_connections(keep: int) -> None:
    """In a fork: have each connection seem closed by its server. If it were shared, jobs would get others' replies."""
    connections = [number for number, mode, _ in _descriptors() if number != keep and _is_connection(number, mode)]
    closed, other_end = socket.socketpair()
    other_end.close()
    with closed:
        for descriptor in connections:
            os.dup2(closed.fileno(), descriptor, inheritable=False)


def reopen_files() -> None:
    """In a fork: get a position of its own in each file that is open for reading."""
    for descriptor, mode, flags in list(_descriptors()):
        if stat.S_ISREG(mode) and flags & os.O_ACCMODE == os.O_RDONLY:
            with suppress(OSError), Path(f"/proc/self/fd/{descriptor}").open("rb", buffering=0) as own:
                own.seek(os.lseek(descriptor, 0, os.SEEK_CUR))
                os.dup2(own.fileno(), descriptor, inheritable=os.get_inheritable(descriptor))


def _progress_bars() -> set[str]:
    return {str(each.native_id) for each in threading.enumerate() if type(each).__module__.startswith("tqdm.")}


def _memory_limit() -> int:
    """The machine's, or that of the container or service if it is lower."""
    limits: list[int] = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            # The first version of cgroups has a tree for each controller.
            root, file = ("/memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            for folder in (path, *Path(path).parents) if controllers in ("", "memory") else ():
                with suppress(OSError, ValueError):
                    limits.append(int(Path(f"/sys/fs/cgroup{root}{folder}", file).read_text()))
    return min(limits)


def _descriptors() -> Iterator[tuple[int, int, int]]:
    """The number, mode and flags of each, but for standard input and output."""
    for descriptor in [int(path.name) for path in Path("/proc/self/fd").glob("*")]:
        with suppress(OSError):
            if descriptor > 2:
                yield descriptor, os.fstat(descriptor).st_mode, fcntl.fcntl(descriptor, fcntl.F_GETFL)


def _is_connection(descriptor: int, mode: int) -> bool:
    """Datagrams, as for metrics and syslog, can be shared."""
    if not stat.S_ISSOCK(mode):
        return False
    # Told that it does not block, Python leaves the socket's own mode alone.
    kind = socket.SOCK_STREAM | getattr(socket, "SOCK_NONBLOCK", 0)
    with suppress(OSError), socket.socket(type=kind, fileno=os.dup(descriptor)) as copy:
        return copy.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) != socket.SOCK_DGRAM
    return False


def _pooled() -> set[int]:
    owners = (each for each in gc.get_objects() if str(type(each).__module__).startswith(_RECONNECTING))
    held = (value for owner in owners for value in list(getattr(owner, "__dict__", {}).values()))
    return {each.fileno() for each in held if issubclass(type(each), socket.socket)}
