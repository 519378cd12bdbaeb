"""Airflow DAGs for test_cluster.py."""

import os
import time
from pathlib import Path

from airflow.providers.standard.triggers.temporal import DateTimeTrigger
from airflow.sdk import DAG, Asset, BaseOperator, BaseOperatorLink, task, timezone

from dagwright.offload import OffloadOperator
from dagwright.offload.fast_path import PORTABLE_NAMES
from dagwright.offload.stream import send_job

FOLDER = Path(os.environ["JOBS_FOLDER"])
ERGO = os.environ.get("ERGO_QUEUE_URL")
TYPED = {"whole": 1, "real": 2.0, "text": "3", "flag": True, "nothing": None, "list": [{"é": "😀"}]}


def write_note(context):
    (FOLDER / f"{context['ti'].task_id}.note").write_text(repr(context.get("exception")))


def name_and_data(ds):
    return "echo", {"value": f"called on {ds}"}


def offload(task_id, job="echo", **arguments):
    return OffloadOperator(task_id=task_id, job=job, **arguments)


with DAG("successes", params={"size": 3}):
    template = {"value": ["{{ ds }} {{ params.size }} {{ dag_run.conf.word }} {{ macros.ds_add(ds, 1) }}\n"]}
    names = sorted(PORTABLE_NAMES - {"dag_run", "ti", "task_instance", "macros"})
    names += ["dag_run.conf", "dag_run.run_id", "ti.map_index", "ti.try_number", "task_instance.id | string | length"]
    everything = {"value": [f"{{{{ {name} }}}}" for name in names]}
    offload("everything", data=everything)
    offload("everything_on_worker", data=everything, max_active_tis_per_dag=5)
    typed = offload("typed", data={"value": TYPED})
    offload("templated", data=template)
    offload("chained", data={"value": {"from": typed.output}})
    offload("extreme", "parse", data={"text": "[" * 97 + f'[{-(2**63)}, {2**64 - 1}, {{"__type": 1}}]' + "]" * 97})
    offload("nothing")
    offload("after_nothing", data={"value": [offload("nothing_first").output]})
    offload("unpushed", data={"value": 1}, do_xcom_push=False)
    offload("large", data={"value": "{{ 'x' * 200000 }}"})
    offload("stored", data={"value": "{{ 'y' * 1500000 }}"})
    offload("stored_by_worker", python_callable=lambda: {"value": "z" * 1500000})
    offload("talking", "talk", data={"steps": 4, "api_key": "{{ 'hunter' ~ 22 }}"})
    offload("flooding", "flood", data={"lines": 3000})
    offload("ergo", "double", data={"number": 21}, queue_url=ERGO)
    offload("connected", data={"value": 1}, aws_conn_id="sqs", queue_url=os.environ["OTHER_QUEUE_URL"])
    OffloadOperator(task_id="called", python_callable=name_and_data)
    offload("announced", data={"value": 1}, outlets=[Asset("scores")], on_success_callback=write_note)
    OffloadOperator.partial(task_id="crossed", job="echo").expand(
        group=["a", "b"], data=[{"value": "{{ ds }}"}, {"value": 1}, {"value": 2}]
    )

    @task
    def make_work():
        return [{"value": "{{ left alone }}"}, {"value": 5}]

    OffloadOperator.partial(task_id="mapped", job="echo").expand(data=make_work())

    @task
    def followed(**context):
        job, events = send_job(context, "talk", {"steps": 4}), []
        while job.result is None:
            events += job.poll()
            time.sleep(0.3)
        send_job(context, "gated", {"name": "left", "gate": "never"})
        await_file("left.runs")
        return [events, job.result.data]

    followed()
    listed = offload("listed", data={"value": [{"value": 7}, {"value": 8}]})
    over_result = OffloadOperator.partial(task_id="over_result", job="echo").expand(data=listed.output)
    offload("gathered", data={"value": over_result.output})

with DAG("failures"):
    offload("crashed", "crash", on_failure_callback=write_note)
    offload("retried", "second_time_lucky", data={"name": "retried"}, retries=1, retry_delay=0)
    offload("no_queue", queue_url=os.environ["OTHER_QUEUE_URL"] + "-missing")
    offload("no_connection", aws_conn_id="mistyped")
    offload("too_large_for_ergo", "double", data={"number": "{{ 'x' * 1100000 }}"}, queue_url=ERGO)
    offload("expired", "gated", data={"name": "expired", "gate": "never"}, timeout=10)
    offload("bad_template", data={"value": "{{ params.absent }}"})
    offload("unstorable", "parse", data={"text": '"\\u0000"'})
    offload("unharmed", data={"value": 1})

with DAG("cleared"):
    offload("job", "gated", data={"name": "cleared", "gate": "cleared"})
    offload("marked", "gated", data={"name": "marked", "gate": "never"})
    offload("ergo", "held", queue_url=ERGO)

with DAG("burst"):
    quick = [{"name": f"burst{number}", "gate": f"burst_gate{number % 2}"} for number in range(190)]
    OffloadOperator.partial(task_id="fast", job="gated").expand(data=quick)
    slow = [{"name": f"burst{number}", "gate": f"burst_gate{number % 2}"} for number in range(190, 200)]
    OffloadOperator.partial(task_id="ordinary", job="gated", max_active_tis_per_dag=100).expand(data=slow)


def await_file(name):
    end = time.monotonic() + 18
    while not (FOLDER / name).exists() and time.monotonic() < end:
        time.sleep(0.05)


class Lingering(BaseOperatorLink):
    """Airflow asks for links after a task has deferred. This keeps that first process until the second one runs."""

    name = "lingering"

    def get_link(self, operator, *, ti_key):
        await_file(f"{operator.task_id}.resumed")
        return ""


def resume_slowly(context, *_):
    (FOLDER / f"{context['ti'].task_id}.resumed").touch()
    await_file("reports_read")


class LingeringOffload(OffloadOperator):
    operator_extra_links = (Lingering(),)


class LingeringPlain(BaseOperator):
    operator_extra_links = (Lingering(),)

    def execute(self, context):
        self.defer(trigger=DateTimeTrigger(timezone.utcnow()), method_name="resume")

    def resume(self, context, event):
        resume_slowly(context)


with DAG("late_report"):
    LingeringOffload(task_id="offloaded", job="echo", post_execute=resume_slowly)
    LingeringPlain(task_id="plain")
