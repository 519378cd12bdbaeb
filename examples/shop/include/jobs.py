"""The outside worker. It needs no Airflow."""

import csv

import fsspec

from dagwright.worker import Worker

worker = Worker()


@worker.job("score_orders")
def score_orders(file: str) -> list[dict]:
    """Give each order a risk from 0 to 1: large ones, and those shipped abroad, are riskier."""
    with fsspec.open(file, "rt", encoding="utf-8-sig") as lines:
        orders = list(csv.DictReader(lines))
    for order in orders:
        is_abroad = order["billed_in"] != order["shipped_to"]
        order["risk"] = min(1.0, float(order["amount"]) / 1000 + 0.4 * is_abroad)
    return orders
