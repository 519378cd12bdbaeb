"""The page while Airflow runs: on MariaDB, with two triggerers, and with dbt in the modes that the site lacks."""

import re

import pytest
from playwright.sync_api import expect

from dagwright.local.home import SERVICES
from dagwright.offload.settings import queue_environment
from tests.arrivals.test_cluster import runs, wait_for_runs
from tests.arrivals.world import World, march
from tests.dbt.support import write_files
from tests.support.cluster import Cluster
from tests.support.mariadb import MariaDB
from tests.ui.browser import TIMEOUT_MS, chromium
from tests.ui.site import PROJECT
from tests.worker.running import running_worker

pytestmark = [pytest.mark.cluster, pytest.mark.long]

FILES = {
    "dags/chain.yml": """
x-nothing: &nothing [{task_id: nothing, operator: airflow.providers.standard.operators.empty.EmptyOperator}]
feed:
  schedule: {type: arrival, value: {path: "HOME/feed/{{ ds }}.csv", start: 2026-03-01, poll: 1, settle: 0}}
  tasks: *nothing
report:
  schedule: {type: arrival, value: {after: feed, start: 2026-03-01, poll: 1}}
  tasks: *nothing
remote:
  tasks: [{task_id: build, dbt: HOME/project, worker: shop}]
""",
    "dags/load.py": """
from dagwright import load_yaml_dags  # airflow
from dagwright.dbt import DbtDag
whole = DbtDag("whole", project_dir="HOME/project", execution="single")
load_yaml_dags(globals(), config_filepath="HOME/dags/chain.yml")
""",
    "serving.py": """
from dagwright.worker import Worker
worker = Worker()
worker.dbt("shop", project_dir="HOME/project")
""",
} | {f"project/{name}": text for name, text in PROJECT.items()}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("live")
    write_files(home, {name: text.replace("HOME", str(home)) for name, text in FILES.items()})
    World(home / "feed").land(*march(1, 2))
    with MariaDB() as database:
        env = queue_environment(home, {}) | {
            "PYTHONPATH": str(database.folder),
            # Airflow's own upkeep of assets has a statement that MySQL takes and MariaDB does not.
            "AIRFLOW__SCHEDULER__PARSING_CLEANUP_INTERVAL": "3600",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "150",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "170",
        }
        cluster = Cluster(home, database.url, env, [*SERVICES, "triggerer:2"])
        with cluster, running_worker("serving:worker", cluster.env, cwd=home):
            cluster.wait_for_dag("report__arrivals")
            yield cluster


@pytest.fixture(scope="module")
def page(cluster):
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        yield page


def test_a_replay_in_the_browser_runs_with_its_conf_and_reruns_what_follows_once(cluster, page):
    wait_for_runs(cluster, "report", march(1, 2))
    page.goto(f"{cluster.url}/dagwright/?open=feed&at=2026-03-01")
    page.locator(".calendar").get_by_label("2026-03-02: done").click()
    expect(page.locator(".about h3")).to_have_text("2026-03-02")
    page.get_by_role("button", name="Replay…").click()
    page.get_by_label("Conf").fill('{"reason": "late refunds"}')
    expect(page.locator("#preview")).to_contain_text("report: 2026-03-02")
    page.get_by_role("button", name="Replay", exact=True).click()

    wait_for_runs(cluster, "report", again := [*march(1, 2), "2026-03-02__again_1"])
    assert runs(cluster, "feed") == again
    assert cluster.dag_runs("feed")[-1]["conf"]["reason"] == "late refunds"
    expect(page.get_by_role("link", name="arrival__2026-03-02__again_1")).to_be_visible()
    expect(page.get_by_role("link", name="report 2026-03-02: done")).to_be_visible()
    logs = [(cluster.home / f"{name}.log").read_text() for name in ("triggerer", "triggerer:2", "scheduler")]
    assert [line for log in logs for line in log.splitlines() if re.search("Dagwright (could not|cannot)", line)] == []


@pytest.mark.parametrize("task", ["whole/", "remote/build"])
def test_each_node_of_a_dbt_run_is_shown(cluster, page, task):
    dag_id = task.partition("/")[0]
    assert cluster.wait_for_run(dag_id, cluster.trigger(dag_id)) == "failed"
    page.goto(f"{cluster.url}/dagwright/?dbt={task}")
    expect(page.locator("#dbt .failure")).to_contain_text(["unique_sales_id of sales Got 1 result"])
    rows = page.locator("#dbt tbody tr")
    expect(rows).to_have_count(4)
    for row in ("sales model success", "not_null_sales_id test pass", "totals (model skipped|task not run)"):
        expect(rows.filter(has_text=re.compile(row.replace(" ", r"\s+")))).to_have_count(1)
    if dag_id == "remote":
        expect(page.locator(".job summary").first).to_contain_text("Its task has the outcome")
