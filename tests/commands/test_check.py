import json
import os
import subprocess
import sys

import pytest
import yaml

from tests.commands.conftest import CHECKOUT, DAGWRIGHT, dagwright

BAD = "d:\n  tasks:\n    t:\n      operator: BASH\n      bash_command: x\n      retrys: 3\n"


def test_text(folder, call):
    folder.write("d.yml", BAD)
    result = call("check")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "dags/d.yml:6:7: BashOperator has no argument 'retrys'. Did you mean 'retries'?",
        "    6 |       retrys: 3",
        "      |       ^^^^^^",
        "",
        "Checked 1 DAG: 1 error.",
    ]


def test_json_holds_nothing_else_and_no_airflow_home_is_left(folder, tmp_path):
    folder.write("noisy.py", "print('imported')\ndef make(): ...")
    folder.write("d.yml", "d:\n  tasks: {t: {operator: PYTHON, python_callable: noisy.make, pool_slots: x}}")
    env = {name: value for name, value in os.environ.items() if name != "AIRFLOW_HOME"} | {"HOME": str(tmp_path)}
    (problem,) = json.loads(dagwright("check", "dags", "--format", "json", cwd=tmp_path, env=env).stdout)
    assert (problem["file"], problem["line"], problem["severity"]) == ("dags/d.yml", 2, "error")
    assert not (tmp_path / "airflow").exists()


def test_a_files_text_cannot_become_a_github_command(folder, call):
    folder.write("a,b.yml", "d:\n  tasks: {t: {component: fails.now}}")
    folder.write("fails.py", "def now(): raise ValueError('100%\\n::add-mask::x')")
    first, *rest = call("check", "--format", "github").stdout.splitlines()
    assert first.startswith("::error file=dags/a%2Cb.yml,line=2,col=11,endColumn=12::")
    assert first.endswith("100%25%0A::add-mask::x")
    assert not any(line.startswith("::") for line in rest)


def test_exit_codes(folder, call):
    folder.write("d.yml", "d:\n  orientation: LR\n  tasks: {t: {operator: EMPTY}}")
    assert [call("check", *more).exit_code for more in ([], ["--strict"], ["nowhere"])] == [0, 1, 2]


def test_help_and_completion_answer_without_airflow():
    script = """
import sys
from typer.testing import CliRunner
from typer.main import get_command
from dagwright.cli import app
for name in ["", *get_command(app).commands]:
    assert CliRunner().invoke(app, [*filter(None, [name]), "--help"]).exit_code == 0
print("airflow" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    env = os.environ | {"_DAGWRIGHT_COMPLETE": "complete_bash", "COMP_WORDS": "dagwright ex", "COMP_CWORD": "1"}
    assert dagwright(cwd=CHECKOUT, env=env).stdout.split() == ["explain"]


def test_the_pre_commit_hook(folder, tmp_path):
    hooks = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    (tmp_path / ".pre-commit-config.yaml").write_text(yaml.safe_dump({"repos": [{"repo": "local", "hooks": hooks}]}))
    folder.write("d.yml", BAD)
    subprocess.run("git init -q && git add .", shell=True, cwd=tmp_path, check=True)
    env = os.environ | {"PATH": f"{DAGWRIGHT.parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["pre-commit", "run"], cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, "Did you mean 'retries'" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("run dags/d.yml --date 2026-03-01 --date=2026-03-02", 2, "given more than once"),
        ("arrivals why d --format json --format text", 2, "given more than once"),
        ("run dags/load.py", 2, "This is a Python file"),
        ("graph dags/load.py", 2, "This is a Python file"),
        ("check dags/load.py", 1, "This is a Python file"),
    ],
)
def test_a_call_that_would_be_misread_names_the_cause(folder, call, arguments, code, words):
    folder.write("d.yml", "d: {tasks: {t: {operator: EMPTY}}}")
    folder.write("load.py", "import dagwright")
    done = call(*arguments.split())
    assert (done.exit_code, words in done.output) == (code, True), done.output


@pytest.mark.parametrize("command", ["check", "graph", "explain"])
def test_commands_wait_for_a_slow_load(folder, call, command):
    folder.write("own.py", "import os\ndef make(): assert os.environ['AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT'] == '0'")
    folder.write("d.yml", "d: {tasks: {t: {component: own.make}}}")
    assert call(command, "dags/d.yml").exit_code == 0


@pytest.mark.parametrize("command", [[], ["dbt"], ["run"]])
def test_help_shows_no_value_for_a_flag(call, command):
    assert "bool" not in call(*command, "--help").stdout.lower()


@pytest.mark.parametrize("path", ["dags", ".", "dags/load.py"])
def test_prepare_has_a_loader_file_read_its_own_dags_folder(folder, call, path):
    folder.write("load.py", "# airflow\nfrom dagwright import load_yaml_dags\nload_yaml_dags(globals())\nassert d")
    folder.write("d.yml", "d: {environments: {dev: {description: x}}, tasks: {t: {operator: EMPTY}}}")
    report = json.loads(call("dbt", "prepare", path, "--env", "dev", "--format", "json").stdout)
    assert report == {"prepared": [], "problems": []}
