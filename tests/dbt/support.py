"""dbt projects for tests, and ways to look at what was made of them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import psycopg2

from tests.versions.marks import AIRFLOW

DBT = Path(sys.executable).with_name("dbt")
DAGWRIGHT = DBT.with_name("dagwright")
PROJECTS = Path(__file__).with_name("projects")
BUILDER = ["dbt_build"] if AIRFLOW >= (3, 3) else []
DUCKDB_PROFILE = "{name}: {{target: dev, outputs: {{dev: {{type: duckdb, path: warehouse.duckdb, threads: 2}}}}}}"


def copy_project(name, folder):
    return Path(shutil.copytree(PROJECTS / name, folder / name))


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def write_project(folder, files, name="shop", settings=""):
    frame = {
        "dbt_project.yml": f"name: {name}\nprofile: {name}\n{settings}",
        "profiles.yml": DUCKDB_PROFILE.format(name=name),
    }
    return write_files(folder, frame | files)


def with_sources(folder, in_config=True):
    """The files of a project with a model for each of three sources. Two are in its warehouse, loaded on 2020-01-02."""
    folder.mkdir(exist_ok=True)
    with duckdb.connect(str(folder / "warehouse.duckdb")) as connection:
        for name in ("same", "newer"):
            connection.sql(f"create table {name} as select timestamp '2020-01-02' as day")
    names = ("same", "newer", "gone")
    checked = {"freshness": {"warn_after": {"count": 1, "period": "day"}}, "loaded_at_field": "day"}
    source = {"name": "raw", "schema": "main", "tables": [{"name": name} for name in names]}
    source |= {"config": checked} if in_config else checked
    models = {f"models/of_{name}.sql": f"from {{{{ source('raw', '{name}') }}}}" for name in names}
    return models | {"models/sources.yml": json.dumps({"sources": [source]})}


def sources_json(**days):
    from dagwright.dbt.run.artifacts import metadata

    entry = {"status": "pass", "max_loaded_at_time_ago_in_s": 0, "criteria": {}, "adapter_response": {}, "timing": []}
    entry |= {"snapshotted_at": "2020-01-03T00:00:00Z", "thread_id": "", "execution_time": 0}
    results = [
        entry | {"unique_id": f"source.shop.raw.{name}", "max_loaded_at": f"{day}T00:00:00Z"}
        for name, day in days.items()
    ]
    return json.dumps({"metadata": metadata("sources/v3"), "results": results, "elapsed_time": 0})


def write_executable(file, script):
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    return file


def dbt(project, *arguments, env=None):
    done = subprocess.run(
        [DBT, *arguments], cwd=project, env=os.environ | (env or {}), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def made_up_manifest(folder, *nodes, **sections):
    """Write a manifest with no project. A node is its unique id, its parents' ids and other fields."""

    def entry(unique_id, parents=(), fields=None):
        kind, package, *names = unique_id.split(".")
        return {
            "unique_id": unique_id,
            "resource_type": kind,
            "package_name": package,
            "name": names[-1],
            "fqn": [package, *names],
            "original_file_path": f"models/{names[-1]}.sql",
            "depends_on": {"nodes": list(parents)},
        } | (fields or {})

    manifest = {"metadata": {"project_name": "shop"}} | {
        section: {node[0]: entry(*node) for node in listed} for section, listed in {"nodes": nodes, **sections}.items()
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return {"project_dir": folder, "manifest": folder / "manifest.json"}


def dbt_dag(default_args=None, **settings):
    from dagwright.dbt import DbtDag

    return DbtDag("d", default_args=default_args or {}, **settings)


def parents(dag, task_id):
    return dag.get_task(task_id).upstream_task_ids


def ancestors(dag, task_id):
    return dag.get_task(task_id).get_flat_relative_ids(upstream=True)


def processes(dag):
    """The node tasks of each shared dbt process."""
    builders = next(task.plan.builders for task in dag.tasks if hasattr(task, "plan"))
    return {builder: {task for task in builders if builders[task] == builder} for builder in builders.values()}


def assert_served(dag, expected):
    """Before Airflow 3.3 there are the same node tasks, and no shared process."""
    assert processes(dag) == (expected if AIRFLOW >= (3, 3) else {})
    if AIRFLOW < (3, 3):
        assert {task.task_id for task in dag.tasks if hasattr(task, "node")} == set().union(*expected.values())


def duckdb_tables(file):
    """Every table and view with its rows, without the columns that hold times."""
    with duckdb.connect(str(file), read_only=True) as connection:
        names = connection.sql("select table_schema, table_name from information_schema.tables").fetchall()
        rows = "select columns('^(id|n|day|who|1)$') from {}.{} order by all"
        return {name: connection.sql(rows.format(schema, name)).fetchall() for schema, name in names}


class Database:
    """A new PostgreSQL database."""

    def __init__(self, postgres):
        self.url = postgres.create_database()
        self._connection = psycopg2.connect(self.url)
        self._connection.autocommit = True

    def sql(self, statement):
        with self._connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else []


class Steering(Database):
    """The database of the project `steered`. `held` fails its first `failures` builds."""

    def __init__(self, postgres, failures=0, held=False, age="1 hour"):
        super().__init__(postgres)
        self.env = {"STEERED_PORT": str(postgres.port), "STEERED_DATABASE": self.url.rpartition("/")[2]}
        self.sql(f"""
            create table journal (position serial, what text);
            create sequence luck minvalue -100 start {1 - failures};
            create table left_input as select now() - interval '{age}' as loaded_at;
            create table right_input as select 1 as id;
        """)
        if held:
            self.sql("select pg_advisory_lock(1)")

    def release(self):
        self.sql("select pg_advisory_unlock(1)")

    def waiting_queries(self):
        here = "database = (select oid from pg_database where datname = current_database())"
        return self.sql(f"select pid from pg_locks where locktype = 'advisory' and not granted and {here}")

    def journal(self):
        """What dbt has done since the last look, in order."""
        rows = self.sql("delete from journal returning position, what")
        return [what for _, what in sorted(rows)]
