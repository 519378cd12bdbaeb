"""Makes the pictures in docs/images: `python -m tests.ui.pictures`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from dagwright.dbt.summary import NodeOutcome
from tests.dbt.support import write_files
from tests.ui.browser import chromium
from tests.ui.fleet import arrival_dag, deferred_instance, fleet, give_dbt_run, give_history
from tests.ui.stored import job_entries, record

IMAGES = Path(__file__).parents[2] / "docs" / "images"
FILES = {
    "clicks.yml": arrival_dag("clicks", "s3://events/{{ ts_nodash }}/_SUCCESS", every="hour"),
    "daily_sales.yml": arrival_dag("daily_sales", ["orders", "clicks"], task="{task_id: warehouse, dbt: ../shop}"),
    "orders.yml": arrival_dag("orders", "s3://landing/orders/{{ ds }}/*.csv"),
    "refunds.yml": (
        "refunds:\n  tasks:\n    - task_id: export\n"
        "      operator: BASH\n      bash_command: ./export-refunds\n      retrys: 3\n"
    ),
}
HISTORIES = {
    "clicks": "#" * 170 + "######-###################>>q.",
    "daily_sales": "#" * 100 + "#########x##########.######x..",
    "orders": "#" * 31 + "--" + "#" * 26 + "!" + "#" * 22 + "x" + "#" * 17 + "########!###########x#######>.",
}
SECONDS = {"stg_orders": 2.1, "stg_clicks": 14.8, "sessions": 71.5, "orders": 23.2, "revenue": 9.4}
PROJECT = {
    "dbt_project.yml": "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb}}}\n",
} | {f"models/{name}.sql": "select 1" for name in SECONDS}


def dbt_nodes(has_failed):
    nodes = {
        f"warehouse.{name}": [
            NodeOutcome(f"model.shop.{name}", "success", seconds, int(seconds * 8713)),
            NodeOutcome(f"test.shop.unique_{name}_id.0", "pass", seconds / 17, 0, tested=[f"model.shop.{name}"]),
        ]
        for name, seconds in SECONDS.items()
    }
    if has_failed:
        test = nodes["warehouse.orders"][1]
        test.status, test.rows, test.message = "fail", 3, "Got 3 results, configured to fail if != 0"
        nodes["warehouse.revenue"] = []
    return nodes


def fill(cluster):
    runs = {dag_id: give_history(cluster, dag_id, marks) for dag_id, marks in HISTORIES.items()}
    states = dict(cluster.sql("select run_id, state from dag_run where dag_id = 'daily_sales'"))
    for days, run_id in enumerate(runs["daily_sales"][:-21:-1], 2):
        give_dbt_run(cluster, "daily_sales", run_id, "warehouse", dbt_nodes(states[run_id] == "failed"), days * 85000)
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
    ((failed,),) = cluster.sql("select max(run_id) from dag_run where dag_id = 'orders' and state = 'failed'")
    page = browser.new_page(viewport={"width": 1360, "height": 940}, color_scheme=theme, timezone_id="UTC")
    page.goto(f"{cluster.url}/plugin/dagwright/dagwright/?open=orders&at={failed.removeprefix('arrival__')}")
    frame = page.frame_locator("iframe")
    for part in (".problem", ".calendar", ".dbt", ".job"):
        expect(frame.locator(part).first).to_be_visible()
    page.screenshot(path=IMAGES / f"page-{theme}.png", animations="disabled")
    frame.get_by_label("Nodes of daily_sales").click()
    expect(frame.locator(".slowest")).to_be_visible()
    frame.locator("#dbt").screenshot(path=IMAGES / f"dbt-{theme}.png", animations="disabled")
    page.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        write_files(Path(home, "shop"), PROJECT)
        with fleet(home, FILES) as cluster, chromium() as browser:
            fill(cluster)
            for theme in ("light", "dark"):
                take(browser, cluster, theme)
