"""Every way of loading on a real scheduler, each beside broken files."""

import json
import subprocess

import pytest

from tests.dbt.support import DAGWRIGHT, DUCKDB_PROFILE, duckdb_tables, write_project
from tests.language.conftest import Folder
from tests.language.test_files import AIRFLOWS_OWN
from tests.support.cluster import POLL, Cluster
from tests.support.processes import spawn, wait_for
from tests.versions.marks import AIRFLOW, needs_airflow

pytestmark = [pytest.mark.cluster, pytest.mark.newest]

PIPELINE = """
    NAME:
      task_groups:
        each: {expand: {site: plan.output}}
      tasks:
        plan: {decorator: TASK, python_callable: NAME_steps.plan}
        write:
          operator: BASH
          task_group_name: each
          bash_command: write.sh
          env:
            SITE: site ${{ site.name }}
            TOKEN: $API_TOKEN
        twice: {component: ../twice.yml, n: "${{ site.n }}", task_group_name: each, only_in: [prod]}
    NAME_bad:
      tasks: [{task_id: t, operator: EMPTY, retrys: 1}]
"""
COMPONENT = """
    inputs: {n: any}
    tasks:
      double: {decorator: TASK, python_callable: NAME_steps.double, n: "${{ inputs.n }}", doc: first}
"""
POLICY = "{operators: [BASH, EMPTY, TASK], callables: [NAME_steps.plan], components: [../twice.yml], env: [API_TOKEN]}"
STEPS = "def plan(): return [{'name': '{{ 1 }}', 'n': 21}]\ndef double(n: int): print('twice is', n * 2)"
EVERY_FEATURE = """
    shop:
      schedule: {type: arrival, value: {path: "HOME/{{ ds }}.csv", start: 2026-03-01, end: 2026-03-01, settle: 0}}
      tasks:
        score: {offload: score, data: {day: "{{ ds }}"}}
        warehouse: {dbt: ../shop, vars: {n: "{{ ti.xcom_pull('score') }}"}, dependencies: [score]}
"""
JOBS = "from dagwright.worker import Worker\nworker = Worker()\n@worker.job\ndef score(day: str): return int(day[:4])"

HAS_IMPORTER = AIRFLOW >= (3, 4)
WAYS = ["loaded", "bundled", *["imported"] * HAS_IMPORTER]
FOLDERS = {"loaded": "dags", "bundled": "yaml", "imported": "repository/dags"}


def commit(home):
    for command in ("init -b main", "add -A", "-c user.name=test -c user.email=test@localhost commit -m change"):
        subprocess.run(["git", *command.split()], cwd=home / "repository", check=True, capture_output=True)


