import re
import signal

import httpx
import psutil
import pytest

from dagwright.compat.version import AIRFLOW
from tests.commands.conftest import DAGWRIGHT, dagwright
from tests.support.processes import free_port, is_alive, kill_tree, spawn, wait_for

pytestmark = pytest.mark.cluster

JOBS = """
    from dagwright.worker import Worker

    worker = Worker()

    @worker.job("greet")
    def greet(name: str): return f"Hello, {name}"
"""
DAG = """
    d:
      environments: {dev: {description: first}, prod: {}}
      tasks: {t: {offload: greet, data: {name: '{{ var.value.name }}'}}}
"""
SETTINGS = (
    "airflow:\n  variables: [{variable_name: name, variable_value: you}]\n  pools: [{pool_name: p, pool_slot: 3}]"
)


def test_dev_serves_a_project_follows_edits_and_stops(folder, tmp_path):
    folder.write("d.yml", DAG)
    folder.write("../include/jobs.py", JOBS)
    folder.write("../airflow_settings.yaml", SETTINGS)
    port, log = free_port(), tmp_path / "dev.log"
    dev = spawn(
        [DAGWRIGHT, "dev", "--env", "dev", "--port", port, "--worker", "include.jobs:worker"], log, cwd=tmp_path
    )

    def said(pattern):
        assert dev.poll() is None, log.read_text()
        return re.search(pattern, log.read_text())

    try:
        password = wait_for(lambda: said(r"password (\w+)"), "Airflow")[1]
        url = said(r"Airflow is at (\S+)")[1]
        family = psutil.Process(dev.pid).children(recursive=True)
        listening = [each for each in psutil.net_connections() if each.status == "LISTEN"]
        assert {each.laddr.ip for each in listening if each.pid in {one.pid for one in family}} == {"127.0.0.1"}
        assert httpx.get(f"{url}/api/v2/dags", timeout=60).status_code == 401
        token = httpx.post(f"{url}/auth/token", json={"username": "admin", "password": password}, timeout=60).json()
        headers = {"Authorization": f"Bearer {token['access_token']}", "Connection": "close"}
        api = httpx.Client(base_url=f"{url}/api/v2", headers=headers, timeout=60)
        assert api.get("/pools/p").json()["slots"] == 3
        assert "already running" in dagwright("dev", "--port", str(free_port()), cwd=tmp_path).stderr

        wait_for(lambda: api.get("/dags/d").is_success, "the DAG")
        assert api.get("/dags/d").json()["relative_fileloc"] == ("d.yml" if AIRFLOW >= (3, 4) else "d.yml.py")
        folder.write("d.yml", DAG.replace("first", "second"))
        folder.write("../include/jobs.py", JOBS.replace("Hello", "Goodbye"))
        folder.write("../airflow_settings.yaml", SETTINGS.replace("you", "all"))
        wait_for(lambda: api.get("/dags/d").json()["description"] == "second", "the edit")
        wait_for(lambda: said("Restarting the worker") and said("Applied airflow_settings"), "the other edits")

        api.patch("/dags/d", json={"is_paused": False})
        run = f"/dags/d/dagRuns/{api.post('/dags/d/dagRuns', json={'logical_date': None}).json()['dag_run_id']}"
        wait_for(lambda: api.get(run).json()["state"] in ("success", "failed"), "the run")
        assert api.get(f"{run}/taskInstances/t/xcomEntries/return_value").json()["value"] == "Goodbye, all"

        family = psutil.Process(dev.pid).children(recursive=True)
        dev.send_signal(signal.SIGINT)
        assert dev.wait(60) == 0
        wait_for(lambda: not any(map(is_alive, family)), "every process to end", timeout=30)
    finally:
        kill_tree(dev)
