"""Airflow, two workers and the repository that they run from, under a supervisor that restarts what has died."""

import contextlib
import shutil

import psutil

from benchmarks.soak.installation import run
from dagwright.local.home import SERVICES
from tests.support.cluster import Cluster
from tests.support.processes import is_listening, spawn

AIRFLOW = ("api-server", "dag-processor", "triggerer", "triggerer:2", "scheduler")
WORKERS = ("worker", "worker:2")

# Airflow's defaults take five minutes to notice a lost task, and offloading keeps a day of history.
_SETTINGS = {
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
    "AIRFLOW__CORE__FERNET_KEY": "A" * 43 + "=",
    "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    "AIRFLOW__CORE__PARALLELISM": "10",
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "150",
    "AIRFLOW__DAGWRIGHT__HISTORY_SECS": "10",
    "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "5",
    "AIRFLOW__SCHEDULER__PARSING_CLEANUP_INTERVAL": "5",
    "AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD": "20",
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "60",
    "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT": "90",
    "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL": "10",
    "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "20",
}


class Deployment(Cluster):
    def __init__(self, home, database_url, installation, env):
        self.installation, self.database_url = installation, database_url
        self.checkout, self.repository = home / "checkout", home / "repository"
        folders = {"TMPDIR": "tmp", "XDG_CACHE_HOME": "cache", "AIRFLOW__DAGWRIGHT__STORE_URL": "store"}
        for name in folders.values():
            (home / name).mkdir()
        env = env | _SETTINGS | {name: str(home / folder) for name, folder in folders.items()}
        env |= {"SOAK_HOME": str(home), "AIRFLOW__CORE__DAGS_FOLDER": str(self.checkout / "dags")}
        super().__init__(home, database_url, env, services=())
        self.env["PATH"] = f"{installation.bin}:{self.env['PATH']}"
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        run("git", "init", self.repository)
        run("git", "init", self.checkout)

    def __exit__(self, *details):
        super().__exit__(*details)
        for process in self.own_processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def own_processes(self):
        """All that this deployment has started, orphans included."""
        found = psutil.process_iter(["environ", "cmdline"])
        return [each for each in found if (each.info["environ"] or {}).get("SOAK_HOME") == str(self.home)]

    def start(self, name):
        service, programs = name.partition(":")[0], self.installation.bin
        if service == "worker":
            command, folder = [programs / "dagwright", "worker", "jobs:worker"], self.checkout / "dags"
        else:
            command, folder = [programs / "airflow", service, *SERVICES[service]], self.home
        self.processes[name] = spawn(command, self.home / f"{name}.log", self.env, cwd=folder)

    def revive(self):
        """Returns those that have died by themselves."""
        died = [name for name, process in self.processes.items() if process.poll() is not None]
        for name in died:
            self.kill(name)
        for name in (*AIRFLOW, *WORKERS):
            if name not in self.processes and (name != "scheduler" or is_listening(self.port)):
                self.start(name)
        return died

    def dagwright(self, *arguments):
        return run(self.installation.bin / "dagwright", *arguments, env=self.env, cwd=self.repository)

    def commit(self, message):
        """Prepare dbt's graph, commit, and pull that into the folder that Airflow and the workers run from."""
        env = self.env | {"AIRFLOW__CORE__DAGS_FOLDER": str(self.repository / "dags")}
        run(self.installation.bin / "dagwright", "dbt", "prepare", "dags", env=env, cwd=self.repository)
        for folder in self.repository.rglob("__pycache__"):
            shutil.rmtree(folder)
        run("git", "add", "--all", "--force", cwd=self.repository)
        settings = ["-c", "user.name=soak", "-c", "user.email=soak@example.com", "-c", "commit.gpgsign=false"]
        run("git", *settings, "commit", "--allow-empty", "--message", message, cwd=self.repository)
        run("git", "pull", "--ff-only", self.repository, cwd=self.checkout)
