"""Whole runs on one real Airflow. The runs start at once, and each test follows one."""

import inspect
import json
import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml

from dagwright.dbt.summary import SUMMARY_KEY, RunSummary
from tests.dbt.lineage import last_event, lineage_settings
from tests.dbt.support import (
    DAGWRIGHT,
    Database,
    Steering,
    copy_project,
    dbt,
    duckdb_tables,
    write_files,
    write_project,
)
from tests.dbt.trials import BASH, PATIENCE, Trial, dag_files, dbt_worker
from tests.support.cluster import Cluster
from tests.support.processes import is_alive, wait_for

pytestmark = pytest.mark.cluster
LONG = pytest.mark.long

PASSWORD = "s3cret-{{ not jinja }}"
HELPERS = """
import inspect
import json
from pathlib import Path

def note_warning(context):
    with Path(__file__).with_name("warnings.jsonl").open("a") as file:
        print(json.dumps([context["dag"].dag_id, context["test_names"], context["test_results"]]), file=file)

def fail_once(context, result):
    assert (context["ti"].task_id, context["ti"].try_number) != ("w.first", 1)
"""


# These projects have hooks of every kind, freshness, microbatch and fail_fast. `python -m tests.dbt.judge` runs more.
TRIALS = [(1, mode) for mode in Trial.MODES] + [(3, "build"), (5, "build")]
TRIALS_IN_CI = [(1, "build_remote")]


def dag_file(dag_id, project, before=None, dag=None, **settings):
    tasks = [
        {"task_id": "w", "dbt": str(project), **settings},
        {"task_id": "after", "operator": "airflow.providers.standard.operators.empty.EmptyOperator"},
    ]
    tasks[1]["dependencies"] = ["w"]
    if before:
        tasks[0]["dependencies"] = ["up"]
        tasks.append({"task_id": "up", "operator": BASH, "bash_command": before})
    return dag_files(dag_id, {"tasks": tasks, **(dag or {})})


def on_sqs(ministack, home, env):
    """Return the URL of a new queue, and add what Airflow and a worker need for it to `env`."""
    (home / "store").mkdir()
    env |= ministack.env | {"AIRFLOW__DAGWRIGHT__STORE_URL": str(home / "store")}
    return ministack.client("sqs").create_queue(QueueName="dbt.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"]


def keep_only_graphs(project):
    for each in project.glob("[!.]*"):
        (shutil.rmtree if each.is_dir() else Path.unlink)(each)


