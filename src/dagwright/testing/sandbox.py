"""Turns this process's Airflow to a new, temporary database for a while, whether or not it was imported before."""

import atexit
import functools
import json
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from dagwright.common.files import cache_home
from dagwright.language.parse.discovery import project_folder
from dagwright.language.problems import Problem
from dagwright.local.home import LOCAL_BUNDLE
from dagwright.local.run import run_environment
from dagwright.local.settings import apply_settings
from dagwright.offload.settings import queue_environment

# What `configure_vars` and `configure_orm` set in `airflow.settings`.
_GLOBALS = (
    *("DAGS_FOLDER", "PLUGINS_FOLDER", "SQL_ALCHEMY_CONN", "SQL_ALCHEMY_CONN_ASYNC"),
    *("AsyncSession", "NonScopedSession", "Session", "async_engine", "engine"),
)
_OWN_BACKENDS = {
    "AIRFLOW__CORE__XCOM_BACKEND": "",
    "AIRFLOW__SECRETS__BACKEND": "",
    "AIRFLOW__SECRETS__USE_CACHE": "false",
    "AIRFLOW__STATE_STORE__BACKEND": "airflow.state.metastore.MetastoreBackend",
    "AIRFLOW__WORKERS__SECRETS_BACKEND": "",
    "AIRFLOW__WORKERS__STATE_STORE_BACKEND": "",
}


class LoadError(AssertionError):
    """Files have errors. `problems` holds them, and the message shows each with its line."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(problem.describe() for problem in problems))
        self.problems = problems


@contextmanager
def sandbox(root: Path, env: str | None) -> Iterator[None]:
    if "airflow" in sys.modules:
        from dagwright.compat.backends import check_can_set_aside

        check_can_set_aside()
    home = Path(tempfile.mkdtemp(dir=_homes()))
    database = home / "airflow.db"
    # A test's worker must take no job from a real queue, and a real worker none of a test's.
    environment = run_environment(home, home, root, env)[0] | queue_environment(home, {})
    environment["AIRFLOW__DAGWRIGHT__STORE_URL"] = str(home / "store")
    # An Airflow that is imported already has read the user's airflow.cfg, which only a variable overrides.
    environment |= _OWN_BACKENDS
    environment["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC"] = f"sqlite+aiosqlite:///{database}"
    environment["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"] = json.dumps([LOCAL_BUNDLE])
    environment["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH"] = str(home / "bundles")
    with mock.patch.dict(os.environ, environment, clear=True), ExitStack() as undo:
        from airflow import settings

        from dagwright.compat import backends
        from dagwright.local.dag_test import create_database

        backends.set_aside(undo)
        if threading.current_thread() is threading.main_thread():  # Each task takes the signal over.
            undo.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        undo.callback(vars(settings).update, {name: each for name, each in vars(settings).items() if name in _GLOBALS})
        settings.configure_vars()
        settings.configure_orm()
        engine, sessions = vars(settings)["engine"], vars(settings)["Session"]
        if engine is None or engine.url.database != str(database):
            raise RuntimeError("Airflow's settings insist on another database than a temporary one. Nothing was run.")
        undo.callback(database.unlink, missing_ok=True)
        undo.callback(engine.dispose)
        undo.callback(sessions.remove)
        create_database(database, cache_home())
        if problems := apply_settings(project_folder(root)):
            raise LoadError(problems)
        yield


@functools.cache
def _homes() -> str:
    """They last as long as the process, because Airflow remembers the home in which it was imported."""
    folder = tempfile.mkdtemp(prefix="dagwright-testing-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
