"""One `dagwright dev`: Airflow's servers for a project, and perhaps a worker."""

import http.client
import json
import secrets
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from dagwright.language.parse.discovery import find_files, has_loader, project_folder
from dagwright.language.problems import ProblemReport
from dagwright.local import home
from dagwright.local.home import dev_home, project_environment, with_import_path
from dagwright.local.processes import Children
from dagwright.local.settings import FILE_NAME
from dagwright.offload.settings import queue_environment

_USUAL_PORTS = range(8080, 8100)
_PAUSE_SECONDS = 0.5


class CannotServe(Exception):
    pass


class DevServer:
    def __init__(
        self, root: Path, port: int | None, worker: str | None, env: str | None, echo: Callable[[str], None]
    ) -> None:
        self.root = root
        self.project = project_folder(root)
        self.home = dev_home(self.project)
        self.port = _choose_port(port)
        self.worker = worker
        self.echo = echo
        self.children = Children(self.home / "logs")
        environment = with_import_path(project_environment(self.home, root, env), root)
        environment |= home.server_settings(self.home, root, self.port, has_loader(root))
        self.environment = environment | queue_environment(self.home, environment)

    def serve(self) -> None:
        """Until interrupted, or until a server stops."""
        with home.private_home(self.home), self.children:
            self.children.logs.mkdir(exist_ok=True)
            self.echo("Starting Airflow, which takes about 20 seconds...")
            password, settings = self._password(), _change_times([self.project / FILE_NAME])
            if failure := self._run("migrate", "airflow", "db", "migrate") or self._apply_settings():
                raise CannotServe(failure)
            for name, arguments in home.SERVICES.items():
                # A task that starts before the API server answers fails.
                while name == "scheduler" and not self._health():
                    self._pause()
                self.children.start(name, "airflow", name, *arguments, env=self.environment)
            while not home.is_healthy(self._health()):
                self._pause()
            self.echo(f"Airflow is at http://{home.HOST}:{self.port}")
            if home.is_at_least(3, 3):
                self.echo(f"Partitions, jobs and problems: http://{home.HOST}:{self.port}/plugin/dagwright")
            self.echo(f"Log in as {home.USER} with the password {password}")
            self.echo(f"Edits show within seconds. Logs are in {self.children.logs}. Ctrl-C stops everything.")
            self._follow_edits(settings)

    def _follow_edits(self, settings: dict[Path, int]) -> None:
        """Airflow reads DAGs again by itself; the settings and the worker's code are ours to watch."""
        while True:
            code = self._code_change_times()
            if self.worker:
                self.children.start_worker(self.worker, self.environment, self.project)
            while self._code_change_times() == code:
                self._pause()
                if self.children.has_ended("worker"):
                    self.children.stop("worker")
                    self.echo(f"The worker stopped, until you edit its code:\n{self.children.log_tail('worker')}")
                if settings != (settings := _change_times([self.project / FILE_NAME])):
                    self.echo(self._apply_settings() or f"Applied {FILE_NAME}.")
            self.children.stop("worker")
            self.echo("Restarting the worker.")

    def _code_change_times(self) -> dict[Path, int]:
        return _change_times(find_files(self.project, ProblemReport(), [".py"])) if self.worker else {}

    def _pause(self) -> None:
        time.sleep(_PAUSE_SECONDS)
        for name in filter(self.children.has_ended, home.SERVICES):
            raise CannotServe(f"Airflow's {name} stopped:\n{self.children.log_tail(name)}")

    def _apply_settings(self) -> str | None:
        has_settings = (self.project / FILE_NAME).is_file()
        return self._run("settings", "dagwright.local.settings", str(self.project)) if has_settings else None

    def _run(self, name: str, module: str, *arguments: str) -> str | None:
        """Returns the output if it fails."""
        quiet = self.environment | {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}
        has_failed = self.children.start(name, module, *arguments, env=quiet).wait()
        self.children.stop(name)
        return (self.children.log_tail(name) or f"{module} failed.") if has_failed else None

    def _password(self) -> str:
        file = self.home / home.PASSWORDS_FILE
        if not file.exists():
            file.write_text(json.dumps({home.USER: secrets.token_hex(8)}), encoding="utf-8")
        return str(json.loads(file.read_text(encoding="utf-8"))[home.USER])

    def _health(self) -> dict[str, dict[str, object]]:
        # Not urllib, which would ask the environment's proxy.
        try:
            with closing(http.client.HTTPConnection(home.HOST, self.port, timeout=5)) as connection:
                connection.request("GET", home.HEALTH_PATH)
                return dict(json.load(connection.getresponse()))
        except (OSError, ValueError, http.client.HTTPException):
            return {}


def _change_times(files: Iterable[Path]) -> dict[Path, int]:
    times = {}
    for file in files:
        with suppress(OSError):
            times[file] = file.stat().st_mtime_ns
    return times


def _choose_port(wanted: int | None) -> int:
    for port in _USUAL_PORTS if wanted is None else [wanted]:
        with suppress(OSError), socket.create_server((home.HOST, port)):
            return port
    raise CannotServe(f"Port {wanted or _USUAL_PORTS[0]} cannot be used. Choose another with --port.")
