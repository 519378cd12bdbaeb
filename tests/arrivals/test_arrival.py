"""The keys, the DAGs that they make, and local plans."""

import subprocess
import sys
import time
from datetime import date, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pendulum
import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.serialization.serialized_objects import DagSerialization
from airflow.timetables.base import TimeRestriction

from dagwright.arrivals import Arrival, LatePartition, controller
from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.run_plan import plan_runs
from dagwright.arrivals.scanner import History, sources_of
from dagwright.arrivals.sources import condition
from dagwright.arrivals.state import Cursor
from dagwright.compat.sdk import DAG, BaseNotifier
from dagwright.language.extension import ArgumentError
from dagwright.offload.fast_path import take_context
from tests.arrivals.world import World, at, march

PATH = "/landing/{{ ds }}.csv"


def config(dag_arguments=None, **keys):
    return (
        Arrival(**{"path": PATH, "start": "2026-03-04", **keys}).dag("orders", **dag_arguments or {}).timetable.config
    )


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
        ({"start": "03/04/2026"}, ("start",), "the day or the month first"),
        ({"start": "3 days"}, ("start",), "moves with each day"),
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
        ({"path": "/landing/{{ ds }}.{csv,json}"}, ("path",), "cannot use {csv,json}"),
        ({"path": "/landing/{{ ds }}/{00..23}{00..59}"}, ("path",), "more than 100 paths"),
        ({"due_at": 9}, ("due_at",), "a local time such as 09:00"),
        ({"due_at": "25:00"}, ("due_at",), "a local time such as 09:00"),
        ({"due_at": "-1h"}, ("due_at",), "a local time such as 09:00"),
        ({"due_at": "09:00", "late_after": 0}, ("due_at",), "not both"),
    ],
)
def test_mistakes_are_named_with_their_key(keys, where, message):
    with pytest.raises(ArgumentError, match=message) as raised:
        config(**keys)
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
    made = config(path="/{{ ts }}", every=every, end=date(2026, 4, 10))
    partitions = list(made.grid.between(made.begins, made.ends))
    assert (partitions[0].key, partitions[-1].key) == (first, last)


@pytest.mark.parametrize("day", ["2026/03/04", "4 Mar 2026", "March 4, 2026", "20260304"])
def test_dates_are_read_as_everywhere_and_name_a_whole_day(day):
    made = config(path="/{{ ts }}", every="hour", start=day, end=day)
    assert (made.begins, made.ends) == (at("2026-03-04"), at("2026-03-05"))


def test_the_dags_own_dates_and_zone_are_the_defaults():
    zone = "Asia/Tokyo"
    dates = {"start_date": pendulum.datetime(2026, 3, 1, tz=zone), "end_date": pendulum.datetime(2026, 3, 2, tz=zone)}
    made = config(dates, start=None)
    assert (made.zone, made.begins, made.ends) == (zone, at("2026-02-28T15:00"), at("2026-03-02T15:00"))
    assert config({"timezone": zone}).zone == config(start=datetime(2026, 3, 1, tzinfo=ZoneInfo(zone))).zone == zone
    assert config(start="2026-03-01T00:00+05:30").begins == at("2026-02-28T18:30")


def test_a_start_in_another_zone_than_the_dags_is_refused():
    with pytest.raises(ArgumentError, match="Set the DAG's `timezone`"):
        config({"timezone": "UTC"}, start="2026-03-01T00:00+09:00")


def test_a_given_settle_holds_for_single_objects_too():
    assert [(made.settle, made.settle_objects) for made in (config(), config(settle="1m"))] == [(5, False), (60, True)]


def test_a_dag_without_its_controller_is_refused():
    arrival = Arrival(path=PATH, start="2026-03-01")
    with pytest.raises(ValueError, match=r"arrival\.dag\("):
        DAG("orders", schedule=arrival)
    with pytest.raises(ValueError, match="Nothing would start"):
        DAG("orders", schedule=arrival.timetable(pendulum.UTC)).validate()


def test_the_controller_runs_where_the_dag_does_but_not_with_its_other_callbacks():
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


def test_the_controller_inherits_failure_callbacks_unless_it_has_its_own():
    def callbacks(**keys):
        arrival = Arrival(path=PATH, start="2026-03-01", **keys)
        arguments = {"default_args": {"on_failure_callback": print}, "on_failure_callback": repr, "params": {"to": "a"}}
        (made,) = arrival.companions(DAG("orders", schedule=arrival.timetable(pendulum.UTC), **arguments))
        return made.on_failure_callback, made.get_task("watch").on_failure_callback, made.params["to"]

    assert callbacks() == (repr, [print], "a")
    assert callbacks(controller_args={"on_failure_callback": ascii}) == (None, [ascii], "a")


