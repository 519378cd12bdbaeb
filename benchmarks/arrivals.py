"""How soon arrivals start runs, and what they cost while they wait, on a real Airflow with PostgreSQL and S3."""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import psutil

from benchmarks.arrival_polls import report_history, report_requests, verdict
from tests.support.cluster import Cluster
from tests.support.ministack import Ministack
from tests.support.postgres import Postgres
from tests.support.processes import wait_for

PARTS = ("polls", "latency", "backlog", "fleet")
# This one takes a further half minute.
BURST = "burst"
BUCKET = "landing"
FIRST = date(2020, 1, 1)
POLL = 5
SENSOR_INTERVAL = 30
TASKS = [{"task_id": "load", "operator": "airflow.providers.standard.operators.empty.EmptyOperator"}]
LOADER = "# airflow dag\nimport dagwright\ndagwright.load_yaml_dags(globals(), config_filepath={!r})\n"


def day(number):
    return (FIRST + timedelta(days=number)).isoformat()


def deploy(cluster, name, arrivals):
    """Add a DAG for each arrival's keys, and wait until all their controllers wait."""
    dags = {
        dag_id: {"schedule": {"type": "arrival", "value": {"start": str(FIRST)} | keys}, "tasks": TASKS}
        for dag_id, keys in arrivals.items()
    }
    (file := cluster.dags / f"{name}.yml").write_text(json.dumps(dags, indent=2))
    file.with_suffix(".py").write_text(LOADER.format(str(file)))
    wait_until_deferred(cluster, *arrivals)


def local_files(cluster, dag_ids, **keys):
    for dag_id in dag_ids:
        (cluster.home / dag_id).mkdir()
    return {dag_id: {"path": f"{cluster.home / dag_id}/{{{{ ds }}}}.csv", **keys} for dag_id in dag_ids}


def followers(dag_ids):
    return {f"after_{dag_id}": {"after": dag_id} for dag_id in dag_ids}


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


def after_file(cluster, dag_id, write, number):
    """Seconds from a file being complete to its run's start_date, at a seeded point between two polls."""
    wait_until_deferred(cluster, dag_id)
    time.sleep(random.Random(f"{dag_id} {number}").uniform(0, POLL))
    write(day(number))
    return seconds_to_runs(cluster, [dag_id], 1, time.time())[2]


def after_upstream(cluster, dag_id, number):
    """Seconds from the DAG's last end to the start of its dependant's next run. `corrected` has had a run."""
    is_correction = dag_id == "corrected"
    wait_until_deferred(cluster, dag_id, f"after_{dag_id}")
    if is_correction:
        body = {"dag_run_id": f"arrival__{day(0)}", "dry_run": False, "only_failed": False}
        cluster.api("POST", f"/dags/{dag_id}/clearTaskInstances", body)
    else:
        land(cluster, dag_id, day(number))
    query = (
        "select extract(epoch from max(start_date) - (select max(end_date) from dag_run where dag_id = :dag)) "
        "from dag_run where dag_id = 'after_' || :dag having count(start_date) = :runs"
    )
    runs = number + 1 + is_correction
    return float(wait_for(lambda: cluster.sql(query, dag=dag_id, runs=runs), "the dependant", interval=0.5)[0][0])


def deploy_latency(cluster):
    upstreams = local_files(cluster, ["first", "corrected"], settle=0, poll=1)
    land(cluster, "corrected", day(0))
    paths = {"s3_object": "object/{{ ds }}.csv", "s3_glob": "glob/{{ ds }}/*.csv"}
    in_bucket = {dag_id: {"path": f"s3://{BUCKET}/{path}"} for dag_id, path in paths.items()}
    deploy(cluster, "latency", local_files(cluster, ["local_file"]) | in_bucket | upstreams | followers(upstreams))
    ended = "select 1 from dag_run where dag_id = 'after_corrected' and state = 'success'"
    wait_for(lambda: cluster.sql(ended), "the run that is to be corrected", interval=0.5)


