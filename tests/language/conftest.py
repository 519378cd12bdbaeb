import re
import sys
import textwrap

import pytest

import dagwright
from tests.versions.marks import AIRFLOW

SHORTHAND = {
    "BASH": "airflow.providers.standard.operators.bash.BashOperator",
    "EMPTY": "airflow.providers.standard.operators.empty.EmptyOperator",
    "PYTHON": "airflow.providers.standard.operators.python.PythonOperator",
    "TASK": "airflow.sdk.task",
}


def schedule_of(dag):
    return dag.schedule if AIRFLOW >= (3, 0) else dag.schedule_interval


def condition_of(dag):
    if AIRFLOW < (2, 10):
        return dag.dataset_triggers
    return dag.timetable.asset_condition if AIRFLOW >= (3, 0) else dag.timetable.dataset_condition


class Folder:
    """A DAGs folder. In what is written to it, the words of SHORTHAND stand for import paths."""

    def __init__(self, path):
        self.path = path

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = re.sub(rf"\b({'|'.join(SHORTHAND)})\b", lambda word: SHORTHAND[word[0]], textwrap.dedent(text))
        file.write_text(text.removeprefix("\n"), encoding="utf-8")
        return file

    def load(self, **options):
        from dagwright.compat.sdk import DAG

        found = {}
        dagwright.load_yaml_dags(found, **{"dags_folder": str(self.path), **options})
        return {name: each for name, each in found.items() if isinstance(each, DAG)}

    def problems(self, text=None):
        if text is not None:
            self.write("d.yml", text)
        return dagwright.check(self.path)

    def problem(self, text):
        (problem,) = self.problems(text)
        return problem

    def dag(self, text):
        """The DAG `d`, from a file that must have no problems."""
        assert [str(problem) for problem in self.problems(text)] == []
        return self.load()["d"]

    def task(self, keys, settings=""):
        """The one task of a DAG, from the keys of a flow mapping."""
        return self.dag(f"d:\n  {settings}\n  tasks: [{{task_id: t, {keys}}}]").get_task("t")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "dags").mkdir()
    yield Folder(tmp_path / "dags")
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]
