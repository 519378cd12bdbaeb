"""A local Airflow's home, services and settings, which keep it away from the user's real one. Imports no Airflow."""

import fcntl
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import quote

from dagwright.language.parse.discovery import import_folders, project_folder
from dagwright.language.parse.environments import VARIABLE

NO_IMPORT_LIMIT = {"AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0"}
"""A command waits for a slow load, such as dbt's first parse of a project. The limit is there for a deployment."""

_REAL_INSTALLATION = (
    "AIRFLOW_CONFIG",
    "_AIRFLOW_",
    *(
        f"AIRFLOW__{section}"
        for section in (
            "API",
            "CORE__AUTH_MANAGER",
            "CORE__EXECUT",
            "CORE__SQL_ALCHEMY",
            "CORE__UNIT_TEST_MODE",
            "CORE__XCOM_BACKEND",
            "DAG_PROCESSOR__",
            "DATABASE__",
            "EMAIL__",
            "LOGGING__",
            "METRICS__",
            "OPENLINEAGE__",
            "SENTRY__",
            "STATE_STORE__",
            "TRACES__",
            "WEBSERVER__",
            "WORKERS__STATE_STORE_",
        )
    ),
)


def dev_home(project: Path) -> Path:
    return project / ".dagwright" / "airflow"


def kept_home(project: Path, env: str | None) -> Path:
    """For `run --keep`. One environment's results are not another's, and a database fits one Airflow."""
    environment = env or os.environ.get(VARIABLE, "").strip()
    return project / ".dagwright" / "run" / "-".join(filter(None, [airflow_version(), quote(environment, safe="")]))


class HomeError(Exception):
    pass


@contextmanager
def private_home(home: Path) -> Iterator[Path]:
    """A home inside the project, which git ignores, only this user can enter, and one command at a time uses."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        home.chmod(0o700)
        (home / ".gitignore").write_text("*\n", encoding="utf-8")
        lock = (home / "lock").open("w")
    except OSError as error:
        raise HomeError(f"Cannot write {error.filename}: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HomeError(f"The command is already running for this project, and uses {home}.") from None
        yield home


def find_dev_home(folder: Path) -> Path | None:
    homes = (dev_home(each) for each in (folder, *folder.parents))
    return next((home for home in homes if (home / "airflow.db").is_file()), None)


def isolated_environment(home: Path) -> dict[str, str]:
    """Connections, variables and the secrets backend carry over. What says where Airflow keeps things does not."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_REAL_INSTALLATION)}
    return kept | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(home / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home / 'airflow.db'}",
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "false",
        "AIRFLOW__OPENLINEAGE__DISABLED": "true",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        "PYTHONUNBUFFERED": "1",
    }


def project_environment(home: Path, root: Path, env: str | None = None) -> dict[str, str]:
    plugins = {"AIRFLOW__CORE__PLUGINS_FOLDER": str(project_folder(root) / "plugins")}
    return isolated_environment(home) | plugins | ({VARIABLE: env} if env else {})


def with_import_path(environment: dict[str, str], root: Path) -> dict[str, str]:
    """For processes that import the project's code without loading its YAML."""
    paths = [*filter(None, [environment.get("PYTHONPATH")]), *map(str, import_folders(root))]
    return environment | {"PYTHONPATH": os.pathsep.join(paths)}


HOST = "127.0.0.1"
USER = "admin"
PASSWORDS_FILE = "passwords.json"

# Without --skip-serve-logs, two of them would listen on every interface.
SERVICES = {
    "api-server": ["--host", HOST],
    "dag-processor": [],
    "triggerer": ["--skip-serve-logs"],
    "scheduler": ["--skip-serve-logs"],
}
LOCAL_BUNDLE = {"name": "dags-folder", "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {}}
HEALTH_PATH = "/api/v2/monitor/health"
IMPORTER_SETTING = "AIRFLOW__DAG_PROCESSOR__DAG_IMPORTER_CONFIGS"
IMPORTERS = json.dumps(["dagwright.YamlImporter"])


def airflow_version() -> str:
    return next(each.version for name in ("apache-airflow", "apache-airflow-core") for each in distributions(name=name))


def is_at_least(major: int, minor: int) -> bool:
    return [int(part) for part in airflow_version().split(".")[:2]] >= [major, minor]


def has_importers() -> bool:
    return is_at_least(3, 4)


def is_healthy(report: dict[str, dict[str, object]]) -> bool:
    return all(report.get(name, {}).get("status") == "healthy" for name in ("scheduler", "triggerer", "dag_processor"))


def server_settings(home: Path, dags: Path, port: int, has_loader: bool) -> dict[str, str]:
    url = f"http://{HOST}:{port}"
    bundles = [LOCAL_BUNDLE]
    importer = {IMPORTER_SETTING: IMPORTERS} if has_importers() and not has_loader else {}
    if not (has_loader or importer):
        bundles.append({"name": "yaml", "classpath": "dagwright.YamlBundle", "kwargs": {"refresh_interval": 1}})
    settings = {
        "API__BASE_URL": url,
        "API__PORT": port,
        "API__WORKERS": 1,
        "CORE__DAGS_FOLDER": dags,
        "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": 0,
        "CORE__PARALLELISM": 4,
        # Loopback alone would let in this machine's other users, and any web page that its browser shows.
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": False,
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": home / PASSWORDS_FILE,
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": 1,
        "DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
        "DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": home / "bundles",
        "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 3,
        "DAG_PROCESSOR__REFRESH_INTERVAL": 2,
        "DAG_PROCESSOR__STALE_DAG_THRESHOLD": 8,
        "SCHEDULER__ENABLE_HEALTH_CHECK": False,
        "SCHEDULER__PARSING_CLEANUP_INTERVAL": 2,
    }
    return {f"AIRFLOW__{name}": str(value) for name, value in settings.items()} | importer
