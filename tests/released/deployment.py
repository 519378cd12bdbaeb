"""The deployment in `project`, which one release leaves in mid-flight and a later one must take over."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.processes import kill_tree, spawn

HERE = Path(__file__).parent
DAGWRIGHT = Path(sys.executable).with_name("dagwright")
# It protects nothing: it only lets the tests read what the frozen deployment encrypted.
FERNET_KEY = "A" * 43 + "="
HOME = "@HOME@"


class Deployment(Cluster):
    def __init__(self, home, postgres, job_timeout="1 day"):
        shutil.copytree(HERE / "project", home)
        self.database_url = postgres.create_database()
        env = {
            "AIRFLOW__CORE__FERNET_KEY": FERNET_KEY,
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "platform.system",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "300",
            "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL": f"sqlite:///{home}/queues.db#results",
            "JOB_TIMEOUT": job_timeout,
            "WAREHOUSE_PORT": str(postgres.port),
            "WAREHOUSE_DATABASE": self.database_url.rpartition("/")[2],
        }
        super().__init__(home, self.database_url, env)

    def deliver(self, *names, text="1"):
        for name in names:
            file = self.home / f"landing/{name}.csv"
            draft = file.with_suffix(".tmp")
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(text)
            # A file's time is part of what a partition ran with.
            os.utime(draft, (1_772_400_000, 1_772_400_000))
            draft.replace(file)

    def runs(self, dag_id):
        return {run["dag_run_id"]: run["state"] for run in self.dag_runs(dag_id)}

    @contextlib.contextmanager
    def worker(self, queue):
        command = [DAGWRIGHT, "worker", "jobs:worker", f"--request-queue=sqlite:///{self.home}/queues.db#{queue}"]
        process = spawn(command, self.home / "worker.log", self.env, cwd=self.home)
        try:
            yield
        finally:
            kill_tree(process)