def git_bundle(home):
    """It also holds a DAG with all of our features, and one in Airflow's own YAML format."""
    folder = Folder(home / FOLDERS["imported"])
    folder.write("shop.yml", EVERY_FEATURE.replace("HOME", str(home)))
    folder.write("native.yml", AIRFLOWS_OWN.replace('"@daily"', "null"))
    profile = DUCKDB_PROFILE.format(name="shop").replace("warehouse.duckdb", str(home / "warehouse.duckdb"))
    write_project(home / "repository/shop", {"models/a.sql": "select {{ var('n', 0) }} as n", "profiles.yml": profile})
    (home / "2026-03-01.csv").write_text("row")
    (home / "jobs.py").write_text(JOBS)
    commit(home)
    return {
        "name": "git",
        "classpath": "airflow.providers.git.bundles.git.GitDagBundle",
        "kwargs": {"repo_url": f"{home}/repository", "tracking_ref": "main", "subdir": "dags", "refresh_interval": 3},
        "importers": ["dagwright.YamlImporter", "airflow.sdk.importers.yaml_importer.YamlDagImporter"],
    }


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    for name in WAYS:
        folder = Folder(home / FOLDERS[name])
        folder.write("team/pipeline.yml", PIPELINE.replace("NAME", name))
        folder.write("twice.yml", COMPONENT.replace("NAME", name))
        folder.write("team/dagwright-policy.yml", POLICY.replace("NAME", name))
        folder.write("team/write.sh", 'echo "$SITE with $TOKEN"')
        folder.write(f"{name}_steps.py", STEPS)
        folder.write("torn.yml", "torn:\n  tasks: [\n")
    bundles = [
        {"name": "dags-folder", "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {}},
        {
            "name": "yaml",
            "classpath": "dagwright.YamlBundle",
            "kwargs": {"path": f"{home}/yaml", "refresh_interval": 1},
        },
        *([git_bundle(home)] if HAS_IMPORTER else []),
    ]
    env = {
        "API_TOKEN": "not-for-the-logs",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "200",
        "AIRFLOW__DAGWRIGHT__ENVIRONMENT": "prod",
        "AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL": f"sqlite:///{home}/queues.db#requests",
        "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL": f"sqlite:///{home}/queues.db#results",
        "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "250",
        "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(home / "bundles"),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3",
        "AIRFLOW__DAG_PROCESSOR__STALE_DAG_THRESHOLD": "10",
        "AIRFLOW__SCHEDULER__PARSING_CLEANUP_INTERVAL": "2",
    }
    services = ("api-server", "dag-processor", "scheduler", *["triggerer"] * HAS_IMPORTER)
    cluster = Cluster(home, postgres.create_database(), env, services)
    (cluster.dags / "load.py").write_text("# airflow\nfrom dagwright import load_yaml_dags\nload_yaml_dags(globals())")
    with cluster:
        if HAS_IMPORTER:
            command = [DAGWRIGHT, "worker", "jobs:worker"]
            cluster.processes["worker"] = spawn(command, home / "worker.log", cluster.env | {"PYTHONPATH": str(home)})
        yield cluster


@pytest.fixture(scope="module")
def runs(cluster):
    return {dag_id: cluster.trigger(dag_id) for dag_id in WAYS}


@pytest.mark.parametrize("dag_id", WAYS)
def test_a_dag_runs_beside_broken_ones(cluster, runs, dag_id):
    run_id = runs[dag_id]
    assert cluster.wait_for_run(dag_id, run_id) == "success"
    assert "site {{ 1 }} with ***" in cluster.task_log(dag_id, run_id, "each.write")
    assert "twice is 42" in cluster.task_log(dag_id, run_id, "each.twice.double")
    stored = cluster.sql("select data::text from serialized_dag where dag_id = :id", id=dag_id)
    instances = cluster.task_instances(dag_id, run_id)
    assert any("TOKEN" in each["rendered_fields"].get("env", ()) for each in instances)
    text = json.dumps([[row[0] for row in stored], instances])
    assert ("$API_TOKEN" in text, "not-for-the-logs" in text) == (True, False)


@pytest.mark.parametrize(
    ("dag_id", "beside_good_dags", "alone"),
    [
        ("bundled", "team/pipeline.yml.problems.py", "torn.yml.py"),
        pytest.param("imported", "team/pipeline.yml/problems", "torn.yml", marks=needs_airflow(3, 4)),
    ],
)
def test_airflow_shows_import_errors_and_yaml(cluster, dag_id, beside_good_dags, alone):
    wait_for(lambda: cluster.import_errors().keys() >= {beside_good_dags, alone}, "both import errors", interval=POLL)
    errors = cluster.import_errors()
    assert "pipeline.yml:15:" in errors[beside_good_dags]
    assert "Did you mean 'retries'" in errors[beside_good_dags]
    assert "not valid YAML" in errors[alone]
    written = (cluster.home / FOLDERS[dag_id] / "team/pipeline.yml").read_text()
    assert written in cluster.api("GET", f"/dagSources/{dag_id}")["content"]


def test_the_loaders_problems_are_a_failed_dag(cluster):
    dag_id = "dagwright_problems__load"
    cluster.wait_for_dag(dag_id)
    (run,) = wait_for(lambda: cluster.dag_runs(dag_id), "its run", interval=POLL)
    assert cluster.wait_for_run(dag_id, run["dag_run_id"]) == "failed"
    assert "Did you mean 'retries'" in cluster.task_log(dag_id, run["dag_run_id"], "report")
    assert "torn.yml" in cluster.api("GET", f"/dags/{dag_id}/details")["doc_md"]


@needs_airflow(3, 4)
def test_an_arrival_an_offloaded_job_and_dbt_run_from_git(cluster):
    cluster.wait_for_dag("shop")
    (run,) = wait_for(lambda: cluster.dag_runs("shop"), "the partition's run", timeout=300, interval=POLL)
    assert cluster.wait_for_run("shop", run["dag_run_id"]) == "success"
    assert duckdb_tables(cluster.home / "warehouse.duckdb") == {"a": [(2026,)]}
    cluster.wait_for_dag("native")


def test_a_fix_clears_the_problems_and_makes_no_new_version_of_the_rest(cluster):
    for folder in (cluster.home / FOLDERS[name] for name in WAYS):
        (folder / "torn.yml").unlink()
        pipeline = folder / "team/pipeline.yml"
        pipeline.write_text(pipeline.read_text().replace("retrys", "retries"))
    if HAS_IMPORTER:
        commit(cluster.home)

    def active():
        ids = {dag["dag_id"] for dag in cluster.listed("/dags", "dags")}
        return {each for each in ids if not each.startswith(("shop", "native"))}

    wait_for(lambda: active() == {*WAYS, *(f"{name}_bad" for name in WAYS)}, "the DAGs", interval=POLL)
    wait_for(lambda: not cluster.import_errors(), "the import errors to go", interval=POLL)
    for dag_id in ("loaded", "bundled"):
        assert len(cluster.listed(f"/dags/{dag_id}/dagVersions", "dag_versions")) == 1


def test_editing_a_component_changes_the_dags_that_use_it(cluster):
    for file in (cluster.home / FOLDERS[name] / "twice.yml" for name in WAYS):
        file.write_text(file.read_text().replace("doc: first", "retries: 7"))
    if HAS_IMPORTER:
        commit(cluster.home)

    def retries():
        return {cluster.api("GET", f"/dags/{dag_id}/tasks/each.twice.double")["retries"] for dag_id in WAYS}

    wait_for(lambda: retries() == {7}, "the new version of each DAG", interval=POLL)
