"""An API server whose database holds a made-up history: for the pictures in the docs, and for the benchmark."""

import json
import time
import uuid
from contextlib import contextmanager
from datetime import datetime, timezone

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.outcomes import Outcomes
from dagwright.arrivals.report import Findings, PollReport, Waiting
from dagwright.arrivals.sources.patterns import Pattern
from dagwright.arrivals.state import CURSOR_KEY, OUTCOMES_KEY, REPORT_KEY, Cursor, Launch, spans_of, state_asset
from dagwright.dbt.summary import SUMMARY_KEY, RunSummary
from tests.language.conftest import Folder
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres
from tests.support.processes import wait_for
from tests.ui.stored import AssetStore

# A partition's past: its runs, what is on record of them, and the state that it must be shown in.
MARKS = {
    "#": (["success"], "succeeded", "done"),
    "x": (["failed"], "failed", "failed"),
    ">": (["running"], None, "running"),
    "q": (["queued"], None, "queued"),
    ".": ([], None, "waiting"),
    "!": ([], None, "missed"),
    "-": ([], None, "skipped"),
    # Runs that were repeated, or deleted.
    "r": (["failed", "success"], "succeeded", "done"),
    "R": (["success", "failed"], "failed", "failed"),
    "d": ([], "succeeded", "done"),
    "D": ([], "failed", "failed"),
    "o": (["success"], "failed", "failed"),
    "?": ([], None, "unknown"),
    # The record is behind, as while no triggerer runs.
    "s": (["success"], None, "done"),
    "f": (["failed"], "succeeded", "failed"),
    "c": (["queued"], "succeeded", "queued"),
    "S": (["failed", "success"], None, "done"),
}


def arrival_dag(dag_id, path, every="day", zone="UTC", start="2026-01-01", task="{task_id: score, offload: score}"):
    """`path` may be a list of the DAGs that it comes after."""
    source = f"after: {path}" if isinstance(path, list) else f"path: '{path}'"
    return (
        f"{dag_id}:\n  timezone: {zone}\n  tasks: [{task}]\n"
        f"  schedule: {{type: arrival, value: {{{source}, every: {every}, start: {start}}}}}\n"
    )


@contextmanager
def fleet(home, files):
    """No scheduler runs, so nothing looks at the DAGs' paths."""
    patient = dict.fromkeys(
        ("AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT", "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT"), "170"
    )
    with Postgres() as postgres:
        cluster = Cluster(home, postgres.create_database(), patient, ("api-server", "dag-processor"))
        for name, text in files.items():
            Folder(cluster.dags).write(name, text)
        (cluster.dags / "load.py").write_text("# airflow\nimport dagwright\ndagwright.load_yaml_dags(globals())\n")
        with cluster:
            scripts = len(list(cluster.dags.glob("*.py")))
            parsed = "select distinct fileloc from dag join serialized_dag using (dag_id)"
            wait_for(lambda: len(cluster.sql(parsed)) >= scripts, "the DAGs")
            cluster.kill("dag-processor")
            cluster.sql("insert into asset_active select name, uri from asset on conflict do nothing")
            yield cluster


def give_history(cluster, dag_id, marks):
    """One of MARKS for each of the newest partitions. Earlier ones have succeeded, and their runs are gone."""
    ((data,),) = cluster.sql("select data from serialized_dag where dag_id = :id", id=dag_id)
    config, now = ArrivalConfig.load(data["dag"]["timetable"]["__var"]), time.time()
    partitions = config.grid.newest(config.expected(now), len(marks))
    marked = list(zip(marks[-len(partitions) :], partitions, strict=True))
    cursor = Cursor(config.cron, config.zone)
    cursor.closed = config.expected(now) - spans_of(*(each for mark, each in marked if mark == "."))
    cursor.missed = spans_of(*(each for mark, each in marked if mark == "!"))
    cursor.skipped = spans_of(*(each for mark, each in marked if mark == "-"))
    outcomes = Outcomes(config.cron, config.zone, recorded_at=now)
    outcomes.succeeded = config.expected(now) - spans_of(*(each for m, each in marked if MARKS[m][1] != "succeeded"))
    outcomes.failed = spans_of(*(each for mark, each in marked if MARKS[mark][1] == "failed"))

    def reason(partition):
        if config.after:
            return f"{config.after[0]} failed for {partition}"
        return f"nothing matches {Pattern(config.paths[0]).as_written(partition)}"

    waiting = [Waiting(each, "absent", reason(each)) for mark, each in marked if mark == "."]
    report = PollReport.of(Findings(waiting=waiting), config, cursor, now, None)
    store = AssetStore(cluster, state_asset(dag_id))
    store.set(CURSOR_KEY, cursor.dump())
    store.set(REPORT_KEY, report.dump())
    store.set(OUTCOMES_KEY, outcomes.dump())
    runs = [(Launch.of(each, n, ""), state) for mark, each in marked for n, state in enumerate(MARKS[mark][0])]
    cluster.sql("delete from dag_run where dag_id = :dag", dag=dag_id)
    cluster.sql(
        "insert into dag_run (dag_id, run_id, logical_date, run_after, start_date, end_date, state, run_type, "
        "log_template_id) select :dag, id, at, at, at, at, state, 'manual', 1 "
        "from unnest(:ids, :dates, :states) as run(id, at, state)",
        dag=dag_id,
        ids=[launch.run_id for launch, _ in runs],
        dates=[launch.logical_date for launch, _ in runs],
        states=[state for _, state in runs],
    )
    return [launch.run_id for launch, _ in runs]


def deferred_instance(cluster, dag_id, run_id, task_id, map_index):
    """Returns its id."""
    instance_id = str(uuid.uuid4())
    cluster.sql(
        "insert into task_instance (id, dag_id, run_id, task_id, map_index, try_number, state, pool, pool_slots, "
        "updated_at) values (:id, :dag, :run, :task, :index, 1, 'deferred', 'default_pool', 1, :now)",
        id=instance_id,
        dag=dag_id,
        run=run_id,
        task=task_id,
        index=map_index,
        now=datetime.now(timezone.utc),
    )
    return instance_id


def give_dbt_run(cluster, dag_id, run_id, group, nodes, age):
    """`nodes` has the outcomes by task id. A task with none could not run."""
    states = [
        "failed" if any(n.failed for n in own) else "success" if own else "upstream_failed" for own in nodes.values()
    ]
    took = sum(each.seconds for own in nodes.values() for each in own)
    run = {"dag": dag_id, "run": run_id}
    cluster.sql(
        "insert into task_instance (id, dag_id, run_id, task_id, map_index, try_number, state, pool, pool_slots, "
        "start_date, end_date) select gen_random_uuid(), :dag, :run, task, -1, 1, state, 'default_pool', 1, "
        "to_timestamp(:at), to_timestamp(:at + :took) from unnest(:tasks, :states) as each(task, state)",
        **run | {"tasks": list(nodes), "states": states, "at": time.time() - age, "took": took},
    )
    summaries = {task_id: json.dumps(RunSummary(group, own).dump()) for task_id, own in nodes.items() if own}
    cluster.sql(
        "insert into xcom (dag_run_id, dag_id, run_id, task_id, map_index, key, value, timestamp) "
        "select id, dag_id, run_id, task, -1, :key, cast(value as jsonb), now() "
        "from dag_run, unnest(:tasks, :values) as each(task, value) where dag_id = :dag and run_id = :run",
        **run | {"key": SUMMARY_KEY, "tasks": list(summaries), "values": list(summaries.values())},
    )
