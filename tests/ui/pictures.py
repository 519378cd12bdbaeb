"""Makes the pictures in docs/images: `python -m tests.ui.pictures`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.ui.browser import chromium
from tests.ui.fleet import arrival_dag, deferred_instance, fleet, give_history
from tests.ui.stored import job_entries, record

IMAGES = Path(__file__).parents[2] / "docs" / "images"
FILES = {
    "clicks.yml": arrival_dag("clicks", "s3://events/{{ ts_nodash }}/_SUCCESS", every="hour"),
    "inventory.yml": arrival_dag("inventory", "/mnt/erp/stock_{{ ds_nodash }}.csv", zone="Europe/Berlin"),
    "orders.yml": arrival_dag("orders", "s3://landing/orders/{{ ds }}/*.csv"),
    "refunds.yml": (
        "refunds:\n  tasks:\n    - task_id: export\n"
        "      operator: BASH\n      bash_command: ./export-refunds\n      retrys: 3\n"
    ),
}
HISTORIES = {
    "clicks": "#" * 170 + "######-###################>>q.",
    "inventory": "#" * 100 + "#########!#################...",
    "orders": "#" * 31 + "--" + "#" * 26 + "!" + "#" * 22 + "x" + "#" * 17 + "########!###########x#######>.",
}


def fill(cluster):
    runs = {dag_id: give_history(cluster, dag_id, marks) for dag_id, marks in HISTORIES.items()}
    day, day_before = (run_id.removeprefix("arrival__") for run_id in runs["orders"][:-3:-1])
    now = ("orders", runs["orders"][-1], "score", -1)
    before = ("orders", runs["orders"][-2], "score", -1)
    clicks = ("clicks", runs["clicks"][-4], "enrich", -1)
    waiting = deferred_instance(cluster, *now)
    request = {"source": "web", "api_key": "secret"}
    record(
        cluster,
        [
            *job_entries("score_orders", now, {"day": day}, age=40, instance_id=waiting),
            *job_entries(
                "enrich_clicks", clicks, request, age=1500, took=12, error="TimeoutError: the geo service is slow"
            ),
            *job_entries("score_orders", before, {"day": day_before}, age=84000, took=95, data={"scored": 18204}),
        ],
    )


def take(browser, cluster, theme):
    page = browser.new_page(viewport={"width": 1360, "height": 800}, color_scheme=theme, timezone_id="UTC")
    page.goto(f"{cluster.url}/plugin/dagwright/dagwright/?open=orders")
    frame = page.frame_locator("iframe")
    for part in (".problem", ".calendar", ".job"):
        expect(frame.locator(part).first).to_be_visible()
    page.screenshot(path=IMAGES / f"page-{theme}.png", animations="disabled")
    page.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, fleet(home, FILES) as cluster, chromium() as browser:
        fill(cluster)
        for theme in ("light", "dark"):
            take(browser, cluster, theme)
