"""Run these with `pytest`. They need no Airflow database or server."""

from pathlib import Path

import pytest

from dagwright.testing import load, render, run

DAGS = Path(__file__).parents[1] / "dags"


@pytest.mark.parametrize("env", ["dev", "prod"])
def test_every_dag_loads(env: str) -> None:
    assert load(DAGS, env=env)


def test_the_report_reads_the_environments_schema() -> None:
    dag = load(DAGS / "analysts/sales.yml", env="prod")["analysts_sales"]
    fields = render(dag, "orders.build", date="2026-03-04")
    assert fields["env"] == {"TABLE": "analytics.orders"}
    assert "2026-03-04" in fields["bash_command"]


def test_hello_passes_the_greeting_on() -> None:
    dag = load(DAGS / "hello.yml", env="dev")["hello"]
    ended = run(dag, results={"make_greeting": "Hello, test!"})
    assert ended.results["greet"].startswith("Hello, test!")
