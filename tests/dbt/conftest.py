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


def _place(request, monkeypatch):
    from tests.dbt.runners import Dbt

    monkeypatch.setattr(Dbt, "is_remote", request.param == "remote")


@pytest.fixture(params=["local", pytest.param("remote", marks=pytest.mark.long)])
def here_and_on_a_worker(request, monkeypatch):
    _place(request, monkeypatch)


@pytest.fixture(params=["remote", pytest.param("local", marks=pytest.mark.long)])
def on_a_worker_and_here(request, monkeypatch):
    """The same, but CI takes the other one."""
    _place(request, monkeypatch)
