"""What happens to the deployed example, and what must be true afterwards."""

import json
import time
from contextlib import suppress

import httpx
import psutil

from tests.deployment.machines import CELERY_WORKERS, TRIGGERERS
from tests.deployment.project import BUCKET
from tests.support.processes import wait_for
from tests.support.shop import DAYS, daily_clicks, daily_sales, expected_sales, orders_file

RUNS = [f"arrival__{day}" for day in DAYS]
_END = f"end: {DAYS[3]}", f"end: {DAYS[2]}"


class Story:
    """It goes on after a wrong finding, so that one start shows them all."""

    def __init__(self, deployment):
        self.airflow, self.faults = deployment, []
        self._began = time.monotonic()
        deployment.repository.edit("dags/orders.yml", dict([_END]))
        self._commits = [deployment.repository.commit("Deploy the shop")]

    def play(self):
        airflow, repository = self.airflow, self.airflow.repository
        self._deliver_orders(*DAYS[:2], DAYS[3])
        self._wait("the DAGs", lambda: airflow.request("GET", "/dags/orders").is_success)
        airflow.api("PATCH", "/dags/orders", {"is_paused": False})
        self.expect("The orders that are there get runs", self._runs("orders", made=2), RUNS[:2])
        repository.edit("dags/orders.yml", dict([_END[::-1]]))
        self._commits.append(repository.commit("Take one more day"))
        self._deliver_clicks()
        self.expect("A pushed commit adds a day", self._runs("orders", made=3), [*RUNS[:2], RUNS[3]])
        self._wait("`why` to name the late file", lambda: f"orders_{DAYS[2]}.csv" in self._why("orders"))
        self._deliver_orders(DAYS[2])

        self.expect("Each day of traffic runs after its hours", self._runs("daily_traffic", green=2), RUNS[:2])
        before = daily_clicks(airflow.worker_project)
        self.expect("It counts their clicks", [clicks for clicks, _ in before], [60, 240])
        self._deliver_clicks("--correct")
        again = [*RUNS[:2], f"{RUNS[0]}__again_1"]
        self.expect("A late correction reruns its day", self._runs("daily_traffic", green=3), again)
        after = daily_clicks(airflow.worker_project)
        self.expect("That day alone is rebuilt", (after[0][0], after[1]), (75, before[1]))
        self.expect("Three hours ran again", len(self._runs("clicks", green=33)), 33)

        self.expect("The late file runs", self._runs("orders", green=4), [*RUNS[:2], RUNS[3], RUNS[2]])
        self.expect("The sales are right", daily_sales(airflow.worker_project), expected_sales())
        self._check_tasks()
        self._check_what_users_see()
        self._check_machines()
        self.expect("The correction ran once", self._runs("daily_traffic"), again)

    def expect(self, what, found, wanted):
        if found != wanted:
            self.faults.append(what)
        outcome = "ok" if found == wanted else f"WRONG\n      found  {found!r}\n      wanted {wanted!r}"
        print(f"{time.monotonic() - self._began:4.0f} s  {what}: {outcome}", flush=True)

    def _check_tasks(self):
        airflow = self.airflow
        tasks = airflow.task_instances("~")
        unwell = [
            (each["dag_id"], each["dag_run_id"], each["task_id"], each["state"], each["try_number"])
            for each in tasks
            if each["try_number"] > 1 or (each["state"] != "success" and each["task_id"] != "watch")
        ]
        self.expect("Every task succeeded at its first try", unwell, [])
        commits = [run["bundle_version"] for run in airflow.dag_runs("orders")]
        self.expect("Each run kept its commit", commits, [self._commits[0]] * 2 + [self._commits[1]] * 2)
        stored = airflow.xcom("orders", RUNS[0], "score")
        self.expect("A job's result went to the XCom backend", f"{BUCKET}/xcom/" in str(stored), True)
        logs = [airflow.task_log("orders", RUNS[2], f"warehouse.{each}") for each in ("sales_report", "daily_sales")]
        self.expect("A job's output is in its task's log", f"│ {DAYS[2]} │" in logs[0], True)
        self.expect("dbt's output is in its node's log", "OK created sql table model" in logs[1], True)

    def _check_what_users_see(self):
        status = json.loads(self._dagwright("status", "--format", "json"))
        done = {each["dag_id"]: {k: n for k, n in each["counts"].items() if n} for each in status["arrivals"]}
        wanted = {"clicks": {"done": 30}, "daily_traffic": {"done": 2}, "orders": {"done": 4}}
        self.expect("`status --url` has every partition done", done, wanted)
        self.expect("It has each job once", status["job_counts"], {"succeeded": 3 * 4 + 4 + 3})
        self.expect("It has no problem", [status[each] for each in ("problems", "patch_problems")], [[], []])
        pages = {
            "": "Dagwright",
            "arrivals?open=orders": DAYS[2],
            "dbt?dbt=orders/warehouse": "daily_sales",
            "jobs": "score_orders",
            "problems": "No problems",
        }
        login = {"Cookie": f"_token={self.airflow.token('viewer')}"}
        for page, text in pages.items():
            answer = httpx.get(f"{self.airflow.url}/dagwright/{page}", headers=login, timeout=120)
            self.expect(f"A viewer sees /dagwright/{page}", (answer.status_code, text in answer.text), (200, True))
        replay = {"action": "replay", "dag_id": "orders", "first": DAYS[0]}
        answer = httpx.post(f"{self.airflow.url}/dagwright/api/act", json=replay, headers=login, timeout=120)
        self.expect("A viewer may not replay", answer.status_code, 403)
        answer = httpx.get(f"{self.airflow.url}/dagwright/jobs", timeout=120)
        self.expect("A stranger sees nothing", answer.status_code, 401)

    def _check_machines(self):
        home = self.airflow.home
        idle = [name for name in (*CELERY_WORKERS, *TRIGGERERS) if not any((home / name).glob("logs/dag_id=*"))]
        self.expect("Both Celery workers and both triggerers had work", idle, [])
        schedulers = self.airflow.sql("select distinct queued_by_job_id from task_instance where queued_by_job_id > 0")
        self.expect("Both schedulers queued tasks", len(schedulers), 2)
        addresses = set()
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                addresses |= {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
        self.expect("All servers listen on loopback", addresses, {"127.0.0.1"})
        noisy = [log.name for log in home.glob("*.log") if "/src/dagwright/" in log.read_text(errors="replace")]
        self.expect("No service logged a traceback through Dagwright", noisy, [])

    def _deliver_orders(self, *days):
        for day in days:
            self.airflow.storage.client("s3").upload_file(orders_file(day), BUCKET, f"landing/orders_{day}.csv")

    def _deliver_clicks(self, *arguments):
        self.airflow.run_on("sender", "python", self.airflow.repository.folder / "include/clicks.py", *arguments)

    def _dagwright(self, *arguments):
        token = self.airflow.token("viewer")
        return self.airflow.run_on("laptop", "dagwright", *arguments, "--url", self.airflow.url, DAGWRIGHT_TOKEN=token)

    def _why(self, dag_id):
        return self._dagwright("arrivals", "why", dag_id)

    def _runs(self, dag_id, made=0, green=0):
        """The ids of the DAG's runs, once that many are made, or have succeeded."""

        def found():
            runs = self.airflow.sql("select run_id, state from dag_run where dag_id = :id order by id", id=dag_id)
            is_enough = len(runs) >= made and sum(state == "success" for _, state in runs) >= green
            return is_enough and [run_id for run_id, _ in runs]

        return self._wait(f"{made or green} runs of {dag_id}", found)

    def _wait(self, what, probe):
        def unless_broken():
            airflow = self.airflow
            ended = [name for name, process in airflow.processes.items() if process.poll() is not None]
            assert not ended, f"{ended} exited"
            for task in airflow.sql("select dag_id, run_id, task_id from task_instance where state = 'failed'"):
                raise AssertionError(f"{task} failed:\n{airflow.task_log(*task)}")
            errors = airflow.sql("select stacktrace from import_error")
            assert not errors, errors
            return probe()

        return wait_for(unless_broken, what, timeout=900, interval=1)
