import pytest

from tests.dbt.support import copy_project


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine must not make dbt's parse time out."""
    monkeypatch.setenv("AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT", "300")


@pytest.fixture(scope="session")
def tricky(tmp_path_factory):
    """Not to be changed: its graph is cached for all tests."""
    return copy_project("tricky", tmp_path_factory.mktemp("dbt"))
