"""How long the page and the commands take with many DAGs, many jobs and a long history."""

import argparse
import multiprocessing
import os
import random
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import date, datetime, timedelta
from pathlib import Path
from unittest import mock

import httpx

from benchmarks.arrival_looks import GAPS, cpu_and_peak, growth, verdict
from benchmarks.dbt_workload import write_layered_project
from dagwright.dbt.summary import NodeOutcome
from tests.ui.fleet import arrival_dag, fleet, give_dbt_run, give_history
from tests.ui.stored import job_entries, record

ROUNDS = 9
DBT_RUNS = 30
YESTERDAY = date.today() - timedelta(days=1)
PEER = "Airflow's list of DAGs (50 of them)"
REQUESTS = {
    PEER: "/ui/dags?limit=50&dag_runs_limit=14",
    "Arrivals": "/dagwright/arrivals?q=feed",
    "Arrivals, a tenth of the DAGs": "/dagwright/arrivals?q=feed_0",
    "Arrivals, with a calendar open": "/dagwright/arrivals?q=feed&open=feed_0_0",
    "Arrivals, with a partition chosen": f"/dagwright/arrivals?q=feed&open=feed_0_0&at={YESTERDAY}",
    "dbt": "/dagwright/dbt",
    "dbt, with a run open": "/dagwright/dbt?dbt=models/dbt",
    "Offloaded jobs": "/dagwright/jobs",
    "Problems": "/dagwright/problems",
    "status --url, a tenth of the DAGs": "/dagwright/api/status?" + "&".join(f"dag_ids=feed_{n}_0" for n in range(10)),
    "why --url": "/dagwright/api/why?dag_id=feed_0_0",
    "The preview of a replay": {"action": "replay", "dag_id": "feed_0_0", "first": str(YESTERDAY), "dry_run": True},
}


def give_dbt_history(cluster, models):
    nodes = {
        f"dbt.m{n}": [
            NodeOutcome(f"model.layered.m{n}", "success", n / 100),
            NodeOutcome(f"test.layered.t{n}.1", "pass"),
        ]
        for n in range(models)
    }
    for run_id in give_history(cluster, "models", "#" * DBT_RUNS + "."):
        give_dbt_run(cluster, "models", run_id, "dbt", nodes, age=3600)


def report_page(cluster, dag_ids, jobs, models):
    give_dbt_history(cluster, models)
    for dag_id in dag_ids:
        give_history(cluster, dag_id, "#" * 120 + ".")
    tasks = [(dag_ids[number % len(dag_ids)], "run", "score", number) for number in range(jobs)]
    data = {"ids": list(range(50))}
    record(cluster, [each for task in tasks for each in job_entries("score", task, data, age=60, took=5, data=data)])
    cluster.sql("analyze")
    seconds = {name: [] for name in REQUESTS}
    with httpx.Client(base_url=cluster.url, timeout=120) as client:
        for _ in range(ROUNDS):
            for name, asked in REQUESTS.items():
                answer = client.get(asked) if isinstance(asked, str) else client.post("/dagwright/api/act", json=asked)
                seconds[name].append(answer.raise_for_status().elapsed.total_seconds())
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    print(
        f"The page, with {len(dag_ids)} daily DAGs of 120 runs, {jobs:,} jobs, and {DBT_RUNS} runs of {models:,} models"
    )
    print(f"  (the median of {ROUNDS} requests)")
    for name, median in medians.items():
        print(f"  {name:40}{median * 1000:6.0f} ms {median / medians[PEER]:5.1f}x")


def command_costs(groups):
    """For a new process, since Airflow reads its settings as it is imported. A group is DAG ids and their start."""
    from dagwright.arrivals.actions import request
    from dagwright.arrivals.status import read_status
    from dagwright.secrets.database import report_redactor
    from dagwright.ui import commands
    from dagwright.ui.arrivals import Masker
    from dagwright.ui.calendar import read_calendar
    from dagwright.ui.terminal import as_text
    from dagwright.ui.view import DatabaseOwner

    def masker():
        return Masker(DatabaseOwner(), report_redactor())

    def costs(dag_ids, start):
        (newest,), today = read_status(dag_ids[:1]), date.today()
        actions = {
            "status": lambda: as_text(commands.status(DatabaseOwner(), dag_ids, 30, 0) | {"database": ""}, False),
            "the calendar's newest week": lambda: read_calendar(newest, None, masker()),
            "the calendar's oldest week": lambda: read_calendar(newest, start + timedelta(days=6), masker()),
            "skip today": lambda: request("skip", dag_ids[0], today, today, dry_run=True),
            "replay the first day": lambda: request("replay", dag_ids[0], start, start, dry_run=True),
            "skip every gap": lambda: request("skip", dag_ids[0], start, today, dry_run=True),
            "replay everything": lambda: request("replay", dag_ids[0], start, today, dry_run=True),
        }
        for name in list(actions)[:5]:
            actions[name]()
        return {name: cpu_and_peak(action, 1 if "every" in name else 5) for name, action in actions.items()}

    return [costs(*group) for group in groups]


def report_commands(cluster, dag_ids, histories):
    for dag_id, (hours, _) in histories.items():
        rng = random.Random(0)
        give_history(cluster, dag_id, "".join("." if rng.random() < GAPS else "#" for _ in range(hours + 24)))
    cluster.sql("analyze")
    groups = [([dag_id], start) for dag_id, (_, start) in histories.items()]
    groups += [(dag_ids[: len(dag_ids) // 10], YESTERDAY), (dag_ids, YESTERDAY)]
    # The new process imports this module, and Airflow with it, before it calls anything.
    with mock.patch.dict(os.environ, cluster.env), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        short, long, few, many = pool.submit(command_costs, groups).result()
    sizes = " against ".join(f"{hours:,}" for hours, _ in histories.values())
    print(f"Commands, {sizes} hourly partitions and their runs, {GAPS:.0%} missing: CPU and peak memory, after imports")
    print("  (targets: at most 2x, and 11x where the work itself grows)")
    rows = [(name, short[name], long[name], 11 if "every" in name else 2) for name in short]
    rows.append((f"status, {len(dag_ids) // 10} against {len(dag_ids)} DAGs", few["status"], many["status"], 11))
    for name, small, large, most in rows:
        print(f"  {name:30}{growth(small, large)}  {verdict(large[0] <= most * small[0])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dags", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--hours", type=int, default=8760, help="the shorter history")
    parser.add_argument("--models", type=int, default=500)
    options = parser.parse_args()
    dag_ids = [f"feed_{number % 10}_{number // 10}" for number in range(options.dags)]
    files = {f"{each}.yml": arrival_dag(each, f"s3://landing/{each}/{{{{ ds }}}}/*.csv") for each in dag_ids}
    histories = {
        f"hours_{hours}": (hours, (datetime.now() - timedelta(hours=hours)).date())
        for hours in (options.hours, 10 * options.hours)
    }
    for dag_id, (_, start) in histories.items():
        files[f"{dag_id}.yml"] = arrival_dag(dag_id, "s3://landing/{{ ts_nodash }}", every="hour", start=start)
    with tempfile.TemporaryDirectory() as home:
        project = write_layered_project(Path(home, "layered"), options.models, tests=0)
        files["models.yml"] = arrival_dag("models", ["feed_0_0"], task=f"{{task_id: dbt, dbt: {project}}}")
        with fleet(home, files) as cluster:
            report_page(cluster, dag_ids, options.jobs, options.models)
            report_commands(cluster, dag_ids, histories)


if __name__ == "__main__":
    main()
