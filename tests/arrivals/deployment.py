"""Many DAGs with the real recorder, scanner and dispatcher. Airflow's tables are in memory, and the clock is set."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from itertools import count

from airflow.serialization.encoders import encode_timetable

from dagwright.arrivals import outcomes
from dagwright.arrivals.config import ArrivalConfig, digest
from dagwright.arrivals.dispatcher import ConfRefused, Dispatcher
from dagwright.arrivals.partitions import Grid
from dagwright.arrivals.recorder import Recorder
from dagwright.arrivals.report import PollReport
from dagwright.arrivals.scanner import Scanner, sources_of
from dagwright.arrivals.sources import Source, SourceState
from dagwright.arrivals.spans import NEVER, Spans
from dagwright.arrivals.state import SHARED_ASSET, PartitionRequest, RequestQueue, read_requests, state_asset
from dagwright.compat.run_tables import DagEdition, RunRow, StoredSchedule
from tests.arrivals.world import at

HOURLY, DAILY, MONTHLY = "0 * * * *", "0 0 * * *", "0 0 1 * *"
ARRIVAL = "dagwright.arrivals.timetable.ArrivalTimetable"
ACTIVE = ("queued", "running")


def moment(instant):
    return datetime.fromtimestamp(instant, timezone.utc)


@dataclass(eq=False)
class Run:
    dag_id: str
    run_id: str
    logical_date: datetime
    conf: dict = field(default_factory=dict)
    run_type: str = "operator_triggered"
    state: str = "queued"
    began: float = float("inf")
    end_date: datetime | None = None
    updated_at: float = 0

    @property
    def second(self):
        return int(self.logical_date.timestamp())


class Files(Source):
    """A number for each partition that has come, which a correction raises."""

    has_files = True

    def __init__(self, versions):
        self.versions = versions

    def reader(self, partitions, now):
        return lambda partition: (
            SourceState("ready", fingerprint=str(self.versions[partition.begins]), files=["file"])
            if partition.begins in self.versions
            else SourceState("absent", "no file")
        )


class Deployment:
    def __init__(self, now="2026-12-01"):
        self.now = at(now)
        self.schedules, self.configs, self.files, self.runs = {}, {}, {}, {}
        self.paused = set()
        # Text and a stamp, by asset and key.
        self.stored, self.notes = {}, {}
        self.made, self.late, self.alarms = [], [], []
        self.lines = {}
        self.numbers = count(1)
        self.crash_point = lambda: None
        self.refuses = lambda conf: False
        # A custom state backend has none.
        self.has_transactions = True
        self.recorder = self.new_recorder()

    def arrival(self, dag_id, cron=DAILY, zone="UTC", start="2026-03-01", end="2026-03-04", after=(), **keys):
        """It has files unless it comes after other DAGs. `end` is exclusive."""
        grid = Grid(cron, zone)
        begins, ends = (grid.instants(datetime.fromisoformat(each))[0] for each in (start, end))
        keys = {"paths": () if after else ("file",), "rerun": True, "after": tuple(after)} | keys
        self.configs[dag_id] = ArrivalConfig(cron, zone, grid.floor(begins), grid.ceil(ends), **keys)
        self.files.setdefault(dag_id, {})
        self.runs.setdefault(dag_id, [])
        self.edit(dag_id)

    def edit(self, dag_id, **keys):
        config = self.configs[dag_id] = replace(self.configs[dag_id], **keys)
        self.schedules[dag_id] = StoredSchedule({"__type": ARRIVAL, "__var": config.dump()}, config.zone, None, None)

    def timed(self, dag_id, timetable, zone="UTC", start=None, end=None):
        self.schedules[dag_id] = StoredSchedule(encode_timetable(timetable), zone, start, end)
        self.runs.setdefault(dag_id, [])

    def partitions(self, dag_id):
        config = self.configs[dag_id]
        return list(config.grid.between(config.begins, config.ends))

    def partition(self, dag_id, key):
        return next(each for each in self.partitions(dag_id) if each.key.startswith(key))

    def land(self, dag_id, *keys):
        """All partitions whose keys begin so, or all."""
        for each in self.partitions(dag_id):
            if each.key.startswith(keys or ""):
                self.files[dag_id][each.begins] = next(self.numbers)

    def ask(self, action, dag_id, partition, **keys):
        partition = self.partition(dag_id, partition) if isinstance(partition, str) else partition
        store = Controller(self, dag_id)
        requests = read_requests(store.get("requests"))
        if action == "skip":
            keys["excused"] = Spans.of([(partition.begins, partition.ends)])
        request = PartitionRequest(len(requests) + 1, action, partition.begins, partition.ends, **keys)
        self.stored[state_asset(dag_id), "requests"] = self.row(RequestQueue([*requests, request]).dump())

    def row(self, value):
        return json.dumps(value), str(next(self.numbers))

    def add_run(self, dag_id, instant, run_type="scheduled", state="queued"):
        instant = at(instant) if isinstance(instant, str) else instant
        self.runs[dag_id].append(run := Run(dag_id, f"{run_type}__{instant}", moment(instant), run_type=run_type))
        self.set_state(run, state)
        return run

    def run_of(self, dag_id, key):
        return [run for run in self.runs[dag_id] if run.run_id.startswith(f"arrival__{key}")][-1]

    def set_state(self, run, state):
        """As Airflow does it, with the listener."""
        self.now += 0.01
        if state in ACTIVE:
            run.began, run.end_date = self.now if state == "running" else float("inf"), None
        elif run.state in ACTIVE:
            run.began, run.end_date = min(run.began, self.now), moment(self.now)
        run.state, run.updated_at = state, self.now
        if state not in ACTIVE:
            self.notes[f"ended/{next(self.numbers)}"] = outcomes.Run.of(RunRow.of(run)).dump()

    def active(self):
        return [run for runs in self.runs.values() for run in runs if run.state in ACTIVE]

    def new_recorder(self):
        @contextmanager
        def transaction():
            tables = Tables(self)
            yield tables
            if tables.is_locked:
                self.crash_point()
                self.stored |= tables.written
                for key in tables.deleted:
                    del self.notes[key]
                self.crash_point()

        return Recorder(transaction, lambda: self.now)

    def read_state(self, dag_id, key):
        return Controller(self, dag_id).get(key)

    def scanner(self, dag_id):
        config = self.configs[dag_id]
        others = sources_of(replace(config, paths=()), "", None, None, dag_id, self.read_state)
        return Scanner(config, [Files(self.files[dag_id])] * bool(config.paths) + others, None, lambda: self.now)

    def wake(self, dag_id):
        """One waking of a controller's task."""
        airflow = Controller(self, dag_id)
        dispatcher = Dispatcher(self.scanner(dag_id), airflow, airflow, self.late.append)
        findings = dispatcher.catch_up()
        report = PollReport.of(findings, self.configs[dag_id], dispatcher.cursor, self.now, None, dispatcher.paused)
        airflow.set("report", report.dump())
        self.lines[dag_id] = report.lines
        self.alarms += dispatcher.alarms

    def poll(self, seconds=5):
        """All controllers do what they can, and no run moves. Returns the new runs."""
        before = len(self.made)
        for _ in range(2):
            self.now += seconds / 2
            for dag_id in self.configs:
                self.recorder.step()
                self.wake(dag_id)
        return [f"{run.dag_id} {run.run_id.removeprefix('arrival__')}" for run in self.made[before:]]

    def settle(self):
        """Until nothing is left to do, with all runs succeeding. Returns the new runs."""
        made = []
        while True:
            for run in self.active():
                self.set_state(run, "success")
            made += (new := self.poll())
            if not new:
                return made

    def why(self, dag_id):
        return [line.partition(": ")[2] for line in self.lines[dag_id]]


