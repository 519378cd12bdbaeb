"""Collects what the judge needs, straight from the databases, the queues, the disk and the list of processes."""

import json
from collections import defaultdict

import psutil

from benchmarks.soak.judge import DAGS, Evidence, Task

_TASKS = """
select t.dag_id, t.run_id, t.task_id, t.map_index, t.state, t.id || '.' || t.try_number, x.value
from task_instance t left join xcom x
on (x.dag_id, x.run_id, x.task_id, x.map_index, x.key) = (t.dag_id, t.run_id, t.task_id, t.map_index, 'return_value')
where t.dag_id in :dags
"""
_TABLES = "select * from facts union all select 'staged', * from staged union all select 'sales', * from sales"
_LEFT_IN_AIRFLOW = {
    "triggers are left": "select classpath from trigger where classpath not like '%arrivals%'",
    "the ledger of jobs still has": (
        "select key from asset_state_store join asset on id = asset_id "
        "where name = 'dagwright_offload' and key <> 'ledger'"
    ),
    "other runs have failed": "select dag_id from dag_run where dag_id not in :dags and state = 'failed'",
    "there are import errors": "select stacktrace from import_error",
    "no controller waits for": (
        "select dag_id from dag where dag_id in :dags and dag_id || '__arrivals' not in "
        "(select dag_id from task_instance where state = 'deferred')"
    ),
}


def collect(night, least_jobs):
    tasks, tables, pipeline = defaultdict(list), defaultdict(list), night.pipeline
    for dag, run_id, *task in night.deployment.sql(_TASKS, dags=DAGS):
        tasks[dag, run_id].append(Task(*task))
    for table, partition, value in night.warehouse(_TABLES):
        tables[table, partition].append(value)
    size = pipeline.days, pipeline.hours, pipeline.jobs_a_run, least_jobs
    return Evidence(*size, night.diary, night.journal, night.runs, tasks, tables, list(_leftovers(night)))


def shown_states(night):
    status = json.loads(night.deployment.dagwright("status", "--format=json", "--partitions=100"))
    return {
        (dag["dag_id"], "".join(filter(str.isalnum, f"{each['key']}T00:00"[:16])) + "00"): each["state"]
        for dag in status["arrivals"]
        for each in dag["partitions"]
    }


def _leftovers(night):
    deployment, sqs = night.deployment, night.ministack.client("sqs")
    for words, query in _LEFT_IN_AIRFLOW.items():
        if rows := [row[0] for row in deployment.sql(query, dags=DAGS)]:
            yield f"{words}: {rows[:5]} ({len(rows)} in all)"
    counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    for name in ("request", "result"):
        url = deployment.env[f"AIRFLOW__DAGWRIGHT__{name.upper()}_QUEUE_URL"]
        attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"]
        if count := sum(int(attributes[each]) for each in counts):
            yield f"{count} messages are left in the {name} queue"
    for pattern in ("tmp/dagwright*/", "store/requests/*", "store/results/*"):
        yield from (f"{path} is left" for path in night.home.glob(pattern))
    for process in deployment.own_processes():
        if any(word.endswith("/dbt") for word in process.info["cmdline"] or ()):
            yield f"dbt still runs as process {process.pid}"
    last = {(each["key"], each["pid"]): each["what"] for each in night.journal if each["what"] in ("held", "left")}
    for (key, pid), what in last.items():
        if what == "held" and psutil.pid_exists(pid):
            yield f"the job {key} still runs as process {pid}"


def diagnosis(night):
    yield from (f"{name} waits for {words}" for name, (_, words, _) in night.stories.items())
    query = (
        "select dag_id, run_id, task_id, state, max(try_number), count(*) from task_instance "
        "where state is distinct from 'success' group by 1, 2, 3, 4 order by 1, 2, 3"
    )
    yield from ("{} {} {}: {}, try {} ({})".format(*row) for row in night.deployment.sql(query))
    for log in sorted(night.home.glob("*.log")):
        yield from (f"{log.name}: {line[:200]}" for line in log.read_text(errors="replace").splitlines()[-3:])
