"""`YamlImporter`, judged by Airflow's own `DagBag` and by its DAG processor's listing."""

import json
import types

import pytest

import dagwright
from dagwright.compat.dags import import_dag_files
from dagwright.loader import file_index
from tests.language.test_bundle import BAD, GOOD
from tests.language.test_files import AIRFLOWS_OWN
from tests.versions.marks import needs_airflow

pytestmark = [needs_airflow(3, 4), pytest.mark.newest]

OURS = "dagwright.YamlImporter"
AIRFLOWS = "airflow.sdk.importers.yaml_importer.YamlDagImporter"


@pytest.fixture(autouse=True)
def configure(monkeypatch):
    from airflow.sdk.importers.base import reset_importer_registry

    def configure(*importers):
        monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_IMPORTER_CONFIGS", json.dumps(importers))
        reset_importer_registry()

    configure(OURS)
    yield configure
    reset_importer_registry()


def listed(folder):
    from airflow.dag_processing.manager import DagFileProcessorManager

    bundle = types.SimpleNamespace(name="dags-folder", path=folder.path)
    return DagFileProcessorManager(max_runs=1)._find_files_in_bundle(bundle)


def parse_one(folder, name, **options):
    from airflow.dag_processing.dagbag import BundleDagBag

    return BundleDagBag(folder.path / name, bundle_path=folder.path, bundle_name="dags-folder", **options)


def parse(folder):
    """The file of each DAG, and the import errors, with each file parsed alone."""
    dags, errors = {}, {}
    for file in listed(folder):
        bag = parse_one(folder, file.rel_path)
        assert not dags.keys() & bag.dags.keys()
        dags |= {dag_id: dag.relative_fileloc for dag_id, dag in bag.dags.items()}
        errors |= bag.import_errors
        # Otherwise Airflow would drop the error at its next listing, or keep it after the fix.
        assert bag.import_errors.keys() <= file.definition_locs & {str(file.rel_path), *bag.parsed_definitions}
    return dags, errors


def test_an_error_costs_one_dag_and_is_shown_at_its_line(folder):
    folder.write("team/mixed.yml", f"good:\n{GOOD}bad:\n{BAD}")
    folder.write("torn.yaml", "torn:\n  tasks: [\n")
    dags, errors = parse(folder)
    assert (dags, errors.keys()) == ({"good": "team/mixed.yml"}, {"team/mixed.yml/problems", "torn.yaml"})
    assert errors["team/mixed.yml/problems"] == folder.problems()[0].describe()
    assert "mixed.yml:4:" in errors["team/mixed.yml/problems"]


def test_defaults_and_imports_start_at_the_bundle(folder):
    folder.write("defaults.yml", "default_args: {retries: 4}")
    folder.write("team/defaults.yml", "default_args: {owner: team}")
    folder.write("imported_steps.py", "def f(): pass")
    folder.write("team/d.yml", "d: {tasks: {t: {decorator: TASK, python_callable: imported_steps.f}}}")
    task = parse_one(folder, "team/d.yml").dags["d"].get_task("t")
    assert (task.retries, task.owner, task.python_callable.__module__) == (4, "team", "imported_steps")


def test_other_files_get_no_process(folder):
    folder.write(".airflowignore", "old/")
    for name in ("d.yml", "old/d.yml", ".github/d.yml"):
        folder.write(name, f"d:\n{GOOD}")
    folder.write("defaults.yml", "catchup: false")
    folder.write("compose.yml", "services: {tasks: {image: x}}")
    folder.write("dbt/dbt_project.yml", "name: shop\nprofile: shop")
    folder.write("native.yml", AIRFLOWS_OWN)
    assert [str(file.rel_path) for file in listed(folder)] == ["d.yml"]


