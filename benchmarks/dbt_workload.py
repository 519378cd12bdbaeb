"""A seeded dbt project for DuckDB: one seed, layered models, and two tests on every model."""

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
