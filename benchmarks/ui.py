"""How long each route of the page takes, and `status` and `arrivals`: at a usual size, and at ten times that."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import httpx

from benchmarks.arrival_polls import GAPS, verdict
from dagwright.dbt.run.artifacts import DOCS, DOCS_KEY, KeptDocs, docs_checksum
from dagwright.dbt.summary import NodeOutcome
from tests.ui.fleet import arrival_dag, fleet, give_dbt_run, give_history
from tests.ui.stored import job_entries, record

USUAL = {"DAGs": 100, "hours": 8760, "jobs": 1000, "models": 500, "secrets": 20, "broken files": 5, "KB of docs": 2000}
RUNS, DBT_RUNS, ROUNDS = 120, 20, 3
TODAY = datetime.now(timezone.utc).date()
YESTERDAY = TODAY - timedelta(days=1)
PEER = "peer: Airflow's list of 50 DAGs"
FLOOR = "floor: import Airflow, list its DAG ids"
LIST_IDS = """
from airflow.models.dag import DagModel
from airflow.utils.session import create_session
with create_session() as session:
    session.query(DagModel.dag_id).all()
"""
# To the page, a dbt group is its tasks' ids and this field. So dbt need not parse thousands of models here.
MODELS = """
from airflow.sdk import DAG, BaseOperator
class DbtNodeOperator(BaseOperator):
    template_fields, dbt_group = ["dbt_group"], "dbt"
with DAG("models"):
    DbtNodeOperator(task_id="dbt.m0")
"""


def start_of(hours):
    return TODAY - timedelta(hours=hours)


def dag_files(sizes):
    files = {
        "feed.yml": arrival_dag("feed_0000", "s3://landing/feed_0000/{{ ds }}/*.csv"),
        "report.yml": arrival_dag("report_0000", ["feed_0000"]),
        "models.py": MODELS,
    }
    for hours in (each["hours"] for each in sizes):
        files[f"{hours}.yml"] = arrival_dag(f"hours{hours}", "s3://landing/{{ ts }}", "hour", start=start_of(hours))
    return files


def copy_dags(cluster, first, last):
    """Makes `feed_0000` and `report_0000` again under these numbers, in a fraction of the DAG processor's time."""

    def renamed(text):
        return f"replace({text}, '_0000', to_char(n, 'FM\"_\"0000'))"

    def copy(table, name="t.dag_id", **changes):
        changed = ", ".join(f"'{column}', {value}" for column, value in changes.items())
        row = f"{renamed('to_jsonb(t)::text')}::jsonb || jsonb_build_object({changed})"
        cluster.sql(
            f"insert into {table} select new.* from {table} t, generate_series({first}, {last}) n, "
            f"jsonb_populate_record(null::{table}, {row}) new where {name} ~ '_0000'"
        )

    asset = "(select name from asset where id = t.asset_id)"
    copy("dag")
    copy("dag_version", id="md5(t.id::text || n)")
    copy("serialized_dag", id="md5(t.id::text || n)", dag_version_id="md5(t.dag_version_id::text || n)")
    copy("asset", "t.name", id="nextval('asset_id_seq')")
    copy("asset_active", "t.name")
    copy("asset_state_store", asset, asset_id=f"(select id from asset where name = {renamed(asset)})")
    columns = "run_id, logical_date, run_after, start_date, end_date, state, run_type, log_template_id"
    cluster.sql(
        f"insert into dag_run (dag_id, {columns}) select {renamed('dag_id')}, {columns} "
        f"from generate_series({first}, {last}) n, dag_run where dag_id in ('feed_0000', 'report_0000')"
    )


