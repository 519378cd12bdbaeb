import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg2

from tests.support.processes import free_port, spawn, wait_for


class Postgres:
    """A throwaway server. User `postgres` needs no password."""

    def __enter__(self):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.folder = Path(tempfile.mkdtemp(prefix="dagwright-postgres-"))
        self.port = free_port()
        self._numbers = itertools.count()
        # PostgreSQL refuses to run as root.
        account = {"user": "nobody", "cwd": self.folder} if os.geteuid() == 0 else {}
        if account:
            shutil.chown(self.folder, "nobody")
        data = self.folder / "data"
        subprocess.run(
            [initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"],
            check=True,
            capture_output=True,
            **account,
        )
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_connections=300"]
        command = [Path(initdb).with_name("postgres"), "-D", data, "-p", self.port]
        self.process = spawn([*command, *(f"--{each}" for each in settings)], self.folder / "log", **account)
        wait_for(self._answers, "PostgreSQL")
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        """Return the URL of a new, empty database."""
        name = f"db{next(self._numbers)}"
        connection = psycopg2.connect(self.url())
        connection.autocommit = True
        connection.cursor().execute(f"create database {name}")
        connection.close()
        return self.url(name)

    def _answers(self):
        try:
            psycopg2.connect(self.url()).close()
        except psycopg2.OperationalError:
            return False
        return True