class Controller:
    """What one DAG's controller gets of Airflow: its state store and its runs."""

    def __init__(self, deployment, dag_id):
        self.deployment = deployment
        self.dag_id = dag_id

    def get(self, key):
        row = self.deployment.stored.get((state_asset(self.dag_id), key))
        return row and json.loads(row[0])

    def set(self, key, value):
        self.deployment.crash_point()
        self.deployment.stored[state_asset(self.dag_id), key] = self.deployment.row(value)
        self.deployment.crash_point()

    def is_paused(self):
        return self.dag_id in self.deployment.paused

    def create(self, run_id, logical_date, run_after, conf):
        runs = self.deployment.runs[self.dag_id]
        self.deployment.crash_point()
        if self.deployment.refuses(conf):
            raise ConfRefused("Invalid input for param")
        if any(run.run_id == run_id or run.logical_date == logical_date for run in runs):
            return False
        runs.append(run := Run(self.dag_id, run_id, logical_date, conf, updated_at=self.deployment.now))
        self.deployment.made.append(run)
        self.deployment.crash_point()
        return True

    def exists(self, run_id):
        return any(run.run_id == run_id for run in self.deployment.runs[self.dag_id])

    def _last(self, second):
        runs = (run for run in self.deployment.runs[self.dag_id] if run.second == second)
        return max(runs, key=lambda run: run.logical_date, default=None)

    def has_failed(self, logical_date):
        return self._last(int(logical_date.timestamp())).state == "failed"

    def began(self, instant):
        return self._last(instant).began

    def active_in_second(self, instant):
        run = self._last(instant)
        return run.run_id if run and run.state in ACTIVE else None


