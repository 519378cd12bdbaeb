import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dagwright.cli import app
from tests.dbt.support import write_project
from tests.language.conftest import folder  # noqa: F401

DAGWRIGHT = Path(sys.executable).with_name("dagwright")
CHECKOUT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


def write_chain(folder):  # noqa: F811
    """A dbt project beside the DAGs folder, with the tables a, b and c in a row, and a hook that makes another."""
    selects = {"a": "select 1 as id", "b": "select * from {{ ref('a') }}", "c": "select * from {{ ref('b') }}"}
    models = {f"models/{name}.sql": f"{{{{ config(materialized='table') }}}} {sql}" for name, sql in selects.items()}
    hook = "on-run-end: ['create table if not exists {{ target.schema }}.hook as select 1']"
    return write_project(folder.path.parent / "shop", models, settings=hook)


def dagwright(*arguments, cwd, **options):
    """The installed command, in a process of its own."""
    return subprocess.run([DAGWRIGHT, *arguments], cwd=cwd, capture_output=True, text=True, check=False, **options)


@pytest.fixture
def call(folder, monkeypatch):  # noqa: F811
    """A command in this process, from the project's folder: quicker, for those that start no Airflow."""
    monkeypatch.chdir(folder.path.parent)
    monkeypatch.setenv("AIRFLOW__LOGGING__LOGGING_LEVEL", "CRITICAL")
    monkeypatch.setenv("AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT", "30")  # So that a command's change to it is undone.
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)
