import atexit
import os
import shutil
import signal
import sys
import tempfile

import pytest

from tests.support.ministack import Ministack
from tests.support.postgres import Postgres
from tests.support.redis import RedisServer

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
# A shell's background job ignores SIGINT, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share an Airflow run in one process. They go first, so that quick ones fill the gaps at the end."""

    def group(item):
        return "ui" if item.path.parent.name == "ui" else f"{item.path.parent.name}.{item.path.stem}"

    slow = {group(item) for item in items if item.get_closest_marker("cluster")}
    items.sort(key=lambda item: group(item) not in slow)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


_MASKERS = [
    f"airflow.{package}.secrets_masker" for package in ("_shared", "sdk._shared", "sdk.execution_time", "utils.log")
]


def _forgetting_secrets():
    """Airflow masks a secret for the rest of the process, so one test's password would garble another's text."""
    modules = filter(None, map(sys.modules.get, _MASKERS))
    maskers = {vars(each)["_secrets_masker"]() for each in modules if "_secrets_masker" in vars(each)}
    before = {masker: (set(masker.patterns), masker.replacer) for masker in maskers}
    ends = set(getattr(sys.modules.get("dagwright.secrets.logs"), "_ends", ()))
    yield
    for masker, kept in before.items():
        masker.patterns, masker.replacer = kept
    if logs := sys.modules.get("dagwright.secrets.logs"):
        logs._ends.intersection_update(ends)


@pytest.fixture(autouse=True)
def secrets_of_a_test():
    yield from _forgetting_secrets()


@pytest.fixture(autouse=True, scope="module")
def secrets_of_a_module():
    yield from _forgetting_secrets()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="session")
def ministack():
    with Ministack() as server:
        yield server
