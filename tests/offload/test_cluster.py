import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from dagwright.compat.version import AIRFLOW
from tests.offload.ergo_worker import ErgoWorker
from tests.offload.relay import Relay
from tests.offload.results import results_of, tasks_on_workers
from tests.support.cluster import POLL, Cluster
from tests.support.processes import kill_tree, spawn, wait_for
from tests.support.redis import RedisServer

pytestmark = pytest.mark.cluster

ROOT = Path(__file__).parents[2]
LIST_JOBS = """
import json, sys
from dagwright.offload.history import list_jobs, list_stray_results
found = {"jobs": list_jobs(sys.argv[1:]), "strays": list_stray_results()}
print(json.dumps({name: [vars(each) for each in items] for name, items in found.items()}, default=str))
"""


class Site:
    """Airflow with two triggerers, and workers."""

    def __init__(self, home, database_url, requests, results, env):
        self.folder, self.requests, self.results = home / "jobs", requests, results
        self.folder.mkdir()
        self.env = env | {
            "JOBS_FOLDER": str(self.folder),
            "AIRFLOW__ERGO__REQUEST_QUEUE_URL": requests,
            "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL": results,
            "AIRFLOW__DAGWRIGHT__POKE_INTERVAL_TASK_COLLECT_SECS": "2",
            "AIRFLOW__SCHEDULER__PARSING_CLEANUP_INTERVAL": "2",
            "AIRFLOW__TRIGGERER__JOB_HEARTBEAT_SEC": "1",
            "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "12",
            "AIRFLOW__TRIGGERER__MAX_TRIGGER_TO_SELECT_PER_LOOP": "10",
        }
        if AIRFLOW >= (3, 4):
            self.env |= {"AIRFLOW__CORE__EXECUTOR": "tests.offload.executor.ForgetfulExecutor", "PYTHONPATH": str(ROOT)}
        services = ("api-server", "dag-processor", "scheduler", "triggerer", "triggerer:2")
        self.airflow = Cluster(home, database_url, self.env, services)
        shutil.copy(Path(__file__).with_name("cluster_dags.py"), self.airflow.dags)
        self.workers = []

    @contextlib.contextmanager
    def running(self):
        try:
            with self.airflow:
                self.start_worker(self.requests)
                yield self
        finally:
            for worker in self.workers:
                kill_tree(worker)

    def start_worker(self, queue):
        command = [sys.executable, "-m", "dagwright.worker", "tests.offload.jobs:worker", "--request-queue", queue]
        self.workers.append(spawn(command, self.folder / "worker.log", os.environ | self.env, cwd=ROOT))
        return self.workers[-1]

    def keys(self, name):
        """The key of each delivery of a job."""
        file = self.folder / f"{name}.runs"
        return file.read_text().split() if file.exists() else []

    def results_of(self, dag_id):
        return results_of(self.airflow, dag_id)

    def history(self, *dag_ids):
        command = [sys.executable, "-c", LIST_JOBS, *dag_ids]
        done = subprocess.run(command, env=self.airflow.env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres, ministack):
    """On SQS behind a relay, with an encrypted store in S3."""
    sqs = ministack.client("sqs")

    def queue(name, **attributes):
        return sqs.create_queue(QueueName=f"cluster-{name}", Attributes=attributes)["QueueUrl"]

    requests, results, ergo = queue("requests"), queue("results"), queue("ergo")
    fifo = queue("requests.fifo", FifoQueue="true")
    ministack.client("s3").create_bucket(Bucket="offload-store")
    with Relay(ministack.port) as relay, ErgoWorker(sqs, ergo, results) as ergo_worker:
        connection = {"conn_type": "aws", "login": "test", "password": "test", "extra": {"endpoint_url": relay.url}}
        env = ministack.env | {
            "AWS_ENDPOINT_URL_SQS": relay.url,
            "OTHER_QUEUE_URL": fifo,
            "ERGO_QUEUE_URL": ergo,
            "AIRFLOW_CONN_SQS": json.dumps(connection),
            "AIRFLOW_CONN_S3": json.dumps(connection | {"extra": {"endpoint_url": ministack.env["AWS_ENDPOINT_URL"]}}),
            "AIRFLOW__DAGWRIGHT__STORE_URL": "s3://s3@offload-store/jobs",
            "AIRFLOW__DAGWRIGHT__STORE_KEY": Fernet.generate_key().decode(),
        }
        site = Site(tmp_path_factory.mktemp("offload"), postgres.create_database(), requests, results, env)
        site.relay, site.sqs, site.s3, site.ergo = relay, sqs, ministack.client("s3"), ergo_worker
        with site.running():
            site.start_worker(fifo)
            yield site


