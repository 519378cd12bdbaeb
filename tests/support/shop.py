"""The example in examples/shop, and what its tables must hold."""

import csv
import shutil
from decimal import Decimal
from pathlib import Path

import duckdb

EXAMPLE = Path(__file__).parents[2] / "examples/shop"
DAYS = [f"2026-03-0{day}" for day in "1234"]


def copy_example(folder):
    left_by_a_demo = shutil.ignore_patterns("landing", "lake", "*.duckdb", ".dagwright", "target", "logs")
    return shutil.copytree(EXAMPLE, folder, ignore=left_by_a_demo)


def orders_file(day):
    return EXAMPLE / f"include/sample_orders/orders_{day}.csv"


def expected_sales():
    expected = []
    for day in DAYS:
        orders = list(csv.DictReader(orders_file(day).read_text().splitlines()))
        sold = [o for o in orders if Decimal(o["amount"]) < (500 if o["billed_in"] == o["shipped_to"] else 100)]
        expected.append((day, len(orders), len(orders) - len(sold), sum(Decimal(order["amount"]) for order in sold)))
    return expected


def daily_sales(project):
    with duckdb.connect(project / "dbt/shop.duckdb", read_only=True) as database:
        return database.sql("select day::text, orders, held, revenue from daily_sales order by 1").fetchall()


def daily_clicks(project):
    with duckdb.connect(project / "traffic/traffic.duckdb", read_only=True) as database:
        return database.sql("select clicks, built_at::text from daily_clicks order by day").fetchall()
