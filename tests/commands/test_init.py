import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from dagwright.compat.version import AIRFLOW
from tests.commands.conftest import CHECKOUT

UV = CHECKOUT / ".venvs/uv/bin/uv"


def files(project):
    return {str(path.relative_to(project)): path.read_bytes() for path in project.rglob("*") if path.is_file()}


def test_an_existing_project_gets_only_what_is_missing(folder, call, tmp_path):
    folder.write("mine.py", "from dagfactory import load_yaml_dags")
    folder.write("../requirements.txt", "pandas\n")
    before = files(tmp_path)
    assert "Add this line to requirements.txt: dagwright" in call("init").stdout
    after = files(tmp_path)
    assert before.items() <= after.items()
    assert [name for name in after if name.startswith("dags/")] == ["dags/mine.py"]
    assert not {"pytest.ini", "tests/test_dags.py"} & after.keys()
    assert {"Dockerfile", "packages.txt", "airflow_settings.yaml", "dagwright.schema.json"} <= after.keys()
    assert (b"YamlImporter" in after["Dockerfile"], b"ENVIRONMENT" in after["Dockerfile"]) == (False, False)
    assert call("init").stdout.startswith("Nothing is missing.")
    assert files(tmp_path) == after


def test_a_new_project_loads_yaml_in_one_way(call, tmp_path):
    assert "Dockerfile:" not in call("init").stdout
    uses_importer = "dagwright.YamlImporter" in (tmp_path / "Dockerfile").read_text()
    assert (uses_importer, (tmp_path / "dags/load_yaml.py").exists()) == (AIRFLOW >= (3, 4), AIRFLOW < (3, 4))
    (tmp_path / "Dockerfile").write_text("FROM mine")
    assert ("dagwright.YamlImporter" in call("init").stdout) == uses_importer


def test_a_new_project_is_clean_and_its_policy_holds(folder, call):
    call("init")
    assert call("check", "--strict").stdout == "Checked 2 DAGs: no problems.\n"
    validator = jsonschema.Draft7Validator(json.loads((folder.path.parent / "dagwright.schema.json").read_text()))
    for file in folder.path.rglob("*.yml"):
        validator.validate(json.loads(json.dumps(yaml.safe_load(file.read_text()), default=str)))
    problem = folder.write("analysts/d.yml", "analysts_d:\n  tasks: {t: {operator: BASH, bash_command: id}}")
    assert [(each.file, "does not allow" in each.message) for each in folder.problems()] == [(str(problem), True)]


@pytest.mark.skipif(AIRFLOW != (3, 3), reason="It installs the pinned Airflow, whichever runs the test.")
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_an_installation_outside_the_checkout_goes_from_init_to_a_run(tmp_path, source):
    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if source == "wheel":
        run(UV, "build", "--quiet", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, CHECKOUT)
        (target,) = tmp_path.glob("*.whl")
    else:
        target = f"git+{CHECKOUT.as_uri()}"
    run(UV, "venv", "--quiet", "--python", sys.executable, "venv")
    install = [UV, "pip", "install", "--quiet", "--python", "venv", "--constraint", CHECKOUT / "constraints.txt"]
    run(*install, f"dagwright[airflow] @ {target}", "pytest")
    command = tmp_path / "venv/bin/dagwright"
    run(command, "init", "my project")
    project = tmp_path / "my project"
    assert run(command, "check", cwd=project) == "Checked 2 DAGs: no problems.\n"
    assert "Hello, Dagwright!" in run(command, "run", "dags/hello.yml", "--show", "greet", cwd=project)
    assert "4 passed" in run(command.with_name("pytest"), cwd=project)
    assert (project / "requirements.txt").read_text().startswith(f"dagwright @ {'git+' * (source == 'git')}file://")
    assert {"dags", "include", "plugins", ".gitignore"} <= {path.name for path in project.iterdir()}
