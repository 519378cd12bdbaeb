"""What is wrong after a bad night, judged without Dagwright's own code."""

import json
from collections import Counter
from datetime import date

import duckdb
import psutil


def is_bad_day(day):
    return day.toordinal() % 30 == 0


def wrong_results(cluster, days, jobs_a_day):
    runs = Counter(when.date() for (when,) in cluster.sql("select logical_date from dag_run where dag_id = 'orders'"))
    if runs != Counter(days):
        yield f"partitions that did not run once: {[str(day) for day in {*days, *runs} if runs[day] != 1]}"
    for run_id, task, state in cluster.sql("select run_id, task_id, state from task_instance where dag_id = 'orders'"):
        must_fail = task == "doomed" or (task == "warehouse.audit" and is_bad_day(date.fromisoformat(run_id[-10:])))
        if state != ("failed" if must_fail else "success"):
            yield f"{run_id} {task} is {state}"
    ledger = {tuple(json.loads(line)) for line in (cluster.home / "ledger").read_text().splitlines()}
    results = cluster.sql("select run_id, map_index, value from xcom where task_id = 'echo' and key = 'return_value'")
    for run_id, number, result in results:
        if (run_id[-10:], number) != (result["day"], result["number"]):
            yield f"{run_id} echo[{number}] got another's result: {result}"
        elif (result["day"], number, result["key"]) not in ledger:
            yield f"{run_id} echo[{number}] got a result that no job made"
    if len(results) != len(days) * jobs_a_day:
        yield f"{len(results)} results, not {len(days) * jobs_a_day}"
    with duckdb.connect(cluster.home / "dbt/shop.duckdb", read_only=True) as database:
        sales = database.sql("select day, orders, revenue from daily_sales order by day").fetchall()
    if wrong := {(day, 3, 3 * (number + 1)) for number, day in enumerate(days)} ^ set(sales):
        yield f"the sales table differs in {sorted(wrong)}"
    print(f"{len(runs)} partitions; {len(results)} results from {len(ledger)} distinct jobs")


def leftovers(cluster, ministack, queues, scratch):
    """Stored state, messages, files and processes that no finished run needs."""
    if triggers := cluster.sql("select classpath from trigger where classpath not like '%arrivals%'"):
        yield f"triggers are left: {triggers}"
    rows = cluster.sql("select key from asset_state_store join asset on id = asset_id where name = 'dagwright_offload'")
    if left := [key for (key,) in rows if key != "ledger"]:
        yield f"Dagwright's ledger still has {len(left)} rows, such as {left[:5]}"
    counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    for name, url in queues.items():
        attributes = ministack.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"]
        if count := sum(int(attributes[each]) for each in counts):
            yield f"{count} messages are left in the {name} queue"
    if folders := sorted(each.name for each in scratch.glob("dagwright*") if each.is_dir()):
        yield f"temporary folders are left: {folders}"
    for process in psutil.process_iter(["cmdline", "cwd"]):
        is_dbt = any(word.endswith("/dbt") for word in (process.info["cmdline"] or ())[:2])
        if is_dbt and (process.info["cwd"] or "").startswith(str(cluster.home.parent)):
            yield f"dbt still runs as process {process.pid}"
