"""Bundles that Airflow fetches, as from git: each version of the project has a folder of its own."""

import runpy
import sys

import pytest

from tests.language.conftest import Folder
from tests.versions.marks import needs_airflow

pytestmark = needs_airflow(3, 0)

LOADER = "from dagwright import load_yaml_dags\nload_yaml_dags(globals())  # airflow"
DAG = "d: {tasks: {t: {decorator: TASK, python_callable: beside_dags.step}}}"


@pytest.fixture
def bundle(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH", str(tmp_path / "storage"))
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(folder.path))
    folder.write("other.yml", "other: {tasks: {t: {operator: EMPTY}}}")
    project = Folder(tmp_path / "storage/shop/versions/1a2b")
    project.write("beside_dags.py", "def step(): pass")
    project.write("dags/d.yml", DAG)
    sys.path.append(str(project.path / "dags"))
    return Folder(project.path / "dags")


def dag_ids(loader):
    return {name for name, each in runpy.run_path(str(loader)).items() if hasattr(each, "dag_id")}


@pytest.mark.parametrize("name", ["load.py", "team/load.py"])
def test_a_loader_file_loads_its_own_bundle_with_the_projects_modules(bundle, name):
    assert dag_ids(bundle.write(name, LOADER)) == {"d"}


def test_loaders_of_one_name_have_a_problems_dag_each(bundle):
    bundle.write("d.yml", "d: {tasks: [")
    found = [dag_ids(bundle.write(f"{team}/load.py", LOADER)) for team in "ab"]
    assert found == [{"dagwright_problems__a.load"}, {"dagwright_problems__b.load"}]


def test_any_other_loader_file_loads_the_dags_folder(bundle, tmp_path):
    assert dag_ids(Folder(tmp_path / "elsewhere").write("load.py", LOADER)) == {"other"}
    assert str(tmp_path) not in sys.path


def test_a_file_that_is_loaded_alone_has_the_projects_modules(bundle):
    from dagwright.loader.file_index import Listed, load_file

    assert set(load_file(bundle.path, bundle.path / "d.yml", Listed()).dags) == {"d"}
