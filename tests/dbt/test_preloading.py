"""What a scheduler's forked workers inherit."""

import subprocess
import sys

from tests.versions.marks import needs_airflow

AS_A_TASK = """
import os
import sys

import pydantic

from dagwright.offload import plugin

sys.argv = ["airflow", "scheduler"]
plugin.on_starting(None)
pydantic.TypeAdapter, before = None, set(sys.modules)

from dagwright.dbt.shared_build import builder, node_side, reports
from dagwright.dbt.summary import RunSummary
from dagwright.secrets.policy import environment_secrets

for record in (reports.NodeReport("0.0:passed", 0, []), RunSummary("", [])):
    assert record.load(record.dump()) == record
assert set(sys.modules) == before

os.environ["LATER_TOKEN"] = "set-after-the-f0rk"
assert "set-after-the-f0rk" in environment_secrets()
"""


@needs_airflow(3, 3)
def test_a_nodes_task_finds_its_modules_and_records_ready_and_still_sees_new_secrets():
    done = subprocess.run([sys.executable, "-c", AS_A_TASK], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
