"""The night's DAGs, before and after the commit that is pushed. `project/` has their jobs and the dbt project.

orders  (S3, daily: a job, a Python task, dbt) ─┐
clicks  (a folder, by hours: many jobs, a job) ─┴─> daily ──> rolling (with the day before)
"""

import math
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import yaml

FIRST_DAY = datetime(2026, 1, 1)
DAYS = 4
# So many reruns of `clicks` are certain, and count towards the night's jobs.
_RERUNS = 8
_MOST_JOBS_A_RUN = 300
_PARTITION = "{{ ts_nodash }}"
_FILE = {"partition": _PARTITION, "file": "{{ dag_run.conf.files[0] }}"}


class Pipeline:
    """Partitions are named as by `ts_nodash`."""

    def __init__(self, jobs, rng):
        a_day = next((each for each in (2, 4, 8, 12) if jobs <= (DAYS * each + _RERUNS) * _MOST_JOBS_A_RUN), 24)
        self._hours = 24 // a_day
        self._order = rng.choice(["strict", "any"])
        self.jobs_a_run = math.ceil(jobs / (DAYS * a_day + _RERUNS))
        self.days = [f"{FIRST_DAY + timedelta(number):%Y%m%dT%H%M%S}" for number in range(DAYS)]
        self.hours = [f"{day[:9]}{hour:02}0000" for day in self.days for hour in range(0, 24, self._hours)]

    def write(self, folder, landing):
        """Only what version 0.1.0 has."""
        shutil.copytree(Path(__file__).with_name("project"), folder, dirs_exist_ok=True)
        self._dags = {"orders": self._orders(), "clicks": self._clicks(landing)}
        self._dump(folder)

    def edit(self, folder):
        """Adds the DAGs with `after`, moves dbt to the workers, and changes a model and a schedule."""
        self._dags["orders"]["tasks"][-1]["worker"] = "shop"
        self._dags["clicks"]["schedule"]["value"]["poll"] = 3
        for name, arrival in {"daily": {"after": ["orders", "clicks"]}, "rolling": {"after": "daily"}}.items():
            arrival |= {"lookback": "1 day"} if name == "rolling" else {"order": self._order}
            self._dags[name] = _dag(arrival, [_job("add_up", name, {"partition": _PARTITION})])
        self._dump(folder)
        model = folder / "dbt/models/sales.sql"
        model.write_text(model.read_text().replace("1 * value", "2 * value"))
        with (folder / "dags/jobs.py").open("a") as jobs:
            jobs.write('\n\nworker.dbt("shop", project_dir=Path(__file__).parents[1] / "dbt")\n')

    def _dump(self, folder):
        for name, dag in self._dags.items():
            (folder / f"dags/{name}.yml").write_text(yaml.safe_dump({name: dag}))

    def _orders(self):
        load = {"decorator": "airflow.sdk.task", "python_callable": "warehouse.load", "scored": "+score"}
        # Its process is killed on purpose, as well as by chance.
        dbt = {"dbt": "../dbt", "vars": {"partition": _PARTITION}, "build_args": {"retries": 5}}
        tasks = [
            _job("score", "score", _FILE),
            {"task_id": "load", **load},
            {"task_id": "warehouse", "dependencies": ["load"], **dbt},
        ]
        return _dag({"path": f"s3://shop/orders/{_PARTITION}.json", "order": "any", "on_change": "rerun"}, tasks)

    def _clicks(self, landing):
        arrival = {"path": f"{landing}/{_PARTITION}.json", "every": f"0 */{self._hours} * * *", "order": self._order}
        items = [{**_FILE, "number": number} for number in range(self.jobs_a_run)]
        # No kill or pause may fail a job that starts and ends in the triggerer, so these have no retry.
        count = {"task_id": "count", "offload": "count", "retries": 0, "expand": {"data": items}}
        tasks = [
            {**count, "partial": {"group": "{{ ti.id }}"}},
            {**_job("store", "store", _FILE), "dependencies": ["count"]},
        ]
        return _dag(arrival | {"settle": 0, "on_change": "rerun"}, tasks)


def _job(task_id, name, data):
    return {"task_id": task_id, "offload": name, "data": dict(data), "group": "{{ ti.id }}"}


def _dag(arrival, tasks):
    dates = {"start": FIRST_DAY.date(), "end": (FIRST_DAY + timedelta(DAYS - 1)).date()}
    return {
        "schedule": {"type": "arrival", "value": {**dates, "poll": 2, **arrival}},
        "max_active_runs": 4,
        "max_active_tasks": 1024,
        "default_args": {"retries": 2, "retry_delay": 2},
        "tasks": tasks,
    }
