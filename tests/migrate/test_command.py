"""`dagwright migrate` on a folder, and `check` before and after it."""

import json
import stat
import subprocess
import sys
from datetime import timedelta
from unittest import mock

import pytest
import typer
import yaml
from typer.testing import CliRunner

from dagwright.cli.migrate import migrate
from dagwright.migrate import project
from tests.language.conftest import schedule_of
from tests.versions.marks import AIRFLOW

DEFAULTS = """
    default_args:
      start_date: 2026-01-01
      retry_delay_sec: 300  # Five minutes.
"""
OLD = """
    # Nightly.
    default:
      schedule_interval: '0 3 * * *'
      default_view: tree

    nightly:
      dagrun_timeout_sec: 600
      doc_md: !join ["Uses ", $API_TOKEN]
      tasks:
        say:
          operator: airflow.operators.bash_operator.BashOperator
          bash_command: echo hello
          execution_timeout_secs: 60
        think:
          operator: airflow.operators.python.PythonOperator
          python_callable_name: think
          python_callable_file: steps.py
          provide_context: true
        ask:
          operator: airflow.operators.http_operator.SimpleHttpOperator
          endpoint: /
        store:
          operator: airflow.operators.postgres_operator.PostgresOperator
          postgres_conn_id: shop
          sql: select 1
    weekly:
      catchup: false
      timetable:
        callable: airflow.timetables.trigger.CronTriggerTimetable
        params: {cron: 0 9 * * 1, timezone: UTC}
      tasks:
        rest: {operator: airflow.operators.dummy.DummyOperator}
"""
SMALL = "d:\n  schedule_interval: null  # é\n  tasks: {t: {operator: a.B}}\n"


@pytest.fixture
def call(folder, monkeypatch):
    monkeypatch.chdir(folder.path.parent)
    app = typer.Typer()
    app.command()(migrate)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture
def old(folder, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "not-for-files")
    folder.write("defaults.yml", DEFAULTS)
    folder.write("team/steps.py", "def think(): ...")
    return folder.write("team/old.yml", OLD)


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def problems(result):
    return [(each["file"], each["line"], each["message"]) for each in json.loads(result.stdout)["problems"]]


def test_an_old_folder_loads_after_one_run(folder, old, call):
    before = contents(folder)
    shown = call()
    assert (shown.exit_code, contents(folder)) == (0, before)
    assert "-  schedule_interval: '0 3 * * *'\n-  default_view: tree\n+  schedule: '0 3 * * *'\n" in shown.stdout
    assert shown.stdout.endswith("2 files would change; --write does it.\n")

    assert "Rewrote 2 files" in call("--write").stdout
    after = contents(folder)
    assert "not-for-files" not in f"{after}{shown.stdout}"
    assert call("--write").stdout.endswith("Nothing to rewrite.\n")
    assert contents(folder) == after

    assert folder.problems() == []
    dags = folder.load()
    nightly, say = dags["nightly"], dags["nightly"].get_task("say")
    assert (schedule_of(nightly), nightly.dagrun_timeout) == ("0 3 * * *", timedelta(minutes=10))
    assert (say.retry_delay, say.execution_timeout) == (timedelta(minutes=5), timedelta(minutes=1))
    assert (nightly.doc_md, nightly.get_task("store").conn_id) == ("Uses not-for-files", "shop")
    assert dags["weekly"].timetable.summary == "0 9 * * 1"


def test_check_points_here_for_every_line_that_changes(folder, old):
    named = {
        (problem.file[-7:], problem.line) for problem in folder.problems() if "dagwright migrate" in problem.message
    }
    lines = [3, 4, 7, 8, 11, 18, 20, 23, 28, 32, *([15] if AIRFLOW >= (3, 0) else [])]
    assert named >= {("lts.yml", 3), *(("old.yml", line) for line in lines)}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_diff_is_a_patch(folder, old, call, newline):
    old.write_bytes(("\ufeff" + old.read_text().rstrip().replace("\n", newline)).encode())
    before = contents(folder)
    diff = "".join(each["diff"] for each in json.loads(call("--format", "json").stdout)["files"])
    call("--write")
    subprocess.run(["git", "apply", "--reverse", "--whitespace=nowarn"], input=diff.encode(), check=True)
    assert contents(folder) == before


