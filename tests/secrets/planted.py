"""Marked secrets, a project that uses them by every route, and a search for them."""

import base64
import binascii
import contextlib
import re
import threading
import zlib

import psutil

_MARK = re.compile(r"Planted7([a-z]+)7")


def secret(route):
    """Its end is spelled differently in JSON, in URLs and by Python."""
    return f'Planted7{route}7/"é'


ENVIRONMENT = {
    "MAPS_API_KEY": secret("environment"),
    "DB_PASS": secret("dbtenv"),
    "DSN": secret("dbtvars"),
    "SHOP_TOKEN": secret("printed"),
}
FILES = {
    "include/leaky.py": """
import os
from include.jobs import worker

@worker.job
def repeat(**data):
    return " ".join(map(str, data.values()))

@worker.job
def refuse(**data):
    raise ValueError(f"Refused {' '.join(map(str, data.values()))} or {data!r} for {os.environ.get('WORKER_TOKEN')}")
""",
    "include/calls.py": """
def with_variable(var):
    return {"note": var["value"].get("report_password")}

def show(**arguments):
    print(arguments)
""",
    "dags/jobs.yml": f"""
jobs:
  tasks:
    environment: {{offload: refuse, data: {{note: $MAPS_API_KEY}}}}
    literal: {{offload: refuse, data: {{api_key: '{secret("literal")}'}}}}
    text: {{offload: refuse, data: '{{"db_pass": "Planted7text7"}}'}}
    callable: {{offload: refuse, python_callable: include.calls.with_variable}}
    templates:
      offload: refuse
      data: {{a: "{{{{ var.value.report_password }}}}", b: "{{{{ conn.warehouse.password }}}}"}}
    our_name: {{offload: refuse, data: {{note: "{{{{ var.value.db_pass }}}}"}}}}
    result: {{offload: repeat, data: {{token: '{secret("result")}'}}}}
    printed:
      operator: airflow.providers.standard.operators.python.PythonOperator
      python_callable: include.calls.show
      op_kwargs: {{note: $SHOP_TOKEN, url: "postgresql://me:Planted7url7@db"}}
""",
    "dags/models.yml": """
models:
  tasks:
    - task_id: warehouse
      dbt: ../postgres
      conn_id: warehouse
      env: {NOTE: $DB_PASS}
      vars: {note: $DSN}
""",
    "dags/broken.yml": f"""
broken:
  tasks:
    job: {{offload: refuse, data: {{api_key: '{secret("mistake")}'}}, retrys: 3}}
""",
    "postgres/dbt_project.yml": "name: postgres_shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}",
    "postgres/models/refused.sql": """select '{{ var("note") }} {{ env_var("NOTE") }}'::int as number""",
}


def routes_in(text):
    """Also inside base64, compressed or not."""
    found = set(_MARK.findall(text))
    for token in re.findall(r"[\w+/-]{24,}", text, re.ASCII):
        with contextlib.suppress(binascii.Error):
            raw = base64.urlsafe_b64decode(token + "==")
            with contextlib.suppress(zlib.error):
                raw = zlib.decompress(raw)
            found.update(_MARK.findall(raw.decode("latin-1")))
    return found


class Search:
    """Collects `(place, route)`. While entered, it watches what lasts only as long as a task does."""

    def __init__(self, cluster):
        self.found, self.commands = set(), set()
        self._cluster = cluster
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()

    def text(self, place, text):
        self.found |= {(place, route) for route in routes_in(text)}

    def tables(self, *names):
        every = "select tablename from pg_tables where schemaname = 'public'"
        for name in names or [name for (name,) in self._cluster.sql(every)]:
            self.text(
                f"table {name}", "\n".join(row for (row,) in self._cluster.sql(f'select t::text from "{name}" t'))
            )

    def _watch(self):
        while not self._ended.wait(0.5):
            self.tables("trigger", "task_instance", "asset_state_store", "callback")
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    self.commands.add(command := " ".join(process.cmdline()))
                    self.text("arguments", command)
