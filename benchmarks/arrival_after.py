"""How soon a run follows its upstream's success, and what waiting costs, on a real Airflow with PostgreSQL."""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from datetime import datetime, timezone
from pathlib import Path

from benchmarks.arrival_looks import GAPS, HOUR, cpu_and_peak, verdict
from benchmarks.arrivals import FIRST, LOADER, POLL, day, idle_costs, land, local_paths, wait_until_deferred
from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.outcomes import Outcomes
from dagwright.arrivals.periods import Periods
from dagwright.arrivals.pipeline import Pipeline, Stage
from dagwright.arrivals.scanner import History, Scanner, sources_of
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import Cursor, state_asset
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres
from tests.support.processes import wait_for

PARTS = ("latency", "history", "fleet", "polls")
YEAR = 365 * 24 * HOUR
ENDS = int(time.time()) // (24 * HOUR) * 24 * HOUR
HOURLY, DAILY = "0 * * * *", "0 0 * * *"
TASKS = [{"task_id": "load", "operator": "airflow.providers.standard.operators.empty.EmptyOperator"}]
OF_ASSET = "asset_id = (select id from asset where name = :name)"


def deploy(cluster, name, arrivals, **keys):
    dags = {
        dag_id: {"schedule": {"type": "arrival", "value": {"start": str(FIRST)} | value}, "tasks": TASKS, **keys}
        for dag_id, value in arrivals.items()
    }
    (file := cluster.dags / f"{name}.yml").write_text(json.dumps(dags, indent=2))
    file.with_suffix(".py").write_text(LOADER.format(str(file)))
    wait_until_deferred(cluster, *arrivals)


def report_latency(cluster, samples):
    def seconds_to_run(number):
        """From the upstream's last end to the start of the next run of its dependant."""
        query = (
            "select extract(epoch from max(start_date) - (select max(end_date) from dag_run where dag_id = 'up')) "
            "from dag_run where dag_id = 'down' having count(start_date) = :number"
        )
        return float(wait_for(lambda: cluster.sql(query, number=number), "the dependant", interval=0.5)[0][0])

    deploy(cluster, "pair", {"up": {"path": local_paths(cluster, ["up"])["up"], "settle": 0}, "down": {"after": "up"}})
    rng, seconds = random.Random(0), {"a first success": [], "a correction": []}
    for number in range(2 * samples):
        wait_until_deferred(cluster, "up", "down")
        time.sleep(rng.uniform(0, 2))
        if number < samples:
            land(cluster, "up", day(number))
        else:
            body = {"dag_run_id": f"arrival__{day(number - samples)}", "dry_run": False, "only_failed": False}
            cluster.api("POST", "/dags/up/clearTaskInstances", body)
        seconds["a first success" if number < samples else "a correction"].append(seconds_to_run(number + 1))
    print(
        f"Upstream's success to the next run's start, default settings, {samples} each (target: at most {POLL + 5} s)"
    )
    for name, taken in seconds.items():
        figures = f"median {statistics.median(taken):4.1f} s, worst {max(taken):4.1f} s"
        print(f"  {name:16}{figures}  {verdict(max(taken) <= POLL + 5)}")


def add_history(cluster, dag_id, cron, step, low, high):
    """Successful runs in this time, and a cursor by which all before it was skipped."""
    cluster.sql(
        "insert into dag_run (dag_id, run_id, logical_date, run_after, start_date, end_date, updated_at, state, "
        "run_type, log_template_id, clear_number) select :dag_id, 'arrival__' || n, at, at, at, at, at, 'success', "
        "'operator_triggered', 1, 0 from generate_series(:low, :high - 1, :step) n, to_timestamp(n) at",
        dag_id=dag_id,
        low=low,
        high=high,
        step=step,
    )
    cursor = Cursor(cron, "UTC", closed=Spans.of([(0, ENDS)]), skipped=Spans.of([(0, low)]))
    name = state_asset(dag_id)
    change = f"update asset_state_store set value = :value, updated_at = now() where key = 'cursor' and {OF_ASSET}"
    cluster.sql(change, value=json.dumps(cursor.dump()), name=name)
    cluster.sql(f"delete from asset_state_store where key = 'outcomes' and {OF_ASSET}", name=name)

    def is_recorded():
        rows = cluster.sql(f"select value from asset_state_store where key = 'outcomes' and {OF_ASSET}", name=name)
        return rows and low in Outcomes.load(json.loads(rows[0][0])).succeeded

    began = time.time()
    wait_for(is_recorded, "the recorder", interval=0.5)
    return time.time() - began