def test_changed_behaviour_is_told_for_the_dags_concerned(folder, call):
    folder.write("defaults.yml", "start_date: 2026-01-01")
    tasks = "tasks: {t: {operator: a.B}}"
    file = folder.write(
        "d.yml",
        f"""
        cron:
          orientation: LR
          schedule_interval: '@daily'
          {tasks}
        careful: {{schedule_interval: '@daily', catchup: false, {tasks}}}
        manual: {{schedule_interval: None, {tasks}}}
        once: {{schedule_interval: '@once', {tasks}}}
        fed: {{schedule: ['s3://a'], {tasks}}}
        silent: {{{tasks}}}
        """,
    )
    for options, shift in (([], 0), (["--write"], 1)):
        told = problems(call("--format", "json", *options))
        assert [line + shift for _, line, _ in told] == [3, 3, 5, 9]
        for words in ("'ds' and the logical date of 'cron'", "not set for 'cron'", "of 'careful'", "for 'silent'"):
            assert sum(words in message for _, _, message in told) == 1
    assert "schedule:" in file.read_text().splitlines()[1]


@pytest.mark.parametrize(
    ("start", "is_told"), [("default_args: {start_date: 2026-01-01}", True), ("start_date: 1d", False)]
)
def test_a_time_zone_that_starts_to_apply_is_told(folder, call, start, is_told):
    folder.write("d.yml", SMALL.replace("null", "0 6 * * *") + f"  timezone: Asia/Tokyo\n  {start}")
    assert ("ran the schedule of 'd' in UTC" in call().stdout) == is_told


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_mode_and_links_stay(folder, call, encoding):
    real = folder.path.parent / "real.txt"
    real.write_text(SMALL, encoding=encoding)
    real.chmod(0o640)
    for name in ("a.yml", "b.yml"):
        (folder.path / name).symlink_to(real)
    assert "Rewrote 1 file." in call("dags", "--write").stdout
    assert real.read_bytes() == SMALL.replace("_interval", "").encode(encoding)
    assert (stat.S_IMODE(real.stat().st_mode), (folder.path / "a.yml").is_symlink()) == (0o640, True)


def test_other_files_are_left_alone_and_broken_ones_reported(folder, call):
    folder.write("compose.yml", "services: {web: {orientation: LR, schedule_interval: 1}}")
    folder.write("chart/defaults.yml", "orientation: LR")
    folder.write("skipped.yml", SMALL)
    folder.write("torn.yml", "d:\n  schedule_interval: x\n  tasks: [\n")
    folder.write("load.py", "import airflow\nimport dagfactory\n")
    folder.write(".airflowignore", "skipped.yml")
    before = contents(folder)
    result = call("--write", "--format", "json")
    assert (result.exit_code, contents(folder)) == (1, before)
    assert [problem[:2] for problem in problems(result)] == [("dags/load.py", 2), ("dags/torn.yml", 4)]


def test_defaults_outside_the_paths_are_only_mentioned(folder, old, call):
    told = problems(call("dags/team/old.yml", "--write", "--format", "json"))
    assert "Migrate this file too" in told[0][2]
    assert "retry_delay_sec" in (folder.path / "defaults.yml").read_text()
    call("dags/defaults.yml", "--write")
    assert "retry_delay_sec" not in (folder.path / "defaults.yml").read_text()


def test_if_one_file_cannot_be_written_none_is(folder, old, call):
    old.chmod(0o444)
    before = contents(folder)
    result = call("--write")
    assert (result.exit_code, contents(folder)) == (1, before)
    assert "old.yml:1:1: This file cannot be written: It is read-only." in result.stdout


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(folder):
    file = folder.write("d.yml", "edited")
    with pytest.raises(OSError, match="changed meanwhile"):
        project.replace_files({file: (b"read", b"migrated")})
    assert contents(folder) == {file: b"edited"}


def test_defaults_are_not_parsed_again_for_each_file(folder, call, monkeypatch):
    def parses(files):
        for number in range(files):
            folder.write(f"d{number}.yml", SMALL)
        loader.reset_mock()
        call()
        return sum("Five minutes" in each.args[0] for each in loader.mock_calls)

    folder.write("defaults.yml", DEFAULTS)
    monkeypatch.setattr(yaml, "CSafeLoader", loader := mock.Mock(wraps=yaml.CSafeLoader))
    assert parses(2) == parses(10) > 0


def test_it_needs_no_airflow(old):
    script = "import sys, pathlib; from dagwright.migrate.project import migrate_paths as m;"
    script += "print(len(m([pathlib.Path(sys.argv[1])]).changes), 'airflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, old], text=True) == "1 False\n"