@pytest.fixture(scope="module")
def runs(site):
    """Run the two DAGs of independent cases side by side."""
    site.sqs.send_message(QueueUrl=site.results, MessageBody="<not json>")
    site.sqs.send_message(QueueUrl=site.results, MessageBody='{"jobId": "stranger", "metadata": {"status": 200}}')
    started = {
        dag_id: site.airflow.trigger(dag_id, logical_date="2026-03-01T00:00:00Z", conf={"word": "hi"})
        for dag_id in ("successes", "failures")
    }
    for dag_id, run_id in started.items():
        site.airflow.wait_for_run(dag_id, run_id)
    return started


@pytest.mark.newest
def test_results_reach_their_tasks_with_their_types(site, runs):
    assert set(site.airflow.task_states("successes", runs["successes"]).values()) == {"success"}
    typed = {"whole": 1, "real": 2.0, "text": "3", "flag": True, "nothing": None, "list": [{"é": "😀"}]}
    expected = {
        "typed": typed,
        "templated": ["2026-03-01 3 hi 2026-03-02"],
        "chained": {"from": typed},
        "after_nothing": [None],
        "extreme": json.loads("[" * 97 + f'[{-(2**63)}, {2**64 - 1}, {{"__type": 1}}]' + "]" * 97),
        "large": "x" * 200000,
        "stored": "y" * 1500000,
        "stored_by_worker": "z" * 1500000,
        "talking": 4,
        "followed": [[{"step": step} for step in range(4)], 4],
        "ergo": 42,
        "connected": 1,
        "called": "called on 2026-03-01",
        "announced": 1,
        **{f"crossed[{index}]": value for index, value in enumerate(["2026-03-01", 1, 2] * 2)},
        "make_work": [{"value": "{{ left alone }}"}, {"value": 5}],
        "mapped[0]": "{{ left alone }}",
        "mapped[1]": 5,
        "listed": [{"value": 7}, {"value": 8}],
        "over_result[0]": 7,
        "over_result[1]": 8,
        "gathered": [7, 8],
    }
    results = site.results_of("successes")
    assert results.pop("everything") == results.pop("everything_on_worker")
    tasks = sorted({*results, *expected})
    as_text = functools.partial(json.dumps, sort_keys=True)
    assert [task for task in tasks if as_text(results.get(task, ())) != as_text(expected.get(task, ()))] == []


@pytest.mark.newest
def test_only_tasks_that_need_a_worker_get_one(site, runs):
    assert tasks_on_workers(site.airflow, "successes") == {
        *("everything_on_worker", "after_nothing", "called", "gathered", "make_work"),
        *("announced", "listed", "stored", "stored_by_worker", "followed", "talking"),
    }


@pytest.mark.newest
def test_outlets_and_success_callbacks_work(site, runs):
    assert [each["source_task_id"] for each in site.airflow.listed("/assets/events", "asset_events")] == ["announced"]
    assert (site.folder / "announced.note").exists()


@pytest.mark.parametrize(
    ("task_id", "phrases"),
    [
        ("crashed", ["status 500: KeyError: 'no such order'", "Traceback (most recent call last)", "in crash"]),
        ("no_queue", ["could not be offloaded", "queue does not exist"]),
        ("no_connection", ["There is no connection 'mistyped'"]),
        ("too_large_for_ergo", ["status 404", "needs-dagwright-store:double"]),
        ("expired", ["no result came within 0:00:10"]),
        ("unstorable", ["an XCom cannot hold its result: it has the character U+0000"]),
        ("bad_template", ["has no attribute 'absent'"]),
    ],
)
def test_a_failure_names_its_cause(site, runs, task_id, phrases):
    states = site.airflow.task_states("failures", runs["failures"])
    assert (states[task_id], states["unharmed"]) == ("failed", "success")
    log = site.airflow.task_log("failures", runs["failures"], task_id)
    assert [phrase for phrase in phrases if phrase not in log] == []


def test_a_result_is_not_copied_into_the_triggers_log(site, runs):
    logs = (site.airflow.home / "logs/dag_id=failures").glob("*/task_id=crashed/*.trigger.*")
    text = "".join(log.read_text() for log in logs)
    assert ["Sent job" in text, "no such order" in text, "by user action" in text] == [True, False, False]


@pytest.mark.parametrize(("task_id", "secret"), [("talking", "***"), ("followed", "")])
def test_output_and_progress_are_in_the_tasks_log_in_order(site, runs, task_id, secret):
    lines = site.airflow.task_log("successes", runs["successes"], task_id).splitlines()
    assert [line for line in lines if line.startswith("step")] == [f"step {n} with {secret}".strip() for n in range(4)]
    assert "Progress: 75% talking" in lines