@pytest.fixture(scope="module")
def world(request, tmp_path_factory, postgres, redis_server):
    # Only the DAGs that the selected tests name are started.
    tests = [item for item in request.session.items if item.module is request.module]
    named = " ".join(inspect.getsource(item.function) + item.name for item in tests)
    home = tmp_path_factory.mktemp("dbt")
    tricky, steered = copy_project("tricky", home), copy_project("steered", home)
    warehouse = Database(postgres)
    # The project's hooks name no schema.
    warehouse.sql(f"alter database {warehouse.url.rpartition('/')[2]} set search_path = main")
    connection = {"conn_type": "postgres", "host": "127.0.0.1", "port": postgres.port, "login": "postgres"}
    connection |= {
        "password": PASSWORD,
        "schema": warehouse.url.rpartition("/")[2],
    }
    env = {"AIRFLOW_CONN_WAREHOUSE": json.dumps(connection), "AIRFLOW__CORE__PARALLELISM": "10"}
    env |= {
        "AIRFLOW_VAR_SECRET": "s3cret-day",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "600",
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "600",
    }
    env |= {f"AIRFLOW__DAGWRIGHT__{name}_QUEUE_URL": redis_server.create() for name in ("REQUEST", "RESULT")}
    env |= lineage_settings(home) | {"AIRFLOW__OPENLINEAGE__SELECTIVE_ENABLE": "true"}
    sqs_url = on_sqs(request.getfixturevalue("ministack"), home, env) if "world.recalled" in named else None
    cluster = Cluster(home / "airflow", postgres.create_database(), env | PATIENCE | {"PYTHONPATH": str(home)})

    def on_duckdb(dag_id, **settings):
        (home / dag_id).mkdir()
        warn = {"test": {"on_warning_callback": "helpers.note_warning"}}
        env = {"TRICKY_DB": str(home / "{{ dag.dag_id }}" / "tricky.duckdb")}
        return dag_file(dag_id, tricky, env=env, vars={"day": "{{ ds }}"}, node_args=warn, **settings)

    steering = {
        "flaky": Steering(postgres, failures=1),
        "doubted": Steering(postgres),
        "broken": Steering(postgres, failures=1),
        "dies": Steering(postgres, held=True),
        "revived": Steering(postgres, held=True),
        "stopped": Steering(postgres, held=True),
        "gated": Steering(postgres),
        "hooked": Steering(postgres),
        "held_up": Steering(postgres, failures=1),
        "crowded": Steering(postgres),
        "fails_fast": Steering(postgres, failures=1),
        "single": Steering(postgres, failures=1),
        "narrowed": Steering(postgres),
        "narrowed_per_node": Steering(postgres),
        "rolling": Steering(postgres, failures=1),
        "owing": Steering(postgres, failures=1),
        "felled": Steering(postgres, held=True),
        "fresher": Steering(postgres, failures=1),
        "orphaned": Steering(postgres, held=True),
        "recalled": Steering(postgres, held=True),
    }
    for name in ("narrowed", "narrowed_per_node"):
        steering[name].sql("create table held as select 1 as id")
    steering["hooked"].sql("alter table journal add constraint endless check (what <> 'end')")
    retry = {"retries": 1, "retry_delay": 1}
    gate = {"operator": BASH, "bash_command": f"test ${{{{ node.name }}}} = right_input -o -e {home}/open"}
    only = {"only": "{{ params.models }}", "dag": {"params": {"models": "first last"}}}
    settings = {
        "single": {"execution": "single", "build_args": retry},
        "narrowed": only,
        "narrowed_per_node": only
        | {"execution": "per_node", "before": "{{ 'exit 99' if params.models == 'x' else ':' }}"},
        "rolling": {"select": "state:modified+", "state": str(home / "rolling"), "artifacts": str(home / "rolling")},
        "owing": {"select": "state:modified+", "execution": "single", "assets": "warehouse"}
        | dict.fromkeys(["state", "artifacts"], str(home / "owing")),
        "felled": {"execution": "single", "select": "first held"},
        "fresher": {"select": "source_status:fresher+"} | dict.fromkeys(["state", "artifacts"], str(home / "fresher")),
        "flaky": {"default_args": retry},
        "doubted": {"select": "first held last", "node_args": {"model": retry | {"post_execute": "helpers.fail_once"}}},
        "revived": {"build_args": retry},
        "hooked": {"build_args": retry, "select": "first"},
        "gated": {"node_converters": {"source": gate}},
        "held_up": {"before": "false", "select": "first held", "execution": "per_node"},
        # The node's task gets the pool's only slot first.
        "crowded": {"select": "first", "default_args": {"pool": "narrow"}, "build_args": {"priority_weight": -9}},
        "fails_fast": {"threads": 1, "select": "first held last a_fails"},
    }
    fast = copy_project("steered", home / "fast")
    write_files(fast, {"models/a_fails.sql": "select 1 / (nextval('luck') > 0)::int as id"})
    (fast / "dbt_project.yml").write_text((fast / "dbt_project.yml").read_text() + "flags: {fail_fast: true}")
    files = on_duckdb("shared") | on_duckdb("per_node", execution="per_node")
    files |= dag_file(
        "connected",
        tricky,
        conn_id="warehouse",
        profile_args={"schema": "{{ 'main' }}"},
        tests="after_each",
        assets="warehouse",
        dag={"params": {"_selective_enable_ol": True}},
        vars={"day": "{{ var.value.secret }}"},
    )
    for dag_id, database in steering.items():
        files |= dag_file(
            dag_id, fast if dag_id == "fails_fast" else steered, env=database.env, **settings.get(dag_id, {})
        )
    # Airflow gets the prepared graph of these, and neither the project nor its database.
    bare = copy_project("steered", home / "bare")
    queue_urls = {"orphaned": redis_server.create(), "recalled": sqs_url}
    for dag_id, url in queue_urls.items():
        files |= dag_file(dag_id, bare, worker=dag_id, queue_url=url)
    steering["mapped"] = Steering(postgres)
    in_group = {"task_group_name": "each", "select": "first aside twice", "hooks": "every_process"}
    groups = {"task_groups": [{"group_name": "each", "expand": {"models": ["first", "twice"]}}]}
    task = {"task_id": "w", "dbt": str(steered), "env": steering["mapped"].env, "only": "${{ models }}", **in_group}
    files |= dag_files("mapped", {"tasks": [task], **groups})
    # Its one end hook fails the first time.
    unlucky = copy_project("steered", home / "unlucky")
    hook = "insert into journal (what) select 'end' where 1 / nextval('luck') = 1"
    project = yaml.safe_load((unlucky / "dbt_project.yml").read_text()) | {"on-run-end": hook}
    write_files(unlucky, {"dbt_project.yml": yaml.safe_dump(project)})
    steering["unlucky"] = Steering(postgres, failures=1)
    files |= dag_file("unlucky", unlucky, env=steering["unlucky"].env, **settings["hooked"])
    dag_ids = [name.removesuffix(".py") for name in files if name.endswith(".py")]
    dag_ids = [dag_id for dag_id in dag_ids if f"world.{dag_id}" in named or f"[{dag_id}]" in named]
    files = {name: text for name, text in files.items() if name.partition(".")[0] in dag_ids}

    backlog = Database(postgres)
    days = {
        "models/latest.sql": "{{ config(materialized='table') }} select '{{ var('day') }}' as day, pg_sleep(1)::text"
    }
    days |= {f"2026-03-0{day}.csv": "1" for day in (1, 2)}
    daily = write_project(home / "daily", days)
    target = {"type": "postgres", "host": "127.0.0.1", "port": postgres.port, "user": "postgres", "password": ""}
    target |= {"dbname": backlog.url.rpartition("/")[2], "schema": "{{ dag.dag_id }}"}
    arrival = {"path": f"{daily}/{{{{ ds }}}}.csv", "start": "2026-03-01", "end": "2026-03-02"}
    schedules = {
        "arrives": {"schedule": {"type": "arrival", "value": arrival}},
        "backfilled": {"schedule": "@daily", "start_date": "2026-03-01", "end_date": "2026-03-02"},
    }
    for dag_id, schedule in schedules.items():
        if f"[{dag_id}]" in named:
            files |= dag_file(dag_id, daily, dag=schedule, profile_args=target, vars={"day": "{{ ds }}"})

    trials = {(seed, mode): Trial(seed, mode, home, postgres) for seed, mode in TRIALS if f"[{seed}-{mode}]" in named}
    for trial in trials.values():
        files |= trial.files
    write_files(cluster.dags, files)
    write_files(home, {"helpers.py": HELPERS})
    subprocess.run([DAGWRIGHT, "dbt", "prepare", cluster.dags], env=cluster.env, check=True)
    keep_only_graphs(bare)

    with ThreadPoolExecutor(3) as pool, cluster, ExitStack() as workers:

        def start_worker(dag_id):
            projects = {dag_id: {"project_dir": str(steered), "env": steering[dag_id].env}}
            queue = f"--request-queue={queue_urls[dag_id]}"
            return workers.enter_context(dbt_worker(cluster, f"for_{dag_id}", projects, queue, visibility=15))

        if projects := {name: each for trial in trials.values() for name, each in trial.projects.items()}:
            workers.enter_context(dbt_worker(cluster, "for_trials", projects))
        cluster.api("POST", "/pools", {"name": "narrow", "slots": 1, "include_deferred": True})
        for dag_id in dag_ids:
            cluster.trigger(dag_id, dag_run_id="r", logical_date="2026-03-01T00:00:00Z")
        yield SimpleNamespace(
            trials={key: (trial, pool.submit(trial.play, cluster)) for key, trial in trials.items()},
            start_worker=start_worker,
            workers={dag_id: start_worker(dag_id) for dag_id in queue_urls if dag_id in dag_ids},
            backlog=backlog,
            cluster=cluster,
            home=home,
            tricky=tricky,
            warehouse=warehouse,
            **{dag_id: Run(cluster, dag_id, steering.get(dag_id)) for dag_id in dag_ids},
        )


