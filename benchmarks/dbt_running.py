"""How long a project takes on a real Airflow."""

import statistics
import time
from contextlib import contextmanager

import duckdb

from benchmarks.dbt_workload import (
    NEXT_TASK,
    at_most,
    cosmos_build_dag,
    cosmos_dag,
    floor_dag,
    judged,
    our_dag,
    parse_for_all,
    write_layered_project,
)
from tests.dbt.support import DBT, dbt, write_executable, write_files
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres

OF_THE_RUN = "dag_id = :dag and run_id = :run"


def timed_run(cluster, dag_id, limit=3600):
    """Seconds from a run being queued to its end, and whether it was stopped at the limit instead.

    It waits on the database, because each call of the REST API takes CPU time from what is measured.
    """
    keys, deadline = {"dag": dag_id, "run": cluster.trigger(dag_id)}, time.monotonic() + limit
    while time.monotonic() < deadline:
        time.sleep(0.5)
        query = f"select state, extract(epoch from end_date - queued_at) from dag_run where {OF_THE_RUN}"
        ((state, seconds),) = cluster.sql(query, **keys)
        assert state != "failed", cluster.task_states(dag_id, keys["run"])
        if state == "success":
            return float(seconds), ""
    states = [state for (state,) in cluster.sql(f"select state from task_instance where {OF_THE_RUN}", **keys)]
    assert "failed" not in states
    cluster.api("PATCH", f"/dags/{dag_id}/dagRuns/{keys['run']}", {"state": "failed"})
    return limit, f"stopped with {states.count('success')} of {len(states)} tasks done"


@contextmanager
def airflow_with(home, dags, options):
    """A warm Airflow that has parsed these DAGs, and will not do so again."""
    # Its model outlasts the wait of the first tasks, so that its task defers.
    dags = dags | {"warm": our_dag(write_layered_project(home / "warm", 1, seconds=8), dag_id="warm")}
    settings = {
        "AIRFLOW__CORE__PARALLELISM": str(options.parallelism),
        "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "false",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "3600",
    }
    with Postgres() as postgres:
        cluster = Cluster(home / "airflow", postgres.create_database(), settings)
        write_files(cluster.dags, {f"{name}.py": text for name, text in dags.items()})
        with cluster:
            for name in dags:
                cluster.wait_for_dag(name)
            # The API server and the triggerer each take seconds over the first request of their lives.
            timed_run(cluster, "warm")
            yield cluster


class Comparison:
    """One project, with its `title` and its `dags`, of which the first is ours."""

    def __init__(self, home, options, models, tests, seconds=0):
        self.home, self.options, self.models = home, options, models
        self.project = write_layered_project(home / "project", models, tests, seconds)

    def warehouse(self, name):
        return {"LAYERED_DB": str(self.home / f"{name}.duckdb")}

    def plain_build(self):
        started = time.monotonic()
        dbt(self.project, "build", env=self.warehouse("peer"))
        seconds = time.monotonic() - started
        # Cosmos gets the same path, so that dbt's saved parse serves it too.
        (self.home / "peer.duckdb").unlink()
        return seconds

    def assert_built(self, name):
        with duckdb.connect(self.warehouse(name)["LAYERED_DB"]) as database:
            assert len(database.sql("show tables").fetchall()) == self.models + 1


class OneTask(Comparison):
    def __init__(self, home, options):
        super().__init__(home, options, models := options.single_models, tests := options.single_tests)
        self.title = f"One task for {models} models and {tests * models} tests"
        self.dags = {"single": our_dag(self.project, f"execution='single', env={self.warehouse('ours')}", "single")}
        if options.cosmos != "none":
            self.dags["cosmos"] = cosmos_build_dag(self.project, self.warehouse("peer"))

    def measure(self, cluster, plain):
        ours, _ = timed_run(cluster, "single")
        self.assert_built("ours")
        show("Dagwright, execution: single", ours, f"of plain dbt: {at_most(ours / plain, 1.3)}")
        if "cosmos" in self.dags:
            theirs, _ = timed_run(cluster, "cosmos")
            self.assert_built("peer")
            show("Cosmos, DbtBuildLocalOperator", theirs, f"of plain dbt: {theirs / plain:.2f}x")


