"""The example, as `make demo` runs it and as a deployment would."""

import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from cryptography.fernet import Fernet

from dagwright.compat.version import AIRFLOW
from tests.secrets.planted import ENVIRONMENT, FILES, Search, secret
from tests.support.cluster import POLL, Cluster
from tests.support.processes import kill_tree, spawn, wait_for
from tests.support.shop import DAYS, copy_example, daily_clicks, daily_sales, expected_sales, orders_file


@pytest.fixture
def project(tmp_path):
    return copy_example(tmp_path / "shop")


def test_the_demo(project):
    done = subprocess.run([sys.executable, project / "demo.py"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    before, after = done.stdout.split("The late file arrives")
    assert ("Waiting for 2026-03-03" in before, "│ 2026-03-03" in before, "│ 2026-03-03" in after) == (
        True,
        False,
        True,
    )
    assert daily_sales(project) == expected_sales()


@pytest.mark.cluster
def test_on_a_scheduler_with_s3_sqs_and_planted_secrets(project, postgres, ministack):
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    s3, sqs = ministack.client("s3"), ministack.client("sqs")
    s3.create_bucket(Bucket="shop")
    pipeline = project / "dags/orders.yml"
    pipeline.write_text(pipeline.read_text().replace("../landing/", "s3://shop/"))
    queues = {
        f"AIRFLOW__DAGWRIGHT__{name.upper()}_QUEUE_URL": sqs.create_queue(QueueName=f"shop-{name}")["QueueUrl"]
        for name in ("request", "result")
    }

    def arrive(*days):
        for day in days:
            s3.upload_file(orders_file(day), "shop", f"orders_{day}.csv")

    def runs_once_ended(number):
        def ended():
            rows = sorted((each["dag_run_id"], each["state"]) for each in cluster.dag_runs("orders"))
            return sum(state in ("success", "failed") for _, state in rows) >= number and rows

        cluster.wait_for_dag("orders")
        return [(run_id[-10:], state) for run_id, state in wait_for(ended, f"{number} runs", 400, POLL)]

    arrive(*DAYS[:2], DAYS[3])
    settings = {"PYTHONPATH": str(project), "AIRFLOW__CORE__FERNET_KEY": Fernet.generate_key().decode()}
    cluster = Cluster(project, postgres.create_database(), ministack.env | queues | settings | ENVIRONMENT)
    workers_own = {name: value for name, value in cluster.env.items() if name not in ENVIRONMENT}
    command = [sys.executable, "-m", "dagwright.worker", "include.leaky:worker"]
    worker = spawn(command, project / "worker.log", workers_own | {"WORKER_TOKEN": secret("worker")}, cwd=project)
    try:
        with cluster, Search(cluster) as search:
            planted = start_planted_dags(cluster, postgres)
            assert runs_once_ended(3) == [(day, "success") for day in (*DAYS[:2], DAYS[3])]
            arrive(DAYS[2])
            assert runs_once_ended(4) == [(day, "success") for day in DAYS]
            assert [cluster.wait_for_run(*run) for run in planted.items()] == ["failed", "failed"]
            shown = pages_and_commands(cluster)
            search.tables()
    finally:
        kill_tree(worker)
    assert daily_sales(project) == expected_sales()

    for place, text in shown.items():
        search.text(place, text)
    for file in project.rglob("*"):
        if file.is_file() and str(name := file.relative_to(project)) not in FILES:
            search.text(f"file {name}", file.read_text(errors="replace"))
    # Later tasks need a result whole. docs/secrets.md says so.
    assert search.found == {(f"table {'xcom_v2' if AIRFLOW >= (3, 4) else 'xcom'}", "result")}, sorted(search.found)
    assert "'note': '***'" in (project / "scheduler.log").read_text()
    # Each route was really taken, and what is no secret stays readable.
    assert (shown["jobs"].count("ValueError: Refused ***") >= 5, "retrys" in shown["problems"]) == (True, True)
    assert "Refused *** or" in cluster.task_log("jobs", planted["jobs"], "callable")
    assert "'note': '***'" in cluster.task_log("jobs", planted["jobs"], "printed")
    assert "invalid input syntax" in cluster.task_log("models", planted["models"], "warehouse.refused")
    assert any("dbt" in each and "--log-format" in each for each in search.commands)


@pytest.mark.cluster
@pytest.mark.long
def test_a_late_correction_travels_from_the_hours_to_their_day_through_kills(project, postgres):
    def deliver(*arguments):
        subprocess.run([sys.executable, project / "include/clicks.py", *arguments], check=True)

    def kill_at(dag_id, runs):
        made = "select 1 from dag_run where dag_id = :dag_id"
        wait_for(lambda: len(cluster.sql(made, dag_id=dag_id)) >= runs, f"{runs} runs of {dag_id}", interval=0.05)
        for name in ("scheduler", "triggerer"):
            cluster.kill(name)
        # Take the killed processes for dead sooner.
        cluster.env |= {
            "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "2",
            "AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD": "20",
            "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "20",
        }
        for name in ("scheduler", "triggerer"):
            cluster.start(name)

    def days_after(number):
        def ended():
            runs = [(each["dag_run_id"], each["state"]) for each in cluster.dag_runs("daily_traffic")]
            return sum(state in ("success", "failed") for _, state in runs) >= number and runs

        return wait_for(ended, f"{number} daily runs", 400, 2), daily_clicks(project)

    (project / "dags/orders.yml").unlink()
    deliver()
    with Cluster(project, postgres.create_database(), {"PYTHONPATH": str(project)}) as cluster:
        kill_at("clicks", 10)
        runs, before = days_after(2)
        assert runs == [(f"arrival__{day}", "success") for day in DAYS[:2]]
        assert [clicks for clicks, _ in before] == [60, 240]

        deliver("--correct")
        kill_at("clicks", 31)
        later_runs, after = days_after(3)
        assert later_runs == [*runs, (f"arrival__{DAYS[0]}__again_1", "success")]
        assert (after[0][0], after[1]) == (75, before[1])
        assert [each["state"] for each in cluster.dag_runs("clicks")] == ["success"] * 33


def start_planted_dags(cluster, postgres):
    database = postgres.create_database().rpartition("/")[2]
    place = {"host": "127.0.0.1", "port": postgres.port, "login": "postgres", "schema": database}
    connection = {"connection_id": "warehouse", "conn_type": "postgres", "password": secret("connection")}
    cluster.api("POST", "/connections", connection | place)
    cluster.api("POST", "/variables", {"key": "report_password", "value": secret("variable")})
    cluster.api("POST", "/variables", {"key": "db_pass", "value": secret("ourname")})
    return {dag_id: cluster.trigger(dag_id) for dag_id in ("jobs", "models")}


def pages_and_commands(cluster):
    login = {"Authorization": f"Bearer {httpx.get(f'{cluster.url}/auth/token', timeout=120).json()['access_token']}"}
    shown = {
        page: httpx.get(f"{cluster.url}/dagwright/{page}", headers=login, timeout=120).raise_for_status().text
        for page in ("arrivals", "jobs", "problems")
    }
    for line in ("status --jobs 50 --format json", "check dags/broken.yml", "explain dags/jobs.yml"):
        command = [Path(sys.executable).with_name("dagwright"), *line.split()]
        done = subprocess.run(command, env=cluster.env, cwd=cluster.home, capture_output=True, text=True, check=False)
        assert "api_key" in done.stdout, done.stdout + done.stderr
        shown[line] = done.stdout + done.stderr
    return shown