class Run:
    def __init__(self, cluster, dag_id, database, run_id="r"):
        self.cluster, self.dag_id, self.database, self.run_id = cluster, dag_id, database, run_id

    def another(self, **conf):
        return Run(self.cluster, self.dag_id, self.database, self.cluster.trigger(self.dag_id, conf=conf))

    def having(self, state):
        return {task for task, found in self.states().items() if found == state}

    def summary(self, task):
        stored = RunSummary.load(self.cluster.xcom(self.dag_id, self.run_id, f"w.{task}", SUMMARY_KEY))
        return {node.unique_id.split(".")[2]: node.status for node in stored.nodes}

    def assets(self):
        place = {"source_dag_id": self.dag_id, "source_run_id": self.run_id}
        return sorted(
            each["uri"].rpartition("/")[2] for each in self.cluster.listed("/assets/events", "asset_events", **place)
        )

    def states(self):
        return {
            task.removeprefix("w."): state for task, state in self.cluster.task_states(self.dag_id, self.run_id).items()
        }

    def wait_until(self, **wanted):
        def is_reached():
            has_ended = self.cluster.run_state(self.dag_id, self.run_id) in ("success", "failed")
            assert not (has_ended and "running" in wanted.values()), self.log("dbt_build")
            return wanted.items() <= self.states().items()

        try:
            wait_for(is_reached, wanted, timeout=500, interval=1)
        except TimeoutError as error:
            raise AssertionError(f"{error}: {self.states()}") from None

    def end(self):
        return self.cluster.wait_for_run(self.dag_id, self.run_id, timeout=500)

    def assert_succeeds(self):
        assert self.end() == "success", (self.states(), self.log("dbt_build"))
        assert set(self.states().values()) == {"success"}

    def log(self, task):
        return self.cluster.task_log(self.dag_id, self.run_id, f"w.{task}")

    def api(self, method, task, path="", body=None):
        return self.cluster.api(method, f"/dags/{self.dag_id}/dagRuns/r/taskInstances/w.{task}{path}", body)

    def clear(self, *tasks, downstream=False, only_failed=False, is_counted=True):
        body = {"dag_run_id": "r", "dry_run": False, "only_failed": only_failed, "include_downstream": downstream}
        body |= {"task_ids": [f"w.{task}" for task in tasks]} if tasks else {}
        self.cluster.api("POST", f"/dags/{self.dag_id}/clearTaskInstances", body | {"reset_dag_runs": is_counted})
        if not is_counted:
            self.cluster.api("PATCH", f"/dags/{self.dag_id}/dagRuns/r", {"state": "queued"})

    def dbt_processes(self, parent=None):
        def is_mine(process):
            try:
                return "build" in process.cmdline() and self.database.env.items() <= process.environ().items()
            except psutil.Error:
                return False

        parent = psutil.Process((parent or self.cluster.processes["scheduler"]).pid)
        return [process for process in parent.children(recursive=True) if is_mine(process)]

    def wait_until_held(self):
        self.wait_until(first="success", aside="success", held="deferred", dbt_build="running")
        wait_for(self.database.waiting_queries, "the query of `held`")


