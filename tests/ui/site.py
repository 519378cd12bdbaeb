"""A real Airflow under a URL prefix, with restricted users under FAB, after it has run a few partitions."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path

import httpx

from dagwright.offload.settings import queue_environment
from tests.dbt.support import write_files
from tests.language.conftest import Folder
from tests.support.cluster import Cluster
from tests.support.processes import free_port, wait_for
from tests.ui.stored import job_entries, record, stray_entry
from tests.ui.users import password
from tests.worker.running import running_worker

ROOT = Path(__file__).parents[2]
PREFIX = "/team/airflow"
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
      params:
        size: {{__type__: airflow.sdk.Param, default: 3, type: integer}}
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
        - {{task_id: train, offload: train, data: {{note: "{MARKUP}", api_key: request-key}}}}
        - {{task_id: note, operator: EMPTY}}
    salaries:
      is_paused_upon_creation: true
      timezone: Asia/Tokyo
      schedule:
        type: arrival
        value: {{path: "<b>/{{{{ ts_nodash }}}}&token=path-token", every: hour, start: {TODAY - timedelta(days=10)}}}
      tasks: [{{task_id: t, operator: EMPTY}}]
"""
# 95 hours, as the clocks go forward. The tests give it a past.
ARCHIVE = """
    archive:
      is_paused_upon_creation: true
      timezone: Europe/Berlin
      schedule: {type: arrival, value: {path: "/old/{{ ts }}", every: hour, start: 2026-03-27, end: 2026-03-30}}
      tasks: [{task_id: t, operator: EMPTY}]
"""
REPORT = f"""
    report:
      schedule: {{type: arrival, value: {{after: [orders, rates], start: {DONE}, end: {WAITING}, order: any}}}}
      tasks: [{{task_id: t, operator: EMPTY}}]
    rates:
      schedule: "0 0 * * *"
      start_date: {DONE}
      end_date: {WAITING}
      catchup: true
      tasks: [{{task_id: t, operator: EMPTY}}]
"""
WAREHOUSE = """
    warehouse:
      schedule: "@once"
      start_date: 2026-01-01
      tasks:
        - {task_id: docs, dbt: ../project, command: [docs, generate], artifacts: HOME/kept}
        - {task_id: build, dbt: ../project, dependencies: [docs]}
"""
PROJECT = {
    "dbt_project.yml": "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: HOME/shop.duckdb}}}\n",
    "models/sales.sql": "select 1 as id union all select 1",
    "models/totals.sql": "select count(*) as total from {{ ref('sales') }}",
    "models/schema.yml": (
        f"models: [{{name: sales, description: 'One row a sale. {WAREHOUSE_PASSWORD}', "
        "columns: [{name: id, data_tests: [unique, not_null]}]}]\n"
    ),
}
LOADED = "loaded:\n  tasks: [{task_id: t, operator: EMPTY, dependencies: [%s]}]\n"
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
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}",
            "PYTHONPATH": str(ROOT),
            "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
            # Some of dbt's summaries stay in the database, and some go to files.
            "AIRFLOW__CORE__XCOM_BACKEND": "airflow.providers.common.io.xcom.backend.XComObjectStorageBackend",
            "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": f"file://{home}/xcoms",
            "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "300",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "150",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "170",
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(home / "bundles"),
            "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
        }
        self.airflow = Cluster(home, database_url, env)
        self.url = self.airflow.env["AIRFLOW__API__BASE_URL"] = self.airflow.url + PREFIX
        self.airflow.env["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"] = f"{self.url}/execution/"
        self._tokens = {}
        write_files(home / "project", {name: text.replace("HOME", str(home)) for name, text in PROJECT.items()})
        bundled, loaded = Folder(home / "yaml"), Folder(self.airflow.dags)
        bundled.write("orders.yml", ORDERS)
        bundled.write("payroll.yml", PAYROLL.replace("HOME", str(home)))
        bundled.write("archive.yml", ARCHIVE)
        bundled.write("report.yml", REPORT)
        bundled.write("warehouse.yml", WAREHOUSE.replace("HOME", str(home)))
        bundled.write("team/shared.yml", SHARED)
        bundled.write("private.yml", PRIVATE)
        bundled.write("torn.yml", "torn:\n  tasks: [\n")
        for day in (DONE, FAILED):
            bundled.write(f"landing/{day}/a.csv", "1\n")
        loaded.write("loaded.yml", LOADED % "first_mistake")
        loaded.write("load.py", "# airflow\nfrom dagwright import load_yaml_dags\nload_yaml_dags(globals())\n")
        loaded.write("typo.py", "# airflow dag\nimport dagwright\ndagwright.load_yaml_dags(globals())\n(\n")
        loaded.write("unrelated.py", "# airflow dag\nraise ValueError('no YAML here')\n")

    @contextmanager
    def running(self):
        """Yields with only the API server left, so that nothing changes under a test."""
        secrets = {"BAD_DAY": FAILED, "WAREHOUSE_PASSWORD": WAREHOUSE_PASSWORD}
        with self.airflow:
            subprocess.run([sys.executable, "-m", "tests.ui.users"], env=self.airflow.env, check=True)
            with running_worker("tests.ui.jobs:worker", self.airflow.env | secrets, cwd=ROOT):
                connection = {"connection_id": "warehouse", "conn_type": "generic", "password": WAREHOUSE_PASSWORD}
                self.request("POST", "/api/v2/connections", json=connection).raise_for_status()
                wait_for(self.problem_runs, "the first mistake's failure", interval=1)
                Folder(self.airflow.dags).write("loaded.yml", LOADED % "second_mistake")
                (self.airflow.dags / "load.py").touch()
                wait_for(self._has_settled, "the runs, the jobs in flight and the problems", timeout=400, interval=1)
            for name in ("scheduler", "triggerer", "dag-processor"):
                self.airflow.kill(name)
            # Or the page would notice, some minutes into the tests, that nothing polls any more.
            self.airflow.sql(
                "update asset_state_store set value = cast(value as jsonb) || :later where key = 'report'",
                later=json.dumps({"looked_at": time.time() + 86400}),
            )
            stray = stray_entry("stray", "It is not JSON.", MARKUP)
            old = (("private", "old", "t", index) for index in range(30))
            record(self.airflow, [stray, *(e for task in old for e in job_entries("old", task, {}, age=7200, took=1))])
            yield self

    def problem_runs(self):
        query = "select run_id, run_after from dag_run where dag_id = 'dagwright_problems__load' and state = 'failed'"
        return self.airflow.sql(f"{query} order by id")

    def _has_settled(self):
        return self.problem_runs()[1:] and self.airflow.sql(f"""
            select 1 where (select count(*) from dag_run where dag_id = 'orders' and end_date is not null) = 2
            and (select count(*) from import_error) = 5
            and exists (select 1 from dag_run where dag_id = 'warehouse' and state = 'failed')
            and exists (select 1 from dag_run where dag_id = 'report' and state = 'success')
            and (select count(*) from dag_run where dag_id = 'rates' and state = 'success') = 4
            and exists (select 1 from asset_state_store where key = 'cursor' and value ~ '"missed": ?"[^"]')
            and exists (select 1 from asset_state_store where key = 'report' and value like '%landing/{WAITING}%')
            and (select count(*) from asset_state_store where key like 'live/job/%' and value like '%"waiting"%') = 2
            and exists (select 1 from asset_state_store where key like 'live/job/%' and value ~ '"progress": ?0.42')
            and not exists (select 1 from asset_state_store where key like 'ended/%')
        """)

    def token(self, user):
        if user not in self._tokens:
            answer = httpx.post(
                f"{self.url}/auth/token", json={"username": user, "password": password(user)}, timeout=120
            )
            self._tokens[user] = answer.raise_for_status().json()["access_token"]
        return self._tokens[user]

    def request(self, method, path, user="admin", **options):
        headers = {"Authorization": f"Bearer {self.token(user)}"} if user else {}
        return httpx.request(method, self.url + path, headers=headers, timeout=120, **options)

    def section(self, name, user="admin", **view):
        return self.request("GET", f"/dagwright/{name}", user, params=view).raise_for_status().text

    def act(self, action, dag_id, first, last=None, user="admin", **more):
        body = {"action": action, "dag_id": dag_id, "first": first, "last": last, **more}
        return self.request("POST", "/dagwright/api/act", user, json=body)

    def audit_log(self):
        """Our entries, as Airflow's API gives them."""
        found = self.request("GET", "/api/v2/eventLogs", params={"event_pattern": "dagwright%"}).raise_for_status()
        return [(e["event"], e["dag_id"], e["owner"], json.loads(e["extra"])) for e in found.json()["event_logs"]]