class TaskPerModel(Comparison):
    def __init__(self, home, options):
        super().__init__(home, options, models := options.run_models, tests := options.tests_per_model)
        self.title = f"A task for each of {models} models, with {tests * models} tests; median of {options.repeats}"
        self.dags = {"ours": our_dag(self.project, f"env={self.warehouse('ours')}"), "floor": floor_dag(models)}
        peer = self.warehouse("peer")
        if options.cosmos != "none":
            self.dags["watcher"] = cosmos_dag(self.project, "watcher", "WATCHER", env=peer)
        if options.cosmos == "all":
            # A second process would find the DuckDB file locked.
            self.dags["local"] = cosmos_dag(self.project, "local", env=peer, options="max_active_tasks=1")

    def measure(self, cluster, plain):
        rounds = [[timed_run(cluster, name)[0] for name in ("floor", "ours")] for _ in range(self.options.repeats)]
        self.assert_built("ours")
        floors, runs = zip(*rounds, strict=True)
        floor, ours = statistics.median(floors), statistics.median(runs)
        show("Tasks that do nothing, same edges", floor, listed(floors))
        show("Dagwright", ours, f"{listed(runs)} of those: {at_most(ours / floor, 1.15)}")
        build = statistics.median(each["duration"] for each in cluster.task_instances("ours", task_id="dbt_build"))
        show("  of which its dbt_build task", build, f"of plain dbt: {build / plain:.2f}x")
        for name, target in (("watcher", 1.5), ("local", 3)):
            if name in self.dags:
                # The tasks of a run that was stopped go on until their next heartbeat.
                time.sleep(10 if name == "local" else 0)
                taken, note = timed_run(cluster, name, round(max(self.options.patience, target + 0.1) * ours))
                ratio = f"{'over ' if note else ''}{judged(taken / ours, target)}"
                show(f"Cosmos {name.upper()}", taken, f"of Dagwright: {ratio}  {note}")


class SlowModels(Comparison):
    def __init__(self, home, options):
        models, seconds = options.slow_models, options.slow_seconds
        super().__init__(home, options, models, options.tests_per_model, seconds)
        self.title = f"{models} models of {seconds} s each: the whole run, and from dbt's end to the next task's start"
        self.ended = home / "ended"
        timed = write_executable(home / "dbt", f'"{DBT}" "$@"\ncode=$?\ntouch "{self.ended}"\nexit $code')
        keys = f"executable={str(timed)!r}, env={self.warehouse('ours')}"
        dags = {
            f"slow_{mode}": our_dag(self.project, f"execution={mode!r}, {keys}", f"slow_{mode}")
            for mode in ("build", "single")
        }
        if options.cosmos != "none":
            peer = self.warehouse("peer")
            dags["slow_watcher"] = cosmos_dag(self.project, "slow_watcher", "WATCHER", env=peer, executable=timed)
        self.dags = {name: text + NEXT_TASK for name, text in dags.items()}

    def measure(self, cluster, plain):
        for name in self.dags:
            whole, _ = timed_run(cluster, name)
            query = "select start_date from task_instance where dag_id = :dag and task_id = 'next'"
            lag = cluster.sql(query, dag=name)[0][0].timestamp() - self.ended.stat().st_mtime
            if name == "slow_watcher":
                show("Cosmos WATCHER", whole, f"{lag:.2f} s")
            else:
                show(f"Dagwright, execution: {name.removeprefix('slow_')}", whole, at_most(lag, 5, " s"))


def compare_on_airflow(home, comparisons, options):
    """One Airflow serves them all. Plain dbt runs before it starts, and so has the machine to itself."""
    parse_for_all((each.project, next(iter(each.dags.values())), each.warehouse("peer")) for each in comparisons)
    plain = [each.plain_build() for each in comparisons]
    with airflow_with(
        home, {name: text for each in comparisons for name, text in each.dags.items()}, options
    ) as cluster:
        for comparison, seconds in zip(comparisons, plain, strict=True):
            print(comparison.title)
            show("dbt build", seconds)
            comparison.measure(cluster, seconds)


def show(name, seconds, note=""):
    print(f"  {name:40} {seconds:6.1f} s  {note}".rstrip(), flush=True)


def listed(seconds):
    return f"({', '.join(f'{each:.1f}' for each in seconds)})"
