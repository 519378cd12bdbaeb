"""How soon arrivals start runs, and what they cost while they wait, on a real Airflow with PostgreSQL and S3."""

import argparse
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import psutil

from benchmarks.arrival_looks import report_history, report_requests, verdict
from tests.support.cluster import Cluster
from tests.support.ministack import Ministack
from tests.support.postgres import Postgres
from tests.support.processes import wait_for

PARTS = ("latency", "backlog", "fleet", "history", "requests")
BUCKET = "landing"
FIRST = date(2020, 1, 1)
POLL = 5
SENSOR_INTERVAL = 30
DAG = """
{dag_id}:
  schedule: {{type: arrival, value: {{path: "{path}", start: {first}}}}}
  tasks: [{{task_id: load, operator: airflow.providers.standard.operators.empty.EmptyOperator}}]
"""
LOADER = "# airflow dag\nimport dagwright\ndagwright.load_yaml_dags(globals(), config_filepath={!r})\n"


def day(number):
    return (FIRST + timedelta(days=number)).isoformat()


def deploy(cluster, name, paths):
    """Add a DAG for each path, and wait until all their controllers wait."""
    file = cluster.dags / f"{name}.yml"
    file.write_text("".join(DAG.format(dag_id=dag_id, path=path, first=FIRST) for dag_id, path in paths.items()))
    file.with_suffix(".py").write_text(LOADER.format(str(file)))
    wait_until_deferred(cluster, *paths)


def local_paths(cluster, dag_ids):
    for dag_id in dag_ids:
        (cluster.home / dag_id).mkdir()
    return {dag_id: f"{cluster.home / dag_id}/{{{{ ds }}}}.csv" for dag_id in dag_ids}


def land(cluster, dag_id, ds):
    (cluster.home / dag_id / f"{ds}.csv").write_text("data")


def wait_until_deferred(cluster, *dag_ids):
    query = (
        "select count(*) filter (where state = 'deferred'), count(*) from task_instance "
        "where dag_id = any(:dags) and state is distinct from 'success'"
    )
    controllers = [f"{dag_id}__arrivals" for dag_id in dag_ids]
    wait_for(lambda: set(cluster.sql(query, dags=controllers)[0]) == {len(dag_ids)}, "the controllers", timeout=900)


def seconds_to_runs(cluster, dag_ids, count, since):
    """Until the first of the DAGs' runs was made, the last was made, and the last had started."""
    query = (
        "select min(queued_at), max(queued_at), max(start_date), count(start_date) from dag_run "
        "where dag_id = any(:dags) and extract(epoch from queued_at) > :since"
    )
    wait_for(lambda: cluster.sql(query, dags=dag_ids, since=since)[0][3] == count, "runs", timeout=900, interval=0.5)
    return [moment.timestamp() - since for moment in cluster.sql(query, dags=dag_ids, since=since)[0][:3]]


def latencies(cluster, dag_id, write, samples):
    """Seconds from each file being complete to its run's start_date, at seeded points between two polls."""
    rng, seconds = random.Random(dag_id), []
    for number in range(samples):
        wait_until_deferred(cluster, dag_id)
        time.sleep(rng.uniform(0, POLL))
        write(day(number))
        seconds.append(seconds_to_runs(cluster, [dag_id], 1, time.time())[2])
    return seconds


def report_latency(cluster, client, samples):
    paths = {
        **local_paths(cluster, ["local_file"]),
        "s3_object": f"s3://{BUCKET}/object/{{{{ ds }}}}.csv",
        "s3_glob": f"s3://{BUCKET}/glob/{{{{ ds }}}}/*.csv",
    }
    writers = {
        "local_file": lambda ds: land(cluster, "local_file", ds),
        "s3_object": lambda ds: client.put_object(Bucket=BUCKET, Key=f"object/{ds}.csv", Body=b"data"),
        "s3_glob": lambda ds: client.put_object(Bucket=BUCKET, Key=f"glob/{ds}/a.csv", Body=b"data"),
    }
    deploy(cluster, "latency", paths)
    print(f"File complete to run started, default settings, {samples} files each (target: at most {POLL + 5} s)")
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda dag_id: latencies(cluster, dag_id, writers[dag_id], samples), writers)
        for dag_id, seconds in zip(writers, results, strict=True):
            worst = max(seconds)
            print(f"  {dag_id:10} median {statistics.median(seconds):4.1f} s, worst {worst:4.1f} s  ", end="")
            print(verdict(worst <= POLL + 5))