def models(journal):
    return Counter(entry for entry in journal if not entry.startswith("results"))


@LONG
def test_tasks_turn_green_as_dbt_goes_and_none_does_after_it_dies(world):
    run = world.dies
    run.wait_until_held()
    assert run.states()["last"] is None
    (process,) = run.dbt_processes()
    process.kill()

    assert run.end() == "failed"
    assert run.states() == dict.fromkeys(["first", "aside", "twice"], "success") | {
        "dbt_build": "failed",
        "held": "failed",
        "last": "upstream_failed",
        "after": "upstream_failed",
    }
    assert "dbt was killed by signal 9" in run.log("held")


def test_a_worker_builds_for_live_tasks_and_its_death_leaves_nothing_green_or_hanging(world):
    run, worker = world.orphaned, world.workers["orphaned"]
    run.wait_until_held()
    assert "OK created sql table model public.first" in run.log("first")
    assert '"left_input"' in run.api("GET", "first")["rendered_fields"]["compiled_sql"]
    assert run.assets() == ["aside", "first"]
    (process,) = run.dbt_processes(worker)
    worker.kill()
    world.start_worker("orphaned")

    assert run.end() == "failed"
    assert (run.having("success"), run.having("failed")) == ({"first", "aside", "twice"}, {"dbt_build", "held"})
    assert "The worker that was running dbt has died" in run.log("held")
    assert (is_alive(process), run.database.waiting_queries()) == (False, [])

    run.database.release()
    run.clear(only_failed=True)
    run.assert_succeeds()
    assert models(run.database.journal()) == Counter(["start", "first", "aside", "start", "held", "last", "end"])


