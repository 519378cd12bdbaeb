"""Run the example on a deployment with Celery, and judge it. `scripts/test-deployment` installs what this needs."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from tests.deployment.machines import ENVIRONMENTS, Deployment
from tests.deployment.story import Story
from tests.support.mariadb import MariaDB
from tests.support.ministack import Ministack
from tests.support.postgres import Postgres
from tests.support.redis import RedisServer

DATABASES = {"postgres": Postgres, "mariadb": partial(MariaDB, for_several_schedulers=True)}
ROWS = [f"{database}-{version}" for version in ("3.3", "3.4") for database in DATABASES]


def install(name):
    uv, folder = ENVIRONMENTS / "uv/bin/uv", ENVIRONMENTS / f"deployment-{name}"
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", uv.with_name("python"), folder], check=True)
    wanted = ["--requirement", f"constraints/deployment-{name}.txt", "--editable", "."]
    subprocess.run([uv, "pip", "install", "--quiet", "--exact", "--no-deps", "--python", folder, *wanted], check=True)


def run(row, keep):
    """Whether it passed. The folder of a row that fails is left, for its logs."""
    database, version = row.split("-")
    home, passed = Path(tempfile.mkdtemp(prefix=f"dagwright-{row}-")), False
    print(f"== {row}, with its logs in {home}", flush=True)
    for name in (version, "worker"):
        install(name)
    with ExitStack() as stack:
        servers = [stack.enter_context(each()) for each in (DATABASES[database], RedisServer, Ministack)]
        deployment = Deployment(home, version, *servers)
        story = Story(deployment)
        stack.enter_context(deployment)
        if keep:
            print(f"Airflow is at {deployment.url}. Log in as admin or viewer, with {deployment.password}.", flush=True)
        try:
            story.play()
            passed = not story.faults
        except Exception:
            traceback.print_exc()
        if not passed:
            deployment.fetch_logs()
        if keep:
            print(f"It stays up until Ctrl-C. Its DAGs are those committed in {home / 'repository'}.", flush=True)
            with suppress(KeyboardInterrupt):
                signal.pause()
    if passed:
        shutil.rmtree(home, ignore_errors=True)
    return passed


def main():
    parser = argparse.ArgumentParser(prog="scripts/test-deployment", description="Run the example on a deployment.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; by default all")
    parser.add_argument("--keep", action="store_true", help="leave the deployment up; by default the first row's")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    # The servers have sessions of their own, so only this process can end them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    results = {}
    for row in arguments.rows or (ROWS[:1] if arguments.keep else ROWS):
        began = time.monotonic()
        results[row] = run(row, arguments.keep), time.monotonic() - began
    print()
    for row, (passed, seconds) in results.items():
        print(f"{row}: {'passed' if passed else 'FAILED'} in {seconds:.0f} s")
    return 0 if all(passed for passed, _ in results.values()) else 1


try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit(130)
