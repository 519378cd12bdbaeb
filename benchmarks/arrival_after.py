"""What `after` costs while it waits, with one year of hourly history and with ten: each poll, and the recorder.

`benchmarks.arrivals` measures it on a running Airflow.
"""

import argparse
import random
import statistics
import time

import pytest
from airflow.models.asset import AssetActive, AssetModel

from benchmarks.arrival_polls import ENDS, GAPS, HOUR, cpu_and_peak, verdict
from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.outcomes import Outcomes
from dagwright.arrivals.periods import Periods
from dagwright.arrivals.pipeline import Pipeline, Stage
from dagwright.arrivals.recorder import Recorder
from dagwright.arrivals.scanner import History, Scanner, sources_of
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import Cursor, state_asset
from tests.arrivals.deployment import DAILY, HOURLY
from tests.arrivals.test_recorder import Airflow
from tests.offload.database import Database
from tests.support.postgres import Postgres

YEAR = 365 * 24 * HOUR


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
    print(
        f"CPU of an idle poll of `after`, one year of hours against ten, {GAPS / 10:.1%} missed (target: at most 1.5x)"
    )
    for order, strict in {"strict": True, "any": False}.items():
        few, many = (cpu_and_peak(idle_poll(years, strict), 500)[0] for years in (1, 10))
        print(f"  {order:7}{few:6.3f} {many:6.3f} ms  {many / few:.1f}x  {verdict(many <= 1.5 * few)}")


def recorder_costs(airflow, low, high):
    """Adds the hours from `low` to `high`. Milliseconds, with the database's share, of each kind of pass."""
    airflow.database.sql(
        "insert into dag_run (dag_id, run_id, logical_date, run_after, start_date, end_date, updated_at, state, "
        "run_type, clear_number) select 'hours', 'arrival__' || n, at, at, at, at, at, 'success', 'manual', 0 "
        f"from generate_series({low}, {high - 1}, {HOUR}) n, to_timestamp(n) at"
    )
    airflow.database.sql("delete from asset_state_store where key like 'outcomes%'")
    airflow.database.sql("analyze")
    clock = [time.time()]
    recorder = Recorder(clock=lambda: clock[0])

    def one_pass(after):
        clock[0] += after
        began = time.perf_counter()
        recorder.step()
        return 1000 * (time.perf_counter() - began)

    return {
        "the first, which records all": one_pass(0),
        "an idle one, each second": statistics.median(one_pass(1) for _ in range(30)),
        "the hourly comparison": statistics.median(one_pass(HOUR + 1) for _ in range(9)),
    }


def report_recorder(hours):
    begins, middle = ENDS - 10 * hours * HOUR, ENDS - hours * HOUR
    with (
        Postgres() as server,
        pytest.MonkeyPatch.context() as patch,
        Database(server.create_database(), patch) as database,
    ):
        patch.setattr("dagwright.compat.run_tables.create_session", database.session)
        airflow = Airflow(database)
        for dag_id, cron, after in (("hours", HOURLY, ()), ("days", DAILY, ("hours",))):
            name = state_asset(dag_id)
            airflow.insert(AssetModel, name=name, uri=name, group="", extra={})
            airflow.insert(AssetActive, name=name, uri=name)
            airflow.add_dag(dag_id, ArrivalConfig(cron, "UTC", begins, ENDS, after=after, rerun=True))
        few, many = recorder_costs(airflow, middle, ENDS), recorder_costs(airflow, begins, middle)
    print(f"A pass of the recorder on PostgreSQL, {hours:,} runs against {10 * hours:,}")
    print("  (targets: at most 11x for the first, and 1.5x for the others)")
    for name, most in zip(few, (11, 1.5, 1.5), strict=True):
        ratio = many[name] / few[name]
        print(f"  {name:30}{few[name]:7.1f} {many[name]:7.1f} ms {ratio:4.1f}x  {verdict(ratio <= most)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=8760, help="the recorder's shorter history")
    options = parser.parse_args()
    report_polls()
    report_recorder(options.hours)


if __name__ == "__main__":
    main()
