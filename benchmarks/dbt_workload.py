"""A seeded dbt project for DuckDB (one seed, layered models, two tests on each), and DAG files for it."""

import random

from tests.dbt.support import write_files

PROFILE = """
layered:
  target: dev
  outputs:
    dev: {type: duckdb, threads: 2, path: "{{ env_var('LAYERED_DB', 'layered.duckdb') }}"}
"""


def model_parents(models):
    """For each model, up to two of the twenty before it."""
    rng = random.Random(2)
    return [sorted(rng.sample(range(max(0, index - 20), index), min(index, 2))) for index in range(models)]


def write_layered_project(folder, models):
    files = {
        "dbt_project.yml": "name: layered\nprofile: layered\nflags:\n  send_anonymous_usage_stats: false\n",
        "profiles.yml": PROFILE,
        "seeds/base.csv": "id,amount\n" + "".join(f"{row},{row % 7}\n" for row in range(100)),
        "models/schema.yml": "version: 2\nmodels:\n"
        + "".join(
            f"  - {{name: m{n}, columns: [{{name: id, data_tests: [unique, not_null]}}]}}\n" for n in range(models)
        ),
    }
    for index, parents in enumerate(model_parents(models)):
        first, *rest = [f"m{parent}" for parent in parents] or ["base"]
        joins = "".join(f" join {{{{ ref('{name}') }}}} using (id)" for name in rest)
        files[f"models/m{index}.sql"] = (
            f"{{{{ config(materialized='table') }}}}\n"
            f"select id, a.amount + 1 as amount from {{{{ ref('{first}') }}}} a{joins}\n"
        )
    return write_files(folder, files)


def our_dag(project, options="", dag_id="ours"):
    return f"""from airflow.sdk import BaseOperator
from dagwright.dbt import DbtDag
dag = DbtDag({dag_id!r}, project_dir={str(project)!r}, {options})
"""


def cosmos_dag(project, dag_id="cosmos", mode="LOCAL", tests="AFTER_EACH", env=None, options=""):
    return f"""# An airflow DAG
from cosmos import DbtDag, ExecutionConfig, ExecutionMode, LoadMode, ProfileConfig, ProjectConfig, RenderConfig
from cosmos import TestBehavior
project = {str(project)!r}
dag = DbtDag(
    dag_id={dag_id!r},
    project_config=ProjectConfig(
        project, manifest_path=project + "/target/manifest.json", install_dbt_deps=False, env_vars={env!r}
    ),
    profile_config=ProfileConfig("layered", "dev", profiles_yml_filepath=project + "/profiles.yml"),
    render_config=RenderConfig(load_method=LoadMode.DBT_MANIFEST, test_behavior=TestBehavior.{tests}),
    execution_config=ExecutionConfig(execution_mode=ExecutionMode.{mode}),
    {options}
)
"""


def floor_dag(models):
    return f"""from airflow.sdk import DAG, BaseOperator

class Nothing(BaseOperator):
    def execute(self, context):
        pass

with DAG("floor") as dag:
    for index, parents in enumerate({model_parents(models)!r}):
        Nothing(task_id=f"m{{index}}").set_upstream([dag.get_task(f"m{{parent}}") for parent in parents])
"""


def judged(ratio, target):
    return f"{ratio:.1f}x, target {target}x: {'met' if ratio >= target else 'MISSED'}"
