"""An API server whose database holds a made-up history: for the pictures in the docs, and for the benchmark."""

import time
import uuid
from contextlib import contextmanager
from datetime import datetime, timezone

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.report import Findings, PollReport, Waiting
from dagwright.arrivals.sources.patterns import Pattern
from dagwright.arrivals.state import CURSOR_KEY, REPORT_KEY, Cursor, Launch, spans_of, state_asset
from tests.language.conftest import Folder
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres
from tests.support.processes import wait_for
from tests.ui.stored import AssetStore

RUN_STATES = {"#": "success", "x": "failed", ">": "running", "q": "queued"}


def arrival_dag(dag_id, path, every="day", zone="UTC", start="2026-01-01"):
    return (
        f"{dag_id}:\n  timezone: {zone}\n  tasks: [{{task_id: score, offload: score}}]\n"
        f"  schedule: {{type: arrival, value: {{path: '{path}', every: {every}, start: {start}}}}}\n"
    )


@contextmanager
def fleet(home, files):
    """No scheduler runs, so nothing looks at the DAGs' paths."""
    with Postgres() as postgres:
        cluster = Cluster(home, postgres.create_database(), services=("api-server", "dag-processor"))
        for name, text in files.items():
            Folder(cluster.dags).write(name, text)
        (cluster.dags / "load.py").write_text("# airflow\nimport dagwright\ndagwright.load_yaml_dags(globals())\n")
        with cluster:
            wait_for(lambda: cluster.sql("select 1 from serialized_dag"), "the DAGs")
            cluster.kill("dag-processor")
            cluster.sql("insert into asset_active select name, uri from asset on conflict do nothing")
            yield cluster


def give_history(cluster, dag_id, marks):
    """A mark for each of the newest partitions: those of RUN_STATES, `!` missed, `-` skipped, `.` waiting."""
    ((data,),) = cluster.sql("select data from serialized_dag where dag_id = :id", id=dag_id)
    config, now = ArrivalConfig.load(data["dag"]["timetable"]["__var"]), time.time()
    partitions = config.grid.newest(config.expected(now), len(marks))
    marked = list(zip(marks[-len(partitions) :], partitions, strict=True))
    cursor = Cursor(config.cron, config.zone)
    cursor.closed = config.expected(now) - spans_of(*(each for mark, each in marked if mark == "."))
    cursor.missed = spans_of(*(each for mark, each in marked if mark == "!"))
    cursor.skipped = spans_of(*(each for mark, each in marked if mark == "-"))
    path = Pattern(config.paths[0])
    waiting = [
        Waiting(each, "absent", f"nothing matches {path.as_written(each)}") for mark, each in marked if mark == "."
    ]
    report = PollReport.of(Findings(waiting=waiting), config, cursor, now, None)
    store = AssetStore(cluster, state_asset(dag_id))
    store.set(CURSOR_KEY, cursor.dump())
    store.set(REPORT_KEY, report.dump())
    runs = [(Launch.of(each, 0, ""), RUN_STATES[mark]) for mark, each in marked if mark in RUN_STATES]
    cluster.sql(
        "insert into dag_run (dag_id, run_id, logical_date, run_after, state, run_type, log_template_id) "
        "select :dag, id, at, at, state, 'manual', 1 from unnest(:ids, :dates, :states) as run(id, at, state)",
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