@LONG
def test_stopping_the_task_stops_dbt_on_a_worker_behind_sqs(world):
    run = world.recalled
    run.wait_until_held()
    (process,) = run.dbt_processes(world.workers["recalled"])
    run.api("PATCH", "dbt_build", body={"new_state": "failed"})

    wait_for(lambda: not is_alive(process) and not run.database.waiting_queries(), "dbt and its query to end")
    assert (run.end(), run.states()["held"]) == ("failed", "failed")


@LONG
def test_stopping_the_task_stops_dbt_and_its_query(world):
    run = world.stopped
    run.wait_until_held()
    (process,) = run.dbt_processes()
    run.api("PATCH", "dbt_build", body={"new_state": "failed"})

    wait_for(lambda: not process.is_running(), "dbt to end")
    wait_for(lambda: not run.database.waiting_queries(), "the query to end")
    assert run.end() == "failed"
    assert run.states()["held"] == "failed"


@LONG
def test_a_retry_of_the_shared_process_builds_only_the_rest(world):
    run = world.revived
    run.wait_until_held()
    (process,) = run.dbt_processes()
    process.kill()
    run.database.release()

    run.assert_succeeds()
    assert models(run.database.journal()) == Counter(["start", "first", "aside", "held", "last", "end"])


@pytest.mark.newest
def test_a_failure_blocks_only_descendants_until_it_is_cleared(world):
    run = world.broken
    assert run.end() == "failed"
    assert run.states() == dict.fromkeys(["first", "aside", "twice", "dbt_build"], "success") | {
        "held": "failed",
        "last": "upstream_failed",
        "after": "upstream_failed",
    }
    assert "division by zero" in run.log("held")
    assert "division by zero" not in run.log("aside")
    assert run.summary("held") == {"held": "error"}
    assert [each["key"] for each in run.api("GET", "first", "/xcomEntries")["xcom_entries"]] == ["return_value"]
    assert models(run.database.journal()) == Counter(["start", "first", "aside", "end"])

    run.clear("aside", is_counted=False)
    assert (run.end(), run.states()["aside"]) == ("failed", "success")
    assert run.database.journal() == ["aside", "end", "results 1"]

    # With the builder among the cleared tasks, one process does what is left.
    run.clear("held", "dbt_build", downstream=True)
    run.assert_succeeds()
    assert run.database.journal() == ["start", "held", "last", "end", "results 2"]


@pytest.mark.newest
def test_a_retry_of_a_built_node_has_its_descendants_built_again(world):
    world.doubted.assert_succeeds()
    chain = ["first", "held", "last"]
    assert [each for each in world.doubted.database.journal() if each in chain] == chain * 2


def test_a_retry_and_a_clear_rerun_only_what_is_needed(world):
    run = world.flaky
    run.assert_succeeds()
    journal = models(run.database.journal())
    assert journal.pop("end") >= 1
    assert journal == Counter(["start", "first", "aside", "held", "last"])

    run.clear("first")
    run.assert_succeeds()
    assert run.database.journal() == ["first", "end", "results 1"]

    run.clear()
    run.assert_succeeds()
    assert models(run.database.journal()) == Counter(["start", "first", "aside", "held", "last", "end"])