class Tables:
    """One transaction of the recorder. An asset's id is its name."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.written, self.deleted = {}, []
        self.is_locked = False

    def editions(self, *, timetable_type="", dag_ids=()):
        return {
            dag_id: DagEdition(dag_id in self.deployment.paused, digest(schedule))
            for dag_id, schedule in self.deployment.schedules.items()
            if dag_id in dag_ids or schedule.timetable["__type"] == timetable_type
        }

    def schedules(self, dag_ids):
        return {dag_id: self.deployment.schedules[dag_id] for dag_id in dag_ids}

    def active_assets(self, names):
        return {name: name for name in names}

    def _row(self, name, key):
        return self.written.get((name, key)) or self.deployment.stored.get((name, key))

    def asset_states(self, assets, keys):
        return {name: {key: json.loads(row[0]) for key in keys if (row := self._row(name, key))} for name in assets}

    def stamps(self, assets, keys):
        return {(name, key): row[1] for name in assets for key in keys if (row := self._row(name, key))}

    def set_asset_state(self, name, key, value):
        assert self.is_locked
        self.deployment.crash_point()
        store = self.written if self.deployment.has_transactions else self.deployment.stored
        store[name, key] = self.deployment.row(value)

    def active_digests(self, dag_ids):
        return {
            each: str([run.run_id for run in self.deployment.runs[each] if run.state in ACTIVE]) for each in dag_ids
        }

    def _runs(self, dag_id, is_wanted):
        return [RunRow.of(run) for run in self.deployment.runs[dag_id] if is_wanted(run)]

    def active_runs(self, dag_id):
        return self._runs(dag_id, lambda run: run.state in ACTIVE)

    def runs_updated_since(self, dag_id, instant, low, high):
        return self._runs(dag_id, lambda run: run.updated_at >= instant and (low or 0) <= run.second < (high or NEVER))

    def second_after_runs(self, dag_id, low, count):
        seconds = sorted(run.second for run in self.deployment.runs[dag_id] if run.second >= (low or 0))
        return next(iter(seconds[count:]), None)

    def runs_in_seconds(self, dag_id, seconds):
        return self._runs(dag_id, lambda run: run.second in seconds)

    def queue_by_logical_date(self, dag_id, prefix):
        pass

    def lock(self, name):
        assert name == SHARED_ASSET
        self.is_locked = True

    def notes(self, name, prefix):
        return dict(self.deployment.notes)

    def delete_notes(self, name, keys):
        self.deleted += keys
