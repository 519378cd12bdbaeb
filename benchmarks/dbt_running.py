"""How long a project takes on a real Airflow."""

import contextlib
import time

import duckdb

from benchmarks.dbt_workload import cosmos_dag, floor_dag, judged, our_dag, write_layered_project
from tests.dbt.support import dbt, write_files
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres


def timed_run(cluster, dag_id, limit=3600):
    """Seconds from a run being queued to its end, and whether it was stopped at the limit instead."""
    run_id = cluster.trigger(dag_id)
    with contextlib.suppress(TimeoutError):
        state = cluster.wait_for_run(dag_id, run_id, limit)
        assert state == "success", cluster.task_states(dag_id, run_id)
        query = "select extract(epoch from end_date - queued_at) from dag_run where dag_id = :dag and run_id = :run"
        return float(cluster.sql(query, dag=dag_id, run=run_id)[0][0]), ""
    states = list(cluster.task_states(dag_id, run_id).values())
    assert "failed" not in states
    cluster.api("PATCH", f"/dags/{dag_id}/dagRuns/{run_id}", {"state": "failed"})
    return limit, f"stopped with {states.count('success')} of {len(states)} tasks done"


def compare_runs(home, options):
    models = options.run_models
    project = write_layered_project(home / "small", models)

    def env(name):
        return {"LAYERED_DB": str(home / f"{name}.duckdb")}

    dbt(project, "parse", env=env("plain"))
    started = time.monotonic()
    dbt(project, "build", env=env("plain"))
    plain = time.monotonic() - started
    print(f"Running {models} models and {2 * models} tests\n  {'dbt build':40} {plain:6.1f} s", flush=True)

    others = {
        "floor": floor_dag(models),
        "watcher": cosmos_dag(project, "watcher", "WATCHER", env=env("watcher")),
        # A second process would find the DuckDB file locked.
        "local": cosmos_dag(project, "local", env=env("local"), options="max_active_tasks=1"),
    }
    dags = {
        "warm": our_dag(write_layered_project(home / "warm", 1), dag_id="warm"),
        "ours": our_dag(project, f"env={env('ours')}"),
    } | {name: text for name, text in others.items() if name in options.parts}
    settings = {
        "AIRFLOW__CORE__PARALLELISM": str(options.parallelism),
        "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "false",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    with Postgres() as postgres:
        cluster = Cluster(home / "airflow", postgres.create_database(), settings)
        write_files(cluster.dags, {f"{name}.py": text for name, text in dags.items()})
        with cluster:
            for name in dags:
                cluster.wait_for_dag(name)
            # The API server and the triggerer each take seconds over the first request of their lives.
            timed_run(cluster, "warm")
            if "floor" in dags:
                print(f"  {'Tasks that do nothing, same edges':40} {timed_run(cluster, 'floor')[0]:6.1f} s", flush=True)
            ours, _ = timed_run(cluster, "ours")
            with duckdb.connect(env("ours")["LAYERED_DB"]) as warehouse:
                assert len(warehouse.sql("show tables").fetchall()) == models + 1
            (build,) = (each["duration"] for each in cluster.task_instances("ours", task_id="dbt_build"))
            print(f"  {'Dagwright':40} {ours:6.1f} s  {ours / plain:.1f}x plain dbt, aim 1.5x")
            print(f"  {'  of which its dbt_build task':40} {build:6.1f} s  {build / plain:.1f}x plain dbt", flush=True)
            for name, target in (("watcher", 1.5), ("local", 3)):
                if name in dags:
                    taken, note = timed_run(cluster, name, round(options.patience * ours))
                    ratio = f"{'over ' if note else ''}{judged(taken / ours, target)}"
                    print(f"  {'Cosmos ' + name.upper():40} {taken:6.1f} s  {ratio}  {note}".rstrip(), flush=True)
