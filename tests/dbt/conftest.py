import pytest

from tests.dbt.support import copy_project


@pytest.fixture(scope="session")
def tricky(tmp_path_factory):
    """Not to be changed: its graph is cached for all tests."""
    return copy_project("tricky", tmp_path_factory.mktemp("dbt"))