def test_a_flood_of_output_is_logged_whole_though_its_trigger_ends_at_once(site, runs):
    lines = site.airflow.task_log("successes", runs["successes"], "flooding").splitlines()
    assert [line for line in lines if line.startswith("line")] == [f"line {number}" for number in range(3000)]


def test_a_job_that_a_running_task_leaves_behind_is_cancelled(site, runs):
    wait_for((site.folder / "left.stopped").exists, "the job to be cancelled")


def test_a_job_is_cancelled_when_its_time_is_up(site, runs):
    if not site.keys("expired"):
        pytest.skip("This machine took longer than the timeout to start the job")
    wait_for((site.folder / "expired.stopped").exists, "the job to be cancelled")


def test_a_failure_callback_gets_the_exception(site, runs):
    assert "no such order" in (site.folder / "crashed.note").read_text()


@pytest.mark.newest
def test_a_retry_is_a_new_job(site, runs):
    assert len(set(site.results_of("failures")["retried"])) == 2


def test_history_lists_only_visible_dags(site, runs):
    history = site.history("failures")
    # A slow machine may reach that job's deadline before it is sent.
    jobs = [job for job in history["jobs"] if (job["task_id"], job["state"]) != ("expired", "timed out")]
    assert sorted((job["task_id"], job["try_number"], job["state"]) for job in jobs) == [
        ("crashed", 1, "failed"),
        ("no_connection", 1, "refused"),
        ("no_queue", 1, "refused"),
        ("retried", 1, "failed"),
        ("retried", 2, "succeeded"),
        ("too_large_for_ergo", 1, "failed"),
        ("unharmed", 1, "succeeded"),
        ("unstorable", 1, "succeeded"),
    ]
    job = next(job for job in history["jobs"] if job["task_id"] == "unharmed")
    assert (job["run_id"], job["request"], job["result"]) == (runs["failures"], '{"value":1}', "1")
    assert {stray["body"][:11] for stray in history["strays"]} >= {"<not json>", '{"jobId":"s'}


def test_those_who_may_read_assets_cannot_read_requests_or_results(site, runs):
    stored = "".join(value for (value,) in site.airflow.sql("select value from asset_state_store"))
    assert "unharmed" in stored
    assert not any(text in stored for text in ("jobId", '{\\"value', "<not json>"))


@pytest.mark.newest
def test_clearing_or_failing_a_task_cancels_its_job_or_says_that_it_goes_on(site):
    def log(task_id):
        return site.airflow.task_log("cleared", run_id, task_id)

    run_id = site.airflow.trigger("cleared")
    wait_for(lambda: "cleared waits" in log("job") and "marked waits" in log("marked"), "the output of running jobs")
    wait_for(lambda: ("held", {}) in site.ergo.seen, "Ergo's worker to take its job")
    clear = {"dry_run": False, "only_failed": False, "dag_run_id": run_id, "task_ids": ["job"]}
    # A cleared task may wait long for its next try.
    site.airflow.api("PATCH", "/dags/cleared", {"is_paused": True})
    site.airflow.api("POST", "/dags/cleared/clearTaskInstances", clear)
    for task_id in ("marked", "ergo"):
        site.airflow.api("PATCH", f"/dags/cleared/dagRuns/{run_id}/taskInstances/{task_id}", {"new_state": "failed"})
    wait_for(lambda: all((site.folder / f"{name}.stopped").exists() for name in ("cleared", "marked")), "both to stop")
    wait_for(lambda: "the job goes on" in log("ergo") and "trigger completed" in log("ergo"), "the log to say so")
    site.airflow.api("PATCH", "/dags/cleared", {"is_paused": False})
    wait_for(lambda: len(set(site.keys("cleared"))) == 2, "the second job")
    (site.folder / "cleared").touch()
    site.airflow.wait_for_run("cleared", run_id)

    old, new = dict.fromkeys(site.keys("cleared"))
    assert (site.results_of("cleared")["job"]["key"], tasks_on_workers(site.airflow, "cleared")) == (new, set())
    jobs = {job["key"] if job["task_id"] == "job" else job["task_id"]: job for job in site.history("cleared")["jobs"]}
    states = {old: "cancelled", new: "succeeded", "marked": "cancelled", "ergo": "abandoned"}
    assert ({name: job["state"] for name, job in jobs.items()}, jobs[old]["output"]) == (states, "cleared waits")
    assert ["Job gated was cancelled." in log(task_id) for task_id in ("job", "marked")] == [True, True]
    assert log("job").count("cleared waits") == 2
    assert (site.ergo.unreadable, [name for name, _ in site.ergo.seen].count("held")) == ([], 1)


