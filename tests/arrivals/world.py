"""The real scanner and dispatcher on real files, with Airflow's store and runs in memory, and a clock to set."""

import json
from dataclasses import dataclass, replace
from datetime import datetime, timezone

import fsspec

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.dispatcher import Dispatcher
from dagwright.arrivals.messages import Wakeup
from dagwright.arrivals.report import PollReport
from dagwright.arrivals.scanner import Scanner, sources_of
from dagwright.arrivals.state import PartitionRequest, RequestQueue, read_requests

DAY = 86400


def at(text):
    moment = datetime.fromisoformat(text)
    return int((moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).timestamp())


def march(*days):
    return [f"2026-03-{day:02}" for day in days]


class Crash(BaseException):
    pass


@dataclass
class Run:
    run_id: str
    logical_date: datetime
    conf: dict
    state: str = "success"


class World:
    dag_id = "orders"

    def __init__(self, folder, now="2026-03-10T12:00", condition=None, **config):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.now = at(now)
        self.condition = condition
        self.config = ArrivalConfig(
            "0 0 * * *", "UTC", at("2026-03-01"), paths=("{{ ds }}.csv",), condition=condition and "ready"
        )
        self.edit(**config)
        self.stored = {}
        self.runs = {}
        self.made = []
        self.late = []
        self.paused = False
        self.on_run = lambda run: None
        self.crash_point = lambda: None
        self.connect = lambda scheme, _: fsspec.filesystem(scheme)
        self.scan = None

    def edit(self, **config):
        self.config = replace(self.config, **config)

    def land(self, *names, text="data"):
        for name in names:
            path = self.folder / (name if "." in name or "/" in name else f"{name}.csv")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def ask(self, action, first, last=None):
        requests = read_requests(self.stored.get("requests"))
        request = PartitionRequest(len(requests) + 1, action, at(first), at(last or first) + DAY)
        self.stored["requests"] = RequestQueue([*requests, request]).dump()

    def scanner(self):
        sources = sources_of(self.config, str(self.folder), self.connect, self.condition)
        return Scanner(self.config, sources, self.scan, lambda: self.now)

    def take_state(self, scanner):
        """As it comes out of Airflow's database."""
        self.scan = Wakeup.load(json.loads(json.dumps(Wakeup(0, "", scanner.state()).dump()))).scan

    def step(self):
        """One waking of the task, as a new process. Returns the new runs' ids without their prefix."""
        before = len(self.made)
        scanner = self.scanner()
        self.dispatcher = Dispatcher(scanner, self, self, self.on_late)
        self.findings = self.dispatcher.catch_up()
        self.take_state(scanner)
        return [run.run_id.removeprefix("arrival__") for run in self.made[before:]]

    @property
    def reasons(self):
        return {each.partition.key: each.reason for each in self.findings.waiting}

    @property
    def summary(self):
        return PollReport.of(self.findings, self.config, self.dispatcher.cursor, self.now, None, self.paused).lines

    def on_late(self, late):
        self.crash_point()
        self.late.append((late.key, late.missed))

    def get(self, key):
        return self.stored.get(key)

    def set(self, key, value):
        self.crash_point()
        self.stored[key] = json.loads(json.dumps(value))
        self.crash_point()

    def is_paused(self):
        return self.paused

    def create(self, run_id, logical_date, run_after, conf):
        self.crash_point()
        if logical_date in self.runs or self.exists(run_id):
            return False
        run = self.runs[logical_date] = Run(run_id, logical_date, conf)
        self.made.append(run)
        self.on_run(run)
        self.crash_point()
        return True

    def exists(self, run_id):
        return any(run.run_id == run_id for run in self.runs.values())

    def began(self, instant):
        return self.now

    def has_failed(self, logical_date):
        return self.runs[logical_date].state == "failed"

    def active_in_second(self, instant):
        runs = [run for date, run in sorted(self.runs.items()) if int(date.timestamp()) == instant]
        return runs[-1].run_id if runs and runs[-1].state == "running" else None