@LONG
def test_a_failed_end_hook_fails_the_run_until_it_has_run_again(world):
    run = world.hooked
    assert run.end() == "failed"
    assert run.states() == {"first": "success", "dbt_build": "failed", "after": "upstream_failed"}
    assert models(run.database.journal()) == Counter(["start", "first"])
    # The project also has a hook that reads `results`, which a retry with nothing to build would not have.
    assert "A retry would not repeat this" in run.log("dbt_build")

    run.database.sql("alter table journal drop constraint endless")
    run.clear("dbt_build", downstream=True)
    run.assert_succeeds()
    assert run.database.journal() == ["start", "first", "end", "results 1"]


@LONG
def test_a_retry_runs_a_failed_end_hook_again_and_nothing_else(world):
    world.unlucky.assert_succeeds()
    assert world.unlucky.database.journal() == ["start", "first", "end"]


@LONG
def test_end_hooks_follow_the_last_node_however_the_run_recovers(world):
    run = world.held_up
    assert run.end() == "failed"
    assert run.database.journal() == []

    run.cluster.api("PATCH", "/dags/held_up/dagRuns/r/taskInstances/up", {"new_state": "success"})
    run.wait_until(held="failed")
    assert run.end() == "failed"
    run.clear(only_failed=True)
    run.assert_succeeds()
    assert [each for each in run.database.journal() if "results" not in each] == ["start", "first", "held", "end"]

    run.clear("first")
    run.assert_succeeds()
    assert run.database.journal() == ["first", "results 1", "end"]


@LONG
def test_a_waiting_task_gives_up_the_slot_that_the_build_needs(world):
    world.crowded.assert_succeeds()
    assert "Waiting for w.dbt_build" in world.crowded.log("first")


@LONG
def test_what_dbt_skipped_after_a_failure_stays_unbuilt_until_that_is_mended(world):
    run = world.fails_fast
    assert run.end() == "failed"
    assert "last" not in run.database.journal()
    assert run.states()["last"] in ("failed", "upstream_failed")
    run.clear(only_failed=True)
    run.assert_succeeds()
    assert "last" in run.database.journal()


@LONG
@pytest.mark.parametrize("dag_id", ["arrives", "backfilled"])
def test_a_backlog_is_built_one_run_at_a_time_and_in_order(world, dag_id):
    cluster = world.cluster
    cluster.wait_for_dag(dag_id)
    if dag_id == "backfilled":
        dates = {"from_date": "2026-03-01T00:00:00Z", "to_date": "2026-03-02T00:00:00Z"}
        cluster.api("POST", "/backfills", {"dag_id": dag_id, **dates})
    wait_for(lambda: len(cluster.dag_runs(dag_id, state="success")) == 2, "both runs", interval=1)
    builds = cluster.task_instances(dag_id, task_id="w.dbt_build")
    first, second = sorted(builds, key=lambda each: each["logical_date"])
    assert first["end_date"] < second["end_date"]
    assert world.backlog.sql(f"select day from {dag_id}.latest") == [("2026-03-02",)]


@pytest.mark.parametrize(
    ("seed", "mode"), [pytest.param(*each, marks=() if each in TRIALS_IN_CI else LONG) for each in TRIALS]
)
def test_whatever_is_cleared_or_marked_a_green_run_leaves_what_dbt_build_does(world, seed, mode):
    trial, played = world.trials[seed, mode]
    ours, judges = played.result()
    assert ours == judges, trial.story
    assert judges


@pytest.mark.newest
def test_a_single_task_builds_everything_and_its_retry_the_rest(world):
    run = world.single
    run.assert_succeeds()
    assert run.states().keys() == {"dbt_build", "after"}
    assert models(run.database.journal()) == Counter(["start", "first", "aside", "end", "held", "last", "end"])
    assert run.summary("dbt_build") == dict.fromkeys(["first", "aside", "twice", "held", "last"], "success")
    assert len(run.api("GET", "dbt_build", "/xcomEntries/return_value")["value"]["nodes"]) == 5
    assert "model.steered.held: error" in run.log("dbt_build")
    assert run.assets() == ["aside", "first", "held", "last"]


