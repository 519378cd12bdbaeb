"""Copied into the Airflow cluster's DAG folder. Everything that the tests set or read is under ARRIVALS_HOME."""

import json
import os
import time
from datetime import datetime, timezone
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, BaseHook, PartitionedAssetTimetable, task
from checks.answers import YES

from dagwright import load_yaml_dags
from dagwright.arrivals import Arrival
from dagwright.offload import OffloadOperator

HOME = Path(os.environ["ARRIVALS_HOME"])
ASKED = HOME / "asked"
QUICK = {"start": "2026-03-01", "poll": 1, "settle": 0}


def record(name, *values):
    with (HOME / f"{name}.jsonl").open("a") as file:
        file.write(json.dumps(values) + "\n")


def landing(name):
    return f"{HOME}/{name}/{{{{ ds }}}}.csv"


def follows_switch(partition):
    position = (HOME / "switch").read_text()
    if position == "broken":
        raise ConnectionError("the catalogue is down")
    return position == "on"


def stammers(partition):
    # As real conditions do, it uses a connection, and a package that only the DAG folder has.
    raise LookupError(BaseHook.get_connection("lake").conn_type, YES, (HOME / "stammer").read_text())


def hangs_in_the_triggerer(partition):
    if "AIRFLOW_CTX_DAG_ID" not in os.environ:
        record("hanging", time.time())
        time.sleep(3600)


def alert(late):
    record("late", late.dag_id, late.ds, late.missed)


sales = Asset("sales")
with Arrival(path=landing("tokyo"), partition_key="%Y-%m-%d", **QUICK).dag(
    "tokyo", timezone="Asia/Tokyo", max_active_runs=1
):
    BashOperator(
        task_id="load",
        bash_command="echo {{ ds }} {{ data_interval_end | ts }} {{ dag_run.conf.get('files', ['none'])[0] }} >> $OUT",
        env={"OUT": f"{HOME}/tokyo.txt"},
        append_env=True,
        outlets=[sales],
    )

# Its day in UTC overlaps two of Tokyo's.
following = Arrival(after="tokyo", path=landing("tokyo"), end="2026-03-02", **QUICK | {"start": "2026-03-02"})
with following.dag("following"):
    task(lambda file, ds: record("following", ds, file), task_id="each").expand(file=following.files)

with DAG("consumer", schedule=PartitionedAssetTimetable(assets=sales)):
    EmptyOperator(task_id="nothing")

with Arrival(
    path=["s3://arrivals-cluster/{{ ds }}/*.csv", "s3://arrivals-cluster/{{ ds }}/_SUCCESS"],
    conn_id="lake",
    order="any",
    end="2026-03-03",
    late_after="1h",
    on_late=alert,
    on_change="rerun",
    **QUICK,
).dag("bucket", timezone="Pacific/Auckland"):
    task(lambda ds, dag_run: record("bucket", ds, dag_run.conf["files"]), task_id="load")()


def load(dag_run):
    text = Path(dag_run.conf["files"][-1]).read_text()
    record("corrected", text)
    assert text != "broken"


day = datetime(2026, 3, 1, tzinfo=timezone.utc)
with Arrival(path=f"{HOME}/corrected/{{{{ ds }}}}_*.csv", on_change="rerun", poll=1, settle=0).dag(
    "corrected", start_date=day, end_date=day, max_active_runs=1
):
    task(load, depends_on_past=True)()


def archive(ds, dag_run):
    for file in dag_run.conf.get("files", []):
        record("manual", ds, file)
        if ds == "2026-03-03":
            Path(file).unlink(missing_ok=True)


with Arrival(path=landing("manual"), **QUICK).dag("manual"):
    task(archive, task_id="first")() >> task(archive, task_id="second")()

with Arrival(path=landing("offloaded"), **QUICK).dag("offloaded"):
    OffloadOperator(task_id="job", job="unanswered", data={"file": "{{ dag_run.conf.files[0] }}"})

for dag_id, arrival in {
    "switched": Arrival(condition=follows_switch, start="2026-03-01", end="2026-03-01", poll=1),
    "stammering": Arrival(condition=stammers, start="2026-03-01", poll=1),
    "hanging": Arrival(condition=hangs_in_the_triggerer, start="2026-03-01", poll=1),
    # False at first. Only a task can call a lambda, so the second answer comes after a rest.
    "anonymous": Arrival(condition=lambda _: ASKED.exists() or ASKED.touch(), start="2026-03-01", end="2026-03-01"),
    "paused": Arrival(path=landing("paused"), end="2026-03-02", **QUICK),
    "paused_too": Arrival(path=landing("paused"), end="2026-03-02", **QUICK),
    "deleted": Arrival(path=landing("deleted"), **QUICK),
    "edited": Arrival(path=landing((HOME / "edited_folder").read_text()), **QUICK),
    "backlog": Arrival(path=landing("backlog"), **QUICK | {"start": "2025-01-01"}),
}.items():
    alerts = {"on_failure_callback": lambda context: record("failures", context["dag"].dag_id)}
    with arrival.dag(dag_id, is_paused_upon_creation=dag_id.startswith("paused"), default_args=alerts):
        EmptyOperator(task_id="nothing")

load_yaml_dags(globals(), dags_folder=str(Path(__file__).parent))
