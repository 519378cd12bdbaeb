"""The jobs that a process offers."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, overload

from dagwright.offload.queues import LONGEST_HIDE_SECONDS, Refused, check_identifier, check_url, open_queue, public_url
from dagwright.offload.store import Store, fernet_of
from dagwright.worker.current import current_job, log
from dagwright.worker.delivery import Options
from dagwright.worker.jobs import STORE_KEY_VARIABLE, JobFunction
from dagwright.worker.runners import Runner, Threads
from dagwright.worker.server import GRACE_SECONDS, Server

Function = TypeVar("Function", bound=Callable[..., Any])


class Worker:
    """Register functions with `job`, then `run` it or name it to `dagwright worker`.

    :param concurrency: How many jobs run at once.
    :param visibility: For how many seconds each heartbeat hides a request. After a crash, its job waits that long.
    :param max_deliveries: A job whose process dies goes back to the queue, until it has been delivered this often.
    :param processes: Whether each running job has a process of its own. If not, jobs share this one, as threads.
        By default they have one, unless they need this program's threads or connections and cannot get their own.
    """

    def __init__(
        self, *, concurrency: int = 10, visibility: int = 30, max_deliveries: int = 3, processes: bool | None = None
    ) -> None:
        self.concurrency = concurrency
        self.visibility = visibility
        self.max_deliveries = max_deliveries
        self.processes = processes
        self.jobs: dict[str, JobFunction] = {}
        # MODULE:NAME, if a new Python gets these very jobs by importing it.
        self.import_path: str | None = None
        self._stop: Callable[[], object] | None = None
        self._stop_wanted = False

    @overload
    def job(self, name: Function, /) -> Function: ...
    @overload
    def job(self, name: str | None = None, *, exclusive: bool = False) -> Callable[[Function], Function]: ...
    def job(self, name: Any = None, *, exclusive: bool = False) -> Any:
        """Register a plain or async function under a name, by default its own.

        An `exclusive` job is stopped if its worker loses contact with the queue, before another worker can get it.
        """

        if exclusive and self.processes is False:
            raise ValueError("An exclusive job must be stoppable at any moment, so it cannot have processes=False.")

        def register(function: Function) -> Function:
            chosen = function.__name__ if name is None or callable(name) else name
            try:
                check_identifier(chosen, "job's name")
            except Refused as refusal:
                raise ValueError(str(refusal)) from None
            if chosen in self.jobs:
                raise ValueError(f"The worker already has a job {chosen!r}.")
            self.jobs[chosen] = JobFunction(function, exclusive)
            return function

        return register(name) if callable(name) else register

    def dbt(
        self,
        name: str,
        *,
        project_dir: str | Path,
        profiles_dir: str | Path | None = None,
        profile: str | None = None,
        target: str | None = None,
        executable: str | Path | None = None,
        env: Mapping[str, str] | None = None,
        commands: Sequence[str | Sequence[str]] = (),
        allowed_env: Sequence[str] = (),
        allowed_flags: Sequence[str] = (),
    ) -> None:
        """Offer a dbt project to the dbt tasks that have `worker: <name>`.

        :param target: The only target that runs. Without it, a task may name any of the profile's.
        :param env: Added to dbt's environment.
        :param commands: How a task's `command` may begin, such as `"run-operation grant_select"`. None by default.
        :param allowed_env: What a task's `env` may set besides the variables that only the project's code reads. A
            name may have `*`.
        :param allowed_flags: Flags that a task may give besides those that name no file and bring no code.
        """
        # Imported here because most workers have no dbt project.
        from dagwright.dbt.project import Project
        from dagwright.dbt.run.job import DbtJob
        from dagwright.dbt.run.permissions import Permissions
        from dagwright.dbt.run.wire import job_name, read_request

        project = Project(
            Path(project_dir).absolute(),
            profiles_dir=Path(profiles_dir).absolute() if profiles_dir else None,
            profile=profile,
            target=target,
            executable=str(executable) if executable else None,
        )
        job = DbtJob(project, env or {}, Permissions(env or {}, commands, allowed_env, allowed_flags))

        @self.job(job_name(name), exclusive=True)
        def run_dbt(request: dict[str, Any], bulk: str) -> None:
            job.run(read_request(request, bulk), current_job().emit, current_job().deliveries)

    def run(self, request_queue: str, result_queue: str, *, store_url: str | None = None) -> None:
        """Serve until `stop` or, in the main thread, SIGTERM or SIGINT. Raises `Refused` for an unusable queue.

        `store_url` is Airflow's, as this machine knows it. It replaces the one that a request names.
        """
        if not self.jobs:
            raise ValueError("The worker has no jobs. Register some with @worker.job.")
        if request_queue == result_queue:
            raise ValueError("Requests and results need separate queues.")
        if self.concurrency < 1 or not 1 <= self.visibility <= LONGEST_HIDE_SECONDS:
            raise ValueError(f"Concurrency must be at least 1, and visibility 1 to {LONGEST_HIDE_SECONDS} seconds.")
        if self.max_deliveries < 1:
            raise ValueError("max_deliveries must be at least 1.")
        options = Options(
            self.concurrency,
            self.visibility,
            self.max_deliveries,
            _store_opener(store_url or os.environ.get("AIRFLOW__DAGWRIGHT__STORE_URL", "").strip()),
            check_url(request_queue).carries_cancellations,
        )
        try:
            asyncio.run(self._serve(self._runner(), request_queue, result_queue, options))
        finally:
            self._stop, self._stop_wanted = None, False

    def stop(self) -> None:
        """From any thread: finish the running jobs, then end `run`. Called again, hand those jobs back instead."""
        self._stop_wanted = True
        if stop := self._stop:
            # The run may have ended, and closed its loop, just now.
            with contextlib.suppress(RuntimeError):
                stop()

    def _runner(self) -> Runner:
        if self.processes is False or (self.processes is None and os.name != "posix"):
            return Threads(self.jobs)
        from dagwright.worker.processes import Processes  # Not at the top: it needs Unix.

        # If this worker dies, its jobs end well before their requests can be delivered again.
        grace = min(GRACE_SECONDS, self.visibility / 3)
        return Processes(self.jobs, self.import_path, self.concurrency, grace, always=bool(self.processes))

    async def _serve(self, runner: Runner, request_queue: str, result_queue: str, options: Options) -> None:
        try:
            server = Server(self.jobs, runner, open_queue(request_queue), open_queue(result_queue), options)
            loop = asyncio.get_running_loop()
            self._stop = lambda: loop.call_soon_threadsafe(server.stop)
            if self._stop_wanted:
                return
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGTERM, signal.SIGINT):
                    loop.add_signal_handler(number, server.stop)
            log.info("Serving %s from %s", ", ".join(self.jobs), public_url(request_queue))
            await server.serve()
        finally:
            await runner.close()


def _store_opener(own_url: str) -> Callable[[str], Store]:
    key = os.environ.get(STORE_KEY_VARIABLE, "").strip()
    if key:
        fernet_of(key)  # A wrong key is reported now, not at the first large job.

    @lru_cache(maxsize=16)
    def store_of(url: str) -> Store:
        return Store(own_url or url, key, is_trusted=bool(own_url))

    return store_of
