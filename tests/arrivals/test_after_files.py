"""`after`, `expect` and `+arrival.files` as they are written, checked, drawn and tried."""

import json
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from airflow.sdk import task
from airflow.sdk.exceptions import AirflowFailException

import dagwright
from dagwright.arrivals import Arrival
from dagwright.arrivals.run_plan import plan_runs
from dagwright.language.extension import ArgumentError
from dagwright.loader.after_chains import upstream_periods
from tests.arrivals.world import World, march
from tests.commands.conftest import call  # noqa: F401
from tests.language.conftest import folder  # noqa: F401

# ruff: noqa: F811


def arrival(dag_id, *keys, tasks="t: {operator: EMPTY}", start="2026-03-01", more=""):
    value = "".join(f"      {key}\n" for key in (*keys, f"start: {start}"))
    return f"{dag_id}:\n  schedule:\n    type: arrival\n    value:\n{value}  tasks: {{{tasks}}}\n  {more}\n"


def timed(dag_id, schedule, more=""):
    return f"{dag_id}:\n  schedule: {schedule}\n  start_date: 2026-03-01\n  tasks: {{t: {{operator: EMPTY{more}}}}}\n"


PATH = 'path: "in/{{ ts }}/*.csv"'
CLICKS = arrival("clicks", PATH, "every: hour", more="timezone: Europe/Berlin")


def brief(problems):
    return [(each.file.rpartition("/")[2], each.line, each.severity, each.message) for each in problems]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"after": []}, "at least one DAG id"),
        ({"after": "a, b"}, r"Write a list: \[a, b\]"),
        ({"after": ["a", None]}, "None is not a DAG id"),
        ({"after": "a", "lookback": "7"}, "needs a unit"),
        ({"after": "a", "lookback": 120}, "needs a unit"),
        ({"after": "a", "lookback": "-1d"}, "at least 0"),
        ({"after": "a", "lookback": "11 years"}, "at most ten years"),
        ({"after": "a", "expect": 2}, "needs a `path`"),
        ({"after": "a", "on_change": "ignore", "settle": 9}, "only delays reruns"),
        ({"path": "{{ ds }}/*", "lookback": "1d"}, "needs `after`"),
        ({"path": "{{ ds }}/*", "expect": 0}, "at least 1"),
        ({"path": "{{ ds }}/*", "expect": [1, 2]}, "one for each path"),
        ({"path": "{{ ds }}.csv", "expect": 2}, "can never match 2"),
        ({"path": ["{{ ds }}/*.csv", "{{ ds }}/_SUCCESS"], "expect": 2}, "can never match 2"),
    ],
)
def test_mistaken_keys(keys, message):
    with pytest.raises(ArgumentError, match=message):
        Arrival(**keys)


def test_keys_as_people_write_them(folder):
    for keys, expected in {
        ("after: clicks",): (("clicks",), 0, 0, True, 5),
        ("after: [clicks, clicks]", "lookback: 6 days", "poll: 2"): (("clicks",), 6 * 86400, 0, True, 2),
        ("after: [clicks]", "lookback: 3 Months", "settle: 1m"): (("clicks",), 0, 3, True, 60),
        ("after: [clicks]", "lookback: {hours: 2}", "on_change: ignore"): (("clicks",), 7200, 0, False, 5),
    }.items():
        config = folder.dag(CLICKS + arrival("d", *keys)).timetable.config
        assert (config.after, config.lookback, config.lookback_months, config.rerun, config.quiet) == expected
    assert (
        Arrival(after="a", lookback=timedelta(days=1), start="2026-03-01").dag("d").timetable.config.lookback == 86400
    )


def test_expect_waits_for_enough_files_of_each_pattern(tmp_path):
    paths = ["{{ ds }}/*.csv", "{{ ds }}/_SUCCESS"]
    config = Arrival(path=paths, expect=[3, 1], start="2026-03-01").dag("d").timetable.config
    world = World(tmp_path, paths=config.paths, expect=config.expect)
    world.land(*(f"2026-03-01/{name}" for name in ("a.csv", "b.csv", "c.csv.part", "_SUCCESS")))
    assert world.step() == []
    assert world.reasons == {"2026-03-01": f"{tmp_path}/2026-03-01/*.csv matches only 2 of the 3 expected files"}
    world.land("2026-03-01/c.csv")
    assert (world.step(), len(world.made[0].conf["files"])) == (march(1), 4)


