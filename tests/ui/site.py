"""A real Airflow under a URL prefix, with users who may see different things, after it has run a few partitions."""

import json
import time
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path

import httpx

from dagwright.offload.settings import queue_environment
from tests.language.conftest import Folder
from tests.support.cluster import Cluster
from tests.support.processes import wait_for
from tests.ui.stored import job_entries, record, stray_entry
from tests.worker.running import running_worker

ROOT = Path(__file__).parents[2]
PREFIX = "/team/airflow"
ROLES = {"admin": "admin", "operator": "op"} | dict.fromkeys(
    ("shop", "auditor", "analyst", "lister", "newcomer"), "viewer"
)
MARKUP = "<img src=x onerror=document.title=1>[red]"
WAREHOUSE_PASSWORD = "connection-password"
SECRETS = (WAREHOUSE_PASSWORD, "request-key", "result-token", "url-password", "yaml-password", "path-token")

TODAY = datetime.now(timezone.utc).date()
DONE, FAILED, MISSED, WAITING = (str(TODAY - timedelta(days=ago)) for ago in (5, 4, 3, 2))
# The missed partition's time ran out an hour ago, so the next one has 23 hours left.
PATIENCE = int(time.time() - datetime.fromisoformat(f"{WAITING}T01:00+00:00").timestamp())

ORDERS = f"""
    orders:
      schedule:
        type: arrival
        value:
          path: "landing/{{{{ ds }}}}/*.csv"
          start: {DONE}
          end: {WAITING}
          settle: 0
          give_up_after: {PATIENCE}
      tasks:
        - task_id: score
          offload: score
          data: {{day: "{{{{ ds }}}}", note: "{MARKUP}", api_key: request-key}}
"""
PAYROLL = f"""
    payroll:
      schedule: "@once"
      start_date: 2026-01-01
      tasks:
        - {{task_id: pay, offload: pay, queue_url: "sqlite:///HOME/queues.db#unserved", expand: {{data: [1, 2]}}}}
        - {{task_id: note, operator: EMPTY}}
    salaries:
      is_paused_upon_creation: true
      timezone: Asia/Tokyo
      schedule:
        type: arrival
        value: {{path: "<b>/{{{{ ts_nodash }}}}&token=path-token", every: hour, start: {TODAY - timedelta(days=10)}}}
      tasks: [{{task_id: t, operator: EMPTY}}]
"""
SHARED = f"""
    shared_shop: {{tasks: [{{task_id: t, operator: EMPTY}}]}}
    shared_payroll: {{tasks: [{{task_id: t, operator: EMPTY}}]}}
    shared_bad:
      tasks: [{{task_id: t, operator: EMPTY, retrys: "{MARKUP}"}}]
"""
PRIVATE = """
    private: {tasks: [{task_id: t, operator: EMPTY}]}
    private_bad:
      tasks:
        - task_id: t
          operator: EMPTY
          password: yaml-password
"""


class Site:
    def __init__(self, home, database_url):
        bundles = [
            {"name": "dags-folder", "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {}},
            {"name": "yaml", "classpath": "dagwright.YamlBundle", "kwargs": {"path": f"{home}/yaml"}},
        ]
        env = queue_environment(home, {}) | {
            "PYTHONPATH": str(ROOT),
            "AIRFLOW__CORE__AUTH_MANAGER": "tests.ui.restricted.RestrictedAuthManager",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "false",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in ROLES.items()),
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(home / "bundles"),
            "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
        }
        self.airflow = Cluster(home, database_url, env)
        self.url = self.airflow.env["AIRFLOW__API__BASE_URL"] = self.airflow.url + PREFIX
        self.airflow.env["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"] = f"{self.url}/execution/"
        self._tokens = {}
        (home / "passwords.json").write_text(json.dumps({name: f"{name}-login" for name in ROLES}))
        bundled, loaded = Folder(home / "yaml"), Folder(self.airflow.dags)
        bundled.write("orders.yml", ORDERS)
        bundled.write("payroll.yml", PAYROLL.replace("HOME", str(home)))
        bundled.write("team/shared.yml", SHARED)
        bundled.write("private.yml", PRIVATE)
        bundled.write("torn.yml", "torn:\n  tasks: [\n")
        for day in (DONE, FAILED):
            bundled.write(f"landing/{day}/a.csv", "1\n")
        loaded.write("loaded.yml", "loaded:\n  tasks: [{task_id: t, operator: EMPTY, dependencies: [nobody]}]\n")
        loaded.write("load.py", "# airflow\nfrom dagwright import load_yaml_dags\nload_yaml_dags(globals())\n")
        loaded.write("unrelated.py", "# airflow dag\nraise ValueError('no YAML here')\n")

    @contextmanager
    def running(self):
        """Yields with only the API server left, so that nothing changes under a test."""
        secrets = {"BAD_DAY": FAILED, "WAREHOUSE_PASSWORD": WAREHOUSE_PASSWORD}
        with self.airflow:
            with running_worker("tests.ui.jobs:worker", self.airflow.env | secrets, cwd=ROOT):
                connection = {"connection_id": "warehouse", "conn_type": "generic", "password": WAREHOUSE_PASSWORD}
                self.request("POST", "/api/v2/connections", json=connection).raise_for_status()
                wait_for(self._has_settled, "two runs, two jobs in flight and the problems")
            for name in ("scheduler", "triggerer", "dag-processor"):
                self.airflow.kill(name)
            stray = stray_entry("stray", "It is not JSON.", MARKUP)
            old = (("private", "old", "t", index) for index in range(30))
            record(self.airflow, [stray, *(e for task in old for e in job_entries("old", task, {}, age=7200, took=1))])
            yield self

    def _has_settled(self):
        return self.airflow.sql(f"""
            select 1 where (select count(*) from dag_run where dag_id = 'orders' and end_date is not null) = 2
            and (select count(*) from import_error) = 4
            and exists (select 1 from dag_tag where name = 'dagwright-problems')
            and exists (select 1 from asset_state_store where key = 'cursor' and value ~ '"missed": ?"[^"]')
            and exists (select 1 from asset_state_store where key = 'report' and value like '%landing/{WAITING}%')
            and (select count(*) from asset_state_store, regexp_matches(value, '#unserved', 'g')) >= 2
        """)

    def token(self, user):
        if user not in self._tokens:
            answer = httpx.post(
                f"{self.url}/auth/token", json={"username": user, "password": f"{user}-login"}, timeout=120
            )
            self._tokens[user] = answer.raise_for_status().json()["access_token"]
        return self._tokens[user]

    def request(self, method, path, user="admin", **options):
        headers = {"Authorization": f"Bearer {self.token(user)}"} if user else {}
        return httpx.request(method, self.url + path, headers=headers, timeout=120, **options)

    def section(self, name, user="admin", **view):
        return self.request("GET", f"/dagwright/{name}", user, params=view).raise_for_status().text