def report_latency(cluster, client, samples):
    def put(key):
        return lambda ds: client.put_object(Bucket=BUCKET, Key=key.format(ds), Body=b"data")

    causes = {
        "a local file": partial(after_file, cluster, "local_file", partial(land, cluster, "local_file")),
        "an S3 object": partial(after_file, cluster, "s3_object", put("object/{}.csv")),
        "an S3 glob": partial(after_file, cluster, "s3_glob", put("glob/{}/a.csv")),
        "an upstream's first success": partial(after_upstream, cluster, "first"),
        "an upstream's correction": partial(after_upstream, cluster, "corrected"),
    }
    print(f"From complete data to a started run, default settings, {samples} of each (target: at most {POLL + 5} s)")
    with ThreadPoolExecutor(len(causes)) as pool:
        results = pool.map(lambda measure: list(map(measure, range(samples))), causes.values())
        for name, seconds in zip(causes, results, strict=True):
            figures = f"median {statistics.median(seconds):4.1f} s, worst {max(seconds):4.1f} s"
            print(f"  {name:29}{figures}  {verdict(max(seconds) <= POLL + 5)}")


def report_backlog(cluster, days):
    deploy(cluster, "backlog", local_files(cluster, ["backlog"]))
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


def report_fleet(cluster, size, idle, with_burst):
    """Half of them wait for files, and each of the others comes after one of those."""
    feeds = local_files(cluster, [f"feed_{number}" for number in range(size // 2)])
    costs = {"before": idle_costs(cluster, idle / 3)}
    deploy(cluster, "fleet", arrivals := feeds | followers(feeds))
    # A task is deferred some seconds before its trigger has started and made its first poll.
    time.sleep(2 * POLL)
    costs["with them"] = idle_costs(cluster, idle)
    print(f"{size} more idle arrival DAGs, half with `after`, for {idle} s (target for 100: under 10% of a core)")
    print("             triggerer  its CPU  store reads/s  task starts")
    for name, (memory, cpu, calls, starts) in costs.items():
        print(f"  {name:10}{memory:6.0f} MiB  {cpu:6.1f}%  {calls:13.1f}  {starts:11}  {verdict(cpu < 10)}")
    if with_burst:
        for dag_id in feeds:
            land(cluster, dag_id, day(0))
        seconds = seconds_to_runs(cluster, list(arrivals), len(arrivals), time.time())[2]
        print(f"  from one file for each to all {len(arrivals)} runs: {seconds:.1f} s")


def report_polls(hours, objects):
    with tempfile.TemporaryDirectory() as scratch, Ministack() as ministack:
        report_history(Path(scratch), hours)
        ministack.client("s3").create_bucket(Bucket=BUCKET)
        report_requests(ministack, BUCKET, objects)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, BURST], default=PARTS)
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--backlog", type=int, default=365)
    parser.add_argument("--dags", type=int, default=100)
    parser.add_argument("--idle", type=int, default=30, help="seconds")
    parser.add_argument("--hours", type=int, default=8760, help="the shorter history")
    parser.add_argument("--objects", type=int, default=300, help="the shorter history in S3")
    options = parser.parse_args()
    parts = set(options.parts)
    print(f"{os.cpu_count()} cores", flush=True)
    with ExitStack() as stack:
        # These count CPU time and requests, so they can share the machine while Airflow starts.
        pool = stack.enter_context(ProcessPoolExecutor(1))
        polls = pool.submit(report_polls, options.hours, options.objects) if "polls" in parts else pool.submit(int)
        if parts != {"polls"}:
            home = stack.enter_context(tempfile.TemporaryDirectory())
            postgres, ministack = stack.enter_context(Postgres()), stack.enter_context(Ministack())
            (client := ministack.client("s3")).create_bucket(Bucket=BUCKET)
            env = ministack.env | {"AIRFLOW__CORE__PARALLELISM": "16"}
            cluster = stack.enter_context(Cluster(home, postgres.create_database(), env))
        if "latency" in parts:
            deploy_latency(cluster)
        polls.result()
        pool.shutdown()
        if "latency" in parts:
            report_latency(cluster, client, options.samples)
        if "backlog" in parts:
            report_backlog(cluster, options.backlog)
        if parts & {"fleet", BURST}:
            report_fleet(cluster, options.dags, options.idle, BURST in parts)


if __name__ == "__main__":
    main()
