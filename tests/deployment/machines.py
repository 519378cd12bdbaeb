"""An Airflow whose every service is as if on a machine of its own, and a Dagwright worker on another."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import httpx
from cryptography.fernet import Fernet

from dagwright.local.home import IMPORTER_SETTING, IMPORTERS, SERVICES
from tests.deployment.project import BUCKET, Repository
from tests.support.cluster import Cluster
from tests.support.mariadb import MariaDB
from tests.support.processes import spawn

ENVIRONMENTS = Path(__file__).parents[2] / ".venvs"
CELERY_WORKERS = ("celery-1", "celery-2")
TRIGGERERS = ("triggerer-1", "triggerer-2")
SCHEDULERS = ("scheduler-1", "scheduler-2")
WORKER = "dagwright-worker"
# Airflow's log servers listen on every interface, so none runs, and tasks' logs go to S3.
_CELERY = ["celery", "worker", "--skip-serve-logs", "--concurrency", "3", "--celery-hostname"]


class Deployment(Cluster):
    """Each machine has a folder in `home`, which is its home, its AIRFLOW_HOME and its working directory."""

    def __init__(self, home, version, database, redis, storage):
        is_mariadb = isinstance(database, MariaDB)
        url = database.url if is_mariadb else database.create_database()
        super().__init__(home, url, services=["api-server"])
        self.dags.rmdir()
        self.version, self.storage, self.password = version, storage, secrets.token_hex(8)
        self.repository = Repository(self.home / "repository", self._bare("ci"), has_importer=version != "3.3")
        self.worker_project = self.home / WORKER / "shop"
        self._queues = _settings(
            DAGWRIGHT__REQUEST_QUEUE_URL=redis.create(),
            DAGWRIGHT__RESULT_QUEUE_URL=redis.create(),
            DAGWRIGHT__STORE_URL=f"s3://{BUCKET}/offload",
        )
        bundle = {
            "name": "shop",
            "classpath": "airflow.providers.git.bundles.git.GitDagBundle",
            "kwargs": {"git_conn_id": "shop", "tracking_ref": "main", "subdir": "dags", "refresh_interval": 10},
        }
        self._everywhere = self._queues | _settings(
            API__BASE_URL=self.url,
            CELERY__BROKER_URL=redis.url.removesuffix("0") + "1",
            CELERY__RESULT_BACKEND=redis.url.removesuffix("0") + "2",
            COMMON_IO__XCOM_OBJECTSTORAGE_PATH=f"s3://aws_default@{BUCKET}/xcom",
            COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD="0",
            CORE__AUTH_MANAGER="airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
            CORE__EXECUTION_API_SERVER_URL=f"{self.url}/execution/",
            CORE__EXECUTOR="CeleryExecutor",
            CORE__FERNET_KEY=Fernet.generate_key().decode(),
            CORE__LOAD_EXAMPLES="false",
            CORE__XCOM_BACKEND="airflow.providers.common.io.xcom.backend.XComObjectStorageBackend",
            DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST=json.dumps([bundle]),
            LOGGING__REMOTE_BASE_LOG_FOLDER=f"s3://{BUCKET}/logs",
            LOGGING__REMOTE_LOG_CONN_ID="aws_default",
            LOGGING__REMOTE_LOGGING="true",
        )
        self._everywhere |= {IMPORTER_SETTING: IMPORTERS} if version != "3.3" else {}
        self._not_on_workers = _settings(
            API__PORT=str(self.port),
            API__SECRET_KEY=secrets.token_hex(32),
            API_AUTH__JWT_SECRET=secrets.token_hex(32),
            DATABASE__SQL_ALCHEMY_CONN=self.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"],
        )
        if is_mariadb:
            self._not_on_workers["PYTHONPATH"] = str(database.folder)
        if is_mariadb and version == "3.3":
            # This Airflow's upkeep of assets has a statement that MariaDB refuses, and the scheduler then exits.
            self._not_on_workers |= _settings(SCHEDULER__PARSING_CLEANUP_INTERVAL=str(10**7))

    def __enter__(self):
        self.storage.client("s3").create_bucket(Bucket=BUCKET)
        super().__enter__()
        try:
            self._set_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _set_up(self):
        names = ["-u", "admin", "-f", "An", "-l", "Admin", "-e", "admin@example.com"]
        self.airflow("users", "create", *names, "-r", "Admin", "-p", self.password)
        viewer = {"username": "viewer", "first_name": "A", "last_name": "Viewer", "email": "viewer@example.com"}
        viewer |= {"password": self.password, "roles": [{"name": "Viewer"}]}
        self.api("POST", f"{self.url}/auth/fab/v1/users", viewer)
        aws = {"conn_type": "aws", "login": "test", "password": "test"}
        extra = json.dumps({"endpoint_url": self.storage.url})
        self.api("POST", "/connections", {"connection_id": "aws_default", "extra": extra, **aws})
        git = {"connection_id": "shop", "conn_type": "git", "host": str(self.repository.folder)}
        self.api("POST", "/connections", git)
        # The tasks' API is built at its first request, for which a task would not wait on a busy machine.
        httpx.get(f"{self.url}/execution/health/ping", timeout=300)
        self.repository.clone(self.worker_project)
        for name in ("dag-processor", *CELERY_WORKERS, *TRIGGERERS, *SCHEDULERS, WORKER):
            self.start(name)

    def start(self, name):
        folder, service = self.home / name, name.rstrip("-12")
        if name == WORKER:
            command, folder = ["dagwright", "worker", "include.jobs:worker"], self.worker_project
        elif name in CELERY_WORKERS:
            command = ["airflow", *_CELERY, name]
        else:
            command = ["airflow", service, *SERVICES[service]]
        self.processes[name] = spawn(command, self.home / f"{name}.log", self.env_of(name), cwd=folder)

    def env_of(self, machine):
        """The machine `laptop` has Dagwright without Airflow, and no settings."""
        has_airflow = machine not in (WORKER, "laptop")
        programs = ENVIRONMENTS / f"deployment-{self.version if has_airflow else 'worker'}/bin"
        env = self._bare(machine) | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        if not has_airflow:
            return env | (self._queues if machine == WORKER else {})
        return env | self._everywhere | ({} if machine in CELERY_WORKERS else self._not_on_workers)

    def _bare(self, machine):
        home = self.home / machine
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        folders = {"HOME": str(home), "AIRFLOW_HOME": str(home), "TMPDIR": str(home / "tmp")}
        return self.storage.env | folders | {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}

    def run_on(self, machine, *command, **variables):
        env, folder = self.env_of(machine) | variables, self.home / machine
        done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def airflow(self, *arguments):
        return self.run_on("api-server", "airflow", *arguments)

    def token(self, user="admin"):
        login = {"username": user, "password": self.password}
        return httpx.post(f"{self.url}/auth/token", json=login, timeout=120).raise_for_status().json()["access_token"]

    def fetch_logs(self):
        """They would go with the S3 server."""
        s3 = self.storage.client("s3")
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix="logs/"):
            for key in (each["Key"] for each in page.get("Contents", ())):
                (self.home / key).parent.mkdir(parents=True, exist_ok=True)
                s3.download_file(BUCKET, key, self.home / key)

    def task_log(self, dag_id, run_id, task_id):
        lines = self.api("GET", f"/dags/{dag_id}/dagRuns/{run_id}/taskInstances/{task_id}/logs/1")["content"]
        return "\n".join(f"{line.get('event')} {line.get('error_detail', '')}".rstrip() for line in lines)


def _settings(**values):
    return {f"AIRFLOW__{name}": value for name, value in values.items()}
