import random
from datetime import datetime, timedelta, timezone

import pytest
from dateutil.relativedelta import relativedelta

from dagwright.compat.sdk import Asset, AssetAny
from dagwright.loader.assets import Condition, parse_condition
from tests.language.conftest import condition_of, schedule_of
from tests.versions.marks import needs_airflow

MONDAYS = "cron: 0 9 * * 1, timezone: UTC"
CRON_TIMETABLE = "airflow.timetables.trigger.CronTriggerTimetable"


def scheduled(folder, schedule, settings="start_date: 2026-01-01"):
    return folder.dag(f"d:\n  schedule: {schedule}\n  {settings}\n  tasks: [{{task_id: t, operator: EMPTY}}]")


def spelt(condition):
    if isinstance(condition, Asset):
        return condition.uri.removeprefix("s3://lake/")
    parts = [spelt(each) for each in condition.objects]
    return parts[0] if len(parts) == 1 else f"({(' | ' if isinstance(condition, AssetAny) else ' & ').join(parts)})"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("null", None),
        ("None", None),
        ("'@once'", "@once"),
        ("'@continuous'", "@continuous"),
        ("' 0 6 * * MON-FRI '", "0 6 * * MON-FRI"),
        ("6h", timedelta(hours=6)),
        ("{type: cron, value: '@daily'}", "@daily"),
        ("{type: timedelta, value: {hours: 6}}", timedelta(hours=6)),
        ("{type: relativedelta, value: {months: 1}}", relativedelta(months=1)),
        ("{__type__: datetime.timedelta, days: 1}", timedelta(days=1)),
    ],
)
def test_time(folder, written, expected):
    assert schedule_of(scheduled(folder, written)) == expected


@pytest.mark.parametrize(
    "settings",
    [
        f"schedule: {{type: timetable, value: {{callable: {CRON_TIMETABLE}, params: {{{MONDAYS}}}}}}}",
        f"schedule: {{__type__: {CRON_TIMETABLE}, __args__: [0 9 * * 1], timezone: UTC}}",
        f"timetable: {{__type__: {CRON_TIMETABLE}, cron: 0 9 * * 1, timezone: UTC}}",
    ],
)
def test_timetables(folder, settings):
    folder.write("defaults.yml", "schedule: '@daily'\nstart_date: 2026-01-01")
    assert folder.task("operator: EMPTY", settings).dag.timetable.summary == "0 9 * * 1"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("['s3://lake/a', 's3://lake/b']", "(a & b)"),
        ("s3://lake/a", "a"),
        ("['s3://lake/a', {__or__: ['s3://lake/b', 's3://lake/c']}]", "(a & (b | c))"),
        ("s3://lake/a | s3://lake/b", "(a | b)"),
        ("{datasets: 's3://lake/a|s3://lake/b&s3://lake/day=1'}", "(a | (b & day=1))"),
        ("{datasets: ['s3://lake/a', 's3://lake/b | s3://lake/c']}", "(a & (b | c))"),
        ("{datasets: (first | second) & first, file: names.yml}", "((a | b) & a)"),
        ("{__or__: [{__and__: ['s3://lake/a', 's3://lake/b']}, 's3://lake/c']}", "((a & b) | c)"),
        ("{type: assets, value: {or: [{uri: 's3://lake/a', extra: {n: 1}}, 's3://lake/b']}}", "(a | b)"),
        ("{type: datasets, value: ['s3://lake/a']}", "a"),
    ],
)
def test_assets(folder, written, expected):
    folder.write("names.yml", "datasets: [{name: first, uri: 's3://lake/a'}, {name: second, uri: 's3://lake/b'}]")
    assert spelt(condition_of(scheduled(folder, written))) == expected


