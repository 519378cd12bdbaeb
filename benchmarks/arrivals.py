"""How soon arrivals start runs, on a real Airflow with PostgreSQL and an S3 server, and what a look costs."""

import argparse
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

from s3fs import S3FileSystem

from dagwright.arrivals.cursor import Cursor
from dagwright.arrivals.lookout import Lookout
from dagwright.arrivals.rules import Rules
from dagwright.arrivals.spans import Spans
from tests.support.cluster import Cluster
from tests.support.ministack import Ministack
from tests.support.postgres import Postgres
from tests.support.processes import wait_for

BUCKET = "landing"
FIRST = date(2020, 1, 1)
POLL = 5
SENSOR_INTERVAL = 30
DAGS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from dagwright.arrivals import Arrival

for dag_id, path in {paths!r}.items():
    with Arrival(path=path, start="{first}").dag(dag_id):
        EmptyOperator(task_id="load")
"""


def day(number):
    return (FIRST + timedelta(days=number)).isoformat()


def verdict(met):
    return "met" if met else "MISSED"


def wait_until_deferred(cluster, dag_id):
    query = "select 1 from task_instance where dag_id = :dag and state = 'deferred'"
    wait_for(lambda: cluster.sql(query, dag=f"{dag_id}__arrivals"), f"the controller of {dag_id}")


def latencies(cluster, dag_id, write, samples):
    """Seconds from each file being complete to its run's start_date, at seeded points between two looks."""
    rng, seconds = random.Random(dag_id), []
    query = "select start_date from dag_run where dag_id = :dag and run_id = :run and start_date is not null"
    for number in range(samples):
        wait_until_deferred(cluster, dag_id)
        time.sleep(rng.uniform(0, POLL))
        write(day(number))
        complete = time.time()
        ((started,),) = wait_for(lambda n=number: cluster.sql(query, dag=dag_id, run=f"arrival__{day(n)}"), "a run")
        seconds.append(started.timestamp() - complete)
    return seconds


def report_latency(cluster, writers, samples):
    print(f"File complete to run started, default settings, {samples} files each (target: at most {POLL + 5} s)")
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda dag_id: latencies(cluster, dag_id, writers[dag_id], samples), writers)
        for dag_id, seconds in zip(writers, results, strict=True):
            worst = max(seconds)
            print(f"  {dag_id:10} median {statistics.median(seconds):4.1f} s, worst {worst:4.1f} s  ", end="")
            print(verdict(worst <= POLL + 5))


def report_backlog(cluster, folder, days):
    wait_until_deferred(cluster, "backlog")
    for number in range(days):
        (folder / f"{day(number)}.csv").write_text("data")
    complete = time.time()
    query = "select max(queued_at), max(start_date), count(start_date) from dag_run where dag_id = 'backlog'"
    wait_for(lambda: cluster.sql(query)[0][2] == days, "the backlog", timeout=600, interval=1)
    made, started = (moment.timestamp() - complete for moment in cluster.sql(query)[0][:2])
    print(f"Backlog of {days} days (target: at most 60 s)")
    print(f"  all runs made after {made:.1f} s, all started after {started:.1f} s  {verdict(started <= 60)}")
    sensor = days * SENSOR_INTERVAL
    print(f"  one date per {SENSOR_INTERVAL} s look comes to {sensor} s: {sensor / started:.0f} times as long")


def report_requests(ministack, sizes):
    client = ministack.client("s3")
    s3 = S3FileSystem(endpoint_url=ministack.url, key="test", secret="test", skip_instance_cache=True)
    requests = []
    s3.s3.meta.events.register("before-send.s3", lambda **_: requests.append(1))

    def count(action):
        requests.clear()
        action()
        return len(requests)

    begins = int(datetime(FIRST.year, FIRST.month, FIRST.day, tzinfo=timezone.utc).timestamp())
    print("S3 requests per look (target: no growth beyond one per page of 1,000 objects)")
    print("  finished  missing  strict  any  any+rerun  a listing per missing date")
    for size in sizes:
        # Every other day has its file and has run.
        for number in range(0, 2 * size, 2):
            client.put_object(Bucket=BUCKET, Key=f"{size}/{day(number)}/a.csv", Body=b"data")
        counts = []
        for options in ({}, {"strict": False}, {"strict": False, "rerun": True}):
            path = f"s3://{BUCKET}/{size}/{{{{ ds }}}}/*.csv"
            rules = Rules("0 0 * * *", "UTC", begins, begins + 2 * size * 86400, (path,), **options)
            cursor = Cursor.load(None, rules)
            cursor.closed = Spans.of((begins + n * 86400, begins + (n + 1) * 86400) for n in range(0, 2 * size, 2))
            lookout = Lookout(rules, "", lambda *_: s3, None)
            counts.append(count(lambda lookout=lookout, cursor=cursor: lookout.look(cursor, lambda _: None)))
        prefixes = [f"{day(number)}/" for number in range(1, 2 * size, 2)]
        naive = sum(count(lambda size=size, each=each: s3.find(f"{BUCKET}/{size}", prefix=each)) for each in prefixes)
        met = max(counts) <= 2 * (size // 1000 + 1)
        print(f"  {size:8}  {size:7}  {counts[0]:6}  {counts[1]:3}  {counts[2]:9}  {naive:26}  {verdict(met)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10)
    parser.add_argument("--backlog", type=int, default=365)
    parser.add_argument("--partitions", type=int, nargs="+", default=[10, 100, 1200])
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres, Ministack() as ministack:
        client = ministack.client("s3")
        client.create_bucket(Bucket=BUCKET)
        local, backlog = Path(scratch, "local"), Path(scratch, "backlog")
        local.mkdir()
        backlog.mkdir()
        paths = {
            "local_file": f"{local}/{{{{ ds }}}}.csv",
            "s3_object": f"s3://{BUCKET}/object/{{{{ ds }}}}.csv",
            "s3_glob": f"s3://{BUCKET}/glob/{{{{ ds }}}}/*.csv",
            "backlog": f"{backlog}/{{{{ ds }}}}.csv",
        }
        writers = {
            "local_file": lambda ds: (local / f"{ds}.csv").write_text("data"),
            "s3_object": lambda ds: client.put_object(Bucket=BUCKET, Key=f"object/{ds}.csv", Body=b"data"),
            "s3_glob": lambda ds: client.put_object(Bucket=BUCKET, Key=f"glob/{ds}/a.csv", Body=b"data"),
        }
        cluster = Cluster(Path(scratch, "airflow"), postgres.create_database(), ministack.env)
        (cluster.dags / "arrival_dags.py").write_text(DAGS.format(paths=paths, first=FIRST))
        with cluster:
            report_latency(cluster, writers, options.samples)
            report_backlog(cluster, backlog, options.backlog)
        report_requests(ministack, options.partitions)


if __name__ == "__main__":
    main()
