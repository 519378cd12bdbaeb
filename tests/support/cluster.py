import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import httpx
import sqlalchemy

from dagwright.local.home import SERVICES
from tests.support.processes import free_port, is_listening, kill_tree, spawn, wait_for

AIRFLOW = Path(sys.executable).with_name("airflow")
# The API server shares the cores with what is tested.
POLL = 0.5


class Cluster:
    """A real Airflow with LocalExecutor. Write files into `dags`, then enter it.

    A service's name may carry a suffix, as in `triggerer:2`, to run a second one.
    """

    def __init__(self, home, database_url, env=None, services=tuple(SERVICES)):
        self.home = Path(home)
        self.dags = self.home / "dags"
        self.dags.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes = {}
        self._services = services
        self._database = sqlalchemy.create_engine(database_url.replace("postgresql:", "postgresql+psycopg2:"))
        self._client = None
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")} | {
            "PATH": f"{AIRFLOW.parent}{os.pathsep}{os.environ['PATH']}",
            "DO_NOT_TRACK": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API_AUTH__JWT_SECRET": "test" * 16,
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__PARALLELISM": "4",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
            "AIRFLOW__DAG_FACTORY__ENABLE_TELEMETRY": "false",
            "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "3",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": self._database.url.render_as_string(hide_password=False),
            **(env or {}),
        }

    def __enter__(self):
        self.airflow("db", "migrate")
        try:
            # A task that starts before the API server answers fails.
            for name in sorted(self._services, key=lambda each: each == "scheduler"):
                if name == "scheduler":
                    self._wait_for_api()
                self.start(name)
            self._wait_for_api()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)
        self._database.dispose()

    def _wait_for_api(self):
        if "api-server" in self._services:
            wait_for(lambda: is_listening(self.port), "the API server")

    def start(self, name):
        service = name.partition(":")[0]
        self.processes[name] = spawn([AIRFLOW, service, *SERVICES[service]], self.home / f"{name}.log", self.env)

    def kill(self, name):
        kill_tree(self.processes.pop(name))

    def airflow(self, *arguments):
        done = subprocess.run([AIRFLOW, *arguments], env=self.env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def sql(self, statement, **parameters):
        """For what the API does not show. Airflow's tables change between versions."""
        with self._database.begin() as connection:
            result = connection.execute(sqlalchemy.text(statement), parameters)
            return result.all() if result.returns_rows else []

    def token(self):
        return httpx.get(f"{self.url}/auth/token", timeout=120).json()["access_token"]

    def request(self, method, path, body=None, **query):
        if self._client is None:
            headers = {"Authorization": f"Bearer {self.token()}", "Connection": "close"}
            self._client = httpx.Client(base_url=f"{self.url}/api/v2", headers=headers, timeout=120)
        return self._client.request(method, path, json=body, params=query or None)

    def api(self, method, path, body=None, **query):
        response = self.request(method, path, body, **query)
        assert response.is_success, f"{response.status_code}: {response.text}"
        return response.json() if response.content else None

    def listed(self, path, key, **query):
        """All pages of a collection."""
        items = []
        while True:
            page = self.api("GET", path, limit=100, offset=len(items), **query)
            items += page[key]
            if len(items) >= page["total_entries"] or not page[key]:
                return items

    def wait_for_dag(self, dag_id):
        def is_parsed():
            response = self.request("GET", f"/dags/{dag_id}")
            return response.is_success and not response.json()["is_stale"]

        try:
            wait_for(is_parsed, f"DAG {dag_id}", interval=POLL)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; import errors: {self.import_errors()}") from None

    def import_errors(self):
        return {each["filename"]: each["stack_trace"] for each in self.listed("/importErrors", "import_errors")}

    def trigger(self, dag_id, **body):
        self.wait_for_dag(dag_id)
        return self.api("POST", f"/dags/{dag_id}/dagRuns", {"logical_date": None, **body})["dag_run_id"]

    def dag_runs(self, dag_id, **query):
        """In the order in which they were made. The DAG id `~` stands for all DAGs."""
        return self.listed(f"/dags/{dag_id}/dagRuns", "dag_runs", order_by="id", **query)

    def run_state(self, dag_id, run_id):
        """None if there is no such run."""
        response = self.request("GET", f"/dags/{dag_id}/dagRuns/{quote(run_id)}")
        return response.json()["state"] if response.is_success else None

    def wait_for_run(self, dag_id, run_id, timeout=300):
        """Return the run's final state."""

        def final_state():
            return (state := self.run_state(dag_id, run_id)) in ("success", "failed") and state

        try:
            return wait_for(final_state, f"a run of {dag_id}", timeout, POLL)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; tasks: {self.task_states(dag_id, run_id)}") from None

    def task_instances(self, dag_id, run_id="~", **query):
        return self.listed(
            f"/dags/{dag_id}/dagRuns/{quote(run_id)}/taskInstances", "task_instances", order_by="id", **query
        )

    def task_states(self, dag_id, run_id):
        """States by task id, which is `id[index]` for a mapped task."""
        return {
            each["task_id"] + (f"[{each['map_index']}]" if each["map_index"] >= 0 else ""): each["state"]
            for each in self.task_instances(dag_id, run_id)
        }

    def xcom(self, dag_id, run_id, task_id, key="return_value", map_index=-1):
        path = f"/dags/{dag_id}/dagRuns/{quote(run_id)}/taskInstances/{task_id}/xcomEntries/{key}"
        return self.api("GET", path, map_index=map_index)["value"]

    def task_log(self, dag_id, run_id, task_id):
        """The messages of every try, from the worker and the triggerer."""
        folder = self.home / "logs" / f"dag_id={dag_id}" / f"run_id={run_id}" / f"task_id={task_id}"
        records = [json.loads(line) for log in sorted(folder.rglob("*.log")) for line in log.read_text().splitlines()]
        return "\n".join(f"{record.get('event')} {record.get('error_detail', '')}".rstrip() for record in records)
