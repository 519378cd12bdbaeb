"""The README's pipeline runs as it is printed, on the example's files and dbt project."""

import runpy
import shutil

import duckdb

from tests.commands.conftest import CHECKOUT, blocks, dagwright

WORKER = """
from dagwright.worker import Worker
from include.clicks import load

worker = Worker()
worker.job("load_clicks")(lambda files, hour: load(files, hour))
"""


def test_the_hours_are_loaded_by_a_worker_and_dbt_counts_their_day(tmp_path):
    example = CHECKOUT / "examples/shop"
    shutil.copytree(example / "include", tmp_path / "include")
    shutil.copytree(example / "traffic", tmp_path / "traffic", ignore=shutil.ignore_patterns("*.duckdb", "target"))
    (tmp_path / "include/loader.py").write_text(WORKER)
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/readme.yml").write_text(*blocks("README.md", "yaml"))
    sender = runpy.run_path(str(tmp_path / "include/clicks.py"))
    for hour in sender["HOURS"][:6]:
        sender["deliver"](hour, 10)

    for options in ("--dag clicks --worker include.loader:worker", "--dag daily_traffic --date 2026-03-01"):
        done = dagwright("run", "dags/readme.yml", *options.split(), cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr

    with duckdb.connect(tmp_path / "traffic/traffic.duckdb", read_only=True) as database:
        assert database.sql("select day::date::text, clicks from daily_clicks").fetchall() == [("2026-03-01", 60)]
