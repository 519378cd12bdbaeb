"""Both ways of loading on a real scheduler, each beside broken files."""

import json

import pytest

from tests.language.conftest import Folder
from tests.support.cluster import Cluster
from tests.support.processes import wait_for

pytestmark = pytest.mark.cluster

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
        double: {decorator: TASK, python_callable: NAME_steps.double, n: "${{ site.n }}", task_group_name: each}
    NAME_bad:
      tasks: [{task_id: t, operator: EMPTY, retrys: 1}]
"""
STEPS = "def plan(): return [{'name': '{{ 1 }}', 'n': 21}]\ndef double(n: int): print('twice is', n * 2)"


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    bundles = [
        {"name": "dags-folder", "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {}},
        {
            "name": "yaml",
            "classpath": "dagwright.YamlBundle",
            "kwargs": {"path": f"{home}/yaml", "refresh_interval": 1},
        },
    ]
    env = {
        "API_TOKEN": "not-for-the-logs",
        "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(home / "bundles"),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3",
        "AIRFLOW__DAG_PROCESSOR__STALE_DAG_THRESHOLD": "10",
        "AIRFLOW__SCHEDULER__PARSING_CLEANUP_INTERVAL": "2",
    }
    cluster = Cluster(home, postgres.create_database(), env, services=("api-server", "dag-processor", "scheduler"))
    for name, folder in (("loaded", Folder(cluster.dags)), ("bundled", Folder(home / "yaml"))):
        folder.write("team/pipeline.yml", PIPELINE.replace("NAME", name))
        folder.write("team/write.sh", 'echo "$SITE with $TOKEN"')
        folder.write(f"{name}_steps.py", STEPS)
        folder.write("torn.yml", "torn:\n  tasks: [\n")
    (cluster.dags / "load.py").write_text("# airflow\nfrom dagwright import load_yaml_dags\nload_yaml_dags(globals())")
    with cluster:
        yield cluster


@pytest.mark.parametrize("dag_id", ["loaded", "bundled"])
def test_a_dag_runs_beside_broken_ones(cluster, dag_id):
    run_id = cluster.trigger(dag_id)
    assert cluster.wait_for_run(dag_id, run_id) == "success"
    assert "site {{ 1 }} with ***" in cluster.task_log(dag_id, run_id, "each.write")
    assert "twice is 42" in cluster.task_log(dag_id, run_id, "each.double")
    stored = cluster.sql("select data::text from serialized_dag where dag_id = :id", id=dag_id)
    rendered = cluster.sql(
        "select rendered_fields::text from rendered_task_instance_fields where dag_id = :id", id=dag_id
    )
    text = "".join(row[0] for row in stored + rendered)
    assert ("$API_TOKEN" in text, "not-for-the-logs" in text) == (True, False)


def test_the_bundle_shows_import_errors_and_yaml(cluster):
    wait_for(lambda: len(cluster.import_errors()) == 2, "both import errors")
    errors = cluster.import_errors()
    assert "Did you mean 'retries'" in errors["team/pipeline.yml.problems.py"]
    assert "not valid YAML" in errors["torn.yml.py"]
    assert (cluster.home / "yaml/team/pipeline.yml").read_text() in cluster.api("GET", "/dagSources/bundled")["content"]


def test_the_loaders_problems_are_a_failed_dag(cluster):
    dag_id = "dagwright_problems__load"
    ((run_id,),) = wait_for(lambda: cluster.sql("select run_id from dag_run where dag_id = :id", id=dag_id), "its run")
    assert cluster.wait_for_run(dag_id, run_id) == "failed"
    assert "Did you mean 'retries'" in cluster.task_log(dag_id, run_id, "report")
    assert "torn.yml" in cluster.api("GET", f"/dags/{dag_id}/details")["doc_md"]


def test_mending_clears_the_problems_and_makes_no_new_version_of_the_rest(cluster):
    for folder in (cluster.dags, cluster.home / "yaml"):
        (folder / "torn.yml").unlink()
        pipeline = folder / "team/pipeline.yml"
        pipeline.write_text(pipeline.read_text().replace("retrys", "retries"))
    mended = {"loaded", "loaded_bad", "bundled", "bundled_bad"}
    wait_for(lambda: {row[0] for row in cluster.sql("select dag_id from dag where not is_stale")} == mended, "the DAGs")
    wait_for(lambda: not cluster.import_errors(), "the import errors to go")
    versions = cluster.sql("select dag_id, count(*) from dag_version where dag_id in ('loaded', 'bundled') group by 1")
    assert dict(versions) == {"loaded": 1, "bundled": 1}