def test_a_run_without_a_logical_date_has_the_partition_of_its_time():
    timetable = Arrival(path=PATH, start="2026-03-01").dag("orders", timezone="Asia/Tokyo").timetable
    context = {"dag_run": SimpleNamespace(run_after=pendulum.datetime(2026, 3, 1, 20))}
    timetable.amend_context(context)
    assert context["data_interval_start"].isoformat() == "2026-03-02T00:00:00+09:00"


@pytest.mark.parametrize(
    ("conf", "clears", "in_triggerer"), [({"files": []}, 0, True), ({"files": []}, 1, False), (None, 0, False)]
)
def test_a_triggerer_starts_no_task_of_a_cleared_run_or_one_without_files(conf, clears, in_triggerer):
    dag = Arrival(path=PATH, start="2026-03-01").dag("orders")
    context = {"dag": dag, "dag_run": SimpleNamespace(conf=conf, clear_number=clears)}
    assert bool(take_context(SimpleNamespace(task_instance=SimpleNamespace()), context)) == in_triggerer


@pytest.mark.parametrize("where", ["dag", "default_args", "task"])
@pytest.mark.parametrize("tasks_first", [True, False])
def test_no_date_keeps_a_task_out_of_a_partitions_runs(where, tasks_first):
    last = pendulum.datetime(2026, 3, 5)
    dates = {"end_date": last} | ({} if where == "task" else {"start_date": pendulum.datetime(2026, 3, 3)})
    arguments = {"dag": dates, "default_args": {"default_args": dates}, "task": {}}[where]
    arrival = Arrival(path=PATH, start="2026-03-01", end="2026-03-05")
    with DAG("orders", schedule=arrival.timetable(pendulum.UTC), **arguments) as dag:
        if not tasks_first:
            arrival.companions(dag)
        own = dates if where == "task" else {}
        BashOperator(task_id="plain", bash_command="true", **own)
        BashOperator.partial(task_id="mapped", **own).expand(bash_command=["true"])
    if tasks_first:
        arrival.companions(dag)
    dag.validate()
    stored = DagSerialization.from_dict(DagSerialization.to_dict(dag))
    assert "start_date" not in stored.default_args
    assert [task.start_date for task in stored.tasks] == [None, None]
    end_of_day = last.end_of("day")
    assert [task.end_date for task in stored.tasks] == [end_of_day, end_of_day]
    assert stored.end_date in (None, end_of_day)


@pytest.mark.parametrize("key", ["start_date", "end_date"])
def test_partitions_that_would_have_no_task_are_refused(key):
    with Arrival(path=PATH, start="2026-03-01").dag("orders") as dag:
        BashOperator(task_id="load", bash_command="true", **{key: pendulum.datetime(2026, 3, 5)})
    with pytest.raises(ValueError, match=f"Every task's {key}"):
        dag.validate()


def test_a_start_date_that_moves_on_drops_no_partition(tmp_path):
    world = World(tmp_path)
    world.delete = world.stored.pop

    def wake(day, **keys):
        arrival = Arrival(path="{{ ds }}.csv", settle=0, **keys)
        dag = DAG("orders", schedule=arrival.timetable(pendulum.UTC), start_date=pendulum.datetime(2026, 3, day))
        world.config = arrival.companions(dag)[0].get_task("watch")._hold_start(world)
        return world.step()

    assert wake(2) == wake(4) == []
    world.land(*march(2, 3, 6))
    assert wake(5) == march(2, 3)
    assert wake(5, start="2026-03-06") == march(6)
    wake(2, every="week")
    with pytest.raises(ValueError, match="another weekday"):
        wake(3, every="week")


@pytest.mark.parametrize(
    ("name", "keys", "shared"),
    [
        ("%Y%m%d%H", {"every": "hour"}, "2026-11-01T01:00-05:00 and 2026-11-01T01:00-06:00"),
        ("%Y%m%d%H%M", {"every": "*/15 * * * *"}, "T01:00-05:00 and 2026-11-01T01:00-06:00"),
        ("%Y%m%d%H", {"every": "hour", "end": "2026-10-31"}, None),
        ("%Y%m%d%H%z", {"every": "hour"}, None),
        ("%Y%m%d%H", {"every": "0 */6 * * *"}, None),
        ("%Y%m%d%I", {"every": "hour"}, "T01:00-06:00 and 2026-03-04T13:00-06:00"),
        ("%Y%m%d", {"every": "hour"}, "T00:00-06:00 and 2026-03-04T01:00-06:00"),
        ("%Y%m%d", {"every": "hour", "condition": bool}, None),
        ("%Y%m", {}, "2026-03-04 and 2026-03-05"),
        ("%Y%m", {"every": "month"}, None),
        ("%m%d", {}, "2026-03-04 and 2027-03-04"),
        ("%Y%M%d", {}, "2026-03-04 and 2026-04-04"),
    ],
)
def test_partitions_that_share_a_path_are_refused(name, keys, shared):
    keys = {"path": f"/{{{{ logical_date.strftime('{name}') }}}}.csv", **keys}
    if shared:
        with pytest.raises(ArgumentError, match=f"{shared} would both run on"):
            config({"timezone": "America/Chicago"}, **keys)
    else:
        assert config({"timezone": "America/Chicago"}, **keys).paths == (keys["path"],)


