"""The keys, the DAGs that they make, and local plans."""

import subprocess
import sys
import time
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pendulum
import pytest
from airflow.timetables.base import TimeRestriction

from dagwright.arrivals import Arrival, LatePartition, conditions, controller
from dagwright.arrivals.cursor import Cursor
from dagwright.arrivals.local import arrival_of, plan_runs
from dagwright.arrivals.lookout import Past
from dagwright.engine.sdk import DAG, BaseNotifier
from dagwright.spec.extension import ArgumentError
from tests.arrivals.world import World, at, march

PATH = "/landing/{{ ds }}.csv"


def rules(dag_arguments=None, **keys):
    return Arrival(**{"path": PATH, "start": "2026-03-04", **keys}).dag("orders", **dag_arguments or {}).timetable.rules


@pytest.mark.parametrize(
    ("keys", "where", "message"),
    [
        ({"path": None}, (), "needs a `path`, a `condition`"),
        ({"path": []}, (), "needs a `path`, a `condition`"),
        ({"path": [PATH, " "]}, ("path", 1), "is not a path"),
        ({"path": "/landing/{ds}.csv"}, ("path",), "same for every partition"),
        ({"path": "/landing/{{ dss }}"}, ("path",), "Did you mean 'ds'"),
        ({"path": "/landing/{{ var.value.x }}"}, ("path",), "cannot use 'var'"),
        ({"path": "/landing/{{ ds }"}, ("path",), "not a valid template"),
        ({"path": "/landing/{{ ds.year }}"}, ("path",), "cannot be rendered"),
        ({"path": "/" + "a" * 5000}, ("path",), "at most 4096"),
        ({"path": "s3://day-{{ ds }}/a.csv"}, ("path",), "must name its bucket"),
        ({"path": "sftp://me:hunter2@host/{{ ds }}"}, ("path",), "^A path must not hold a password"),
        ({"start": None}, (), "needs `start`"),
        ({"start": "03/04/2026"}, ("start",), "is not a date"),
        ({"end": "2026-03-03"}, ("end",), "ends before its first partition"),
        ({"every": "dya"}, ("every",), "Did you mean 'day'"),
        ({"every": "15m"}, ("every",), "or a cron expression"),
        ({"every": "0 0 31 2 *"}, ("every",), "not a usable cron"),
        ({"order": "loose"}, ("order",), "'strict' or 'any'"),
        ({"on_change": True}, ("on_change",), "'ignore' or 'rerun'"),
        ({"poll": 0}, ("poll",), "at least 0.1 s"),
        ({"settle": "soon"}, ("settle",), "not a duration"),
        ({"give_up_after": "-1h"}, ("give_up_after",), "at least 0 s"),
        ({"on_late": print}, ("on_late",), "would never be called"),
        ({"condition": lambda: True}, ("condition",), "takes one argument"),
        ({"condition": "checks.ready"}, ("condition",), "must be a function"),
        ({"path": None, "condition": bool, "on_change": "rerun"}, ("on_change",), "needs a `path`"),
        ({"partition_key": "ds"}, ("partition_key",), "strftime format"),
        ({"dag_arguments": {"start_date": datetime(2026, 3, 5)}}, ("start",), "before the DAG's start_date"),
        ({"dag_arguments": {"default_args": {"start_date": "2026-03-05"}}}, ("start",), "before the DAG's start_date"),
    ],
)
def test_mistakes_are_named_with_their_key(keys, where, message):
    with pytest.raises(ArgumentError, match=message) as raised:
        rules(**keys)
    assert raised.value.keys == where


@pytest.mark.parametrize(
    ("every", "first", "last"),
    [
        ("day", "2026-03-04", "2026-04-10"),
        ("Daily", "2026-03-04", "2026-04-10"),
        ("hour", "2026-03-04T00:00+00:00", "2026-04-10T23:00+00:00"),
        ("week", "2026-03-04", "2026-04-08"),
        ("@weekly", "2026-03-08", "2026-04-05"),
        ("month", "2026-03-01", "2026-04-01"),
        ("0 6 * * MON-FRI", "2026-03-04", "2026-04-10"),
    ],
)
def test_first_and_last_partition(every, first, last):
    made = rules(every=every, end=date(2026, 4, 10))
    partitions = list(made.grid.between(made.begins, made.ends))
    assert (partitions[0].key, partitions[-1].key) == (first, last)