def test_a_late_report_of_the_first_run_does_not_fail_the_second(site):
    run_id = site.airflow.trigger("late_report")
    ids = {each["task_id"]: each["id"] for each in site.airflow.task_instances("late_report", run_id)}

    def is_logged(phrase, task):
        lines = (site.airflow.home / "scheduler.log").read_text().splitlines()
        return any(phrase in line and (f"'{task}'" in line or ids[task] in line) for line in lines)

    def reports_were_read():
        return is_logged("Received executor event with state success", "plain") and is_logged(
            "Dropped the late", "offloaded"
        )

    wait_for(reports_were_read, "both first runs' reports")
    # Airflow 3.4 forgives a late report while the task is only queued.
    assert [(site.folder / f"{task}.resumed").exists() for task in ids] == [True, True]
    (site.folder / "reports_read").touch()
    site.airflow.wait_for_run("late_report", run_id)

    links = site.airflow.api("GET", f"/dags/late_report/dagRuns/{run_id}/taskInstances/offloaded/links")
    assert "task=offloaded" in links["extra_links"]["Offloaded job"]
    # The plain operator shows that this is Airflow's race, and that the test provokes it.
    assert site.airflow.task_states("late_report", run_id) == {"offloaded": "success", "plain": "failed"}
    mismatches = site.airflow.listed("/eventLogs", "event_logs", event="state mismatch")
    assert [each["task_id"] for each in mismatches] == ["plain"]


def test_200_jobs_survive_kills_and_an_outage_of_sqs(site):
    survive_kills(site, lambda is_down: setattr(site.relay, "down", is_down))


@pytest.mark.long
def test_200_jobs_survive_kills_and_an_outage_of_redis(tmp_path, postgres):
    with RedisServer("--appendonly", "yes") as redis:
        env = {"OTHER_QUEUE_URL": "sqlite:///unused.db#jobs"}
        with Site(tmp_path, postgres.create_database(), redis.create(), redis.create(), env).running() as site:
            survive_kills(site, lambda is_down: redis.stop() if is_down else redis.start())
            wait_for(lambda: not redis.count(site.requests) + redis.count(site.results), "the queues to be empty")


def survive_kills(site, set_outage):
    def count(state):
        return site.airflow.api("GET", "/dags/burst/dagRuns/~/taskInstances", state=state, limit=1)["total_entries"]

    def hosts():
        return site.airflow.sql("select distinct triggerer_id from trigger where triggerer_id is not null")

    doomed_worker = site.workers[0]
    site.start_worker(site.requests)
    run_id = site.airflow.trigger("burst")
    wait_for(lambda: sum(bool(site.keys(f"burst{number}")) for number in range(200)) >= 20, "both workers to be busy")
    wait_for(lambda: len(hosts()) == 2, "both triggerers to hold jobs")

    (site.folder / "burst_gate0").touch()
    wait_for(lambda: count("success"), "the first results", interval=POLL)
    site.airflow.kill("triggerer")
    kill_tree(doomed_worker)
    set_outage(True)
    (site.folder / "burst_gate1").touch()
    # The outage outlasts the workers' visibility timeout, and the survivor adopts jobs in the midst of it.
    wait_for(lambda: len(hosts()) == 1, "the surviving triggerer to take over")
    assert count("success") < 200
    set_outage(False)

    assert site.airflow.wait_for_run("burst", run_id) == "success"
    instances = [(each["task_id"], each["map_index"], each["id"]) for each in site.airflow.task_instances("burst")]
    assert len(instances) == 200
    assert site.results_of("burst") == {
        f"{task}[{index}]": {"name": f"burst{index + 190 * (task == 'ordinary')}", "key": f"{instance_id}.1"}
        for task, index, instance_id in instances
    }
    assert {len(set(site.keys(f"burst{number}"))) for number in range(200)} == {1}
    assert "Reattached" in site.airflow.task_log("burst", run_id, "fast")


def test_only_history_outlasts_the_tasks(site, runs):
    def kinds():
        return {key.partition("/")[0] for (key,) in site.airflow.sql("select key from asset_state_store")}

    wait_for(lambda: kinds() <= {"ledger", "past", "done", "tally", "stray"}, "the ledger to be cleaned up")
    stored = [each["Key"] for each in site.s3.list_objects_v2(Bucket="offload-store").get("Contents", ())]
    assert [key for key in stored if not key.startswith("jobs/cancelled/")] == []
    assert not [log.name for log in site.airflow.home.glob("*.log") if "Dagwright could not" in log.read_text()]
    large = next(job for job in site.history("successes")["jobs"] if job["task_id"] == "large")
    assert (large["state"], large["result"]) == ("succeeded", f'"{"x" * 999} …')
