"""The environment that keeps a local Airflow away from the user's real one."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from dagwright.language.parse.discovery import import_folders, project_folder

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


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dagwright"


def dev_home(project: Path) -> Path:
    return project / ".dagwright" / "airflow"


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


def project_environment(home: Path, root: Path) -> dict[str, str]:
    return isolated_environment(home) | {"AIRFLOW__CORE__PLUGINS_FOLDER": str(project_folder(root) / "plugins")}


def with_import_path(environment: dict[str, str], root: Path) -> dict[str, str]:
    """For processes that import the project's code without loading its YAML."""
    paths = [*filter(None, [environment.get("PYTHONPATH")]), *map(str, import_folders(root))]
    return environment | {"PYTHONPATH": os.pathsep.join(paths)}
