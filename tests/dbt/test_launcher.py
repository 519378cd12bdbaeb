"""How dbt's script is started."""

import sys

import pytest

from dagwright.dbt.project import Project
from dagwright.dbt.run.workspace import Workspace
from tests.dbt.support import write_files, write_project

USUAL = "from dbt.cli.main import cli\nif __name__ == '__main__':\n    cli()\n"
CLI = """
import sys

def cli():
    from dbt_common.events.event_manager_client import get_event_manager
    print(sys.argv[1], sys.flags.no_user_site, "fire_event" in vars(get_event_manager()))
"""


def test_dbt_logs_no_debug_event_but_a_nodes_end(tmp_path):
    with Workspace(Project(write_project(tmp_path, {"models/a.sql": "select 1 as id"}))) as workspace:
        events = [event for batch in workspace.run(["run"]) for event in batch]
    assert [event.name for event in events if event.level == "debug"] == ["NodeFinished"]
    assert any("OK created" in event.message for event in events)


@pytest.mark.parametrize(
    ("script", "manager", "said"),
    [
        (f" -s\n{USUAL}", "fire_event = print", "run 1 True"),
        (f" -X utf8\n{USUAL}", "fire_event = print", "run 0 False"),
        (f"\n{USUAL}", "pass", "run 0 False"),
        ("\nimport dbt.cli.main\ndbt.cli.main.cli()", "fire_event = print", "run 0 False"),
    ],
    ids=["an option for Python", "one with a value", "a dbt that logs in another way", "a script of the user's"],
)
def test_any_python_script_runs_as_it_would_by_itself(tmp_path, script, manager, said):
    client = f"class Manager: {manager}\nget_event_manager = lambda one=Manager(): one"
    files = {"run-dbt": f"#!{sys.executable}{script}", "dbt/cli/main.py": CLI, "dbt/__init__.py": ""}
    files |= {"dbt_common/__init__.py": "", "dbt_common/events/event_manager_client.py": client}
    (executable := write_files(tmp_path / "bin", files) / "run-dbt").chmod(0o755)
    with Workspace(Project(write_project(tmp_path, {}), executable=str(executable))) as workspace:
        assert [event.message for batch in workspace.run(["run"]) for event in batch] == [said]
