"""The listener and the recorder on Airflow's own tables. The tests play the scheduler and the controllers."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace
from unittest.mock import Mock

import pendulum
import pluggy
import pytest
from airflow.listeners import hookimpl
from airflow.listeners.spec import dagrun as hooks
from airflow.models.asset import AssetActive, AssetModel
from airflow.models.asset_state_store import AssetStateStoreModel as Row
from airflow.models.dag import DagModel
from airflow.models.dag_version import DagVersion
from airflow.models.dagbundle import DagBundleModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.db_cleanup import run_cleanup
from sqlalchemy import delete, func, insert, select, update

from dagwright.arrivals import listener
from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.outcomes import Outcomes
from dagwright.arrivals.recorder import Recorder
from dagwright.arrivals.sources.dags import Upstreams
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.state import SHARED_ASSET, Cursor, state_asset
from dagwright.compat.run_tables import DatabaseError, run_tables
from tests.arrivals.deployment import ARRIVAL, DAILY, moment
from tests.arrivals.world import DAY, at
from tests.offload.database import Database
from tests.support.mariadb import MariaDB

BEGINS, DAYS = at("2026-03-01"), 12
SERVERS = [pytest.param(each, marks=pytest.mark.long) for each in ("postgres", "mariadb")]
on_any_database = pytest.mark.parametrize("airflow", ["sqlite", *SERVERS], indirect=True)


def days(*numbers):
    return Spans.of((BEGINS + each * DAY, BEGINS + (each + 1) * DAY) for each in numbers)


class Airflow:
    """`down` comes after `up`, whose partitions all have a running run."""

    def __init__(self, database):
        self.database, self.assets = database, {}
        self.listeners = pluggy.PluginManager("airflow")
        self.listeners.add_hookspecs(hooks)
        self.listeners.register(listener)
        for name in (SHARED_ASSET, state_asset("up"), state_asset("down")):
            self.assets[name] = self.insert(AssetModel, name=name, uri=name, group="", extra={})
            self.insert(AssetActive, name=name, uri=name)
        self.insert(DagBundleModel, name="dags")
        config = ArrivalConfig(DAILY, "UTC", BEGINS, BEGINS + DAYS * DAY, rerun=True)
        self.add_dag("up", config)
        self.add_dag("down", replace(config, after=("up",)))
        for day in range(DAYS):
            date = moment(BEGINS + day * DAY)
            names = {"dag_id": "up", "run_id": f"arrival__{day}", "run_type": "manual", "log_template_id": None}
            self.insert(DagRun, state="running", logical_date=date, run_after=date, start_date=date, **names)
        with run_tables() as tables:
            cursor = Cursor(DAILY, "UTC", closed=days(*range(DAYS)))
            tables.set_asset_state(self.assets[state_asset("up")], "cursor", cursor.dump())
        self.recorder = Recorder()
        self.recorder.step()

    def insert(self, model, **values):
        return self.database.sql(insert(model.__table__).values(**values)).inserted_primary_key[0]

    def add_dag(self, dag_id, config):
        limits = {"max_active_tasks": 1, "max_consecutive_failed_dag_runs": 0, "has_task_concurrency_limits": False}
        self.insert(DagModel, dag_id=dag_id, bundle_name="dags", timetable_type=ARRIVAL, is_stale=False, **limits)
        version = self.insert(DagVersion, dag_id=dag_id, version_number=1)
        dag = {"timetable": {"__type": ARRIVAL, "__var": config.dump()}, "timezone": "UTC", "tasks": []}
        self.insert(SerializedDagModel, dag_id=dag_id, dag_version_id=version, dag_hash="", data={"dag": dag})

    def set_state(self, day, state, dag=None, commit=True):
        with self.database.session() as session:
            run = session.scalars(select(DagRun).filter_by(run_id=f"arrival__{day}")).one()
            run.dag, run.state = dag, state
            if state != "queued":
                with suppress(ZeroDivisionError):
                    getattr(self.listeners.hook, f"on_dag_run_{state}")(dag_run=run, msg="")
            if not commit:
                session.rollback()

    def run_after(self, day):
        return self.database.sql(select(DagRun.run_after).filter_by(run_id=f"arrival__{day}"))[0][0]

    def stored(self, dag_id, key):
        name = state_asset(dag_id)
        with run_tables() as tables:
            return tables.asset_states({name: self.assets[name]}, [key])[name][key]

    def holds(self):
        self.recorder.step()
        holds = Upstreams.load(self.stored("down", "upstreams")).dags["up"].holds
        return {hold: spans for hold, spans in holds.items() if spans}

    def notes(self):
        return [json.loads(text) for (text,) in self.database.sql(select(Row.value).where(Row.key.like("ended/%")))]


@pytest.fixture
def airflow(request, tmp_path, monkeypatch):
    with ExitStack() as stack:
        match getattr(request, "param", "sqlite"):
            case "postgres":
                url = request.getfixturevalue("postgres").create_database()
            case "mariadb":
                url = stack.enter_context(MariaDB()).url
            case _:
                url = f"sqlite:///{tmp_path}/airflow.db"
        database = stack.enter_context(Database(url, monkeypatch))
        monkeypatch.setattr("dagwright.compat.run_tables.create_session", database.session)
        yield Airflow(database)


@on_any_database
def test_a_note_stands_or_falls_with_its_runs_transaction(airflow):
    airflow.set_state(0, "success", commit=False)
    assert (airflow.notes(), airflow.holds()) == ([], {"running": days(*range(DAYS))})


# Airflow's own statement for this has a date that MySQL takes and MariaDB does not.
@pytest.mark.parametrize("airflow", ["sqlite", SERVERS[0]], indirect=True)
def test_outcomes_outlive_airflows_db_clean_even_before_they_are_recorded(airflow):
    for day in range(DAYS):
        airflow.set_state(day, "failed" if day == 3 else "success")
    tomorrow = pendulum.now("UTC").add(days=1)
    # By that date, the DAGs themselves would count as gone.
    airflow.database.sql(update(DagModel.__table__).values(last_parsed_time=tomorrow))
    with airflow.database.session() as session:
        run_cleanup(clean_before_timestamp=tomorrow, confirm=False, error_on_cleanup_failure=True, session=session)
    assert airflow.database.sql(select(func.count(DagRun.id))) == [(0,)]
    assert (airflow.holds(), airflow.notes()) == ({"failed": days(3)}, [])
    airflow.recorder = Recorder()
    assert airflow.holds() == {"failed": days(3)}


@pytest.mark.parametrize("airflow", SERVERS, indirect=True)
def test_two_recorders_record_each_success_once(airflow):
    with run_tables() as tables:
        cursor = Cursor(DAILY, "UTC", seen={"up": 0})
        tables.set_asset_state(airflow.assets[state_asset("down")], "cursor", cursor.dump())
    both = threading.Barrier(2)

    def step(recorder):
        both.wait()
        recorder.step()

    recorders = [airflow.recorder, Recorder()]
    with ThreadPoolExecutor(2) as threads:
        for day in range(DAYS):
            airflow.set_state(day, "success")
            if day % 2:  # As on a new database.
                airflow.database.sql(delete(Row.__table__).where(Row.key == "lock"))
            list(threads.map(step, recorders))
    assert airflow.holds() == {}
    successes = Outcomes.load(airflow.stored("up", "outcomes")).successes
    assert [each.spans for each in successes] == [days(day) for day in range(DAYS)]


@on_any_database
def test_changes_by_sql_are_found_a_few_runs_at_a_time(airflow, monkeypatch):
    monkeypatch.setattr("dagwright.arrivals.recorder._COMPARED_AT_ONCE", 5)
    for day in range(DAYS):
        airflow.set_state(day, "success")
    now = time.time()
    airflow.recorder = Recorder(clock=lambda: now)
    assert airflow.holds() == {}
    # The first day's turn has passed when it changes.
    for changed, failed in [((4, 5, 11), [4]), ((0,), [4, 5]), ((), [4, 5, 11]), ((), [0, 4, 5, 11])]:
        runs = update(DagRun.__table__).where(DagRun.run_id.in_([f"arrival__{day}" for day in changed]))
        airflow.database.sql(runs.values(state="failed", updated_at=moment(now + 1)))
        now += 3601
        assert airflow.holds() == {"failed": days(*failed)}


def test_a_listener_that_raises_does_not_hide_a_mark(airflow):
    class Broken:
        @hookimpl
        def on_dag_run_failed(self, dag_run, msg):
            raise ZeroDivisionError

    airflow.listeners.register(Broken())
    airflow.set_state(0, "success")
    airflow.recorder.step()
    airflow.set_state(0, "failed")
    assert airflow.holds()["failed"] == days(0)


@on_any_database
def test_only_a_failed_run_has_todays_run_after(airflow):
    for day in (0, 1):
        airflow.set_state(day, "failed")
        assert airflow.run_after(day) > datetime.now(timezone.utc) - timedelta(hours=1)
    airflow.recorder.step()
    airflow.set_state(0, "success")
    airflow.set_state(1, "queued")
    airflow.set_state(2, "failed", SimpleNamespace(max_consecutive_failed_dag_runs=2))
    airflow.recorder.step()
    assert [airflow.run_after(day) for day in range(3)] == [moment(BEGINS + day * DAY) for day in range(3)]


@pytest.mark.parametrize("failing", ["get", "set"])
def test_an_outage_of_a_custom_backend_loses_no_outcome(airflow, monkeypatch, failing):
    values = {(asset, key): text for asset, key, text in airflow.database.sql(select(Row.asset_id, Row.key, Row.value))}
    outage = [failing]

    def check(method, key):
        if method in outage and key.startswith("outcomes/"):
            raise ConnectionError

    backend = Mock()
    backend.get = lambda scope, key, session: check("get", key) or values.get((scope.asset_id, key))
    backend.set = lambda scope, key, text, session: check("set", key) or values.update({(scope.asset_id, key): text})
    for module in ("database", "run_tables"):
        monkeypatch.setattr(f"dagwright.compat.{module}.get_state_backend", lambda: backend)
    airflow.set_state(0, "success")
    airflow.database.sql("delete from dag_run where state = 'success'")
    with pytest.raises((DatabaseError, ConnectionError)):
        airflow.recorder.step()
    outage.clear()
    assert airflow.holds() == {"running": days(*range(1, DAYS))}