def give_models(cluster, models, docs_size):
    ((data,),) = cluster.sql("select data from serialized_dag where dag_id = 'models'")
    task = data["dag"]["tasks"][0]
    data["dag"]["tasks"] = [task | {"__var": task["__var"] | {"task_id": f"dbt.m{n}"}} for n in range(models)]
    change = "update serialized_dag set data = :data, dag_hash = :models where dag_id = 'models'"
    cluster.sql(change, data=json.dumps(data), models=models)
    outcomes = [
        [NodeOutcome(f"model.p.m{n}", "success", n / 99), NodeOutcome(f"test.p.t{n}.1", "pass")] for n in range(models)
    ]
    cluster.sql("truncate task_instance, xcom cascade")
    cluster.sql("delete from dag_run where dag_id = 'models'")
    cluster.sql(
        "insert into dag_run (dag_id, run_id, run_after, start_date, state, run_type, log_template_id) "
        f"select 'models', n, at, at, 'success', 'manual', 1 from generate_series(1, {DBT_RUNS}) n, to_timestamp(n) at"
    )
    give_dbt_run(cluster, "models", str(DBT_RUNS), "dbt", {f"dbt.m{n}": each for n, each in enumerate(outcomes)}, 60)
    columns = "dag_id, task_id, map_index, try_number, state, pool, pool_slots, start_date, end_date"
    cluster.sql(
        f"insert into task_instance (id, run_id, {columns}) "
        f"select gen_random_uuid(), n, {columns} from task_instance, generate_series(1, {DBT_RUNS - 1}) n"
    )
    (cluster.home / DOCS).write_bytes(page := b"<p>About a model.</p>" * (docs_size // 21))
    cluster.sql(
        "insert into xcom (dag_run_id, dag_id, run_id, task_id, map_index, key, value, timestamp) "
        "select dag_run_id, dag_id, run_id, task_id, -1, :key, :docs, now() from xcom where task_id = 'dbt.m0'",
        key=DOCS_KEY,
        docs=json.dumps(KeptDocs(str(cluster.home), docs_checksum(page)).dump()),
    )


def grow(cluster, before, size):
    """Brings the database from one size to the next."""
    if not before["DAGs"]:
        for dag_id in ("feed_0000", "report_0000"):
            give_history(cluster, dag_id, "#" * (RUNS - 40) + "x" + "#" * 39 + ".")
    copy_dags(cluster, max(1, before["DAGs"] // 2), size["DAGs"] // 2 - 1)
    rng = random.Random(0)
    marks = "".join("." if rng.random() < GAPS else "#" for _ in range(size["hours"] + 24))
    give_history(cluster, f"hours{size['hours']}", marks)
    give_models(cluster, size["models"], size["KB of docs"] * 1000)
    data = {"ids": list(range(50))}
    tasks = [(f"feed_{n % (size['DAGs'] // 2):04}", "run", "score", n) for n in range(before["jobs"], size["jobs"])]
    record(cluster, [each for task in tasks for each in job_entries("score", task, data, age=60, took=5, data=data)])
    cluster.sql(
        "insert into connection (conn_id, conn_type, password, is_encrypted, is_extra_encrypted) select n, "
        f"'http', md5(n::text), false, false from generate_series({before['secrets'] + 1}, {size['secrets']}) n"
    )
    cluster.sql(
        "insert into import_error (filename, bundle_name, stacktrace) select n || '.yml', 'dags-folder', "
        f"'/dags/' || n || :error from generate_series({before['broken files'] + 1}, {size['broken files']}) n",
        error=".yml:4:7: BashOperator has no argument 'retrys'.",
    )
    cluster.sql("analyze")


def routes(size):
    """A path to get, or an action to post."""
    hours, start = f"hours{size['hours']}", start_of(size["hours"])
    replay = {"action": "replay", "dag_id": "feed_0000", "first": str(YESTERDAY), "dry_run": True}
    everything = {"dag_id": hours, "first": str(start), "last": str(TODAY), "dry_run": True}
    return {
        PEER: "/ui/dags?limit=50&dag_runs_limit=14",
        "The frame": "/dagwright/",
        "Its script": "/dagwright/page.js",
        "Its style sheet": "/dagwright/page.css",
        "Arrivals": "/dagwright/arrivals",
        "  with a calendar open": "/dagwright/arrivals?open=feed_0000",
        "  with a partition chosen": f"/dagwright/arrivals?open=report_0000&at={YESTERDAY}",
        "  the hourly DAG, at its oldest week": f"/dagwright/arrivals?q={hours}&open={hours}&at={start}T00:00",
        "dbt": "/dagwright/dbt",
        "  with a run open": "/dagwright/dbt?dbt=models/dbt",
        "  its docs": "/dagwright/dbt/docs?dag=models&task=dbt.m0",
        "Offloaded jobs": "/dagwright/jobs",
        "  a search": "/dagwright/jobs?q=feed_0001",
        "Problems": "/dagwright/problems",
        "api/status": "/dagwright/api/status",
        "api/why": "/dagwright/api/why?dag_id=report_0000",
        "api/act: preview a replay": replay,
        "  make it": replay | {"dry_run": False},
        "  preview a replay of all hours": everything | {"action": "replay"},
        "  preview a skip of all gaps": everything | {"action": "skip"},
    }


def time_routes(cluster, size):
    def seconds(asked):
        answer = client.get(asked) if isinstance(asked, str) else client.post("/dagwright/api/act", json=asked)
        return answer.raise_for_status().elapsed.total_seconds()

    with httpx.Client(base_url=cluster.url, timeout=120) as client:
        return {name: statistics.median(map(seconds, [asked] * ROUNDS)) for name, asked in routes(size).items()}


def time_commands(cluster):
    token = httpx.get(f"{cluster.url}/auth/token", timeout=120).json()["access_token"]

    def seconds(program, *arguments):
        env, began = cluster.env | {"DAGWRIGHT_TOKEN": token}, time.perf_counter()
        done = subprocess.run([sys.executable, "-c", program, *arguments], env=env, capture_output=True, check=False)
        # `status` exits with 1 for the broken files.
        assert done.returncode == 0 or b"Read from" in done.stdout, done.stderr
        return time.perf_counter() - began

    lines = {
        "status": ["status"],
        "arrivals why": ["arrivals", "why", "report_0000"],
        "arrivals skip": ["arrivals", "skip", "feed_0001", str(TODAY), "--dry-run"],
        "arrivals replay": ["arrivals", "replay", "feed_0001", str(YESTERDAY), "--dry-run"],
    }
    lines |= {f"{name} --url": [*line, "--url", cluster.url] for name, line in lines.items()}
    main = "from dagwright.cli import main; main()"
    return {FLOOR: seconds(LIST_IDS)} | {name: seconds(main, *line) for name, line in lines.items()}


def print_table(title, usual, tenfold):
    """The first row is what the others are compared with."""
    print(f"{title:42}   usual  tenfold  growth  against the first row")
    for name, (few, many) in ((name, (usual[name], tenfold[name])) for name in usual):
        ratios = "  ".join(f"{each[name] / next(iter(each.values())):4.1f}x" for each in (usual, tenfold))
        figures = f"{few * 1000:5.0f} ms{many * 1000:6.0f} ms{many / few:7.1f}x"
        print(f"  {name:40}{figures}  {ratios}  {verdict(many <= 11 * few)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the usual size, at least 0.1")
    scale = parser.parse_args().scale
    sizes = [{name: int(count * scale * times) for name, count in USUAL.items()} for times in (1, 10)]
    pages, commands, before = [], [], dict.fromkeys(USUAL, 0)
    with tempfile.TemporaryDirectory() as home, fleet(Path(home), dag_files(sizes)) as cluster:
        for size in sizes:
            grow(cluster, before, before := size)
            pages.append(time_routes(cluster, size))
            commands.append(time_commands(cluster))
    print(f"The usual size: {', '.join(f'{count:,} {name}' for name, count in sizes[0].items())}.")
    print(f"The DAGs are daily, with {RUNS} runs, and half come after another. One more DAG has the hours.")
    print("Target: ten times all of these costs at most 11 times as much.")
    print_table(f"Routes, the median of {ROUNDS} requests", *pages)
    print_table("Commands, each a new process", *commands)


if __name__ == "__main__":
    main()
