"""The servers that make a whole Airflow, and the settings that keep them on loopback. Imports no Airflow."""

from __future__ import annotations

import json
from importlib.metadata import distributions
from pathlib import Path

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
    bundles = [
        {"name": "dags-folder", "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {}}
    ]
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
