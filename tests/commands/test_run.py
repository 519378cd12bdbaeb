import json
import os
import signal
import subprocess

import psutil

from tests.commands.conftest import DAGWRIGHT, dagwright
from tests.support.processes import wait_for

SETTINGS = """
    airflow:
      connections:
        - conn_id:
          conn_extra: {left: blank}
        - {conn_id: shop, conn_type: http, conn_host: example.org, conn_port: 81, conn_extra: {tier: 2}}
      variables: [{variable_name: version, variable_value: 1.10}]
      pools:
"""


def test_a_run_uses_the_projects_settings_and_never_the_real_database(folder, tmp_path):
    folder.write("../airflow_settings.yaml", SETTINGS)
    folder.write("defaults.yml", "params: {who: nobody}")
    folder.write("team/say.sh", "echo {{ ds }} {{ params.who }} {{ conn.shop.port }} {{ var.value.version }}")
    folder.write("team/d.yml", "d:\n  tasks: {say: {operator: BASH, bash_command: say.sh}}\ne:\n  tasks: {x: {}}")
    real = tmp_path / "real"
    env = os.environ | {"AIRFLOW_HOME": str(real), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{real}.db"}
    options = ["--dag", "d", "--date", "2026-03-04", "--conf", '{"who": "you"}', "--show", "s*"]
    done = dagwright("run", "dags/team/d.yml", *options, cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\n      2026-03-04 you 81 1.10\n" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("Succeeded")
    assert list(tmp_path.glob("real*")) == []


def test_a_failure_ends_with_its_log_and_retries_do_not_wait(folder, tmp_path):
    folder.write("steps.py", "def divide(by):\n    print('dividing')\n    return 1 / by")
    folder.write(
        "d.yml",
        """
        d:
          default_args: {retries: 1, retry_delay: 1 day}
          tasks:
            divide: {decorator: TASK, python_callable: steps.divide, expand: {by: [1, 0]}}
            after: {operator: EMPTY, dependencies: [divide]}
        """,
    )
    done = dagwright("run", "dags/d.yml", "--format", "json", cwd=tmp_path)
    (run,) = json.loads(done.stdout)["runs"]
    assert (done.returncode, run["state"]) == (1, "failed")
    assert run["tasks"] == {"divide[0]": "success", "divide[1]": "failed", "after": "upstream_failed"}
    progress, log = done.stderr.split("Log of divide[1]:")
    assert (progress.count("trying again"), len(progress.strip().splitlines())) == (1, 5)
    assert all(part in log for part in ("dividing", "steps.py", "ZeroDivisionError"))
    assert "site-packages" not in log


def test_wrong_calls_say_what_to_do(folder, tmp_path):
    folder.write("d.yml", "d:\n  start_date: 2026-01-01\n  tasks: {t: {operator: EMPTY}}\ne:\n  tasks: {t: {}}")
    for options, code, words in (
        ([], 2, "Choose one with --dag: d, e"),
        (["--dag", "e"], 1, "d.yml:5:11"),
        (["--dag", "d", "--date", "2025-01-01"], 2, "starts at 2026-01-01"),
        (["--conf", "[1]"], 2, "JSON object"),
    ):
        done = dagwright("run", "dags/d.yml", *options, cwd=tmp_path)
        assert (done.returncode, words in done.stdout + done.stderr) == (code, True), done.stdout + done.stderr


def test_ctrl_c_stops_the_task(folder, tmp_path):
    pid_file = tmp_path / "pid"
    folder.write("d.yml", f"d:\n  tasks: {{t: {{operator: BASH, bash_command: echo $$ > {pid_file}; exec sleep 300}}}}")
    with subprocess.Popen([DAGWRIGHT, "run", "dags/d.yml"], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        task = psutil.Process(int(wait_for(lambda: pid_file.exists() and pid_file.read_text(), "the task")))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    wait_for(lambda: not task.is_running() or task.status() == psutil.STATUS_ZOMBIE, "the task to end", timeout=30)
