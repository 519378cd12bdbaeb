import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from dagwright.views.schema import project_schema
from tests.language.test_components import REPORT, USE
from tests.language.test_environments import SALES
from tests.language.test_policy import POLICY

FILES = {
    "defaults.yml": "start_date: 2026-01-01\ndefault_args: {retries: 1, cwd: a, mail_server: x}\nenvironments: [dev]",
    "team/dagwright-policy.yml": POLICY,
    "templates/report.yml": REPORT,
    "use.yml": USE.replace("d:\n", "use:\n"),
    "d.yml": SALES,
    "python.yml": "values:\n  tasks:\n    a: {decorator: TASK, python_callable: json.dumps, obj: 1}\n"
    "    b: {operator: BASH, expand: {bash_command: [x]}}\n    c: {operator: PYTHON, python_callable: os.getcwd}",
}


@pytest.fixture
def fits(folder):
    for name, text in FILES.items():
        folder.write(name, text)
    jsonschema.Draft7Validator.check_schema(schema := project_schema([folder.path]))
    validator = jsonschema.Draft7Validator(schema)

    def fits(text):
        data = yaml.safe_load(folder.write("../edited.yml", text).read_text())
        return validator.is_valid(json.loads(json.dumps(data, default=str)))

    return fits


def test_every_kind_of_file_fits_and_its_mistakes_do_not(folder, fits):
    assert folder.problems() == []
    assert [name for name, text in FILES.items() if not fits(text)] == []
    mistakes = [
        ("defaults.yml", "retries", "retrys"),
        ("defaults.yml", "retries: 1", "retries: many"),
        ("defaults.yml", "start_date", "start_dat"),
        ("team/dagwright-policy.yml", "callables", "calables"),
        ("team/dagwright-policy.yml", "[TEAM_*]", "{a: b}"),
        ("templates/report.yml", "type: integer", "type: integr"),
        ("templates/report.yml", "default: 2", "defualt: 2"),
        ("templates/report.yml", "retries", "retrys"),
        ("use.yml", "table: sales", "tries: 1"),
        ("use.yml", "table: sales", "table: sales\n      mode: ful"),
        ("d.yml", "owner", "onwer"),
        ("d.yml", "retries: 3", "retrys: 3"),
        ("d.yml", "bash_command", "doc"),
        ("python.yml", "python_callable: json.dumps", "doc: x"),
        ("python.yml", "python_callable: os.getcwd", "doc: x"),
    ]
    assert [each for each in mistakes if fits(FILES[each[0]].replace(*each[1:]))] == []


def test_an_argument_that_defaults_give_is_not_required_and_their_typos_stay_wrong(folder):
    folder.write("defaults.yml", "default_args: {bash_command: x, retrys: 1}")
    file = folder.write("d.yml", "d: {tasks: {t: {operator: BASH}}}")
    validator = jsonschema.Draft7Validator(project_schema([folder.path]))
    assert validator.is_valid(yaml.safe_load(file.read_text()))
    assert not validator.is_valid({"default_args": {"retrys": 1}})


def test_the_manuals_examples_check_clean_and_fit(folder):
    pages = [
        (Path(__file__).parents[2] / f"docs/{name}.md").read_text() for name in ("environments", "components", "policy")
    ]
    examples = dict(re.findall(r"```yaml\n# dags/(\S+)\n(.*?)```", "".join(pages), re.DOTALL))
    examples["analysts/a.yml"] = "analysts_a: {tasks: {r: {component: ../templates/report.yml, table: a}}}"
    for name, text in examples.items():
        folder.write(name, text)
    assert folder.problems() == []
    assert folder.load(env="prod").keys() == {"sales", "reports", "analysts_a"}
    validator = jsonschema.Draft7Validator(project_schema([folder.path]))
    for text in examples.values():
        validator.validate(json.loads(json.dumps(yaml.safe_load(text), default=str)))