def report_backlog(cluster, days):
    deploy(cluster, "backlog", local_paths(cluster, ["backlog"]))
    for number in range(days):
        land(cluster, "backlog", day(number))
    first, made, started = seconds_to_runs(cluster, ["backlog"], days, time.time())
    print(f"Backlog of {days} days (target: at most 60 s)")
    print(f"  first run made after {first:.1f} s, all made after {made:.1f} s")
    print(f"  all started after {started:.1f} s  {verdict(started <= 60)}")
    floor = started - first
    print(f"  floor, Airflow working through the queue, 16 runs at a time: {floor:.1f} s; {started / floor:.2f}x that")
    sensor = days * SENSOR_INTERVAL
    print(f"  one date per {SENSOR_INTERVAL} s poke comes to {sensor} s: {sensor / started:.0f} times as long")


def idle_costs(cluster, seconds):
    """The triggerer's MiB and percentage of a core, calls to the state store a second, and task starts."""
    parent = psutil.Process(cluster.processes["triggerer"].pid)
    triggerer = [parent, *parent.children(recursive=True)]
    counts = (
        "select (select idx_scan + seq_scan from pg_stat_user_tables where relname = 'asset_state_store'), "
        "(select count(*) from log where event = 'running')"
    )

    def totals():
        return sum(sum(each.cpu_times()[:2]) for each in triggerer), *cluster.sql(counts)[0]

    before = totals()
    time.sleep(seconds)
    cpu, calls, starts = (later - earlier for earlier, later in zip(before, totals(), strict=True))
    return sum(each.memory_full_info().pss for each in triggerer) / 2**20, 100 * cpu / seconds, calls / seconds, starts


def report_fleet(cluster, sizes, idle):
    print(f"Many arrival DAGs: one local file each, at once, after {idle} s of idling")
    print("  DAGs  files to all runs  triggerer  idle CPU  store calls/s  idle task starts  controller runs")
    dag_ids, rows = [], []
    for number, size in enumerate(sizes):
        added = [f"feed_{each}" for each in range(len(dag_ids), size)]
        deploy(cluster, f"fleet_{size}", local_paths(cluster, added))
        dag_ids += added
        wait_until_deferred(cluster, *dag_ids)
        memory, cpu, calls, starts = idle_costs(cluster, idle)
        # The DAGs of a smaller fleet have had their first days.
        for dag_id in dag_ids:
            land(cluster, dag_id, day(len(list((cluster.home / dag_id).iterdir()))))
        seconds = seconds_to_runs(cluster, dag_ids, size, time.time())[2]
        ((runs,),) = cluster.sql("select count(*) from dag_run where dag_id ~ '^feed_.*__arrivals$'")
        print(f"  {size:4}  {seconds:15.1f} s  {memory:5.0f} MiB  {cpu:7.1f}%  {calls:13.1f}  {starts:16}  {runs:15}")
        rows.append((seconds, memory, cpu))
        if number:
            ratios, work = [large / small for small, large in zip(rows[0], rows[-1], strict=True)], size / sizes[0]
            print("  {:.1f}x the time, {:.2f}x the memory, {:.1f}x the CPU".format(*ratios), end=" ")
            print(f"(target: at most {1.1 * work:.0f}x)  {verdict(max(ratios) <= 1.1 * work)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--backlog", type=int, default=365)
    parser.add_argument("--dags", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--idle", type=int, default=20, help="seconds")
    parser.add_argument("--hours", type=int, default=8760, help="the shorter history")
    parser.add_argument("--objects", type=int, default=500, help="the shorter history in S3")
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres, Ministack() as ministack:
        client = ministack.client("s3")
        client.create_bucket(Bucket=BUCKET)
        if {"latency", "backlog", "fleet"}.intersection(options.parts):
            env = ministack.env | {"AIRFLOW__CORE__PARALLELISM": "16"}
            with Cluster(Path(scratch, "airflow"), postgres.create_database(), env) as cluster:
                if "latency" in options.parts:
                    report_latency(cluster, client, options.samples)
                if "backlog" in options.parts:
                    report_backlog(cluster, options.backlog)
                if "fleet" in options.parts:
                    report_fleet(cluster, options.dags, options.idle)
        if "history" in options.parts:
            report_history(Path(scratch), options.hours)
        if "requests" in options.parts:
            report_requests(ministack, BUCKET, options.objects)


if __name__ == "__main__":
    main()
