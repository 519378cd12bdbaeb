"""What differs between versions of Airflow. Each environment of scripts/test-versions checks its own."""

import importlib.metadata
import re
import subprocess
import sys
import warnings

import pytest

from dagwright.compat import moved_names
from dagwright.compat.differences import LATER_ARGUMENTS
from dagwright.compat.moved_names import installed_folder, read_record
from dagwright.compat.sdk import DAG, Asset, BaseOperator, TaskGroup, installed
from dagwright.compat.serialization import serialize
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceFile
from dagwright.language.values.imports import import_object
from dagwright.language.values.signatures import signature_of
from tests.versions.marks import AIRFLOW, before_airflow, needs_airflow

pytestmark = pytest.mark.newest

TASKS = "tasks: {t: {operator: EMPTY}}"


@pytest.mark.parametrize(
    ("body", "version"),
    [
        ("tasks: {t: {offload: »score}}", (3, 3)),
        (f"schedule: {{type: »arrival, value: {{path: '{{{{ ds }}}}.csv', start: 2026-01-01}}}}\n  {TASKS}", (3, 3)),
        (f"»rerun_with_latest_version: true\n  {TASKS}", (3, 3)),
        (f"default_args: {{»render_template_as_native_obj: true}}\n  {TASKS}", (3, 2)),
        (f"schedule: [{{__type__: airflow.sdk.Asset, uri: 's3://a/b', »name: b}}]\n  {TASKS}", (3, 0)),
        (f"task_groups: {{g: {{»group_display_name: G}}}}\n  {TASKS}", (3, 0)),
    ],
)
def test_a_later_feature_names_its_version_at_its_line(folder, body, version):
    before, _, after = f"d:\n  {body}".partition("»")
    problems = folder.problems(before + after)
    if version <= AIRFLOW:
        assert problems == []
    else:
        assert [(each.line, each.column) for each in problems] == [(2, len(before) - 2)]
        assert f"needs Airflow {version[0]}.{version[1]} or later; this is {AIRFLOW[0]}.{AIRFLOW[1]}" in str(problems)


@pytest.mark.parametrize(
    ("module", "name", "version"),
    [
        ("", "YamlBundle", (3, 0)),
        ("", "YamlImporter", (3, 4)),
        (".offload", "OffloadOperator", (3, 3)),
        (".arrivals", "Arrival", (3, 3)),
    ],
)
def test_python_users_are_told_the_version_too(module, name, version):
    package = importlib.import_module(f"dagwright{module}")
    if version <= AIRFLOW:
        assert getattr(package, name).__name__ == name
    else:
        with pytest.raises(ImportError, match=f"needs Airflow {version[0]}.{version[1]}"):
            getattr(package, name)


@pytest.mark.parametrize("owner", [DAG, BaseOperator, TaskGroup, Asset])
def test_the_table_of_later_arguments_agrees_with_this_airflow(owner):
    table = LATER_ARGUMENTS["Asset" if owner is Asset else owner.__name__]
    taken = signature_of(owner).parameters
    assert {name for name in table if name in taken} == {name for name, since in table.items() if since <= AIRFLOW}


def test_our_copy_holds_this_airflows_record_of_moves():
    recorded = {line.split()[0] for line in moved_names.RECORDED.read_text().splitlines()}
    record = read_record(installed_folder())
    assert len(record) > 20
    assert {old for old in record if old.endswith(("Operator", "Sensor"))} <= recorded


def test_every_path_that_migrate_writes_can_be_imported_here():
    def is_at_hand(path):
        parts = path.split(".")
        if parts[1] == "providers" and parts[2] != "standard":
            return parts[2] in ("common", "http", "smtp")
        return AIRFLOW >= (2, 10) or "Alias" not in path

    old_paths = [*moved_names._steps()]
    new_paths = {move.path for move in map(moved_names.move_of, old_paths) if not move.is_gone}
    assert not any(map(moved_names.move_of, new_paths)), "a second run would change these again"
    wanted = [path for path in new_paths if is_at_hand(path) and re.search(r"(Operator|Sensor|_task|sdk\.\w+)$", path)]
    assert len(wanted) > 40
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for path in sorted(wanted):
            assert import_object(Node(path, SourceFile(installed_folder()))) is not None


def test_a_deprecated_path_loads_with_a_warning(folder):
    path = (
        "airflow.operators.bash.BashOperator" if AIRFLOW >= (3, 0) else "airflow.operators.bash_operator.BashOperator"
    )
    problem = folder.problem(f"d:\n  tasks: {{t: {{operator: {path}, bash_command: x}}}}")
    assert (problem.line, problem.severity, "dagwright migrate" in problem.message) == (2, "warning", True)
    assert folder.load()["d"].get_task("t").bash_command == "x"


@before_airflow(3, 0)
def test_airflow_2s_own_paths_are_not_deprecated_there(folder):
    assert installed.differences.old_path("airflow.decorators.task") is None
    assert folder.task("operator: airflow.operators.empty.EmptyOperator").task_type == "EmptyOperator"


@before_airflow(3, 0)
def test_airflow_2_still_gets_what_it_acts_on(folder):
    problem = folder.problem(f"d:\n  sla_miss_callback: json.dumps\n  orientation: TB\n  {TASKS}")
    dag = folder.load()["d"]
    assert (problem.line, dag.orientation, dag.sla_miss_callback.__name__) == (3, "TB", "dumps")


@needs_airflow(3, 0)
@pytest.mark.parametrize("keys", ["task_concurrency: 1", "trigger_rule: none_failed_or_skipped"])
def test_what_airflow_3_renamed_points_to_migrate(folder, keys):
    assert "dagwright migrate" in folder.problem(f"d:\n  default_args: {{{keys}}}\n  {TASKS}").message


def test_a_schedule_needs_no_start_date(folder):
    dag = folder.dag(f"d:\n  schedule: '@daily'\n  {TASKS}")
    assert (dag.start_date, dag.catchup) == (None, False)
    assert "start_date" not in {key for key, value in serialize(dag)["dag"].items() if value}


def test_catchup_has_the_installed_airflows_default(folder):
    assert folder.dag(f"d:\n  schedule: '@daily'\n  start_date: 2026-01-01\n  {TASKS}").catchup == (AIRFLOW < (3, 0))


@before_airflow(3, 0)
def test_a_schedule_that_airflow_2_would_never_start_is_refused(folder):
    assert "without a start_date" in folder.problem(f"d:\n  schedule: '@once'\n  {TASKS}").message


def test_the_plugins_and_the_provider_load():
    script = """
from airflow import plugins_manager
from airflow.providers_manager import ProvidersManager
names = [plugin["name"] for plugin in plugins_manager.get_plugin_info()]
errors = getattr(plugins_manager, "get_import_errors", lambda: plugins_manager.import_errors)()
print(sum(name.startswith("dagwright") for name in names), errors, "dagwright" in ProvidersManager().providers)
"""
    registered = importlib.metadata.distribution("dagwright").entry_points.select(group="airflow.plugins")
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines()[-1] == f"{len(registered)} {{}} True"
