from types import SimpleNamespace

import pytest

from dagwright.compat import patches
from dagwright.compat.database import BundleFile
from dagwright.language.problems import Problem
from dagwright.loader.problem_dag import list_problems
from dagwright.secrets.redaction import Redactor
from dagwright.ui import app, problems, terminal
from dagwright.ui.view import View


def test_a_patch_that_does_not_fit_is_on_the_page_and_in_status(monkeypatch):
    monkeypatch.setattr(patches, "PATCHES", [patches.Patch("gone:run", (), "It walks.", (2, 0))])
    for module in (app, terminal):
        monkeypatch.setattr(module, "report_redactor", Redactor)
        for name in ("read_problems", "read_jobs", "read_arrivals", "read_strays"):
            monkeypatch.setattr(module, name, lambda *_: [])
    sentence = "Dagwright cannot patch gone:run in this Airflow. It walks."
    overview = terminal.read_overview(None, 1, 1)
    assert (terminal.as_json(overview)["patch_problems"], overview.has_errors) == ([sentence], False)
    assert sentence in terminal.as_text(overview, with_problems=True)
    assert sentence in app.problems(None, View()).body.decode()


@pytest.mark.parametrize(
    ("stored_as", "dags_in"),
    [("team/a.yml", "team/a.yml"), ("team/a.yml/problems", "team/a.yml"), ("team/a.yml.problems.py", "team/a.yml.py")],
)
@pytest.mark.parametrize(
    ("readable", "expected"), [({"one", "two"}, ["Wrong."]), ({"one"}, [problems.WITHHELD]), (set(), [])]
)
def test_a_files_errors_are_for_those_who_may_read_all_its_dags(monkeypatch, stored_as, dags_in, readable, expected):
    listing = list_problems([Problem("/checkout/team/a.yml", 3, 5, "error", "Wrong.")])

    monkeypatch.setattr(problems, "import_errors", lambda: {BundleFile("git", stored_as): listing})
    monkeypatch.setattr(problems, "dags_by_file", lambda: {BundleFile("git", dags_in): {"one", "two"}})
    monkeypatch.setattr(problems, "docs_of_tagged", lambda _: {})
    found = problems.read_problems(SimpleNamespace(dag_ids=readable, reads_import_errors=lambda: True))
    assert [(each.file, each.message) for each in found] == [("team/a.yml", message) for message in expected]