def test_the_dags_own_dates_and_zone_are_the_defaults():
    zone = "Asia/Tokyo"
    dates = {"start_date": pendulum.datetime(2026, 3, 1, tz=zone), "end_date": pendulum.datetime(2026, 3, 2, tz=zone)}
    made = rules(dates, start=None)
    assert (made.zone, made.begins, made.ends) == (zone, at("2026-02-28T15:00"), at("2026-03-02T15:00"))
    assert rules({"timezone": zone}).zone == rules(start=datetime(2026, 3, 1, tzinfo=ZoneInfo(zone))).zone == zone
    assert rules(start="2026-03-01T00:00+05:30").begins == at("2026-02-28T18:30")


def test_a_start_in_another_zone_than_the_dags_is_refused():
    with pytest.raises(ArgumentError, match="Set the DAG's `timezone`"):
        rules({"timezone": "UTC"}, start="2026-03-01T00:00+09:00")


def test_a_given_settle_holds_for_single_objects_too():
    assert [(made.settle, made.settle_objects) for made in (rules(), rules(settle="1m"))] == [(5, False), (60, True)]


def test_a_dag_without_its_controller_is_refused():
    arrival = Arrival(path=PATH, start="2026-03-01")
    with pytest.raises(ValueError, match=r"arrival\.dag\("):
        DAG("orders", schedule=arrival)
    with pytest.raises(ValueError, match="Nothing would start"):
        DAG("orders", schedule=arrival.timetable(pendulum.UTC)).validate()


def test_the_controller_runs_where_the_dag_does_but_not_with_its_callbacks():
    arrival = Arrival(path=PATH, start="2026-03-01", controller_args={"pool": "watchers"})
    defaults = {"queue": "nfs", "owner": "sales", "on_success_callback": print, "execution_timeout": timedelta(1)}
    dag = DAG("orders", schedule=arrival.timetable(pendulum.UTC), default_args=defaults, is_paused_upon_creation=True)
    (companion,) = arrival.companions(dag)
    assert (companion.dag_id, companion.is_paused_upon_creation) == ("orders__arrivals", False)
    assert {(task.queue, task.owner, task.pool) for task in companion.tasks} == {("nfs", "sales", "watchers")}
    assert not any(task.on_success_callback or task.execution_timeout for task in companion.tasks)


def test_the_scheduler_gets_no_runs_even_with_catchup():
    dates = {"start_date": pendulum.datetime(2026, 3, 1), "end_date": pendulum.datetime(2026, 4, 1)}
    dag = Arrival(path=PATH).dag("orders", catchup=True, **dates)
    restriction = TimeRestriction(dag.start_date, dag.end_date, dag.catchup)
    assert dag.timetable.next_dagrun_info(last_automated_data_interval=None, restriction=restriction) is None


def test_a_run_from_the_command_line_gets_the_interval_of_its_date():
    timetable = Arrival(path=PATH, start="2026-03-01").dag("orders", timezone="Asia/Tokyo").timetable
    today = timetable.infer_manual_data_interval(run_after=pendulum.now())
    context = {"logical_date": pendulum.datetime(2026, 3, 1), "data_interval_start": today.start}
    context["data_interval_end"] = today.end
    timetable.amend_context(context)
    assert (context["ds"], context["data_interval_end"].isoformat()) == ("2026-03-01", "2026-03-02T00:00:00+09:00")


def plan(folder, date=None, **keys):
    keys = {"path": "{{ ds }}.csv", "start": "2026-03-01", "end": "2026-03-05", "settle": 0, **keys}
    dag = Arrival(**keys).dag("orders", timezone="Europe/Berlin")
    dag.fileloc = str(folder / "orders.py")
    return plan_runs(arrival_of(dag), dag, date)


