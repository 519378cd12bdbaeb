"""Dagwright beside Cosmos and plain dbt: building a large project's DAG, and running a project on a real Airflow."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.dbt_workload import model_parents, write_layered_project
from tests.dbt.support import DAGWRIGHT, dbt, write_files
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres

PARTS = ("dag", "run", "floor", "watcher", "local")
QUIET = {"DO_NOT_TRACK": "1", "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "false"}

OURS = "from dagwright.dbt import DbtDag\n", "dag = DbtDag('ours', project_dir={project!r}, {options})\n"
COSMOS = (
    "from cosmos import DbtDag, ExecutionConfig, ExecutionMode, LoadMode, ProfileConfig, ProjectConfig, RenderConfig\n"
    "from cosmos import TestBehavior\n"
    "import cosmos.operators.local\n",
    """dag = DbtDag(
    dag_id={dag_id!r},
    project_config=ProjectConfig({project!r}, manifest_path={project!r} + "/target/manifest.json",
                                 install_dbt_deps=False, env_vars={env!r}),
    profile_config=ProfileConfig("layered", "dev", profiles_yml_filepath={project!r} + "/profiles.yml"),
    render_config=RenderConfig(load_method=LoadMode.DBT_MANIFEST, test_behavior=TestBehavior.{tests}),
    execution_config=ExecutionConfig(execution_mode=ExecutionMode.{mode}),
    {options}
)
""",
)
TIMED = """import time
{imports}from airflow.sdk import DAG, BaseOperator
BaseOperator(task_id="warm", dag=DAG("warm"))
started = time.process_time()
{body}print(time.process_time() - started, len(dag.tasks))
"""
FLOOR = """from airflow.sdk import DAG, BaseOperator

class Nothing(BaseOperator):
    def execute(self, context):
        pass

with DAG("floor") as dag:
    for index, parents in enumerate({parents!r}):
        Nothing(task_id=f"m{{index}}").set_upstream([dag.get_task(f"m{{parent}}") for parent in parents])
"""


def cosmos_body(project, dag_id="cosmos", mode="LOCAL", tests="AFTER_EACH", env=None, options=""):
    return COSMOS[1].format(project=str(project), dag_id=dag_id, mode=mode, tests=tests, env=env, options=options)


def judged(ratio, target):
    return f"{ratio:.1f}x, target {target}x: {'met' if ratio >= target else 'MISSED'}"


def build_dags(home, models, repeats):
    project = write_layered_project(home / "large", models)
    dbt(project, "parse")

    def ours(options=""):
        return OURS[1].format(project=str(project), options=options)

    write_files(home, {"prepared.py": OURS[0] + ours()})
    subprocess.run([DAGWRIGHT, "dbt", "prepare", home / "prepared.py"], check=True, capture_output=True)
    contenders = {
        "Dagwright, prepared": (OURS[0], ours()),
        "Dagwright, from the manifest": (OURS[0], ours(f"manifest={str(project / 'target/manifest.json')!r}")),
        "Cosmos, from the manifest": (COSMOS[0], cosmos_body(project)),
        "Cosmos, tests inside the models' tasks": (COSMOS[0], cosmos_body(project, tests="BUILD")),
    }
    print(f"Building the DAG for {models} models: CPU time after imports, median of {repeats} new processes")
    seconds = {}
    for name, (imports, body) in contenders.items():
        command = [sys.executable, "-c", TIMED.format(imports=imports, body=body)]
        outputs = [subprocess.check_output(command, text=True).split()[-2:] for _ in range(repeats)]
        seconds[name] = statistics.median(float(taken) for taken, _ in outputs)
        print(f"  {name:40} {seconds[name]:6.2f} s  {outputs[0][1]} tasks", flush=True)
    prepared, _, cosmos, inline = seconds.values()
    print(f"  Against Cosmos: {judged(cosmos / prepared, 10)}; with its tests inside: {inline / prepared:.1f}x")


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


def run_dags(home, models, parts, patience):
    project = write_layered_project(home / "small", models)
    dbt(project, "parse", env={"LAYERED_DB": str(home / "plain.duckdb")})
    started = time.monotonic()
    dbt(project, "build", env={"LAYERED_DB": str(home / "plain.duckdb")})
    plain = time.monotonic() - started

    def env(name):
        return {"LAYERED_DB": str(home / f"{name}.duckdb")}

    bodies = {
        "ours": OURS[0] + OURS[1].format(project=str(project), options=f"env={env('ours')}"),
        "floor": FLOOR.format(parents=model_parents(models)),
        "watcher": COSMOS[0] + cosmos_body(project, "watcher", "WATCHER", env=env("watcher")),
        # A second process would find the DuckDB file locked.
        "local": COSMOS[0] + cosmos_body(project, "local", env=env("local"), options="max_active_tasks=1"),
    }
    chosen = [name for name in bodies if name == "ours" or name in parts]
    print(f"Running {models} models and {2 * models} tests\n  {'dbt build':40} {plain:6.1f} s", flush=True)
    with Postgres() as postgres:
        settings = QUIET | {"AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600"}
        cluster = Cluster(home / "airflow", postgres.create_database(), settings)
        write_files(cluster.dags, {f"{name}.py": f"# An airflow DAG\n{bodies[name]}" for name in chosen})
        with cluster:
            for name in chosen:
                cluster.wait_for_dag(name)
            ours, _ = timed_run(cluster, "ours")
            with duckdb.connect(env("ours")["LAYERED_DB"]) as warehouse:
                assert len(warehouse.sql("show tables").fetchall()) == models + 1
            span = "select extract(epoch from end_date - start_date) from task_instance where task_id = 'dbt_build'"
            print(f"  {'Dagwright':40} {ours:6.1f} s  {ours / plain:.1f}x plain dbt, aim 1.5x")
            print(f"  {'  of which its dbt_build task':40} {cluster.sql(span)[0][0]:6.1f} s", flush=True)
            if "floor" in parts:
                print(f"  {'Tasks that do nothing, same edges':40} {timed_run(cluster, 'floor')[0]:6.1f} s", flush=True)
            for name, target in (("watcher", 1.5), ("local", 3)):
                if name in parts:
                    taken, note = timed_run(cluster, name, round(patience * ours))
                    ratio = f"{'over ' if note else ''}{judged(taken / ours, target)}"
                    print(f"  {'Cosmos ' + name.upper():40} {taken:6.1f} s  {ratio}  {note}".rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--dag-models", type=int, default=2000)
    parser.add_argument("--run-models", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--patience", type=float, default=4.5, help="stop a Cosmos run after this many times ours")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dagwright-bench-") as folder:
        home = Path(folder)
        os.environ |= QUIET | {"AIRFLOW_HOME": str(home / "idle"), "XDG_CACHE_HOME": str(home / "cache")}
        os.environ["TMPDIR"] = folder
        if "dag" in options.parts:
            build_dags(home, options.dag_models, options.repeats)
        if set(options.parts) - {"dag"}:
            run_dags(home, options.run_models, options.parts, options.patience)


if __name__ == "__main__":
    main()