def test_a_wildcard_that_takes_another_partitions_files_is_refused():
    with pytest.raises(ArgumentError, match="2026-03-01 and 2026-03-10"):
        config(path="/{{ logical_date.strftime('%Y-%m') }}-{{ logical_date.day }}*.csv", start="2026-03-01")
    own_and_shared = [PATH, "/rates/{{ logical_date.year }}.csv"]
    assert len(config(path=own_and_shared).paths) == 2


def test_a_range_in_braces_needs_every_file(tmp_path):
    World(tmp_path).land(*(f"2026-03-0{day}_{hour:02}" for day, hour in [(1, 9), (1, 10), (1, 11), (2, 9), (2, 11)]))
    made = plan(tmp_path, path="{{ ds }}_{09..11}.csv")
    assert [len(run.conf["files"]) for run in made.runs] == [3]
    assert made.notes[0].endswith("2026-03-02_10.csv")


@pytest.mark.parametrize(
    ("every", "due_at", "begins", "late"),
    [
        ("0 0 * * 1-5", "04:00", "2026-03-06T00:00+01:00", "2026-03-06T04:00+01:00"),
        ("day", "9:00", "2026-03-29T00:00+01:00", "2026-03-29T09:00+02:00"),
        ("day", "1 day 6 hours", "2026-03-28T00:00+01:00", "2026-03-29T06:00+02:00"),
        ("0 6 * * *", "04:00", "2026-03-06T06:00+01:00", "2026-03-07T04:00+01:00"),
        ("0 6 * * *", "6h", "2026-03-06T06:00+01:00", "2026-03-06T12:00+01:00"),
        ("day", "6:30 pm", "2026-03-06T00:00+01:00", "2026-03-06T18:30+01:00"),
        ("hour", "90m", "2026-10-25T02:00+01:00", "2026-10-25T03:30+01:00"),
        ("month", timedelta(days=4), "2026-04-01T00:00+02:00", "2026-04-05T00:00+02:00"),
    ],
)
def test_due_at_is_local_time_from_the_partitions_start(tmp_path, every, due_at, begins, late):
    made = config({"timezone": "Europe/Berlin"}, path="{{ ts }}", every=every, due_at=due_at, start=begins)
    world = World(tmp_path, late)
    world.config = ArrivalConfig.load(made.dump())
    world.now -= 1
    world.step()
    assert world.late == []
    world.now += 1
    world.step()
    assert world.late == [(made.grid.holding(at(begins)).key, False)]


def plan(folder, date=None, **keys):
    keys = {"path": "{{ ds }}.csv", "start": "2026-03-01", "end": "2026-03-05", "settle": 0, **keys}
    dag = Arrival(**keys).dag("orders", timezone="Europe/Berlin")
    return plan_runs(dag.timetable.config, dag.timetable.condition, str(folder), date)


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
    assert plan(tmp_path, "2026-03-04", condition=lambda _: False).runs[0].conf["files"]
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
    address = condition.address_of(__import__("arrival_checks").ready)
    assert condition.load(address)(None) == "old"
    file.write_text("def ready(partition):\n    return 'new'\n")
    assert condition.load(address)(None) == "new"
    assert condition.address_of(lambda partition: True) is None


def test_the_core_imports_no_airflow():
    code = "import sys, dagwright.arrivals.dispatcher, dagwright.cli.arrivals; sys.exit('airflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_poll_that_hangs_in_the_task_is_an_error(monkeypatch):
    monkeypatch.setattr(controller, "POLL_TIMEOUT", 0.05)
    made = config(path=None, condition=bool, give_up_after=0)
    scanner = controller._TimedScanner(made, sources_of(made, "", None, lambda _: time.sleep(60)))
    findings = scanner.poll(History(Cursor.restore(None, made)))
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
        partition = dag.timetable.config.grid.holding(at(day))
        late = LatePartition(**vars(partition), dag_id="orders", reason="no file", missed=False)
        controller._notify(notifier, {"dag": dag}, late)
    assert sent == ["2026-03-01: no file", "2026-03-02: no file"]


def test_the_controller_is_the_same_in_whatever_folder_its_file_lies():
    def edition(module):
        def ready(partition):
            return True

        ready.__module__ = module
        arrival = Arrival(condition=ready, start="2026-03-04")
        (made,) = arrival.companions(arrival.dag("orders"))
        return made.get_task("watch").edition

    here, there = (edition(f"unusual_prefix_{digit * 40}_orders") for digit in "0f")
    assert here == there != edition("include.checks")
