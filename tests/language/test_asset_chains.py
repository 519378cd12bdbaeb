import json

import pytest

import dagwright
from tests.commands.conftest import dagwright as command
from tests.versions.marks import needs_airflow

pytestmark = needs_airflow(3, 3)

DAILY = "{__type__: airflow.sdk.StartOfDayMapper}"


def arrival(key):
    return f"{{type: arrival, value: {{path: 'in/{{{{ ds }}}}', start: 2026-01-01, partition_key: {key}}}}}"


def partitioned(uri, mapper="{__type__: airflow.sdk.IdentityMapper}"):
    assets = f"assets: {{__type__: airflow.sdk.Asset, uri: '{uri}'}}"
    return f"{{__type__: airflow.sdk.PartitionedAssetTimetable, {assets}, default_partition_mapper: {mapper}}}"


def write(folder, name, schedule, task="operator: EMPTY", settings=""):
    tasks = f"tasks: {{t: {{{task}, outlets: ['x://{name}']}}}}"
    return folder.write(f"{name}.yml", f"{name}:\n  schedule: {schedule}\n  {tasks}\n  {settings}")


def test_keys_travel_down_a_chain_and_start_no_ordinary_dag(folder):
    first = write(folder, "first", arrival("true"))
    middle = write(folder, "middle", partitioned("x://first"))
    last = write(folder, "last", "['x://middle']")
    (problem,) = folder.problems()
    assert (problem.file, problem.line) == (str(last), 2)
    assert "never starts this DAG: its events from 'middle' carry a partition's key" in problem.message
    assert [dagwright.check(each) for each in (first, middle, last)] == [[], [problem], [problem]]
    folder.write("other.yml", "other: {tasks: {t: {operator: EMPTY, outlets: ['x://middle']}}}")
    assert folder.problems() == []


@pytest.mark.parametrize(
    ("key", "words"), [("false", ["carry no partition's key"]), ("'%Y%m%d'", ["mapper cannot read"]), ("true", [])]
)
def test_a_partitioned_dag_needs_keys_that_it_can_read(folder, key, words):
    write(folder, "first", arrival(key))
    write(folder, "last", partitioned("x://first", DAILY))
    assert all(word in each.message for word, each in zip(words, folder.problems(), strict=True))


@pytest.mark.parametrize(
    "schedule",
    [
        "['x://a']",
        partitioned("x://a"),
        "{__type__: airflow.sdk.CronPartitionTimetable, __args__: ['0 0 * * *'], timezone: UTC}",
    ],
)
@pytest.mark.parametrize(
    ("task", "count"),
    [
        ("operator: BASH, bash_command: '{{ ds }} {{ dag_run.data_interval_end }}'", 2),
        ("decorator: TASK, python_callable: fn.dated", 1),
        ("operator: PYTHON, python_callable: fn.dated", 1),
        ("decorator: TASK, python_callable: fn.dated, ds: given", 0),
        ("operator: BASH, bash_command: '{{ ds | default(0) }} {{ dag_run.logical_date or dag_run.run_after }}'", 0),
    ],
)
def test_a_date_that_the_runs_lack_is_reported(folder, schedule, task, count):
    folder.write("fn.py", "def dated(ds): ...")
    write(folder, "d", schedule, task)
    assert ["has no logical date" in each.message for each in folder.problems()] == [True] * count


SAY = "{{ ds | default('undated') }} {{ dag_run.partition_key }} {{ data_interval_end | default('open') }}"


@pytest.mark.parametrize(
    ("schedule", "said"),
    [
        (partitioned("x://middle"), "undated 2026-03-04 open"),
        ("['x://other']", "undated None open"),
        (
            "{__type__: airflow.sdk.CronDataIntervalTimetable, __args__: ['0 0 * * *', UTC]}",
            "2026-03-04 None 2026-03-05 00:00:00+00:00",
        ),
    ],
)
def test_run_gives_the_context_that_a_scheduler_would(folder, tmp_path, schedule, said):
    write(folder, "first", arrival("true"), settings="timezone: America/Lima")
    write(folder, "middle", partitioned("x://first", DAILY))
    write(folder, "last", schedule, f'operator: BASH, bash_command: "echo {SAY} > {tmp_path}/said"')
    done = command("run", "dags/last.yml", "--date", "4 Mar 2026", "--format", "json", cwd=tmp_path)
    assert [run["state"] for run in json.loads(done.stdout)["runs"]] == ["success"], done.stderr
    assert (tmp_path / "said").read_text().strip() == said
