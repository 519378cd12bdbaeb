from types import SimpleNamespace

import pytest

from dagwright.compat import patches
from dagwright.compat.database import BundleFile
from dagwright.language.problems import Problem
from dagwright.loader.problem_dag import list_problems
from dagwright.secrets.redaction import Redactor
from dagwright.ui import app, commands, problems, terminal
from dagwright.ui.view import DatabaseOwner, View


def stored(monkeypatch, errors, dags, loaded=(), source=""):
    monkeypatch.setattr(problems, "import_errors", lambda: {BundleFile("git", k): v for k, v in errors.items()})
    monkeypatch.setattr(problems, "dags_by_file", lambda: {BundleFile("git", k): v for k, v in dags.items()})
    monkeypatch.setattr(problems, "docs_of_tagged", lambda _: {})
    monkeypatch.setattr(problems, "loaded_dags", lambda: set(loaded))
    monkeypatch.setattr(problems, "last_source", lambda _: source)
    for module in (app, commands):
        monkeypatch.setattr(module, "report_redactor", Redactor)


def test_a_patch_that_does_not_fit_is_on_the_page_and_in_status(monkeypatch):
    monkeypatch.setattr(patches, "PATCHES", [patches.Patch("gone:run", (), "It walks.", (2, 0))])
    stored(monkeypatch, {}, {})
    monkeypatch.setattr(commands, "read_jobs", lambda *_, limit: ({}, []))
    for name in ("read_arrivals", "read_strays"):
        monkeypatch.setattr(commands, name, lambda *_: [])
    sentence = "Dagwright cannot patch gone:run in this Airflow. It walks."
    answer = commands.status(DatabaseOwner(), [], 1, 1)
    assert (answer["patch_problems"], answer["problems"]) == ([sentence], [])
    assert sentence in terminal.as_text(answer | {"database": ""}, with_problems=True)
    assert sentence in app.problems(DatabaseOwner(), View()).body.decode()


@pytest.mark.parametrize(
    ("stored_as", "dags_in"),
    [("team/a.yml", "team/a.yml"), ("team/a.yml/problems", "team/a.yml"), ("team/a.yml.problems.py", "team/a.yml.py")],
)
@pytest.mark.parametrize(
    ("readable", "expected"), [({"one", "two"}, ["Wrong."]), ({"one"}, [problems.WITHHELD]), (set(), [])]
)
def test_a_files_errors_are_for_those_who_may_read_all_its_dags(monkeypatch, stored_as, dags_in, readable, expected):
    listing = list_problems([Problem("/checkout/team/a.yml", 3, 5, "error", "Wrong.")])

    stored(monkeypatch, {stored_as: listing}, {dags_in: {"one", "two"}})
    found = problems.read_problems(SimpleNamespace(dag_ids=readable, reads_import_errors=lambda: True)).errors
    assert [(each.file, each.message) for each in found] == [("team/a.yml", message) for message in expected]


def test_the_id_of_a_dag_that_broke_finds_its_files_error(monkeypatch):
    errors = {name: list_problems([Problem(f"/git/{name}", 3, 5, "error", "Wrong.")]) for name in ("a.yml", "b.yml")}
    stored(monkeypatch, errors, {"a.yml": {"sales"}, "b.yml": {"stock", "good"}}, loaded={"good"})
    found = problems.read_problems(DatabaseOwner()).about(View(q="stock"), DatabaseOwner())
    assert [(each.file, each.unloaded) for each in found] == [("b.yml", ("stock",))]


@pytest.mark.parametrize(
    ("error", "source", "shown"),
    [
        ("ModuleNotFoundError: No module named 'dagwright'", "", "No module named"),
        ("    load_yaml_dags(globals(), folder=1)\nTypeError: no such argument", "", "no such argument"),
        ("SyntaxError: '(' was never closed", "load_yaml_dags(globals())", "was never closed"),
        ("File /home/dagwright/a.py\nSyntaxError: '(' was never closed", "DAG('a')", "cannot import 1 Python file"),
    ],
)
def test_a_python_file_that_cannot_be_imported_is_never_green(monkeypatch, error, source, shown):
    stored(monkeypatch, {"a.py": error}, {"a.py": {"a"}}, source=source)
    text = app.problems(DatabaseOwner(), View()).body.decode()
    assert shown in text
    assert "No problems" not in text
