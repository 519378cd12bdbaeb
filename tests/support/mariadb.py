import getpass
import shutil
import subprocess
import tempfile
from pathlib import Path

import pymysql

from tests.support.processes import free_port, is_listening, kill_tree, spawn, wait_for

# Airflow imports mysqlclient whatever the URL says, and that has no wheels for Linux.
_AS_MYSQLCLIENT = """
import sys
import pymysql

pymysql.install_as_MySQLdb()
sys.modules["MySQLdb.converters"] = pymysql.converters
pymysql.converters.DateTime2literal = pymysql.converters.escape_datetime
"""
# MariaDB lacks MySQL's `FOR UPDATE OF`, so Airflow locks no rows there. This has it lock those of all joined tables.
_WITH_ROW_LOCKS = """
import re
from sqlalchemy.dialects.mysql.base import MySQLCompiler, MySQLDialect

MySQLDialect.supports_for_update_of = property(lambda _: True, lambda *_: None)
clause = MySQLCompiler.for_update_clause
MySQLCompiler.for_update_clause = lambda *a, **k: re.sub(" OF .*?(?= NOWAIT| SKIP LOCKED|$)", "", clause(*a, **k))
"""


class MariaDB:
    """A throwaway server with one empty database, at `url`. Airflow needs `folder` on its PYTHONPATH."""

    def __init__(self, for_several_schedulers=False):
        self._module = _AS_MYSQLCLIENT + (_WITH_ROW_LOCKS if for_several_schedulers else "")

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="dagwright-mariadb-"))
        (self.folder / "MySQLdb.py").write_text(self._module)
        port = free_port()
        common = ["--no-defaults", f"--datadir={self.folder / 'data'}", f"--user={getpass.getuser()}"]
        install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        settings = [
            *("bind-address=127.0.0.1", f"port={port}", f"socket={self.folder / 'socket'}"),
            *("explicit-defaults-for-timestamp=1", "innodb-flush-log-at-trx-commit=0", "debug-no-sync"),
        ]
        server = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
        self.process = spawn([server, *common, *(f"--{each}" for each in settings)], self.folder / "log")
        wait_for(lambda: is_listening(port), "MariaDB")
        with pymysql.connect(host="127.0.0.1", port=port, user="root") as connection:
            connection.cursor().execute("create database airflow character set utf8mb4 collate utf8mb4_unicode_ci")
        self.url = f"mysql+pymysql://root@127.0.0.1:{port}/airflow"
        return self

    def __exit__(self, *_):
        kill_tree(self.process)
        shutil.rmtree(self.folder, ignore_errors=True)
