import atexit
import os
import shutil
import tempfile

import pytest

from tests.support.ministack import Ministack
from tests.support.postgres import Postgres

# Set before anything imports Airflow, so that no test touches a developer's own installation or AWS account.
_scratch = tempfile.mkdtemp(prefix="dagwright-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(("AIRFLOW", "AWS_"))]:
    del os.environ[_name]
os.environ |= {
    "AIRFLOW_HOME": f"{_scratch}/airflow",
    "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    "AIRFLOW__DAG_FACTORY__ENABLE_TELEMETRY": "false",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "XDG_CACHE_HOME": f"{_scratch}/cache",
}


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def ministack():
    with Ministack() as server:
        yield server
