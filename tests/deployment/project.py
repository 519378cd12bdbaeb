"""The example as a team would deploy it: data in S3, and the DuckDB files on the Dagwright worker alone."""

import subprocess
import sys
from pathlib import Path

from tests.support.shop import copy_example

BUCKET = "shop"
_LOAD_ON_AIRFLOW = """\
          decorator: airflow.sdk.task
          python_callable: include.warehouse.load
          table: ${{ node.name }}
          rows: +score
"""
_LOAD_ON_THE_WORKER = """\
          offload: load
          data: {table: "${{ node.name }}", rows: +score, ds: "{{ ds }}"}
"""
_WORKER = """\
worker = Worker()
worker.job(warehouse.load)
worker.job(warehouse.show)
worker.dbt("shop", project_dir="dbt")
worker.dbt("traffic", project_dir="traffic")
"""
_READING_S3 = "filesystems: [{fs: s3}], config_options: {autoinstall_known_extensions: false}"

CHANGES = {
    "dags/orders.yml": {
        "../landing/": f"s3://{BUCKET}/landing/",
        "  default_args: {retries: 1, retry_delay: 10s}\n": "",
        "dbt: ../dbt\n": "dbt: ../dbt\n      worker: shop\n",
        _LOAD_ON_AIRFLOW: _LOAD_ON_THE_WORKER,
    },
    "dags/traffic.yml": {
        "../landing/": f"s3://{BUCKET}/landing/",
        "  default_args: {retries: 2, retry_delay: 5s}\n": "",
        "dbt: ../traffic\n": "dbt: ../traffic\n      worker: traffic\n",
    },
    "include/clicks.py": {
        "from pathlib import Path": "from upath import UPath as Path",
        "Path(__file__).resolve().parents[1]": f'Path("s3://{BUCKET}")',
        "unfinished.replace(": "unfinished.rename(",
    },
    "include/converters.py": {
        "from airflow.sdk import task\nfrom include import warehouse": "from dagwright.offload import OffloadOperator",
        "task(warehouse.show, ": 'OffloadOperator(job="show", data={"table": table}, ',
        "(table).operator": "",
    },
    "include/jobs.py": {
        "import Worker\n": "import Worker\nfrom include import warehouse\n",
        "worker = Worker()\n": _WORKER,
    },
    "traffic/models/clicks.sql": {"../lake/": f"s3://{BUCKET}/lake/"},
    "traffic/profiles.yml": {"path: traffic.duckdb": f"path: traffic.duckdb, {_READING_S3}"},
}


class Repository:
    """The project in git, with its dbt graphs prepared."""

    def __init__(self, folder, env, has_importer):
        self.folder, self._env = copy_example(folder), env
        for name, changes in CHANGES.items():
            self.edit(name, changes)
        if has_importer:
            (folder / "dags/load_yaml.py").unlink()
        self._run(Path(sys.executable).with_name("dagwright"), "dbt", "prepare", "dags")
        self._run("git", "init", "--initial-branch", "main")

    def edit(self, name, changes):
        text = (self.folder / name).read_text()
        for old, new in changes.items():
            assert old in text, f"{name} no longer has {old!r}"
            text = text.replace(old, new)
        (self.folder / name).write_text(text)

    def commit(self, subject):
        self._run("git", "add", "--all")
        self._run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", subject)
        return self._run("git", "rev-parse", "HEAD").strip()

    def clone(self, folder):
        self._run("git", "clone", ".", folder)

    def _run(self, *command):
        done = subprocess.run(command, cwd=self.folder, env=self._env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