def test_assets_or_time(folder):
    timetable = f"{{__type__: {CRON_TIMETABLE}, cron: 0 9 * * 1, timezone: UTC}}"
    both = scheduled(folder, f"{{datasets: ['s3://lake/a'], timetable: {timetable}}}")
    assert (spelt(condition_of(both)), both.timetable.timetable.summary) == ("a", "0 9 * * 1")


@needs_airflow(3, 0)
def test_watchers(folder):
    trigger = "{callable: airflow.providers.standard.triggers.file.FileDeleteTrigger, params: {filepath: /flag}}"
    watcher = f"{{callable: airflow.sdk.AssetWatcher, name: flag, trigger: {trigger}}}"
    dag = scheduled(folder, f"{{type: assets, value: [{{uri: 's3://lake/a', watchers: [{watcher}]}}]}}")
    assert dag.schedule[0].watchers[0].name == "flag"


def test_inlets_and_outlets(folder):
    folder.write("names.yml", "datasets: [{name: first, uri: 's3://lake/a'}]")
    task = folder.task(
        "operator: EMPTY, inlets: {file: names.yml, datasets: [first]}, outlets: ['s3://lake/b', {uri: 's3://lake/c'}]"
    )
    assert [spelt(each) for each in (*task.inlets, *task.outlets)] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "settings",
    [
        "timezone: Asia/Tokyo",
        "timezone: Asia/Tokyo\n  start_date: 2026-01-01T00:00:00Z",
        "timezone: Asia/Tokyo\n  default_args: {start_date: 2026-01-01}",
        "default_args: {timezone: Asia/Tokyo, start_date: 2026-01-01}",
    ],
)
def test_the_time_zone_governs_the_cron(folder, settings):
    assert scheduled(folder, "0 6 * * *", settings).timezone.name == "Asia/Tokyo"


def test_a_time_zone_alone_sets_no_start_date(folder):
    assert scheduled(folder, "null", "timezone: Asia/Tokyo").start_date is None


def test_dates_are_in_the_dags_time_zone(folder):
    task = folder.task("operator: EMPTY, start_date: 2026-07-01", "timezone: Europe/Berlin")
    assert task.start_date == datetime(2026, 6, 30, 22, tzinfo=timezone.utc)


def test_expressions_mean_what_they_do_in_python():
    rng = random.Random(1)

    def written(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice("abcd")
        text = rng.choice(["&", " & ", "|", " | "]).join(written(depth - 1) for _ in range(rng.randint(2, 3)))
        return f"({text})" if rng.random() < 0.5 else text

    def truth(condition, values):
        if not isinstance(condition, Condition):
            return values[condition]
        return (all if condition.sign == "&" else any)(truth(part, values) for part in condition.parts)

    for _ in range(500):
        text, values = written(3), {name: rng.random() < 0.5 for name in "abcd"}
        assert truth(parse_condition(text), values) == eval(text, values.copy())


def test_a_query_belongs_to_its_uri():
    assert parse_condition("db://t?a=1&b=2 & other") == Condition("&", ("db://t?a=1&b=2", "other"))


def test_a_repeated_key_in_a_file_of_datasets_is_an_error(folder):
    folder.write("assets.yml", "datasets:\n  - name: a\n    uri: s3://lake/a\n    name: b\n    uri: s3://lake/b")
    problems = folder.problems("d:\n  schedule: {file: assets.yml, datasets: [a]}\n  tasks: {t: {operator: EMPTY}}")
    assert [(each.file, each.line) for each in problems] == [(str(folder.path / "assets.yml"), line) for line in (4, 5)]


def test_a_dataset_name_with_two_uris_is_an_error(folder):
    folder.write("assets.yml", "datasets:\n  - {name: a, uri: 's3://lake/a'}\n  - {name: a, uri: 's3://lake/b'}")
    problem = folder.problem("d:\n  schedule: {file: assets.yml, datasets: [a]}\n  tasks: {t: {operator: EMPTY}}")
    assert (problem.line, problem.message) == (3, "The dataset 'a' has another URI on line 2. Keep one.")