def report_history(cluster, years, idle):
    start = datetime.fromtimestamp(ENDS - int(10 * years * YEAR) // 86400 * 86400, timezone.utc)
    path = local_paths(cluster, ["hours"])["hours"].replace("ds }}", "ts_nodash }}")
    dates = {"start": start.date().isoformat()}
    deploy(cluster, "history", {"hours": {"path": path, "every": "hour"} | dates, "days": {"after": "hours"} | dates})
    print(f"A daily DAG idle after an hourly one, for {idle} s (target: no more with ten times the history)")
    print("  years    runs  first recorded in  triggerer CPU  store reads/s")
    high, costs = ENDS, []
    for length in (years, 10 * years):
        low = ENDS - int(length * YEAR) // 86400 * 86400
        add_history(cluster, "days", DAILY, 24 * HOUR, low, high)
        seconds = add_history(cluster, "hours", HOURLY, HOUR, low, high)
        high = low
        cluster.sql("analyze")
        # The triggers hold the earlier cursors.
        for dag_id in ("hours", "days"):
            body = {"task_ids": ["watch"], "dry_run": False, "only_failed": False}
            cluster.api("POST", f"/dags/{dag_id}__arrivals/clearTaskInstances", body)
        wait_until_deferred(cluster, "hours", "days")
        time.sleep(2 * POLL)
        _, cpu, calls, _ = idle_costs(cluster, idle)
        figures = f"{seconds:15.1f} s  {cpu:12.1f}%  {calls:13.1f}"
        print(f"  {length:5g}  {(ENDS - low) // HOUR:6}  {figures}")
        costs.append(cpu)
    print(f"  {costs[1] / costs[0]:.2f}x the CPU, where 1.2x is noise  {verdict(costs[1] <= 1.2 * costs[0])}")


def report_fleet(cluster, size, idle):
    """Half of them wait for files, and each of the others comes after one of those."""
    feeds = local_paths(cluster, [f"feed_{number}" for number in range(size // 2)])
    floor = idle_costs(cluster, idle // 3)[1]
    arrivals = {each: {"path": path} for each, path in feeds.items()} | {
        f"after_{each}": {"after": each} for each in feeds
    }
    deploy(cluster, "fleet", arrivals)
    # Each trigger asks once whether its DAG was edited.
    time.sleep(35)
    _, cpu, _, starts = idle_costs(cluster, idle)
    print(f"{size} idle arrival DAGs, half of them with `after`, for {idle} s (target for 100: under 10% of a core)")
    print(f"  triggerer {cpu:.1f}%, and {floor:.1f}% without them; {starts} task starts  {verdict(cpu < 10)}")


def idle_poll(years, strict):
    """A function that polls as the dependant's trigger does. A seeded few hours were missed, and hold their days."""
    begins, rng = ENDS - years * YEAR, random.Random(0)
    gaps = Spans.of((hour, hour + HOUR) for hour in range(begins, ENDS, HOUR) if rng.random() < GAPS / 10)
    whole = Spans.of([(begins, ENDS)])
    hours = ArrivalConfig(HOURLY, "UTC", begins, paths=("file",))
    days = ArrivalConfig(DAILY, "UTC", begins, after=("hours",), rerun=True, strict=strict)
    held = gaps.moved(days.grid.floor, days.grid.ceil)
    cursor = Cursor(DAILY, "UTC", whole if strict else whole - held, held if strict else Spans(), seen={"hours": 0})
    pipeline = Pipeline({"hours": (), "days": days.after}, {})
    outcomes, of_hours = Outcomes(HOURLY, "UTC", whole - gaps), Cursor(HOURLY, "UTC", whole, missed=gaps)
    pipeline.update({"hours": Stage(Periods.of_arrival(hours), outcomes, config=hours, cursor=of_hours)})
    view = pipeline.upstreams_of("days").dump()
    scanner = Scanner(days, sources_of(days, "", None, None, "days", lambda *_: view))

    def poll():
        assert not scanner.poll(History(cursor), limit=1).has_work

    poll()
    return poll


def report_polls():
    print(f"CPU of an idle poll of `after`, one year of hours against ten, {GAPS / 10:.1%} missed")
    for order, strict in {"strict": True, "any": False}.items():
        few, many = (cpu_and_peak(idle_poll(years, strict), 500)[0] for years in (1, 10))
        print(f"  {order:7}{few:6.3f} {many:6.3f} ms  {many / few:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--years", type=float, default=1, help="the shorter history")
    parser.add_argument("--dags", type=int, default=100)
    parser.add_argument("--idle", type=int, default=30, help="seconds")
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores")
    if "polls" in options.parts:
        report_polls()
    if not set(options.parts) - {"polls"}:
        return
    with (
        tempfile.TemporaryDirectory() as scratch,
        Postgres() as postgres,
        Cluster(Path(scratch, "airflow"), postgres.create_database()) as cluster,
    ):
        if "latency" in options.parts:
            report_latency(cluster, options.samples)
        if "history" in options.parts:
            report_history(cluster, options.years, options.idle)
        if "fleet" in options.parts:
            report_fleet(cluster, options.dags, options.idle)


if __name__ == "__main__":
    main()