def test_an_unknown_dag_is_reported_at_its_line(folder):
    folder.write("clicks.yml", CLICKS)
    file = folder.write("d.yml", arrival("d", "after:", "  - clicks", "  - clikcs"))
    expected = [("d.yml", 7, "error", "There is no DAG 'clikcs' to come after. Did you mean 'clicks'?")]
    assert brief(folder.problems()) == brief(dagwright.check(file)) == expected
    folder.write("others.py", "for name in names:\n    DAG(name)")
    assert [each.severity for each in folder.problems()] == ["warning"]
    folder.write("others.py", "DAG('clikcs')")
    assert folder.problems() == []


def test_an_upstream_with_an_error_is_one_problem(folder):
    folder.write("clicks.yml", CLICKS.replace("every", "evry"))
    file = folder.write("d.yml", arrival("d", "after: clicks"))
    assert ([each[0] for each in brief(folder.problems())], dagwright.check(file)) == (["clicks.yml"], [])


def test_a_cycle_is_found_from_any_of_its_files(folder):
    files = [folder.write(f"{each}.yml", arrival(each, f"after: {after}")) for each, after in ("ab", "bc", "ca")]
    folder.write("d.yml", arrival("d", "after: a"))
    problems = brief(folder.problems())
    assert [each[:3] for each in problems] == [(f"{each}.yml", 5, "error") for each in "abc"]
    assert "a after b after c after a" in problems[0][3]
    assert brief(dagwright.check(files[1])) == problems
    assert "cannot come after itself" in dagwright.check(folder.write("d.yml", arrival("d", "after: d")))[0].message


@pytest.mark.parametrize(
    ("upstream", "keys", "line", "severity", "message"),
    [
        (arrival("up", PATH, start="2026-03-05"), (), 6, "error", "2026-03-01 can never be due: up begins later"),
        (arrival("up", PATH, "end: 2026-03-04"), ("end: 2026-03-09",), 6, "error", "2026-03-05 and later ones"),
        (arrival("up", PATH, "end: 2026-03-04"), (), 5, "warning", "up ends earlier, with 2026-03-04"),
        (timed("up", "null"), (), 5, "error", "neither an arrival nor a time schedule"),
        (timed("up", "'@once'"), (), 5, "error", "neither an arrival nor a time schedule"),
        (timed("up", "['s3://a/b']"), (), 5, "error", "neither an arrival nor a time schedule"),
        (timed("up", "'0 6 * * 1'"), (), 6, "error", "up begins later, with 2026-03-02T06:00+00:00"),
        (timed("up", "'0 6 * * *'", ", end_date: 2026-03-04"), (), 5, "warning", "The partition 2026-03-04 and"),
    ],
)
def test_a_partition_that_can_never_be_due(folder, upstream, keys, line, severity, message):
    file = folder.write("up.yml", upstream)
    folder.write("d.yml", arrival("d", "after: up", *keys))
    (problem,) = brief(folder.problems())
    assert (problem[:3], message in problem[3]) == (("d.yml", line, severity), True), problem
    assert brief(dagwright.check(file)) == [problem]


def test_chains_that_can_run_are_clean(folder):
    rolling = arrival("rolling", "after: [clicks, cron, interval]", "lookback: 6 days", more="timezone: Asia/Tokyo")
    monthly = arrival("monthly", "after: rolling", "every: month")
    assert folder.problems(CLICKS + timed("cron", "'0 6 * * *'") + timed("interval", "12h") + rolling + monthly) == []


def test_an_upstream_that_an_environment_lacks(folder):
    environments = "default: {environments: {dev: {}, prod: {}}}\n"
    problem = folder.problem(environments + arrival("up", PATH, more="only_in: [prod]") + arrival("d", "after: up"))
    assert "'only_in' leaves 'up' out" in problem.message