def test_a_local_plan_has_what_is_due_and_what_waits(tmp_path):
    World(tmp_path).land(*march(1, 2, 4))
    began = time.time()
    strict = plan(tmp_path, settle=0.3)
    assert time.time() - began > 0.2
    assert [run.partition.key for run in strict.runs] == march(1, 2)
    assert strict.runs[0].logical_date.isoformat() == "2026-02-28T23:00:00+00:00"
    assert strict.runs[0].conf == {"files": [f"{tmp_path}/2026-03-01.csv"]}
    assert strict.notes == [
        f"Waiting for 2026-03-03 since 2026-03-03 00:00+01:00: nothing matches {tmp_path}/2026-03-03.csv"
    ]
    passing = plan(tmp_path, give_up_after="1d")
    assert [run.partition.key for run in passing.runs] == march(1, 2, 4)
    assert passing.notes[0].startswith("Passing 2026-03-03 as missed")


def test_a_local_plan_for_a_date(tmp_path):
    World(tmp_path).land(*march(4))
    assert [run.conf for run in plan(tmp_path, "2026-03-04").runs] == [{"files": [f"{tmp_path}/2026-03-04.csv"]}]
    forced = plan(tmp_path, date(2026, 3, 2))
    assert [(run.partition.key, run.conf) for run in forced.runs] == [("2026-03-02", {"files": []})]
    assert forced.notes[0].startswith("Running 2026-03-02 as asked, although nothing matches")
    failing = plan(tmp_path, "2026-03-04", condition=lambda _: 1 / 0)
    assert (failing.runs, len(failing.errors)) == ([], 1)
    with pytest.raises(ValueError, match="has not begun"):
        plan(tmp_path, "2999-01-01")


def test_a_path_can_use_macros(tmp_path):
    World(tmp_path).land("2026-02-28")
    assert [run.partition.key for run in plan(tmp_path, path="{{ macros.ds_add(ds, -1) }}.csv").runs] == march(1)


def test_a_condition_is_found_again_as_its_file_now_has_it(tmp_path, monkeypatch):
    file = tmp_path / "arrival_checks.py"
    file.write_text("def ready(partition):\n    return 'old'\n")
    monkeypatch.syspath_prepend(tmp_path)
    address = conditions.address_of(__import__("arrival_checks").ready)
    assert conditions.load(address)(None) == "old"
    file.write_text("def ready(partition):\n    return 'new'\n")
    assert conditions.load(address)(None) == "new"
    assert conditions.address_of(lambda partition: True) is None


def test_the_core_imports_no_airflow():
    code = "import sys, dagwright.arrivals.dispatcher, dagwright.cli.arrivals; sys.exit('airflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_look_that_hangs_in_the_task_is_an_error(monkeypatch):
    monkeypatch.setattr(controller, "LOOK_TIMEOUT", 0.05)
    made = rules(path=None, condition=bool, give_up_after=0)
    lookout = controller._TimedLookout(made, "", None, lambda _: time.sleep(60))
    findings = lookout.look(Past(Cursor.load(None, made)))
    assert not findings.has_work
    assert findings.errors == ["the store or the condition did not answer within 0.05 s"]


def test_a_notifier_is_rendered_for_each_late_partition():
    sent = []

    class Notifier(BaseNotifier):
        template_fields = ("text",)
        text = "{{ ds }}: {{ partition.reason }}"

        def notify(self, context):
            sent.append(self.text)

    notifier = Notifier()
    dag = Arrival(path=PATH, start="2026-03-01", late_after=0, on_late=notifier).dag("orders")
    for day in march(1, 2):
        partition = dag.timetable.rules.grid.holding(at(day))
        late = LatePartition(**vars(partition), dag_id="orders", reason="no file", missed=False)
        controller._notify(notifier, {"dag": dag}, late)
    assert sent == ["2026-03-01: no file", "2026-03-02: no file"]