@pytest.mark.parametrize(
    "dag_id", [pytest.param("narrowed", marks=pytest.mark.newest), pytest.param("narrowed_per_node", marks=LONG)]
)
def test_only_skips_the_other_nodes_and_nothing_behind_them(world, dag_id):
    run = getattr(world, dag_id)
    assert run.end() == "success", run.states()
    assert run.having("skipped") == {"held", "aside", "twice"}
    assert run.having("success") >= {"first", "last", "done", "after"}
    assert [each for each in run.database.journal() if "results" not in each] == ["start", "first", "last", "end"]
    assert run.assets() == ["first", "last"]


@LONG
def test_a_narrowed_group_passes_on_a_skip_and_refuses_a_misspelt_node(world):
    assert world.narrowed_per_node.end() == "success"
    skipped = world.narrowed_per_node.another(models="x")
    assert skipped.end() == "success"
    assert set(skipped.states().values()) == {"skipped"}

    misspelt = world.narrowed_per_node.another(models="first lsat")
    assert (misspelt.end(), misspelt.having("success")) == ("failed", {"up", "on_run_end"})
    assert "'lsat' does not match" in misspelt.log("dbt_select")


@LONG
def test_each_run_builds_what_the_last_one_has_left_to_do(world):
    run = world.rolling
    assert (run.end(), run.having("failed")) == ("failed", {"held"})
    assert models(run.database.journal()) == Counter(["start", "first", "aside", "end"])

    run = run.another()
    assert (run.end(), run.having("skipped")) == ("success", {"first", "aside", "twice"})
    assert run.database.journal() == ["start", "held", "last", "end", "results 2"]

    run = run.another()
    assert (run.end(), run.having("success")) == ("success", {"dbt_select", "dbt_build", "done", "after"})
    assert run.database.journal() == []


@LONG
def test_the_next_run_announces_what_a_failed_single_task_has_built(world):
    run = world.owing
    assert (run.end(), run.assets()) == ("failed", [])
    assert models(run.database.journal()) == Counter(["start", "first", "aside", "end"])

    run = run.another()
    # Each node's own asset, and that of its table.
    assert (run.end(), run.assets()) == ("success", sorted(["aside", "first", "held", "last"] * 2))
    assert models(run.database.journal()) == Counter(["start", "held", "last", "end"])

    run = run.another()
    assert (run.end(), run.assets()) == ("success", [])


@LONG
def test_a_single_task_that_is_killed_has_stored_its_nodes(world):
    run = world.felled
    path = "/dags/felled/dagRuns/r/taskInstances/w.dbt_build/xcomEntries/dbt_nodes"
    wait_for(lambda: run.database.waiting_queries() and run.cluster.request("GET", path).is_success, "`first`", 500, 1)
    (process,) = run.dbt_processes()
    process.parent().kill()
    assert (run.end(), run.summary("dbt_build")) == ("failed", {"first": "success"})


@LONG
def test_a_fresher_source_stays_so_until_its_models_are_built(world):
    def built(run, end):
        assert run.end() == end, (run.states(), run.log("dbt_select"))
        return [each for each in run.database.journal() if "results" not in each]

    run = world.fresher
    assert built(run, "failed") == ["start", "first", "end"]
    assert built(run.another(), "success") == ["start", "first", "held", "last", "end"]
    assert built(run.another(), "success") == []


@LONG
def test_each_instance_of_a_mapped_group_has_its_own_only(world):
    run = world.mapped
    assert run.end() == "success", run.states()
    ran = {name.removeprefix("each.w.") for name in run.having("success")}
    assert ran == {"first[0]", "twice[1]", *(f"{name}[{index}]" for name in ("dbt_select", "done") for index in (0, 1))}
    assert models(run.database.journal()) == Counter(["start", "end"] * 2 + ["first"])


@LONG
def test_a_converted_source_gates_its_own_models_only(world):
    run = world.gated
    assert run.end() == "failed"
    states = run.states()
    assert [states[task] for task in ("left_input", "first", "aside", "after")] == [
        *("failed", "upstream_failed", "success", "upstream_failed")
    ]
    journal = run.database.journal()
    assert (journal[0], models(journal)) == ("start", Counter(["start", "aside", "end"]))

    (world.home / "open").touch()
    run.clear("left_input", downstream=True)
    run.assert_succeeds()
    assert run.database.journal() == ["first", "held", "last", "results 3", "end"]


