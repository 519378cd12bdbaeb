"""A seeded dbt project for DuckDB (one seed, layered models, up to two tests on each), and DAG files for it."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.dbt.support import DAGWRIGHT, dbt, write_files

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


def write_layered_project(folder, models, tests=2, seconds=0):
    """`seconds` is how long each model waits for the warehouse."""
    checks = ", ".join(["unique", "not_null"][:tests])
    wait = f", pre_hook='select sleep_ms({round(seconds * 1000)})'" if seconds else ""
    files = {
        "dbt_project.yml": "name: layered\nprofile: layered\nflags:\n  send_anonymous_usage_stats: false\n",
        "profiles.yml": PROFILE,
        "seeds/base.csv": "id,amount\n" + "".join(f"{row},{row % 7}\n" for row in range(100)),
        "models/schema.yml": "version: 2\nmodels:\n"
        + "".join(f"  - {{name: m{n}, columns: [{{name: id, data_tests: [{checks}]}}]}}\n" for n in range(models)),
    }
    for index, parents in enumerate(model_parents(models)):
        first, *rest = [f"m{parent}" for parent in parents] or ["base"]
        joins = "".join(f" join {{{{ ref('{name}') }}}} using (id)" for name in rest)
        files[f"models/m{index}.sql"] = (
            f"{{{{ config(materialized='table'{wait}) }}}}\n"
            f"select id, a.amount + 1 as amount from {{{{ ref('{first}') }}}} a{joins}\n"
        )
    return write_files(folder, files)


def parse_for_all(projects):
    """Give every contender its saved parse, manifest or prepared graph. Each item is a project, our DAG and an env."""

    def prepare(project, text):
        file = write_files(project.parent, {"prepared.py": text}) / "prepared.py"
        subprocess.run([DAGWRIGHT, "dbt", "prepare", file], check=True, capture_output=True)

    with ThreadPoolExecutor(2) as pool:
        jobs = []
        for project, text, env in projects:
            jobs += [pool.submit(prepare, project, text), pool.submit(dbt, project, "parse", env=env)]
    for job in jobs:
        job.result()


def our_dag(project, options="", dag_id="ours"):
    return f"""from airflow.sdk import BaseOperator
from dagwright.dbt import DbtDag
dag = DbtDag({dag_id!r}, project_dir={str(project)!r}, {options})
"""


def cosmos_dag(project, dag_id="cosmos", mode="LOCAL", tests="AFTER_EACH", env=None, options="", executable=None):
    program = (
        f"dbt_executable_path={str(executable)!r}, invocation_mode=InvocationMode.SUBPROCESS" if executable else ""
    )
    return f"""# An airflow DAG
from cosmos import DbtDag, ExecutionConfig, ExecutionMode, LoadMode, ProfileConfig, ProjectConfig, RenderConfig
from cosmos import InvocationMode, TestBehavior
project = {str(project)!r}
dag = DbtDag(
    dag_id={dag_id!r},
    project_config=ProjectConfig(
        project, manifest_path=project + "/target/manifest.json", install_dbt_deps=False, env_vars={env!r}
    ),
    profile_config=ProfileConfig("layered", "dev", profiles_yml_filepath=project + "/profiles.yml"),
    render_config=RenderConfig(load_method=LoadMode.DBT_MANIFEST, test_behavior=TestBehavior.{tests}),
    execution_config=ExecutionConfig(execution_mode=ExecutionMode.{mode}, {program}),
    {options}
)
"""


def cosmos_build_dag(project, env):
    return f"""from airflow.sdk import DAG
from cosmos import DbtBuildLocalOperator, ProfileConfig
project = {str(project)!r}
profile = ProfileConfig("layered", "dev", profiles_yml_filepath=project + "/profiles.yml")
with DAG("cosmos") as dag:
    DbtBuildLocalOperator(task_id="build", project_dir=project, profile_config=profile, env={env!r}, install_deps=False)
"""


NOTHING = """
from airflow.sdk import DAG, BaseOperator

class Nothing(BaseOperator):
    def execute(self, context):
        pass
"""
NEXT_TASK = f"""{NOTHING}
leaves = dag.leaves
Nothing(task_id="next", dag=dag).set_upstream(leaves)
"""


def floor_dag(models):
    return f"""{NOTHING}
with DAG("floor") as dag:
    seed = Nothing(task_id="base")
    for index, parents in enumerate({model_parents(models)!r}):
        Nothing(task_id=f"m{{index}}").set_upstream([dag.get_task(f"m{{parent}}") for parent in parents] or seed)
"""


def judged(ratio, target):
    return f"{ratio:.1f}x, target {target}x: {'met' if ratio >= target else 'MISSED'}"


def at_most(value, target, unit="x"):
    return f"{value:.2f}{unit}, target at most {target}{unit}: {'met' if value <= target else 'MISSED'}"
