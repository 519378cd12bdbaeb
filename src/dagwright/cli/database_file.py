"""Whether Airflow's metadata database is a SQLite file that does not exist. Connecting would create an empty one."""

from __future__ import annotations

from pathlib import Path

from airflow.configuration import conf
from sqlalchemy.engine import make_url


def is_database_missing() -> bool:
    url = make_url(conf.get_mandatory_value("database", "sql_alchemy_conn"))
    return url.get_backend_name() == "sqlite" and not Path(url.database or "").exists()