@pytest.fixture(scope="module")
def tables_of_dbt_build(world):
    file = world.home / "tricky.duckdb"
    dbt(
        copy_project("tricky", world.home / "plain"),
        "build",
        "--vars={day: '2026-03-01'}",
        env={"TRICKY_DB": str(file)},
    )
    return duckdb_tables(file)


@pytest.mark.parametrize("dag_id", ["shared", pytest.param("per_node", marks=LONG)])
def test_a_run_leaves_the_tables_of_dbt_build(world, tables_of_dbt_build, dag_id):
    getattr(world, dag_id).assert_succeeds()
    assert duckdb_tables(world.home / dag_id / "tricky.duckdb") == tables_of_dbt_build
    assert tables_of_dbt_build["hook_calls"] == [(1,)]
    assert not {"target", "logs"} & {each.name for each in world.tricky.iterdir()}


@pytest.mark.parametrize("dag_id", ["shared", pytest.param("per_node", marks=LONG)])
def test_each_task_has_its_own_lines_sql_result_and_asset_event(world, dag_id):
    run = getattr(world, dag_id)
    run.assert_succeeds()
    log = run.log("middle")
    assert "OK created sql table model main.middle" in log
    assert "PASS middle::middle_keeps_ids" in log
    assert "main.side" not in log
    assert "Unable to do partial parsing" not in log
    fields = run.api("GET", "side")["rendered_fields"]
    assert ("'2026-03-01' as day" in fields["compiled_sql"], fields["vars"]) == (True, {"day": "2026-03-01"})
    result = run.api("GET", "ids", "/xcomEntries/return_value")["value"]
    assert (result["status"], result["rows"], result["seconds"] > 0) == ("success", 2, True)
    assert "PASS no_parent" in run.log("no_parent")

    events = world.cluster.listed("/assets/events", "asset_events", source_dag_id=dag_id)
    built = ["head", "history", "ids", "middle", "report_v1", "report_v2", "side", "tail"]
    assert sorted((each["uri"], each["source_task_id"]) for each in events) == [
        (f"x-dbt://tricky/{name}", f"w.{name}") for name in built
    ]
    warnings = [json.loads(line) for line in (world.home / "warnings.jsonl").read_text().splitlines()]
    assert warnings.count([dag_id, ["only_warns"], ["Got 1 result, configured to warn if != 0"]]) == 1


def test_a_connection_takes_the_place_of_the_profile(world, tables_of_dbt_build):
    world.connected.assert_succeeds()
    names = world.warehouse.sql("select table_name from information_schema.tables where table_schema = 'main'")
    assert {name for (name,) in names} == tables_of_dbt_build.keys()
    assert world.warehouse.sql("select id from main.tail order by id") == tables_of_dbt_build["tail"]

    stored = world.cluster.api("GET", "/dags/connected/dagRuns/r/taskInstances/w.dbt_build/xcomEntries", limit=100)
    keys = [each["key"] for each in stored["xcom_entries"]]
    shown = [json.dumps(world.cluster.xcom("connected", "r", "w.dbt_build", key)) for key in keys]
    assert any("'***' as day" in each for each in shown)
    logs = [file.read_text() for file in (world.cluster.home / "logs").rglob("*.log")]
    assert not any("s3cret" in text for text in [*logs, *shown])


def test_a_task_tells_openlineage_and_cosmoss_consumers_of_its_table(world):
    world.connected.assert_succeeds()
    database = world.warehouse.url.rpartition("/")[2]
    event = last_event(world.home, "connected", "w.middle")
    names = [[each["name"] for each in event[side]] for side in ("inputs", "outputs")]
    assert names == [[f"{database}.main.head"], [f"{database}.main.middle"]]
    assert '"head"' in event["job"]["facets"]["sql"]["query"]
    events = world.cluster.listed("/assets/events", "asset_events", source_dag_id="connected")
    assert any(each["uri"].endswith(f"/{database}/main/middle") for each in events)