def test_run_says_what_it_would_wait_for(folder):
    daily = arrival("d", "after: [clicks, cron, elsewhere]", start="2026-03-29", more="timezone: Europe/Berlin")
    folder.write("d.yml", CLICKS + timed("cron", "'0 6 * * *'") + daily)
    dags = folder.load()
    arguments = dags["d"].timetable.config, None, str(folder.path)
    needs = (
        "would wait for clicks 2026-03-29T00:00+01:00 to 2026-03-29T23:00+02:00 (23 runs) and cron "
        "2026-03-29T06:00+00:00 and elsewhere from 2026-03-29 00:00+01:00 until 2026-03-30 00:00+02:00"
    )
    plan = plan_runs(*arguments, None, upstream_periods(dags["d"], dags))
    assert (plan.runs, plan.notes[0]) == ([], f"The first partition, 2026-03-29, {needs}")
    plan = plan_runs(*arguments, "2026-03-29", upstream_periods(dags["d"], dags))
    assert ([run.partition.key for run in plan.runs], plan.notes) == (
        march(29),
        [f"On a scheduler, 2026-03-29 {needs}"],
    )


def test_graph_of_a_folder(folder, call):
    folder.write("a.yml", CLICKS + timed("cron", "'0 6 * * *'"))
    daily = arrival("daily", "after: [clicks, cron, erp]", tasks="t: {operator: EMPTY, outlets: ['s3://lake/sales']}")
    folder.write("b.yml", daily + timed("mail", "['s3://lake/sales']", ", outlets: ['s3://lake/sales']"))
    assert call("graph", "dags").stdout.splitlines() == [
        "○      clicks  hourly, after files",
        "│ ○    cron    0 6 * * *",
        "│ │ ○  erp     not in these YAML files",
        "●─┴─╯  daily   daily, after other DAGs",
        "●      mail    on s3://lake/sales; follows mail in a cycle",
    ]
    drawn = json.loads(call("graph", "dags", "--format", "json").stdout)
    assert {each["dag_id"]: each["upstream"] for each in drawn}["mail"] == ["daily"]
    assert call("graph", "dags", "--format", "mermaid").stdout.count("-->") == 4
    assert "daily" in ElementTree.fromstring(call("graph", "dags", "--format", "svg").stdout).itertext()
    assert call("graph", "dags", "--dag", "daily").stdout == "○  t  EmptyOperator\n"
    folder.write("c.yml", timed("broken", "'61 * * * *'"))
    result = call("graph", "dags")
    assert (result.exit_code, "daily" in result.stdout, "c.yml:2" in result.stderr) == (1, True, True)


def test_any_task_takes_the_files_or_is_mapped_over_them(folder):
    tasks = """
        whole: {decorator: TASK, python_callable: os.path.commonpath, paths: +arrival.files},
        each: {operator: BASH, expand: {bash_command: +arrival.files}},
        plain: {operator: PYTHON, python_callable: os.path.commonpath, op_kwargs: {paths: +arrival.files}},
        inner: {operator: BASH, bash_command: "echo ${{ file }}", task_group_name: group}"""
    dag = folder.dag(arrival("d", PATH, tasks=tasks, more="task_groups: {group: {expand: {file: +arrival.files}}}"))
    files = dag.get_task("arrival.files")
    assert files.downstream_task_ids == {"whole", "each", "plain", "group.inner"}
    assert files.execute({"dag_run": type("Run", (), {"conf": {"files": ["a"]}})}) == ["a"]
    with pytest.raises(AirflowFailException, match="No file matches"):
        files.execute({"dag_run": type("Run", (), {"conf": None})})


def test_files_need_an_arrival_with_a_path(folder):
    each = "t: {operator: BASH, expand: {bash_command: +arrival.files}}"
    assert "needs a `path`" in folder.problem(CLICKS + arrival("d", "after: clicks", tasks=each)).message
    assert "needs a schedule of the type 'arrival'" in folder.problem(f"d:\n  tasks: {{{each}}}").message
    assert "pool" in folder.problem(arrival("d", PATH, tasks="t: {operator: EMPTY, pool: +arrival.files}")).message


def test_files_in_python():
    orders = Arrival(path="{{ ds }}/*.csv", start="2026-03-01")
    with orders.dag("orders") as dag:
        task(lambda file: file, task_id="each").expand(file=orders.files)
        task(lambda files: files, task_id="whole")(orders.files)
    assert dag.get_task("arrival.files").downstream_task_ids == {"each", "whole"}
