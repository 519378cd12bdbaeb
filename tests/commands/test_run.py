import io
import json
import os
import signal
import subprocess
from dataclasses import replace
from unittest import mock

import airflow
import psutil
import pytest
from rich.console import Console

from dagwright.cli.progress import Progress
from dagwright.compat import patches
from dagwright.compat.version import AIRFLOW
from dagwright.language.problems import ProblemReport
from dagwright.local.home import isolated_environment
from dagwright.local.run import Failure, RunStarted, TaskChanged, read_log
from dagwright.local.run_process import RunProcess
from dagwright.local.settings import read_settings
from tests.commands.conftest import DAGWRIGHT, dagwright, write_chain
from tests.dbt.support import duckdb_tables
from tests.support.processes import is_alive, wait_for

SETTINGS = """
    airflow:
      connections:
        - conn_id:
          conn_extra: {left: blank}
        - {conn_id: shop, conn_type: http, conn_port: 81, conn_password: pass-of-4-shops, conn_extra: {tier: 2}}
      variables: [{variable_name: version, variable_value: 1.10}]
      pools:
"""


def test_a_run_uses_the_projects_settings_and_never_the_real_database(folder, tmp_path):
    folder.write("../airflow_settings.yaml", SETTINGS)
    folder.write("defaults.yml", "params: {who: nobody}\nenvironments: {dev: {params: {where: here}}, prod: {}}")
    said = "{{ ds }} {{ params.who }} {{ params.where }} {{ conn.shop.port }} {{ var.value.version }}"
    folder.write("team/say.sh", f"echo {said}\necho {{{{ conn.shop.password }}}}")
    tasks = "say: {operator: BASH, bash_command: say.sh}, "
    tasks += "show: {decorator: TASK, python_callable: steps.show, text: '{{ conn.shop.password }}'}"
    folder.write("steps.py", "def show(text): print('shown:', text)")
    folder.write("team/d.yml", f"d:\n  tasks: {{{tasks}}}\ne:\n  tasks: {{x: {{}}}}")
    real = tmp_path / "real"
    env = os.environ | {"AIRFLOW_HOME": str(real), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{real}.db"}
    options = ["--dag", "d", "--env", "dev", "--date", "2026-03-04", "--conf", '{"who": "you"}', "--show", "s*"]
    done = dagwright("run", "dags/team/d.yml", *options, cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\n      2026-03-04 you here 81 1.10\n" in done.stdout
    assert "[] []" not in done.stdout
    assert ("shown: ***" in done.stdout, "pass-of-4-shops" in done.stdout) == (True, False)
    assert done.stdout.splitlines()[-1].startswith("Succeeded")
    assert list(tmp_path.glob("real*")) == []


def test_a_failure_ends_with_its_log_and_retries_do_not_wait(folder, tmp_path):
    folder.write("steps.py", "def divide(by, dsn):\n    print('dividing', dsn.strip(), 'by', by)\n    return 1 / by")
    folder.write(
        "d.yml",
        """
        d:
          default_args: {retries: 1, retry_delay: 1 day}
          tasks:
            divide: {decorator: TASK, python_callable: steps.divide, partial: {dsn: $DSN}, expand: {by: [1, 0]}}
            after: {operator: EMPTY, dependencies: [divide]}
            later: {operator: EMPTY, start_date: 2200-01-01}
            other:
              operator: airflow.providers.standard.operators.trigger_dagrun.TriggerDagRunOperator
              trigger_dag_id: elsewhere
        """,
    )
    done = dagwright("run", "dags/d.yml", "--format", "json", cwd=tmp_path, env=os.environ | {"DSN": "pw=hunter2\n"})
    (run,) = json.loads(done.stdout)["runs"]
    assert (done.returncode, run["state"]) == (1, "failed")
    assert run["tasks"] == {
        "divide[0]": "success",
        "divide[1]": "failed",
        "after": "upstream_failed",
        "later": "left_out",
        "other": "success",
    }
    progress, log = done.stderr.split("Log of divide[1]:")
    assert (progress.count("trying again"), len(progress.strip().splitlines())) == (1, 8)
    assert "the DAG 'elsewhere', which is not run here" in progress
    assert "hunter2" not in done.stdout + done.stderr
    assert all(part in log for part in ("dividing $DSN by 0", "--reveal", "steps.py", "ZeroDivisionError"))
    assert "site-packages" not in log


def test_a_task_that_ends_the_process_is_named(folder, tmp_path):
    folder.write("steps.py", "import os\ndef crash():\n    print('last words')\n    os._exit(9)")
    folder.write("d.yml", "d:\n  tasks: {t: {decorator: TASK, python_callable: steps.crash}}")
    done = dagwright("run", "dags/d.yml", "--format", "json", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (done.returncode, report["runs"][0]["state"]) == (1, "failed")
    assert report["messages"] == ["The process ended in the task 't' (exit code 9):\nlast words"]


def test_a_run_is_refused_if_its_tasks_cannot_be_watched(monkeypatch):
    monkeypatch.setattr(patches, "LOCAL_TASKS", replace(patches.LOCAL_TASKS, target="airflow:gone", _is_applied=False))
    events = []
    RunProcess(None, events.append, None).main()
    assert events == [Failure(patches.LOCAL_TASKS.problem)]
    assert "`dagwright dev` works" in events[0].text


@pytest.mark.long
@pytest.mark.skipif(not patches.LOCAL_API.is_needed, reason="Airflow 2 has no API for tasks.")
@pytest.mark.skipif(AIRFLOW == (3, 2), reason="Its own dag.test() fails, as it drops the API that it has started.")
def test_tasks_run_without_the_patch_of_their_api(folder, tmp_path):
    move = "from dagwright.compat import patches\npatches.LOCAL_API.target = 'airflow:gone'"
    folder.write("steps.py", f"{move}\ndef answer(): return 42")
    folder.write("d.yml", "d:\n  tasks: {t: {decorator: TASK, python_callable: steps.answer}}")
    report = json.loads(dagwright("run", "dags/d.yml", "--format", "json", cwd=tmp_path).stdout)
    assert report["runs"][0]["tasks"] == {"t": "success"}
    assert ["cannot patch airflow:gone" in message for message in report["messages"]] == [True]


def test_a_deployments_storage_is_left_alone_and_its_secrets_are_used(monkeypatch, tmp_path):
    storage = ["CORE__XCOM_BACKEND", "STATE_STORE__BACKEND", "WORKERS__STATE_STORE_BACKEND"]
    secrets = ["SECRETS__BACKEND", "WORKERS__SECRETS_BACKEND"]
    for name in storage + secrets:
        monkeypatch.setenv(f"AIRFLOW__{name}", "real.Backend")
    environment = isolated_environment(tmp_path)
    assert [name for name in storage + secrets if f"AIRFLOW__{name}" in environment] == secrets


def test_a_password_beside_a_uri_is_not_dropped(folder, tmp_path):
    folder.write(
        "../airflow_settings.yaml", "airflow: {connections: [{conn_id: a, conn_uri: 'b://c', conn_password: d}]}"
    )
    read_settings(tmp_path, report := ProblemReport())
    assert ["belong in the URI" in problem.message for problem in report.errors] == [True]


def test_wrong_calls_say_what_to_do(folder, tmp_path):
    folder.write("d.yml", "d:\n  start_date: 2026-01-01\n  tasks: {t: {operator: EMPTY}}\ne:\n  tasks: {t: {}}")
    for options, code, words in (
        ([], 2, "Choose one with --dag: d, e"),
        (["--dag", "e"], 1, "d.yml:5:11"),
        (["--dag", "d", "--show", "tt"], 2, "Did you mean 't'"),
        (["--conf", "[1]"], 2, "JSON object"),
    ):
        done = dagwright("run", "dags/d.yml", *options, cwd=tmp_path)
        assert (done.returncode, words in done.stdout + done.stderr) == (code, True), done.stdout + done.stderr


KEPT = """
    d:
      default_args: {on_success_callback: steps.note}
      task_groups: {each: {expand: {number: +numbers}}}
      tasks:
        numbers: {decorator: TASK, python_callable: steps.numbers, count: "{{ params.count }}"}
        double: {decorator: TASK, python_callable: steps.double, task_group_name: each, number: "${{ number }}"}
        again: {decorator: TASK, python_callable: steps.double, task_group_name: each, number: +double}
        total: {decorator: TASK, python_callable: steps.total, numbers: +again, word: total}
      params: {count: 3}
"""
KEPT_STEPS = """
    def numbers(count): return list(range(1, int(count) + 1))
    def double(number): return 2 * number
    def total(numbers, word, ds): print(word, sum(numbers), ds)
    def note(context): open("called", "a").write(context["ti"].task_id)
"""


@pytest.fixture
def run_kept(folder, tmp_path):
    folder.write("steps.py", KEPT_STEPS)
    folder.write("d.yml", KEPT)

    def run(line, code=0):
        done = dagwright("run", "dags/d.yml", *line.split(), cwd=tmp_path)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.newest
def test_a_kept_run_goes_on_after_an_edit(folder, run_kept, tmp_path):
    assert "d, 2026-03-04, 2 of 4 tasks\n" in run_kept("--to double --keep --date 2026-03-04 --no-callbacks")
    assert not (tmp_path / "called").exists()
    refusal = "'total' needs the result of 'each.again', which is left out. The kept run has none."
    assert refusal in run_kept("--task total --keep", 2)
    folder.write("d.yml", KEPT.replace("word: total", "word: sum"))
    assert "  sum 24 2026-03-04\n" in run_kept("--from again --keep --show total")
    assert (tmp_path / "called").read_text() == "each.again" * 3 + "total"
    assert [each.read_text() for each in tmp_path.glob(".dagwright/run/*/.gitignore")] == ["*\n"]


@pytest.mark.long
def test_kept_runs_are_apart_by_date_and_follow_a_changed_length(run_kept):
    assert "add --keep" in run_kept("--task total", 2)
    run_kept("--keep --date 2026-03-04")
    run_kept('--keep --date 2026-03-05 --conf {"count":2}')
    assert "total 12 2026-03-05" in run_kept("--keep --task total")
    assert "total 24 2026-03-04" in run_kept("--keep --task total --date 2026-03-04")
    assert "kept run has none" in run_kept("--keep --task total --date 2026-03-06", 2)
    for count, total in ((2, 12), (4, 40)):
        run_kept(f'--keep --to each --date 2026-03-04 --conf {{"count":{count}}}')
        assert f"total {total} 2026-03-04" in run_kept("--keep --task total --date 2026-03-04")
    assert "total 24 2026-03-04" in run_kept("--keep --date 2026-03-04 --show total")


@pytest.mark.long
@pytest.mark.parametrize("execution", ["", ", execution: per_node"])
def test_dbt_builds_only_the_chosen_nodes_and_builds_them_anew(folder, run_kept, execution):
    project = write_chain(folder)
    folder.write(
        "d.yml", f"d:\n  tasks: {{first: {{operator: EMPTY}}, w: {{dbt: ../shop, dependencies: first{execution}}}}}"
    )
    run_kept("--keep --to w.b")
    assert duckdb_tables(project / "warehouse.duckdb") == {"a": [(1,)], "b": [(1,)], "hook": [(1,)]}
    for name, (old, new) in {"a": ("1", "5"), "b": ("*", "id + 1 as id")}.items():
        (model := project / f"models/{name}.sql").write_text(model.read_text().replace(old, new))
    run_kept("--keep --from b")
    assert duckdb_tables(project / "warehouse.duckdb") == {"a": [(1,)], "b": [(2,)], "c": [(2,)], "hook": [(1,)]}


@pytest.mark.long
@pytest.mark.skipif(AIRFLOW < (3, 3), reason="Offloading needs Airflow 3.3.")
def test_a_worker_builds_only_the_chosen_dbt_node(folder, run_kept):
    project = write_chain(folder)
    jobs = f"from dagwright.worker import Worker\nworker = Worker()\nworker.dbt('shop', project_dir='{project}')"
    folder.write("jobs.py", jobs)
    folder.write("d.yml", "d:\n  tasks: {w: {dbt: ../shop, worker: shop}}")
    run_kept("--task w.a --worker jobs:worker")
    assert duckdb_tables(project / "warehouse.duckdb").keys() == {"a", "hook"}


@pytest.mark.long
@pytest.mark.skipif(AIRFLOW < (3, 3), reason="Arrivals need Airflow 3.3.")
def test_a_dag_that_comes_after_another_goes_on_with_its_kept_partition(folder, run_kept):
    folder.write("up.yml", "up: {schedule: '@hourly', start_date: 2026-03-01, tasks: {t: {operator: EMPTY}}}")
    folder.write(
        "d.yml",
        """
        d:
          schedule: {type: arrival, value: {after: up, start: 2026-03-01}}
          tasks:
            day: {operator: BASH, bash_command: "echo {{ ds }}"}
            say: {operator: BASH, bash_command: "echo {{ ds }}={{ ti.xcom_pull('day') }}", dependencies: [day]}
        """,
    )
    assert "would wait for up" in run_kept("--keep --task day --partition 2026-03-02")
    assert "  2026-03-02=2026-03-02\n" in run_kept("--keep --task say")


@pytest.mark.long
@pytest.mark.skipif(AIRFLOW < (3, 3), reason="Arrivals and offloading need Airflow 3.3.")
def test_a_kept_partition_offloads_its_job_anew(folder, run_kept):
    jobs = "from dagwright.worker import Worker\nworker = Worker()\n@worker.job\ndef count(files): return len(files)"
    folder.write("jobs.py", jobs)
    folder.write(
        "d.yml",
        """
        d:
          schedule: {type: arrival, value: {path: "../in/{{ ds }}*.csv", start: 2026-03-01, settle: 0}}
          tasks:
            count: {offload: count, data: {files: +arrival.files}, timeout: 1m}
            say: {operator: BASH, bash_command: "echo {{ ds }}={{ ti.xcom_pull('count') }}", dependencies: [count]}
        """,
    )
    for name in ("01", "02", "02b"):
        folder.write(f"../in/2026-03-{name}.csv", "a")
    run_kept("--keep --task count --worker jobs:worker")
    folder.write("jobs.py", jobs.replace("len(files)", "10 * len(files)"))
    run_kept("--keep --task count --partition 2026-03-02 --worker jobs:worker")
    said = run_kept("--keep --task say")
    assert ("  2026-03-01=1\n" in said, "  2026-03-02=20\n" in said) == (True, True), said


@pytest.mark.long
@pytest.mark.skipif(AIRFLOW < (3, 2), reason="Partitioned timetables need Airflow 3.2.")
def test_kept_runs_are_apart_by_key(folder, run_kept):
    timetable = "{__type__: airflow.sdk.PartitionedAssetTimetable, assets: {__type__: airflow.sdk.Asset, name: a}}"
    first = "first: {operator: BASH, bash_command: 'echo {{ dag_run.partition_key }}'}"
    say = """say: {operator: BASH, bash_command: "echo got={{ ti.xcom_pull('first') }}", dependencies: [first]}"""
    folder.write("d.yml", f"d:\n  schedule: {timetable}\n  tasks: {{{first}, {say}}}")
    for key in ("east", "west"):
        run_kept(f"--keep --partition {key}")
    assert "  got=west\n" in run_kept("--keep --task say")
    assert "  got=east\n" in run_kept("--keep --task say --partition east")


STUBBORN = """
    import pathlib, subprocess, tempfile, time

    def wait(mark):
        with tempfile.TemporaryDirectory():
            subprocess.Popen(["sh", "-c", "trap '' INT; exec sleep 300"], start_new_session=True)
            pathlib.Path(mark).touch()
            time.sleep(300)
"""


@pytest.mark.parametrize(
    ("number", "task"),
    [
        (signal.SIGINT, "operator: BASH, bash_command: 'touch MARK; sleep 300'"),
        (signal.SIGKILL, "decorator: TASK, python_callable: steps.wait, mark: MARK"),
    ],
    ids=["ctrl-c", "kill"],
)
def test_a_stopped_run_starts_nothing_more_and_leaves_nothing(folder, tmp_path, number, task):
    mark, temporary = tmp_path / "mark", tmp_path / "temporary"
    temporary.mkdir()
    folder.write("steps.py", STUBBORN)
    after = "operator: BASH, bash_command: touch MARK.after, dependencies: [t], trigger_rule: all_done"
    folder.write("d.yml", f"d:\n  tasks: {{t: {{{task}}}, after: {{{after}}}}}".replace("MARK", str(mark)))
    env = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([DAGWRIGHT, "run", "dags/d.yml"], cwd=tmp_path, env=env) as process:
        wait_for(mark.exists, "the task")
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        assert process.wait() == (130 if number == signal.SIGINT else -number)
    wait_for(lambda: not any(map(is_alive, family)), "every process to end", timeout=60)
    assert (list(temporary.iterdir()), list(tmp_path.glob("mark.*"))) == ([], [])


def test_progress_does_not_go_over_the_finished_tasks_again(tmp_path):
    class Unlisted(dict):
        __iter__ = keys = items = values = None

    progress = Progress(Console(file=io.StringIO()), status := mock.Mock(), False)
    progress.show(RunStarted("d", "today", ["a", "b"]))
    progress.runs[0].tasks = Unlisted()
    for task in ("a[0]", "a[1]", "b"):
        for state in ("running", "success"):
            progress.show(TaskChanged(task, state, tmp_path))
    assert [str(call.args[0]) for call in status.update.mock_calls] == [
        "a[0]  (1 of 2)",
        "a[1]  (1 of 2)",
        "b  (2 of 2)",
    ]


def test_ids_need_not_be_ascii(folder, tmp_path):
    folder.write(
        "d.yml",
        """
        größe:
          params: {full_refresh: false}
          tasks:
            读取: {operator: BASH, bash_command: echo limit $AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT}
            grüße: {operator: BASH, bash_command: "echo got {{ ti.xcom_pull('读取') }}", dependencies: [读取]}
        """,
    )
    done = dagwright("run", "dags/d.yml", "--show", "grüße", "--conf", '{"ful_refresh": true}', cwd=tmp_path)
    assert (done.returncode, "  got limit 0\n" in done.stdout) == (0, True), done.stdout + done.stderr
    assert "Did you mean 'full_refresh'" in done.stdout


@pytest.mark.parametrize(("password", "errors"), [("${NO_SUCH}", 1), ("$PATH", 1), ("$ecret", 0), ("a$PATH", 0)])
def test_a_variable_in_the_settings_is_not_taken_as_text(folder, tmp_path, password, errors):
    connection = f"{{conn_id: a, conn_type: http, conn_password: '{password}'}}"
    folder.write("../airflow_settings.yaml", f"airflow: {{connections: [{connection}]}}")
    read_settings(tmp_path, report := ProblemReport())
    assert ["not expanded" in problem.message for problem in report.errors] == [True] * errors


def test_a_traceback_keeps_the_users_frames_also_in_a_folder_named_airflow(tmp_path):
    own = ['  File "/opt/airflow/dags/steps.py", line 2, in step', "    return 1 / 0"]
    others = [f'  File "{file}", line 1, in run\n    hidden()' for file in (airflow.__file__, patches.__file__)]
    (log := tmp_path / "log").write_text("\n".join(["Traceback (most recent call last):", *others, *own, "Error"]))
    assert read_log(log).splitlines() == ["Traceback (most recent call last):", *own, "Error"]
