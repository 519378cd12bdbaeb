"""The example, as `make demo` runs it and as a deployment would."""

import csv
import shutil
import subprocess
import sys
from decimal import Decimal

import duckdb
import pytest

from tests.commands.conftest import CHECKOUT
from tests.support.cluster import Cluster
from tests.support.processes import kill_tree, spawn, wait_for

DAYS = [f"2026-03-0{day}" for day in "1234"]


@pytest.fixture
def project(tmp_path):
    left_by_a_demo = shutil.ignore_patterns("landing", "*.duckdb", ".dagwright", "target", "logs")
    return shutil.copytree(CHECKOUT / "examples/shop", tmp_path / "shop", ignore=left_by_a_demo)


def assert_sales_are_right(project):
    expected = []
    for day in DAYS:
        orders = list(csv.DictReader((project / f"include/sample_orders/orders_{day}.csv").read_text().splitlines()))
        sold = [o for o in orders if Decimal(o["amount"]) < (500 if o["billed_in"] == o["shipped_to"] else 100)]
        expected.append((day, len(orders), len(orders) - len(sold), sum(Decimal(order["amount"]) for order in sold)))
    with duckdb.connect(project / "dbt/shop.duckdb", read_only=True) as database:
        assert (
            database.sql("select day::text, orders, held, revenue from daily_sales order by 1").fetchall() == expected
        )


def test_the_demo(project):
    done = subprocess.run([sys.executable, project / "demo.py"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    before, after = done.stdout.split("The late file arrives")
    assert ("Waiting for 2026-03-03" in before, "│ 2026-03-03" in before, "│ 2026-03-03" in after) == (
        True,
        False,
        True,
    )
    assert_sales_are_right(project)


@pytest.mark.cluster
def test_on_a_scheduler_with_s3_and_sqs(project, postgres, ministack):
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
            s3.upload_file(str(project / f"include/sample_orders/orders_{day}.csv"), "shop", f"orders_{day}.csv")

    def runs_once_ended(number):
        def ended():
            query = "select run_id, state from dag_run where dag_id = 'orders' order by 1"
            rows = cluster.sql(query)
            return sum(state in ("success", "failed") for _, state in rows) >= number and rows

        return [(run_id[-10:], state) for run_id, state in wait_for(ended, f"{number} runs", timeout=400)]

    arrive(*DAYS[:2], DAYS[3])
    cluster = Cluster(project, postgres.create_database(), ministack.env | queues | {"PYTHONPATH": str(project)})
    command = [sys.executable, "-m", "dagwright.worker", "include.jobs:worker"]
    worker = spawn(command, project / "worker.log", cluster.env, cwd=project)
    try:
        with cluster:
            assert runs_once_ended(3) == [(day, "success") for day in (*DAYS[:2], DAYS[3])]
            arrive(DAYS[2])
            assert runs_once_ended(4) == [(day, "success") for day in DAYS]
    finally:
        kill_tree(worker)
    assert_sales_are_right(project)
