"""One `dagwright run`, from the command's side: its Airflow home, its processes, their events and the task logs."""

import contextlib
import itertools
import re
import signal
import tempfile
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from dagwright.language.parse.discovery import project_folder
from dagwright.language.problems import Problem
from dagwright.local.home import (
    NO_IMPORT_LIMIT,
    HomeError,
    kept_home,
    private_home,
    project_environment,
    with_import_path,
)
from dagwright.local.processes import Children
from dagwright.offload.settings import queue_environment

LOG_FORMAT = "<<%(name)s %(levelname)s>> %(message)s"

_RECORD = re.compile(r"<<(?P<logger>\S*) (?P<level>\w+)>> ?(?P<message>.*)")
_ROUTINE_MESSAGE = re.compile(
    r"\[DAG TEST\]|::(end)?group::|Pushing xcom|Exporting env vars: |"
    r"Tmp dir root location|Done\. Returned value was: None|Output:$"
)
_PACKAGE = re.escape(str(Path(__file__).parent.parent))
_LIBRARY_FRAME = re.compile(rf'  File "(<template>|(.*-packages/(airflow|jinja2)|{_PACKAGE})/.*)", line \d+')


@dataclass
class Request:
    file: Path
    root: Path
    dag_id: str | None = None
    date: str | None = None
    partition: str | None = None
    conf: dict[str, Any] = field(default_factory=dict)
    tasks: Sequence[str] = ()
    first: Sequence[str] = ()
    last: Sequence[str] = ()
    shown: Sequence[str] = ()
    """The tasks whose logs are wanted."""
    env: str | None = None
    keep: bool = False
    callbacks: bool = True
    can_offload: bool = False
    """Whether anybody could answer an offloaded job."""
    is_command: bool = True
    """Or it comes from `dagwright.testing`."""

    def option(self, name: str) -> str:
        """As the user writes it."""
        return f"--{name}" if self.is_command else f"`{name}_task`" if name in ("from", "to") else f"`{name}`"


@dataclass
class Loaded:
    """A file was read, with these environment variables expanded in it."""

    problems: list[Problem]
    variables: dict[str, str]


@dataclass
class Shown:
    """The tasks whose logs are printed even if they succeed."""

    task_ids: set[str]


@dataclass
class Note:
    text: str


@dataclass
class Failure:
    """Something failed outside any task."""

    text: str
    is_wrong_call: bool = False


@dataclass
class RunStarted:
    dag_id: str
    date: str
    task_ids: list[str]
    left_out: int = 0
    is_kept: bool = False


@dataclass
class TaskChanged:
    task: str
    state: str
    log: Path
    secrets: list[str] = field(default_factory=list, repr=False)
    """What Airflow would mask in the log on a scheduler. Here it does not filter what a task prints."""


@dataclass
class RunEnded:
    state: str
    tasks: dict[str, str]


Event = Loaded | Shown | Note | Failure | RunStarted | TaskChanged | RunEnded


def run_events(request: Request, worker: str | None) -> Generator[Event, None, None]:
    """Close the iterator to stop whatever still runs."""
    if not request.keep:
        yield from _events(request, worker, None)
        return
    try:
        with private_home(kept_home(project_folder(request.root), request.env)) as home:
            yield from _events(request, worker, home)
    except HomeError as error:
        yield Failure(str(error))


def run_environment(scratch: Path, home: Path, root: Path, env: str | None) -> tuple[dict[str, str], bool]:
    """And whether it names queues of the user's, which somebody may serve."""
    environment = project_environment(home, root, env) | NO_IMPORT_LIMIT
    # A kept database must take in an edit at once.
    environment["AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL"] = "0"
    # No job that an interrupted call left behind is to run in the next.
    queues = queue_environment(scratch, environment)
    return environment | queues, not any(str(scratch) in each for each in queues.values())


def _events(request: Request, worker: str | None, home: Path | None) -> Generator[Event, None, None]:
    scratch = Path(tempfile.mkdtemp(prefix="dagwright-run-"))
    ours, theirs = Pipe()
    with ours, Children(scratch, is_temporary=True) as children:
        environment, has_queues = run_environment(scratch, home or scratch, request.root, request.env)
        environment["AIRFLOW__LOGGING__LOG_FORMAT"] = LOG_FORMAT
        if worker:
            children.start_worker(worker, with_import_path(environment, request.root))
        with theirs:
            number = theirs.fileno()
            program = ("dagwright.local.run_process", str(number), str(scratch))
            children.start("airflow", *program, env=environment, collects=False, pass_fds=[number])
        event = None
        with contextlib.suppress(EOFError, ConnectionError):
            ours.send(replace(request, can_offload=bool(worker) or has_queues))
            # A process that a task forked could hold the pipe open after Airflow has gone.
            while not children.has_ended("airflow") or ours.poll():
                if children.has_ended("worker"):
                    is_wrong_call = children.processes["worker"].returncode == 2
                    yield Failure(f"The worker stopped:\n{children.log_tail('worker')}", is_wrong_call)
                    return
                if ours.poll(0.2):
                    if (event := ours.recv()) is None:
                        return
                    yield event
        yield _crash(children, event)


def _crash(children: Children, last: Event | None) -> Failure:
    code = children.processes["airflow"].wait()
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    if isinstance(last, TaskChanged) and last.state == "running":
        return Failure(f"The process ended in the task {last.task!r} ({cause}):\n{read_log(last.log)}")
    return Failure(f"Airflow stopped unexpectedly ({cause}):\n{children.log_tail('airflow')}")


def read_log(path: Path) -> str:
    """A task's log without Airflow's routine lines, or its and Dagwright's frames in a traceback."""
    lines: list[str] = []
    is_hidden_frame = False
    for line in path.read_text(encoding="utf-8", errors="replace").splitlines():
        is_hidden_frame = bool(_LIBRARY_FRAME.match(line)) or (is_hidden_frame and line.startswith("    "))
        if record := _RECORD.search(line):
            # What the task printed without ending its line stands before the record.
            lines += filter(None, [line[: record.start()], _worth_showing(record)])
        elif not is_hidden_frame:
            lines.append(line)
    # A traceback that lay wholly inside libraries has left only its heading.
    shown = [
        line
        for line, following in itertools.pairwise([*lines, ""])
        if not line.startswith("Traceback (most recent") or following.startswith("  ")
    ]
    return "\n".join(shown).rstrip()


def _worth_showing(record: re.Match[str]) -> str | None:
    level, logger, message = record["level"].lower(), record["logger"], record["message"].rstrip()
    is_routine = level in ("debug", "info")
    is_airflows = logger.startswith(("airflow.", "httpx", "alembic")) and not logger.startswith("airflow.task")
    if _ROUTINE_MESSAGE.match(message) or (is_routine and is_airflows):
        return None
    return message if is_routine else f"{level}: {message}"