def test_a_broken_ignore_file_is_an_import_error(folder, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAG_IGNORE_FILE_SYNTAX", "regexp")
    folder.write("team/.airflowignore", "*.bak")
    folder.write("team/a.yml", f"a:\n{GOOD}")
    folder.write("b.yml", f"b:\n{GOOD}")
    dags, errors = parse(folder)
    assert (dags, list(errors)) == ({"b": "b.yml"}, ["team/.airflowignore"])


def test_the_first_file_keeps_an_id_without_waiting_for_a_listing(folder):
    folder.write("b.yml", f"d:\n{GOOD}e:\n{GOOD}")
    first = folder.write("a.yml", f"c:\n{GOOD}")
    assert parse(folder)[1] == {}
    folder.write("a.yml", f"c:\n{GOOD}d:\n{GOOD}")
    bag = parse_one(folder, "b.yml")
    assert bag.dag_ids == ["e"]
    assert "a.yml defines it on line 3" in bag.import_errors["b.yml/problems"]
    first.unlink()
    assert parse_one(folder, "b.yml").dag_ids == ["d", "e"]


def test_parsing_a_file_reads_no_unchanged_other(folder, monkeypatch):
    for name in "abc":
        folder.write(f"{name}.yml", f"{name}:\n{GOOD}")
    listed(folder)
    monkeypatch.delattr(file_index, "read_definitions")
    assert parse_one(folder, "c.yml").dag_ids == ["c"]


def test_a_starting_task_builds_only_its_own_dag(folder, monkeypatch):
    folder.write("d.yml", f"bad:\n{BAD}other:\n{GOOD}wanted:\n{GOOD}")
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "wanted")
    monkeypatch.delattr(file_index, "find_files")
    bag = parse_one(folder, "d.yml")
    assert (bag.dag_ids, bag.import_errors) == (["wanted"], {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_code_tab_has_the_yaml_as_written(folder, monkeypatch, encoding):
    monkeypatch.setenv("PLACE", "elsewhere")
    text = folder.write("d.yml", f"d:\n  description: Grüße $PLACE\n{GOOD}").read_text()
    (folder.path / "d.yml").write_text(text, encoding=encoding)
    source = parse_one(folder, "d.yml").dag_source_codes["d"]
    assert (source.source_code, source.language) == (text, "yaml")


@pytest.mark.parametrize("importers", [(OURS, AIRFLOWS), (AIRFLOWS, OURS)])
def test_airflows_own_format_loads_from_the_same_bundle(folder, configure, importers):
    configure(*importers)
    folder.write("native.yml", AIRFLOWS_OWN)
    folder.write("ours.yml", f"ours:\n{GOOD}")
    assert parse(folder) == ({"native": "native.yml", "ours": "ours.yml"}, {})
    for name in ("native", "ours"):
        assert parse_one(folder, f"{name}.yml").dag_source_codes[name].language == "yaml"
        assert parse_one(folder, f"{name}.yml", safe_mode=False).dag_ids == [name]  # As a starting task does.


def test_configured_extensions_narrow_it(folder, configure):
    configure({"classpath": OURS, "extensions": [".yaml"]})
    folder.write("a.yml", f"a:\n{GOOD}")
    folder.write("b.yaml", f"b:\n{GOOD}")
    assert parse(folder) == ({"b": "b.yaml"}, {})


@pytest.mark.parametrize("path", ["dags", "dags/team/d.yml"])
def test_a_tests_own_dagbag_agrees_with_check(folder, monkeypatch, path):
    from airflow.dag_processing.dagbag import DagBag

    folder.write("defaults.yml", "default_args: {retries: 4}")
    folder.write("team/d.yml", f"d:\n{GOOD}bad:\n{BAD}")
    monkeypatch.chdir(folder.path.parent)
    bag = DagBag(path)
    assert bag.dags["d"].get_task("t").retries == 4
    assert list(bag.import_errors.values()) == [each.describe() for each in dagwright.check(path)]


def test_the_errors_of_python_files_leave_out_those_of_yaml(folder):
    folder.write("d.yml", f"d:\n{GOOD}bad:\n{BAD}")
    broken = folder.write("broken.py", "# airflow dag\nraise OSError")
    assert list(import_dag_files(folder.path)) == [str(broken)]


def test_a_file_that_hangs_gets_an_import_error(folder, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT", "0.2")
    folder.write("hanging.py", "import time\ntime.sleep(500)")
    folder.write("d.yml", "d: {tasks: {t: {decorator: TASK, python_callable: hanging.f}}}")
    assert "dagbag_import_timeout" in parse_one(folder, "d.yml").import_errors["d.yml"]


def test_an_unforeseen_failure_is_an_import_error(folder, monkeypatch):
    folder.write("d.yml", f"d:\n{GOOD}")
    monkeypatch.delattr(file_index, "put_dags_on_path")
    assert "failed with NameError" in parse_one(folder, "d.yml").import_errors["d.yml"]


def test_a_bag_that_is_kept_sees_a_component_change(folder):
    from airflow.dag_processing.dagbag import DagBag

    folder.write("c.yml", "inputs: {}\ntasks: {t: {operator: EMPTY, retries: 1}}")
    folder.write("d.yml", "d: {tasks: {c: {component: c.yml}}}")
    folder.write("team/dagwright-policy.yml", "operators: []")
    assert parse(folder) == ({"d": "d.yml"}, {})
    bag = DagBag(folder.path)
    folder.write("c.yml", "inputs: {}\ntasks: {t: {operator: EMPTY, retries: 12}}")
    bag.collect_dags(folder.path, only_if_updated=True)
    assert bag.dags["d"].get_task("c.t").retries == 12
