"""How long a project takes on a real Airflow."""

import statistics
import subprocess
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
    write_layered_project,
)
from tests.dbt.support import DAGWRIGHT, DBT, dbt, write_executable, write_files
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres

OF_THE_RUN = "dag_id = :dag and run_id = :run"


def timed_run(cluster, dag_id, limit=3600):
    """Seconds from a run being queued to its end, and whether it was stopped at the limit instead.

    It waits on the database, because each call of the REST API takes CPU time from what is measured.
    """
    keys, deadline = {"dag": dag_id, "run": cluster.trigger(dag_id)}, time.monotonic() + limit
    while time.monotonic() < deadline:
        time.sleep(1)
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
    dags = dags | {"warm": our_dag(write_layered_project(home / "warm", 1), dag_id="warm")}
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


def prepare(home, text):
    file = write_files(home, {"prepared.py": text}) / "prepared.py"
    subprocess.run([DAGWRIGHT, "dbt", "prepare", file], check=True, capture_output=True)


def warehouse(home, name):
    return {"LAYERED_DB": str(home / f"{name}.duckdb")}


def plain_build(project, env):
    """Like every contender, it finds a saved parse."""
    dbt(project, "parse", env=env)
    started = time.monotonic()
    dbt(project, "build", env=env)
    return time.monotonic() - started


def assert_built(env, models):
    with duckdb.connect(env["LAYERED_DB"]) as database:
        assert len(database.sql("show tables").fetchall()) == models + 1


def show(name, seconds, note=""):
    print(f"  {name:40} {seconds:6.1f} s  {note}".rstrip(), flush=True)


def compare_single(home, options):
    models, tests = options.single_models, options.tests_per_model
    project, env = write_layered_project(home / "project", models, tests), warehouse(home, "ours")
    dags = {"ours": our_dag(project, f"execution='single', env={env}")}
    if options.cosmos:
        dags["cosmos"] = cosmos_build_dag(project, warehouse(home, "cosmos"))
    prepare(home, dags["ours"])
    print(f"One task for {models} models and {tests * models} tests")
    show("dbt build", plain := plain_build(project, warehouse(home, "cosmos")))
    (home / "cosmos.duckdb").unlink()
    with airflow_with(home, dags, options) as cluster:
        ours, _ = timed_run(cluster, "ours")
        assert_built(env, models)
        show("Dagwright, execution: single", ours, f"of plain dbt: {at_most(ours / plain, 1.3)}")
        if options.cosmos:
            theirs, _ = timed_run(cluster, "cosmos")
            show("Cosmos, DbtBuildLocalOperator", theirs, f"of plain dbt: {theirs / plain:.2f}x")


def compare_runs(home, options):
    models, tests = options.run_models, options.tests_per_model
    project, env = write_layered_project(home / "project", models, tests), warehouse(home, "ours")
    dags = {"floor": floor_dag(models), "ours": our_dag(project, f"env={env}")}
    if options.cosmos:
        dags["watcher"] = cosmos_dag(project, "watcher", "WATCHER", env=warehouse(home, "watcher"))
        # A second process would find the DuckDB file locked.
        dags["local"] = cosmos_dag(project, "local", env=warehouse(home, "local"), options="max_active_tasks=1")
    prepare(home, dags["ours"])
    print(f"A task for each of {models} models, which have {tests * models} tests; median of {options.repeats} runs")
    show("dbt build", plain := plain_build(project, warehouse(home, "plain")))
    with airflow_with(home, dags, options) as cluster:
        rounds = [[timed_run(cluster, name)[0] for name in ("floor", "ours")] for _ in range(options.repeats)]
        assert_built(env, models)
        floors, runs = zip(*rounds, strict=True)
        floor, ours = statistics.median(floors), statistics.median(runs)
        show("Tasks that do nothing, same edges", floor, listed(floors))
        show("Dagwright", ours, f"{listed(runs)} of those: {at_most(ours / floor, 1.15)}")
        build = statistics.median(each["duration"] for each in cluster.task_instances("ours", task_id="dbt_build"))
        show("  of which its dbt_build task", build, f"of plain dbt: {build / plain:.2f}x")
        for name, target in (("watcher", 1.5), ("local", 3)) if options.cosmos else ():
            taken, note = timed_run(cluster, name, round(options.patience * ours))
            show(f"Cosmos {name.upper()}", taken, f"{'over ' if note else ''}{judged(taken / ours, target)}  {note}")


def listed(seconds):
    return f"({', '.join(f'{each:.1f}' for each in seconds)})"


def compare_slow_models(home, options):
    models, seconds = options.slow_models, options.slow_seconds
    project = write_layered_project(home / "project", models, options.tests_per_model, seconds)
    ended = home / "ended"
    timed = write_executable(home / "dbt", f'"{DBT}" "$@"\ncode=$?\ntouch "{ended}"\nexit $code')
    dags = {
        name: our_dag(project, f"execution={name!r}, executable={str(timed)!r}, env={warehouse(home, name)}", name)
        for name in ("build", "single")
    }
    if options.cosmos:
        dags["watcher"] = cosmos_dag(project, "watcher", "WATCHER", env=warehouse(home, "watcher"), executable=timed)
    prepare(home, dags["build"])
    print(f"{models} models of {seconds} s each: the whole run, and from dbt's end to the next task's start")
    show("dbt build", plain_build(project, warehouse(home, "plain")))
    with airflow_with(home, {name: text + NEXT_TASK for name, text in dags.items()}, options) as cluster:
        for name in dags:
            whole, _ = timed_run(cluster, name)
            query = "select start_date from task_instance where dag_id = :dag and task_id = 'next'"
            lag = cluster.sql(query, dag=name)[0][0].timestamp() - ended.stat().st_mtime
            if name == "watcher":
                show("Cosmos WATCHER", whole, f"{lag:.2f} s")
            else:
                show(f"Dagwright, execution: {name}", whole, at_most(lag, 5, " s"))
